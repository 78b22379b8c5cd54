//! Contacts between two copies of a chain.
//!
//! The language model's attention does not tell contacts within a chain from those between its
//! copies. This network is the contact network with a second output, trained further on dimers.

mod training;

use coevo_nn::layers::Linear;
use coevo_nn::{Backend, Graph, Layout, Var};
use ndarray::Array2;

pub use self::training::{Dimer, train};
use super::{Calibration, Config, ContactNetwork, Inputs, Outputs};
use crate::esm::Identity;
use crate::regression::sigmoid;
use crate::{Model, Network};

/// About the logit of contact between two residues that are picked at random.
const PRIOR: f32 = -3.5;

/// The contact network, with an output for the other chain.
pub struct HomodimerNetwork {
    within: ContactNetwork,
    between: Linear,
}

impl Network for HomodimerNetwork {
    const NAME: &'static str = "homodimer";
    const SHIPPED: &'static [(usize, &'static [u8])] = &[
        (12, include_bytes!("../../weights/homodimer-35m.safetensors")),
        (33, include_bytes!("../../weights/homodimer-650m.safetensors")),
    ];
    type Config = Config;
    type Fitted = Calibration;

    fn fault(config: &Config) -> Option<&'static str> {
        config.fault()
    }

    fn new(config: &Config, language_model: &Identity, layout: &mut Layout) -> Self {
        Self {
            within: ContactNetwork::new(config, language_model, layout),
            between: Linear::with_gain(layout, "head.between", config.channels, 1, 0.1),
        }
    }
}

impl HomodimerNetwork {
    /// The L×L logits of contact between the chains, and the outputs about one chain.
    fn forward<B: Backend>(&self, graph: &Graph<B>, inputs: Inputs<B>) -> (Var<B>, Outputs<B>) {
        let side = inputs.positions.len();
        let within = self.within.forward(graph, inputs);
        let prior = graph.constant(Array2::from_elem((side * side, 1), PRIOR).view());
        let between = self.between.add_onto(graph, &[&within.pairs], Some(&prior));
        (graph.reshape(between, side), within)
    }

    fn logits<B: Backend>(&self, graph: &Graph<B>, inputs: Inputs<B>) -> Array2<f32> {
        graph.read(&self.forward(graph, inputs).0)
    }
}

impl<B: Backend> Model<B, HomodimerNetwork> {
    /// For a protein of up to one window, the symmetric L×L probabilities that a residue of one
    /// copy has a heavy atom within 8 Å of a residue of the other.
    pub fn predict(&self, backend: &B, inputs: Inputs<B>) -> Array2<f32> {
        let logits = self.network.logits(&Graph::prediction(backend, &self.parameters), inputs);
        self.fitted.apply(logits).mapv_into(sigmoid)
    }
}
