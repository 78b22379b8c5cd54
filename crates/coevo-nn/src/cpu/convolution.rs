//! The 3×3 convolution as matrix products whose left factors are shifted views of one padded
//! copy of the map, so the map is never unfolded nine times.

use std::array::from_fn;

use fearless_simd::dispatch;
use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::lanes::add_rows;
use super::matrix::{as_rows, cut, par_shares};
use super::product::{Panels, Write};
use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::{Convolution, side_of};

impl Convolution for Cpu {
    fn convolve(
        &self,
        x: &Matrix,
        weight: &Matrix,
        bias: &Matrix,
        dilation: usize,
        residual: Option<&Matrix>,
    ) -> Matrix {
        assert_eq!(weight.rows(), 9 * x.columns());
        self.apply_taps(x, &taps(weight), dilation, Some(bias), residual)
    }

    fn convolve_backward(
        &self,
        x: &Matrix,
        weight: &Matrix,
        dilation: usize,
        dy: &Matrix,
    ) -> [Matrix; 3] {
        let mut mirrored = taps(weight).map(ArrayView2::reversed_axes);
        mirrored.reverse();
        let dx = self.apply_taps(dy, &mirrored, dilation, None, None);

        let side = side_of(x.rows());
        let together = self.format.values_per_word();
        let shares = par_shares(side, 8 * together, |share| {
            let mut d_weight = Matrix::zeros(weight.rows(), weight.columns());
            let mut d_bias = Matrix::zeros(1, weight.columns());
            for lines in cut(share, together) {
                self.add_weight_gradient(d_weight.view_mut(), x, dy, lines.start, dilation);
                let dy = dy.span(lines.start * side..lines.end * side);
                dispatch!(self.level, simd => add_rows(simd, d_bias.values_mut(), dy));
            }
            (d_weight, d_bias)
        });
        let (d_weights, d_biases): (Vec<_>, Vec<_>) = shares.into_iter().unzip();
        [dx, Matrix::sum(d_weights), Matrix::sum(d_biases)]
    }
}

/// The weight's block for each of the nine neighbours.
fn taps(weight: &Matrix) -> [ArrayView2<'_, f32>; 9] {
    let inputs = weight.rows() / 9;
    from_fn(|tap| weight.band(tap * inputs..(tap + 1) * inputs))
}

impl Cpu {
    fn apply_taps(
        &self,
        x: &Matrix,
        taps: &[ArrayView2<f32>; 9],
        dilation: usize,
        bias: Option<&Matrix>,
        residual: Option<&Matrix>,
    ) -> Matrix {
        let side = side_of(x.rows());
        let right = Panels::stacked(self.format, taps);

        // Each line of the map gets zeros at both ends, and one line of zeros comes last.
        let (pitch, depth) = (side + 2 * dilation, self.format.words(x.columns()));
        let mut padded = Matrix::stale((side + 1) * pitch, depth);
        padded.par_bands(pitch).enumerate().with_min_len(8).for_each(|(line, (_, words))| {
            if line == side {
                return words.fill(0.0);
            }
            let inside = dilation * depth..(dilation + side) * depth;
            words[..inside.start].fill(0.0);
            words[inside.end..].fill(0.0);
            self.format.pack_across(
                x.band(line * side..(line + 1) * side),
                as_rows(&mut words[inside], depth),
            );
        });

        let mut y = Matrix::stale(x.rows(), right.columns());
        y.par_bands(side).enumerate().with_min_len(4).for_each(|(line, (rows, y))| {
            let lefts: [_; 9] = from_fn(|tap| {
                let source = (line + tap / 3 * dilation).wrapping_sub(dilation).min(side);
                let start = source * pitch + tap % 3 * dilation;
                padded.band(start..start + side)
            });
            let write = self.start_from(y, bias, residual.map(|residual| residual.span(rows)));
            self.format.multiply(as_rows(y, right.columns()), &lefts, &right, write);
        });
        y
    }

    /// Adds the part of the weight's gradient that comes from as many lines as share a word. Words
    /// pair lines rather than neighbours in a line, so a shift along the line keeps them whole.
    fn add_weight_gradient(
        &self,
        mut d_weight: ArrayViewMut2<f32>,
        x: &Matrix,
        dy: &Matrix,
        line: usize,
        dilation: usize,
    ) {
        let (side, channels) = (side_of(x.rows()), x.columns());
        let mut right = Matrix::stale(side, dy.columns());
        self.pack_lines(dy, line.cast_signed(), right.values_mut());
        let mut padded = Matrix::zeros(side + 2 * dilation, channels);

        for (tap, mut out) in d_weight.axis_chunks_iter_mut(Axis(0), channels).enumerate() {
            if tap % 3 == 0 {
                let source = (line + tap / 3 * dilation).cast_signed() - dilation.cast_signed();
                self.pack_lines(
                    x,
                    source,
                    &mut padded.values_mut()[dilation * channels..][..side * channels],
                );
            }
            let shift = tap % 3 * dilation;
            let left = padded.band(shift..shift + side).reversed_axes();
            self.format.multiply_words(out.view_mut(), left, right.view(), Write::Add);
        }
    }

    /// Puts the lines of a pair map from `first` on into one line of words. Lines off the map are 0.
    fn pack_lines(&self, map: &Matrix, first: isize, words: &mut [f32]) {
        let line = |line: isize| {
            let start = usize::try_from(line).ok()? * words.len();
            map.values().get(start..start + words.len())
        };
        let lines = [first, first + 1].map(|at| line(at).unwrap_or_default());
        self.format.pack_pair(lines, words);
    }
}
