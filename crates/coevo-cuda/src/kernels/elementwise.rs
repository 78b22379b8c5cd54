//! Kernels on each value alone. One that takes a matrix by value overwrites it, unless it is shared.

use super::sums::column_grid;
use super::{each_quad, reused};
use crate::launch::Grid;
use crate::{Bf16, Buffer, Device, Matrix};

const PTX: &str = include_str!("../../ptx/elementwise.ptx");

/// The constants of [`Device::adam`].
#[derive(Clone, Copy, Debug)]
pub struct Adam {
    /// The learning rate.
    pub rate: f32,
    /// Decay rates of the two moments.
    pub decays: (f32, f32),
    /// Multiplies the gradient first.
    pub gradient_scale: f32,
    /// Multiplies the parameter first.
    pub keep: f32,
    /// Added to the root of the second moment.
    pub epsilon: f32,
}

/// A thread for every four values of two matrices of one shape.
fn zipped<T>(x: &Matrix, y: &Matrix<T>) -> Grid {
    assert_eq!(x.shape(), y.shape());
    Grid::covering(x.len().div_ceil(4))
}

impl Device {
    /// `a·x + b·y`.
    pub fn combine(&self, a: f32, x: Matrix, b: f32, y: &Matrix) -> Matrix {
        let out = reused(self, &x);
        launch!(self, "combine", zipped(&x, y); out, x, y, x.len(), a, b);
        out
    }

    /// `x ⊙ y`.
    pub fn multiply(&self, x: Matrix, y: &Matrix) -> Matrix {
        let out = reused(self, &x);
        launch!(self, "multiply", zipped(&x, y); out, x, y, x.len());
        out
    }

    /// `x` where `sign` (or else `x` itself) is positive, and `slope·x` elsewhere.
    pub fn leak(&self, x: Matrix, sign: Option<&Matrix>, slope: f32) -> Matrix {
        let (out, sign) = (reused(self, &x), sign.unwrap_or(&x));
        launch!(self, "leaky_relu", zipped(&x, sign); out, x, sign, x.len(), slope);
        out
    }

    /// Rounds to bf16.
    pub fn narrow(&self, x: &Matrix) -> Matrix<Bf16> {
        let out = self.matrix(x.rows, x.columns);
        launch!(self, "narrow", zipped(x, &out); out, x, x.len());
        out
    }

    /// The same values as `f32`.
    pub fn widen(&self, x: &Matrix<Bf16>) -> Matrix {
        let out = self.matrix(x.rows, x.columns);
        launch!(self, "widen", Grid::covering(x.len()); out, x, x.len());
        out
    }

    /// Adds a bias and a residual to `y`, in place.
    pub fn add_bias(&self, y: &Matrix, bias: Option<&Matrix>, residual: Option<&Matrix>) {
        assert!(bias.is_none_or(|bias| bias.len() == y.columns));
        assert!(residual.is_none_or(|residual| residual.shape() == y.shape()));
        if bias.or(residual).is_some() {
            launch!(self, "add_bias", each_quad(y); y, bias, residual, y.rows, y.columns);
        }
    }

    /// The exact GELU of `x + bias`, rounded for the next product.
    pub fn gelu(&self, x: &Matrix, bias: &Matrix) -> Matrix<Bf16> {
        assert_eq!(bias.len(), x.columns);
        let y = self.matrix(x.rows, x.columns);
        launch!(self, "gelu", each_quad(x); y, x, bias, x.rows, x.columns);
        y
    }

    /// The left half of each row times the sigmoid of its right half.
    pub fn gate(&self, x: &Matrix) -> Matrix {
        assert!(x.columns.is_multiple_of(2));
        let y = self.matrix(x.rows, x.columns / 2);
        launch!(self, "gate", each_quad(&y); y, x, y.rows, y.columns);
        y
    }

    /// The gradient of [`Self::gate`].
    pub fn gate_backward(&self, x: &Matrix, dy: &Matrix) -> Matrix {
        assert_eq!(x.shape(), (dy.rows, 2 * dy.columns));
        let dx = self.matrix(x.rows, x.columns);
        launch!(self, "gate_backward", each_quad(dy); dx, x, dy, dy.rows, dy.columns);
        dx
    }

    /// Some numbers that add up to the sum of all squared values.
    pub fn square_sums(&self, all: &[Matrix]) -> Buffer<f32> {
        let grids: Vec<_> = all.iter().map(|x| column_grid(1, x.len(), 1)).collect();
        let (sums, mut start) = (self.empty(grids.iter().map(|grid| grid.blocks[1]).sum()), 0);
        for (x, grid) in all.iter().zip(grids) {
            let own = sums.slice(start..start + grid.blocks[1]);
            launch!(self, "square_sums", grid; own, x, x.len());
            start += own.len();
        }
        sums
    }

    /// Updates a parameter and its two moments.
    pub fn adam(&self, state: [Matrix; 3], gradient: &Matrix, step: Adam) -> [Matrix; 3] {
        let state = state.map(|x| {
            assert_eq!(x.shape(), gradient.shape());
            let (shared, own) = (x.is_shared(), reused(self, &x));
            if shared {
                self.copy(&own, &x);
            }
            own
        });
        let ([values, means, squares], count) = (&state, gradient.len());
        let Adam { rate, decays: (first, second), gradient_scale: scale, keep, epsilon } = step;
        launch!(self, "adam", Grid::covering(count);
            values, means, squares, gradient, count, rate, first, second, scale, keep, epsilon);
        state
    }
}
