//! Times every kernel over a sweep of sizes, on a GPU or the CPU, for `cargo xtask profile`.

mod dca;
mod models;
mod nvtx;
mod report;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use coevo::device::{Choice, Device};
use coevo_benches::kernels::{Sweep, Work};
use coevo_models::esm::WINDOW;
use coevo_nn::{Backend, Cpu, Precision};

use self::report::Report;

/// Time every kernel, and compare it with the device's measured ceilings
#[derive(Parser)]
#[command(bin_name = "cargo xtask profile")]
struct Args {
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: Choice,
    /// The residues in each protein
    #[arg(long, value_delimiter = ',', default_value = "64,256,1000", value_name = "L,…",
        value_parser = clap::value_parser!(u16).range(1..=WINDOW as i64))]
    lengths: Vec<u16>,
    /// Only the rows whose names have one of these in them
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// The size of ESM-2, whose weights are random
    #[arg(long, value_enum, default_value = "650m")]
    model: models::Size,
    /// Also fit plmDCA to this alignment
    #[arg(long, value_name = "FILE")]
    alignment: Option<PathBuf>,
    /// Also write the results here
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let device = args.device.open(Precision::default(), |why| eprintln!("{why}"))?;
    // Parallel work starts sooner from one of the pool's own threads.
    let report = rayon::scope(|_| match &device {
        Device::Cpu => profile(&Cpu::new(Precision::default()), &device, &args),
        Device::Cuda(cuda) => profile(cuda, &device, &args),
    })?;
    if let Some(path) = &args.json {
        std::fs::write(path, serde_json::to_string_pretty(&report.to_json())?)?;
    }
    Ok(())
}

fn profile<'a, B: Backend>(on: &B, device: &'a Device, args: &Args) -> Result<Report<'a>> {
    let is_wanted = |name: &str| args.only.is_empty() || args.only.iter().any(|x| name.contains(x));
    let mut report = Report::new(on, device);
    let esm = is_wanted(args.model.row()).then(|| args.model.random(on)).transpose()?;
    for length in args.lengths.iter().map(|&length| length.into()) {
        let timer = &mut |name: &str, work: Work, kernel: &mut dyn FnMut()| {
            if is_wanted(name) {
                report.time(name, length, work, kernel);
            }
        };
        let mut sweep = Sweep { on, length, timer };
        sweep.run();
        if let Device::Cuda(cuda) = device
            && (args.only.iter().any(|text| text.starts_with("plmDCA")) || is_wanted("plmDCA"))
        {
            dca::stages(cuda.device(), &mut sweep);
        }
        if let Some(esm) = &esm {
            args.model.time(esm, &mut sweep);
        }
    }
    if let Some(path) = &args.alignment {
        dca::fit(path, device, &mut report)?;
    }
    Ok(report)
}
