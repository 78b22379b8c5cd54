//! The headline figures of networks that `--train` made by the recipe of the shipped weights.

use anyhow::Result;

use super::contacts::{self, CAMEO};
use super::{Experiment, homodimers, sites};
use crate::reproduce::lab::Lab;
use crate::reproduce::report::{Report, Row};

const NETWORKS: [&str; 3] = ["contacts", "homodimer", "sites"];

pub const RECIPE: Experiment = Experiment {
    name: "retrained",
    title: "The shipped weights' recipe, run again",
    parts: &NETWORKS,
    networks: &NETWORKS,
    seconds: |pace, parts| {
        let each = parts.iter().map(|&part| match part {
            "contacts" => pace.without("contacts", pace.maps(31_000.0)),
            "homodimer" => pace.without("homodimers", pace.maps(16_000.0)),
            _ => pace.without("sites", pace.read(195_000.0)),
        });
        pace.if_training(each.sum())
    },
    run,
};

fn measure(lab: &Lab, model: &str, network: &str) -> Result<Vec<Row>> {
    Ok(match network {
        "contacts" => {
            let (chains, predictions) = CAMEO.predict(lab, model)?;
            let figures = contacts::evaluate(lab, &predictions.folder, &chains)?;
            vec![contacts::row(&figures).with("Test set", CAMEO.title)]
        }
        "homodimer" => {
            let (dimers, predictions) = homodimers::predict(lab, model, "dimers_test")?;
            vec![
                homodimers::row(lab, &predictions.folder, &dimers)?.with("Test set", "dimers_test"),
            ]
        }
        _ => {
            let row =
                |set: &sites::TestSet| Ok(set.measure(lab, model)?.0.with("Test set", set.title));
            sites::SETS.iter().map(row).collect::<Result<_>>()?
        }
    })
}

fn run(lab: &Lab, parts: &[&str], report: &mut Report) {
    // What `--weights` gives was not trained here.
    let parts = Vec::from_iter(parts.iter().copied().filter(|part| lab.retrains(part)));
    let (mut rows, budget) = (Vec::new(), format!("the defaults {}", lab.recipe()));
    for (model, network) in lab.models().flat_map(|model| NETWORKS.map(|name| (model, name))) {
        let (name, labels) = ((RECIPE.name, network, &parts[..]), Row::of("Network", network));
        rows.extend(
            lab.record(name, model, budget.trim(), labels, || measure(lab, model, network)),
        );
    }
    report.text("Each network as `coevo train` makes it from scratch.");
    report.table(&["Model", "Network", "Test set"], &["long L", "top 10", "AUPRC"], &rows);
}
