//! Sums down columns.

use crate::launch::{BLOCK, Grid, WARP};
use crate::{Device, Matrix};

const PTX: &str = include_str!("../../ptx/sums.ptx");
/// The blocks that keep any GPU busy. It is fixed, so that the order of a sum is too.
const ENOUGH_BLOCKS: usize = 1024;
/// The rows that make a thread worth starting.
const LEAST_ROWS: usize = 32;

/// The geometry of `sum_columns` in `sums.cuh`. Its second dimension is the number of shares.
pub(super) fn column_grid(batches: usize, rows: usize, columns: usize) -> Grid {
    let across = columns.next_power_of_two().min(WARP);
    let (down, strips) = (BLOCK / across, batches * columns.div_ceil(across));
    let shares = rows.div_ceil(down * LEAST_ROWS).min(ENOUGH_BLOCKS / strips.max(1)).max(1);
    Grid { blocks: [strips, shares, 1], threads: [across, down], shared: 0 }
}

impl Device {
    /// The sum of each column, as one row.
    pub fn column_sums(&self, x: &Matrix) -> Matrix {
        self.band_sums(x, 1)
    }

    /// The sums of the columns in each of so many `bands` of equal height.
    pub fn band_sums(&self, x: &Matrix, bands: usize) -> Matrix {
        assert!(x.rows.is_multiple_of(bands));
        let (rows, grid) = (x.rows / bands, column_grid(bands, x.rows / bands, x.columns));
        let sums = self.matrix(bands * grid.blocks[1], x.columns);
        launch!(self, "band_sums", grid; sums, x, rows, x.columns);
        self.join_shares(sums, bands)
    }

    /// Adds up the shares that `sum_columns` left for each of so many `bands`.
    pub(super) fn join_shares(&self, shares: Matrix, bands: usize) -> Matrix {
        if shares.rows == bands { shares } else { self.band_sums(&shares, bands) }
    }
}
