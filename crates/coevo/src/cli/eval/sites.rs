//! `coevo eval sites`.

use anyhow::{Context, Result, ensure};
use coevo::input;
use coevo::output::file;
use coevo_eval::bootstrap::{Bootstrap, Estimate};
use coevo_eval::sites::{Confusion, Ranking};
use coevo_io::labels::{self, Labelled};
use coevo_io::protein::same_residue;
use coevo_io::residues::ResidueTable;
use coevo_io::{Error, Kind, Protein, Source};
use rayon::prelude::*;
use serde_json::json;

use super::catalogue::{self, Key, Listed};
use super::{Common, print};

/// Accuracy of predicted interaction sites, pooled over residues
///
/// PREDICTIONS may also be a sites.tsv, or a table with the columns id, position and residue and
/// one of scores for each method. TRUTH has three lines a protein (>id, the sequence, and 0 or 1
/// for each residue), is in PPBS's layout, or is a table with a `label` column.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  coevo eval sites results labels.txt
  coevo eval sites methods.tsv labels.txt --column DELPHI,SCRIBER --threshold 0.5")]
pub struct Args {
    #[command(flatten)]
    common: Common,
    /// The columns to score [default: `probability`, or else every column of scores]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    column: Vec<String>,
    /// Call residues that score at least this [default: as the `site` column does]
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true)]
    threshold: Option<f64>,
}

/// Each metric's key in JSON and its name in the table. Those from [`NEED_CALLS`] on need calls.
const METRICS: [(&str, &str); 10] = [
    ("auroc", "AUROC"),
    ("average_precision", "AUPRC (average precision)"),
    ("auprc_trapezoid", "AUPRC (trapezoids)"),
    ("f1_at_top_P", "F1 at top P"),
    ("mcc_at_top_P", "MCC at top P"),
    ("accuracy", "accuracy at the threshold"),
    ("recall", "recall at the threshold"),
    ("precision", "precision at the threshold"),
    ("f1", "F1 at the threshold"),
    ("mcc", "MCC at the threshold"),
];
const NEED_CALLS: usize = 5;

/// One protein's scores by each method, and its calls where there are any.
struct Predicted {
    protein: Protein,
    file: String,
    methods: Vec<(Vec<f64>, Option<Vec<bool>>)>,
}

pub fn run(args: &Args) -> Result<()> {
    let common = &args.common;
    let listing = catalogue::list(&common.predictions, &[file::SITES])?;
    let (mut methods, mut predicted) = (args.column.clone(), Vec::new());
    for listed in &listing.files {
        predicted.extend(input::read(&listed.path, |source| {
            read_predictions(source, listed, &mut methods, args.threshold)
        })?);
    }
    let known = input::read(&common.truth, read_labels)?;

    fn key(protein: &Protein) -> Key<'_> {
        (&protein.id, Some(&protein.sequence))
    }
    let known_keys: Vec<_> = known.iter().map(|known| key(&known.protein)).collect();
    let predicted_keys: Vec<_> =
        predicted.iter().map(|predicted| key(&predicted.protein)).collect();
    let (pairs, coverage) =
        catalogue::join(&known_keys, &predicted_keys, listing.is_single, common)?;
    let pairs: Vec<_> = pairs.into_iter().map(|(k, p)| (&known[k], &predicted[p])).collect();
    for (known, predicted) in &pairs {
        check_sequence(&known.protein, &predicted.protein)
            .with_context(|| predicted.file.clone())?;
    }

    let evaluate = |method| evaluate(&pairs, method, common.bootstrap());
    let results: Vec<_> = (0..methods.len()).into_par_iter().map(evaluate).collect();
    let residues = pairs.iter().map(|(known, _)| known.sites.len()).sum::<usize>();
    let sites =
        pairs.iter().flat_map(|(known, _)| &known.sites).filter(|&&is_site| is_site).count();
    let unscored = |method: usize| {
        pairs
            .iter()
            .flat_map(|(_, predicted)| &predicted.methods[method].0)
            .filter(|score| score.is_nan())
            .count()
    };

    if common.json {
        let mut body = json!({ "proteins": pairs.len(), "residues": residues, "sites": sites });
        for (method, (name, estimates)) in methods.iter().zip(&results).enumerate() {
            let figures = &mut body["methods"][name];
            METRICS
                .iter()
                .zip(estimates)
                .for_each(|((key, _), estimate)| figures[key] = json!(estimate));
            figures["unscored_residues"] = json!(unscored(method));
            figures["per_protein"] =
                pairs.iter().map(|pair| describe_protein(pair, method)).collect();
        }
        return print::json(body, &coverage);
    }
    let names = methods.iter().map(|name| name.escape_debug().to_string());
    let mut table: Vec<Vec<_>> = vec![["metric".to_owned()].into_iter().chain(names).collect()];
    let shown = results.iter().map(Vec::len).max().unwrap_or(0);
    for (metric, (_, name)) in METRICS[..shown].iter().enumerate() {
        let cells =
            results.iter().map(|all| all.get(metric).copied().map_or("-".into(), print::estimate));
        table.push([name.to_string()].into_iter().chain(cells).collect());
    }
    let mut notes = coverage.notes();
    for (name, count) in methods.iter().zip((0..methods.len()).map(unscored)) {
        notes.extend(
            (count > 0)
                .then(|| format!("{name} has no score for {count} residues, which rank last")),
        );
    }
    print::table(
        &format!("Proteins: {}; residues: {residues}; sites (P): {sites}", pairs.len()),
        &table,
        &notes,
    )
}

/// Reads one table. The first table settles `methods` if the user has not.
fn read_predictions(
    source: Source,
    listed: &Listed,
    methods: &mut Vec<String>,
    threshold: Option<f64>,
) -> coevo_io::Result<Vec<Predicted>> {
    let residues = ResidueTable::read(source)?;
    let table = &residues.table;
    let (probability, site) = (table.find(&["probability"]), table.find(&["site"]));
    if methods.is_empty() {
        // A column of text is no method. One with a few bad cells is, and they are reported.
        let is_scores = |&column: &usize| {
            let has_number =
                table.rows().any(|row| row.number(column).is_ok_and(|score| !score.is_nan()));
            has_number && ![site, table.find(&["label"])].contains(&Some(column))
        };
        let columns = probability.map_or_else(
            || residues.value_columns().filter(is_scores).collect(),
            |only| vec![only],
        );
        methods.extend(columns.into_iter().map(|column| table.names()[column].clone()));
    }
    if methods.is_empty() {
        return Err(Error::content("the table has no column of scores"));
    }
    let columns: Vec<_> =
        methods.iter().map(|name| table.require_any(&[name])).collect::<Result<_, _>>()?;
    let predictions = residues.proteins().map(|rows| {
        let method = |&column: &usize| {
            let scores = rows.numbers(column)?;
            let calls = match (threshold, site) {
                (Some(threshold), _) => {
                    Some(scores.iter().map(|&score| score >= threshold).collect())
                }
                (None, Some(site)) if Some(column) == probability => Some(rows.flags(site)?),
                _ => None,
            };
            Ok((scores, calls))
        };
        let mut protein = rows.protein.clone();
        if protein.id.is_empty() {
            protein.id = listed
                .protein
                .as_ref()
                .map_or_else(|| input::stem(&listed.path), |ours| ours.id.clone());
        }
        let methods = columns.iter().map(method).collect::<coevo_io::Result<_>>()?;
        Ok(Predicted { protein, file: input::name(&listed.path), methods })
    });
    predictions.collect()
}

fn read_labels(source: Source) -> coevo_io::Result<Vec<Labelled>> {
    if source.kind() != Kind::Table {
        return labels::read(source)?.collect();
    }
    let residues = ResidueTable::read(source)?;
    let [label] = residues.table.require(["label"])?;
    residues
        .proteins()
        .map(|rows| Ok(Labelled { protein: rows.protein.clone(), sites: rows.flags(label)? }))
        .collect()
}

fn check_sequence(known: &Protein, predicted: &Protein) -> Result<()> {
    let (id, labelled, scored) = (&known.id, known.len(), predicted.len());
    ensure!(
        labelled == scored,
        "{id} has {labelled} labelled residues and {scored} predicted ones"
    );
    for (index, (&a, &b)) in known.residues().iter().zip(predicted.residues()).enumerate() {
        let (number, a_name, b_name) = (predicted.number(index), char::from(a), char::from(b));
        ensure!(
            same_residue(a, b),
            "residue {number} of {id} is {a_name} in the labels and {b_name} in the prediction"
        );
    }
    Ok(())
}

type Pair<'a> = (&'a Labelled, &'a Predicted);

fn rank(pairs: &[Pair], method: usize) -> Ranking {
    Ranking::new(
        pairs.iter().map(|(known, predicted)| (&predicted.methods[method].0[..], &known.sites[..])),
    )
}

/// One method's [`METRICS`], as far as it has them.
fn evaluate(pairs: &[Pair], method: usize, bootstrap: Bootstrap) -> Vec<Estimate> {
    let ranking = rank(pairs, method);
    let count = |(known, predicted): &Pair| {
        let calls = predicted.methods[method].1.as_ref()?;
        Some(Confusion::count(calls.iter().copied().zip(known.sites.iter().copied())))
    };
    let counts: Option<Vec<_>> = pairs.iter().map(count).collect();
    bootstrap.estimate(pairs.len(), |copies| {
        let metrics = ranking.resampled(copies);
        let top = metrics.at_top_p;
        let ranked: [f64; NEED_CALLS] = [
            metrics.auroc,
            metrics.average_precision,
            metrics.auprc_trapezoid,
            top.f1(),
            top.mcc(),
        ];
        let called = counts.iter().flat_map(|counts| {
            let mut all = Confusion::default();
            counts.iter().zip(copies).for_each(|(one, &times)| all.add(one, times.into()));
            [all.accuracy(), all.recall(), all.precision(), all.f1(), all.mcc()]
        });
        ranked.into_iter().chain(called).collect()
    })
}

fn describe_protein(pair: &Pair, method: usize) -> serde_json::Value {
    let (known, metrics) = (pair.0, rank(&[*pair], method).metrics());
    json!({
        "id": known.protein.id,
        "residues": known.sites.len(),
        "sites": known.sites.iter().filter(|&&is_site| is_site).count(),
        "auroc": metrics.auroc,
        "average_precision": metrics.average_precision,
    })
}
