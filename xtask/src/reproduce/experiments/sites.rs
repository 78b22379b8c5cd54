//! Interaction sites from one sequence, beside the published methods.

use anyhow::Result;
use coevo_eval::sites::{Confusion, Ranking};
use coevo_io::labels::Labelled;
use coevo_io::residues::ResidueTable;
use plotters::chart::SeriesLabelPosition::{LowerRight, UpperRight};
use serde_json::Value;

use super::{Experiment, parts};
use crate::files;
use crate::reproduce::coevo::{Call, Predictions};
use crate::reproduce::estimates::{self, Scored};
use crate::reproduce::lab::{Lab, short};
use crate::reproduce::plot::{self, Panel};
use crate::reproduce::report::{Report, Row, SOURCE};
use crate::reproduce::sets::label_lines;

/// A set of labelled proteins to test on.
pub struct TestSet {
    part: &'static str,
    /// Its name in the report.
    pub title: &'static str,
    /// The kind of partner that its labels count.
    partner: &'static str,
    residues: u32,
}

pub const SETS: [TestSet; 4] = [
    TestSet { part: "dset448-test", title: "Dset448, test part", partner: "any", residues: 11_800 },
    TestSet { part: "dset448", title: "Dset448", partner: "any", residues: 104_700 },
    TestSet { part: "test60", title: "Test60", partner: "hetero", residues: 13_100 },
    TestSet { part: "test315", title: "Test315", partner: "hetero", residues: 65_300 },
];

/// The columns that need no threshold, and their keys in the figures of `coevo eval sites`.
const RANKED: [&str; 4] = ["AUPRC", "AUROC", "F1 at top P", "MCC at top P"];
const RANKED_KEYS: [&str; 4] = ["average_precision", "auroc", "f1_at_top_P", "mcc_at_top_P"];
/// The columns of the CoGANPPIS paper's tables, and their keys.
pub const PAPER: [&str; 6] = ["AUPRC", "ACC", "Recall", "Precision", "F1", "MCC"];
const PAPER_KEYS: [&str; 6] = ["average_precision", "accuracy", "recall", "precision", "f1", "mcc"];
/// Proteins are grouped by length in steps of 100, as in its Figure 3.
const LENGTHS: [&str; 6] = ["to 99", "100–199", "200–299", "300–399", "400–499", "from 500"];

pub const ACCURACY: Experiment = Experiment {
    name: "sites",
    title: "Interaction sites from one sequence",
    parts: parts!(SETS),
    networks: &["sites"],
    seconds: |pace, parts| pace.read(sets(parts).map(|set| f64::from(set.residues)).sum()) + 10.0,
    run,
};

fn sets(parts: &[&str]) -> impl Iterator<Item = &'static TestSet> {
    SETS.iter().filter(|set| parts.contains(&set.part))
}

/// Runs a command on labelled proteins.
pub fn predict_with<'a>(
    lab: &Lab,
    call: Call,
    known: impl IntoIterator<Item = &'a Labelled>,
) -> Result<Predictions> {
    lab.coevo.predict(call, known.into_iter().map(|known| known.protein.sequence.as_str()))
}

/// Their sites for both kinds of partner, from the sequence alone.
pub fn predict<'a>(
    lab: &Lab,
    model: &str,
    known: impl IntoIterator<Item = &'a Labelled>,
) -> Result<Predictions> {
    predict_with(lab, lab.call("sites", model, &["sites"])?, known)
}

impl TestSet {
    fn known(&self, lab: &Lab) -> Result<Vec<Labelled>> {
        match self.part.split_once('-') {
            Some((set, part)) => lab.sets.split(set, part),
            None => lab.sets.labelled(self.part),
        }
    }

    /// Our row for the set, and the scores behind it.
    pub fn measure(&self, lab: &Lab, model: &str) -> Result<(Row, Vec<Scored>)> {
        let known = self.known(lab)?;
        let predictions = predict(lab, model, &known)?;
        // The column `site` has the calls for `probability`, which is that of any partner.
        let column = if self.partner == "any" { "probability" } else { self.partner };
        let (task, truth) = (format!("sites --column {column}"), lab.coevo.label_file(&known)?);
        let figures = lab.coevo.evaluate(&task, &predictions.folder, &truth)?;
        Ok((row(&figures, column), Scored::read(&predictions, column, &known)?))
    }

    /// The rows of the methods whose predictions were released. Their rankings join `curves`.
    fn rivals(&self, lab: &Lab, curves: &mut Vec<(String, Ranking)>) -> Result<Vec<Row>> {
        let released = lab.sets.path(&format!("sites/published/{}.tsv.gz", self.part))?;
        let truth = lab.coevo.file(&label_lines(&self.known(lab)?))?;
        let figures = lab.coevo.evaluate("sites", &released, &truth)?;
        let methods =
            Vec::from_iter(figures["methods"].as_object().into_iter().flat_map(|m| m.keys()));
        files::read(&released, |source| {
            let residues = ResidueTable::read(source)?;
            for &method in &methods {
                let [score, label] = residues.table.require([method, "label"])?;
                let each = residues.proteins().map(|r| Ok((r.numbers(score)?, r.flags(label)?)));
                let each = each.collect::<coevo_io::Result<Vec<_>>>()?;
                let ranking = Ranking::new(each.iter().map(|(a, b)| (&a[..], &b[..])));
                curves.push((method.clone(), ranking));
            }
            Ok(())
        })?;
        let rows = methods.into_iter().map(|method| row(&figures, method).with("Method", method));
        Ok(rows.map(|row| row.with(SOURCE, "computed from its released predictions")).collect())
    }
}

fn row(figures: &Value, method: &str) -> Row {
    let cell = |key: &str| estimates::parse(&figures["methods"][method][key]);
    Row::of("Proteins", &figures["proteins"])
        .estimates(RANKED, RANKED_KEYS.map(cell))
        .estimates(PAPER, PAPER_KEYS.map(cell))
}

/// The columns of one measure by length.
pub fn length_columns(measure: &str) -> [String; 6] {
    LENGTHS.map(|lengths| format!("{measure}, {lengths}"))
}

/// F1 and MCC in each range of length, as the mean over runs.
pub fn by_length(runs: &[Vec<Scored>]) -> Row {
    let columns = length_columns("F1").into_iter().zip(length_columns("MCC"));
    columns.enumerate().fold(Row::default(), |row, (at, (f1, mcc))| {
        let is_within = |protein: &Scored| (protein.sites.len() / 100).min(LENGTHS.len() - 1) == at;
        row.estimates(
            [f1, mcc],
            estimates::of_calls(runs, is_within, &[Confusion::f1, Confusion::mcc]),
        )
    })
}

/// Adds the ROC and precision–recall curves of some methods, if there are any.
pub fn draw_curves(report: &mut Report, title: &str, curves: &[(String, Ranking)]) -> Result<()> {
    let panel = |axes, key, point: fn(&Confusion) -> (f64, f64)| {
        let series = curves.iter().map(|(name, ranking)| {
            let curve = ranking.curve();
            let thinned = curve.iter().rev().step_by(curve.len() / 500 + 1);
            (name.clone(), thinned.map(|(_, calls)| point(calls)).collect())
        });
        Panel { axes, key, lines: true, series: series.collect() }
    };
    if !curves.is_empty() {
        let picture = plot::charts(vec![
            panel(["False positive rate", "True positive rate"], LowerRight, |calls| {
                (
                    calls.false_positives / (calls.false_positives + calls.true_negatives),
                    calls.recall(),
                )
            }),
            panel(["Recall", "Precision"], UpperRight, |calls| (calls.recall(), calls.precision())),
        ])?;
        let caption = format!("{title}: ROC and precision–recall curves.");
        report.picture(&format!("curves {}", title.replace(',', "")), &caption, picture);
    }
    Ok(())
}

fn run(lab: &Lab, parts: &[&str], report: &mut Report) {
    let (mut ranked, mut called, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
    for set in sets(parts) {
        let labels = Row::of("Test set", set.title).with("Partner", set.partner);
        let of = |method: &str| labels.clone().with("Method", method);
        let mut curves = Vec::new();
        for model in lab.models() {
            let method = format!("coevo, {}", short(model));
            let rows = lab.compute(of(&method), || {
                let (row, scored) = set.measure(lab, model)?;
                curves.push((method, estimates::rank(&scored)));
                Ok([row.join(by_length(&[scored]))])
            });
            called.extend(rows.iter().filter(|_| set.partner == "any").cloned());
            lengths.extend(rows.iter().filter(|_| set.part == "dset448").cloned());
            ranked.extend(rows);
        }
        match set.part {
            "dset448-test" => {
                let published = super::protocol::published("Dset448", "CoGANPPIS");
                ranked.push(published.clone().join(of("CoGANPPIS")));
                called.push(published.join(of("CoGANPPIS")));
            }
            "dset448" => ranked.push(of("DELPHI").quoting("Li et al. 2021", &["AUPRC"], "0.337")),
            _ => ranked.extend(lab.compute(labels.clone(), || set.rivals(lab, &mut curves))),
        }
        ranked.extend(lab.compute(labels, || draw_curves(report, set.title, &curves).map(|()| [])));
    }
    report.text(
        "Residues are pooled, and AUPRC is average precision. At top P, as many residues are \
         called as there are sites. The test part of Dset448 is the CoGANPPIS paper's 53 proteins. \
         That paper trained on the rest of Dset448 and read alignments. These weights saw no \
         protein of it, and ESM-2 stands in for the profile and the couplings. GraphPPIS and RGN \
         read structures.",
    );
    report.table(&["Test set", "Partner", "Method", "Proteins"], &RANKED, &ranked);
    if !called.is_empty() {
        report.text("At the threshold from validation data, as in the CoGANPPIS paper:");
        report.table(&["Test set", "Method"], &PAPER, &called);
    }
    if !lengths.is_empty() {
        report.text("And by the length of the protein, as in its Figure 3:");
        for measure in ["F1", "MCC"] {
            report.table(&["Test set", "Method"], &length_columns(measure), &lengths);
        }
    }
}
