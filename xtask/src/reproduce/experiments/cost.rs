//! The networks' sizes and running times, as in Table 3 of the PCP-GC-LM paper.

use std::time::Instant;

use anyhow::Result;
use coevo_io::AMINO_ACIDS;

use super::Experiment;
use crate::reproduce::lab::{Lab, short};
use crate::reproduce::report::{Report, Row};

const NETWORKS: [&str; 3] = ["contacts", "homodimer", "sites"];
const RESIDUES: usize = 256;
const RUNS: usize = 5;
/// Each command that is timed, with its networks.
const COMMANDS: [(&str, &[&str]); 4] = [
    ("embed", &[]),
    ("contacts", &["contacts"]),
    ("contacts --homodimer", &["contacts", "homodimer"]),
    ("sites", &["sites"]),
];

pub const PARAMETERS: Experiment = Experiment {
    name: "parameters",
    title: "Parameters",
    parts: &[],
    networks: &NETWORKS,
    seconds: |_, _| 0.0,
    run: parameters,
};

pub const TIME: Experiment = Experiment {
    name: "time",
    title: "Running time",
    parts: &[],
    networks: &NETWORKS,
    seconds: |pace, _| pace.maps((COMMANDS.len() * RUNS * RESIDUES) as f64),
    run: time,
};

fn parameters(lab: &Lab, _: &[&str], report: &mut Report) {
    let mut rows = Vec::new();
    for (model, network) in lab.models().flat_map(|model| NETWORKS.map(|name| (model, name))) {
        rows.extend(lab.compute(Row::of("Model", short(model)).with("Network", network), || {
            Ok([Row::of("Parameters", lab.checkpoint(model, network)?.parameters)])
        }));
    }
    report.text("Without the language model. The table of ablations has the `paper` network's.");
    report.table(&["Model", "Network"], &["Parameters"], &rows);
}

fn time(lab: &Lab, _: &[&str], report: &mut Report) {
    let (residues, runs) = if lab.args.quick { (32, 1) } else { (RESIDUES, RUNS) };
    let sequence = String::from_iter(AMINO_ACIDS.iter().cycle().take(residues).map(|&l| l as char));
    let mut rows = Vec::new();
    for (model, (line, networks)) in lab.models().flat_map(|model| COMMANDS.map(|c| (model, c))) {
        rows.extend(lab.compute(Row::of("Model", short(model)).with("Command", line), || {
            let call = lab.call(line, model, networks)?.arg(lab.coevo.file(&sequence)?);
            let call = call.arg("--force").with("-o", lab.coevo.stages.join("timed"));
            let time = |_| {
                let start = Instant::now();
                lab.coevo.output(&call).map(|_| start.elapsed())
            };
            let mut times = (0..runs).map(time).collect::<Result<Vec<_>>>()?;
            times.sort();
            Ok([Row::of("Seconds", format!("{:.3}", times[runs / 2].as_secs_f64()))])
        }));
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    report.text(&format!(
        "The whole process for one protein of {residues} residues, as the median of {runs} runs on \
         {threads} threads. `embed` is the language model alone. The paper's times are for a GPU."
    ));
    report.table(&["Model", "Command"], &["Seconds"], &rows);
}
