//! Threaded matrix products.

use std::ops::Range;

use fearless_simd::dispatch;
use ndarray::{ArrayView2, s};
use rayon::prelude::*;

use super::lanes::{add_rows, load, starts, store};
use super::matrix::{as_rows, cut, par_shares};
use super::product::{Left, Panels, Write};
use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::{Dense, Transposed};

/// The rows that are converted and multiplied at a time: a multiple of every tile's height.
const BAND: usize = 144;

impl Cpu {
    /// `Σ a·b + bias + residual` over the pairs of factors `(a, b)`.
    fn sum_of_products(
        &self,
        factors: &[(&Matrix, ArrayView2<f32>)],
        bias: Option<&Matrix>,
        residual: Option<&Matrix>,
    ) -> Matrix {
        let (rows, columns) = (factors[0].0.rows(), factors[0].1.ncols());
        assert!(factors.iter().all(|(a, b)| a.shape() == (rows, b.nrows())));
        let rights: Vec<_> = factors.iter().map(|(_, b)| Panels::new(self.format, *b)).collect();
        let mut y = Matrix::stale(rows, columns);
        y.par_bands(BAND).for_each(|(rows, y)| {
            let mut write = self.start_from(y, bias, residual.map(|r| r.span(rows.clone())));
            for ((a, _), right) in factors.iter().zip(&rights) {
                let left = Left::new(self.format, a.band(rows.clone()));
                self.format.multiply(as_rows(y, columns), &[left.view()], right, write);
                write = Write::Add;
            }
        });
        y
    }

    /// Fills the rows `y` with bias and residual, and says how a product should join them.
    pub(super) fn start_from(
        &self,
        y: &mut [f32],
        bias: Option<&Matrix>,
        residual: Option<&[f32]>,
    ) -> Write {
        let Some(bias) = bias.map(Matrix::values) else {
            let Some(residual) = residual else { return Write::Replace };
            y.copy_from_slice(residual);
            return Write::Add;
        };
        let (width, rows) = (bias.len(), y.chunks_exact_mut(bias.len()));
        dispatch!(self.level, simd => match residual {
            None => for y in rows {
                for at in starts(width) {
                    store(load(simd, bias, at), y, at);
                }
            },
            Some(residual) => for (y, residual) in rows.zip(residual.chunks_exact(width)) {
                for at in starts(width) {
                    store(load(simd, bias, at) + load(simd, residual, at), y, at);
                }
            },
        });
        Write::Add
    }
}

/// Each part with the rows of the weight that it meets.
fn with_rows<'a>(parts: &[&'a Matrix]) -> impl Iterator<Item = (&'a Matrix, Range<usize>)> {
    parts.iter().scan(0, |end, &part| {
        *end += part.columns();
        Some((part, *end - part.columns()..*end))
    })
}

impl Dense for Cpu {
    fn product(&self, a: &Matrix, b: &Matrix, transposed: Transposed) -> Matrix {
        match transposed {
            Transposed::Neither => self.linear(&[a], b, None, None),
            Transposed::Right => self.linear_input_gradient(b, 0..b.rows(), a),
            Transposed::Left => {
                let [product, _] = self.linear_weight_gradients(&[a], b);
                product
            }
        }
    }

    fn linear(
        &self,
        parts: &[&Matrix],
        weight: &Matrix,
        bias: Option<&Matrix>,
        residual: Option<&Matrix>,
    ) -> Matrix {
        assert_eq!(parts.iter().map(|part| part.columns()).sum::<usize>(), weight.rows());
        let factors: Vec<_> =
            with_rows(parts).map(|(part, rows)| (part, weight.band(rows))).collect();
        self.sum_of_products(&factors, bias, residual)
    }

    fn linear_input_gradient(&self, weight: &Matrix, rows: Range<usize>, dy: &Matrix) -> Matrix {
        self.sum_of_products(&[(dy, weight.band(rows).reversed_axes())], None, None)
    }

    fn linear_weight_gradients(&self, parts: &[&Matrix], dy: &Matrix) -> [Matrix; 2] {
        let inputs = parts.iter().map(|part| part.columns()).sum();
        // A share is long enough that its product outweighs adding up its result.
        let shares = par_shares(dy.rows(), 4 * BAND, |share| {
            let mut d_weight = Matrix::stale(inputs, dy.columns());
            let mut d_bias = Matrix::zeros(1, dy.columns());
            let mut write = Write::Replace;
            for band in cut(share, 2 * BAND) {
                let right = Panels::new(self.format, dy.band(band.clone()));
                for (part, rows) in with_rows(parts) {
                    let left = Left::new(self.format, part.band(band.clone()).reversed_axes());
                    let out = d_weight.view_mut().slice_move(s![rows, ..]);
                    self.format.multiply(out, &[left.view()], &right, write);
                }
                dispatch!(self.level, simd => add_rows(simd, d_bias.values_mut(), dy.span(band)));
                write = Write::Add;
            }
            (d_weight, d_bias)
        });
        let (d_weights, d_biases): (Vec<_>, Vec<_>) = shares.into_iter().unzip();
        [d_weights, d_biases].map(Matrix::sum)
    }
}
