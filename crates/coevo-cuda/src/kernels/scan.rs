//! Filters that slide along rows, pooled by their maximum.

use super::sums::column_grid;
use crate::launch::{Grid, WARP};
use crate::{Device, Matrix};

const PTX: &str = include_str!("../../ptx/scan.ptx");

impl Device {
    /// For each row and each column of `weight`, the largest response plus the bias, and its
    /// position.
    pub fn scan(&self, x: &Matrix, weight: &Matrix, bias: &Matrix) -> [Matrix; 2] {
        let ((rows, length), (taps, filters)) = (x.shape(), weight.shape());
        assert!(taps % 2 == 1 && bias.len() == filters);
        let [y, positions] = [(); 2].map(|()| self.matrix(rows, filters));
        launch!(self, "scan", Grid::covering(rows * filters.div_ceil(4) * WARP);
            y, positions, x, weight, bias, rows, length, taps, filters);
        [y, positions]
    }

    /// The gradient of the weight, which has `taps` rows.
    pub fn scan_backward(
        &self,
        x: &Matrix,
        taps: usize,
        positions: &Matrix,
        dy: &Matrix,
    ) -> Matrix {
        let ((rows, length), filters) = (x.shape(), dy.columns);
        assert!(dy.rows == rows && positions.shape() == dy.shape());
        let grid = column_grid(taps, rows, filters);
        let shares = self.matrix(taps * grid.blocks[1], filters);
        launch!(self, "scan_backward", grid; shares, x, positions, dy, rows, length, taps, filters);
        self.join_shares(shares, taps)
    }
}
