//! `coevo predict`, `contacts`, `sites` and `embed`: one pipeline, asked for different results.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use coevo::couplings;
use coevo::input::{self, Companions};
use coevo::pipeline::{self, Partner, Pipeline, Settings};
use coevo::prediction::Prediction;
use coevo_io::Protein;
use coevo_models::esm::WINDOW;

use super::batch::{self, Batch, Task};
use super::progress::Console;
use super::{dca, models};

/// Predict contacts, distances and interaction sites, and couplings where there is an alignment
#[derive(clap::Args)]
#[command(after_help = "Examples:
  coevo predict proteins.fasta -o results
  coevo predict dhfr.fasta --msa dhfr.a3m --model 35m -o results")]
pub struct Predict {
    #[command(flatten)]
    flags: WithSites,
}

/// Predict contacts and distances
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coevo contacts proteins.fasta --msa alignments/ -o results")]
pub struct Contacts {
    #[command(flatten)]
    networks: Networks,
    /// Give ESM-2's own contact head instead, which any size of it has
    #[arg(long, conflicts_with_all = ["msa", "weights"])]
    esm_head: bool,
    #[command(flatten)]
    common: Common,
}

/// Predict protein-protein interaction sites, secondary structure and accessibility
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coevo sites proteins.fasta --partner hetero -o results")]
pub struct Sites {
    #[command(flatten)]
    flags: WithSites,
}

/// Write the language model's embedding of each residue
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coevo embed proteins.fasta --model 150m -o results")]
pub struct Embed {
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    /// Protein sequences in FASTA, or - for standard input
    proteins: PathBuf,
    #[command(flatten)]
    batch: batch::Options,
    /// Refuse a protein that needs more memory than this, such as 8G [default: what is available]
    #[arg(long, value_name = "SIZE", value_parser = dca::text::parse_size)]
    max_memory: Option<u64>,
    #[command(flatten)]
    model: models::Options,
}

#[derive(Default, clap::Args)]
struct Networks {
    /// The protein's alignment, or a folder with an <id>.* for each protein that has one
    #[arg(long, value_name = "FILE|DIR")]
    msa: Option<PathBuf>,
    /// A known structure, or a folder of <id>.* files, whose contacts the report then shows
    #[arg(long, value_name = "FILE|DIR")]
    structure: Option<PathBuf>,
    /// A checkpoint from `coevo train`, in place of the shipped weights of its network
    #[arg(long, value_name = "FILE")]
    weights: Vec<PathBuf>,
}

#[derive(clap::Args)]
struct WithSites {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    networks: Networks,
    /// The sites that fill the columns `probability` and `site`
    #[arg(long, value_enum, default_value = "any")]
    partner: PartnerName,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PartnerName {
    /// Those that touch any protein, a copy of this one included
    Any,
    /// Those that touch another protein
    Hetero,
}

impl WithSites {
    fn run(
        self,
        command: &'static str,
        contacts: Option<pipeline::Contacts>,
        console: &Console,
    ) -> Result<ExitCode> {
        let sites = Some(match self.partner {
            PartnerName::Any => Partner::Any,
            PartnerName::Hetero => Partner::Hetero,
        });
        run(
            command,
            &self.common,
            self.networks,
            Settings { contacts, sites, ..Settings::default() },
            console,
        )
    }
}

pub fn predict(args: Predict, console: &Console) -> Result<ExitCode> {
    args.flags.run("predict", Some(pipeline::Contacts::Network), console)
}

pub fn contacts(args: Contacts, console: &Console) -> Result<ExitCode> {
    let contacts =
        Some(if args.esm_head { pipeline::Contacts::EsmHead } else { pipeline::Contacts::Network });
    run(
        "contacts",
        &args.common,
        args.networks,
        Settings { contacts, ..Settings::default() },
        console,
    )
}

pub fn sites(args: Sites, console: &Console) -> Result<ExitCode> {
    args.flags.run("sites", None, console)
}

pub fn embed(args: &Embed, console: &Console) -> Result<ExitCode> {
    run(
        "embed",
        &args.common,
        Networks::default(),
        Settings { embedding: true, ..Settings::default() },
        console,
    )
}

/// A protein, with the files that were found for it.
struct Input {
    protein: Protein,
    alignment: Option<PathBuf>,
    structure: Option<PathBuf>,
}

fn run(
    command: &'static str,
    common: &Common,
    networks: Networks,
    wanted: Settings,
    console: &Console,
) -> Result<ExitCode> {
    let (model, precision, offline) =
        (common.model.model.clone(), common.model.precision(), common.model.offline);
    let settings = Settings {
        model,
        precision,
        offline,
        weights: networks.weights,
        max_memory: common.max_memory,
        ..wanted
    };
    let alignments = networks.msa.as_deref().map(Companions::alignments).transpose()?;
    let structures = networks.structure.as_deref().map(Companions::structures).transpose()?;
    // A file can be read twice, and counting its records gives the bar a length.
    let total = common
        .proteins
        .is_file()
        .then(|| input::proteins(&common.proteins).map(Iterator::count))
        .transpose()?;

    let tasks = input::proteins(&common.proteins)?.map(|protein| {
        let protein = protein?;
        let find = |files: &Option<Companions>| {
            files.as_ref().map_or(Ok(None), |files| files.find(&protein))
        };
        let (alignment, structure) = (find(&alignments)?, find(&structures)?);
        let files = alignment.iter().chain(&structure).cloned().collect();
        Ok(Task::for_protein(
            &protein,
            files,
            Input { protein: protein.clone(), alignment, structure },
        ))
    });
    let batch = Batch {
        command,
        settings: settings.describe()?,
        group_size: WINDOW,
        total,
        options: &common.batch,
        console,
    };

    // Models load when the first protein needs them, so bad input is refused before any download.
    let mut loaded = None;
    batch.run(tasks, |inputs: Vec<Input>| {
        let start = |input: Input| {
            if alignments.is_some() && input.alignment.is_none() {
                console.note(format!(
                    "{}: no alignment was found, so its sequence alone is used",
                    input.protein.id.escape_debug()
                ));
            }
            start(input, &settings, console)
        };
        let mut predictions: Vec<_> = inputs.into_iter().map(start).collect();
        let mut started: Vec<_> = predictions.iter_mut().flatten().collect();
        if !started.is_empty() {
            let pipeline = match &mut loaded {
                Some(pipeline) => pipeline,
                None => loaded.insert(Pipeline::load(&settings, models::observer(console))?),
            };
            pipeline.complete(&mut started)?;
        }
        Ok(predictions)
    })
}

/// A protein's prediction, with everything that needs no network.
fn start(
    Input { protein, alignment, structure }: Input,
    settings: &Settings,
    console: &Console,
) -> Result<Prediction> {
    settings.check(protein.len())?;
    let structure = structure.map(|path| input::structure_of(&path, &protein)).transpose()?;
    let mut prediction = Prediction { structure, ..Prediction::new(protein) };
    if let Some(path) = alignment {
        let alignment = input::alignment_of(&path, &prediction.protein)?;
        let settings =
            couplings::Settings { max_memory: settings.max_memory, ..Default::default() };
        let found = couplings::infer(&alignment, &settings, dca::progress_bar(console));
        prediction.couplings = Some(found.with_context(|| input::name(&path))?);
    }
    Ok(prediction)
}
