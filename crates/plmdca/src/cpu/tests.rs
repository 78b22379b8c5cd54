//! The tiled objective against its definition.

use ndarray::{Array1, Array3, Axis};
use proptest::prelude::*;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::modes::Modes;
use crate::objective::Objective;
use crate::{Alignment, FieldGauge, Gaps, Model, Penalties, Weighting, testing};

/// The objective, loop by loop and in double precision.
fn plain_objective(model: &Model, alignment: &Alignment, weights: &[f64], of: &Objective) -> f64 {
    let mut fields = model.fields().mapv(f64::from);
    for mut site in fields.outer_iter_mut() {
        site -= if of.field_gauge == FieldGauge::ZeroSum { site.mean().unwrap() } else { site[0] };
    }
    let mut total = of.penalties.fields * fields.pow2().sum();
    for block in model.couplings().outer_iter() {
        let squares = block.mapv(f64::from).pow2().sum();
        total += of.penalties.couplings * squares + of.penalties.group * (squares + 1e-3).sqrt();
    }
    for (row, weight) in weights.iter().enumerate() {
        let cells = alignment.row(row).iter().enumerate();
        let seen: Vec<_> = cells.filter_map(|(i, &code)| Some((i, of.gaps.state(code)?))).collect();
        for &(i, a) in &seen {
            let mut logits: Array1<f64> = fields.row(i).to_owned();
            for &(j, b) in seen.iter().filter(|(j, _)| *j != i) {
                logits += &model.coupling(i, j).index_axis(Axis(1), b).mapv(f64::from);
            }
            total += weight * (logits.exp().sum().ln() - logits[a]);
        }
    }
    total
}

fn random_model(random: &mut SmallRng, states: &str, sites: usize, spread: f32) -> Model {
    let mut value = || random.random_range(-spread..spread);
    let fields = Array2::from_shape_simple_fn((sites, states.len()), &mut value);
    let shape = (sites * (sites - 1) / 2, states.len(), states.len());
    Model::new(states, fields, Array3::from_shape_simple_fn(shape, value)).unwrap()
}

/// Checks the value at a random model, and the slope towards another against finite differences.
fn check(seed: u64, alignment: &Alignment, gaps: Gaps, field_gauge: FieldGauge, group: f64) {
    let weighted = Weighting::default().apply(alignment, &mut |_| Ok(())).unwrap();
    let penalties = Penalties { fields: 0.3, couplings: 0.7, group };
    let objective = Objective::new(alignment, &weighted.weights, gaps, penalties, field_gauge);
    let (states, random) = (alignment.alphabet().states(gaps), &mut SmallRng::seed_from_u64(seed));
    let [here, towards] = [0.5, 1.0].map(|x| random_model(random, states, alignment.columns(), x));
    let plain = |step: f32| {
        let fields = &here.fields() + &towards.fields() * step;
        let model = Model::new(states, fields, &here.couplings() + &towards.couplings() * step);
        plain_objective(&model.unwrap(), alignment, &weighted.weights, &objective)
    };
    let (value, slope) = (plain(0.0), (plain(1e-3) - plain(-1e-3)) / 2e-3);

    let modes = Modes::find(&objective, alignment, &weighted.weights);
    let (weights, objective, modes) = (&weighted.weights, &objective, &modes);
    let setup = Setup { alignment, weights, objective, modes, start: None };
    let centred = [&here, &towards].map(|model| objective.centred_fields(Some(model)));
    for (level, is_rough) in testing::levels().into_iter().flat_map(|at| [(at, true), (at, false)])
    {
        let at = |start| CpuEngine::new(level, Setup { start, ..setup }, &weighted.nearest);
        let (mut engine, direction) = (at(Some(&here)).unwrap(), at(Some(&towards)).unwrap().point);
        engine.is_rough = is_rough;
        // The second evaluation finds the first one's leftovers in every buffer.
        let [first, found] = [(); 2].map(|()| engine.evaluate(&centred[0]).unwrap());
        let [first, total] = [first.terms, found.terms].map(|terms| terms.total(penalties));
        let errors = if is_rough { (1e-3, 2e-2) } else { (2e-6, 2e-3) };
        assert!((total / value - 1.0).abs() < errors.0 && first == total, "{total} for {value}");

        let whole = |lines: &[Line], fields: &Array1<f32>| {
            Array1::from_iter(lines.iter().flat_map(|line| &line.0).chain(fields).copied())
        };
        let terms =
            whole(&engine.gradient, &found.gradient.fields) * whole(&direction, &centred[1]);
        let terms = terms.mapv(f64::from);
        let (found, typical) = (terms.sum(), terms.pow2().sum().sqrt());
        assert!((found - slope).abs() < errors.1 * typical, "{level:?}: {found} for {slope}");

        let couplings = Box::new(engine).into_couplings().unwrap();
        assert!(couplings.iter().zip(here.couplings()).all(|(a, b)| (a - b).abs() < 1e-6));
    }
}

proptest! {
    #![proptest_config(testing::config(40))]

    #[test]
    fn value_and_gradient_agree_with_the_definition(
        seed: u64, rows in 1..50usize, columns in 2..20usize,
        symbols in prop::sample::select(&[3, 5, 21, 21, 33, 64][..]),
        gaps in prop::sample::select(&[Gaps::State, Gaps::Ignore][..]),
        field_gauge in prop::sample::select(&[FieldGauge::ZeroSum, FieldGauge::FirstState][..]),
        group in prop::sample::select(&[0.0, 2.0][..]),
    ) {
        check(seed, &testing::family(seed, rows, columns, symbols), gaps, field_gauge, group);
    }
}

#[test]
fn they_agree_across_batches_and_segments() {
    let (deep, wide) = (testing::family(1, BATCH + 301, 5, 21), testing::family(2, 20, 101, 21));
    check(1, &deep, Gaps::Ignore, FieldGauge::ZeroSum, 0.0);
    check(2, &wide, Gaps::State, FieldGauge::ZeroSum, 0.0);
}
