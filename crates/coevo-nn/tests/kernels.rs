//! The CPU's kernels against plain loops, at sizes that leave remainders.

mod common;

use coevo_nn::ops::{
    AttentionInputs, Class, Convolution, Dense, Finish, GlobalAttention, Losses, Norm, Normalise,
    Over, Pairs, Scan, Transformer,
};
use coevo_nn::{Cpu, Precision, Storage};
use common::random;
use ndarray::{Array1, Array2, Axis};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const PRECISIONS: [(Precision, f32); 2] = [(Precision::F32, 2e-5), (Precision::Bf16, 2e-2)];

#[track_caller]
fn assert_close(found: &Array2<f32>, expected: &Array2<f32>, tolerance: f32) {
    assert_eq!(found.dim(), expected.dim());
    let largest = expected.iter().fold(1.0f32, |largest, x| largest.max(x.abs()));
    for ((at, found), expected) in found.indexed_iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance * largest, "{at:?}: {found} for {expected}");
    }
}

fn softmax(scores: &Array2<f32>) -> Array2<f32> {
    let powers = scores.mapv(|x| f64::from(x).exp());
    (&powers / &powers.sum_axis(Axis(1)).insert_axis(Axis(1))).mapv(|x| x as f32)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn convolution(side in 1..20usize, inputs in 1..8usize, outputs in 1..70usize, dilation in 1..6usize) {
        let [x, dy] = [inputs, outputs].map(|width| random((side * side, width), 0));
        let (weight, bias) = (random((9 * inputs, outputs), 1), random((1, outputs), 2));
        let mut unfolded = Array2::zeros((side * side, 9 * inputs));
        for ((pair, column), value) in unfolded.indexed_iter_mut() {
            let (tap, channel) = (column / inputs, column % inputs);
            let i = (pair / side + tap / 3 * dilation).wrapping_sub(dilation);
            let j = (pair % side + tap % 3 * dilation).wrapping_sub(dilation);
            *value = if i < side && j < side { x[[i * side + j, channel]] } else { 0.0 };
        }
        for (precision, tolerance) in PRECISIONS {
            let cpu = Cpu::new(precision);
            let [x, w, b, d] = [&x, &weight, &bias, &dy].map(|values| cpu.upload(values.view()));
            let y = cpu.convolve(&x, &w, &b, dilation, None);
            assert_close(&cpu.download(&y), &(unfolded.dot(&weight) + &bias), tolerance);
            let [_, d_weight, _] = cpu.convolve_backward(&x, &w, dilation, &d);
            assert_close(&cpu.download(&d_weight), &unfolded.t().dot(&dy), tolerance);
        }
    }

    #[test]
    fn linear(rows in 1..1500usize, inputs in 1..20usize, outputs in 1..70usize) {
        let (x, dy) = (random((rows, inputs), 0), random((rows, outputs), 1));
        let weight = random((inputs, outputs), 2);
        for (precision, tolerance) in PRECISIONS {
            let cpu = Cpu::new(precision);
            let [a, d, w] = [&x, &dy, &weight].map(|values| cpu.upload(values.view()));
            assert_close(&cpu.download(&cpu.linear(&[&a], &w, None, Some(&d))), &(x.dot(&weight) + &dy), tolerance);
            let [d_weight, d_bias] = cpu.linear_weight_gradients(&[&a], &d);
            assert_close(&cpu.download(&d_weight), &x.t().dot(&dy), tolerance);
            assert_close(&cpu.download(&d_bias), &dy.sum_axis(Axis(0)).insert_axis(Axis(0)), 1e-5);
        }
    }

    #[test]
    fn frozen_linear(rows in 1..30usize, inputs in 1..3000usize, outputs in 1..140usize) {
        let (mut x, residual) = (random((rows, inputs), 0), random((rows, outputs), 1));
        let (weight, bias) = (random((inputs, outputs), 2), random((1, outputs), 3));
        // One channel stands far out, as in a transformer.
        x.column_mut(0).fill(40.0);
        for (precision, tolerance) in PRECISIONS.into_iter().chain([(Precision::Int8, 3e-2)]) {
            let cpu = Cpu::new(precision);
            let bytes = cpu.freeze(weight.view());
            prop_assert_eq!(bytes.len(), cpu.frozen_size(weight.dim()));
            let [a, b, r] = [&x, &bias, &residual].map(|values| cpu.upload(values.view()));
            let y = cpu.frozen_linear(&a, &cpu.frozen(bytes.into(), weight.dim()), &b, Finish::Add(&r));
            assert_close(&cpu.download(&y), &(x.dot(&weight) + &bias + &residual), tolerance);
        }
    }

    #[test]
    fn normalisation(rows in 2..1500usize, width in 2..50usize, by_row: bool) {
        let (x, scale, shift) = (random((rows, width), 0) + 3.0, random((1, width), 1), random((1, width), 2));
        let (over, axis) = if by_row { (Over::Row, Axis(1)) } else { (Over::Column, Axis(0)) };
        let wide = x.mapv(f64::from);
        let deviation = (wide.var_axis(axis, 0.0) + 1e-3).mapv(f64::sqrt).insert_axis(axis);
        let z = ((&wide - &wide.mean_axis(axis).unwrap().insert_axis(axis)) / deviation).mapv(|z| z as f32);
        let expected = (z * &scale + &shift).mapv(|y| y.max(0.1 * y));
        let cpu = Cpu::new(Precision::F32);
        let [x, scale, shift] = [x, scale, shift].map(|values| cpu.upload(values.view()));
        let y = cpu.normalise(&x, &scale, &shift, Norm { over, epsilon: 1e-3, slope: 0.1 });
        assert_close(&cpu.download(&y), &expected, 2e-5);
    }

    #[test]
    fn global_attention(n in 1..34usize, d in 1..70usize) {
        let (h, keys, prior) = (random((n, d), 0), random((n, 1), 1), random((n, n), 2));
        let (weight, readout) = (random((d, d), 3) * 0.3, random((d, 1), 4) * 0.3);
        let scores = Array2::from_shape_fn((n, n), |(i, j)| {
            let hidden: Array1<f32> = (&h.row(i) * &h.row(j)).dot(&weight).mapv(|z| z.max(0.1 * z));
            keys[[j, 0]] + hidden.dot(&readout)[0] + 0.7 * prior[[i, j]]
        });
        for (precision, tolerance) in PRECISIONS {
            let cpu = Cpu::new(precision);
            let [items, key_scores, pair_weight, pair_readout, prior_readout, prior] =
                [&h, &keys, &weight, &readout, &Array2::from_elem((1, 1), 0.7), &prior]
                    .map(|values| cpu.upload(values.view()));
            let inputs = AttentionInputs { items, key_scores, pair_weight, pair_readout, prior_readout };
            let attended = cpu.global_attention(&inputs, &prior, 0.1);
            assert_close(&cpu.download(&attended.weights), &softmax(&scores), tolerance);
            assert_close(&cpu.download(&attended.output), &softmax(&scores).dot(&h), tolerance);
        }
    }

    #[test]
    fn scan(length in 1..40usize, reach in 0..9usize, filters in 1..20usize) {
        let (x, weight, bias) = (random((3, length), 0), random((2 * reach + 1, filters), 1), random((1, filters), 2));
        let expected = Array2::from_shape_fn((3, filters), |(row, filter)| {
            let seen = |at: usize| x.get((row, at.wrapping_sub(reach))).unwrap_or(&0.0);
            let response = |at| (0..=2 * reach).map(|tap| weight[[tap, filter]] * seen(at + tap)).sum();
            (0..length).map(response).fold(f32::MIN, f32::max) + bias[[0, filter]]
        });
        let cpu = Cpu::new(Precision::F32);
        let [x, weight, bias] = [x, weight, bias].map(|values| cpu.upload(values.view()));
        assert_close(&cpu.download(&cpu.scan(&x, &weight, &bias)[0]), &expected, 1e-5);
    }

    #[test]
    fn cross_entropy(rows in 1..1000usize, width in 1..40usize) {
        let logits = random((rows, width), 0) * 9.0;
        let classes: Vec<_> = (0..rows).map(|row| Class { index: (row % width) as u16, weight: 0.5 }).collect();
        let probabilities = softmax(&logits);
        let expected: f32 = (0..rows).map(|row| -0.5 * probabilities[[row, row % width]].ln()).sum();
        let cpu = Cpu::new(Precision::F32);
        let logits = cpu.upload(logits.view());
        prop_assert!((cpu.cross_entropy(&logits, &classes).0 - expected).abs() <= 1e-4 * expected);
        assert_close(&cpu.download(&cpu.softmax(logits)), &probabilities, 1e-6);
    }
}

#[test]
fn triangle() {
    let cpu = Cpu::new(Precision::F32);
    for side in [1, 7, 131] {
        let x = random((side * side, 64), 0);
        let y = cpu.download(&cpu.triangle(&cpu.upload(x.view())));
        for (at, &found) in y.as_slice().unwrap().iter().enumerate().step_by(side / 2 * 2 + 1) {
            let (i, j, c) = (at / 32 / side, at / 32 % side, at % 32);
            let sum: f32 =
                (0..side).map(|k| x[[i * side + k, c]] * x[[j * side + k, 32 + c]]).sum();
            assert!((found - sum / side as f32).abs() < 1e-6, "{side}: ({i}, {j}, {c})");
        }
    }
}

#[test]
fn results_do_not_depend_on_the_number_of_threads() {
    let run = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let cpu = Cpu::new(Precision::Bf16);
            let [x, weight] =
                [(70 * 70, 16), (144, 16)].map(|shape| cpu.upload(random(shape, 0).view()));
            let convolved = cpu.convolve_backward(&x, &weight, 2, &x);
            let gradients = convolved.into_iter().chain(cpu.linear_weight_gradients(&[&x], &x));
            gradients
                .chain(cpu.margins(&x))
                .map(|gradient| cpu.download(&gradient))
                .collect::<Vec<_>>()
        })
    };
    assert_eq!(run(1), run(5));
}
