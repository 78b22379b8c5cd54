//! The two factors of a product, in words.

use bytes::Bytes;
use ndarray::{ArrayView2, ArrayViewMut2, Axis, ShapeBuilder, s};

use super::Format;
use crate::cpu::lanes::LANES;
use crate::cpu::matrix::{Matrix, as_rows};

/// The columns in a panel.
pub const PANEL: usize = 64;

/// Whether the values of each row lie next to each other. Otherwise those of each column must.
fn is_row_major(values: &ArrayView2<f32>) -> bool {
    values.strides()[1] == 1 || values.ncols() == 1
}

/// A left factor.
pub struct Left {
    words: Matrix,
    transposed: bool,
}

impl Left {
    pub fn new(format: Format, values: ArrayView2<f32>) -> Self {
        let (rows, depth) = (values.nrows(), format.words(values.ncols()));
        let transposed = !is_row_major(&values);
        let mut words =
            if transposed { Matrix::stale(depth, rows) } else { Matrix::stale(rows, depth) };
        match transposed {
            true => format.pack_down(values.t(), words.view_mut()),
            false => format.pack_across(values, words.view_mut()),
        }
        Self { words, transposed }
    }

    /// The words, as rows × depth.
    pub fn view(&self) -> ArrayView2<'_, f32> {
        if self.transposed { self.words.view().reversed_axes() } else { self.words.view() }
    }
}

enum Words {
    Packed(Matrix),
    Shared(Bytes),
}

/// A right factor, cut into panels of [`PANEL`] columns that each lie in one stretch of memory.
pub struct Panels {
    words: Words,
    depth: usize,
    columns: usize,
}

/// The words from one row of a panel to the next: whole cache lines.
fn stride(columns: usize) -> usize {
    columns.next_multiple_of(LANES).min(PANEL)
}

impl Panels {
    /// The words that a factor of this shape takes.
    pub fn size(format: Format, (depth, columns): (usize, usize)) -> usize {
        columns.div_ceil(PANEL) * format.words(depth) * stride(columns)
    }

    pub fn new(format: Format, values: ArrayView2<f32>) -> Self {
        Self::stacked(format, &[values])
    }

    /// Blocks of one shape, one below the other. Each starts on a new word.
    pub fn stacked(format: Format, blocks: &[ArrayView2<f32>]) -> Self {
        let (rows, columns) = blocks[0].dim();
        let (block_depth, stride) = (format.words(rows), stride(columns));
        let depth = blocks.len() * block_depth;
        let mut words = Matrix::stale(columns.div_ceil(PANEL) * depth, stride);
        if !columns.is_multiple_of(stride) {
            // Frozen weights go to a file, which should hold nothing stale.
            words.values_mut().fill(0.0);
        }
        for (at, target) in words.values_mut().chunks_mut(block_depth * stride).enumerate() {
            let first = at / blocks.len() * PANEL;
            let width = PANEL.min(columns - first);
            let source = blocks[at % blocks.len()].slice(s![.., first..first + width]);
            pack(format, source, as_rows(target, stride).slice_move(s![.., ..width]));
        }
        Self { words: Words::Packed(words), depth, columns }
    }

    /// The factor whose [`Self::words`] are in `bytes`. They are copied only if misaligned.
    pub fn from_bytes(format: Format, bytes: Bytes, shape: (usize, usize)) -> Self {
        let size = Self::size(format, shape);
        assert_eq!(bytes.len(), 4 * size, "the bytes are not a {shape:?} matrix");
        let words = if bytes.as_ptr().cast::<f32>().is_aligned() {
            Words::Shared(bytes)
        } else {
            let mut words = Matrix::stale(1, size);
            bytemuck::cast_slice_mut(words.values_mut()).copy_from_slice(&bytes);
            Words::Packed(words)
        };
        Self { words, depth: format.words(shape.0), columns: shape.1 }
    }

    pub fn words(&self) -> &[f32] {
        match &self.words {
            Words::Packed(matrix) => matrix.values(),
            Words::Shared(bytes) => bytemuck::cast_slice(bytes),
        }
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The words of one panel, with the zeros that fill its rows.
    pub fn padded_panel(&self, at: usize) -> &[f32] {
        let size = self.depth * stride(self.columns);
        &self.words()[at * size..][..size]
    }

    /// The words of one panel, as depth × columns.
    pub fn panel(&self, at: usize) -> ArrayView2<'_, f32> {
        let shape = (self.depth, PANEL.min(self.columns - at * PANEL));
        ArrayView2::from_shape(shape.strides((stride(self.columns), 1)), self.padded_panel(at))
            .expect("the words hold every panel")
    }
}

fn pack(format: Format, source: ArrayView2<f32>, mut target: ArrayViewMut2<f32>) {
    if is_row_major(&source) {
        return format.pack_down(source, target);
    }
    // Transposing words moves half as many of them as transposing values would. A few rows at a
    // time are written, so that they stay in the first-level cache.
    let across = Left::new(format, source.t());
    let across = across.view().reversed_axes();
    let bands = target.axis_chunks_iter_mut(Axis(0), 2 * LANES);
    for (mut band, words) in bands.zip(across.axis_chunks_iter(Axis(0), 2 * LANES)) {
        band.assign(&words);
    }
}
