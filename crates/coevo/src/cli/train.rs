//! `coevo train`.

use std::fs;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use coevo::output::write_atomically;
use coevo::train::{Data, Training};
use coevo_models::training::{Monitor, Schedule, Validation};
use coevo_models::{contacts, sites};
use indicatif::ProgressBar;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::models;
use super::progress::Console;

/// Train a network. A run that was stopped goes on when the same command is given again
#[derive(clap::Args)]
#[command(after_help = "Example:
  coevo train contacts data/ --model 35m -o run
  coevo contacts proteins.fasta --model 35m --weights run/contacts.safetensors -o results")]
pub struct Args {
    /// The network
    #[arg(value_enum)]
    network: Network,
    /// The folder of training data
    data: PathBuf,
    /// The folder for the checkpoint, the learning curve and the state of the run
    #[arg(long, short, value_name = "OUT")]
    out: PathBuf,
    /// The network's sizes: default, paper, or a JSON file of changes to the default
    #[arg(long, default_value = "default", value_name = "NAME|FILE")]
    config: PathBuf,
    /// Take at most this many proteins from each set, from as many clusters as possible
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Passes over the training data
    #[arg(long, default_value_t = 3.0, value_parser = positive)]
    epochs: f32,
    /// The crops or proteins in one step
    #[arg(long, default_value = "4", value_name = "N")]
    batch: NonZeroUsize,
    /// The highest learning rate [default: 0.003 for contacts, 0.001 for sites]
    #[arg(long, value_parser = positive)]
    rate: Option<f32>,
    /// What moves the weight matrices
    #[arg(long, value_enum, default_value = "muon")]
    optimiser: Optimiser,
    /// Chooses the starting weights, the order of examples, crops and dropout
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    model: models::Options,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Network {
    Contacts,
    Sites,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Optimiser {
    Adam,
    Muon,
}

fn positive(text: &str) -> Result<f32> {
    let number: f32 = text.parse()?;
    ensure!(number > 0.0 && number <= 1e4, "expected a number above 0, up to 10000");
    Ok(number)
}

impl Args {
    fn config<C: Default + Serialize + DeserializeOwned>(&self, paper: C) -> Result<C> {
        let changed = || -> Result<C> {
            let mut fields: Map<String, Value> =
                serde_json::from_value(serde_json::to_value(C::default())?)?;
            fields.extend(serde_json::from_slice::<Map<_, _>>(&fs::read(&self.config)?)?);
            Ok(serde_json::from_value(fields.into())?)
        };
        match self.config.to_str() {
            Some("default") => Ok(C::default()),
            Some("paper") => Ok(paper),
            _ => changed().with_context(|| self.config.display().to_string()),
        }
    }
}

pub fn run(args: &Args, console: &Console) -> Result<ExitCode> {
    ensure!(args.data.is_dir(), "{}: this is not a folder", args.data.display());
    let schedule = &Schedule {
        epochs: args.epochs,
        batch: args.batch.get(),
        rate: args.rate.unwrap_or(if args.network == Network::Contacts { 0.003 } else { 0.001 }),
        weight_decay: 0.05,
        muon: args.optimiser == Optimiser::Muon,
        validations: (args.epochs.ceil() as usize).clamp(1, 20),
        seed: args.seed,
    };
    let curve =
        args.out.join(if args.network == Network::Contacts { "contacts.tsv" } else { "sites.tsv" });
    let monitor = &Screen { console, curve, bar: Mutex::default(), lines: Mutex::default() };
    let (cpu, esm) = &args.model.load(console)?;
    let data = &Data { folder: args.data.clone(), limit: args.limit };
    let training = Training { cpu, esm, data, schedule, out: &args.out, monitor };
    let checkpoint = match args.network {
        Network::Contacts => training.contacts(args.config(contacts::Config::paper())?)?,
        Network::Sites => training.sites(args.config(sites::Config::paper())?)?,
    };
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
