//! Contacts between the chains of a homodimer, beside what the map of one chain would give.

use std::path::Path;

use anyhow::Result;
use coevo_io::chains::Chain;
use coevo_io::matrix;
use ndarray::Array2;

use super::{Experiment, contacts};
use crate::reproduce::coevo::Predictions;
use crate::reproduce::estimates;
use crate::reproduce::lab::{Lab, short};
use crate::reproduce::report::{Report, Row};

const TOPS: [&str; 5] = ["1", "10", "L/10", "L/5", "L"];
const COLUMNS: [&str; 5] = ["top 1", "top 10", "top L/10", "top L/5", "top L"];

pub const PRECISION: Experiment = Experiment {
    name: "homodimers",
    title: "Homodimers",
    parts: &["test", "casp14"],
    networks: &["contacts", "homodimer"],
    seconds: |pace, parts| pace.maps(if parts.contains(&"test") { 16_000.0 } else { 1000.0 }),
    run,
};

/// The dimers of a set, with both their maps.
pub fn predict(lab: &Lab, model: &str, set: &str) -> Result<(Vec<Chain>, Predictions)> {
    let dimers = lab.sets.chains(set)?;
    let call = lab.call("contacts --homodimer", model, &["contacts", "homodimer"])?;
    let predictions = contacts::predict(lab, call, &dimers)?;
    Ok((dimers, predictions))
}

/// The precision of a folder of maps, taken as contacts between the chains.
pub fn row(lab: &Lab, maps: &Path, dimers: &[Chain]) -> Result<Row> {
    let truth = lab.coevo.chain_file(dimers)?;
    let figures = lab.coevo.evaluate("contacts --scores homodimer", maps, &truth)?;
    let cells = TOPS.map(|top| estimates::parse(&figures["precision"]["interchain"][top]));
    Ok(Row::of("Dimers", &figures["proteins"]).estimates(COLUMNS, cells))
}

fn run(lab: &Lab, parts: &[&str], report: &mut Report) {
    let mut rows = Vec::new();
    for &part in parts {
        let set = if part == "test" { "dimers_test" } else { "dimers_test_casp14" };
        for model in lab.models() {
            rows.extend(lab.compute(Row::of("Test set", set).with("Model", short(model)), || {
                let (dimers, predictions) = predict(lab, model, set)?;
                let mut rows =
                    vec![row(lab, &predictions.folder, &dimers)?.with("Map", "homodimer")];
                for (nearest, name) in [(0, "one chain"), (12, "one chain, separation ≥ 12")] {
                    let maps = lab.coevo.folder(dimers.iter().map(|dimer| {
                        let map = predictions.matrix(&dimer.seq, "contacts.npy")?;
                        let kept = |(i, j): (usize, usize)| match i.abs_diff(j) < nearest {
                            true => f32::NAN,
                            false => map[[i, j]],
                        };
                        let mut bytes = Vec::new();
                        matrix::write_npy(
                            &mut bytes,
                            Array2::from_shape_fn(map.dim(), kept).view(),
                        )?;
                        Ok((dimer.seq.as_str(), bytes))
                    }))?;
                    rows.push(row(lab, &maps, &dimers)?.with("Map", name));
                }
                Ok(rows)
            }));
        }
    }
    let published = Row::of("Test set", "DeepHomo's").with("Map", "PCP-GC-LM").with("Dimers", 300);
    rows.push(published.quoting("the PCP-GC-LM paper", &["top 10"], "0.788"));
    report.text(
        "The precision of the best pairs, where a pair is right if heavy atoms of the two chains \
         are within 8 Å. The paper's figure is no rival: it does not say that its contacts are \
         between chains, and its model saw no dimer.",
    );
    report.table(&["Test set", "Model", "Map", "Dimers"], &COLUMNS, &rows);
}
