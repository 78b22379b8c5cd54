//! Every operation, forward and backward, on seeded inputs that are the same for any back end.

use std::cell::RefCell;

use ndarray::{Array2, array};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::ops::{
    AdamStep, AttentionInputs, Class, EdgeInputs, Finish, Lists, MapScale, Norm, Over, Probe,
    Selection, Sequences, Transposed,
};
use crate::{Backend, Tensor};

/// The tolerance of a result in which only sums are rounded.
const EXACT: f32 = 1e-4;
/// That of a result with an earlier one among the factors of a product.
const ROUNDED: f32 = 1.5e-2;
const SLOPE: f32 = 0.25;

/// One result.
pub struct Outcome {
    pub name: String,
    /// How far another back end's may be off, as a share of the largest value.
    pub tolerance: f32,
    pub values: Array2<f32>,
}

pub struct Trial<'a, B: Backend> {
    on: &'a B,
    items: usize,
    width: usize,
    noise: RefCell<Xoshiro256PlusPlus>,
    outcomes: RefCell<Vec<Outcome>>,
}

impl<'a, B: Backend> Trial<'a, B> {
    pub fn run(on: &'a B, items: usize, width: usize) -> Vec<Outcome> {
        let noise = Xoshiro256PlusPlus::seed_from_u64(0).into();
        let trial = Self { on, items, width, noise, outcomes: RefCell::default() };
        trial.elementwise();
        trial.products();
        trial.normalisation();
        trial.losses();
        trial.pair_maps();
        trial.message_passing();
        trial.edge_update();
        trial.global_attention();
        trial.transformer();
        trial.outcomes.into_inner()
    }

    /// Eighths of `largest`, a power of two. They survive rounding to bf16, and so does a product
    /// of two, so both back ends agree on which side of a ReLU's corner a sum lies.
    fn array(&self, rows: usize, columns: usize, largest: f32) -> Array2<f32> {
        let mut noise = self.noise.borrow_mut();
        let eighth = || f32::from(noise.random_range(-8i8..=8)) / 8.0 * largest;
        Array2::from_shape_simple_fn((rows, columns), eighth)
    }

    fn tensors<const N: usize>(&self, shapes: [(usize, usize); N]) -> [B::Tensor; N] {
        shapes.map(|(rows, columns)| self.on.upload(self.array(rows, columns, 1.0).view()))
    }

    fn note(&self, name: &str, tolerance: f32, results: impl IntoIterator<Item = B::Tensor>) {
        for (at, result) in results.into_iter().enumerate() {
            self.note_values(
                &format!("result {at} of {name}"),
                tolerance,
                self.on.download(&result),
            );
        }
    }

    fn note_values(&self, name: &str, tolerance: f32, values: Array2<f32>) {
        self.outcomes.borrow_mut().push(Outcome { name: name.to_owned(), tolerance, values });
    }

    fn elementwise(&self) {
        let (on, shape) = (self.on, (self.items, self.width));
        let [x, y, halves] = self.tensors([shape, shape, (self.items, 2 * self.width)]);
        let product = on.multiply(on.combine(0.5, x.clone(), 3.0, &y), &y);
        let leaked = [None, Some(&y)].map(|sign| on.leak(x.clone(), sign, SLOPE));
        self.note("the arithmetic", EXACT, leaked.into_iter().chain([product]));
        self.note("the gate", EXACT, [on.gate(&halves), on.gate_backward(&halves, &y)]);
        self.note_values("the square sum", EXACT, array![[on.square_sum(&[&x, &halves])]]);

        let (mut value, mut moments) = (x.clone(), [(); 2].map(|()| on.zeros(shape.0, shape.1)));
        let step = AdamStep { rate: 0.5, decays: (0.9, 0.99), gradient_scale: 0.5, keep: 0.9 };
        [&x, &y].into_iter().for_each(|gradient| on.adam(&mut value, &mut moments, gradient, step));
        self.note("Adam", EXACT, moments.into_iter().chain([value, x]));

        let [x, weight, bias] = self.tensors([(3, self.items), (7, self.width), (1, self.width)]);
        let [y, positions] = on.scan(&x, &weight, &bias);
        let gradients = on.scan_backward(&x, 7, &positions, &y);
        self.note("the scan", EXACT, [y, positions].into_iter().chain(gradients));
    }

    fn products(&self) {
        let (on, rows, width) = (self.on, self.items, self.width);
        let [a, b, weight, bias, dy] =
            self.tensors([(rows, 5), (rows, width), (5 + width, 12), (1, 12), (rows, 12)]);
        let y = on.linear(&[&a, &b], &weight, Some(&bias), Some(&dy));
        let gradients = on.linear_weight_gradients(&[&a, &b], &dy);
        let dx = on.linear_input_gradient(&weight, 5..5 + width, &dy);
        self.note("the linear layer", EXACT, [y, dx].into_iter().chain(gradients));
        let [c] = self.tensors([(5, width)]);
        let factors = [
            (&a, &c, Transposed::Neither),
            (&a, &b, Transposed::Left),
            (&b, &c, Transposed::Right),
        ];
        self.note("the products", EXACT, factors.map(|(a, b, how)| on.product(a, b, how)));
    }

    fn normalisation(&self) {
        let (shape, vector) = ((self.items * self.items, self.width), (1, self.width));
        let [x, dy, scale] = self.tensors([shape, shape, vector]);
        // No output is near the corner unless the scale is 0, or a value happens to be.
        let shift = self.on.upload((self.array(1, self.width, 1.0) + 0.037).view());
        for over in [Over::Row, Over::Column] {
            let norm =
                Norm { over, epsilon: 1e-3, slope: if self.items < 64 { SLOPE } else { 1.0 } };
            let y = self.on.normalise(&x, &scale, &shift, norm);
            let gradients = self.on.normalise_backward(&x, &scale, &shift, norm, dy.clone());
            self.note(&format!("the {over:?} norm"), EXACT, gradients.into_iter().chain([y]));
        }
    }

    fn losses(&self) {
        let (on, rows, width) = (self.on, self.items, self.width);
        let logits = on.upload(self.array(rows, width, 8.0).view());
        let class = |row| Class { index: (row % width) as u16, weight: (row % 3) as f32 };
        let (first, d_first) = on.cross_entropy(&logits, &Vec::from_iter((1..=rows).map(class)));
        let [yes, no] = [(); 2].map(|()| self.array(rows, width, 1.0).abs());
        let (second, d_second) = on.logistic_loss(&logits, yes.view(), no.view());
        self.note_values("the losses", EXACT, array![[first, second]]);
        self.note("the softmax", EXACT, [d_first, d_second, on.softmax(logits)]);
    }

    fn pair_maps(&self) {
        let (on, side, width, pairs) = (self.on, self.items, self.width, self.items * self.items);
        let [x, first, second] = self.tensors([(pairs, width), (side, width), (side, width)]);
        let results = [on.symmetrise(&x), on.add_outer(x.clone(), &first, &second)];
        self.note("the pair sums", EXACT, results.into_iter().chain(on.margins(&x)));

        let outputs = width + 4;
        let [weight, bias, dy] =
            self.tensors([(9 * width, outputs), (1, outputs), (pairs, outputs)]);
        let y = on.convolve(&x, &weight, &bias, 2, Some(&dy));
        self.note(
            "the convolution",
            EXACT,
            on.convolve_backward(&x, &weight, 2, &dy).into_iter().chain([y]),
        );

        let [x, dy] = self.tensors([(pairs, 32), (pairs, 16)]);
        self.note("the triangle", EXACT, [on.triangle(&x), on.triangle_backward(&x, &dy)]);
    }

    fn message_passing(&self) {
        let (on, items) = (self.on, self.items);
        let [x, scores] = self.tensors([(items, self.width), (items, items)]);
        let identity = on.upload(Array2::eye(items).view());
        let positions: Vec<_> = (0..items).map(|at| at + at / 10 * 2).collect();
        for (best, reach) in [(0, 3), (5, 0), (40, 10)] {
            let selected = on.select(&scores, Selection { positions: &positions, best, reach });
            for lists in [&selected, &on.sample(&selected, 4, 0xdead_beef)] {
                // The means of the identity's rows are the lists themselves.
                self.note("the neighbours", EXACT, [on.neighbour_means(&identity, lists)]);
                let results =
                    [on.neighbour_means(&x, lists), on.neighbour_means_backward(lists, &x)];
                self.note("the neighbours' means", EXACT, results);
            }
        }
        for length in [1, 700] {
            let list = |list: usize| (0..list * length).map(move |at| (at * at + list) % items);
            self.note("the gather", EXACT, [on.gather(&x, &Lists::means((0..3).map(list)))]);
        }
    }

    fn edge_update(&self) {
        let (on, side, width, pairs) = (self.on, self.items, self.width, self.items * self.items);
        let (columns, outputs) = (4 + 12 + 8 + 7, width + 12);
        let parts = self.tensors([4, 12, 8, 7].map(|columns| (pairs, columns)));
        let [into_hidden, hidden_bias, first, second] =
            self.tensors([(columns, width), (1, width), (side, width), (side, width)]);
        let [merge, bias, dy] =
            self.tensors([(columns + width, outputs), (1, outputs), (pairs, outputs)]);
        let inputs = EdgeInputs { into_hidden, hidden_bias, first, second, merge, bias };
        let [hidden, y] = on.update_edges(&parts.each_ref(), &inputs, SLOPE);
        for wanted in [&[][..], &[0..4, 4..columns]] {
            let (d_hidden, d_parts) =
                on.update_edges_backward(&inputs, SLOPE, &hidden, &dy, wanted);
            self.note("the edges' hidden layer", EXACT, [hidden.clone(), d_hidden]);
            self.note("the edges' gradients", ROUNDED, d_parts);
        }
        self.note("the edge update", ROUNDED, [y]);
    }

    fn global_attention(&self) {
        let (on, count, width) = (self.on, self.items, self.width);
        let [items, key_scores, pair_readout, prior, dy] =
            self.tensors([(count, width), (count, 1), (width, 1), (count, count), (count, width)]);
        let pair_weight = on.upload(self.array(width, width, 0.125).view());
        let prior_readout = on.upload(array![[1.5]].view());
        let inputs =
            AttentionInputs { items, key_scores, pair_weight, pair_readout, prior_readout };
        let attended = on.global_attention(&inputs, &prior, SLOPE);
        let gradients =
            on.global_attention_backward(&inputs, &prior, SLOPE, &attended.weights, &dy);
        self.note("the global attention", EXACT, [attended.output, attended.weights]);
        self.note("the global attention's gradients", ROUNDED, gradients.into_array());
    }

    fn transformer(&self) {
        let (on, heads, size) = (self.on, 2, self.width.next_multiple_of(2).min(128));
        let lengths = [self.items + 2, 3, self.items.div_ceil(2) + 2];
        let (tokens, width) = (lengths.iter().sum(), heads * size);
        let layers = self.tensors([(tokens, 3 * width); 2]);
        let [x, rotary, bias] = self.tensors([(tokens, width), (lengths[0], size), (1, width)]);
        let weight = on.freeze(self.array(width, width, 0.25).view());
        let weight = on.frozen(weight.into(), (width, width));
        let dense = |x: &B::Tensor, finish| on.frozen_linear(x, &weight, &bias, finish);
        self.note(
            "the frozen layer",
            EXACT,
            [dense(&x, Finish::Plain), dense(&x, Finish::Add(&x))],
        );
        let hidden = dense(&x, Finish::Gelu);
        self.note("the GELU", ROUNDED, [dense(&hidden, Finish::Plain), hidden.reshaped(size)]);

        let sequences = Sequences { lengths: &lengths, heads, rotary: &rotary };
        self.note("the self-attention", ROUNDED, [on.self_attention(&layers[0], &sequences, None)]);
        let logarithm = MapScale::Logarithm { floor: 1e-3, centre: -2.0, spread: 2.0 };
        for (scale, regression_channel) in
            [(logarithm, Some(0.25)), (MapScale::ProductCorrected, None)]
        {
            let (weights, kept) = (vec![1.0, -2.0, 0.0, 0.5], vec![3, 0]);
            let probe = Probe { weights, intercept: 0.01, kept, scale, regression_channel };
            let mut maps = lengths.map(|tokens| on.start_maps(&probe, tokens));
            for qkv in &layers {
                on.self_attention(qkv, &sequences, Some((&probe, &mut maps)));
            }
            for reduced in maps.map(|maps| on.finish_maps(&probe, maps)) {
                let results = reduced.channels.into_iter().chain([reduced.regression]);
                self.note("the attention maps", ROUNDED, results);
            }
        }
    }
}
