//! Runs the profile of the kernels, or packs it for a machine with a GPU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::shell::{command, root, run as run_command};

/// The most bytes of an archive, so that it is easy to send.
const LARGEST: u64 = 35_000_000;
const CARRIED: [(&str, &str); 4] = [
    ("benches/gpu.sh", "gpu.sh"),
    ("benches/peers/gpu.py", "gpu.py"),
    ("benches/peers/timing.py", "timing.py"),
    ("../shared/data/dca/cases/large_BLAT.aln.gz", "alignment.aln.gz"),
];

/// Time every kernel over a sweep of sizes, on a GPU or the CPU
#[derive(clap::Args)]
pub struct Args {
    /// Instead write a .tar.gz of the profile, the device tests and the PyTorch peers, which needs
    /// no Rust, network or data where it is run
    #[arg(long, value_name = "FILE", conflicts_with = "options")]
    pack: Option<PathBuf>,
    /// Cargo's profile to build it with
    #[arg(long, value_name = "NAME", default_value = "release")]
    build: String,
    /// The profile's own options: see `cargo xtask profile -- --help`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    options: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let programs = built(&format!("build --workspace --bin profile --profile {}", args.build))?;
    let profile = programs.first().context("cargo built no program")?;
    match &args.pack {
        Some(archive) => pack(profile, &std::path::absolute(archive)?),
        None => run_command(std::process::Command::new(profile).args(&args.options)),
    }
}

fn pack(profile: &Path, archive: &Path) -> Result<()> {
    let outer = tempfile::tempdir()?;
    let folder = outer.path().join("coevo-gpu");
    fs::create_dir_all(folder.join("tests"))?;
    for (from, to) in CARRIED {
        fs::copy(root().join(from), folder.join(to)).with_context(|| from.to_owned())?;
    }
    let strip = |from: &Path, to: &Path| run_command(command("strip").arg(from).arg("-o").arg(to));
    strip(profile, &folder.join("profile"))?;
    for program in built("test --no-run --test cuda_*")? {
        // Cargo also builds the commands that other tests run.
        let name = program.file_name().unwrap_or_default();
        if name.to_string_lossy().starts_with("cuda_") {
            strip(&program, &folder.join("tests").join(name))?;
        }
    }
    run_command(command("tar -czf").arg(archive).arg("-C").arg(outer.path()).arg("coevo-gpu"))?;
    let size = fs::metadata(archive)?.len();
    ensure!(size <= LARGEST, "{} has {size} bytes, over the limit of {LARGEST}", archive.display());
    println!(
        "{:.1} MB. Unpack it beside a GPU, and run `coevo-gpu/gpu.sh RESULTS`.",
        size as f64 / 1e6
    );
    Ok(())
}

/// The programs that a cargo command builds.
fn built(line: &str) -> Result<Vec<PathBuf>> {
    let mut cargo = command(&format!("cargo {line} --message-format json-render-diagnostics"));
    let output = cargo.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "`cargo {line}` ended with {}", output.status);
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let messages = messages.collect::<Result<Vec<serde_json::Value>, _>>()?;
    Ok(messages
        .iter()
        .filter_map(|message| message["executable"].as_str())
        .map(Into::into)
        .collect())
}
