//! The two graphs: which residues are neighbours, and how residues and pairs are updated.

use coevo_nn::layers::{Linear, Normalisation};
use coevo_nn::ops::{Neighbours, Over, Selection};
use coevo_nn::{Backend, Graph, Layout, Var};

use super::{Config, SLOPE};

/// Eq. 1: for each residue, those near it in the sequence and those that it `scores` highest.
pub fn neighbours<B: Backend>(
    graph: &Graph<B>,
    config: &Config,
    scores: &Var<B>,
    positions: &[usize],
) -> Neighbours<B> {
    let (best, reach) = (config.selected_edges, config.sequence_reach);
    graph.neighbours(scores, Selection { positions, best, reach })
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
        neighbours: &Neighbours<B>,
    ) -> Var<B> {
        let h = self.norm.apply(graph, &self.resize.apply(graph, nodes));
        // Eq. 2 and 3.
        let mean =
            graph.neighbour_means(&self.message.apply(graph, &[&h]), neighbours, self.samples);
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
        let PairLinear { first, pair, second } = &self.aggregate;
        let ends = [(&self.ends[0], first), (&self.ends[1], second)].map(|(end, share)| {
            share.apply(graph, &[&graph.leaky_relu(end.apply(graph, &[nodes]), SLOPE)])
        });
        // Eq. 4 and 5.
        let inputs = pair.edge_inputs(graph, ends, &self.merge);
        let added = graph.update_edges(edges, inputs, if self.activation { SLOPE } else { 1.0 });
        edges.insert(0, added);
    }
}
