//! Development chores: `cargo xtask --help`.

mod bench;
mod ci;
mod kernels;
mod shell;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Ci(ci::Args),
    Bench(bench::Args),
    Kernels(kernels::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Ci(args) => ci::run(&args),
        Task::Bench(args) => bench::run(args),
        Task::Kernels(args) => kernels::run(&args),
    }
}
