//! Numbers and weights as text, for all the commands that fit a Potts model.

use std::io::{self, Write};

use coevo_io::Source;

/// Parses a flag's value that must lie between 0 and 1.
pub fn parse_fraction(text: &str) -> Result<f64, &'static str> {
    let fraction = text.parse().ok().filter(|fraction| (0.0..=1.0).contains(fraction));
    fraction.ok_or("expected a fraction between 0 and 1, such as 0.8")
}

/// Parses a number of bytes, such as `500M` or `1.5GB`.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let base: f64 = if unit.ends_with("IB") { 1024.0 } else { 1000.0 };
    let power =
        ["", "K", "M", "G", "T"].iter().position(|&own| own == unit.trim_end_matches(['I', 'B']));
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number > 0.0 => Ok((number * base.powi(power as i32)) as u64),
        _ => Err("expected a size such as 500M or 8G"),
    }
}

/// C's `%.*e`, whose exponent has a sign and at least two digits.
pub fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    let Some((mantissa, exponent)) = text.split_once('e') else { return text };
    let (sign, digits) = exponent.strip_prefix('-').map_or(('+', exponent), |digits| ('-', digits));
    format!("{mantissa}e{sign}{digits:0>2}")
}

/// Reads numbers that are split by white space.
pub fn read_weights(mut source: Source) -> coevo_io::Result<Vec<f64>> {
    let mut weights = Vec::new();
    while source.advance()? {
        for word in source.words() {
            let weight: f64 = source.parse(word, "a weight")?;
            if !(weight.is_finite() && weight >= 0.0) {
                return Err(source.error(format!("a weight cannot be {weight}")));
            }
            weights.push(weight);
        }
    }
    Ok(weights)
}

/// Writes one weight a line, as plmc does.
pub fn write_weights(writer: &mut dyn Write, weights: &[f64]) -> io::Result<()> {
    weights.iter().try_for_each(|&weight| match weight {
        0.0 => writeln!(writer, "0.0"),
        _ => writeln!(writer, "{}", scientific(weight, 16)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_have_decimal_or_binary_units() {
        let sizes =
            ["512", "1.5k", "8G", "2 GiB", "3MB", "G", "-1G", "4X"].map(|x| parse_size(x).ok());
        let good = [512, 1500, 8_000_000_000, 2 << 30, 3_000_000].map(Some);
        assert_eq!((&sizes[..5], &sizes[5..]), (&good[..], &[None; 3][..]));
    }

    #[test]
    fn exponents_look_as_in_c() {
        let texts = [0.0, -0.5, 1234.0, 1e-120].map(|value| scientific(value, 2));
        assert_eq!(texts, ["0.00e+00", "-5.00e-01", "1.23e+03", "1.00e-120"]);
    }
}
