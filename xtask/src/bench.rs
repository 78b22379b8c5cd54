//! Times coevo beside other programs, in one run.

mod dca;
mod measure;
mod networks;

use std::path::PathBuf;

use anyhow::Result;

use crate::shell;

/// Time coevo beside its peers
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    suite: Suite,
    /// The folder of public data
    #[arg(long, global = true, value_name = "DIR", default_value = "../shared/data")]
    data: PathBuf,
}

#[derive(clap::Subcommand)]
enum Suite {
    Dca(dca::Args),
    Networks(networks::Args),
}

pub fn run(args: Args) -> Result<()> {
    let coevo = shell::build_coevo()?;
    match args.suite {
        Suite::Dca(suite) => dca::run(suite, &coevo, &args.data),
        Suite::Networks(suite) => networks::run(&suite, &coevo),
    }
}
