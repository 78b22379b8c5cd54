//! What the commands that stand in for plmc and CCMpred have in common.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use coevo::output::AtomicFile;
use coevo::{couplings, input};
use plmdca::{Alignment, Fit, Plm, Progress};

/// Parses another program's flags. Help and mistakes are printed, and give the exit code: like both
/// programs, and unlike clap, 1 for a mistake.
pub fn parse<T: clap::Parser>(words: impl IntoIterator<Item = OsString>) -> Result<T, ExitCode> {
    T::try_parse_from(words).map_err(|error| {
        let _nobody_listens = error.print();
        if error.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    })
}

/// Starts an optional output, so that a bad path is found before the fit.
pub fn create(path: Option<&Path>) -> Result<Option<AtomicFile>> {
    path.map(AtomicFile::create).transpose()
}

/// Fits the alignment from `path` on so many threads (0 for all), within the available memory.
pub fn fit(
    plm: Plm,
    alignment: &Alignment,
    path: &Path,
    threads: usize,
    mut log: impl FnMut(Progress),
) -> Result<Fit> {
    let most = std::thread::available_parallelism().map_or(1, usize::from);
    rayon::ThreadPoolBuilder::new().num_threads(threads.min(most)).build_global()?;
    let fit = plm.memory_limit(couplings::available_memory()).fit_with(alignment, |progress| {
        log(progress);
        ControlFlow::Continue(())
    });
    fit.with_context(|| input::name(path))
}

/// Writes a line of a log. The files matter more than the log, so a closed stream is no error.
macro_rules! log {
    ($stream:expr, $($format:tt)*) => {{
        let _nobody_listens = std::io::Write::write_all(&mut $stream, (format!($($format)*) + "\n").as_bytes());
    }};
}
pub(crate) use log;
