//! What the benchmarks share.

pub mod kernels;

use std::hint::black_box;
use std::time::Instant;

use coevo_nn::Precision;
use ndarray::Array2;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// A matrix of values between −1 and 1, the same in every run.
pub fn random(rows: usize, columns: usize) -> Array2<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64((rows * columns) as u64);
    Array2::from_shape_simple_fn((rows, columns), || rng.random_range(-1.0..1.0))
}

/// The precision of this name, or the default.
pub fn precision(name: &str) -> Precision {
    match name {
        "f32" => Precision::F32,
        "bf16" => Precision::Bf16,
        _ => Precision::default(),
    }
}

/// The median time of so many `runs`, after one that is not counted. They run on a thread of
/// rayon's pool, as the `coevo` command does.
pub fn median_seconds<T>(runs: usize, mut work: impl FnMut() -> T + Send) -> f64 {
    let time = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    };
    let mut times: Vec<_> = rayon::scope(|_| (0..=runs).map(time).collect());
    median(times.split_off(1))
}

/// The middle one of some values, or the greater of the middle two.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
