//! `coevo eval`: predictions, ours or another tool's, against what is known.

mod catalogue;
mod contacts;
mod maps;
mod print;
mod sites;
mod truth;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use coevo_eval::bootstrap::Bootstrap;

use super::progress::Console;

/// Score predictions against known structures or labels
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    task: Task,
}

#[derive(clap::Subcommand)]
enum Task {
    Contacts(contacts::Args),
    Sites(sites::Args),
}

/// What both tasks take.
#[derive(clap::Args)]
struct Common {
    /// An output folder, one protein's folder, or a file of predictions
    predictions: PathBuf,
    /// What is known about these proteins
    truth: PathBuf,
    /// Go on when proteins of TRUTH have no prediction, and list them
    #[arg(long)]
    allow_missing: bool,
    /// Bootstrap resamples of the proteins for the 95% intervals; 0 gives none
    #[arg(long, value_name = "N", default_value_t = Bootstrap::default().resamples)]
    resamples: usize,
    /// Print JSON, with each protein's figures
    #[arg(long)]
    json: bool,
}

impl Common {
    fn bootstrap(&self) -> Bootstrap {
        Bootstrap { resamples: self.resamples, ..Bootstrap::default() }
    }
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    match args.task {
        Task::Contacts(args) => contacts::run(&args, console)?,
        Task::Sites(args) => sites::run(&args)?,
    }
    Ok(ExitCode::SUCCESS)
}
