//! `coevo completions`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

/// Print a script with which your shell completes commands and flags
#[derive(clap::Args)]
#[command(after_help = "Examples:
  coevo completions bash > ~/.local/share/bash-completion/completions/coevo
  coevo completions zsh > ~/.zfunc/_coevo
  coevo completions fish > ~/.config/fish/completions/coevo.fish")]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    // `generate` panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "coevo", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
