//! The directions in which the rows of an alignment vary most: its clades, and its runs of gaps.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter::zip;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array1, Array2, Axis};

use crate::objective::Objective;
use crate::{Alignment, Gaps};

/// How many modes there are.
pub const RANK: usize = 16;
/// Rounds of orthogonal iteration. The modes that they leave mixed vary alike, so that does no harm.
const ROUNDS: usize = 4;

/// The leading principal components of the rows' indicators, each times its [`Objective::scales`].
pub struct Modes {
    /// Indicators × [`RANK`]. Columns are orthonormal, or zero once the rows vary in no other way.
    pub vectors: Array2<f32>,
    /// The covariance of each indicator, unscaled, with each component.
    pub covariances: Array2<f32>,
    /// The variance of each component.
    pub variances: Array1<f32>,
}

impl Modes {
    pub fn find(objective: &Objective, alignment: &Alignment, weights: &[f64]) -> Self {
        // Every row counts: from a sample, the covariances of rare states are wild enough to stall a fit.
        let share =
            |(row, weight): (usize, f64)| (alignment.row(row), (weight / objective.total) as f32);
        let rows: Vec<_> = weights.iter().copied().enumerate().map(share).collect();
        let scales = objective.scales.view().insert_axis(Axis(1));
        let covariances = |vectors: &Array2<f32>| {
            let loadings = (vectors * &scales).as_standard_layout().into_owned();
            dispatch!(Level::new(), simd => covariances(simd, objective, &rows, &loadings))
        };
        let mut vectors = Array2::from_shape_fn((scales.len(), RANK), noise);
        for _ in 0..ROUNDS {
            vectors = orthonormal(&(covariances(&vectors) * scales));
        }
        let covariances = covariances(&vectors);
        let variances = (&covariances * &scales * &vectors).sum_axis(Axis(0));
        Self { vectors, covariances, variances }
    }
}

/// A number between −1 and 1 that looks random.
fn noise(place: (usize, usize)) -> f32 {
    let mut hasher = DefaultHasher::new();
    place.hash(&mut hasher);
    hasher.finish() as i32 as f32 / i32::MAX as f32
}

/// The covariance matrix of the indicators, over rows with these shares, times `loadings`.
#[simd]
fn covariances<S: Simd>(
    simd: S,
    objective: &Objective,
    rows: &[(&[u8], f32)],
    loadings: &Array2<f32>,
) -> Array2<f32> {
    let states = objective.shape().1;
    let centre = objective.means.dot(loadings);
    let centre = f32x16::from_fn(simd, |mode| centre[mode]);
    let loadings = loadings.as_slice().expect("in standard layout").as_chunks::<RANK>().0;
    let (mut sums, mut total) = (vec![[0.0; RANK]; loadings.len()], f32x16::splat(simd, 0.0));
    for &(row, share) in rows {
        let mut scores = -centre;
        for at in indicators(row, objective.gaps, states) {
            scores += f32x16::load_array_ref(simd, &loadings[at]);
        }
        scores *= share;
        total += scores;
        for at in indicators(row, objective.gaps, states) {
            (f32x16::load_array_ref(simd, &sums[at]) + scores).store_array(&mut sums[at]);
        }
    }
    for (sum, &mean) in zip(&mut sums, &objective.means) {
        (f32x16::load_array_ref(simd, sum) - total * mean).store_array(sum);
    }
    Array2::from(sums)
}

/// The indicators that are 1 in a row.
#[inline(always)]
fn indicators(row: &[u8], gaps: Gaps, states: usize) -> impl Iterator<Item = usize> {
    row.iter().enumerate().filter_map(move |(site, &code)| Some(site * states + gaps.state(code)?))
}

/// Gram and Schmidt's process on the columns. One that the earlier ones all but span becomes zero.
fn orthonormal(vectors: &Array2<f32>) -> Array2<f32> {
    let mut turned = vectors.t().as_standard_layout().into_owned();
    for mode in 0..RANK {
        let (earlier, mut rest) = turned.view_mut().split_at(Axis(0), mode);
        let mut vector = rest.row_mut(0);
        let before = vector.dot(&vector);
        for other in earlier.outer_iter() {
            let overlap = vector.dot(&other);
            vector.scaled_add(-overlap, &other);
        }
        let after = vector.dot(&vector);
        vector *= if after > 1e-4 * before + 1e-30 { after.sqrt().recip() } else { 0.0 };
    }
    turned.t().as_standard_layout().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Alphabet, FieldGauge, Penalties};

    #[test]
    fn two_clades_have_one_mode_which_tells_them_apart() {
        let rows = ["AAAAAA", "AAAAAA", "CCCCCA", "CCCCCA"];
        let (alignment, weights) = (Alignment::from_rows(Alphabet::rna(), rows).unwrap(), [1.0; 4]);
        let penalties = Penalties { fields: 0.01, couplings: 1.0, group: 0.0 };
        let objective =
            Objective::new(&alignment, &weights, Gaps::Ignore, penalties, FieldGauge::ZeroSum);
        let Modes { vectors, variances, .. } = Modes::find(&objective, &alignment, &weights);

        // Ten indicators move together, each with a variance of a quarter.
        assert!((variances[0] / (2.5 * objective.scales[0].powi(2)) - 1.0).abs() < 1e-5);
        assert!((vectors[[0, 0]] * vectors[[1, 0]] + 0.1).abs() < 1e-5);
        assert!(variances.iter().skip(1).all(|variance| variance.abs() < 1e-6));
    }
}
