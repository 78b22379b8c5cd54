//! Global attention, one item at a time. The hidden layer of a pair is the same for `(i, j)` and
//! `(j, i)`, so it is computed for `j ≤ i` only, and again in the backward pass instead of kept.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use ndarray::s;
use rayon::prelude::*;

use super::lanes::{
    accumulate, add_rows, add_scaled, dot, leak, load, softmax, splat, starts, store,
};
use super::matrix::PARTIAL_SUMS;
use super::product::{Left, Panels, Write};
use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::{
    Attended, AttentionGradients, AttentionInputs, Dense, GlobalAttention, Transposed,
};

/// For one item `i`, the products `hᵢ ⊙ hⱼ` and the hidden layer before its activation.
struct Hidden {
    products: Matrix,
    layer: Matrix,
}

impl Hidden {
    fn new(items: &Matrix) -> Self {
        let (count, width) = items.shape();
        Self { products: Matrix::stale(count, width), layer: Matrix::stale(count, width) }
    }

    /// Fills rows `0..=i`.
    fn compute(&mut self, cpu: &Cpu, items: &Matrix, weight: &Panels, i: usize) {
        let (width, own) = (items.columns(), items.row(i));
        let rows = self.products.values_mut().chunks_exact_mut(width);
        dispatch!(cpu.level, simd => {
            for (product, other) in rows.zip(items.span(0..i + 1).chunks_exact(width)) {
                for at in starts(width) {
                    store(load(simd, own, at) * load(simd, other, at), product, at);
                }
            }
        });
        let left = Left::new(cpu.format, self.products.band(0..i + 1));
        let out = self.layer.view_mut().slice_move(s![..=i, ..]);
        cpu.format.multiply(out, &[left.view()], weight, Write::Replace);
    }
}

impl GlobalAttention for Cpu {
    fn global_attention(
        &self,
        inputs: &AttentionInputs<Matrix>,
        prior: &Matrix,
        slope: f32,
    ) -> Attended<Matrix> {
        let (items, readout) = (&inputs.items, inputs.pair_readout.values());
        let (count, width) = items.shape();
        assert!(prior.shape() == (count, count) && inputs.key_scores.shape() == (count, 1));
        assert!(inputs.pair_weight.shape() == (width, width) && readout.len() == width);
        let weight = Panels::new(self.format, inputs.pair_weight.view());

        let mut lower = Matrix::stale(count, count);
        lower.par_bands(8).for_each(|(rows, scores)| {
            let mut hidden = Hidden::new(items);
            for (i, scores) in rows.zip(scores.chunks_exact_mut(count)) {
                hidden.compute(self, items, &weight, i);
                let layers = hidden.layer.span(0..i + 1).chunks_exact(width);
                dispatch!(self.level, simd => for (score, layer) in scores.iter_mut().zip(layers) {
                    let mut sum = splat(simd, 0.0);
                    for at in starts(width) {
                        let z = load(simd, layer, at);
                        sum = leak(z, z, slope).mul_add(load(simd, readout, at), sum);
                    }
                    *score = sum.reduce_sum();
                });
            }
        });

        let mut weights = Matrix::stale(count, count);
        weights.par_bands(1).enumerate().with_min_len(16).for_each(|(i, (_, scores))| {
            let (lower, keys) = (lower.values(), inputs.key_scores.values());
            for (j, score) in scores.iter_mut().enumerate() {
                *score = lower[i.max(j) * count + i.min(j)] + keys[j];
            }
            dispatch!(self.level, simd => {
                add_scaled(simd, scores, inputs.prior_readout.values()[0], prior.row(i));
                softmax(simd, scores);
            });
        });
        Attended { output: self.product(&weights, items, Transposed::Neither), weights }
    }

    fn global_attention_backward(
        &self,
        inputs: &AttentionInputs<Matrix>,
        prior: &Matrix,
        slope: f32,
        weights: &Matrix,
        dy: &Matrix,
    ) -> AttentionGradients<Matrix> {
        let count = inputs.items.rows();
        let mut d_scores = self.product(dy, &inputs.items, Transposed::Right);
        d_scores.par_bands(1).with_min_len(16).for_each(|(row, d)| {
            let weights = weights.span(row);
            dispatch!(self.level, simd => {
                let mean = dot(simd, weights, d);
                for at in starts(count) {
                    store((load(simd, d, at) - mean) * load(simd, weights, at), d, at);
                }
            });
        });
        let (mut key_scores, mut prior_readout) = (Matrix::zeros(count, 1), Matrix::stale(1, 1));
        dispatch!(self.level, simd => {
            add_rows(simd, key_scores.values_mut(), d_scores.values());
            prior_readout.values_mut()[0] = dot(simd, d_scores.values(), prior.values());
        });

        // Shares take items in turn, since an item's work grows with its number.
        let shares: Vec<_> = (0..PARTIAL_SUMS.min(count))
            .into_par_iter()
            .map(|first| {
                self.pair_gradients(inputs, slope, &d_scores, (first..count).step_by(PARTIAL_SUMS))
            })
            .collect();
        let total = |part: usize| Matrix::sum(shares.iter().map(|share| share[part].clone()));
        let items = Matrix::sum([self.product(weights, dy, Transposed::Left), total(0)]);
        AttentionInputs {
            items,
            key_scores,
            pair_weight: total(1),
            pair_readout: total(2),
            prior_readout,
        }
    }
}

impl Cpu {
    /// The gradients of the items, the pair weight and its readout, from the pairs `j ≤ i` of the
    /// `chosen` items `i`.
    fn pair_gradients(
        &self,
        inputs: &AttentionInputs<Matrix>,
        slope: f32,
        d_scores: &Matrix,
        chosen: impl Iterator<Item = usize>,
    ) -> [Matrix; 3] {
        let (items, readout, format) = (&inputs.items, inputs.pair_readout.values(), self.format);
        let (count, width) = items.shape();
        let weight = Panels::new(format, inputs.pair_weight.view());
        let transposed = Panels::new(format, inputs.pair_weight.view().t());
        let mut gradients =
            [(count, width), (width, width), (width, 1)].map(|(r, c)| Matrix::zeros(r, c));
        let [d_items, d_weight, d_readout] = &mut gradients;
        let (d_items, d_readout) = (d_items.values_mut(), d_readout.values_mut());
        let (mut hidden, d_scores) = (Hidden::new(items), d_scores.values());

        for i in chosen {
            hidden.compute(self, items, &weight, i);
            let layers = hidden.layer.values_mut().chunks_exact_mut(width);
            dispatch!(self.level, simd => for (j, layer) in (0..=i).zip(layers) {
                let d_score = d_scores[i * count + j] + if j < i { d_scores[j * count + i] } else { 0.0 };
                for at in starts(width) {
                    let z = load(simd, layer, at);
                    let passed = leak(splat(simd, d_score), z, slope);
                    accumulate(passed * z, d_readout, at);
                    store(passed * load(simd, readout, at), layer, at);
                }
            });

            let d_layer = hidden.layer.band(0..i + 1);
            format.product(
                d_weight.view_mut(),
                hidden.products.band(0..i + 1).t(),
                d_layer,
                Write::Add,
            );
            let d_products = hidden.products.view_mut().slice_move(s![..=i, ..]);
            format.multiply(
                d_products,
                &[Left::new(format, d_layer).view()],
                &transposed,
                Write::Replace,
            );

            dispatch!(self.level, simd => for at in starts(width) {
                let (own, mut d_own) = (load(simd, items.row(i), at), splat(simd, 0.0));
                let others = items.values().chunks_exact(width).zip(d_items.chunks_exact_mut(width));
                for (d, (other, d_other)) in hidden.products.span(0..i + 1).chunks_exact(width).zip(others) {
                    let d = load(simd, d, at);
                    d_own = d.mul_add(load(simd, other, at), d_own);
                    accumulate(d * own, d_other, at);
                }
                accumulate(d_own, &mut d_items[i * width..][..width], at);
            });
        }
        gradients
    }
}
