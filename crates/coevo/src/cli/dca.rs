//! `coevo dca`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &super::progress::Console) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("not built yet")
}
