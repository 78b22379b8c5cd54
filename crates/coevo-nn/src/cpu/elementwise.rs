//! Kernels on each value alone.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::lanes::{dot, leak, load, sigmoid, splat, starts, store};
use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::{AdamStep, Elementwise};

/// Overwrites the matrix `$x` with an expression in a vector of it and the matching one of `$y`.
macro_rules! update {
    ($cpu:expr, $x:ident, $y:ident => $value:expr) => {{
        assert_eq!($x.shape(), $y.shape());
        $x.par_pieces().for_each(|(rows, values)| {
            let others = $y.span(rows);
            dispatch!($cpu.level, simd => for at in starts(values.len()) {
                let ($x, $y) = (load(simd, values, at), load(simd, others, at));
                store($value, values, at);
            });
        });
        $x
    }};
}

impl Elementwise for Cpu {
    fn combine(&self, a: f32, mut x: Matrix, b: f32, y: &Matrix) -> Matrix {
        update!(self, x, y => x.mul_add(a, y * b))
    }

    fn multiply(&self, mut x: Matrix, y: &Matrix) -> Matrix {
        update!(self, x, y => x * y)
    }

    fn leak(&self, mut x: Matrix, sign: Option<&Matrix>, slope: f32) -> Matrix {
        if let Some(sign) = sign {
            return update!(self, x, sign => leak(x, sign, slope));
        }
        x.par_pieces().for_each(|(_, values)| {
            dispatch!(self.level, simd => for at in starts(values.len()) {
                let x = load(simd, values, at);
                store(leak(x, x, slope), values, at);
            });
        });
        x
    }

    fn gate(&self, x: &Matrix) -> Matrix {
        assert!(x.columns().is_multiple_of(2));
        let half = x.columns() / 2;
        let mut y = Matrix::stale(x.rows(), half);
        y.par_pieces().for_each(|(rows, y)| {
            dispatch!(self.level, simd => {
                for (y, x) in y.chunks_exact_mut(half).zip(x.span(rows).chunks_exact(2 * half)) {
                    let (values, gates) = x.split_at(half);
                    for at in starts(half) {
                        store(load(simd, values, at) * sigmoid(load(simd, gates, at)), y, at);
                    }
                }
            });
        });
        y
    }

    fn gate_backward(&self, x: &Matrix, dy: &Matrix) -> Matrix {
        let half = dy.columns();
        let mut dx = Matrix::stale(x.rows(), 2 * half);
        dx.par_pieces().for_each(|(rows, dx)| {
            dispatch!(self.level, simd => for (row, dx) in rows.zip(dx.chunks_exact_mut(2 * half)) {
                let ((values, gates), dy) = (x.row(row).split_at(half), dy.row(row));
                let (d_values, d_gates) = dx.split_at_mut(half);
                for at in starts(half) {
                    let open = sigmoid(load(simd, gates, at));
                    let passed = load(simd, dy, at) * open;
                    store(passed, d_values, at);
                    store(passed * load(simd, values, at) * (-open + 1.0), d_gates, at);
                }
            });
        });
        dx
    }

    fn square_sum(&self, all: &[&Matrix]) -> f32 {
        all.iter().map(|x| dispatch!(self.level, simd => dot(simd, x.values(), x.values()))).sum()
    }

    fn adam(
        &self,
        value: &mut Matrix,
        moments: &mut [Matrix; 2],
        gradient: &Matrix,
        step: AdamStep,
    ) {
        assert_eq!(value.shape(), gradient.shape());
        let AdamStep { rate, decays, gradient_scale, keep } = step;
        let [means, squares] = moments;
        let pieces = (value.par_pieces(), means.par_pieces(), squares.par_pieces());
        pieces.into_par_iter().for_each(|((rows, values), (_, means), (_, squares))| {
            let gradient = gradient.span(rows);
            dispatch!(self.level, simd => for at in starts(values.len()) {
                let g = load(simd, gradient, at) * gradient_scale;
                let mean = (load(simd, means, at) - g).mul_add(decays.0, g);
                let square = (load(simd, squares, at) - g * g).mul_add(decays.1, g * g);
                let update = mean / (square.sqrt() + AdamStep::EPSILON) * splat(simd, -rate);
                store(mean, means, at);
                store(square, squares, at);
                store(load(simd, values, at).mul_add(keep, update), values, at);
            });
        });
    }
}
