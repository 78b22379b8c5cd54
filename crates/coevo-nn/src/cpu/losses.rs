//! Softmax and the losses.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::lanes::{
    LANES, exp, exponentiate, ln, load, scale, sigmoid, softmax, splat, starts, store,
};
use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::{Class, Losses};

impl Losses for Cpu {
    fn softmax(&self, mut logits: Matrix) -> Matrix {
        let width = logits.columns();
        logits.par_pieces().for_each(|(_, rows)| {
            let mut padded = Padded::new(rows, width);
            dispatch!(self.level, simd => for row in padded.rows() {
                softmax(simd, row);
            });
            padded.copy_to(rows);
        });
        logits
    }

    fn cross_entropy(&self, logits: &Matrix, classes: &[Class]) -> (f32, Matrix) {
        let (height, width) = logits.shape();
        assert_eq!(classes.len(), height);
        let mut gradient = Matrix::stale(height, width);
        let losses = gradient.par_pieces().map(|(rows, gradient)| {
            let mut padded = Padded::new(logits.span(rows.clone()), width);
            let mut loss = 0.0;
            dispatch!(self.level, simd => for (row, class) in padded.rows().zip(&classes[rows]) {
                let sum = exponentiate(simd, row);
                loss -= f64::from(class.weight * (row[usize::from(class.index)] / sum).ln());
                scale(simd, row, class.weight / sum);
                row[usize::from(class.index)] -= class.weight;
            });
            padded.copy_to(gradient);
            loss
        });
        (losses.collect::<Vec<f64>>().iter().sum::<f64>() as f32, gradient)
    }

    fn logistic_loss(
        &self,
        logits: &Matrix,
        yes: ArrayView2<f32>,
        no: ArrayView2<f32>,
    ) -> (f32, Matrix) {
        assert!(yes.dim() == logits.shape() && no.dim() == logits.shape());
        let (mut gradient, no) = (Matrix::from(yes), Matrix::from(no));
        let (logits, values) = (logits.values(), gradient.values_mut());
        let loss = dispatch!(self.level, simd => {
            let mut loss = splat(simd, 0.0);
            for at in starts(logits.len()) {
                let (x, yes) = (load(simd, logits, at), load(simd, values, at));
                let both = yes + load(simd, no.values(), at);
                let softplus = x.max(0.0) + ln(exp(-x.abs()) + 1.0);
                loss += both * softplus - yes * x;
                store(both * sigmoid(x) - yes, values, at);
            }
            loss.reduce_sum()
        });
        (loss, gradient)
    }
}

/// Rows of logits, each filled up to whole vectors with classes that never win.
struct Padded {
    values: Matrix,
    width: usize,
}

impl Padded {
    fn new(rows: &[f32], width: usize) -> Self {
        let values = Matrix::stale(rows.len() / width, width.next_multiple_of(LANES));
        let mut padded = Self { values, width };
        padded.values.values_mut().fill(f32::MIN);
        for (target, row) in padded.rows().zip(rows.chunks_exact(width)) {
            target[..width].copy_from_slice(row);
        }
        padded
    }

    fn rows(&mut self) -> std::slice::ChunksExactMut<'_, f32> {
        let stride = self.values.columns();
        self.values.values_mut().chunks_exact_mut(stride)
    }

    fn copy_to(mut self, rows: &mut [f32]) {
        let width = self.width;
        for (row, source) in rows.chunks_exact_mut(width).zip(self.rows()) {
            row.copy_from_slice(&source[..width]);
        }
    }
}
