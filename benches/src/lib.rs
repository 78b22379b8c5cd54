//! What the benchmarks share.

use ndarray::Array2;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// A matrix of values between −1 and 1, the same in every run.
pub fn random(rows: usize, columns: usize) -> Array2<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64((rows * columns) as u64);
    Array2::from_shape_simple_fn((rows, columns), || rng.random_range(-1.0..1.0))
}
