//! The contact network against a loop-by-loop transcription of the PCP-GC-LM paper.

mod common;

use coevo_models::Model;
use coevo_models::contacts::{Config, ContactNetwork, Inputs};
use coevo_nn::ops::Over;
use coevo_nn::{Cpu, Graph, Precision, Storage};
use common::*;

const LENGTH: usize = 27;

/// One vector for each residue, or for each pair at `i·LENGTH + j`.
type Vectors = Vec<Vec<f64>>;

fn each_pair(value: impl Fn(usize, usize) -> Vec<f64>) -> Vectors {
    (0..LENGTH * LENGTH).map(|pair| value(pair / LENGTH, pair % LENGTH)).collect()
}

struct Paper<'a> {
    weights: &'a Plain,
    config: &'a Config,
}

impl Paper<'_> {
    /// Eq. 1.
    fn neighbours(&self, e: &Vectors, i: usize) -> Vec<usize> {
        let hidden = |j: usize| leaky(&self.weights.linear("selector.hidden", &e[i * LENGTH + j]));
        let scores: Vec<_> =
            (0..LENGTH).map(|j| self.weights.linear("selector.exit", &hidden(j))[0]).collect();
        let others = || (0..LENGTH).filter(move |&j| j != i);
        let is_top = |j: usize| {
            others().filter(|&k| scores[k] > scores[j]).count() < self.config.selected_edges
        };
        others().filter(|&j| i.abs_diff(j) < self.config.sequence_reach || is_top(j)).collect()
    }

    /// A fully connected layer, then eq. 2 and 3.
    fn update_nodes(&self, name: &str, v: &Vectors, neighbours: &[Vec<usize>]) -> Vectors {
        let linear = |part: &str, x: &[f64]| self.weights.linear(&format!("{name}.{part}"), x);
        let resize = |v: &Vec<f64>| {
            leaky(&self.weights.affine(&format!("{name}.norm"), &standardise(&linear("resize", v))))
        };
        let h: Vectors = v.iter().map(resize).collect();
        let update = |i: usize| {
            let h_mean =
                mean(&neighbours[i].iter().map(|&j| linear("message", &h[j])).collect::<Vec<_>>());
            add(&relu(&linear("merge", &[&h[i][..], &h_mean].concat())), &h[i])
        };
        (0..LENGTH).map(update).collect()
    }

    /// `W·(first ‖ pair ‖ second) + b`.
    fn joined(&self, name: &str, parts: [&[f64]; 3]) -> Vec<f64> {
        let names = ["first", "pair", "second"].map(|part| format!("{name}.{part}.weight"));
        self.weights.plus_bias(&format!("{name}.pair"), self.weights.times(&names, &parts.concat()))
    }

    /// Eq. 4 and 5.
    fn update_edges(&self, name: &str, v: &Vectors, e: &Vectors) -> Vectors {
        let end = |part: &str| {
            v.iter().map(|v| leaky(&self.weights.linear(&format!("{name}.{part}"), v))).collect()
        };
        let (first, second): (Vectors, Vectors) = (end("first"), end("second"));
        each_pair(|i, j| {
            let e = &e[i * LENGTH + j][..];
            let mut aggregation =
                self.joined(&format!("{name}.aggregate"), [&first[i], e, &second[j]]);
            if self.config.edge_activation {
                aggregation = leaky(&aggregation);
            }
            [&self.weights.linear(&format!("{name}.merge"), &[e, &aggregation].concat()), e]
                .concat()
        })
    }

    fn normalise(&self, name: &str, x: &Vectors, over: Over) -> Vectors {
        let channel = |c: usize| standardise(&x.iter().map(|x| x[c]).collect::<Vec<_>>());
        let channels: Vectors = (0..x[0].len()).map(channel).collect();
        let standard = |pair: usize| match over {
            Over::Row => standardise(&x[pair]),
            Over::Column => channels.iter().map(|channel| channel[pair]).collect(),
        };
        (0..x.len()).map(|pair| self.weights.affine(name, &standard(pair))).collect()
    }

    fn activate(&self, name: &str, x: &Vectors) -> Vectors {
        self.normalise(name, x, self.config.norm).iter().map(|x| leaky(x)).collect()
    }

    fn convolve(&self, name: &str, x: &Vectors, dilation: usize) -> Vectors {
        let zeros = vec![0.0; x[0].len()];
        each_pair(|i, j| {
            let patch = (0..9).flat_map(|tap| {
                let [i, j] = [i + tap / 3 * dilation, j + tap % 3 * dilation]
                    .map(|at| at.wrapping_sub(dilation));
                if i < LENGTH && j < LENGTH { &x[i * LENGTH + j] } else { &zeros }
            });
            self.weights.linear(name, &patch.copied().collect::<Vec<_>>())
        })
    }

    /// Not in the paper: the triangle update of the default configuration.
    fn triangle(&self, name: &str, x: &Vectors) -> Vectors {
        let width = self.config.triangle_width;
        let gate = |x: &Vec<f64>| {
            let y = self.weights.linear(&format!("{name}.project"), x);
            (0..2 * width).map(|c| y[c] / (1.0 + (-y[2 * width + c]).exp())).collect()
        };
        let gated: Vectors =
            self.normalise(&format!("{name}.norm"), x, Over::Row).iter().map(gate).collect();
        let products = each_pair(|i, j| {
            let term = |k: usize| {
                multiply(&gated[i * LENGTH + k][..width], &gated[j * LENGTH + k][width..])
            };
            mean(&(0..LENGTH).map(term).collect::<Vec<_>>())
        });
        let products = self.normalise(&format!("{name}.product_norm"), &products, Over::Row);
        x.iter()
            .zip(products)
            .map(|(x, y)| add(x, &self.weights.linear(&format!("{name}.expand"), &y)))
            .collect()
    }

    fn head(&self, v: &Vectors, e: &Vectors) -> Vectors {
        let mut x = each_pair(|i, j| {
            let x = self.joined("head.entry", [&v[i], &e[i * LENGTH + j], &v[j]]);
            // Separations from 24 to 28 share a row.
            let row = (36 + j - i).clamp(12, 60);
            let position = |c| {
                if self.config.relative_positions {
                    self.weights.at("head.positions", row, c)
                } else {
                    0.0
                }
            };
            add(&x, &(0..x.len()).map(position).collect::<Vec<_>>())
        });
        for (block, &dilation) in self.config.dilations.iter().enumerate() {
            let mut y = x.clone();
            for half in 0..2 {
                y = self.activate(&format!("head.block{block}.norm{half}"), &y);
                y = self.convolve(&format!("head.block{block}.conv{half}"), &y, dilation);
            }
            x = x.iter().zip(y).map(|(x, y)| add(x, &y)).collect();
            if self.config.triangle_width > 0 {
                x = self.triangle(&format!("head.triangle{block}"), &x);
            }
        }
        let logits: Vectors = self
            .activate("head.norm", &x)
            .iter()
            .map(|x| self.weights.linear("head.exit", x))
            .collect();
        each_pair(|i, j| mean(&[logits[i * LENGTH + j].clone(), logits[j * LENGTH + i].clone()]))
    }

    fn forward(&self, mut v: Vectors, mut e: Vectors) -> Vectors {
        let neighbours: Vec<_> = (0..LENGTH).map(|i| self.neighbours(&e, i)).collect();
        v = self.update_nodes("nodes0", &v, &neighbours);
        for layer in 0..2 {
            v = self.update_nodes(&format!("nodes{}", layer + 1), &v, &neighbours);
            e = self.update_edges(&format!("edges{layer}"), &v, &e);
        }
        self.head(&v, &e)
    }
}

/// Compares the two on a narrow copy of a configuration, whose graph is not complete.
fn check(config: Config) {
    let config = Config {
        selected_edges: 5,
        sampled_neighbours: 3,
        node_widths: vec![19, 9, 7],
        edge_widths: vec![6, 5],
        channels: 6,
        dilations: config.dilations[..2].to_vec(),
        ..config
    };
    let (cpu, language_model) = (Cpu::new(Precision::F32), language_model(10, 3));
    let mut model =
        Model::<_, ContactNetwork>::random(&cpu, config.clone(), &language_model, 0).unwrap();
    let weights = Plain::shake(&cpu, &mut model);
    let (residues, embedding) = (
        [sequence(LENGTH - 1, 0), b"X".to_vec()].concat(),
        random((LENGTH, config.embedding_width(10)), 1),
    );
    let pairs = random((LENGTH * LENGTH, config.pair_input.channels(2, 3)), 2);

    let one_hot = |residue| b"ACDEFGHIKLMNPQRSTVWYX".map(|letter| f64::from(letter == residue));
    let nodes = to_rows(&embedding)
        .into_iter()
        .zip(&residues)
        .map(|(row, &residue)| [&row[..], &one_hot(residue)].concat());
    let expected =
        Paper { weights: &weights, config: &config }.forward(nodes.collect(), to_rows(&pairs));

    let graph = Graph::prediction(&cpu, &model.parameters);
    let [embedding, pairs] = [embedding, pairs].map(|values| cpu.upload(values.view()));
    let inputs =
        Inputs { residues: &residues, positions: &Vec::from_iter(0..LENGTH), embedding, pairs };
    assert_close(
        &graph.read(&model.network.forward(&graph, inputs).bins),
        &from_rows(&expected),
        2e-5,
    );
}

#[test]
fn the_paper_configuration_follows_its_equations() {
    check(Config::paper());
}

#[test]
fn the_default_configuration_follows_them_with_its_additions() {
    check(Config::default());
}

#[test]
fn the_paper_configuration_has_its_published_widths() {
    let (cpu, language_model) = (Cpu::new(Precision::F32), language_model(1280, 20));
    let model =
        Model::<_, ContactNetwork>::random(&cpu, Config::paper(), &language_model, 0).unwrap();
    let checkpoint = coevo_nn::Checkpoint::from_bytes(&model.to_bytes(&cpu)).unwrap();
    assert_eq!(checkpoint.matrices["nodes0.resize.weight"].dim(), (1280 + 21, 320));
    assert_eq!(checkpoint.matrices["head.entry.pair.weight"].nrows(), 276);
}
