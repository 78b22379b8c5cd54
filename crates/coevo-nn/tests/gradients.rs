//! Every operation's backward pass against central differences of its forward pass.

mod common;

use coevo_nn::ops::{AttentionInputs, Class, EdgeInputs, Lists, Norm, Over, Selection};
use coevo_nn::{Checkpoint, Cpu, Graph, Init, Layout, Parameters, Precision, Storage, Tensor, Var};
use common::random;
use ndarray::Array2;

/// Checks the gradient of a random weighted sum of `operation`'s output, with respect to inputs of
/// these shapes, at up to 40 entries of each.
fn check<const N: usize>(
    shapes: [(usize, usize); N],
    operation: impl Fn(&Graph<Cpu>, [Var<Cpu>; N]) -> Var<Cpu>,
) {
    let cpu = Cpu::new(Precision::F32);
    let (mut layout, mut values) = (Layout::default(), Checkpoint::default());
    let inputs: [_; N] = std::array::from_fn(|at| {
        values.matrices.insert(at.to_string(), random(shapes[at], at as u64));
        layout.add(at.to_string(), shapes[at], Init::Constant(0.0))
    });
    let forward = |graph: &Graph<Cpu>| operation(graph, inputs.map(|input| graph.parameter(input)));
    let loss_at = |values: &Checkpoint| {
        let parameters = Parameters::load(&cpu, &layout, values).unwrap();
        let graph = Graph::training(&cpu, &parameters, 0);
        let y = graph.read(&forward(&graph));
        y.iter().zip(&random(y.dim(), 99)).map(|(&y, &w)| f64::from(y) * f64::from(w)).sum::<f64>()
    };

    let parameters = Parameters::load(&cpu, &layout, &values).unwrap();
    let graph = Graph::training(&cpu, &parameters, 0);
    let y = forward(&graph);
    let size = y.value().rows() * y.value().columns();
    let weights = graph.constant(random((size, 1), 99).view());
    let loss = graph.linear(&[&graph.reshape(y, size)], &weights, None, None);
    let gradients = graph.backward(&loss);

    for (at, input) in inputs.into_iter().enumerate() {
        let gradient = cpu.download(gradients.of(input).expect("every input has a gradient"));
        assert_eq!(gradient.dim(), shapes[at]);
        let largest = gradient.iter().fold(0.0f64, |largest, &x| largest.max(f64::from(x).abs()));
        for (entry, &found) in gradient.indexed_iter().step_by(gradient.len() / 40 + 1) {
            let difference = |step: f32| {
                let [up, down] = [step, -step].map(|step| {
                    let mut moved = values.clone();
                    moved.matrices.get_mut(&at.to_string()).unwrap()[entry] += step;
                    loss_at(&moved)
                });
                (up - down) / f64::from(2.0 * step)
            };
            // A long step may cross a ReLU's kink, and a short one shows rounding.
            let differences = [1e-2, 2e-3, 4e-4].map(difference);
            let agrees = differences.iter().any(|d| (d - f64::from(found)).abs() < 3e-3 * largest);
            assert!(agrees, "input {at} at {entry:?}: {found} against {differences:?}");
        }
    }
}

#[test]
fn elementwise() {
    check([(3, 19), (3, 19)], |graph, [x, y]| graph.add(x, &y));
    check([(3, 19), (3, 19)], |graph, [x, y]| graph.multiply(&x, &y));
    check([(3, 19)], |graph, [x]| graph.leaky_relu(x, 0.1));
    check([(3, 19)], |graph, [x]| graph.leaky_relu(x, 0.0));
    check([(3, 38)], |graph, [x]| graph.gate(x));
    check([(3, 19)], |graph, [x]| graph.dropout(x, 0.3));
    check([(3, 19)], |graph, [x]| graph.column_dropout(x, 0.3));
    check([(3, 20)], |graph, [x]| graph.reshape(x, 6));
}

#[test]
fn a_value_used_twice_gets_both_gradients() {
    check([(3, 19)], |graph, [x]| graph.add(graph.multiply(&x, &x), &x));
}

#[test]
fn linear() {
    check(
        [(5, 3), (5, 18), (21, 67), (1, 67), (5, 67)],
        |graph, [a, b, weight, bias, residual]| {
            graph.linear(&[&a, &b], &weight, Some(&bias), Some(&residual))
        },
    );
    check([(700, 2), (2, 1)], |graph, [x, weight]| graph.linear(&[&x], &weight, None, None));
}

#[test]
fn convolution() {
    for (side, dilation) in [(1, 1), (5, 1), (7, 2), (3, 4), (11, 3)] {
        let shapes = [(side * side, 3), (27, 5), (1, 5), (side * side, 5)];
        check(shapes, |graph, [x, weight, bias, residual]| {
            graph.convolve(&x, &weight, &bias, dilation, Some(&residual))
        });
    }
}

#[test]
fn normalisation() {
    for over in [Over::Row, Over::Column] {
        check([(7, 21), (1, 21), (1, 21)], |graph, [x, scale, shift]| {
            graph.normalise(&x, &scale, &shift, Norm { over, epsilon: 1e-5, slope: 0.1 })
        });
    }
}

#[test]
fn gather() {
    let lists = [vec![0, 2, 3], vec![], vec![2], vec![3, 3, 0]];
    check([(4, 19)], |graph, [x]| graph.gather(&x, Lists::means(lists.clone())));
}

#[test]
fn pairs() {
    check([(19 * 19, 5), (19, 5), (19, 5)], |graph, [x, u, v]| graph.add_outer(x, &u, &v));
    check([(25, 19)], |graph, [x]| graph.symmetrise(&x));
    check([(25, 64)], |graph, [x]| graph.triangle(x));
}

#[test]
fn neighbour_means() {
    check([(9, 5)], |graph, [x]| {
        let selection = Selection { positions: &Vec::from_iter(0..9), best: 3, reach: 2 };
        let neighbours = graph.neighbours(&graph.constant(random((9, 9), 50).view()), selection);
        graph.neighbour_means(&x, &neighbours, 2)
    });
}

#[test]
fn edge_update() {
    let shapes = [(25, 3), (25, 2), (7, 4), (1, 4), (5, 4), (5, 4), (11, 6), (1, 6)];
    check(shapes, |graph, [a, b, into_hidden, hidden_bias, first, second, merge, bias]| {
        let parts = [a, graph.constant(random((25, 2), 50).view()), b];
        let inputs = EdgeInputs { into_hidden, hidden_bias, first, second, merge, bias };
        graph.update_edges(&parts, inputs, 0.1)
    });
}

#[test]
fn global_attention() {
    let (n, d) = (11, 18);
    check([(n, d), (n, 1), (d, d), (d, 1), (1, 1)], |graph, inputs| {
        let [items, key_scores, pair_weight, pair_readout, prior_readout] = inputs;
        let inputs =
            AttentionInputs { items, key_scores, pair_weight, pair_readout, prior_readout };
        let prior = graph.constant(random((n, n), 50).view());
        graph.global_attention(&inputs, prior.value(), 0.1).output
    });
}

#[test]
fn scan() {
    check([(5, 18), (1, 18)], |graph, [weight, bias]| {
        graph.scan(graph.constant(random((4, 11), 50).view()).value(), &weight, &bias)
    });
}

#[test]
fn losses() {
    let classes = [(0, 1.0), (18, 0.5), (7, 0.0)].map(|(index, weight)| Class { index, weight });
    check([(3, 19)], |graph, [logits]| graph.cross_entropy(&logits, &classes));
    let [yes, no]: [Array2<f32>; 2] = [50, 51].map(|seed| random((3, 7), seed).mapv(f32::abs));
    check([(3, 7)], |graph, [logits]| graph.logistic_loss(&logits, yes.view(), no.view()));
}
