//! Layer and instance normalisation.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::lanes::{
    LANES, Vector, accumulate, add_rows, leak, load, load_or, splat, starts, store, sum,
};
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

/// The moments for each of up to [`LANES`] rows. Each step is taken for all rows before the next,
/// since one short row alone is a chain of slow, dependent instructions.
enum Block<'a> {
    Rows([f32; LANES], [f32; LANES]),
    Columns(Moments<'a>),
}

impl<'a> Block<'a> {
    /// Those of the `columns`, if they are given, and else those of the `rows`.
    #[inline(always)]
    fn of<S: Simd>(
        simd: S,
        rows: &[f32],
        width: usize,
        columns: Option<&'a [Matrix; 2]>,
        epsilon: f32,
    ) -> Self {
        if let Some([means, inverses]) = columns {
            return Self::Columns(Moments::Columns(means.values(), inverses.values()));
        }
        let (share, mut means, mut squares) = (1.0 / width as f32, [0.0; LANES], [0.0; LANES]);
        for (x, mean) in rows.chunks_exact(width).zip(&mut means) {
            *mean = sum(simd, x) * share;
        }
        for ((x, &mean), total) in rows.chunks_exact(width).zip(&means).zip(&mut squares) {
            let mut sum = splat(simd, 0.0);
            for at in starts(width) {
                let deviation = load_or(simd, x, at, mean) - mean;
                sum = deviation.mul_add(deviation, sum);
            }
            *total = sum.reduce_sum();
        }
        let variances = Vector::load_array(simd, squares).mul_add(share, epsilon);
        Self::Rows(means, (splat(simd, 1.0) / variances.sqrt()).to_array())
    }

    #[inline(always)]
    fn row(&self, row: usize) -> Moments<'a> {
        match self {
            Self::Rows(means, inverses) => Moments::Row(means[row], inverses[row]),
            Self::Columns(moments) => *moments,
        }
    }
}

impl Moments<'_> {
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
            let blocks = y.chunks_mut(LANES * width).zip(x.span(rows).chunks(LANES * width));
            dispatch!(self.level, simd => for (y, x) in blocks {
                let block = Block::of(simd, x, width, columns.as_ref(), norm.epsilon);
                for (row, (y, x)) in y.chunks_exact_mut(width).zip(x.chunks_exact(width)).enumerate() {
                    for at in starts(width) {
                        let (z, _) = block.row(row).standardise(simd, x, at);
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
        let (band, share) = (height.div_ceil(PARTIAL_SUMS).max(x.piece()), 1.0 / width as f32);
        let shares = dy.par_bands(band).map(|(rows, dy)| {
            let (mut d_scale, mut d_shift) = (Matrix::zeros(1, width), Matrix::zeros(1, width));
            let (scale_sums, shift_sums) = (d_scale.values_mut(), d_shift.values_mut());
            let blocks = dy.chunks_mut(LANES * width).zip(x.span(rows).chunks(LANES * width));
            dispatch!(self.level, simd => for (dy, x) in blocks {
                let block = Block::of(simd, x, width, columns.as_ref(), norm.epsilon);
                let mut means = [[0.0; 2]; LANES];
                for (row, (dy, x)) in dy.chunks_exact_mut(width).zip(x.chunks_exact(width)).enumerate() {
                    let (mut plain, mut weighted) = (splat(simd, 0.0), splat(simd, 0.0));
                    for at in starts(width) {
                        let (z, _) = block.row(row).standardise(simd, x, at);
                        let scale = load(simd, scale, at);
                        let affine = z.mul_add(scale, load(simd, shift, at));
                        let d_affine = leak(load(simd, dy, at), affine, norm.slope);
                        accumulate(d_affine * z, scale_sums, at);
                        accumulate(d_affine, shift_sums, at);
                        let g = d_affine * scale;
                        (plain, weighted) = (plain + g, g.mul_add(z, weighted));
                        store(g, dy, at);
                    }
                    means[row] = [plain.reduce_sum() * share, weighted.reduce_sum() * share];
                }
                if norm.over == Over::Column {
                    continue;
                }
                for (row, (g, x)) in dy.chunks_exact_mut(width).zip(x.chunks_exact(width)).enumerate() {
                    let [plain, weighted] = means[row];
                    for at in starts(width) {
                        let (z, inverse) = block.row(row).standardise(simd, x, at);
                        store((load(simd, g, at) - z.mul_add(weighted, plain)) * inverse, g, at);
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
