//! Whether probabilities mean what they say, and how far expected distances are off.

use anyhow::Result;
use coevo_eval::contacts::{distances, labels};
use coevo_io::chains::Chain;
use ndarray::{Array2, s};
use plotters::chart::SeriesLabelPosition::UpperLeft;

use super::Experiment;
use super::contacts::{self, CAMEO};
use crate::reproduce::coevo::Predictions;
use crate::reproduce::estimates::ratio;
use crate::reproduce::lab::{Lab, short};
use crate::reproduce::plot::{self, Panel};
use crate::reproduce::report::{Report, Row};

/// Only pairs at least this far apart in the sequence are judged.
const SEPARATION: usize = 12;
/// The error is that of the pairs that are predicted closer than this, in ångström.
const NEAR: f32 = 15.0;

pub const CALIBRATION: Experiment = Experiment {
    name: "calibration",
    title: "Calibration of contact probabilities",
    parts: &["cameo", "casp"],
    networks: &["contacts"],
    seconds: |pace, parts| pace.without("contacts", pace.maps(27_000.0 * parts.len() as f64)),
    run: calibration,
};

pub const ERROR: Experiment = Experiment {
    name: "distances",
    title: "Distances",
    parts: &[],
    networks: &["contacts"],
    seconds: |pace, _| pace.without("contacts", pace.maps(31_000.0)),
    run: error,
};

/// Visits the predicted and the true value of each judged pair that has both.
fn visit(predicted: &Array2<f32>, truth: &Array2<f32>, mut visit: impl FnMut(f32, f32)) {
    for i in 0..truth.nrows().saturating_sub(SEPARATION) {
        let [predicted, truth] =
            [predicted, truth].map(|m| m.slice(s![i, i + SEPARATION..]).to_vec());
        for (predicted, truth) in predicted.into_iter().zip(truth) {
            if !predicted.is_nan() && !truth.is_nan() {
                visit(predicted, truth);
            }
        }
    }
}

/// For each tenth of the probabilities: its pairs, their summed probability and their contacts.
fn tenths(probabilities: &Array2<f32>, contacts: &Array2<f32>) -> [[f64; 3]; 10] {
    let mut tenths = [[0.0; 3]; 10];
    visit(probabilities, contacts, |probability, contact| {
        let [pairs, expected, found] = &mut tenths[((probability * 10.0) as usize).min(9)];
        *pairs += 1.0;
        *expected += f64::from(probability);
        *found += f64::from(contact);
    });
    tenths
}

fn calibration(lab: &Lab, parts: &[&str], report: &mut Report) {
    let (mut rows, mut series) = (Vec::new(), vec![("ideal".into(), vec![(0.0, 0.0), (1.0, 1.0)])]);
    for (&part, model) in parts.iter().flat_map(|part| lab.models().map(move |m| (part, m))) {
        let (title, sets): (_, &[_]) = match part {
            "cameo" => (CAMEO.title, &["cameo"]),
            _ => ("CASP13–15", &["casp13", "casp14", "casp15"]),
        };
        rows.extend(lab.compute(Row::of("Test set", title).with("Model", short(model)), || {
            let mut proteins = Vec::new();
            for set in contacts::sets(sets) {
                let (chains, predictions) = set.predict(lab, model)?;
                for chain in chains {
                    let probabilities = predictions.matrix(&chain.seq, "contacts.npy")?;
                    proteins.push(tenths(&probabilities, &labels(&chain.cb)));
                }
            }
            let mut points = Vec::new();
            let rows = Vec::from_iter((0..10).map(|tenth| {
                let sums = || proteins.iter().map(|tenths| tenths[tenth]);
                let [pairs, expected] = [0, 1].map(|at| sums().map(|sums| sums[at]).sum::<f64>());
                let share = ratio(&Vec::from_iter(sums().map(|[n, _, found]| [found, n])));
                let gap = ratio(&Vec::from_iter(sums().map(|[n, p, found]| [found - p, n])));
                points.push((expected / pairs, share.value));
                Row::of("p from", format!("0.{tenth}"))
                    .with("Pairs", pairs)
                    .estimates(["In contact", "Less the mean p"], [share, gap])
            }));
            series.push((format!("{title}, {}", short(model)), points));
            Ok(rows)
        }));
    }
    rows.extend(lab.compute(Row::default(), || {
        let axes = ["Mean probability", "Share in contact"];
        let picture = plot::charts(vec![Panel { axes, key: UpperLeft, lines: true, series }])?;
        report.picture("calibration", "Contacts in each tenth of the probabilities.", picture);
        Ok([])
    }));
    report.text(&format!(
        "Resolved pairs at a separation of {SEPARATION} or more, by tenths of their probability p."
    ));
    let labels = ["Test set", "Model", "p from", "Pairs"];
    report.table(&labels, &["In contact", "Less the mean p"], &rows);
}

fn error(lab: &Lab, _: &[&str], report: &mut Report) {
    let mut rows = Vec::new();
    for model in lab.models() {
        rows.extend(lab.compute(Row::of("Model", short(model)), || {
            let (chains, predictions) = CAMEO.predict(lab, model)?;
            let mut errors = vec![[0.0; 2]; chains.len()];
            for (chain, [sum, pairs]) in chains.iter().zip(&mut errors) {
                let expected = predictions.matrix(&chain.seq, "distances.npy")?;
                visit(&expected, &distances(&chain.cb), |expected, truth| {
                    if expected < NEAR {
                        *sum += f64::from((expected - truth).abs());
                        *pairs += 1.0;
                    }
                });
            }
            pictures(lab, model, (&chains, &predictions), report)?;
            let pairs: f64 = errors.iter().map(|[_, pairs]| pairs).sum();
            Ok([Row::of("Pairs", pairs).estimates(["Mean error, Å"], [ratio(&errors)])])
        }));
    }
    report.text(&format!(
        "The absolute error of the expected distance, over the pairs of CAMEO 2022 at a separation \
         of {SEPARATION} or more that are predicted closer than {NEAR} Å. The pictures answer the \
         paper's Figures 11 to 13, whose proteins are not available. Grey is unresolved, and \
         distances fade to white at 20 Å."
    ));
    report.table(&["Model", "Pairs"], &["Mean error, Å"], &rows);
}

/// Draws the chains at the quartiles of precision, so that none is picked for its looks.
fn pictures(
    lab: &Lab,
    model: &str,
    (chains, predictions): (&[Chain], &Predictions),
    report: &mut Report,
) -> Result<()> {
    let figures = contacts::evaluate(lab, &predictions.folder, chains)?;
    let precision = |at: usize| figures["per_protein"][at]["precision"]["long"]["L"].as_f64();
    let scored = chains.iter().enumerate().filter_map(|(at, chain)| Some((precision(at)?, chain)));
    let mut scored = Vec::from_iter(scored);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (quarters, rank) in (1..).zip(["upper quartile", "median", "lower quartile"]) {
        let Some((precision, chain)) = scored.get(scored.len() * quarters / 4) else { continue };
        let nearness = |distances: Array2<f32>| distances.mapv(|d| 1.0 - d.clamp(0.0, 20.0) / 20.0);
        let call = lab.call("contacts --edges", model, &["contacts"])?;
        let edges = lab.coevo.predict(call, [&chain.seq[..]])?.matrix(&chain.seq, "edges.npy")?;
        let picture = plot::maps(&[
            ("Edge matrix", edges),
            ("Predicted contacts", predictions.matrix(&chain.seq, "contacts.npy")?),
            ("True contacts", labels(&chain.cb)),
            ("Predicted distances", nearness(predictions.matrix(&chain.seq, "distances.npy")?)),
            ("True distances", nearness(distances(&chain.cb))),
        ]);
        let (id, model) = (&chain.id, short(model));
        let caption = format!("{id}, at the {rank} for {model}: long-range P@L {precision:.2}.");
        report.picture(&format!("maps {model} {rank}"), &caption, picture);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_distant_resolved_pairs_fall_in_a_tenth() {
        let (mut probabilities, mut contacts) = (Array2::ones((14, 14)), Array2::ones((14, 14)));
        (probabilities[[0, 12]], contacts[[0, 12]], contacts[[1, 13]]) = (0.25, 0.0, f32::NAN);
        let mut expected = [[0.0; 3]; 10];
        (expected[2], expected[9]) = ([1.0, 0.25, 0.0], [1.0; 3]);
        assert_eq!(tenths(&probabilities, &contacts), expected);
    }
}
