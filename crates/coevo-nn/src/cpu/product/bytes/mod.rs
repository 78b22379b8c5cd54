//! Products of bytes with `i32` sums. They are exact, so every instruction set gives the same.
//!
//! `rten-gemm` has such products too, but cannot take its packed weights from a mapped file.
#![expect(unsafe_code, reason = "bounds checks would slow the innermost loop")]

#[cfg_attr(target_arch = "x86_64", path = "x86.rs")]
#[cfg_attr(target_arch = "aarch64", path = "arm.rs")]
mod instructions;

use std::array::from_fn;

use bytemuck::{Pod, cast, cast_slice, cast_slice_mut};

pub use self::instructions::ByteInstructions;
use self::instructions::prefetch;
use super::DEPTH;
use crate::Tensor;
use crate::cpu::matrix::{Matrix, cut};

/// What is added to the bytes of a left factor for instructions that take them unsigned.
pub const OFFSET: i32 = 128;

/// `sums = left·panel`, in words of four bytes from −127 to 127.
pub struct ByteProduct<'a> {
    /// Takes the bits of `i32`. Its rows are whole vectors.
    pub sums: &'a mut Matrix,
    pub left: &'a Matrix,
    /// Rows that are at least as long as those of `sums`.
    pub panel: &'a [f32],
}

impl ByteProduct<'_> {
    /// Goes through the sums in tiles of `ROWS` rows of `REGISTERS` registers. To each lane of a
    /// register of sums, `add` adds the four products of one left word with that lane's right word.
    #[inline(always)]
    #[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), expect(dead_code))]
    fn in_tiles<R: Pod, const ROWS: usize, const REGISTERS: usize>(
        self,
        add: impl Fn(R, i32, R) -> R,
    ) {
        let Self { sums, left, panel } = self;
        let ((rows, columns), stride) = (sums.shape(), panel.len() / left.columns());
        let width = REGISTERS * size_of::<R>() / 4;
        assert!(left.rows() == rows && columns.is_multiple_of(width) && columns <= stride);
        let sums = sums.values_mut();

        for depth in cut(0..left.columns(), DEPTH) {
            let panel = &panel[depth.start * stride..depth.end * stride];
            // The words that come next in main memory are fetched a little at each step.
            let mut ahead = panel.as_ptr_range().end.cast::<i8>();
            let ahead_step = (4 * stride).div_ceil((rows.div_ceil(ROWS) * columns / width).max(1));

            for top in (0..rows).step_by(ROWS) {
                // A short last tile repeats the last row, and stores it once.
                let lefts: [&[f32]; ROWS] =
                    from_fn(|row| &left.row((top + row).min(rows - 1))[depth.clone()]);
                for first in (0..columns).step_by(width) {
                    let mut tile = [[R::zeroed(); REGISTERS]; ROWS];
                    let mut right = panel[first..].as_ptr();
                    for at in 0..depth.len() {
                        prefetch(ahead);
                        // SAFETY: `right` is at column `first` of a row of the panel, and the
                        // assertion leaves `width` words from there.
                        let words = unsafe { right.cast::<[R; REGISTERS]>().read_unaligned() };
                        for (sums, left) in tile.iter_mut().zip(&lefts) {
                            // SAFETY: each of `lefts` is as long as `depth`.
                            let word = cast(unsafe { *left.get_unchecked(at) });
                            for (sum, words) in sums.iter_mut().zip(&words) {
                                *sum = add(*sum, word, *words);
                            }
                        }
                        right = right.wrapping_add(stride);
                        ahead = ahead.wrapping_add(ahead_step);
                    }
                    for (row, found) in (top..rows).zip(tile) {
                        let sums = cast_slice_mut(&mut sums[row * columns + first..][..width]);
                        join(sums, cast_slice(&found), depth.start > 0);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn join(sums: &mut [i32], found: &[i32], add: bool) {
    match add {
        true => sums.iter_mut().zip(found).for_each(|(sum, found)| *sum += found),
        false => sums.copy_from_slice(found),
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The words of the rows of `values` plus `offset`.
    fn words(values: &Array2<i32>, offset: i32) -> Matrix {
        let mut words = Matrix::stale(values.nrows(), values.ncols() / 4);
        for (byte, value) in cast_slice_mut::<_, u8>(words.values_mut()).iter_mut().zip(values) {
            *byte = (value + offset) as u8;
        }
        words
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        #[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "no byte instructions")]
        fn every_instruction_set_is_exact(
            rows in 1..30usize,
            depth in prop_oneof![1..40usize, DEPTH - 2..DEPTH + 20],
            vectors in 1..=4usize,
            extreme: bool,
        ) {
            // Runs of the largest bytes would overflow any sum of 16 bits that is not safe.
            let value = |(i, j): (usize, usize)| match extreme {
                true => [127, -127][(i + j / 7) % 2],
                false => ((i * 131 + j * 71 + i * j) % 255) as i32 - 127,
            };
            let [a, b] = [rows, 64].map(|rows| Array2::from_shape_fn((rows, 4 * depth), value));
            let panel = Matrix::from(words(&b, 0).view().t());
            let all = Vec::from_iter(ByteInstructions::available());
            prop_assert!(!all.is_empty(), "this processor has no byte instructions");
            for instructions in all {
                let offset = instructions.offset();
                let mut sums = Matrix::stale(rows, 16 * vectors);
                let left = &words(&a, offset);
                instructions.multiply(ByteProduct { sums: &mut sums, left, panel: panel.values() });
                let expected = (&a + offset).dot(&b.slice(ndarray::s![..16 * vectors, ..]).t());
                prop_assert_eq!(sums.view().mapv(cast::<f32, i32>), expected, "{:?}", instructions);
            }
        }
    }
}
