//! Development chores: `cargo xtask --help`.

mod bench;
mod ci;
mod data;
mod files;
mod kernels;
mod profile;
mod reproduce;
mod shell;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Ci(ci::Args),
    Bench(bench::Args),
    Kernels(kernels::Args),
    Profile(profile::Args),
    Data(data::Args),
    Reproduce(reproduce::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Ci(args) => ci::run(&args),
        Task::Bench(args) => bench::run(args),
        Task::Kernels(args) => kernels::run(&args),
        Task::Profile(args) => profile::run(&args),
        Task::Data(args) => data::run(&args),
        Task::Reproduce(args) => reproduce::run(args),
    }
}
