//! The launchers: one file for each file in `kernels/`, which checks shapes, allocates results
//! and chooses the geometry. They panic on operands whose shapes do not fit.

/// Launches a kernel of the calling file's `PTX`.
macro_rules! launch {
    ($device:expr, $kernel:expr, $grid:expr; $($argument:expr),*) => {
        $device.launch(PTX, $kernel, $grid, &[$(&$argument),*])
    };
}

pub mod attention_maps;
mod convolution;
pub mod edges;
pub mod elementwise;
pub mod global_attention;
mod identity;
mod losses;
pub mod neighbours;
pub mod norm;
mod pairs;
pub mod potts;
mod scan;
mod self_attention;
mod sums;
mod weights;

use crate::launch::{Grid, WARP};
use crate::{Bf16, Device, Matrix};

/// The side of a tile in `tiles.cuh`.
const TILE: usize = 16;
/// A whole warp's fragment.
type Fragment = [Bf16; TILE * TILE];

/// A thread for each `Place` in a matrix.
fn each_quad(x: &Matrix) -> Grid {
    let quads = x.rows * x.columns.div_ceil(4);
    assert!(i32::try_from(quads).is_ok(), "a {}×{} matrix is too large", x.rows, x.columns);
    Grid::covering(quads)
}

/// The grid and the lanes for each `Row`, so that a lane reads a few of its `pieces`.
fn each_row(rows: usize, pieces: usize) -> (Grid, usize) {
    let lanes = pieces.div_ceil(4).next_power_of_two().min(WARP);
    (Grid::covering(rows * lanes), lanes)
}

/// Where a result of the shape of `x` can go: over `x`, if nothing else sees that.
fn reused(device: &Device, x: &Matrix) -> Matrix {
    if x.is_shared() { device.matrix(x.rows, x.columns) } else { x.clone() }
}

/// The number of items that a pair map is about.
fn side_of(pairs: &Matrix) -> usize {
    let side = pairs.rows.isqrt();
    assert_eq!(side * side, pairs.rows, "a pair map has a square number of rows");
    assert!(side < 1 << 15, "the kernels count pairs in an int");
    side
}
