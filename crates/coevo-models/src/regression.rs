//! Logistic regression on a few features, for calibration.

use std::array::from_fn;

/// The logistic function.
pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// One observation, whose logit is `offset + weights·features`.
#[derive(Clone, Copy)]
pub struct Sample<const N: usize> {
    pub offset: f32,
    pub features: [f32; N],
    pub positive: bool,
}

impl<const N: usize> Sample<N> {
    pub fn logit(&self, weights: &[f32; N]) -> f32 {
        self.offset + weights.iter().zip(self.features).map(|(weight, x)| weight * x).sum::<f32>()
    }
}

/// The weights of greatest likelihood under a standard normal prior, by Newton's method.
pub fn fit<'a, const N: usize>(samples: impl Iterator<Item = &'a Sample<N>> + Clone) -> [f32; N] {
    let mut weights = [0.0f32; N];
    for _ in 0..50 {
        let mut gradient = weights.map(f64::from);
        let mut hessian: [[f64; N]; N] = from_fn(|i| from_fn(|j| f64::from(i == j)));
        for sample in samples.clone() {
            let (p, x) =
                (f64::from(sigmoid(sample.logit(&weights))), sample.features.map(f64::from));
            for i in 0..N {
                gradient[i] += (p - f64::from(sample.positive)) * x[i];
                hessian[i]
                    .iter_mut()
                    .zip(x)
                    .for_each(|(sum, other)| *sum += p * (1.0 - p) * x[i] * other);
            }
        }
        // Far from the minimum, a full step can overshoot.
        let step = solve(hessian, gradient);
        let length = step.iter().fold(0.0, |longest, x| x.abs().max(longest));
        weights = from_fn(|i| weights[i] - (step[i] / length.max(1.0)) as f32);
        if length < 1e-3 {
            break;
        }
    }
    weights
}

/// Solves a positive definite system, which needs no pivoting.
fn solve<const N: usize>(mut matrix: [[f64; N]; N], mut right: [f64; N]) -> [f64; N] {
    for pivot in 0..N {
        for row in (0..N).filter(|&row| row != pivot) {
            let factor = matrix[row][pivot] / matrix[pivot][pivot];
            matrix[row] = from_fn(|column| matrix[row][column] - factor * matrix[pivot][column]);
            right[row] -= factor * right[pivot];
        }
    }
    from_fn(|i| right[i] / matrix[i][i])
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn recovers_the_weights_that_made_the_labels() {
        let (mut rng, truth) = (Xoshiro256PlusPlus::seed_from_u64(0), [-1.5, 2.0]);
        let draw = |_| {
            let (offset, x) = (rng.random_range(-1.0..1.0), rng.random_range(-2.0..2.0));
            let sample = Sample { offset, features: [1.0, x], positive: false };
            Sample { positive: rng.random::<f32>() < sigmoid(sample.logit(&truth)), ..sample }
        };
        let samples: Vec<_> = (0..20_000).map(draw).collect();
        let weights = fit(samples.iter());
        assert!(
            weights.iter().zip(truth).all(|(found, truth)| (found - truth).abs() < 0.1),
            "{weights:?}"
        );
    }
}
