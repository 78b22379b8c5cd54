//! The PCP-GC-LM paper's ablations, each trained on the same small budget.

use anyhow::Result;
use coevo_eval::contacts::Range;
use serde_json::Value;

use super::contacts::{self, CAMEO};
use super::{Experiment, parts};
use crate::reproduce::checkpoint::Checkpoint;
use crate::reproduce::coevo::Call;
use crate::reproduce::lab::{Budget, Lab};
use crate::reproduce::pace::Pace;
use crate::reproduce::report::{Report, Row};

const BUDGET: Budget = Budget { limit: Some(1500), epochs: 2.0 };
/// Each variant costs a pass of the language model, so longer test chains are left out.
const LONGEST: usize = 300;

struct Variant {
    part: &'static str,
    title: &'static str,
    base: &'static str,
    changes: &'static str,
}

const fn paper(part: &'static str, title: &'static str, changes: &'static str) -> Variant {
    Variant { part, title, base: "paper", changes }
}

const VARIANTS: [Variant; 7] = [
    paper("paper", "paper: both graphs", "{}"),
    paper("one-hot", "one-hot only", r#"{"language_model": false}"#),
    paper("protein-graph", "protein graph only", r#"{"edge_widths": []}"#),
    paper("complete-graph", "complete graph only", r#"{"sequence_reach": 0, "selected_edges": 0}"#),
    paper("contact-loss", "contact loss", r#"{"distances": false}"#),
    paper("all-layers", "heads of all layers", r#"{"pair_input": {"strongest": 63}}"#),
    Variant { part: "default", title: "default", base: "default", changes: "{}" },
];

pub const CONTACTS: Experiment = Experiment {
    name: "ablation",
    title: "Ablations of PCP-GC-LM (its Table 1, Figures 6 and 10)",
    parts: parts!(VARIANTS),
    networks: &[],
    seconds,
    run,
};

fn seconds(pace: &Pace, parts: &[&str]) -> f64 {
    let (budget, runs) = (pace.lab.budget(BUDGET), parts.len() + usize::from(parts[0] != "paper"));
    let each = 2.0 * pace.contacts(budget, 4300) + pace.maps(14_000.0);
    pace.if_training(2.0 * pace.read(150.0 * budget.of(4300)) + runs as f64 * each)
}

/// Trains a variant, and returns its test figures and its number of parameters.
fn measure(lab: &Lab, model: &str, variant: &Variant) -> Result<(Value, usize)> {
    let mut chains = CAMEO.chains(lab)?;
    chains.retain(|chain| chain.seq.len() <= LONGEST);
    let flags = (lab.configuration("contacts", variant.base)?)
        .with("--config", lab.coevo.file(variant.changes)?)
        .with("--model", model)
        .words(&lab.budget(BUDGET).flags());
    let weights = lab.coevo.train("contacts", &lab.sets.chain_file("train")?, flags)?;
    let call = Call::new("contacts").with("--model", model).with("--weights", &weights);
    let predictions = contacts::predict(lab, call, &chains)?;
    let figures = contacts::evaluate(lab, &predictions.folder, &chains)?;
    Ok((figures, Checkpoint::read(&weights)?.parameters))
}

fn run(lab: &Lab, parts: &[&str], report: &mut Report) {
    let (mut rows, budget) = (Vec::new(), lab.budget(BUDGET).flags());
    for model in lab.models() {
        for variant in &VARIANTS {
            let (name, labels) =
                ((CONTACTS.name, variant.part, parts), Row::of("Variant", variant.title));
            rows.extend(lab.record(name, model, &budget, labels, || {
                let (figures, parameters) = measure(lab, model, variant)?;
                let row = contacts::row(&figures).with("Parameters", parameters);
                if variant.part == "paper" {
                    return Ok(vec![row]);
                }
                let gain = contacts::gain(&figures, &measure(lab, model, &VARIANTS[0])?.0);
                Ok(vec![row.estimates(["Gain in long L"], [gain])])
            }));
        }
    }
    report.text(&format!(
        "The `paper` configuration, trained on distance bins, and one change to it in each row. \
         The gain is over that configuration. The paper tests on SPOT-2018 and Validation-100, \
         which are not available, and these rows on the chains of CAMEO 2022 of up to {LONGEST} \
         residues. The paper gives its ablations as pictures, and one pair of figures in its text."
    ));
    let quoted = Row::of("Model", "ESM-1b").with("Variant", "one-hot only");
    rows.push(quoted.quoting("the PCP-GC-LM paper", &["medium L/2", "long L/2"], "0.138 0.122"));
    let [short, medium, long] = Range::ALL.map(contacts::columns);
    let columns = [&short[2], &medium[2], &long[0], &long[2], &long[3], "Gain in long L"];
    report.table(&["Model", "Variant", "Parameters", "Chains"], &columns, &rows);
}
