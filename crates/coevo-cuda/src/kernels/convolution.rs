//! The dilated 3×3 convolution of a pair map with zeros around it. The weight is a matrix of
//! inputs × outputs for each tap, one below the other.

use super::{TILE, side_of};
use crate::launch::{Grid, WARP};
use crate::{Device, Matrix};

const PTX: &str = include_str!("../../ptx/convolution.ptx");
const TAPS: usize = 9;
/// The threads of a block, each of which stands for one pair.
const THREADS: usize = 128;
/// The most partial sums of the weight's gradient.
const SHARES: usize = 64;

impl Device {
    /// The convolution, plus bias and residual.
    pub fn convolve(
        &self,
        x: &Matrix,
        weight: &Matrix,
        bias: &Matrix,
        dilation: usize,
        residual: Option<&Matrix>,
    ) -> Matrix {
        let y = self.matrix(x.rows, weight.columns);
        assert!(weight.rows == TAPS * x.columns && bias.len() == y.columns);
        assert!(residual.is_none_or(|residual| residual.shape() == y.shape()));
        self.apply_taps(&y, x, (weight, false), dilation, [Some(bias), residual]);
        y
    }

    /// The gradients of `x`, the weight and the bias.
    pub fn convolve_backward(
        &self,
        x: &Matrix,
        weight: &Matrix,
        dilation: usize,
        dy: &Matrix,
    ) -> [Matrix; 3] {
        let (side, inputs, outputs) = (side_of(x), x.columns, dy.columns);
        assert!(weight.shape() == (TAPS * inputs, outputs) && dy.rows == x.rows);
        let dx = self.matrix(x.rows, inputs);
        self.apply_taps(&dx, dy, (weight, true), dilation, [None, None]);

        let shares = self.matrix(side.min(SHARES), weight.len());
        let blocks = [shares.rows, inputs.div_ceil(2 * TILE), outputs.div_ceil(2 * TILE)];
        launch!(self, "convolution_weight_gradient", Grid::new(blocks, TAPS * WARP);
            shares, x, dy, side, inputs, outputs, dilation);
        [dx, self.join_shares(shares, 1).reshaped(weight.rows, outputs), self.column_sums(dy)]
    }

    fn apply_taps(
        &self,
        y: &Matrix,
        x: &Matrix,
        (weight, backward): (&Matrix, bool),
        dilation: usize,
        [bias, residual]: [Option<&Matrix>; 2],
    ) {
        let (inputs, outputs, tiles) = (x.columns, y.columns, y.columns.div_ceil(TILE));
        let (kernel, together) = match inputs % 4 + outputs % 4 {
            0 if tiles.next_multiple_of(3) < tiles.next_multiple_of(4) => ("convolve_48", 3),
            0 => ("convolve_64", 4),
            _ => ("convolve_unaligned", 1),
        };
        let weight =
            self.weight_fragments(weight, TAPS, tiles.next_multiple_of(together), backward);
        let grid = Grid::new([x.rows.div_ceil(THREADS), tiles.div_ceil(together), 1], THREADS);
        launch!(self, kernel, grid; y, x, weight, bias, residual, side_of(x), inputs, outputs, dilation);
    }
}
