//! The command line: one module for each command.

mod batch;
mod ccmpred;
mod completions;
mod dca;
mod eval;
mod inspect;
mod models;
mod mutate;
mod plmc;
mod predict;
mod progress;
mod train;

use std::env;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Couplings, contacts and interaction sites of proteins.
#[derive(Parser)]
#[command(name = "coevo", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: all that this process may use]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Where to compute: auto (a GPU that can be used, else the CPU), cpu, cuda or cuda:N
    #[arg(long, global = true, default_value = "auto")]
    device: coevo::device::Choice,
    /// Print nothing but errors and results
    #[arg(long, short, global = true)]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    Predict(predict::Predict),
    Contacts(predict::Contacts),
    Sites(predict::Sites),
    Embed(predict::Embed),
    Dca(dca::Args),
    Mutate(mutate::Args),
    Eval(eval::Args),
    Train(train::Args),
    Inspect(inspect::Args),
    Download(models::Download),
    Completions(completions::Args),
    /// Run as plmc, with its flags and files
    Plmc,
    /// Run as CCMpred, with its flags and files
    Ccmpred,
}

pub fn run() -> Result<ExitCode> {
    // plmc's and CCMpred's flags follow their own grammars, so they never reach clap. A link named
    // after either program stands for `coevo <that name>`.
    let words: Vec<OsString> = env::args_os().collect();
    for (at, word) in words.iter().enumerate().take(2) {
        let name = if at == 0 { Path::new(word).file_stem() } else { Some(word.as_os_str()) };
        match name.and_then(|name| name.to_str()) {
            Some("plmc") => return plmc::run(&words[at + 1..]),
            Some("ccmpred") => return ccmpred::run(&words[at + 1..]),
            _ => {}
        }
    }

    let cli = Cli::parse_from(words);
    if let Some(threads) = cli.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
    }
    let console = progress::Console::new(cli.quiet);
    // Parallel work starts sooner from one of the pool's own threads.
    rayon::scope(|_| match cli.command {
        Command::Predict(args) => predict::predict(args, &console),
        Command::Contacts(args) => predict::contacts(args, &console),
        Command::Sites(args) => predict::sites(args, &console),
        Command::Embed(args) => predict::embed(&args, &console),
        Command::Train(args) => train::run(&args, &console),
        Command::Download(args) => models::download(&args, &console),
        Command::Dca(args) => dca::run(args, &console),
        Command::Mutate(args) => mutate::run(args, &console),
        Command::Eval(args) => eval::run(args, &console),
        Command::Inspect(args) => inspect::run(args, &console),
        Command::Completions(args) => completions::run(&args),
        Command::Plmc | Command::Ccmpred => anyhow::bail!("`plmc` or `ccmpred` must come first"),
    })
}
