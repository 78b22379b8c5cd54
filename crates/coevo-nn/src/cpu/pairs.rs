//! Kernels on pair maps.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::lanes::{accumulate, add_rows, add_scaled, load, starts, store};
use super::matrix::par_shares;
use super::triangle::{Operand, Target};
use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::{Pairs, TRIANGLE_GROUP, side_of};

impl Pairs for Cpu {
    fn add_outer(&self, mut x: Matrix, first: &Matrix, second: &Matrix) -> Matrix {
        let (side, width) = (side_of(x.rows()), x.columns());
        assert!(first.shape() == (side, width) && second.shape() == (side, width));
        x.par_bands(side).enumerate().with_min_len(8).for_each(|(i, (_, line))| {
            let pairs = line.chunks_exact_mut(width).zip(second.values().chunks_exact(width));
            let first = first.row(i);
            dispatch!(self.level, simd => for (x, second) in pairs {
                for at in starts(width) {
                    accumulate(load(simd, first, at) + load(simd, second, at), x, at);
                }
            });
        });
        x
    }

    fn margins(&self, x: &Matrix) -> [Matrix; 2] {
        let (side, width) = (side_of(x.rows()), x.columns());
        let shares = par_shares(side, 16, |lines| {
            let (mut first, mut second) = (Matrix::zeros(side, width), Matrix::zeros(side, width));
            dispatch!(self.level, simd => for i in lines {
                let line = x.span(i * side..(i + 1) * side);
                add_rows(simd, &mut first.values_mut()[i * width..][..width], line);
                add_scaled(simd, second.values_mut(), 1.0, line);
            });
            (first, second)
        });
        let (firsts, seconds): (Vec<_>, Vec<_>) = shares.into_iter().unzip();
        [firsts, seconds].map(Matrix::sum)
    }

    fn symmetrise(&self, x: &Matrix) -> Matrix {
        let (side, width) = (side_of(x.rows()), x.columns());
        let mut y = Matrix::stale(x.rows(), width);
        y.par_bands(side).enumerate().with_min_len(8).for_each(|(i, (_, line))| {
            let x = x.values();
            dispatch!(self.level, simd => for j in 0..side {
                // A last vector may run into the next pair, which is written afterwards.
                for at in starts(width) {
                    let (here, there) = ((i * side + j) * width + at, (j * side + i) * width + at);
                    store((load(simd, x, here) + load(simd, x, there)) * 0.5, line, j * width + at);
                }
            });
        });
        y
    }

    fn triangle(&self, x: &Matrix) -> Matrix {
        assert!(x.columns().is_multiple_of(2 * TRIANGLE_GROUP));
        let groups = x.columns() / 2 / TRIANGLE_GROUP;
        let mut y = Matrix::stale(x.rows(), x.columns() / 2);
        for group in 0..groups {
            let (a, b) = (Operand::new(x, group), Operand::new(x, groups + group));
            self.mean_products(Target { map: &mut y, group }, a, b);
        }
        y
    }

    fn triangle_backward(&self, x: &Matrix, dy: &Matrix) -> Matrix {
        let groups = dy.columns() / TRIANGLE_GROUP;
        let mut dx = Matrix::stale(x.rows(), x.columns());
        for group in 0..groups {
            let (a, b) = (Operand::new(x, group), Operand::new(x, groups + group));
            let dy = Operand::new(dy, group);
            self.mean_products(Target { map: &mut dx, group }, dy, b.transposed());
            let target = Target { map: &mut dx, group: groups + group };
            self.mean_products(target, dy.transposed(), a.transposed());
        }
        dx
    }
}
