//! The two graphs: which residues are neighbours, and how residues and pairs are updated.

use coevo_nn::layers::{Linear, Normalisation};
use coevo_nn::ops::{Lists, Over};
use coevo_nn::{Backend, Graph, Layout, Var};
use ndarray::ArrayView2;
use rand::seq::SliceRandom;

use super::{Config, SLOPE};

/// Eq. 1: for each residue, those near it in the sequence and those that it `scores` highest.
pub fn neighbours(
    config: &Config,
    scores: ArrayView2<f32>,
    positions: &[usize],
) -> Vec<Vec<usize>> {
    let of_residue = |(i, scores): (usize, ndarray::ArrayView1<f32>)| {
        let mut others: Vec<_> = (0..positions.len()).filter(|&j| j != i).collect();
        if config.selected_edges < others.len() {
            let best_first =
                |&a: &usize, &b: &usize| scores[b].total_cmp(&scores[a]).then(a.cmp(&b));
            others.select_nth_unstable_by(config.selected_edges, best_first);
        }
        let near = |j: usize| positions[i].abs_diff(positions[j]) < config.sequence_reach;
        let chosen = others
            .into_iter()
            .enumerate()
            .filter(|&(rank, j)| rank < config.selected_edges || near(j));
        let mut chosen: Vec<_> = chosen.map(|(_, j)| j).collect();
        chosen.sort_unstable();
        chosen
    };
    scores.outer_iter().enumerate().map(of_residue).collect()
}

/// A fully connected layer, then GraphSAGE with mean aggregation.
pub struct NodeUpdate {
    resize: Linear,
    norm: Normalisation,
    message: Linear,
    merge: Linear,
    samples: usize,
}

impl NodeUpdate {
    pub fn new(
        layout: &mut Layout,
        name: &str,
        inputs: usize,
        width: usize,
        config: &Config,
    ) -> Self {
        Self {
            resize: Linear::new(layout, &format!("{name}.resize"), inputs, width),
            norm: Normalisation::new(layout, &format!("{name}.norm"), width, Over::Row, SLOPE),
            message: Linear::without_bias(layout, &format!("{name}.message"), width, width),
            merge: Linear::new(layout, &format!("{name}.merge"), 2 * width, width),
            samples: config.sampled_neighbours,
        }
    }

    pub fn apply<B: Backend>(
        &self,
        graph: &Graph<B>,
        nodes: &[&Var<B>],
        neighbours: &[Vec<usize>],
    ) -> Var<B> {
        let h = self.norm.apply(graph, &self.resize.apply(graph, nodes));
        let lists = Lists::means(neighbours.iter().cloned().map(|mut list| match graph.noise() {
            Some(mut noise) => list.partial_shuffle(&mut *noise, self.samples).0.to_vec(),
            None => list,
        }));
        // Eq. 2 and 3.
        let mean = graph.gather(&self.message.apply(graph, &[&h]), lists);
        graph.add(graph.leaky_relu(self.merge.apply(graph, &[&h, &mean]), 0.0), &h)
    }
}

/// An affine map of `(first_i ‖ pair_ij ‖ second_j)`, in which the residues' parts are computed once
/// for each residue instead of once for each pair.
pub struct PairLinear {
    first: Linear,
    pair: Linear,
    second: Linear,
}

impl PairLinear {
    pub fn new(
        layout: &mut Layout,
        name: &str,
        nodes: usize,
        pairs: usize,
        outputs: usize,
    ) -> Self {
        Self {
            first: Linear::without_bias(layout, &format!("{name}.first"), nodes, outputs),
            pair: Linear::new(layout, &format!("{name}.pair"), pairs, outputs),
            second: Linear::without_bias(layout, &format!("{name}.second"), nodes, outputs),
        }
    }

    pub fn apply<B: Backend>(
        &self,
        graph: &Graph<B>,
        [first, second]: [&Var<B>; 2],
        pairs: &[Var<B>],
        residual: Option<&Var<B>>,
    ) -> Var<B> {
        let own = self.pair.add_onto(graph, &pairs.iter().collect::<Vec<_>>(), residual);
        graph.add_outer(
            own,
            &self.first.apply(graph, &[first]),
            &self.second.apply(graph, &[second]),
        )
    }
}

/// New channels for every pair, from its earlier ones and its two residues.
pub struct EdgeUpdate {
    ends: [Linear; 2],
    aggregate: PairLinear,
    activation: bool,
    merge: Linear,
}

impl EdgeUpdate {
    pub fn new(
        layout: &mut Layout,
        name: &str,
        nodes: usize,
        edges: usize,
        width: usize,
        config: &Config,
    ) -> Self {
        Self {
            ends: ["first", "second"]
                .map(|end| Linear::new(layout, &format!("{name}.{end}"), nodes, nodes)),
            aggregate: PairLinear::new(layout, &format!("{name}.aggregate"), nodes, edges, width),
            activation: config.edge_activation,
            merge: Linear::new(layout, &format!("{name}.merge"), edges + width, width),
        }
    }

    /// `edges` holds the pairs' channels in parts, which are never joined in memory.
    pub fn apply<B: Backend>(&self, graph: &Graph<B>, nodes: &Var<B>, edges: &mut Vec<Var<B>>) {
        // Eq. 4.
        let ends =
            self.ends.each_ref().map(|end| graph.leaky_relu(end.apply(graph, &[nodes]), SLOPE));
        let mut aggregate = self.aggregate.apply(graph, ends.each_ref(), edges, None);
        if self.activation {
            aggregate = graph.leaky_relu(aggregate, SLOPE);
        }
        // Eq. 5.
        let added = self.merge.apply(graph, &edges.iter().chain([&aggregate]).collect::<Vec<_>>());
        edges.insert(0, added);
    }
}
