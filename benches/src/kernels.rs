//! Every kernel of a back end at the shipped networks' widths, with the work that it must do.

use std::hint::black_box;

use coevo_nn::Backend;
use coevo_nn::ops::{
    AdamStep, AttentionInputs, Class, EdgeInputs, Finish, MapScale, Norm, Over, Probe, Selection,
    Sequences,
};

use crate::random;

/// The channels of the contact network's head.
const CHANNELS: usize = 48;
const SLOPE: f32 = 0.01;

/// The least that a kernel must do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// Multiplications in matrix products, each with its addition.
    pub products: usize,
    /// Floats read or written.
    pub floats: usize,
}

/// Times a kernel, given its name and its work.
pub type Timer<'a> = dyn FnMut(&str, Work, &mut dyn FnMut()) + 'a;

/// The kernels on one protein.
pub struct Sweep<'a, B> {
    /// The back end.
    pub on: &'a B,
    /// The protein's residues.
    pub length: usize,
    /// Is handed each kernel.
    pub timer: &'a mut Timer<'a>,
}

impl<B: Backend> Sweep<'_, B> {
    /// Times them all.
    pub fn run(&mut self) {
        self.global_attention();
        self.message_passing();
        self.transformer();
        self.pair_products();
        self.pair_passes();
        self.losses();
    }

    fn tensors<const N: usize>(&self, shapes: [(usize, usize); N]) -> [B::Tensor; N] {
        shapes.map(|(rows, columns)| self.on.upload(random(rows, columns).view()))
    }

    /// Hands the timer a kernel, with its products and its floats.
    pub fn time<T>(
        &mut self,
        name: &str,
        [products, floats]: [usize; 2],
        mut kernel: impl FnMut() -> T,
    ) {
        (self.timer)(name, Work { products, floats }, &mut || drop(black_box(kernel())));
    }

    fn global_attention(&mut self) {
        let (on, n, d) = (self.on, self.length, 64);
        let [items, key_scores, pair_weight, pair_readout, prior_readout, prior] =
            self.tensors([(n, d), (n, 1), (d, d), (d, 1), (1, 1), (n, n)]);
        let inputs =
            AttentionInputs { items, key_scores, pair_weight, pair_readout, prior_readout };
        let forward = || on.global_attention(&inputs, &prior, SLOPE).weights;
        let backward = |weights: &B::Tensor| {
            on.global_attention_backward(&inputs, &prior, SLOPE, weights, &inputs.items)
        };
        // Every ordered pair is counted, although the CPU makes use of their symmetry.
        let (size, weights) = (n * n * d * d, forward());
        self.time("global attention", [size, 2 * n * n], forward);
        self.time("global attention, backward", [2 * size, 2 * n * n], || backward(&weights));
        self.time("global attention, both passes", [3 * size, 4 * n * n], || backward(&forward()));
    }

    /// PCP-GC-LM's eq. 1 to 5, without the layers on single residues.
    fn message_passing(&mut self) {
        let (on, n, pairs) = (self.on, self.length, self.length * self.length);
        let [scores, nodes, added, map] = self.tensors([(n, n), (n, 96), (pairs, 16), (pairs, 64)]);
        let [into_hidden, hidden_bias, first, second, merge, bias] =
            self.tensors([(80, 16), (1, 16), (n, 16), (n, 16), (96, 16), (1, 16)]);
        let inputs = EdgeInputs { into_hidden, hidden_bias, first, second, merge, bias };
        let positions = Vec::from_iter(0..n);

        let select =
            || on.select(&scores, Selection { positions: &positions, best: 40, reach: 10 });
        let update = || on.update_edges(&[&added, &map], &inputs, SLOPE);
        let (neighbours, [hidden, dy]) = (select(), update());
        let backward = |hidden: &B::Tensor| {
            let learnt = std::slice::from_ref(&(0..16));
            let (d_hidden, dx) = on.update_edges_backward(&inputs, SLOPE, hidden, &dy, learnt);
            let weights = [
                on.linear_weight_gradients(&[&added, &map], &d_hidden),
                on.linear_weight_gradients(&[&added, &map, hidden], &dy),
            ];
            (dx, weights, on.margins(&d_hidden))
        };
        let (sums, forward, back) = (n * 56.min(n) * 96, pairs * 176 * 16, pairs * 224 * 16);
        self.time("edge selection", [0, pairs], select);
        self.time("neighbour sampling", [0, n * 176], || on.sample(&neighbours, 32, 1));
        self.time("neighbour means", [sums, n * 304], || on.neighbour_means(&nodes, &neighbours));
        self.time("neighbour means, backward", [sums, n * 304], || {
            on.neighbour_means_backward(&neighbours, &nodes)
        });
        self.time("edge update", [forward, pairs * 112], update);
        self.time("edge update, backward", [back, pairs * 128], || backward(&hidden));
        self.time("message passing", [sums + forward, pairs * 113], || {
            (on.neighbour_means(&nodes, &select()), update())
        });
        self.time("message passing, both passes", [2 * sums + forward + back, pairs * 241], || {
            let neighbours = select();
            let means = on.neighbour_means(&nodes, &neighbours);
            (on.neighbour_means_backward(&neighbours, &means), backward(&update()[0]))
        });
    }

    /// At the sizes of ESM-2 650M.
    fn transformer(&mut self) {
        let (on, tokens, width, heads) = (self.on, self.length + 2, 1280, 20);
        for (name, inputs, outputs) in
            [("expand", width, 4 * width), ("contract", 4 * width, width)]
        {
            let weight =
                on.frozen(on.freeze(random(outputs, inputs).t()).into(), (inputs, outputs));
            let [x, bias, residual] =
                self.tensors([(tokens, inputs), (1, outputs), (tokens, outputs)]);
            let finish = || if outputs > inputs { Finish::Gelu } else { Finish::Add(&residual) };
            let work =
                [tokens * inputs * outputs, inputs * outputs / 2 + tokens * (inputs + outputs)];
            self.time(name, work, || on.frozen_linear(&x, &weight, &bias, finish()));
        }
        let [qkv, rotary] = self.tensors([(tokens, 3 * width), (tokens, width / heads)]);
        let sequences = Sequences { lengths: &[tokens], heads, rotary: &rotary };
        let work = [2 * tokens * tokens * width, 4 * tokens * width];
        self.time("self-attention", work, || on.self_attention(&qkv, &sequences, None));
        let (weights, scale) = (vec![1.0; heads], MapScale::ProductCorrected);
        let probe =
            Probe { weights, intercept: 0.0, kept: vec![0, 1], scale, regression_channel: None };
        self.time("self-attention, with its maps", work, || {
            let mut maps = [on.start_maps(&probe, tokens)];
            on.self_attention(&qkv, &sequences, Some((&probe, &mut maps)));
            maps.map(|maps| on.finish_maps(&probe, maps))
        });
    }

    fn pair_products(&mut self) {
        let (on, n, pairs) = (self.on, self.length, self.length * self.length);
        let [x, bias, taps, weight] =
            self.tensors([pairs, 1, 9 * CHANNELS, CHANNELS].map(|rows| (rows, CHANNELS)));
        let (map, size) = (pairs * CHANNELS, pairs * CHANNELS * CHANNELS);
        self.time("convolution", [9 * size, 2 * map], || on.convolve(&x, &taps, &bias, 2, None));
        self.time("convolution, backward", [18 * size, 3 * map], || {
            on.convolve_backward(&x, &taps, 2, &x)
        });
        self.time("linear", [size, 2 * map], || on.linear(&[&x], &weight, Some(&bias), None));
        self.time("linear, backward", [2 * size, 3 * map], || {
            (
                on.linear_input_gradient(&weight, 0..CHANNELS, &x),
                on.linear_weight_gradients(&[&x], &x),
            )
        });

        let [halves, dy] = self.tensors([(pairs, 32), (pairs, 16)]);
        self.time("triangle", [16 * pairs * n, 48 * pairs], || on.triangle(&halves));
        self.time("triangle, backward", [32 * pairs * n, 80 * pairs], || {
            on.triangle_backward(&halves, &dy)
        });
        let [columns, filters, bias] = self.tensors([(n, n), (15, 16), (1, 16)]);
        let [y, positions] = on.scan(&columns, &filters, &bias);
        self.time("scan", [pairs * 15 * 16, pairs], || on.scan(&columns, &filters, &bias));
        self.time("scan, backward", [n * 15 * 16, n * 17 * 16], || {
            on.scan_backward(&columns, 15, &positions, &y)
        });
    }

    /// The kernels that only stream a pair map.
    fn pair_passes(&mut self) {
        let (on, n, pairs) = (self.on, self.length, self.length * self.length);
        let [x, y, vector, ends] = self.tensors([pairs, pairs, 1, n].map(|rows| (rows, CHANNELS)));
        let passes = |count: usize| [0, count * pairs * CHANNELS];
        for (name, over) in [("layer norm", Over::Row), ("instance norm", Over::Column)] {
            let norm = Norm { over, epsilon: 1e-5, slope: SLOPE };
            self.time(name, passes(2), || on.normalise(&x, &vector, &vector, norm));
            self.time(&format!("{name}, backward"), passes(3), || {
                on.normalise_backward(&x, &vector, &vector, norm, y.clone())
            });
        }
        self.time("symmetrise", passes(2), || on.symmetrise(&x));
        self.time("outer sum", passes(2), || on.add_outer(x.clone(), &ends, &ends));
        self.time("outer sum, backward", passes(1), || on.margins(&x));
        self.time("sum", passes(3), || on.combine(1.0, x.clone(), 1.0, &y));
        self.time("product", passes(3), || on.multiply(x.clone(), &y));
        self.time("leaky ReLU", passes(2), || on.leak(x.clone(), None, SLOPE));
        let gated = on.gate(&x);
        self.time("gate", [0, pairs * CHANNELS * 3 / 2], || on.gate(&x));
        self.time("gate, backward", [0, pairs * CHANNELS * 5 / 2], || on.gate_backward(&x, &gated));
        self.time("square sum", passes(1), || on.square_sum(&[&x]));
        let (mut value, mut moments) = (y, [(); 2].map(|()| on.zeros(pairs, CHANNELS)));
        let step = AdamStep { rate: 1e-4, decays: (0.9, 0.99), gradient_scale: 1.0, keep: 1.0 };
        self.time("Adam", passes(7), || on.adam(&mut value, &mut moments, &x, step));
    }

    fn losses(&mut self) {
        let (on, n, pairs) = (self.on, self.length, self.length * self.length);
        let ([logits, scores], yes) = (self.tensors([(pairs, 37), (n, n)]), random(n, n).abs());
        let classes = vec![Class { index: 3, weight: 1.0 }; pairs];
        self.time("softmax", [0, 2 * 37 * pairs], || on.softmax(logits.clone()));
        self.time("cross-entropy", [0, 2 * 37 * pairs], || on.cross_entropy(&logits, &classes));
        self.time("logistic loss", [0, 4 * pairs], || {
            on.logistic_loss(&scores, yes.view(), yes.view())
        });
    }
}
