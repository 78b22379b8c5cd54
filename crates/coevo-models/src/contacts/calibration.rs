//! Making a logit of contact mean what it says.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::regression::{self, Sample};

/// Pairs with a lower logit are left out of the fit. They are nearly all of them, and would decide it.
const UNLIKELY: f32 = -4.0;
/// The lengths over which the scaling varies: those that training chains have.
const LENGTHS: [f32; 2] = [50.0, 500.0];

/// Platt scaling whose slope and intercept follow the logarithm of a protein's length. The default
/// changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    weights: [f32; 4],
}

fn size(length: usize) -> f32 {
    ((length as f32).clamp(LENGTHS[0], LENGTHS[1]) / 150.0).ln()
}

fn sample(logit: f32, size: f32, positive: bool) -> Sample<4> {
    Sample { offset: logit, features: [logit, 1.0, size * logit, size], positive }
}

impl Calibration {
    /// The L×L `logits`, scaled.
    pub(super) fn apply(&self, logits: Array2<f32>) -> Array2<f32> {
        let size = size(logits.nrows());
        logits.mapv_into(|logit| sample(logit, size, false).logit(&self.weights))
    }

    /// What one protein teaches, given whether each pair `i ≤ j` that counts is in contact.
    pub(super) fn samples(
        logits: &Array2<f32>,
        truth: impl Fn(usize, usize) -> Option<bool>,
    ) -> Vec<Sample<4>> {
        let size = size(logits.nrows());
        let likely = logits.indexed_iter().filter(|&((i, j), &logit)| i <= j && logit > UNLIKELY);
        likely.filter_map(|((i, j), &logit)| Some(sample(logit, size, truth(i, j)?))).collect()
    }

    /// The fit on the [`Self::samples`] of proteins that were not trained on.
    pub(super) fn fit(samples: &[Vec<Sample<4>>]) -> Self {
        let fitted = Self { weights: regression::fit(samples.iter().flatten()) };
        // A few proteins can suggest a slope that reverses the ranking, which no scaling may do.
        let [steeper, _, with_size, _] = fitted.weights;
        let rises = |length: &f32| 1.0 + steeper + with_size * size(*length as usize) > 0.1;
        if LENGTHS.iter().all(rises) { fitted } else { Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::regression::sigmoid;

    /// The fit on a protein whose true logits are `slope` times the given ones.
    fn fitted(slope: f32) -> Calibration {
        let mut noise = Xoshiro256PlusPlus::seed_from_u64(0);
        let logits = Array2::from_shape_simple_fn((150, 150), || noise.random_range(-4.0..4.0));
        let truth = logits.mapv(|logit| noise.random::<f32>() < sigmoid(slope * logit));
        Calibration::fit(&[Calibration::samples(&logits, |i, j| Some(truth[[i, j]]))])
    }

    #[test]
    fn overconfidence_is_undone_and_the_ranking_is_never_reversed() {
        let scaled = fitted(0.5).apply(Array2::from_elem((150, 150), 3.0));
        assert!((scaled[[0, 0]] - 1.5).abs() < 0.1, "{}", scaled[[0, 0]]);
        assert_eq!(fitted(-1.0), Calibration::default());
    }
}
