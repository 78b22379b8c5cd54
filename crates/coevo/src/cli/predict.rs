//! `coevo predict`, `contacts`, `sites` and `embed`: one pipeline, asked for different results.

mod inputs;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use coevo::input;
use coevo::pipeline::{self, Partner, Pipeline, Settings};
use coevo_models::esm::WINDOW;

use self::inputs::{Features, Homologues, Sources};
use super::batch::{self, Batch};
use super::progress::Console;
use super::{dca, models};

/// Predict contacts, distances and interaction sites, and couplings where there is an alignment
#[derive(clap::Args)]
#[command(after_help = "Examples:
  coevo predict proteins.fasta -o results
  coevo predict dhfr.fasta --msa dhfr.a3m --model 35m -o results
  coevo predict proteins.fasta --database uniref50.fasta --homodimer -o results")]
pub struct Predict {
    /// Also predict the contacts between two copies of the chain
    #[arg(long)]
    homodimer: bool,
    #[command(flatten)]
    flags: WithSites,
}

/// Predict contacts and distances
#[derive(clap::Args)]
#[command(after_help = "Example:\n  coevo contacts proteins.fasta --msa alignments/ -o results")]
pub struct Contacts {
    #[command(flatten)]
    networks: Networks,
    /// Also predict the contacts between two copies of the chain
    #[arg(long)]
    homodimer: bool,
    /// Also write the scores by which each residue chose its edges in the protein graph
    #[arg(long)]
    edges: bool,
    /// Give ESM-2's own contact head instead, which any size of it has
    #[arg(long, conflicts_with_all = ["msa", "database", "weights", "homodimer", "edges"])]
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
    #[command(flatten)]
    homologues: Homologues,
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
    #[command(flatten)]
    features: Features,
    /// Also write the site network's global attention, which shows what each call rests on
    #[arg(long)]
    attention: bool,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum PartnerName {
    /// Those that touch any protein, a copy of this one included
    #[default]
    Any,
    /// Those that touch another protein
    Hetero,
}

impl From<PartnerName> for Partner {
    fn from(name: PartnerName) -> Self {
        match name {
            PartnerName::Any => Self::Any,
            PartnerName::Hetero => Self::Hetero,
        }
    }
}

impl WithSites {
    fn run(self, command: &'static str, wanted: Settings, console: &Console) -> Result<ExitCode> {
        let wanted =
            Settings { sites: Some(self.partner.into()), attention: self.attention, ..wanted };
        run(command, &self.common, self.networks, &self.features, wanted, console)
    }
}

pub fn predict(args: Predict, console: &Console) -> Result<ExitCode> {
    let contacts = Some(pipeline::Contacts::Network);
    let wanted = Settings { contacts, homodimer: args.homodimer, ..Settings::default() };
    args.flags.run("predict", wanted, console)
}

pub fn contacts(args: Contacts, console: &Console) -> Result<ExitCode> {
    let contacts =
        Some(if args.esm_head { pipeline::Contacts::EsmHead } else { pipeline::Contacts::Network });
    let wanted =
        Settings { contacts, edges: args.edges, homodimer: args.homodimer, ..Settings::default() };
    run("contacts", &args.common, args.networks, &Features::default(), wanted, console)
}

pub fn sites(args: Sites, console: &Console) -> Result<ExitCode> {
    args.flags.run("sites", Settings::default(), console)
}

pub fn embed(args: &Embed, console: &Console) -> Result<ExitCode> {
    let wanted = Settings { embedding: true, ..Settings::default() };
    run("embed", &args.common, Networks::default(), &Features::default(), wanted, console)
}

fn run(
    command: &'static str,
    common: &Common,
    networks: Networks,
    features: &Features,
    wanted: Settings,
    console: &Console,
) -> Result<ExitCode> {
    let settings = Settings {
        model: common.model.model.clone(),
        precision: common.model.precision(),
        device: common.model.device(console)?,
        offline: common.model.offline,
        weights: networks.weights,
        max_memory: common.max_memory,
        ..wanted
    };
    let sources = Sources::open(&networks.homologues, features, &settings, console)?;
    // A file can be read twice, and counting its records gives the bar a length.
    let total = common
        .proteins
        .is_file()
        .then(|| input::proteins(&common.proteins).map(Iterator::count))
        .transpose()?;
    let tasks = input::proteins(&common.proteins)?.map(|protein| sources.task(protein?));
    let batch = Batch {
        command,
        settings: sources.describe()?,
        group_size: WINDOW,
        total,
        options: &common.batch,
        console,
    };

    // Models load when the first protein needs them, so bad input is refused before any download.
    let mut loaded = None;
    batch.run(tasks, |inputs| {
        let mut predictions = sources.start(inputs)?;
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
