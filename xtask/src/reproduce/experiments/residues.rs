//! Secondary structure and accessibility, which the site network predicts for its own input.

use anyhow::{Result, ensure};
use coevo_io::chains::Chain;
use coevo_io::table::Table;

use super::Experiment;
use super::contacts::{self, CAMEO};
use crate::files;
use crate::reproduce::coevo::Predictions;
use crate::reproduce::estimates;
use crate::reproduce::lab::{Lab, short};
use crate::reproduce::report::{Report, Row};
use crate::reproduce::sets::Missing;

pub const STRUCTURE: Experiment = Experiment {
    name: "structure",
    title: "Secondary structure and accessibility",
    parts: &["cb513", "cameo"],
    networks: &["contacts", "sites"],
    seconds: |pace, parts| {
        let each = parts.iter().map(|&part| match part {
            "cb513" => pace.read(85_000.0),
            _ => pace.without("contacts", pace.maps(31_000.0)),
        });
        each.sum()
    },
    run,
};

fn cb513(lab: &Lab) -> Result<Vec<Chain>> {
    files::read(&lab.sets.path("secondary-structure/cb513_ss8.csv.gz")?, |source| {
        let table = Table::read(source)?;
        let [sequence, states] = table.require(["input", "expected"])?;
        let chains = table.rows().map(|row| Chain {
            seq: row.text(sequence).into(),
            // This set writes L for coil.
            ss8: Some(row.text(states).replace('L', "C")),
            ..Chain::default()
        });
        Ok(chains.collect())
    })
}

fn row(chains: &[Chain], predictions: &Predictions) -> Result<Row> {
    let (mut right, mut accessibility) = (Vec::new(), Vec::new());
    for Chain { seq, ss8, rsa, .. } in chains {
        if let Some(known) = ss8 {
            let found: String = predictions
                .column(seq, "ss8", |r, at| Ok(r.rows().map(|r| r.text(at)).collect()))?;
            ensure!(found.len() == known.len(), "{seq} has {} states", known.len());
            let judged = found.chars().zip(known.chars()).filter(|&(_, known)| known != '?');
            let count = |[right, all]: [f64; 2], (a, b)| [right + f64::from(a == b), all + 1.0];
            right.push(judged.fold([0.0; 2], count));
        }
        if let Some(known) = rsa {
            let found = predictions.column(seq, "rsa", |rows, at| rows.numbers(at))?;
            let pairs = found.into_iter().zip(known).filter_map(|(a, &b)| Some((a, b?.into())));
            accessibility.push(pairs.collect());
        }
    }
    ensure!(!right.is_empty(), Missing("the set's `ss8` and `rsa`".into()));
    let figures = [estimates::ratio(&right), estimates::pearson(&accessibility)];
    Ok(Row::of("Chains", chains.len()).estimates(["Q8", "RSA, Pearson"], figures))
}

fn run(lab: &Lab, parts: &[&str], report: &mut Report) {
    let mut rows = Vec::new();
    for (&part, model) in parts.iter().flat_map(|part| lab.models().map(move |m| (part, m))) {
        let title = if part == "cb513" { "CB513" } else { CAMEO.title };
        rows.extend(lab.compute(Row::of("Test set", title).with("Model", short(model)), || {
            if part == "cb513" {
                let chains = cb513(lab)?;
                let call = lab.call("sites", model, &["sites"])?;
                return Ok([row(&chains, &contacts::predict(lab, call, &chains)?)?]);
            }
            let (chains, predictions) = CAMEO.predict(lab, model)?;
            Ok([row(&chains, &predictions)?])
        }));
    }
    report.text(
        "Q8 is the share of residues with the right one of DSSP's eight states. Residues are \
         pooled, and those of unknown state are left out. The CoGANPPIS paper takes these inputs \
         from NetSurfP-3.0.",
    );
    report.table(&["Test set", "Model", "Chains"], &["Q8", "RSA, Pearson"], &rows);
}
