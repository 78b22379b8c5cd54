//! plmDCA beside CCMpred and plmc.

use std::path::Path;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _coevo: &Path, _data: &Path) -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
