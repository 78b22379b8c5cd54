//! Compiles the CUDA kernels to the PTX that `coevo-cuda` embeds.

mod nvrtc;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::nvrtc::Nvrtc;
use crate::shell::root;

/// The oldest GPUs that the PTX runs on.
const OLDEST: &str = "--gpu-architecture=compute_80";
/// Machine code for the H100 is made only to report on it.
const REPORTED: [&str; 2] = ["--gpu-architecture=sm_90", "--ptxas-options=--verbose"];

/// Compile the CUDA kernels to PTX, and report their registers and shared memory
#[derive(clap::Args)]
pub struct Args {
    /// Only these files, such as `sums`
    files: Vec<String>,
    /// Write nothing, and fail if any PTX is stale
    #[arg(long)]
    check: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let folder = root().join("crates/coevo-cuda");
    let headers = files(&folder.join("kernels"), "cuh")?;
    let headers: Vec<_> = headers.iter().map(|path| read(path)).collect::<Result<_>>()?;
    let nvrtc = Nvrtc::pinned()?;

    let ptx_of = |source: &Path| folder.join("ptx").join(stem(source) + ".ptx");
    let mut sources = files(&folder.join("kernels"), "cu")?;
    for ptx in files(&folder.join("ptx"), "ptx")? {
        let wanted = sources.iter().any(|source| ptx_of(source) == ptx);
        ensure!(wanted, "{} has no source: delete it", ptx.display());
    }
    sources.retain(|source| args.files.is_empty() || args.files.contains(&stem(source)));
    ensure!(sources.len() >= args.files.len(), "not all of {:?} are kernel files", args.files);

    for path in sources {
        let (source, target) = (read(&path)?, ptx_of(&path));
        let (ptx, warnings) = nvrtc.compile(&source, &headers, &[OLDEST])?;
        ensure!(warnings.trim().is_empty(), "{warnings}");
        if fs::read_to_string(&target).ok().as_ref() != Some(&ptx) {
            ensure!(!args.check, "{} is stale: run `cargo xtask kernels`", target.display());
            fs::write(&target, ptx)?;
        }
        let (_, report) = nvrtc.compile(&source, &headers, &REPORTED)?;
        ensure!(!report.contains("warning"), "{report}");
        println!("{:<36} registers  shared bytes  local bytes", source.name);
        for entry in report.split("Compiling entry function '").skip(1) {
            let [registers, shared, local] =
                [" registers", " bytes smem", " bytes stack"].map(|unit| figure(entry, unit));
            let kernel = entry.split('\'').next().unwrap_or_default();
            println!("  {kernel:<34} {registers:>9}  {shared:>12}  {local:>11}");
        }
    }
    Ok(())
}

/// The number before a unit in the assembler's report, which leaves out some zeros.
fn figure<'a>(report: &'a str, unit: &str) -> &'a str {
    report.split_once(unit).and_then(|(before, _)| before.rsplit(' ').next()).unwrap_or("0")
}

/// A file of CUDA C++.
pub struct Source {
    name: String,
    text: String,
}

fn read(path: &Path) -> Result<Source> {
    let text = fs::read_to_string(path).with_context(|| path.display().to_string())?;
    Ok(Source { name: path.file_name().unwrap_or_default().display().to_string(), text })
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().display().to_string()
}

fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    Ok(paths)
}
