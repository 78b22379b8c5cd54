//! Whole fits, through the public interface.

use std::ops::ControlFlow;

use ndarray::{Array2, Array3};
use plmdca::{Alignment, Alphabet, Error, Gaps, Model, Outcome, Plm, Progress, Weighting, pairs};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

const SITES: usize = 23;
/// Sites 2, 9 and 17 form a chain, so 2 and 17 are correlated without being coupled.
const PLANTED: [(usize, usize); 6] = [(0, 22), (2, 9), (4, 5), (7, 20), (9, 17), (11, 14)];

/// Gibbs samples of a Potts model in which only the planted pairs are coupled.
fn sample(alphabet: Alphabet, rows: usize) -> Alignment {
    let (mut random, states) = (SmallRng::seed_from_u64(5), alphabet.symbols().len());
    let fields = Array2::from_shape_simple_fn((SITES, states), || random.random_range(-0.5..0.5));
    let mut couplings = Array3::zeros((pairs(SITES).count(), states, states));
    for (at, _) in pairs(SITES).enumerate().filter(|(_, pair)| PLANTED.contains(pair)) {
        (0..states).for_each(|a| couplings[[at, a, (a + at) % states]] = 2.5);
    }
    let model = Model::new(alphabet.symbols(), fields, couplings).unwrap();
    let mut sequence = [0; SITES];
    let mut codes = Array2::zeros((rows, SITES));
    for mut row in codes.outer_iter_mut() {
        for i in (0..5).flat_map(|_sweep| 0..SITES) {
            let mut logits = model.fields().row(i).to_owned();
            for j in (0..SITES).filter(|&j| PLANTED.contains(&(i.min(j), i.max(j)))) {
                logits += &model.coupling(i, j).column(sequence[j]);
            }
            // Gumbel noise makes the largest logit a draw from their softmax.
            logits.mapv_inplace(|logit| logit - (-random.random::<f32>().ln()).ln());
            sequence[i] = (0..states).max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap();
            row[i] = sequence[i] as u8;
        }
    }
    Alignment::new(alphabet, codes.view()).unwrap()
}

fn best_pairs(scores: &Array2<f32>) -> Vec<(usize, usize)> {
    let mut ranked: Vec<_> = pairs(SITES).collect();
    ranked.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    ranked.truncate(PLANTED.len());
    ranked.sort_unstable();
    ranked
}

#[test]
fn planted_pairs_are_recovered() {
    for alphabet in [Alphabet::protein(), Alphabet::rna()] {
        let alignment = sample(alphabet, 1000);
        for plm in [Plm::new(), Plm::new().gaps(Gaps::Ignore), Plm::new().group_penalty(10.0)] {
            let fit = plm.fit(&alignment).unwrap();
            assert_eq!(fit.outcome, Outcome::Converged);
            assert_eq!(best_pairs(&fit.scores()), PLANTED, "{plm:?}");
        }
    }
}

#[cfg(feature = "lapack")]
#[test]
fn mean_field_recovers_them_and_is_self_consistent() {
    let (alignment, weights) = (sample(Alphabet::rna(), 1000), [1.0; 1000]);
    let model = plmdca::MeanField::new().fit(&alignment, &weights).unwrap();
    assert_eq!(best_pairs(&model.scores(Gaps::State)), PLANTED);

    let means = alignment.frequencies(&weights, Gaps::State).unwrap() * 0.5 + 0.1;
    let others = (1..SITES).map(|j| model.coupling(0, j).dot(&means.row(j)));
    let odds = others.fold(model.fields().row(0).to_owned(), |sum, term| sum + term).exp();
    assert!((&odds / odds.sum() - means.row(0)).iter().all(|error| error.abs() < 1e-4));
}

#[test]
fn the_result_does_not_depend_on_the_threads() {
    let alignment = sample(Alphabet::protein(), 2100);
    let [one, two, seven] = [1, 2, 7].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Plm::new().fit(&alignment)).unwrap().model
    });
    assert!(one == two && one == seven);
}

#[test]
fn a_deep_alignment_of_fragments_takes_few_evaluations() {
    let (mut random, whole) = (SmallRng::seed_from_u64(1), sample(Alphabet::protein(), 400));
    let mut codes = Array2::zeros((20_000, SITES));
    for (at, mut row) in codes.outer_iter_mut().enumerate() {
        for site in random.random_range(0..8)..SITES - random.random_range(0..8) {
            let donor =
                if random.random_bool(0.3) { random.random_range(0..400) } else { at % 400 };
            row[site] = whole.row(donor)[site];
        }
    }
    let fit = Plm::new().fit(&Alignment::new(Alphabet::protein(), codes.view()).unwrap()).unwrap();
    assert!(fit.outcome == Outcome::Converged && fit.last.evaluations < 30, "{:?}", fit.last);
}

#[test]
fn a_doubled_weight_is_a_repeated_row() {
    let alignment = sample(Alphabet::rna(), 40);
    let (rows, columns) = (Vec::from_iter((0..40).chain(0..10)), Vec::from_iter(0..SITES));
    let fit = |weighting, of: &Alignment| Plm::new().tolerance(0.0).weighting(weighting).fit(of);
    let repeated = fit(Weighting::Uniform, &alignment.select(&rows, &columns).unwrap()).unwrap();
    let doubled = (0..40).map(|row| if row < 10 { 2.0 } else { 1.0 }).collect();
    let doubled = fit(Weighting::Supplied(doubled), &alignment).unwrap();
    let errors = &repeated.model.couplings() - &doubled.model.couplings();
    assert!(errors.iter().all(|error| error.abs() < 1e-4));
}

#[test]
fn a_fit_that_starts_at_the_minimum_stays_there() {
    let alignment = sample(Alphabet::protein(), 100);
    let first = Plm::new().tolerance(1e-9).fit(&alignment).unwrap();
    let second = Plm::new().tolerance(1e-8).start_from(first.model).fit(&alignment).unwrap();
    assert!(first.last.number > 5);
    assert_eq!(second.last.number, 0);
}

#[test]
fn mutation_effects_are_differences_of_energies() {
    let model = Plm::new().fit(&sample(Alphabet::rna(), 100)).unwrap().model;
    let (wild, mutant) = (b"ACGUACGUACGUACGUACGUACG", b"ACAUACGUAUGUACGUACGUACG");
    let difference = model.energy(mutant).unwrap() - model.energy(wild).unwrap();
    let effect = |changes: &[(usize, u8)]| model.mutation_effect(wild, changes).unwrap();
    assert!((effect(&[(2, b'A'), (9, b'U')]) - difference).abs() < 1e-9);
    assert!((model.single_mutants(wild).unwrap()[[2, 1]] - effect(&[(2, b'A')])).abs() < 1e-9);
}

#[test]
fn degenerate_alignments_give_finite_scores() {
    let cases: [&[&str]; 4] = [&["AC"], &["--", "--"], &["A-C", "A-C"], &["AC-", "--D", "CA-"]];
    for rows in cases {
        let alignment = Alignment::from_rows(Alphabet::protein(), rows).unwrap();
        let unpenalised = Plm::new().field_penalty(0.0).coupling_penalty(0.0);
        for plm in [Plm::new(), Plm::new().gaps(Gaps::Ignore), unpenalised] {
            let scores = plm.fit(&alignment).unwrap().scores();
            assert!(scores.iter().all(|score| score.is_finite()), "{rows:?} {plm:?}");
        }
    }
}

#[test]
fn the_callback_can_cancel() {
    let mut seen = Vec::new();
    let result = Plm::new().fit_with(&sample(Alphabet::rna(), 100), |progress| {
        if let Progress::Iteration(iteration) = progress {
            seen.push(iteration.objective);
        }
        if seen.len() < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    assert!(matches!(result, Err(Error::Cancelled)));
    assert!(seen.len() == 2 && seen[1] < seen[0]);
}

#[test]
fn bad_input_is_a_typed_error() {
    let rows = |rows: &[&str]| Alignment::from_rows(Alphabet::rna(), rows);
    assert!(matches!(rows(&["AC", "A"]), Err(Error::Ragged { row: 1, found: 1, expected: 2 })));
    assert!(matches!(rows(&[]), Err(Error::TooSmall { .. })));
    assert!(matches!(Alphabet::new("-AA"), Err(Error::Alphabet(_))));

    let refusal = |plm: Plm| plm.fit(&rows(&["AC"]).unwrap()).unwrap_err();
    let supplied = |weights: &[f64]| Plm::new().weighting(Weighting::Supplied(weights.into()));
    assert!(matches!(refusal(supplied(&[1.0, 1.0])), Error::WeightCount { .. }));
    assert!(matches!(refusal(supplied(&[f64::NAN])), Error::Invalid { .. }));
    assert!(matches!(refusal(supplied(&[1e300])), Error::Numerical(_)));
    assert!(matches!(refusal(Plm::new().coupling_penalty(-1.0)), Error::Invalid { .. }));
    assert!(matches!(refusal(Plm::new().memory_limit(100)), Error::MemoryLimit { .. }));
}

#[cfg(feature = "serde")]
#[test]
fn a_fit_survives_json_and_a_misshapen_model_does_not() {
    let fit = Plm::new().fit(&sample(Alphabet::rna(), 10)).unwrap();
    let json = serde_json::to_string(&fit).unwrap();
    assert_eq!(serde_json::from_str::<plmdca::Fit>(&json).unwrap().model, fit.model);
    assert!(serde_json::from_str::<plmdca::Fit>(&json.replace("-ACGU", "-ACG")).is_err());
}
