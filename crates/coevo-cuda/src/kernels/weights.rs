//! Lays out small weight matrices for the tensor cores.

use super::{Fragment, TILE};
use crate::launch::{Grid, WARP};
use crate::{Buffer, Device, Matrix};

const PTX: &str = include_str!("../../ptx/weights.ptx");

impl Device {
    /// The fragments of so many `matrices` of inputs × outputs, one below the other, with their
    /// outputs filled up to so many `tiles`. With `backward`, those of their transposes, last to
    /// first.
    pub(super) fn weight_fragments(
        &self,
        weight: &Matrix,
        matrices: usize,
        tiles: usize,
        backward: bool,
    ) -> Buffer<Fragment> {
        let (rows, columns) = (weight.rows / matrices, weight.columns);
        let (inputs, outputs) = if backward { (columns, rows) } else { (rows, columns) };
        let grid = Grid::new([tiles, inputs.div_ceil(TILE), matrices], WARP);
        let out = self.empty(grid.blocks.iter().product());
        launch!(self, "weight_fragments", grid; out, weight, inputs, outputs, backward);
        out
    }
}
