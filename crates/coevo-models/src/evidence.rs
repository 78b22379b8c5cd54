//! What an alignment adds to a prediction from one sequence.

use std::ops::Range;

use coevo_eval::contacts::{self, Point};
use ndarray::{Array1, Array2, ArrayView2, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::regression::{self, Sample};

/// Closer in the sequence than this, neither couplings nor ESM-2's contact head say anything.
pub(crate) const NEAREST: usize = 6;
/// The language model's profile counts as much as this many homologues.
const PSEUDO_COUNT: f32 = 10.0;
const FEATURES: usize = 10;
const FOLDS: usize = 5;

/// What plmDCA found in a protein's alignment. Arrays span the protein, with NaN where the
/// alignment has no column.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// L×L coupling scores.
    pub scores: Array2<f32>,
    /// L×20 weighted frequencies of the amino acids, in alphabetical order of their letters.
    pub frequencies: Array2<f32>,
    /// For each residue, the summed weight of the rows that have no gap there.
    pub depth: Array1<f32>,
}

impl Evidence {
    /// The part about some residues.
    pub(crate) fn window(&self, residues: Range<usize>) -> Self {
        Self {
            scores: self.scores.slice(s![residues.clone(), residues.clone()]).to_owned(),
            frequencies: self.frequencies.slice(s![residues.clone(), ..]).to_owned(),
            depth: self.depth.slice(s![residues]).to_owned(),
        }
    }

    /// The effective homologues at a residue: the query itself is no evidence.
    fn homologues(&self, residue: usize) -> f32 {
        (self.depth[residue] - 1.0).max(0.0)
    }

    /// Moves the language model's L×20 `profile` towards the frequencies, by their depth.
    pub(crate) fn mix_into(&self, profile: &mut Array2<f32>) {
        for (at, (mut row, seen)) in
            profile.outer_iter_mut().zip(self.frequencies.outer_iter()).enumerate()
        {
            let (share, total) =
                (self.homologues(at) / (self.homologues(at) + PSEUDO_COUNT), seen.sum());
            if total > 0.0 {
                row.zip_mut_with(&seen, |p, f| *p += share * (f / total - *p));
            }
        }
    }

    /// The pairs `i < j` that the couplings speak of, as samples with `logits` for their offsets.
    fn samples(
        &self,
        logits: ArrayView2<f32>,
    ) -> impl Iterator<Item = ([usize; 2], Sample<FEATURES>)> {
        let length = self.depth.len();
        let pairs =
            move || (0..length).flat_map(move |i| (i + NEAREST..length).map(move |j| [i, j]));
        let known: Array1<f32> =
            pairs().map(|pair| self.scores[pair]).filter(|x| x.is_finite()).collect();
        let mean = known.mean().unwrap_or_default();
        let spread = if known.is_empty() { 1.0 } else { known.std(0.0).max(1e-12) };
        let strengths =
            self.scores.mapv(|x| if x.is_finite() { ((x - mean) / spread).asinh() } else { 0.0 });

        pairs().filter(|&pair| self.scores[pair].is_finite()).map(move |[i, j]| {
            let homologues = self.homologues(i).min(self.homologues(j));
            let trust = homologues / (homologues + length as f32);
            let around =
                strengths.slice(s![i.saturating_sub(1)..i + 2, j - 1..length.min(j + 2)]).sum();
            let (logit, strength) = (logits[[i, j]], strengths[[i, j]]);
            let terms =
                [1.0, logit / 4.0, strength, strength.max(0.0).powi(2), (around - strength) / 4.0];
            let features = std::array::from_fn(|at| terms[at / 2] * trust.powi(1 + at as i32 % 2));
            ([i, j], Sample { offset: logit, features, positive: false })
        })
    }
}

/// A logistic regression that corrects logits of contact by the couplings. Every term is
/// multiplied by a power of Neff/(Neff + L), so a shallow alignment changes next to nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fusion {
    weights: [f32; FEATURES],
}

/// A protein that a [`Fusion`] is fitted on.
pub(crate) struct Case<'a> {
    pub logits: Array2<f32>,
    pub cb: &'a [Option<Point>],
    /// From its whole alignment first, then from shallower ones.
    pub evidence: &'a [Evidence],
}

impl Fusion {
    /// Whether it was fitted. If not, it changes nothing.
    pub fn is_fitted(&self) -> bool {
        *self != Self::default()
    }

    /// The L×L `logits`, corrected.
    pub(crate) fn apply(&self, logits: ArrayView2<f32>, evidence: &Evidence) -> Array2<f32> {
        let mut fused = logits.to_owned();
        for ([i, j], sample) in evidence.samples(logits) {
            fused[[i, j]] = sample.logit(&self.weights);
            fused[[j, i]] = fused[[i, j]];
        }
        fused
    }

    /// The fit on all `cases`, and a report. For each depth of alignment, that gives the mean
    /// long-range P@L from fits that left the protein out.
    pub(crate) fn fit(cases: &[Case]) -> (Self, serde_json::Value) {
        let labelled = |case: &Case| -> Vec<_> {
            let samples =
                case.evidence.iter().flat_map(|evidence| evidence.samples(case.logits.view()));
            let label = |([i, j], sample): ([usize; 2], Sample<FEATURES>)| {
                Some(Sample { positive: contacts::in_contact(case.cb, i, j)?, ..sample })
            };
            samples.filter_map(label).collect()
        };
        let samples: Vec<_> = cases.par_iter().map(labelled).collect();
        // The last "fold" leaves nothing out.
        let fit_without = |fold: usize| {
            let kept = samples.iter().enumerate().filter(|(at, _)| at % FOLDS != fold);
            Self { weights: regression::fit(kept.flat_map(|(_, samples)| samples)) }
        };
        let mut fits: Vec<_> = (0..=FOLDS).into_par_iter().map(fit_without).collect();

        let mean_precision = |logits: &dyn Fn(usize, &Case) -> Array2<f32>| {
            let precision = |(at, case)| {
                contacts::precision(logits(at, case).view(), case.cb, contacts::Range::Long, 1)
            };
            cases.iter().enumerate().filter_map(precision).collect::<Array1<f64>>().mean()
        };
        let depths = cases.iter().map(|case| case.evidence.len()).min().unwrap_or_default();
        let with = |depth: usize| {
            mean_precision(&|at, case| {
                fits[at % FOLDS].apply(case.logits.view(), &case.evidence[depth])
            })
        };
        let report = serde_json::json!({
            "families": cases.len(),
            "without_alignment": mean_precision(&|_, case| case.logits.clone()),
            "cross_validated_deepest_first": (0..depths).map(with).collect::<Vec<_>>(),
        });
        (fits.remove(FOLDS), report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evidence(depth: f32) -> Evidence {
        let mut scores = Array2::zeros((20, 20));
        scores[[2, 15]] = 3.0;
        scores.row_mut(0).fill(f32::NAN);
        Evidence { scores, frequencies: Array2::eye(20), depth: Array1::from_elem(20, depth) }
    }

    #[test]
    fn a_deep_alignment_raises_its_coupled_pair_and_one_row_changes_nothing() {
        let fusion = Fusion { weights: [0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0] };
        let logits = Array2::from_elem((20, 20), -2.0);
        let fused = fusion.apply(logits.view(), &evidence(1000.0));
        assert!(fused[[15, 2]] > 0.0 && fused[[3, 15]] < -2.0 && fused[[0, 15]] == -2.0);
        assert_eq!(fusion.apply(logits.view(), &evidence(1.0)), logits);
    }

    #[test]
    fn the_profile_follows_the_alignment_as_it_deepens() {
        let own_residue = |depth| {
            let mut profile = Array2::from_elem((20, 20), 0.05);
            evidence(depth).mix_into(&mut profile);
            profile[[4, 4]]
        };
        assert_eq!(own_residue(1.0), 0.05);
        assert!((own_residue(11.0) - 0.525).abs() < 1e-6);
    }
}
