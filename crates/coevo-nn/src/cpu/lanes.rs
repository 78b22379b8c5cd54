//! Sixteen floats at a time, on any instruction set.
//!
//! A loop goes `for at in starts(len)`, and [`load`] and [`store`] deal with a short last vector.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16, i32x16};

/// The floats in a vector.
pub const LANES: usize = 16;

/// Adding 1.5·2²³ rounds to a whole number and leaves it in the low bits.
pub const ROUND: f32 = 12_582_912.0;

/// One AVX-512 register, two of AVX2 or four of NEON.
pub type Vector<S> = f32x16<S>;

/// The best instruction set that this processor has and this build may use.
pub fn level() -> Level {
    let level = Level::new();
    #[cfg(all(target_arch = "x86_64", not(feature = "avx512")))]
    let level = level.as_avx2().map_or(level, Level::Avx2);
    level
}

/// Where each vector of `len` values starts.
#[inline(always)]
pub fn starts(len: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(LANES)).map(|vector| vector * LANES)
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Vector<S> {
    Vector::splat(simd, value)
}

/// The values from `at` on, with zeros past the end.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> Vector<S> {
    load_or(simd, values, at, 0.0)
}

/// The values from `at` on, with `filler` past the end.
#[inline(always)]
pub fn load_or<S: Simd>(simd: S, values: &[f32], at: usize, filler: f32) -> Vector<S> {
    match values[at..].first_chunk() {
        Some(whole) => Vector::load_array_ref(simd, whole),
        None => Vector::load_array(simd, padded(&values[at..], filler)),
    }
}

#[cold]
fn padded(rest: &[f32], filler: f32) -> [f32; LANES] {
    let mut whole = [filler; LANES];
    whole[..rest.len()].copy_from_slice(rest);
    whole
}

/// Writes as many lanes as fit from `at` on.
#[inline(always)]
pub fn store<S: Simd>(vector: Vector<S>, values: &mut [f32], at: usize) {
    match values[at..].first_chunk_mut() {
        Some(whole) => vector.store_array(whole),
        None => store_rest(vector.to_array(), &mut values[at..]),
    }
}

#[cold]
fn store_rest(whole: [f32; LANES], rest: &mut [f32]) {
    rest.copy_from_slice(&whole[..rest.len()]);
}

/// Adds as many lanes as fit from `at` on.
#[inline(always)]
pub fn accumulate<S: Simd>(vector: Vector<S>, values: &mut [f32], at: usize) {
    store(load(vector.simd, values, at) + vector, values, at);
}

/// `y += factor·x`.
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, y: &mut [f32], factor: f32, x: &[f32]) {
    for at in starts(y.len()) {
        store(load(simd, x, at).mul_add(factor, load(simd, y, at)), y, at);
    }
}

/// `y *= factor`.
#[inline(always)]
pub fn scale<S: Simd>(simd: S, y: &mut [f32], factor: f32) {
    for at in starts(y.len()) {
        store(load(simd, y, at) * factor, y, at);
    }
}

/// Adds every row of `rows` to `sums`, which is as long as one.
#[inline(always)]
pub fn add_rows<S: Simd>(simd: S, sums: &mut [f32], rows: &[f32]) {
    for at in starts(sums.len()) {
        let mut sum = splat(simd, 0.0);
        for row in rows.chunks_exact(sums.len()) {
            sum += load(simd, row, at);
        }
        accumulate(sum, sums, at);
    }
}

#[inline(always)]
pub fn sum<S: Simd>(simd: S, x: &[f32]) -> f32 {
    let mut sum = splat(simd, 0.0);
    for at in starts(x.len()) {
        sum += load(simd, x, at);
    }
    sum.reduce_sum()
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, x: &[f32], y: &[f32]) -> f32 {
    let mut sum = splat(simd, 0.0);
    for at in starts(x.len()) {
        sum = load(simd, x, at).mul_add(load(simd, y, at), sum);
    }
    sum.reduce_sum()
}

#[inline(always)]
pub fn largest<S: Simd>(simd: S, x: &[f32]) -> f32 {
    let mut largest = splat(simd, f32::MIN);
    for at in starts(x.len()) {
        largest = largest.max(load_or(simd, x, at, f32::MIN));
    }
    largest.reduce_max()
}

/// Replaces `x` by `exp(x − max x)`, and returns the sum of that.
#[inline(always)]
pub fn exponentiate<S: Simd>(simd: S, x: &mut [f32]) -> f32 {
    let largest = largest(simd, x);
    let mut sum = splat(simd, 0.0);
    for at in starts(x.len()) {
        let power = exp(load_or(simd, x, at, f32::MIN) - largest);
        store(power, x, at);
        sum += power;
    }
    sum.reduce_sum()
}

#[inline(always)]
pub fn softmax<S: Simd>(simd: S, x: &mut [f32]) {
    let sum = exponentiate(simd, x);
    scale(simd, x, 1.0 / sum);
}

/// `x` where `sign` is positive, and `slope·x` elsewhere.
#[inline(always)]
pub fn leak<S: Simd>(x: Vector<S>, sign: Vector<S>, slope: f32) -> Vector<S> {
    sign.simd_gt(0.0).select(x, x * slope)
}

/// The polynomial with these coefficients, the highest first.
#[inline(always)]
fn horner<S: Simd, const N: usize>(x: Vector<S>, coefficients: [f32; N]) -> Vector<S> {
    let mut y = splat(x.simd, coefficients[0]);
    for coefficient in &coefficients[1..] {
        y = y.mul_add(x, *coefficient);
    }
    y
}

/// `eˣ`, with `x` held to ±60: smaller results would make products subnormal, which is slow.
#[inline(always)]
pub fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    const LN_2: (f32, f32) = (0.693_359_4, -2.121_944_4e-4);
    let x = x.max(-60.0).min(60.0);
    let rounded = x.mul_add(std::f32::consts::LOG2_E, ROUND);
    let power = rounded - ROUND;
    let rest = power.mul_add(-LN_2.1, power.mul_add(-LN_2.0, x));
    let series = horner(rest, [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]);
    (series.bitcast::<i32x16<S>>() + (rounded.bitcast::<i32x16<S>>() << 23)).bitcast()
}

/// The natural logarithm of a positive, normal number.
#[inline(always)]
pub fn ln<S: Simd>(x: Vector<S>) -> Vector<S> {
    // x = 2ⁿ·m with m in [√½, √2), and ln m = 2·artanh((m − 1)/(m + 1)).
    let bits: i32x16<S> = x.bitcast();
    let power = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
    let m: Vector<S> = (bits - (power << 23)).bitcast();
    let s = (m - 1.0) / (m + 1.0);
    let series = s * horner(s * s, [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    power.to_float::<Vector<S>>().mul_add(std::f32::consts::LN_2, series)
}

#[inline(always)]
pub fn sigmoid<S: Simd>(x: Vector<S>) -> Vector<S> {
    splat(x.simd, 1.0) / (exp(-x) + 1.0)
}

/// `x·Φ(x)`, with the normal tail from formula 7.1.26 of Abramowitz and Stegun (error 1.5e-7).
#[inline(always)]
pub fn gelu<S: Simd>(x: Vector<S>) -> Vector<S> {
    let t =
        splat(x.simd, 1.0) / x.abs().mul_add(0.327_591_1 * std::f32::consts::FRAC_1_SQRT_2, 1.0);
    let series = t * horner(t, [1.061_405_4, -1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6]);
    let twice_tail = series * exp(x * x * -0.5);
    (x.abs() * -0.5).mul_add(twice_tail, x.max(0.0))
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;

    #[test]
    fn functions_agree_with_the_standard_library() {
        for step in -2000..2000 {
            let x = step as f32 / 40.0;
            let (power, logarithm) =
                dispatch!(level(), simd => (exp(splat(simd, x))[0], ln(splat(simd, x.exp()))[0]));
            assert!((power / x.exp() - 1.0).abs() < 4e-7, "exp({x}) = {power}");
            assert!((logarithm - x).abs() < 3e-7 * x.abs().max(1.0), "ln(exp({x})) = {logarithm}");
        }
    }

    #[test]
    fn gelu_matches_tabulated_values() {
        let table = [(-3.0, -0.004_049_694), (-1.0, -0.158_655_26), (0.0, 0.0), (2.0, 1.954_499_7)];
        for (x, expected) in table {
            let found = dispatch!(level(), simd => gelu(splat(simd, x))[0]);
            assert!((found - expected).abs() < 5e-7, "gelu({x}) = {found}");
        }
    }
}
