//! Ranked lists of residue pairs, and the number formatting that their millions of lines need.

use std::io::Write;

use ndarray::ArrayView2;

/// The pairs i < j of a square matrix, highest first. Ties keep the order of i, then j, and NaN
/// entries are left out.
pub fn pairs(scores: ArrayView2<f32>) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
    // The score's rank and the pair's place fit one integer, which sorts several times faster than
    // a comparison of floats with a tie-break.
    let length = scores.nrows();
    assert!(length <= 1 << 16, "a pair's place must fit 32 bits");
    let mut keys = Vec::with_capacity(length * length.saturating_sub(1) / 2);
    for (i, row) in scores.rows().into_iter().enumerate() {
        for (j, score) in row.iter().enumerate().skip(i + 1).filter(|(_, score)| !score.is_nan()) {
            let bits = score.to_bits();
            let descending = if score.is_sign_negative() { bits } else { !bits & (u32::MAX >> 1) };
            keys.push(u64::from(descending) << 32 | (i << 16 | j) as u64);
        }
    }
    keys.sort_unstable();
    keys.into_iter().map(|key| ((key >> 16 & 0xffff) as usize, (key & 0xffff) as usize))
}

/// Appends `value` with six decimals, or `NA` if it is NaN.
pub fn push_decimal(line: &mut Vec<u8>, value: f32) {
    const SCALE: u64 = 1_000_000;
    if value.is_nan() {
        return line.extend_from_slice(b"NA");
    }
    if value.abs() >= 1e9 {
        return write!(line, "{value:.6}").expect("a vector takes any bytes");
    }
    let mut rest = (f64::from(value.abs()) * SCALE as f64).round_ties_even() as u64;
    if value < 0.0 && rest > 0 {
        line.push(b'-');
    }
    let (mut digits, mut start) = ([b'.'; 17], 17);
    let point = digits.len() - 1 - SCALE.ilog10() as usize;
    while rest > 0 || start >= point {
        start -= 1;
        if start != point {
            digits[start] = b'0' + (rest % 10) as u8;
            rest /= 10;
        }
    }
    line.extend_from_slice(&digits[start..]);
}

#[cfg(test)]
mod tests {
    use ndarray::array;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn pairs_are_ranked_with_stable_ties_and_no_nan() {
        let nan = f32::NAN;
        let scores = array![[9., -2., 0.5, -1.], [0., 9., nan, 3.], [0., 0., 9., 0.5], [0.; 4]];
        let ranked: Vec<_> = pairs(scores.view()).collect();
        assert_eq!(ranked, [(1, 3), (0, 2), (2, 3), (0, 3), (0, 1)]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn decimals_match_the_standard_formatter(value in prop_oneof![-2f32..2., -2e9f32..2e9]) {
            let mut line = Vec::new();
            push_decimal(&mut line, value);
            let expected = format!("{value:.6}").replace("-0.000000", "0.000000");
            prop_assert_eq!(String::from_utf8(line).unwrap(), expected);
        }
    }
}
