//! `coevo ccmpred`.

pub fn run(_: &[std::ffi::OsString]) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("not built yet")
}
