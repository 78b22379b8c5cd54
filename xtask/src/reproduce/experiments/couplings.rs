//! What plmDCA itself adds to the site network, cross-validated by family.

use std::collections::BTreeSet;

use anyhow::Result;
use coevo_eval::sites::Confusion;
use coevo_eval::split;

use super::{Experiment, parts, protocol, sites};
use crate::reproduce::coevo::Call;
use crate::reproduce::estimates::{self, Scored};
use crate::reproduce::lab::{Budget, Lab};
use crate::reproduce::pace::Pace;
use crate::reproduce::report::{Report, Row};

const BUDGET: Budget = Budget { limit: None, epochs: 3.0 };
const FOLDS: usize = 5;

struct Variant {
    part: &'static str,
    title: &'static str,
}

/// A part is named as the field `couplings` of the configuration has it.
const VARIANTS: [Variant; 4] = [
    Variant { part: "none", title: "none" },
    Variant { part: "alignment", title: "plmDCA" },
    Variant { part: "language_model", title: "ESM-2" },
    Variant { part: "both", title: "both" },
];

pub const ABLATION: Experiment = Experiment {
    name: "couplings",
    title: "The source of the site network's couplings",
    parts: parts!(VARIANTS),
    networks: &[],
    seconds,
    run,
};

fn seconds(pace: &Pace, parts: &[&str]) -> f64 {
    let (budget, runs) = (pace.lab.budget(BUDGET), parts.len() + usize::from(parts[0] != "none"));
    let inputs = pace.read(260.0 * budget.of(269)) + 240.0 * (budget.of(269) / 269.0).powi(3);
    pace.if_training(inputs + runs as f64 * (inputs + 9.0 * pace.sites(budget, 269)))
}

/// Every protein's prediction by the network that did not see its family.
fn measure(lab: &Lab, model: &str, couplings: &str) -> Result<Vec<Scored>> {
    let (mut aligned, budget) = (lab.sets.aligned()?, lab.budget(BUDGET));
    let mut sequences = BTreeSet::new();
    aligned.retain(|one| sequences.insert(one.known.protein.sequence.clone()));
    // A fit's cost grows with the square of the length, so a limit keeps the shortest.
    aligned.sort_by_key(|one| one.entry.length);
    aligned.truncate(budget.limit.unwrap_or(usize::MAX));
    // Families are shuffled and dealt in turn, so that no fold is empty.
    aligned.sort_by_cached_key(|one| {
        (split::fold(&one.entry.family, 1 << 30, 0), one.entry.family.clone())
    });
    let families = Vec::from_iter(aligned.chunk_by(|a, b| a.entry.family == b.entry.family));
    let paths = aligned.iter().map(|one| (one.known.protein.sequence.as_str(), &one.path));
    let alignments = lab.coevo.alignments(paths)?;

    let mut scored = Vec::new();
    for fold in 0..FOLDS {
        let folds = |offsets: std::ops::Range<usize>| {
            let dealt = families.iter().enumerate();
            let chosen = dealt.filter(|(at, _)| offsets.contains(&((at + fold) % FOLDS)));
            Vec::from_iter(chosen.flat_map(|(_, family)| *family).map(|one| &one.known))
        };
        let (test, validation, training) = (folds(0..1), folds(1..2), folds(2..FOLDS));
        let changes = format!(r#"{{"couplings": "{couplings}"}}"#);
        let flags = protocol::from_scratch(lab, model, "paper", &changes)?
            .words(&format!("--partner any --epochs {}", budget.epochs))
            .with("--msa", &alignments)
            .with("--validation", lab.coevo.label_file(validation)?);
        let weights = lab.coevo.train("sites", &lab.coevo.label_file(training)?, flags)?;
        let call = Call::new("sites").with("--model", model).with("--weights", weights);
        let predictions = sites::predict_with(lab, call.with("--msa", &alignments), test.clone())?;
        scored.extend(Scored::read(&predictions, "probability", test)?);
    }
    Ok(scored)
}

fn run(lab: &Lab, parts: &[&str], report: &mut Report) {
    let (mut rows, budget) = (Vec::new(), lab.budget(BUDGET).flags());
    for model in lab.models() {
        for &Variant { part, title } in &VARIANTS {
            let labels = Row::of("Couplings", title);
            rows.extend(lab.record((ABLATION.name, part, parts), model, &budget, labels, || {
                let runs = [measure(lab, model, part)?];
                let base = (part != "none").then(|| measure(lab, model, "none")).transpose()?;
                let calls = estimates::of_calls(&runs, |_| true, &[Confusion::f1, Confusion::mcc]);
                let row = Row::of("Proteins", runs[0].len())
                    .estimates(["AUPRC", "Gain in AUPRC"], estimates::auprc(&runs, base.as_slice()))
                    .estimates(["F1", "MCC"], calls);
                Ok(vec![row])
            }));
        }
    }
    report.text(&format!(
        "Only 3 of the paper's 102 test proteins have an alignment here, so its Table 3 cannot \
         show what plmDCA adds. This does, on the labelled proteins that have one, in {FOLDS} folds \
         by family: each is tested on by a `paper` network that is validated on the next and \
         trained from scratch on the rest. Every row has the alignment's profile, and both kinds \
         of label train one output. The gain is over no couplings. A limit keeps the shortest \
         proteins."
    ));
    let columns = ["AUPRC", "F1", "MCC", "Gain in AUPRC"];
    report.table(&["Model", "Couplings", "Proteins"], &columns, &rows);
}
