//! The CPU's tensor, and the ways to share its rows among threads.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{ArrayView2, ArrayViewMut2, s};
use rayon::prelude::*;

use super::pool::Buffer;
use crate::Tensor;

/// The values in one thread's piece of a simple pass: enough to be worth a task, and few enough
/// to stay in the second-level cache.
const PIECE: usize = 1 << 15;
/// The most partial sums that a reduction keeps.
pub const PARTIAL_SUMS: usize = 8;

/// A row-major matrix that is copied when a shared one is written to.
#[derive(Clone)]
pub struct Matrix {
    buffer: Arc<Buffer>,
    rows: usize,
    columns: usize,
}

impl Tensor for Matrix {
    fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    fn reshaped(self, columns: usize) -> Self {
        let len = self.rows * self.columns;
        assert!(len.is_multiple_of(columns), "{len} values do not fill rows of {columns}");
        Self { buffer: self.buffer, rows: len / columns, columns }
    }
}

impl From<ArrayView2<'_, f32>> for Matrix {
    fn from(values: ArrayView2<f32>) -> Self {
        let mut matrix = Self::stale(values.nrows(), values.ncols());
        matrix.view_mut().assign(&values);
        matrix
    }
}

impl Matrix {
    /// A matrix whose every value is about to be overwritten.
    pub(super) fn stale(rows: usize, columns: usize) -> Self {
        Self { buffer: Arc::new(Buffer::stale(rows * columns)), rows, columns }
    }

    pub(super) fn zeros(rows: usize, columns: usize) -> Self {
        let mut matrix = Self::stale(rows, columns);
        matrix.values_mut().fill(0.0);
        matrix
    }

    pub(super) fn values(&self) -> &[f32] {
        self.buffer.values()
    }

    pub(super) fn values_mut(&mut self) -> &mut [f32] {
        Arc::make_mut(&mut self.buffer).values_mut()
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[f32] {
        self.span(row..row + 1)
    }

    /// The values of some rows.
    #[inline]
    pub(super) fn span(&self, rows: Range<usize>) -> &[f32] {
        &self.values()[rows.start * self.columns..rows.end * self.columns]
    }

    pub(super) fn view(&self) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape(self.shape(), self.values()).expect("the buffer has this size")
    }

    pub(super) fn view_mut(&mut self) -> ArrayViewMut2<'_, f32> {
        let columns = self.columns;
        as_rows(self.values_mut(), columns)
    }

    /// Some rows.
    pub(super) fn band(&self, rows: Range<usize>) -> ArrayView2<'_, f32> {
        self.view().slice_move(s![rows, ..])
    }

    /// The rows in one piece of a simple pass over this matrix.
    pub(super) fn piece(&self) -> usize {
        PIECE.div_ceil(self.columns)
    }

    /// Bands of `height` rows, each with its row numbers, for threads to write.
    pub(super) fn par_bands(
        &mut self,
        height: usize,
    ) -> impl IndexedParallelIterator<Item = (Range<usize>, &mut [f32])> {
        let columns = self.columns;
        self.values_mut().par_chunks_mut(height * columns).enumerate().map(move |(band, values)| {
            (band * height..band * height + values.len() / columns, values)
        })
    }

    /// [`Self::par_bands`] of the height that suits a simple pass.
    pub(super) fn par_pieces(
        &mut self,
    ) -> impl IndexedParallelIterator<Item = (Range<usize>, &mut [f32])> {
        self.par_bands(self.piece())
    }

    /// The sum of partial results, in their order.
    pub(super) fn sum(parts: impl IntoIterator<Item = Self>) -> Self {
        let add = |mut sum: Self, part: Self| {
            sum.values_mut().iter_mut().zip(part.values()).for_each(|(sum, part)| *sum += part);
            sum
        };
        parts.into_iter().reduce(add).expect("a sum has a part")
    }
}

/// Whole rows of `columns` values, as a matrix.
pub fn as_rows(values: &mut [f32], columns: usize) -> ArrayViewMut2<'_, f32> {
    ArrayViewMut2::from_shape((values.len() / columns, columns), values).expect("whole rows")
}

/// Cuts a range into consecutive ones of `step`, the last perhaps shorter.
pub fn cut(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(step).map(move |start| start..end.min(start + step))
}

/// Runs `work` on a few shares of `0..count`, each a multiple of `unit` long, and returns the
/// results in order.
pub fn par_shares<T: Send>(
    count: usize,
    unit: usize,
    work: impl Fn(Range<usize>) -> T + Sync + Send,
) -> Vec<T> {
    let share = count.div_ceil(PARTIAL_SUMS).next_multiple_of(unit);
    cut(0..count, share).collect::<Vec<_>>().into_par_iter().map(work).collect()
}
