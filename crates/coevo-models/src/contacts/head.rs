//! The convolutional head, from residues and pairs to the last features of each pair.

use std::iter::once;

use coevo_nn::layers::{Conv, Linear, Normalisation};
use coevo_nn::ops::{Lists, Over};
use coevo_nn::{Backend, Graph, Init, Layout, Parameter, Var};

use super::graphs::PairLinear;
use super::{Config, SLOPE};

/// Separations up to this have an embedding each. Larger ones share four to a doubling.
const EXACT_SEPARATIONS: usize = 24;
/// The embeddings on each side of the diagonal.
const SEPARATIONS: usize = EXACT_SEPARATIONS + 12;
/// The last layer of a residual branch starts this small, so that a deep stack starts near the identity.
const BRANCH_GAIN: f32 = 0.3;

/// The row of the table of relative positions for the pair `(i, j)`.
fn relative_position(i: usize, j: usize) -> usize {
    let separation = i.abs_diff(j);
    let beyond = 4.0 * (separation as f32 / EXACT_SEPARATIONS as f32).log2();
    let class = (separation.min(EXACT_SEPARATIONS) + beyond as usize).min(SEPARATIONS);
    if j < i { SEPARATIONS - class } else { SEPARATIONS + class }
}

/// A pre-activation residual block.
struct Block {
    norms: [Normalisation; 2],
    convs: [Conv; 2],
}

impl Block {
    fn new(layout: &mut Layout, name: &str, config: &Config, dilation: usize) -> Self {
        let width = config.channels;
        Self {
            norms: [0, 1].map(|at| {
                Normalisation::new(layout, &format!("{name}.norm{at}"), width, config.norm, SLOPE)
            }),
            convs: [(0, 1.0), (1, BRANCH_GAIN)].map(|(at, gain)| {
                Conv::new(layout, &format!("{name}.conv{at}"), width, dilation, gain)
            }),
        }
    }

    fn apply<B: Backend>(&self, graph: &Graph<B>, x: Var<B>) -> Var<B> {
        let hidden = self.convs[0].add_onto(graph, &self.norms[0].apply(graph, &x), None);
        let hidden = self.norms[1].apply(graph, &{ hidden });
        self.convs[1].add_onto(graph, &hidden, Some(&x))
    }
}

/// A triangle multiplicative update (Jumper et al. 2021): two residues that are both near a third
/// are near each other.
struct Triangle {
    norm: Normalisation,
    project: Linear,
    product_norm: Normalisation,
    expand: Linear,
}

impl Triangle {
    fn new(layout: &mut Layout, name: &str, config: &Config) -> Self {
        let (channels, width) = (config.channels, config.triangle_width);
        Self {
            norm: Normalisation::new(layout, &format!("{name}.norm"), channels, Over::Row, 1.0),
            project: Linear::new(layout, &format!("{name}.project"), channels, 4 * width),
            product_norm: Normalisation::new(
                layout,
                &format!("{name}.product_norm"),
                width,
                Over::Row,
                1.0,
            ),
            expand: Linear::with_gain(
                layout,
                &format!("{name}.expand"),
                width,
                channels,
                BRANCH_GAIN,
            ),
        }
    }

    fn apply<B: Backend>(&self, graph: &Graph<B>, x: Var<B>) -> Var<B> {
        let projected = self.project.apply(graph, &[&self.norm.apply(graph, &x)]);
        let product = graph.triangle(graph.gate(projected));
        self.expand.add_onto(graph, &[&self.product_norm.apply(graph, &product)], Some(&x))
    }
}

pub struct Head {
    entry: PairLinear,
    relative_positions: Option<Parameter>,
    blocks: Vec<(Block, Option<Triangle>)>,
    norm: Normalisation,
}

impl Head {
    pub fn new(layout: &mut Layout, config: &Config, nodes: usize, edges: usize) -> Self {
        let channels = config.channels;
        let entry = PairLinear::new(layout, "head.entry", nodes, edges, channels);
        let table = || {
            layout.add(
                "head.positions".to_owned(),
                (2 * SEPARATIONS + 1, channels),
                Init::Constant(0.0),
            )
        };
        let relative_positions = config.relative_positions.then(table);
        let blocks = config.dilations.iter().enumerate().map(|(at, &dilation)| {
            let block = Block::new(layout, &format!("head.block{at}"), config, dilation);
            let triangle = || Triangle::new(layout, &format!("head.triangle{at}"), config);
            (block, (config.triangle_width > 0).then(triangle))
        });
        Self {
            entry,
            relative_positions,
            blocks: blocks.collect(),
            norm: Normalisation::new(layout, "head.norm", channels, config.norm, SLOPE),
        }
    }

    pub fn apply<B: Backend>(
        &self,
        graph: &Graph<B>,
        nodes: &Var<B>,
        edges: Vec<Var<B>>,
        positions: &[usize],
    ) -> Var<B> {
        let offsets = self.relative_positions.map(|table| {
            let pairs = positions
                .iter()
                .flat_map(|&i| positions.iter().map(move |&j| once(relative_position(i, j))));
            graph.gather(&graph.parameter(table), Lists::means(pairs))
        });
        let mut x = self.entry.apply(graph, [nodes, nodes], &edges, offsets.as_ref());
        drop((edges, offsets));
        for (block, triangle) in &self.blocks {
            x = block.apply(graph, x);
            if let Some(triangle) = triangle {
                x = triangle.apply(graph, x);
            }
        }
        x = self.norm.apply(graph, &x);
        graph.symmetrise(&x)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_positions_are_exact_nearby_and_coarse_far_away() {
        let rows = [0, 1, 24, 28, 29, 48, 192, 5000].map(|j| relative_position(0, j));
        assert_eq!(rows, [36, 37, 60, 60, 61, 64, 72, 72]);
        assert_eq!([relative_position(1, 0), relative_position(5000, 0)], [35, 0]);
    }
}
