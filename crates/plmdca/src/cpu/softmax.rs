//! From logits to the loss and its gradient.

use std::f32::consts::{LN_2, LOG2_E};

use fearless_simd::{f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;

use super::batch::{Batch, GROUP, MISSING};
use super::layout::Layout;
use super::line::{LANES, Line, load_transposed, store_quarter, transpose};

/// Replaces the logits of a tile's sites, which still lack `bias`, by the gradient of the weighted
/// negative log-likelihood, and returns that likelihood.
///
/// Sixteen rows are transposed at a time, so that sums over states need no shuffling and any
/// alphabet takes the same path.
#[simd]
pub fn residuals<S: Simd>(
    simd: S,
    layout: Layout,
    tile: usize,
    batch: &Batch,
    bias: &Line,
    logits: &mut [Line],
) -> f64 {
    let zero = f32x16::splat(simd, 0.0);
    let mut loss = 0.0;
    let groups = logits.as_chunks_mut::<GROUP>().0.iter_mut().zip(&batch.weights);
    for (group, (lines, weights)) in groups.enumerate() {
        let mut quarters = [[zero; 16]; LANES / 16];
        for (at, quarter) in quarters.iter_mut().enumerate() {
            *quarter = load_transposed(simd, lines, at);
        }
        let mut losses = zero;
        for (site, lanes) in layout.sites_of(tile) {
            let seen = &batch.states[site * batch.weights.len() + group];
            let seen = i32x16::from_fn(simd, |at| seen[at].into());
            let weights = f32x16::load_array_ref(simd, weights);
            let weights = seen.simd_eq(i32::from(MISSING)).select(zero, weights);
            let values = &mut quarters.as_flattened_mut()[lanes.clone()];
            losses += site_residuals(values, &bias.0[lanes], seen, weights);
        }
        loss += f64::from(losses.reduce_sum());
        for (at, quarter) in quarters.iter().enumerate() {
            store_quarter(transpose(*quarter), lines, at);
        }
    }
    loss
}

/// The same for one site, with one vector for each state and one lane for each row.
#[inline(always)]
fn site_residuals<S: Simd>(
    values: &mut [f32x16<S>],
    bias: &[f32],
    seen: i32x16<S>,
    weights: f32x16<S>,
) -> f32x16<S> {
    let zero = f32x16::splat(seen.simd, 0.0);
    let (mut highest, mut observed, mut total) = (zero + f32::MIN, zero, zero);
    for (state, (value, &bias)) in (0..).zip(values.iter_mut().zip(bias)) {
        *value += bias;
        highest = highest.max(*value);
        observed = seen.simd_eq(state).select(*value, observed);
    }
    for value in values.iter_mut() {
        *value = exp(*value - highest);
        total += *value;
    }
    let share = weights / total;
    for (state, value) in (0..).zip(values.iter_mut()) {
        *value = value.mul_sub(share, seen.simd_eq(state).select(weights, zero));
    }
    weights * (ln(total) + (highest - observed))
}

/// eˣ for x ≤ 0. It stops at 2⁻⁶⁰, which keeps later sums clear of slow subnormal numbers.
#[inline(always)]
fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    /// Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    /// The Taylor series of 2ˣ, highest power first.
    const SERIES: [f32; 7] =
        [1.540_353e-4, 1.333_355_8e-3, 9.618_129e-3, 5.550_411e-2, 0.240_226_5, LN_2, 1.0];
    let power = (x * LOG2_E).max(-60.0);
    let rounded = power + ROUNDER;
    let fraction = polynomial(power - (rounded - ROUNDER), SERIES);
    (fraction.to_bits() + (rounded.to_bits() << 23)).bitcast()
}

/// ln x for a normal, positive x, from the series of artanh around the nearest power of two.
#[inline(always)]
fn ln<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let bits: i32x16<S> = x.bitcast();
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa: f32x16<S> = (bits - (exponent << 23)).bitcast();
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial(ratio * ratio, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    exponent.to_float::<f32x16<S>>().mul_add(LN_2, ratio * series)
}

#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: f32x16<S>, coefficients: [f32; N]) -> f32x16<S> {
    let mut sum = f32x16::splat(x.simd, coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn exp_and_ln_are_accurate() {
        for step in 0..4000 {
            let x = step as f32 / 100.0;
            let (e, l) = dispatch!(Level::new(), simd => {
                (exp(f32x16::splat(simd, -x))[0], ln(f32x16::splat(simd, 1.0 + x))[0])
            });
            assert!((e / (-x).exp() - 1.0).abs() < 3e-7 * (1.0 + x), "exp(-{x}) = {e}");
            assert!((l - (1.0 + x).ln()).abs() < 5e-7, "ln(1 + {x}) = {l}");
        }
    }
}
