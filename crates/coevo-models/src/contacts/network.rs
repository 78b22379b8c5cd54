//! The whole contact network.

use coevo_nn::layers::Linear;
use coevo_nn::{Backend, Graph, Layout, Tensor, Var};
use serde::{Deserialize, Serialize};

use super::graphs::{EdgeUpdate, NodeUpdate, neighbours};
use super::head::Head;
use super::{BINS, Calibration, Config, Distances, SLOPE};
use crate::esm::Identity;
use crate::residues::one_hot;
use crate::{Evidence, Fusion, Model, Network};

/// The twenty amino acids, and any other letter.
const LETTERS: usize = 21;

/// PCP-GC-LM.
pub struct ContactNetwork {
    pub(super) config: Config,
    selector: [Linear; 2],
    layers: Vec<(NodeUpdate, Option<EdgeUpdate>)>,
    head: Head,
    exit: Linear,
}

/// What is fitted after the network's parameters.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fitted {
    /// How the network's logits of contact are scaled.
    #[serde(default)]
    pub calibration: Calibration,
    /// How an alignment then corrects them.
    pub fusion: Fusion,
}

/// Some residues of a protein, with the language model's features for them.
pub struct Inputs<'a, B: Backend> {
    /// Their letters.
    pub residues: &'a [u8],
    /// Their places in the protein.
    pub positions: &'a [usize],
    /// Their embeddings, and beside them the inner layers if the configuration has them.
    pub embedding: B::Tensor,
    /// The pair map of [`Config::pair_input`].
    pub pairs: B::Tensor,
}

/// The pair maps of a forward pass.
pub struct Outputs<B: Backend> {
    /// The edge selector's logit of contact.
    pub edges: Var<B>,
    /// The head's last features, symmetric.
    pub pairs: Var<B>,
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
        let mut nodes = config.embedding_width(language_model.width) + LETTERS;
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
            exit: Linear::new(layout, "head.exit", config.channels, BINS),
        }
    }
}

impl ContactNetwork {
    /// The forward pass.
    pub fn forward<B: Backend>(&self, graph: &Graph<B>, inputs: Inputs<B>) -> Outputs<B> {
        let read = |x: B::Tensor| {
            let blank = || graph.backend().zeros(x.rows(), x.columns());
            Var::constant(if self.config.language_model { x } else { blank() })
        };
        let mut edges = vec![read(inputs.pairs)];
        let hidden = graph.leaky_relu(self.selector[0].apply(graph, &[&edges[0]]), SLOPE);
        let scores =
            graph.reshape(self.selector[1].apply(graph, &[&{ hidden }]), inputs.positions.len());
        let neighbours = neighbours(graph, &self.config, &scores, inputs.positions);

        let letters = graph.constant(one_hot(inputs.residues, LETTERS).view());
        let embedding = graph.column_dropout(read(inputs.embedding), self.config.embedding_dropout);
        let mut nodes = vec![embedding, letters];
        for (node_update, edge_update) in &self.layers {
            nodes = vec![node_update.apply(graph, &nodes.iter().collect::<Vec<_>>(), &neighbours)];
            if let Some(edge_update) = edge_update {
                edge_update.apply(graph, &nodes[0], &mut edges);
            }
        }
        let pairs = self.head.apply(graph, &nodes[0], edges, inputs.positions);
        Outputs { edges: scores, bins: self.exit.apply(graph, &[&pairs]), pairs }
    }

    /// The distances before calibration, and the edge selector's logits.
    pub(super) fn distances<B: Backend>(
        &self,
        graph: &Graph<B>,
        inputs: Inputs<B>,
    ) -> (Distances, B::Tensor) {
        let (Outputs { edges, bins, pairs }, backend) =
            (self.forward(graph, inputs), graph.backend());
        drop(pairs);
        let bins = backend.download(&backend.softmax(bins.into_value()));
        (Distances::from_pair_map(bins), edges.into_value())
    }
}

impl<B: Backend> Model<B, ContactNetwork> {
    /// The distances in a protein of up to one window, and the L×L logits by which each residue
    /// chose its edges in the protein graph.
    pub fn predict(
        &self,
        backend: &B,
        inputs: Inputs<B>,
        evidence: Option<&Evidence>,
    ) -> (Distances, B::Tensor) {
        let graph = Graph::prediction(backend, &self.parameters);
        let (mut distances, edges) = self.network.distances(&graph, inputs);
        let mut logits = self.fitted.calibration.apply(distances.contact_logits());
        if let Some(evidence) = evidence {
            logits = self.fitted.fusion.apply(logits.view(), evidence);
        }
        distances.reweigh(&logits);
        (distances, edges)
    }
}
