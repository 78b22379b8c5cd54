//! Layer and instance normalisation.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::lanes::{Vector, accumulate, add_rows, leak, load, load_or, splat, starts, store, sum};
use super::matrix::{PARTIAL_SUMS, par_shares};
use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::{Norm, Normalise, Over};

/// The mean of some values, and the reciprocal of their standard deviation.
#[derive(Clone, Copy)]
enum Moments<'a> {
    Row(f32, f32),
    Columns(&'a [f32], &'a [f32]),
}

impl<'a> Moments<'a> {
    /// Those of the `columns`, if they are given, and else those of the row `x`.
    #[inline(always)]
    fn of<S: Simd>(simd: S, x: &[f32], columns: Option<&'a [Matrix; 2]>, epsilon: f32) -> Self {
        if let Some([means, inverses]) = columns {
            return Self::Columns(means.values(), inverses.values());
        }
        let share = 1.0 / x.len() as f32;
        let mean = sum(simd, x) * share;
        let mut squares = splat(simd, 0.0);
        for at in starts(x.len()) {
            let deviation = load_or(simd, x, at, mean) - mean;
            squares = deviation.mul_add(deviation, squares);
        }
        Self::Row(mean, 1.0 / (squares.reduce_sum() * share + epsilon).sqrt())
    }

    /// The standardised values from `at` on, and the factor that made them so.
    #[inline(always)]
    fn standardise<S: Simd>(self, simd: S, x: &[f32], at: usize) -> (Vector<S>, Vector<S>) {
        let (mean, inverse) = match self {
            Self::Row(mean, inverse) => (splat(simd, mean), splat(simd, inverse)),
            Self::Columns(means, inverses) => (load(simd, means, at), load(simd, inverses, at)),
        };
        ((load(simd, x, at) - mean) * inverse, inverse)
    }
}

impl Cpu {
    /// Each column's mean and reciprocal standard deviation, if `norm` asks for them.
    fn column_moments(&self, x: &Matrix, norm: Norm) -> Option<[Matrix; 2]> {
        if norm.over == Over::Row {
            return None;
        }
        let (rows, columns) = x.shape();
        let mut means = Matrix::sum(par_shares(rows, x.piece(), |share| {
            let mut sums = Matrix::zeros(1, columns);
            dispatch!(self.level, simd => add_rows(simd, sums.values_mut(), x.span(share)));
            sums
        }));
        means.view_mut().mapv_inplace(|sum| sum / rows as f32);
        let mut inverses = Matrix::sum(par_shares(rows, x.piece(), |share| {
            let mut sums = Matrix::zeros(1, columns);
            let squares = sums.values_mut();
            dispatch!(self.level, simd => for x in x.span(share).chunks_exact(columns) {
                for at in starts(columns) {
                    let deviation = load(simd, x, at) - load(simd, means.values(), at);
                    accumulate(deviation * deviation, squares, at);
                }
            });
            sums
        }));
        inverses.view_mut().mapv_inplace(|sum| 1.0 / (sum / rows as f32 + norm.epsilon).sqrt());
        Some([means, inverses])
    }
}

impl Normalise for Cpu {
    fn normalise(&self, x: &Matrix, scale: &Matrix, shift: &Matrix, norm: Norm) -> Matrix {
        let width = x.columns();
        assert!(scale.shape() == (1, width) && shift.shape() == (1, width));
        let (columns, scale, shift) =
            (self.column_moments(x, norm), scale.values(), shift.values());
        let mut y = Matrix::stale(x.rows(), width);
        y.par_pieces().for_each(|(rows, y)| {
            dispatch!(self.level, simd => {
                for (y, x) in y.chunks_exact_mut(width).zip(x.span(rows).chunks_exact(width)) {
                    let moments = Moments::of(simd, x, columns.as_ref(), norm.epsilon);
                    for at in starts(width) {
                        let (z, _) = moments.standardise(simd, x, at);
                        let affine = z.mul_add(load(simd, scale, at), load(simd, shift, at));
                        store(leak(affine, affine, norm.slope), y, at);
                    }
                }
            });
        });
        y
    }

    // With z the standardised x and g its gradient, dx = (g − mean g − z·mean(g·z)) / deviation.
    fn normalise_backward(
        &self,
        x: &Matrix,
        scale: &Matrix,
        shift: &Matrix,
        norm: Norm,
        mut dy: Matrix,
    ) -> [Matrix; 3] {
        let (height, width) = x.shape();
        let (columns, scale, shift) =
            (self.column_moments(x, norm), scale.values(), shift.values());
        let band = height.div_ceil(PARTIAL_SUMS).max(x.piece());
        let shares = dy.par_bands(band).map(|(rows, dy)| {
            let (mut d_scale, mut d_shift) = (Matrix::zeros(1, width), Matrix::zeros(1, width));
            let (scale_sums, shift_sums) = (d_scale.values_mut(), d_shift.values_mut());
            dispatch!(self.level, simd => {
                for (dy, x) in dy.chunks_exact_mut(width).zip(x.span(rows).chunks_exact(width)) {
                    let moments = Moments::of(simd, x, columns.as_ref(), norm.epsilon);
                    let (mut plain, mut weighted) = (splat(simd, 0.0), splat(simd, 0.0));
                    for at in starts(width) {
                        let ((z, _), scale) = (moments.standardise(simd, x, at), load(simd, scale, at));
                        let affine = z.mul_add(scale, load(simd, shift, at));
                        let d_affine = leak(load(simd, dy, at), affine, norm.slope);
                        accumulate(d_affine * z, scale_sums, at);
                        accumulate(d_affine, shift_sums, at);
                        let g = d_affine * scale;
                        (plain, weighted) = (plain + g, g.mul_add(z, weighted));
                        store(g, dy, at);
                    }
                    if norm.over == Over::Row {
                        let share = 1.0 / width as f32;
                        let (plain, weighted) = (plain.reduce_sum() * share, weighted.reduce_sum() * share);
                        for at in starts(width) {
                            let (z, inverse) = moments.standardise(simd, x, at);
                            store((load(simd, dy, at) - z.mul_add(weighted, plain)) * inverse, dy, at);
                        }
                    }
                }
            });
            (d_scale, d_shift)
        });
        let (d_scales, d_shifts): (Vec<_>, Vec<_>) = shares.unzip();
        let (d_scale, d_shift) = (Matrix::sum(d_scales), Matrix::sum(d_shifts));

        // A column's sums of g and g·z are its scale times the gradients of its shift and scale.
        if let Some([means, inverses]) = &columns {
            let moments = Moments::Columns(means.values(), inverses.values());
            dy.par_pieces().for_each(|(rows, dy)| {
                dispatch!(self.level, simd => for (row, g) in rows.zip(dy.chunks_exact_mut(width)) {
                    for at in starts(width) {
                        let (z, inverse) = moments.standardise(simd, x.row(row), at);
                        let sums = z.mul_add(load(simd, d_scale.values(), at), load(simd, d_shift.values(), at));
                        let means = sums * load(simd, scale, at) / height as f32;
                        store((load(simd, g, at) - means) * inverse, g, at);
                    }
                });
            });
        }
        [dy, d_scale, d_shift]
    }
}
