//! The stages of plmDCA, on a seeded family of 4,000 proteins of 150 residues.
//!
//!     cargo bench -p coevo-benches --bench plmdca

#![allow(missing_docs, reason = "criterion's macro makes a public function")]

use criterion::{Criterion, criterion_group, criterion_main};
use ndarray::Array2;
use plmdca::{Alignment, Alphabet, Gaps, Plm, Weighting};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

/// Each row is an earlier one with a fifth of its residues drawn again, from a few per column.
fn family(rows: usize, columns: usize) -> Alignment {
    let mut random = SmallRng::seed_from_u64(1);
    let mut codes = Array2::ones((rows, columns));
    for row in 1..rows {
        let parent = random.random_range(0..row);
        for column in 0..columns {
            let drawn = (column + (21.0 * random.random::<f32>().powi(3)) as usize) % 21;
            codes[[row, column]] =
                if random.random_bool(0.2) { drawn as u8 } else { codes[[parent, column]] };
        }
    }
    Alignment::new(Alphabet::protein(), codes.view()).expect("the codes are the alphabet's")
}

fn stages(criterion: &mut Criterion) {
    let alignment = family(4000, 150);
    let ten_iterations = Plm::new().tolerance(0.0).max_iterations(10);
    let fit = Plm::new().fit(&alignment).expect("the family can be fitted");

    let mut group = criterion.benchmark_group("plmdca");
    group.sample_size(10);
    group.bench_function("weights", |b| b.iter(|| Weighting::default().weights(&alignment)));
    group.bench_function("ten iterations", |b| b.iter(|| ten_iterations.fit(&alignment)));
    group.bench_function("default fit", |b| b.iter(|| Plm::new().fit(&alignment)));
    group.bench_function("scores", |b| b.iter(|| fit.scores()));
    group.bench_function("pair frequencies", |b| {
        b.iter(|| alignment.pair_frequencies(&fit.weights, Gaps::State));
    });
    group.finish();
}

criterion_group!(benches, stages);
criterion_main!(benches);
