//! Filters that slide along rows, pooled by their maximum.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::lanes::{load, splat, starts, store};
use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::Scan;

/// The positions whose responses are summed side by side, to hide the latency of each sum.
const TOGETHER: usize = 8;

impl Scan for Cpu {
    fn scan(&self, x: &Matrix, weight: &Matrix, bias: &Matrix) -> [Matrix; 2] {
        let ((height, length), (taps, filters)) = (x.shape(), weight.shape());
        assert!(taps % 2 == 1 && bias.shape() == (1, filters));
        let (mut y, mut positions) =
            (Matrix::stale(height, filters), Matrix::stale(height, filters));
        let rows = y.par_bands(1).zip(positions.par_bands(1)).with_min_len(16);
        rows.for_each(|((row, y), (_, positions))| {
            let mut padded = vec![0.0; length.next_multiple_of(TOGETHER) + taps];
            padded[taps / 2..][..length].copy_from_slice(x.span(row));
            // Each lane is a filter.
            dispatch!(self.level, simd => for at in starts(filters) {
                let (mut best, mut best_position) = (splat(simd, f32::MIN), splat(simd, 0.0));
                for first in (0..length).step_by(TOGETHER) {
                    let mut responses = [splat(simd, 0.0); TOGETHER];
                    let windows = padded[first..].windows(TOGETHER);
                    for (weights, window) in weight.values().chunks_exact(filters).zip(windows) {
                        let weights = load(simd, weights, at);
                        for (response, value) in responses.iter_mut().zip(window) {
                            *response = weights.mul_add(*value, *response);
                        }
                    }
                    for (position, response) in (first..length).zip(responses) {
                        let here = splat(simd, position as f32);
                        best_position = response.simd_gt(best).select(here, best_position);
                        best = best.max(response);
                    }
                }
                store(best + load(simd, bias.values(), at), y, at);
                store(best_position, positions, at);
            });
        });
        [y, positions]
    }

    fn scan_backward(
        &self,
        x: &Matrix,
        taps: usize,
        positions: &Matrix,
        dy: &Matrix,
    ) -> [Matrix; 2] {
        let filters = dy.columns();
        let (mut d_weight, mut d_bias) = (Matrix::zeros(taps, filters), Matrix::zeros(1, filters));
        let (weights, biases) = (d_weight.values_mut(), d_bias.values_mut());
        for row in 0..x.rows() {
            for (filter, (&position, dy)) in positions.row(row).iter().zip(dy.row(row)).enumerate()
            {
                biases[filter] += dy;
                for tap in 0..taps {
                    let seen = x.row(row).get((position as usize + tap).wrapping_sub(taps / 2));
                    weights[tap * filters + filter] += dy * seen.unwrap_or(&0.0);
                }
            }
        }
        [d_weight, d_bias]
    }
}
