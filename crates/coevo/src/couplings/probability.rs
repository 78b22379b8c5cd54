//! From a coupling score to a probability of contact, by logistic regression.
//!
//! `cargo run --release --example calibrate` fits the coefficients and prints them.

use ndarray::{Array2, ArrayView2};

/// The number of terms in the regression.
pub const TERMS: usize = 15;

/// One for each of [`Family::terms`].
pub const COEFFICIENTS: [f32; TERMS] = [
    5.3916, 1.0249, -1.1362, -1.3517, -2.9652, 2.5077, -2.5494, -0.3597, -0.9424, -0.0514, 4.3151,
    4.4065, 1.1757, 0.5172, 0.2624,
];

/// Pairs at least this far apart in the sequence are not held together by the chain alone.
pub const DISTANT: usize = 6;

/// The scores of one alignment, with what it takes to compare them with those of others.
pub struct Family<'a> {
    scores: ArrayView2<'a, f32>,
    /// The chain of each residue.
    chains: Vec<usize>,
    /// The mean size of a distant pair's score, which is nearly all noise.
    noise: f32,
    /// ln(Neff / L), and ln(L / 100), within the ranges that were fitted.
    depth: f32,
    size: f32,
}

impl<'a> Family<'a> {
    /// `scores` is L×L with NaN for what was not modelled. `chain_lengths` may be empty.
    pub fn new(
        scores: ArrayView2<'a, f32>,
        effective_sequences: f64,
        chain_lengths: &[usize],
    ) -> Self {
        let distant = scores.indexed_iter().filter(|((i, j), x)| i + DISTANT <= *j && !x.is_nan());
        let (count, sum) =
            distant.fold((0.0, 0.0), |(n, sum), (_, x)| (n + 1.0, sum + f64::from(x.abs())));
        let length = scores.diag().iter().filter(|score| !score.is_nan()).count() as f32;
        let chains = chain_lengths.iter().enumerate().flat_map(|(chain, &n)| vec![chain; n]);
        Self {
            scores,
            chains: chains.collect(),
            // `max` also replaces the NaN of a protein too short for distant pairs.
            noise: f32::max((sum / count) as f32, 1e-3),
            depth: (effective_sequences as f32 / length).clamp(0.3, 70.0).ln(),
            size: (length.clamp(40.0, 2000.0) / 100.0).ln(),
        }
    }

    /// The inputs of the regression for the pair i < j.
    pub fn terms(&self, i: usize, j: usize) -> [f32; TERMS] {
        // Residues of two chains count as being as far apart as any.
        let is_one_chain = self.chains.get(i) == self.chains.get(j);
        let separation = if is_one_chain { j - i } else { self.scores.nrows().max(100) };
        let strength = (self.scores[[i, j]] / (4.0 * self.noise)).max(0.0).ln_1p();
        let mut terms = [0.0; TERMS];
        if separation < DISTANT {
            terms[separation - 1] = 1.0;
            terms[5] = strength;
        } else {
            // Three straight pieces. Only the middle one's slope depends on the family, and its
            // coefficients keep it positive, so a higher score never has a lower probability.
            let [weak, middle, strong] =
                [strength.min(0.3), strength.clamp(0.3, 1.0) - 0.3, strength.max(1.0) - 1.0];
            let (distance, depth, size) = ((separation as f32).ln(), self.depth, self.size);
            terms[6..10].copy_from_slice(&[1.0, distance, size, depth]);
            terms[10..].copy_from_slice(&[weak, middle, strong, middle * depth, middle * size]);
        }
        terms
    }

    /// The probability that the Cβ atoms of each pair lie within 8 Å, L×L. It is NaN on the
    /// diagonal and where the score is.
    pub fn probabilities(&self) -> Array2<f32> {
        let mut probabilities = Array2::from_elem(self.scores.dim(), f32::NAN);
        for (i, j) in plmdca::pairs(self.scores.nrows()).filter(|&at| !self.scores[at].is_nan()) {
            let logit: f32 = self.terms(i, j).iter().zip(COEFFICIENTS).map(|(x, b)| x * b).sum();
            let probability = 1.0 / (1.0 + (-logit).exp());
            (probabilities[[i, j]], probabilities[[j, i]]) = (probability, probability);
        }
        probabilities
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_higher_score_is_more_probable_in_any_family() {
        let scores = Array2::from_shape_fn((50, 50), |(i, _)| 0.002 * (i * i) as f32);
        for (depth, size) in [(0.3, 0.4), (0.3, 20.0), (70.0, 0.4), (70.0, 20.0)] {
            let (depth, size) = (f32::ln(depth), f32::ln(size));
            let family = Family { scores: scores.view(), chains: vec![], noise: 0.02, depth, size };
            let probabilities = family.probabilities();
            assert!((0..40).map(|i| probabilities[[i, i + 10]]).is_sorted_by(|a, b| a < b));
        }
    }
}
