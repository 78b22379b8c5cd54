//! The whole contact network.

use coevo_nn::layers::Linear;
use coevo_nn::{Backend, Graph, Layout, Var};
use serde::{Deserialize, Serialize};

use super::graphs::{EdgeUpdate, NodeUpdate, neighbours};
use super::head::Head;
use super::{Config, Distances, SLOPE};
use crate::esm::Identity;
use crate::residues::one_hot;
use crate::{Evidence, Fusion, Model, Network};

/// The twenty amino acids, and any other letter.
const LETTERS: usize = 21;

/// PCP-GC-LM.
pub struct ContactNetwork {
    config: Config,
    selector: [Linear; 2],
    layers: Vec<(NodeUpdate, Option<EdgeUpdate>)>,
    head: Head,
}

/// What is fitted after the network's parameters.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fitted {
    /// How an alignment corrects the network's logits of contact.
    pub fusion: Fusion,
}

/// Some residues of a protein, with the language model's features for them.
pub struct Inputs<'a, B: Backend> {
    /// Their letters.
    pub residues: &'a [u8],
    /// Their places in the protein.
    pub positions: &'a [usize],
    /// Their embeddings.
    pub embedding: B::Tensor,
    /// The pair map of [`Config::pair_input`].
    pub pairs: B::Tensor,
}

/// Pair maps of logits.
pub struct Outputs<B: Backend> {
    /// The edge selector's logit of contact.
    pub edges: Var<B>,
    /// The logits of the distance bins, symmetric.
    pub bins: Var<B>,
}

impl Network for ContactNetwork {
    const NAME: &'static str = "contacts";
    const SHIPPED: &'static [(usize, &'static [u8])] = &[
        (12, include_bytes!("../../weights/contacts-35m.safetensors")),
        (33, include_bytes!("../../weights/contacts-650m.safetensors")),
    ];
    type Config = Config;
    type Fitted = Fitted;

    fn fault(config: &Config) -> Option<&'static str> {
        config.fault()
    }

    fn new(config: &Config, language_model: &Identity, layout: &mut Layout) -> Self {
        let mut nodes = language_model.width + LETTERS;
        let mut edges = config.pair_input.channels(language_model.layers, language_model.heads);
        let selector = [
            Linear::new(layout, "selector.hidden", edges, config.selector_width),
            Linear::new(layout, "selector.exit", config.selector_width, 1),
        ];
        let first_edge_update = config.node_widths.len() - config.edge_widths.len();
        let layers = config.node_widths.iter().enumerate().map(|(at, &width)| {
            let node_update = NodeUpdate::new(layout, &format!("nodes{at}"), nodes, width, config);
            nodes = width;
            let edge_update = at.checked_sub(first_edge_update).map(|at| {
                let (before, added) = (edges, config.edge_widths[at]);
                edges += added;
                EdgeUpdate::new(layout, &format!("edges{at}"), nodes, before, added, config)
            });
            (node_update, edge_update)
        });
        let layers = layers.collect();
        Self {
            config: config.clone(),
            selector,
            layers,
            head: Head::new(layout, config, nodes, edges),
        }
    }
}

impl ContactNetwork {
    /// The forward pass.
    pub fn forward<B: Backend>(&self, graph: &Graph<B>, inputs: Inputs<B>) -> Outputs<B> {
        let mut edges = vec![Var::constant(inputs.pairs)];
        let hidden = graph.leaky_relu(self.selector[0].apply(graph, &[&edges[0]]), SLOPE);
        let scores =
            graph.reshape(self.selector[1].apply(graph, &[&{ hidden }]), inputs.positions.len());
        let neighbours = neighbours(&self.config, graph.read(&scores).view(), inputs.positions);

        let letters = graph.constant(one_hot(inputs.residues, LETTERS).view());
        let mut nodes = vec![Var::constant(inputs.embedding), letters];
        for (node_update, edge_update) in &self.layers {
            nodes = vec![node_update.apply(graph, &nodes.iter().collect::<Vec<_>>(), &neighbours)];
            if let Some(edge_update) = edge_update {
                edge_update.apply(graph, &nodes[0], &mut edges);
            }
        }
        Outputs { edges: scores, bins: self.head.apply(graph, &nodes[0], edges, inputs.positions) }
    }

    /// The distances between all `residues` of a protein or a window.
    pub(super) fn distances<B: Backend>(
        &self,
        graph: &Graph<B>,
        residues: &[u8],
        embedding: B::Tensor,
        pairs: B::Tensor,
    ) -> Distances {
        let positions: Vec<_> = (0..residues.len()).collect();
        let logits =
            self.forward(graph, Inputs { residues, positions: &positions, embedding, pairs }).bins;
        Distances::from_pair_map(
            graph.backend().download(&graph.backend().softmax(logits.into_value())),
        )
    }
}

impl<B: Backend> Model<B, ContactNetwork> {
    /// The distances in a protein of up to one window, from the language model's `embedding` and
    /// `pairs` for it.
    pub fn predict(
        &self,
        backend: &B,
        residues: &[u8],
        embedding: B::Tensor,
        pairs: B::Tensor,
        evidence: Option<&Evidence>,
    ) -> Distances {
        let graph = Graph::prediction(backend, &self.parameters);
        let mut distances = self.network.distances(&graph, residues, embedding, pairs);
        if let Some(evidence) = evidence {
            distances
                .reweigh(&self.fitted.fusion.apply(distances.contact_logits().view(), evidence));
        }
        distances
    }
}
