//! The CoGANPPIS paper's own experiment: pretrain, freeze, and fine-tune on each of two splits.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use coevo_eval::sites::Confusion;
use coevo_io::labels::{Labelled, TrainingId};

use super::sites::{self, PAPER};
use super::{Experiment, parts};
use crate::reproduce::checkpoint::{Checkpoint, shipped};
use crate::reproduce::coevo::Call;
use crate::reproduce::estimates::{self, Scored};
use crate::reproduce::lab::{Budget, Lab, short};
use crate::reproduce::pace::Pace;
use crate::reproduce::report::{Report, Row};
use crate::reproduce::sets::label_lines;

const PRETRAINING: Budget = Budget { limit: None, epochs: 4.0 };
const FINE_TUNING: Budget = Budget { limit: None, epochs: 8.0 };
/// The paper's optimiser. A protein is about its batch of 256 residues.
const OPTIMISER: &str = "--partner any --optimiser adam --rate 0.0001 --weight-decay 0 --batch 1";
const SETS: [&str; 2] = ["Dset422", "Dset448"];

struct Variant {
    part: &'static str,
    title: &'static str,
    base: &'static str,
    changes: &'static str,
}

const VARIANTS: [Variant; 3] = [
    Variant { part: "paper", title: "coevo, paper", base: "paper", changes: "{}" },
    Variant {
        part: "no-coevolution",
        title: "coevo, paper, no coevolution",
        base: "paper",
        changes: r#"{"couplings": "none"}"#,
    },
    Variant {
        part: "default",
        title: "coevo, default",
        base: "default",
        changes: r#"{"site_weight": 4}"#,
    },
];

/// The paper's Tables 2 and 3: a method, and its figures on each set.
const PUBLISHED: [[&str; 3]; 9] = [
    ["CoGANPPIS", "0.385 0.703 0.582 0.325 0.418 0.259", "0.388 0.752 0.490 0.366 0.419 0.270"],
    ["CoGANPPIS⊖", "0.373 0.758 0.449 0.366 0.403 0.255", "0.374 0.763 0.443 0.375 0.406 0.262"],
    ["ensnet_p", "0.377 0.766 0.414 0.372 0.392 0.248", "0.385 0.775 0.405 0.389 0.397 0.259"],
    ["ACNN", "0.306 0.775 0.342 0.371 0.356 0.220", "0.301 0.782 0.339 0.388 0.362 0.232"],
    ["DeepPPISP", "0.320 0.655 0.577 0.303 0.397 0.206", "0.351 0.772 0.406 0.383 0.394 0.254"],
    ["DELPHI", "0.311 0.770 0.376 0.370 0.373 0.232", "0.320 0.764 0.394 0.365 0.379 0.234"],
    ["SPRINGS", "0.279 0.700 0.357 0.263 0.303 0.120", "0.305 0.753 0.266 0.300 0.282 0.134"],
    ["ISIS", "0.284 0.767 0.328 0.351 0.339 0.198", "0.316 0.730 0.440 0.324 0.373 0.210"],
    ["PSIVER", "0.230 0.690 0.324 0.241 0.276 0.086", "0.238 0.761 0.242 0.306 0.270 0.131"],
];
/// What its text gives of Figure 3: F1 on Dset422 below 100, from 200 to 300, and above 500.
const PUBLISHED_BY_LENGTH: [[&str; 2]; 3] = [
    ["CoGANPPIS", "0.518 0.396 0.302"],
    ["CoGANPPIS⊖", "0.508 0.392 0.290"],
    ["ensnet_p", "0.502 0.376 0.269"],
];

pub const PAPER_PROTOCOL: Experiment = Experiment {
    name: "protocol",
    title: "The CoGANPPIS paper's protocol (its Tables 2 and 3, Figures 2 and 3)",
    parts: parts!(VARIANTS),
    networks: &[],
    seconds,
    run,
};

fn seconds(pace: &Pace, parts: &[&str]) -> f64 {
    let [first, second] = [PRETRAINING, FINE_TUNING].map(|budget| pace.lab.budget(budget));
    let runs = (parts.len() + usize::from(parts[0] != "paper")) * usize::from(pace.lab.args.seeds);
    let each = pace.sites(first, 5600) + 4.0 * pace.sites(second, 360) + pace.read(21_000.0);
    let features = pace.read(270.0 * first.of(5600) + 2.0 * 250.0 * second.of(380));
    pace.if_training(features + runs as f64 * each)
}

/// The paper's row for a method on one of its sets.
pub fn published(set: &str, method: &str) -> Row {
    let figures = PUBLISHED.iter().find(|row| row[0] == method).expect("the paper has the method");
    let row = Row::of("Test set", set).with("Method", method);
    row.quoting("the CoGANPPIS paper", &PAPER, figures[if set == SETS[0] { 1 } else { 2 }])
}

/// What stands in for Dset4331.
pub fn pretraining_set(lab: &Lab) -> Result<Vec<(TrainingId, Labelled)>> {
    let mut listed = lab.sets.training()?;
    listed.retain(|(id, _)| id.clear_of_dset422 && !id.hetero);
    Ok(listed)
}

/// That set as a collection, in which `coevo train` knows each protein's cluster.
fn pretraining_folder(lab: &Lab) -> Result<PathBuf> {
    let list = "sites/training-ids.tsv";
    let header = b"set\tid\tpartner\tclear_of_dset422\n".to_vec();
    let mut files = BTreeMap::from([(list.to_owned(), header)]);
    for (TrainingId { set, id, .. }, known) in pretraining_set(lab)? {
        let mut add = |file, text: String| files.entry(file).or_default().extend(text.bytes());
        add(list.to_owned(), format!("{set}\t{id}\tany\tyes\n"));
        add(format!("sites/labels/{set}.txt"), label_lines([&known]));
    }
    lab.coevo.tree(files)
}

/// The flags that start a site network from scratch. It borrows its secondary-structure head, which
/// has seen no site: the shipped one, unless the language model has none or another is given.
pub fn from_scratch(lab: &Lab, model: &str, base: &str, changes: &str) -> Result<Call> {
    let lender = match lab.given("sites") {
        None if shipped(model, "sites").exists() => shipped(model, "sites"),
        _ => lab.weights(model, "sites")?.context("there is no head to borrow")?,
    };
    let width = &Checkpoint::read(&lender)?.description["config"]["structure_width"];
    Ok((lab.configuration("sites", base)?)
        .with("--config", lab.coevo.file(changes)?)
        .with("--config", lab.coevo.file(&format!(r#"{{"structure_width": {width}}}"#))?)
        .with("--structure-from", lender)
        .with("--model", model))
}

/// A variant's predictions for the test part of a set, for each seed.
fn measure(lab: &Lab, model: &str, variant: &Variant, set: &str) -> Result<Vec<Vec<Scored>>> {
    let (set, sets) = (set.to_lowercase(), &lab.sets);
    let pretraining = pretraining_folder(lab)?;
    let part = |part| lab.coevo.label_file(&sets.split(&set, part)?);
    let (training, validation, test) = (part("train")?, part("val")?, sets.split(&set, "test")?);
    let profiles = (set == "dset422").then(|| sets.path("sites/pssm/dset422_pssm.tsv.gz"));
    let profiles = profiles.transpose()?;
    let run = |seed| {
        let schedule = |budget| format!("{OPTIMISER} --seed {seed} {}", lab.budget(budget).flags());
        let flags = from_scratch(lab, model, variant.base, variant.changes)?;
        let pretrained =
            lab.coevo.train("sites", &pretraining, flags.words(&schedule(PRETRAINING)))?;
        let inputs = |line| Call::new(line).with("--model", model).each("--pssm", &profiles);
        let flags = inputs("--freeze").with("--from", pretrained).with("--validation", &validation);
        let weights = lab.coevo.train("sites", &training, flags.words(&schedule(FINE_TUNING)))?;
        let predictions =
            sites::predict_with(lab, inputs("sites").with("--weights", weights), &test)?;
        Scored::read(&predictions, "probability", &test)
    };
    (0..lab.args.seeds).map(run).collect()
}

fn run(lab: &Lab, parts: &[&str], report: &mut Report) {
    let [first, second] = [PRETRAINING, FINE_TUNING].map(|budget| lab.budget(budget).flags());
    let budget = format!("{first}, then {second}, --seeds {}", lab.args.seeds);
    let (mut rows, mut lengths) = (Vec::new(), Vec::new());
    for set in SETS {
        let (start, mut curves) = (lengths.len(), Vec::new());
        for (model, variant) in lab.models().flat_map(|m| VARIANTS.iter().map(move |v| (m, v))) {
            let table = format!("{}/{}", PAPER_PROTOCOL.name, set.to_lowercase());
            let labels = Row::of("Test set", set).with("Method", variant.title);
            lengths.extend(lab.record(
                (&table, variant.part, parts),
                model,
                &budget,
                labels,
                || {
                    let runs = measure(lab, model, variant, set)?;
                    let base = match variant.part {
                        "paper" => Vec::new(),
                        _ => measure(lab, model, &VARIANTS[0], set)?,
                    };
                    curves.push((
                        format!("{}, {}", variant.part, short(model)),
                        estimates::rank(&runs[0]),
                    ));
                    let measures = [
                        Confusion::accuracy,
                        Confusion::recall,
                        Confusion::precision,
                        Confusion::f1,
                        Confusion::mcc,
                    ];
                    Ok(vec![
                        sites::by_length(&runs)
                            .estimates(["AUPRC", "Gain in AUPRC"], estimates::auprc(&runs, &base))
                            .estimates(
                                &PAPER[1..],
                                estimates::of_calls(&runs, |_| true, &measures),
                            ),
                    ])
                },
            ));
        }
        rows.extend_from_slice(&lengths[start..]);
        rows.extend(PUBLISHED.map(|[method, ..]| published(set, method)));
        let title = format!("{set}, fine-tuned, first seed");
        rows.extend(
            lab.compute(Row::default(), || {
                sites::draw_curves(report, &title, &curves).map(|()| [])
            }),
        );
    }
    report.text(
        "The network is pretrained, its feature extraction is frozen, and its prediction layers are \
         fine-tuned on the paper's split, with Adam at 0.0001 and a weight of 4 for sites. Our \
         figures are means over seeds, and the gain is over the `paper` configuration. ⊖ is the \
         paper's own ablation without coevolution. The checkpoint and the threshold are chosen on \
         the validation part. The pretraining set is not the paper's. Dset422 has PSI-BLAST's \
         profiles; ESM-2 stands in for those of Dset448 and of pretraining, and for all couplings.",
    );
    let labels = ["Test set", "Method", "Model"];
    report.table(&labels, &[&PAPER[..], &["Gain in AUPRC"]].concat(), &rows);
    report.text("By the length of the protein:");
    let f1 = sites::length_columns("F1");
    let quoted = PUBLISHED_BY_LENGTH.map(|[method, figures]| {
        let row = Row::of("Test set", SETS[0]).with("Method", method);
        row.quoting("the CoGANPPIS paper", &[&f1[0], &f1[2], &f1[5]], figures)
    });
    report.table(&labels, &f1, &[&lengths[..], &quoted].concat());
    report.table(&labels, &sites::length_columns("MCC"), &lengths);
}
