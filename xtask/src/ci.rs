//! Every check that a change must pass.

use anyhow::Result;

use crate::shell::{command, run as run_command};

/// Run the formatters, linters and tests
#[derive(clap::Args)]
pub struct Args {
    /// Also run the checks that need ../shared, the network, OpenBLAS, g++ or Python
    #[arg(long)]
    all: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let check = |line| run_command(command(line).env("RUSTDOCFLAGS", "-D warnings"));
    check("cargo fmt --all --check")?;
    check("cargo clippy --workspace --all-targets -- -D warnings")?;
    check("cargo doc --workspace --no-deps")?;
    check("cargo test")?;
    check("cargo test --package xtask")?;
    if args.all {
        check("cargo xtask kernels --check")?;
        check("cargo test --tests -- --ignored")?;
        check("cargo test --package xtask -- --ignored")?;
        check("cargo clippy --workspace --all-targets --all-features -- -D warnings")?;
        check("cargo test --package plmdca --all-features")?;
        check("cargo clippy --package coevo-nn --no-default-features -- -D warnings")?;
        check("cargo test --package coevo-nn --no-default-features")?;
        check("ruff format --check")?;
        check("ruff check")?;
        check("mypy benches/peers")?;
    }
    Ok(())
}
