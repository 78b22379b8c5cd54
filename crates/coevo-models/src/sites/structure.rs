//! Secondary structure and accessibility from the embedding, in the place of NetSurfP.

use coevo_nn::layers::{Linear, Normalisation};
use coevo_nn::ops::Over;
use coevo_nn::{Backend, Graph, Layout, Var};
use ndarray::{Array2, Axis, concatenate};

use super::{SLOPE, window};
use crate::regression::sigmoid;

/// DSSP's states, with C for coil.
pub const STATES: &[u8; 8] = b"HGIEBTSC";
/// The states that make up helix, strand and coil.
pub const COARSE_STATES: [(u8, std::ops::Range<usize>); 3] =
    [(b'H', 0..3), (b'E', 3..5), (b'C', 5..8)];
/// The residues that the head sees at once.
const WINDOW: usize = 9;
const DROPOUT: f32 = 0.15;

pub struct StructureHead {
    project: Linear,
    norm: Normalisation,
    mix: Linear,
    states: Linear,
    accessibility: Linear,
}

impl StructureHead {
    pub fn new(layout: &mut Layout, embedding: usize, width: usize) -> Self {
        Self {
            project: Linear::new(layout, "structure.project", embedding, width),
            norm: Normalisation::new(layout, "structure.norm", width, Over::Row, SLOPE),
            mix: Linear::new(layout, "structure.mix", WINDOW * width, width),
            states: Linear::new(layout, "structure.states", 2 * width, STATES.len()),
            accessibility: Linear::new(layout, "structure.accessibility", 2 * width, 1),
        }
    }

    /// The logits of the states, and of the relative accessibility.
    pub fn forward<B: Backend>(&self, graph: &Graph<B>, embedding: &B::Tensor) -> [Var<B>; 2] {
        let embedding = graph.dropout(Var::constant(embedding.clone()), DROPOUT);
        let own = self.norm.apply(graph, &self.project.apply(graph, &[&embedding]));
        let around =
            graph.leaky_relu(self.mix.apply(graph, &[&window(graph, &own, WINDOW)]), SLOPE);
        [&self.states, &self.accessibility].map(|exit| exit.apply(graph, &[&own, &around]))
    }

    /// L×9: the probability of each of the [`STATES`], then the relative accessibility.
    pub fn predict<B: Backend>(&self, graph: &Graph<B>, embedding: &B::Tensor) -> Array2<f32> {
        let (graph, backend) = (graph.frozen(), graph.backend());
        let [states, accessibility] = self.forward(&graph, embedding);
        let states = backend.download(&backend.softmax(states.into_value()));
        concatenate![Axis(1), states, graph.read(&accessibility).mapv(sigmoid)]
    }
}
