//! The precision of contacts on each test set, beside the paper's and ESM-2's own head.

use std::path::Path;

use anyhow::Result;
use coevo_eval::bootstrap::{Bootstrap, Estimate};
use coevo_eval::contacts::Range;
use coevo_io::chains::Chain;
use serde_json::Value;

use super::{Experiment, parts};
use crate::files;
use crate::reproduce::coevo::{Call, Predictions};
use crate::reproduce::estimates;
use crate::reproduce::lab::{Lab, short};
use crate::reproduce::report::{Report, Row, SOURCE};

/// A set of chains to test on.
pub struct TestSet {
    /// Its name in `--only`.
    pub part: &'static str,
    /// Its name in the report.
    pub title: &'static str,
    file: &'static str,
    residues: u32,
}

pub const CAMEO: TestSet =
    TestSet { part: "cameo", title: "CAMEO 2022", file: "test_cameo2022", residues: 31_000 };

const SETS: [TestSet; 6] = [
    CAMEO,
    TestSet { part: "casp15", title: "CASP15", file: "test_casp15", residues: 10_500 },
    TestSet { part: "casp13", title: "CASP13", file: "test_casp13", residues: 6_100 },
    TestSet { part: "casp14", title: "CASP14", file: "test_casp14", residues: 4_700 },
    TestSet { part: "spot15", title: "CASP14, SPOT's 15", file: "test_casp14", residues: 2_600 },
    TestSet {
        part: "spot2018",
        title: "SPOT-2018, a part",
        file: "test_spot2018_subset",
        residues: 1_600,
    },
];

/// What the text of the PCP-GC-LM paper gives: a set, a method, a column and a figure.
const PUBLISHED: [[&str; 4]; 4] = [
    ["casp15", "PCP-GC-LM", "long L/10", "0.647"],
    ["casp15", "SPOT-Contact-LM", "long L/10", "0.638"],
    ["spot15", "PCP-GC-LM", "long L/2", "0.160"],
    ["spot15", "SPOT-Contact-LM", "long L/2", "0.154"],
];

const TOPS: [&str; 4] = ["L/10", "L/5", "L/2", "L"];

pub const PRECISION: Experiment = Experiment {
    name: "contacts",
    title: "Contacts from one sequence",
    parts: parts!(SETS),
    networks: &["contacts"],
    seconds: |pace, parts| pace.maps(sets(parts).map(|set| f64::from(set.residues)).sum()),
    run: precision,
};

pub const ESM_HEAD: Experiment = Experiment {
    name: "esm-head",
    title: "ESM-2's own contact head",
    parts: parts!(SETS),
    networks: &[],
    seconds: |pace, parts| pace.read(sets(parts).map(|set| f64::from(set.residues)).sum()),
    run: esm_head,
};

/// The sets that `parts` name.
pub fn sets(parts: &[&str]) -> impl Iterator<Item = &'static TestSet> {
    SETS.iter().filter(|set| parts.contains(&set.part))
}

impl TestSet {
    /// Its chains.
    pub fn chains(&self, lab: &Lab) -> Result<Vec<Chain>> {
        let mut chains = lab.sets.chains(self.file)?;
        chains.retain(|chain| self.part != "spot15" || chain.spot15 == Some(true));
        Ok(chains)
    }

    /// Those, and their contacts. CAMEO also tests accessibility, so the same pass gives that.
    pub fn predict(&self, lab: &Lab, model: &str) -> Result<(Vec<Chain>, Predictions)> {
        let chains = self.chains(lab)?;
        let call = match self.part {
            "cameo" if lab.has("sites") => lab.call("predict", model, &["contacts", "sites"])?,
            _ => lab.call("contacts", model, &["contacts"])?,
        };
        let predictions = predict(lab, call, &chains)?;
        Ok((chains, predictions))
    }
}

/// Runs a command on some chains.
pub fn predict(lab: &Lab, call: Call, chains: &[Chain]) -> Result<Predictions> {
    lab.coevo.predict(call, chains.iter().map(|chain| chain.seq.as_str()))
}

/// The figures of `coevo eval contacts` for some chains.
pub fn evaluate(lab: &Lab, predictions: &Path, chains: &[Chain]) -> Result<Value> {
    lab.coevo.evaluate("contacts", predictions, &lab.coevo.chain_file(chains)?)
}

/// The columns for the precision in one range.
pub fn columns(range: Range) -> [String; 4] {
    TOPS.map(|top| format!("{} {top}", range.name()))
}

/// Those of every range, from the figures of `coevo eval contacts`.
pub fn row(figures: &Value) -> Row {
    Range::ALL.into_iter().fold(Row::of("Chains", &figures["proteins"]), |row, range| {
        let cells = TOPS.map(|top| estimates::parse(&figures["precision"][range.name()][top]));
        row.estimates(columns(range), cells)
    })
}

/// By how much one prediction's long-range precision at L exceeds another's, protein by protein.
pub fn gain(figures: &Value, base: &Value) -> Estimate {
    let each = |figures: &Value| {
        let proteins = figures["per_protein"].as_array().into_iter().flatten();
        Vec::from_iter(proteins.filter_map(|protein| protein["precision"]["long"]["L"].as_f64()))
    };
    let gains = each(figures).into_iter().zip(each(base)).map(|(own, base)| own - base);
    Bootstrap::default().mean(&Vec::from_iter(gains))
}

fn precision(lab: &Lab, parts: &[&str], report: &mut Report) {
    let (mut long, mut all) = (Vec::new(), Vec::new());
    for set in sets(parts) {
        let labels = |method: &str| Row::of("Test set", set.title).with("Method", method);
        let start = all.len();
        for model in lab.models() {
            all.extend(lab.compute(labels(&format!("coevo, {}", short(model))), || {
                let (chains, predictions) = set.predict(lab, model)?;
                Ok([row(&evaluate(lab, &predictions.folder, &chains)?)])
            }));
        }
        if set.part == "spot15" {
            all.extend(lab.compute(labels("SPOT-Contact-LM"), || {
                let released = lab.sets.chain_file("ref_spot_contact_lm_casp14")?;
                let truth = lab.coevo.file(&files::chain_lines(&set.chains(lab)?))?;
                let figures = lab.coevo.evaluate("contacts", &released, &truth)?;
                Ok([row(&figures).with(SOURCE, "computed from its released maps")])
            }));
        }
        long.extend_from_slice(&all[start..]);
        for [_, method, column, figure] in PUBLISHED.iter().filter(|row| row[0] == set.part) {
            long.push(labels(method).quoting("the PCP-GC-LM paper", &[column], figure));
        }
    }
    report.text(
        "The mean precision of the best L/k pairs, in the long, medium and short range, over \
         the chains that have pairs in that range. The paper \
         used ESM-1b and 34,691 training chains, where we use ESM-2 and 4,300. It scored CASP14's \
         free-modelling targets at full length, where these are domains, and does not list its \
         CASP15 targets. Of SPOT-2018's 669 chains only 24 short ones are here, and \
         Validation-100 is not, so the paper's figures for those two are left out.",
    );
    let labels = ["Test set", "Method", "Chains"];
    report.table(&labels, &columns(Range::Long), &long);
    report.table(&labels, &columns(Range::Medium), &all);
    report.table(&labels, &columns(Range::Short), &all);
}

fn esm_head(lab: &Lab, parts: &[&str], report: &mut Report) {
    let mut rows = Vec::new();
    for set in sets(parts) {
        for model in lab.models() {
            let labels = Row::of("Test set", set.title).with("Model", short(model));
            rows.extend(lab.compute(labels, || {
                let chains = set.chains(lab)?;
                let found = predict(lab, lab.call("contacts --esm-head", model, &[])?, &chains)?;
                Ok([row(&evaluate(lab, &found.folder, &chains)?)])
            }));
        }
    }
    report.text("The long-range precision of the regression that comes with the language model.");
    report.table(&["Test set", "Model", "Chains"], &columns(Range::Long), &rows);
}
