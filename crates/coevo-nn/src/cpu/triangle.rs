//! Sixteen matrix products at once, one in each lane, so that a pair map is never transposed to
//! put its channels first.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::lanes::{LANES, Vector, splat};
use super::matrix::cut;
use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::side_of;

/// The side of a tile of sums.
const TILE: usize = 4;
/// The terms summed in one pass, so that a tile's lines stay in the first-level cache.
const DEPTH: usize = 128;
/// The lines of the output in one task, whose left factor stays in the second-level cache.
const LINES: usize = 12 * TILE;

type Cell = [f32; LANES];

/// One group of channels of a pair map, as a square matrix of vectors.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    cells: &'a [Cell],
    side: usize,
    steps: (usize, usize),
}

impl<'a> Operand<'a> {
    pub fn new(map: &'a Matrix, group: usize) -> Self {
        let (side, groups) = (side_of(map.rows()), map.columns() / LANES);
        Self { cells: &map.values().as_chunks().0[group..], side, steps: (side * groups, groups) }
    }

    pub fn transposed(self) -> Self {
        Self { steps: (self.steps.1, self.steps.0), ..self }
    }

    /// Copies `TILE` lines from `first` on, term by term. Lines past the last repeat it.
    #[inline(always)]
    fn pack(self, first: usize, terms: Range<usize>, packed: &mut [[Cell; TILE]]) {
        for (term, cells) in terms.zip(packed) {
            for (line, cell) in cells.iter_mut().enumerate() {
                let line = (first + line).min(self.side - 1);
                *cell = self.cells[line * self.steps.0 + term * self.steps.1];
            }
        }
    }
}

/// The group of channels that takes a product.
pub struct Target<'a> {
    pub map: &'a mut Matrix,
    pub group: usize,
}

fn tiles(matrix: &mut Matrix) -> &mut [[Cell; TILE]] {
    bytemuck::cast_slice_mut(matrix.values_mut())
}

impl Cpu {
    /// Sets `target[i, j]` to the mean over `k` of `a[i, k] ⊙ b[j, k]`.
    pub(super) fn mean_products(&self, target: Target, a: Operand, b: Operand) {
        let (side, groups) = (a.side, target.map.columns() / LANES);
        let share = 1.0 / side as f32;
        target.map.par_bands(LINES * side).for_each(|(rows, out)| {
            let (lines, out) = (rows.start / side..rows.end / side, out.as_chunks_mut::<LANES>().0);
            let mut left = Matrix::stale(LINES * DEPTH, LANES);
            let mut right = Matrix::stale(TILE * DEPTH, LANES);
            let (left, right) = (tiles(&mut left), tiles(&mut right));
            dispatch!(self.level, simd => for terms in cut(0..side, DEPTH) {
                for (top, left) in lines.clone().step_by(TILE).zip(left.chunks_exact_mut(DEPTH)) {
                    a.pack(top, terms.clone(), left);
                }
                for columns in cut(0..side, TILE) {
                    b.pack(columns.start, terms.clone(), right);
                    for (tile, left) in cut(0..lines.len(), TILE).zip(left.chunks_exact(DEPTH)) {
                        let sums = multiply_tile(simd, &left[..terms.len()], right);
                        for (i, sums) in tile.zip(sums) {
                            for (j, sum) in columns.clone().zip(sums) {
                                let cell = &mut out[(i * side + j) * groups + target.group];
                                let earlier = match terms.start {
                                    0 => splat(simd, 0.0),
                                    _ => Vector::load_array_ref(simd, cell),
                                };
                                sum.mul_add(share, earlier).store_array(cell);
                            }
                        }
                    }
                }
            });
        });
    }
}

#[inline(always)]
fn multiply_tile<S: Simd>(
    simd: S,
    left: &[[Cell; TILE]],
    right: &[[Cell; TILE]],
) -> [[Vector<S>; TILE]; TILE] {
    let mut sums = [[splat(simd, 0.0); TILE]; TILE];
    for (left, right) in left.iter().zip(right) {
        for (sums, a) in sums.iter_mut().zip(left) {
            let a = Vector::load_array_ref(simd, a);
            for (sum, b) in sums.iter_mut().zip(right) {
                *sum = a.mul_add(Vector::load_array_ref(simd, b), *sum);
            }
        }
    }
    sums
}
