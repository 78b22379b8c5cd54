//! From couplings to one score for each pair of sites.

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;

use crate::Gaps;
use crate::model::{Model, pairs};

/// What is taken out of a pair's couplings before their Frobenius norm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Gauge {
    /// The means of the rows and of the columns, which fields could equally express.
    #[default]
    ZeroSum,
    /// The one mean of all entries, as in CCMpred.
    Mean,
    /// Nothing, as in plmc.
    Fitted,
}

impl Model {
    /// The contact score of each pair, sites × sites: the norm of its letters' couplings in the
    /// zero-sum gauge, after the average product correction. `gaps` is how the model was fitted.
    pub fn scores(&self, gaps: Gaps) -> Array2<f32> {
        Apc::default().correct(self.norms(Gauge::default(), gaps == Gaps::State).view())
    }

    /// The Frobenius norm of each pair's couplings: sites × sites, with a zero diagonal. The first
    /// state takes part in the gauge, but with `skip_first` not in the norm; that is for the gap.
    pub fn norms(&self, gauge: Gauge, skip_first: bool) -> Array2<f32> {
        let (states, couplings) = (self.states().len(), self.couplings());
        let blocks = couplings.as_slice().expect("kept contiguous").par_chunks(states * states);
        let norm = |scratch: &mut Vec<f32>, block| norm(block, gauge, skip_first.into(), scratch);
        let norms: Vec<f32> = blocks.map_init(|| vec![0.0; 2 * states], norm).collect();
        let mut matrix = Array2::zeros((self.sites(), self.sites()));
        for ((i, j), norm) in pairs(self.sites()).zip(norms) {
            (matrix[[i, j]], matrix[[j, i]]) = (norm, norm);
        }
        matrix
    }
}

/// `scratch` has two values for each state.
fn norm(block: &[f32], gauge: Gauge, first: usize, scratch: &mut [f32]) -> f32 {
    scratch.fill(0.0);
    let (offsets, squares) = scratch.split_at_mut(scratch.len() / 2);
    let states = offsets.len();
    let mean_of = |values: &[f32]| ndarray::aview1(values).sum() / values.len() as f32;
    match gauge {
        Gauge::ZeroSum => {
            for row in block.chunks(states) {
                offsets.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
            }
            let mean = mean_of(offsets);
            offsets.iter_mut().for_each(|sum| *sum = (*sum - mean) / states as f32);
        }
        Gauge::Mean => offsets.fill(mean_of(block)),
        Gauge::Fitted => {}
    }
    for row in block.chunks(states).skip(first) {
        let row_mean = if gauge == Gauge::ZeroSum { mean_of(row) } else { 0.0 };
        for ((square, value), offset) in squares.iter_mut().zip(row).zip(&*offsets) {
            *square += (value - offset - row_mean).powi(2);
        }
    }
    squares[first..].iter().sum::<f32>().sqrt()
}

/// Which entries the means of the average product correction run over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Apc {
    /// Those off the diagonal, as in plmc and EVcouplings.
    #[default]
    OffDiagonal,
    /// All, the zero diagonal included, as in CCMpred.
    WholeMatrix,
}

impl Apc {
    /// Subtracts from each norm the product of its row's and its column's mean over the mean of
    /// all. That removes most of what variable columns and shared ancestry add. The diagonal stays 0.
    ///
    /// ```
    /// let norms = ndarray::array![[0., 1., 1.], [1., 0., 1.], [1., 1., 0.]];
    /// assert!(plmdca::Apc::OffDiagonal.correct(norms.view()).iter().all(|&score| score == 0.0));
    /// ```
    pub fn correct(self, norms: ArrayView2<f32>) -> Array2<f32> {
        let sums = norms.mapv(f64::from).sum_axis(Axis(1));
        let sites = sums.len() as f64;
        let factor = if self == Self::OffDiagonal { sites / (sites - 1.0) } else { 1.0 };
        let factor = if sums.sum() > 0.0 { factor / sums.sum() } else { 0.0 };
        Array2::from_shape_fn(norms.dim(), |(i, j)| match i == j {
            true => 0.0,
            false => (f64::from(norms[[i, j]]) - sums[i] * sums[j] * factor) as f32,
        })
    }
}
