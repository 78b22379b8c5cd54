//! Matrix products on one thread, in either precision.
//!
//! Both factors are first put into *words* of 32 bits, which hold one `f32` or two bf16 values that
//! follow each other along the summed dimension. Words travel as `f32`, so everything but the
//! conversion and the innermost loop is the same for both precisions.

#[cfg_attr(not(all(target_arch = "x86_64", feature = "avx512")), path = "no_avx512.rs")]
mod avx512;
mod bytes;
mod operands;
mod single;

use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};

pub use self::avx512::Avx512;
pub use self::bytes::{ByteInstructions, ByteProduct, OFFSET};
pub use self::operands::{Left, PANEL, Panels};
use super::Precision;
use super::matrix::cut;

/// The most words that one pass sums over, so that its part of a panel stays in the second-level
/// cache.
const DEPTH: usize = 640;

/// What a word holds.
#[derive(Clone, Copy, Debug)]
pub enum Format {
    F32,
    Bf16(Avx512),
}

/// What a product does with the values that are in its output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Write {
    Replace,
    Add,
}

impl Format {
    pub fn nearest(precision: Precision) -> Self {
        Avx512::detect().filter(|_| precision != Precision::F32).map_or(Self::F32, Self::Bf16)
    }

    pub fn values_per_word(self) -> usize {
        match self {
            Self::F32 => 1,
            Self::Bf16(_) => 2,
        }
    }

    /// The words that hold so many values.
    pub fn words(self, values: usize) -> usize {
        values.div_ceil(self.values_per_word())
    }

    /// Puts each row of `values` into a row of `words`.
    pub fn pack_across(self, values: ArrayView2<f32>, mut words: ArrayViewMut2<f32>) {
        match self {
            Self::F32 => words.assign(&values),
            Self::Bf16(avx512) => avx512.pack_across(values, words),
        }
    }

    /// Puts each column of `values` into a column of `words`.
    pub fn pack_down(self, values: ArrayView2<f32>, mut words: ArrayViewMut2<f32>) {
        assert_eq!(words.dim(), (self.words(values.nrows()), values.ncols()));
        let row = |at: usize| match at < values.nrows() {
            true => values.index_axis(Axis(0), at).to_slice().expect("a dense row"),
            false => &[],
        };
        for (at, words) in words.outer_iter_mut().enumerate() {
            let first = at * self.values_per_word();
            self.pack_pair([row(first), row(first + 1)], words.into_slice().expect("a dense row"));
        }
    }

    /// Fills words with the values of the first row and, if there is room, the second. An empty row
    /// stands for zeros.
    pub fn pack_pair(self, rows: [&[f32]; 2], words: &mut [f32]) {
        match self {
            Self::F32 if rows[0].is_empty() => words.fill(0.0),
            Self::F32 => words.copy_from_slice(rows[0]),
            Self::Bf16(avx512) => avx512.pack_pair(rows, words),
        }
    }

    /// `(lefts₁ ‖ lefts₂ ‖ …)·panel`, all in words. The `lefts` have one shape and one layout.
    pub fn multiply_panel(
        self,
        mut out: ArrayViewMut2<f32>,
        lefts: &[ArrayView2<f32>],
        panel: ArrayView2<f32>,
        mut write: Write,
    ) {
        let mut pass = |lefts: &[ArrayView2<f32>], panel: ArrayView2<f32>| {
            match self {
                Self::F32 => single::multiply(out.view_mut(), lefts, panel, write),
                Self::Bf16(avx512) => avx512.multiply(out.view_mut(), lefts, panel, write),
            }
            write = Write::Add;
        };
        if panel.nrows() <= DEPTH {
            return pass(lefts, panel);
        }
        for (left, panel) in lefts.iter().zip(panel.axis_chunks_iter(Axis(0), lefts[0].ncols())) {
            for depth in cut(0..left.ncols(), DEPTH) {
                pass(&[left.slice(s![.., depth.clone()])], panel.slice(s![depth, ..]));
            }
        }
    }

    /// [`Self::multiply_panel`] for every panel of the right factor.
    pub fn multiply(
        self,
        mut out: ArrayViewMut2<f32>,
        lefts: &[ArrayView2<f32>],
        right: &Panels,
        write: Write,
    ) {
        assert_eq!(out.ncols(), right.columns());
        for (at, out) in out.axis_chunks_iter_mut(Axis(1), PANEL).enumerate() {
            self.multiply_panel(out, lefts, right.panel(at), write);
        }
    }

    /// `left·right`, for words that are not cut into panels.
    pub fn multiply_words(
        self,
        mut out: ArrayViewMut2<f32>,
        left: ArrayView2<f32>,
        right: ArrayView2<f32>,
        write: Write,
    ) {
        let panels = right.axis_chunks_iter(Axis(1), PANEL);
        for (out, panel) in out.axis_chunks_iter_mut(Axis(1), PANEL).zip(panels) {
            self.multiply_panel(out, &[left], panel, write);
        }
    }

    /// `a·b`, for factors that are used once.
    pub fn product(
        self,
        out: ArrayViewMut2<f32>,
        a: ArrayView2<f32>,
        b: ArrayView2<f32>,
        write: Write,
    ) {
        self.multiply(out, &[Left::new(self, a).view()], &Panels::new(self, b), write);
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Small whole numbers, whose products are exact in both precisions.
    fn whole_numbers(shape: (usize, usize), transposed: bool, salt: usize) -> Array2<f32> {
        let value = |(i, j): (usize, usize)| ((i * 31 + j * 17 + i * j + salt) % 13) as f32 - 6.0;
        match transposed {
            true => Array2::from_shape_fn((shape.1, shape.0), value).reversed_axes(),
            false => Array2::from_shape_fn(shape, value),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn products_are_exact_for_any_shape_and_layout(
            rows in 1..30usize,
            depth in prop_oneof![1..70usize, 1270..1300usize],
            columns in 1..140usize,
            transposed: [bool; 2],
            add: bool,
        ) {
            let a = whole_numbers((rows, depth), transposed[0], 0);
            let b = whole_numbers((depth, columns), transposed[1], 5);
            let before = whole_numbers((rows, columns), false, 9);
            let expected = a.dot(&b) + &before * f32::from(add);
            for precision in [Precision::F32, Precision::Bf16] {
                let (mut out, write) = (before.clone(), if add { Write::Add } else { Write::Replace });
                Format::nearest(precision).product(out.view_mut(), a.view(), b.view(), write);
                prop_assert_eq!(&out, &expected);
            }
        }
    }
}
