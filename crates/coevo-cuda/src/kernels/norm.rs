//! Layer and instance normalisation.

use super::sums::column_grid;
use super::{each_quad, each_row};
use crate::launch::Grid;
use crate::{Device, Matrix};

const PTX: &str = include_str!("../../ptx/norm.ptx");

/// A normalisation, and the leaky ReLU after it.
#[derive(Clone, Copy)]
pub struct Norm<'a> {
    /// Whether each row has its own mean and variance, rather than each column.
    pub by_row: bool,
    /// Multiplies each column.
    pub scale: &'a Matrix,
    /// Is then added to it.
    pub shift: &'a Matrix,
    /// Added to the variance.
    pub epsilon: f32,
    /// The slope of the ReLU below zero.
    pub slope: f32,
}

impl Device {
    /// Standardises, scales, shifts and activates `x`.
    pub fn normalise(&self, x: &Matrix, norm: Norm) -> Matrix {
        let (Norm { by_row, scale, shift, epsilon, slope }, (rows, width)) = (norm, x.shape());
        assert!(scale.len() == width && shift.len() == width);
        let y = self.matrix(rows, width);
        if by_row {
            let (grid, lanes) = each_row(rows, width.div_ceil(4));
            launch!(self, "normalise_rows", grid;
                y, x, scale, shift, rows, width, lanes, epsilon, slope);
        } else {
            let moments = self.column_moments(x, epsilon);
            launch!(self, "normalise_columns", each_quad(x);
                y, x, moments, scale, shift, rows, width, slope);
        }
        y
    }

    /// The gradients of `x`, the scale and the shift.
    pub fn normalise_backward(&self, x: &Matrix, norm: Norm, dy: &Matrix) -> [Matrix; 3] {
        let (Norm { by_row, scale, shift, epsilon, slope }, (rows, width)) = (norm, x.shape());
        assert!(scale.len() == width && shift.len() == width && dy.shape() == x.shape());
        let dx = self.matrix(rows, width);
        let moments = if by_row { self.matrix(2, rows) } else { self.column_moments(x, epsilon) };
        if by_row {
            let (grid, lanes) = each_row(rows, width.div_ceil(4));
            launch!(self, "normalise_rows_backward", grid;
                dx, moments, x, dy, scale, shift, rows, width, lanes, epsilon, slope);
        }
        let grid = column_grid(2, rows, width);
        let shares = self.matrix(2 * grid.blocks[1], width);
        launch!(self, "affine_gradients", grid;
            shares, x, dy, moments, scale, shift, rows, width, by_row, slope);
        let affine = self.join_shares(shares, 2);
        if !by_row {
            launch!(self, "normalise_columns_backward", each_quad(x);
                dx, x, dy, moments, affine, scale, shift, rows, width, slope);
        }
        [dx, affine.band(0..1), affine.band(1..2)]
    }

    /// A row of means, and a row of reciprocal standard deviations.
    fn column_moments(&self, x: &Matrix, epsilon: f32) -> Matrix {
        let ((rows, width), sums) = (x.shape(), self.column_sums(x));
        let grid = column_grid(1, rows, width);
        let shares = self.matrix(grid.blocks[1], width);
        launch!(self, "squared_deviations", grid; shares, x, sums, rows, width);
        let (squares, moments) = (self.join_shares(shares, 1), self.matrix(2, width));
        launch!(self, "column_moments", Grid::covering(width);
            moments, sums, squares, rows, width, epsilon);
        moments
    }
}
