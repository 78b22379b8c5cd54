//! Figures with intervals that `coevo eval` does not give, built on `coevo-eval`.

use anyhow::Result;
use coevo_eval::bootstrap::{Bootstrap, Estimate};
use coevo_eval::sites::{Confusion, Ranking};
use coevo_io::labels::Labelled;
use serde_json::Value;

use super::coevo::Predictions;

/// An estimate as `coevo eval --json` prints it.
pub fn parse(json: &Value) -> Estimate {
    let interval = json["interval"][0].as_f64().zip(json["interval"][1].as_f64());
    Estimate {
        value: json["value"].as_f64().unwrap_or(f64::NAN),
        interval: interval.map(Into::into),
    }
}

/// A statistic of some sums over all proteins, from each protein's share of them.
pub fn pooled<const N: usize>(shares: &[[f64; N]], statistic: fn([f64; N]) -> f64) -> Estimate {
    let resampled = |copies: &[u32]| {
        let mut sums = [0.0; N];
        for (share, &copies) in shares.iter().zip(copies) {
            (0..N).for_each(|at| sums[at] += share[at] * f64::from(copies));
        }
        vec![statistic(sums)]
    };
    Bootstrap::default().estimate(shares.len(), resampled)[0]
}

/// The ratio of two such sums.
pub fn ratio(shares: &[[f64; 2]]) -> Estimate {
    pooled(shares, |[part, whole]| part / whole)
}

/// Pearson's correlation over the pairs of all proteins.
pub fn pearson(proteins: &[Vec<(f64, f64)>]) -> Estimate {
    let moments = |pairs: &Vec<(f64, f64)>| {
        let terms = pairs.iter().map(|&(x, y)| [1.0, x, y, x * x, y * y, x * y]);
        terms.fold([0.0; 6], |sums, term| std::array::from_fn(|at| sums[at] + term[at]))
    };
    pooled(&Vec::from_iter(proteins.iter().map(moments)), |[n, x, y, xx, yy, xy]| {
        (n * xy - x * y) / ((n * xx - x * x) * (n * yy - y * y)).sqrt()
    })
}

/// One protein's predicted sites beside its true ones.
#[derive(Clone)]
pub struct Scored {
    /// The score of each residue.
    pub scores: Vec<f64>,
    /// Whether each is a site.
    pub sites: Vec<bool>,
    /// How the column `site` agrees with that.
    pub calls: Confusion,
}

impl Scored {
    /// Reads the scores in a column of each protein's `sites.tsv`.
    pub fn read<'a>(
        predictions: &Predictions,
        column: &str,
        known: impl IntoIterator<Item = &'a Labelled>,
    ) -> Result<Vec<Self>> {
        let read = |Labelled { protein, sites }: &Labelled| {
            let calls = predictions.column(&protein.sequence, "site", |rows, at| rows.flags(at))?;
            Ok(Self {
                scores: predictions
                    .column(&protein.sequence, column, |rows, at| rows.numbers(at))?,
                sites: sites.clone(),
                calls: Confusion::count(calls.into_iter().zip(sites.iter().copied())),
            })
        };
        known.into_iter().map(read).collect()
    }
}

/// The residues of some proteins, pooled.
pub fn rank(proteins: &[Scored]) -> Ranking {
    Ranking::new(proteins.iter().map(|protein| (&protein.scores[..], &protein.sites[..])))
}

/// The mean of a statistic over runs on the same proteins, such as those of several seeds.
fn mean<T>(runs: &[T], statistic: impl Fn(&T) -> f64) -> f64 {
    runs.iter().map(statistic).sum::<f64>() / runs.len() as f64
}

/// The runs' mean AUPRC; and, if there is a `base`, by how much it exceeds that of those runs.
pub fn auprc(runs: &[Vec<Scored>], base: &[Vec<Scored>]) -> Vec<Estimate> {
    let proteins = runs[0].len();
    let [runs, base] = [runs, base].map(|runs| Vec::from_iter(runs.iter().map(|run| rank(run))));
    Bootstrap::default().estimate(proteins, |copies| {
        let area = |runs| mean(runs, |run: &Ranking| run.resampled(copies).average_precision);
        let own = area(&runs);
        [own].into_iter().chain((!base.is_empty()).then(|| own - area(&base))).collect()
    })
}

/// The runs' mean of each measure of their calls, over the proteins that are `chosen`.
pub fn of_calls(
    runs: &[Vec<Scored>],
    chosen: impl Fn(&Scored) -> bool,
    measures: &[fn(&Confusion) -> f64],
) -> Vec<Estimate> {
    let chosen = Vec::from_iter((0..runs[0].len()).filter(|&at| chosen(&runs[0][at])));
    Bootstrap::default().estimate(chosen.len(), |copies| {
        let totals = Vec::from_iter(runs.iter().map(|run| {
            let mut all = Confusion::default();
            chosen.iter().zip(copies).for_each(|(&at, &n)| all.add(&run[at].calls, n.into()));
            all
        }));
        let value = |measure| if chosen.is_empty() { f64::NAN } else { mean(&totals, measure) };
        measures.iter().map(value).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_are_pooled_over_proteins_and_not_averaged() {
        assert_eq!(ratio(&[[1.0, 1.0], [0.0, 3.0]]).value, 0.25);
        let proteins = [vec![(1.0, 1.0), (2.0, 3.0)], vec![(3.0, 2.0)]];
        assert!((pearson(&proteins).value - 0.5).abs() < 1e-12);
    }

    #[test]
    fn runs_are_averaged_and_compared_on_the_same_draws() {
        let run = |scores: [f64; 2]| {
            let calls = Confusion::count([(scores[0] > 0.5, true), (scores[1] > 0.5, false)]);
            vec![Scored { scores: scores.into(), sites: vec![true, false], calls }; 3]
        };
        let runs = [run([0.9, 0.1]), run([0.1, 0.9])];
        let [area, gain] = auprc(&runs, &runs[..1])[..] else { panic!("two figures") };
        assert_eq!((area.value, gain.interval), (0.75, Some([-0.25, -0.25])));
        assert_eq!(of_calls(&runs, |_| true, &[Confusion::f1])[0].value, 0.5);
        assert!(of_calls(&runs, |_| false, &[Confusion::f1])[0].value.is_nan());
    }
}
