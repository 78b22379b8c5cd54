//! Weighted sums over lists of rows.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::lanes::{load, splat, starts, store};
use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::{Gather, Lists};

impl Gather for Cpu {
    fn gather(&self, x: &Matrix, lists: &Lists) -> Matrix {
        let width = x.columns();
        let mut y = Matrix::stale(lists.count(), width);
        y.par_pieces().for_each(|(rows, y)| {
            dispatch!(self.level, simd => for (row, y) in rows.zip(y.chunks_exact_mut(width)) {
                for at in starts(width) {
                    let mut sum = splat(simd, 0.0);
                    for &(member, weight) in lists.list(row) {
                        sum = load(simd, x.row(member as usize), at).mul_add(weight, sum);
                    }
                    store(sum, y, at);
                }
            });
        });
        y
    }
}
