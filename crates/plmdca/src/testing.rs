//! What the unit tests share.

use fearless_simd::Level;
use ndarray::Array2;
use proptest::test_runner::{Config, RngSeed};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::{Alignment, Alphabet};

/// Property tests that run the same cases every time, and write no files.
pub fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Every instruction set that this processor can run.
pub fn levels() -> Vec<Level> {
    #[allow(unused_mut, reason = "only x86 has levels between these two")]
    let mut levels = vec![Level::new(), Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(Level::new().as_avx2().map(Level::Avx2));
    levels
}

/// Rows that descend from each other, each at its own rate of mutation.
pub fn family(seed: u64, rows: usize, columns: usize, symbols: usize) -> Alignment {
    let mut random = SmallRng::seed_from_u64(seed);
    let mut codes = Array2::zeros((rows, columns));
    for row in 0..rows {
        let (parent, rate) = (random.random_range(0..=row), random.random_range(0.0..0.6));
        for column in 0..columns {
            let mutates = parent == row || random.random_bool(rate);
            codes[[row, column]] = if mutates {
                random.random_range(0..symbols as u8)
            } else {
                codes[[parent, column]]
            };
        }
    }
    let symbols: String = ['-'].into_iter().chain('0'..='z').take(symbols).collect();
    Alignment::new(Alphabet::new(&symbols).unwrap(), codes.view()).unwrap()
}
