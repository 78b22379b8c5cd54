//! Metrics of interaction-site prediction, pooled over residues.

use serde::Serialize;

/// How calls and labels agree. Counts are floats, as the ratios made of them are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Confusion {
    /// Sites that were called.
    pub true_positives: f64,
    /// Other residues that were called.
    pub false_positives: f64,
    /// Sites that were missed.
    pub false_negatives: f64,
    /// Other residues that were not called.
    pub true_negatives: f64,
}

/// A ratio that is 0 when there is nothing to divide by.
fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

impl Confusion {
    /// Counts `(called, is a site)` pairs.
    pub fn count(calls: impl IntoIterator<Item = (bool, bool)>) -> Self {
        let mut counts = Self::default();
        for call in calls {
            *match call {
                (true, true) => &mut counts.true_positives,
                (true, false) => &mut counts.false_positives,
                (false, true) => &mut counts.false_negatives,
                (false, false) => &mut counts.true_negatives,
            } += 1.0;
        }
        counts
    }

    /// Calls `times` residues that were not called so far.
    fn call(&mut self, is_site: bool, times: f64) {
        let (to, from) = match is_site {
            true => (&mut self.true_positives, &mut self.false_negatives),
            false => (&mut self.false_positives, &mut self.true_negatives),
        };
        *to += times;
        *from -= times;
    }

    /// Adds `times` copies of another count.
    pub fn add(&mut self, other: &Self, times: f64) {
        self.true_positives += times * other.true_positives;
        self.false_positives += times * other.false_positives;
        self.false_negatives += times * other.false_negatives;
        self.true_negatives += times * other.true_negatives;
    }

    /// The share of residues that were called rightly.
    pub fn accuracy(&self) -> f64 {
        let right = self.true_positives + self.true_negatives;
        share(right, right + self.false_positives + self.false_negatives)
    }

    /// The share of sites that were called.
    pub fn recall(&self) -> f64 {
        share(self.true_positives, self.true_positives + self.false_negatives)
    }

    /// The share of calls that are sites.
    pub fn precision(&self) -> f64 {
        share(self.true_positives, self.true_positives + self.false_positives)
    }

    /// The harmonic mean of precision and recall.
    pub fn f1(&self) -> f64 {
        share(2.0 * self.precision() * self.recall(), self.precision() + self.recall())
    }

    /// Matthews' correlation coefficient.
    pub fn mcc(&self) -> f64 {
        let Self {
            true_positives: tp,
            false_positives: fp,
            false_negatives: fn_,
            true_negatives: tn,
        } = *self;
        share(tp * tn - fp * fn_, ((tp + fp) * (tp + fn_) * (tn + fp) * (tn + fn_)).sqrt())
    }
}

/// The metrics that need no threshold. The areas are NaN unless both kinds of residue occur.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Metrics {
    /// The area under the ROC curve.
    pub auroc: f64,
    /// The area under the precision–recall curve, as a sum of steps. "AUPRC" means this one.
    pub average_precision: f64,
    /// The same area by the trapezoid rule, as some papers give it.
    pub auprc_trapezoid: f64,
    /// The outcome of calling as many residues as there are sites. Of residues that tie for the last
    /// places, those that were given first are called.
    pub at_top_p: Confusion,
}

#[derive(Clone, Copy, Debug)]
struct Residue {
    score: f64,
    protein: u32,
    is_site: bool,
}

/// The residues of a set of proteins, highest score first. Sorting once lets a bootstrap weigh the
/// proteins anew in one pass.
#[derive(Clone, Debug)]
pub struct Ranking {
    residues: Vec<Residue>,
    /// For each protein, its sites and its other residues.
    totals: Vec<(f64, f64)>,
}

impl Ranking {
    /// Pools each protein's scores and labels. A NaN score ranks last.
    ///
    /// # Panics
    /// If a protein's scores and labels differ in number.
    pub fn new<'a, T: Copy + Into<f64> + 'a>(
        proteins: impl IntoIterator<Item = (&'a [T], &'a [bool])>,
    ) -> Self {
        let (mut residues, mut totals) = (Vec::new(), Vec::new());
        for (protein, (scores, labels)) in (0..).zip(proteins) {
            assert_eq!(scores.len(), labels.len(), "each residue needs a score and a label");
            residues.extend(scores.iter().zip(labels).map(|(&score, &is_site)| Residue {
                score: score.into().max(f64::NEG_INFINITY),
                protein,
                is_site,
            }));
            let sites = labels.iter().filter(|&&is_site| is_site).count();
            totals.push((sites as f64, (labels.len() - sites) as f64));
        }
        residues.sort_by(|a, b| b.score.total_cmp(&a.score));
        Self { residues, totals }
    }

    /// Each distinct score, highest first, with the outcome of calling all residues that reach it.
    /// These are the points of the ROC and precision–recall curves.
    pub fn curve(&self) -> Vec<(f64, Confusion)> {
        self.sweep(&vec![1; self.totals.len()]).collect()
    }

    fn nothing_called(&self, copies: &[u32]) -> Confusion {
        let mut counts = Confusion::default();
        for (&(sites, others), &copies) in self.totals.iter().zip(copies) {
            counts.false_negatives += sites * f64::from(copies);
            counts.true_negatives += others * f64::from(copies);
        }
        counts
    }

    fn sweep(&self, copies: &[u32]) -> impl Iterator<Item = (f64, Confusion)> {
        let mut counts = self.nothing_called(copies);
        self.residues.chunk_by(|a, b| a.score == b.score).filter_map(move |tied| {
            let before = counts;
            for residue in tied {
                counts.call(residue.is_site, copies[residue.protein as usize].into());
            }
            (counts != before).then_some((tied[0].score, counts))
        })
    }

    /// The metrics of the set as it is.
    pub fn metrics(&self) -> Metrics {
        self.resampled(&vec![1; self.totals.len()])
    }

    /// The metrics of a set that has `copies[p]` copies of protein `p`.
    pub fn resampled(&self, copies: &[u32]) -> Metrics {
        let mut last = self.nothing_called(copies);
        let (sites, others) = (last.false_negatives, last.true_negatives);
        let at_top_p = self.top_p(copies);
        let (mut roc, mut steps, mut trapezoids) = (0.0, 0.0, 0.0);
        let mut last_precision = 1.0;
        for (_, now) in self.sweep(copies) {
            let (found, precision) = (now.true_positives - last.true_positives, now.precision());
            roc +=
                (now.false_positives - last.false_positives) * (last.true_positives + found / 2.0);
            steps += found * precision;
            trapezoids += found * (precision + last_precision) / 2.0;
            (last, last_precision) = (now, precision);
        }
        Metrics {
            auroc: roc / (sites * others),
            average_precision: steps / sites,
            auprc_trapezoid: trapezoids / sites,
            at_top_p,
        }
    }

    fn top_p(&self, copies: &[u32]) -> Confusion {
        let mut counts = self.nothing_called(copies);
        let mut places = counts.false_negatives;
        for residue in &self.residues {
            let taken = places.min(copies[residue.protein as usize].into());
            counts.call(residue.is_site, taken);
            places -= taken;
            if places == 0.0 {
                break;
            }
        }
        counts
    }

    /// The outcome of calling every residue whose score is at least `threshold`.
    pub fn at_threshold(&self, threshold: f64) -> Confusion {
        Confusion::count(self.residues.iter().map(|r| (r.score >= threshold, r.is_site)))
    }

    /// The threshold at which `measure`, such as [`Confusion::f1`], is highest. Choose it on
    /// validation data only. `None` if there are no residues.
    pub fn best_threshold(&self, measure: impl Fn(&Confusion) -> f64) -> Option<f64> {
        let best = self.curve().into_iter().max_by(|a, b| measure(&a.1).total_cmp(&measure(&b.1)));
        best.map(|(threshold, _)| threshold)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCORES: &[f64] = &[0.9, 0.8, 0.7, 0.6, 0.5];
    const LABELS: &[bool] = &[true, false, true, false, false];

    fn assert_close(found: f64, expected: f64) {
        assert!((found - expected).abs() < 1e-12, "{found} is not {expected}");
    }

    #[test]
    fn metrics_match_a_worked_example() {
        let metrics = Ranking::new([(SCORES, LABELS)]).metrics();
        assert_close(metrics.auroc, 5.0 / 6.0);
        assert_close(metrics.average_precision, (1.0 + 2.0 / 3.0) / 2.0);
        assert_close(metrics.auprc_trapezoid, (1.0 + (0.5 + 2.0 / 3.0) / 2.0) / 2.0);
        assert_close(metrics.at_top_p.f1(), 0.5);
        assert_close(metrics.at_top_p.mcc(), 1.0 / 6.0);
    }

    #[test]
    fn the_best_threshold_is_inclusive() {
        let ranking = Ranking::new([(SCORES, LABELS)]);
        assert_eq!(ranking.best_threshold(Confusion::f1), Some(0.7));
        let calls = ranking.at_threshold(0.7);
        assert_eq!((calls.recall(), calls.precision(), calls.accuracy()), (1.0, 2.0 / 3.0, 0.8));
    }

    #[test]
    fn equal_or_missing_scores_are_worth_chance() {
        for score in [0.5, f64::NAN] {
            let metrics = Ranking::new([(&[score; 5][..], LABELS)]).metrics();
            assert_close(metrics.auroc, 0.5);
            assert_close(metrics.average_precision, 0.4);
        }
    }

    #[test]
    fn resampling_equals_repeating_proteins() {
        let (a, b, c) =
            ((SCORES, LABELS), (&SCORES[1..4], &LABELS[..3]), (&[1.0][..], &[false][..]));
        assert_eq!(
            Ranking::new([a, b, c]).resampled(&[1, 2, 0]),
            Ranking::new([a, b, b]).metrics()
        );
    }
}
