//! `coevo train`.

use std::fs;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use coevo::device::Device;
use coevo::input;
use coevo::output::write_atomically;
use coevo::train::{Data, Start, Training};
use coevo_models::sites::Layers;
use coevo_models::training::{Monitor, Schedule, Validation};
use coevo_models::{contacts, sites};
use coevo_nn::{Backend, Cpu, Cuda};
use indicatif::ProgressBar;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::models;
use super::predict::PartnerName;
use super::progress::Console;

/// Train a network. A run that was stopped goes on when the same command is given again
#[derive(clap::Args)]
#[command(after_help = "Examples:
  coevo train contacts structures/ --from shipped -o run
  coevo train sites labels.txt --partner hetero --model 35m -o run
  coevo contacts proteins.fasta --weights run/contacts.safetensors -o results")]
pub struct Args {
    /// The network
    #[arg(value_enum)]
    network: Network,
    /// A folder of PDB or mmCIF files, a file of chains or of site labels, or a collection of them
    data: PathBuf,
    /// The folder for the checkpoint, the learning curve and the state of the run
    #[arg(long, short, value_name = "OUT")]
    out: PathBuf,
    /// The first weights: scratch, shipped or a checkpoint [default: scratch; for homodimer, the
    /// shipped contact network]
    #[arg(long, value_name = "NAME|FILE", value_parser = start)]
    from: Option<Start>,
    /// The network's sizes: default, paper, or a JSON file of changes. Several apply in order
    #[arg(long, value_name = "NAME|FILE")]
    config: Vec<PathBuf>,
    /// Validate on this file or folder, and not on some clusters of the data
    #[arg(long, value_name = "FILE|DIR")]
    validation: Option<PathBuf>,
    /// Take at most this many proteins from each set, from as many clusters as possible
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// For contacts: also learn from this many copies of each chain with most residues replaced by
    /// like ones, which stand for proteins that the language model does not know
    #[arg(long, value_name = "N", default_value_t = 0)]
    mutants: u8,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    model: models::Options,
    #[command(flatten)]
    sites: Sites,
}

#[derive(clap::Args)]
struct Pace {
    /// Passes over the training data [default: 3; 6 for homodimer]
    #[arg(long, value_parser = positive)]
    epochs: Option<f32>,
    /// The crops or proteins in one step [default: 8; 4 for homodimer]
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroUsize>,
    /// The highest learning rate [default: 0.004; 0.001 to go on from contact or site weights]
    #[arg(long, value_parser = positive)]
    rate: Option<f32>,
    /// Shrinks weight matrices by this multiple of the rate at each step [default: 0.1; 0.3 for sites]
    #[arg(long, value_parser = not_negative, value_name = "X")]
    weight_decay: Option<f32>,
    /// What moves the weight matrices
    #[arg(long, value_enum, default_value = "muon")]
    optimiser: Optimiser,
    /// Chooses the starting weights, the order of examples, crops and dropout
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "For sites")]
struct Sites {
    /// What the sites in a file of labels touch
    #[arg(long, value_enum, default_value = "any")]
    partner: PartnerName,
    /// Learn only from these label sets of a collection
    #[arg(long, value_name = "SET,…", value_delimiter = ',')]
    sets: Vec<String>,
    /// A folder with an alignment <id>.* for each protein that has one
    #[arg(long, value_name = "DIR")]
    msa: Option<PathBuf>,
    /// A table of PSSMs, or a folder with a PSI-BLAST or HHM profile <id>.* for some proteins
    #[arg(long, value_name = "FILE|DIR")]
    pssm: Option<PathBuf>,
    /// Train only the prediction layers
    #[arg(long, requires = "from")]
    freeze: bool,
    /// Take the head for secondary structure and accessibility from this checkpoint
    #[arg(long, value_name = "FILE")]
    structure_from: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Network {
    Contacts,
    Homodimer,
    Sites,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Optimiser {
    Adam,
    Muon,
}

fn start(text: &str) -> Result<Start> {
    Ok(match text {
        "scratch" => Start::Scratch,
        "shipped" => Start::Shipped,
        path => Start::File(path.into()),
    })
}

fn not_negative(text: &str) -> Result<f32> {
    let number: f32 = text.parse()?;
    ensure!((0.0..=1e4).contains(&number), "expected a number from 0 to 10000");
    Ok(number)
}

fn positive(text: &str) -> Result<f32> {
    Some(not_negative(text)?).filter(|&number| number > 0.0).context("expected more than 0")
}

impl Args {
    /// `base`, after each `--config`.
    fn config<C: Default + Serialize + DeserializeOwned>(
        &self,
        base: C,
        paper: fn() -> C,
    ) -> Result<C> {
        let changed = |config: C, path: &Path| -> Result<C> {
            let mut fields: Map<String, Value> =
                serde_json::from_value(serde_json::to_value(config)?)?;
            fields.extend(serde_json::from_slice::<Map<_, _>>(&fs::read(path)?)?);
            Ok(serde_json::from_value(fields.into())?)
        };
        self.config.iter().try_fold(base, |config, path| match path.to_str() {
            Some("default") => Ok(C::default()),
            Some("paper") => Ok(paper()),
            _ => changed(config, path).with_context(|| path.display().to_string()),
        })
    }

    fn schedule(&self) -> Schedule {
        let Pace { epochs, batch, rate, weight_decay, optimiser, seed } = self.pace;
        let (usual_epochs, usual_batch, usual_decay) = match self.network {
            Network::Contacts => (3.0, 8, 0.1),
            Network::Homodimer => (6.0, 4, 0.1),
            Network::Sites => (3.0, 8, 0.3),
        };
        let goes_on =
            self.network != Network::Homodimer && !matches!(self.from, None | Some(Start::Scratch));
        let epochs = epochs.unwrap_or(usual_epochs);
        Schedule {
            epochs,
            batch: batch.map_or(usual_batch, NonZeroUsize::get),
            rate: rate.unwrap_or(if goes_on { 0.001 } else { 0.004 }),
            weight_decay: weight_decay.unwrap_or(usual_decay),
            muon: optimiser == Optimiser::Muon,
            validations: (epochs.ceil() as usize).clamp(1, 20),
            seed,
        }
    }
}

pub fn run(args: &Args, console: &Console) -> Result<ExitCode> {
    match args.model.device(console)? {
        Device::Cpu => train(&Cpu::new(args.model.precision()), args, console),
        Device::Cuda(cuda) => Cuda::guarded(|| train(&cuda, args, console))?,
    }
}

fn train<B: Backend>(backend: &B, args: &Args, console: &Console) -> Result<ExitCode> {
    let Args { network, out, sites, .. } = args;
    fs::metadata(&args.data).with_context(|| input::name(&args.data))?;
    ensure!(
        *network == Network::Sites || *sites == Sites::default(),
        "--partner, --sets, --msa, --pssm, --freeze and --structure-from are for `coevo train sites` only"
    );
    ensure!(
        *network == Network::Contacts || args.mutants == 0,
        "--mutants is for `coevo train contacts` only"
    );
    let (name, usual_start) = match network {
        Network::Contacts => ("contacts", Start::Scratch),
        Network::Homodimer => ("homodimer", Start::Shipped),
        Network::Sites => ("sites", Start::Scratch),
    };
    let curve = out.join(format!("{name}.tsv"));
    let monitor = &Screen { console, curve, bar: Mutex::default(), lines: Mutex::default() };
    let esm = &args.model.load(backend, console)?;
    let data = &Data {
        path: args.data.clone(),
        validation: args.validation.clone(),
        limit: args.limit,
        mutants: args.mutants.into(),
        partner: sites.partner.into(),
        sets: sites.sets.clone(),
        alignments: sites.msa.clone(),
        pssms: sites.pssm.clone(),
    };
    let (start, schedule) = (args.from.as_ref().unwrap_or(&usual_start), &args.schedule());
    let training = Training { backend, esm, data, start, schedule, out, monitor };
    let checkpoint = match network {
        Network::Contacts => training.contacts(|base| args.config(base, contacts::Config::paper)),
        Network::Homodimer => training.homodimer(|base| args.config(base, contacts::Config::paper)),
        Network::Sites => training.sites(
            |base| args.config(base, sites::Config::paper),
            if sites.freeze { Layers::Prediction } else { Layers::All },
            sites.structure_from.as_deref(),
        ),
    }?;
    console.note(format!("weights written to {}", checkpoint.display()));
    Ok(ExitCode::SUCCESS)
}

/// Shows a bar for each stage, and keeps the learning curve in a file.
struct Screen<'a> {
    console: &'a Console,
    curve: PathBuf,
    bar: Mutex<Option<ProgressBar>>,
    lines: Mutex<String>,
}

impl Monitor for Screen<'_> {
    fn progress(&self, stage: &'static str, done: usize, total: usize) {
        let mut bar = self.bar.lock().unwrap_or_else(PoisonError::into_inner);
        bar.get_or_insert_with(|| self.console.bar(stage, Some(total as u64)))
            .set_position(done as u64);
        bar.take_if(|_| done == total);
    }

    fn validated(&self, Validation { stage, step, loss, measure, score }: &Validation) {
        self.console
            .note(format!("{stage}, step {step}: loss {loss:.4}, validation {measure} {score:.4}"));
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        *lines += &format!("{stage}\t{step}\t{loss:.5}\t{measure}\t{score:.5}\n");
        if let Err(error) = write_atomically(&self.curve, |file| {
            write!(file, "stage\tstep\tloss\tmeasure\tscore\n{lines}")
        }) {
            self.console.error(&error);
        }
    }
}
