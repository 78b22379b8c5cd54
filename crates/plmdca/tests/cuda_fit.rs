//! Weights, objectives, steps and whole fits on a device, against the CPU.
#![cfg(feature = "cuda")]

use coevo_shim::on_device;
use ndarray::{Array, Array2, Array3, Dimension};
use plmdca::{Alignment, Alphabet, Device, FieldGauge, Fit, Gaps, Model, Outcome, Plm, Weighting};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

/// Each row is an earlier one, with some of its cells drawn again.
fn family(rows: usize, columns: usize, symbols: usize) -> Alignment {
    let (mut random, mut codes) = (SmallRng::seed_from_u64(1), Array2::zeros((rows, columns)));
    for row in 0..rows {
        let (parent, rate) = (random.random_range(0..=row), random.random_range(0.0..0.5));
        for column in 0..columns {
            let drawn = random.random_range(0..symbols as u8);
            let mutates = parent == row || random.random_bool(rate);
            codes[[row, column]] = if mutates { drawn } else { codes[[parent, column]] };
        }
    }
    let symbols: String = ['-'].into_iter().chain('0'..='z').take(symbols).collect();
    Alignment::new(Alphabet::new(&symbols).unwrap(), codes.view()).unwrap()
}

/// The fit on the CPU and on the device, whose weights must be the same.
fn both(plm: Plm, alignment: &Alignment) -> (Fit, Fit) {
    let expected = plm.fit(alignment).unwrap();
    let found = plm.device(Device::open(0).unwrap()).fit(alignment).unwrap();
    assert!(found.on_device && !expected.on_device);
    assert_eq!(found.weights, expected.weights);
    (expected, found)
}

/// The length of the difference, relative to that of `expected`.
fn error<D: Dimension>(found: Array<f32, D>, expected: Array<f32, D>) -> f32 {
    ((found - &expected).pow2().sum() / expected.pow2().sum()).sqrt()
}

fn assert_alike((expected, found): &(Fit, Fit), objective: f64, parameters: f32) {
    let [a, b] = [found, expected].map(|fit| &fit.model);
    let fields = error(a.fields().to_owned(), b.fields().to_owned());
    let couplings = error(a.couplings().to_owned(), b.couplings().to_owned());
    let ratio = found.last.objective / expected.last.objective;
    let is_alike = (ratio - 1.0).abs() < objective && fields < parameters && couplings < parameters;
    assert!(is_alike, "{:?}: {ratio}, {fields}, {couplings}", a.fields().dim());
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn near_rows_are_counted_alike() {
    on_device(|| {
        let device = Device::open(0).unwrap();
        for (rows, columns, symbols) in [(1, 2, 3), (31, 257, 21), (33, 31, 64), (257, 33, 5)] {
            let alignment = family(rows, columns, symbols);
            let codes = device.upload(alignment.codes().as_slice().unwrap());
            let codes = coevo_cuda::Matrix::new(codes, rows, columns);
            for radius in [0, columns / 3, columns] {
                let counts = device.count_near_rows(&codes, radius).unwrap();
                let weights = Weighting::Matches(columns - radius).weights(&alignment).unwrap();
                assert!(counts.iter().map(|&count| 1.0 / f64::from(count)).eq(weights));
            }
        }
    });
}

/// From a random model, whose value and gradient depend on every term.
#[test]
#[ignore = "needs g++ or a GPU"]
fn the_objective_and_two_steps_agree_at_sizes_that_leave_remainders() {
    let (state, ignore) = (Gaps::State, Gaps::Ignore);
    let (zero_sum, first) = (FieldGauge::ZeroSum, FieldGauge::FirstState);
    let cases = [
        ((1, 2, 3), state, zero_sum, 0.0),
        ((257, 31, 5), ignore, first, 2.0),
        ((31, 33, 21), state, first, 0.0),
        ((33, 257, 3), ignore, zero_sum, 2.0),
        ((33, 3, 64), state, zero_sum, 2.0),
        // More rows than a batch.
        ((16_400, 3, 4), ignore, zero_sum, 0.0),
    ];
    on_device(|| {
        let mut random = SmallRng::seed_from_u64(2);
        let mut value = || random.random_range(-0.1..0.1);
        for ((rows, sites, symbols), gaps, gauge, group) in cases {
            let alignment = family(rows, sites, symbols);
            let names = alignment.alphabet().states(gaps);
            let (pairs, states) = (sites * (sites - 1) / 2, names.len());
            let fields = Array2::from_shape_simple_fn((sites, states), &mut value);
            let couplings = Array3::from_shape_simple_fn((pairs, states, states), &mut value);
            let weights = (0..rows).map(|row| 1.0 / (1 + row % 7) as f64).collect();
            let plm =
                (Plm::new().gaps(gaps).field_gauge(gauge).weighting(Weighting::Supplied(weights)))
                    .field_penalty(0.3)
                    .group_penalty(group)
                    .start_from(Model::new(names, fields, couplings).unwrap());

            let start = both(plm.clone().max_iterations(0), &alignment);
            assert_alike(&start, 2e-6, 1e-5);
            let ratio = start.1.last.gradient_norm / start.0.last.gradient_norm;
            assert!((ratio - 1.0).abs() < 1e-3, "{rows} × {sites}: {ratio}");
            if rows < 1000 {
                assert_alike(&both(plm.max_iterations(2), &alignment), 1e-4, 5e-3);
            }
        }
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn whole_fits_agree() {
    on_device(|| {
        plmdca::check_device(&Device::open(0).unwrap()).unwrap();
        let alignment = family(130, 7, 21);
        for (tolerance, objective, parameters) in [(1e-4, 3e-4, 5e-2), (1e-10, 2e-6, 5e-4)] {
            let fits = both(Plm::new().tolerance(tolerance), &alignment);
            assert_alike(&fits, objective, parameters);
            assert_eq!(fits.1.outcome, Outcome::Converged);
            assert!(fits.1.last.evaluations <= fits.0.last.evaluations * 5 / 4 + 2);
        }
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_step_that_overshoots_is_shortened_alike() {
    on_device(|| {
        let plm = Plm::new().weighting(Weighting::Uniform).coupling_penalty(0.01).max_iterations(3);
        let start = Model::new("-01", Array2::eye(3) * 9.0, Array3::zeros((3, 3, 3))).unwrap();
        let fits = both(plm.start_from(start), &family(40, 3, 3));
        assert!(fits.1.last.evaluations > 4, "no step was shortened");
        assert_alike(&fits, 1e-2, 2e-2);
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn a_fit_too_large_for_the_device_is_left_to_the_cpu() {
    on_device(|| {
        let on_device = Plm::new().device(Device::open(0).unwrap());
        let [fitting, huge] = [50, 20_000].map(|columns| family(2, columns, 21));
        assert!(on_device.memory_needed(&fitting) < Plm::new().memory_needed(&fitting));
        assert_eq!(on_device.memory_needed(&huge), Plm::new().memory_needed(&huge));
    });
}
