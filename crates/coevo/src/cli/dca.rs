//! `coevo dca`.

pub mod drop_in;
pub mod text;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use coevo::couplings::{self, Progress, Settings};
use coevo::device::{Choice, Device};
use coevo::input;
use coevo::prediction::Prediction;
use coevo_io::alignment::Query;
use coevo_nn::Precision;
use plmdca::{Alphabet, Gaps, Plm, Weighting};
use serde::Serialize;
use serde_json::json;

use super::batch::{self, Batch, Task};
use super::progress::Console;

/// What `--save-model` writes in an alignment's folder.
pub const MODEL_FILE: &str = "model.params";
/// What `--save-weights` writes there.
const WEIGHTS_FILE: &str = "weights.txt";

const EXAMPLES: &str = "\
Examples:
  coevo dca family.a3m -o out
  coevo dca alignments/*.sto.gz -o out --min-coverage 0.7 --max-gaps 0.5
  coevo dca paired.aln --chains 267,390 -o out
  coevo dca family.a2m --gaps ignore --save-model -o out && coevo mutate out/family";

/// Find coupled residues in alignments of proteins or RNA (plmDCA)
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Alignments in FASTA, A2M, A3M, Stockholm, Clustal or PSICOV format; - is standard input
    #[arg(required = true, value_name = "ALIGNMENT")]
    alignments: Vec<PathBuf>,
    #[command(flatten)]
    batch: batch::Options,
    /// Refuse a fit that needs more memory than this, such as 8G [default: what is available]
    #[arg(long, value_name = "SIZE", value_parser = text::parse_size)]
    max_memory: Option<u64>,
    #[arg(from_global)]
    device: Choice,
    #[command(flatten)]
    choices: Choices,
}

/// The flags that affect what is written.
#[derive(clap::Args, Serialize)]
struct Choices {
    /// The row whose residues are modelled and numbered [default: the first]
    #[arg(long, value_name = "NAME")]
    query: Option<String>,
    /// The lengths of the chains of a paired alignment; the last may be left out
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    chains: Vec<usize>,
    /// Write model.params, in plmc's format, for `coevo mutate` and EVcouplings
    #[arg(long)]
    save_model: bool,
    /// Write weights.txt, with the weight of each row
    #[arg(long)]
    save_weights: bool,

    /// protein, rna, dna, or the gap and then your own letters [default: by the content]
    #[arg(long, allow_hyphen_values = true, help_heading = "Rows and columns")]
    alphabet: Option<String>,
    /// Leave out rows that have a residue in less than this fraction of the columns
    #[arg(long, default_value_t = 0.0, value_name = "FRACTION", value_parser = text::parse_fraction)]
    #[arg(help_heading = "Rows and columns")]
    min_coverage: f64,
    /// Then leave out columns that have a gap in more than this fraction of the rows
    #[arg(long, default_value_t = 1.0, value_name = "FRACTION", value_parser = text::parse_fraction)]
    #[arg(help_heading = "Rows and columns")]
    max_gaps: f64,
    /// Rows that are at least this identical share one weight
    #[arg(long, default_value_t = 0.8, value_name = "FRACTION", value_parser = text::parse_fraction)]
    #[arg(help_heading = "Rows and columns")]
    identity: f64,
    /// Take the weights from a file that has one for each row
    #[arg(
        long,
        value_name = "FILE",
        conflicts_with = "identity",
        help_heading = "Rows and columns"
    )]
    weights: Option<PathBuf>,

    /// What the model makes of gaps
    #[arg(long, default_value = "state", help_heading = "Model")]
    gaps: GapChoice,
    /// The L2 penalty on fields
    #[arg(long, default_value_t = Plm::FIELD_PENALTY, value_name = "X", help_heading = "Model")]
    field_penalty: f64,
    /// The L2 penalty on couplings [default: 0.01 × letters × (columns − 1)]
    #[arg(long, value_name = "X", help_heading = "Model")]
    coupling_penalty: Option<f64>,
    /// plmc's group penalty, on the norm of each pair's couplings
    #[arg(long, default_value_t = 0.0, value_name = "X", help_heading = "Model")]
    group_penalty: f64,
    /// Stop when about this fraction of the objective is left to gain
    #[arg(long, default_value_t = Plm::TOLERANCE, value_name = "X", help_heading = "Model")]
    tolerance: f64,
    /// Stop after this many iterations in any case
    #[arg(long, default_value_t = Plm::MAX_ITERATIONS, value_name = "N", help_heading = "Model")]
    max_iterations: usize,
    /// Use mean-field DCA instead (only in builds with the `lapack` feature)
    #[arg(long, help_heading = "Model", conflicts_with_all = PSEUDO_LIKELIHOOD_FLAGS)]
    mean_field: bool,
}

const PSEUDO_LIKELIHOOD_FLAGS: [&str; 7] = [
    "save_model",
    "gaps",
    "field_penalty",
    "coupling_penalty",
    "group_penalty",
    "tolerance",
    "max_iterations",
];

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum GapChoice {
    /// A state like any letter, as in CCMpred
    State,
    /// Missing data, as in EVcouplings
    Ignore,
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let Args { alignments, batch: options, max_memory, device, choices } = &args;
    let device = device.open(Precision::default(), |why| console.note(why))?;
    let settings = Settings { max_memory: *max_memory, ..choices.settings(&device)? };
    let tasks = alignments.iter().map(|path| {
        let mut task = Task::for_file(input::stem(path), path, path);
        task.files.extend(choices.weights.clone());
        Ok(task)
    });
    let (command, total) = ("dca", Some(alignments.len()));
    let mut described = json!(choices);
    described["device"] = device.to_string().into();
    let batch = Batch { command, settings: described, group_size: 0, total, options, console };
    batch.run(tasks, |paths| {
        Ok(paths.into_iter().map(|path| predict(path, choices, &settings, console)).collect())
    })
}

impl Choices {
    fn settings(&self, device: &Device) -> Result<Settings> {
        let alphabet = self.alphabet.as_deref().map(|name| match &*name.to_lowercase() {
            "protein" => Ok(Alphabet::protein()),
            "rna" => Ok(Alphabet::rna()),
            "dna" => Alphabet::new("-ACGT"),
            _ if name.starts_with(['-', '.']) => Alphabet::new(&name.to_uppercase()),
            _ => Err(plmdca::Error::Alphabet(name.into())),
        });
        let weighting = match &self.weights {
            Some(path) => Weighting::Supplied(input::read(path, text::read_weights)?),
            None => Weighting::Identity(self.identity),
        };
        let mut plm = Plm::new()
            .device(device.gpu())
            .gaps(match self.gaps {
                GapChoice::State => Gaps::State,
                GapChoice::Ignore => Gaps::Ignore,
            })
            .field_penalty(self.field_penalty)
            .group_penalty(self.group_penalty)
            .tolerance(self.tolerance)
            .max_iterations(self.max_iterations);
        if let Some(penalty) = self.coupling_penalty {
            plm = plm.coupling_penalty(penalty);
        }
        Ok(Settings {
            alphabet: alphabet.transpose()?,
            min_coverage: self.min_coverage,
            max_gaps: self.max_gaps,
            weighting,
            plm,
            mean_field: self.mean_field,
            max_memory: None,
        })
    }

    /// The lengths of all chains in a query of `length` residues.
    fn chain_lengths(&self, length: usize) -> Result<Vec<usize>> {
        let given = self.chains.iter().fold(0, |sum: usize, &chain| sum.saturating_add(chain));
        ensure!(given <= length, "--chains sums to {given} residues, and the query has {length}");
        let rest = Some(length - given).filter(|&rest| rest > 0);
        let lengths: Vec<_> = self.chains.iter().copied().chain(rest).collect();
        ensure!(lengths.len() > 1 && !lengths.contains(&0), "--chains needs two chains or more");
        Ok(lengths)
    }
}

fn predict(
    path: &Path,
    choices: &Choices,
    settings: &Settings,
    console: &Console,
) -> Result<Prediction> {
    let query = choices.query.as_deref().map_or(Query::First, Query::Named);
    let mut alignment = input::alignment(path, query)?;
    if !choices.chains.is_empty() {
        alignment.chain_lengths = choices.chain_lengths(alignment.query.len())?;
    }
    let analysis = couplings::analyse(&alignment, settings, progress_bar(console));
    let mut analysis = analysis.with_context(|| input::name(path))?;

    let mut prediction = Prediction::new(alignment.query);
    prediction.note("alphabet", analysis.fitted.alphabet().symbols());
    prediction.note("modelled_columns", analysis.fitted.columns());
    if let Some(fit) = &analysis.fit {
        prediction.note("objective", fit.last.objective);
        prediction.note("coupling_penalty", fit.penalties.couplings);
    }
    if !analysis.couplings.converged {
        let (name, iterations) = (input::name(path), analysis.couplings.iterations);
        console.note(format!("warning: {name}: not converged after {iterations} iterations"));
    }
    if choices.save_model {
        let model = analysis.parameter_file()?;
        prediction.attach(MODEL_FILE, move |file: &mut dyn Write| model.write(file));
    }
    if choices.save_weights {
        let weights = analysis.weights;
        prediction.attach(WEIGHTS_FILE, move |file| text::write_weights(file, &weights));
    }
    prediction.couplings = Some(analysis.couplings);
    Ok(prediction)
}

/// A callback for [`couplings::infer`] that shows its progress for as long as it lives.
pub fn progress_bar(console: &Console) -> impl FnMut(Progress) + use<> {
    let bar = console.bar("couplings", None);
    move |progress| match progress {
        Progress::Weighting { done } => bar.set_message(format!("weighting: {:.0}%", 100.0 * done)),
        Progress::Iteration(iteration) => {
            bar.set_position(iteration.number as u64);
            bar.set_message(format!("iterations, about {:.0e} left to gain", iteration.distance));
        }
        _ => {}
    }
}
