//! Layers that pass what is known of a residue to those around it. An interface is a patch of the
//! surface, so a residue's neighbours in space say much about it.

use coevo_nn::layers::{Linear, Normalisation};
use coevo_nn::ops::Over;
use coevo_nn::{Backend, Graph, Layout, Var};
use ndarray::{Array2, Axis};

use super::{FEATURES, SLOPE, protein_mean, window};

/// The residues along the chain that it reaches: a turn of a helix on each side.
const WINDOW: usize = 9;

/// L×L weights that average over a residue's likely contacts, and fade where it has none.
pub fn spread(contacts: &Array2<f32>) -> Array2<f32> {
    contacts / &(contacts.sum_axis(Axis(1)) + 0.5).insert_axis(Axis(1))
}

/// A residual layer over the neighbours in the sequence, those in space, and the whole protein.
pub struct Context {
    message: Linear,
    norm: Normalisation,
    merge: Linear,
}

impl Context {
    /// A layer that updates `width` channels, and passes on `passed` of its own.
    pub fn new(layout: &mut Layout, name: &str, width: usize, passed: usize) -> Self {
        let heard = (WINDOW + 2) * passed;
        Self {
            message: Linear::new(layout, &format!("{name}.message"), width + FEATURES, passed),
            norm: Normalisation::new(layout, &format!("{name}.norm"), passed, Over::Row, SLOPE),
            merge: Linear::with_gain(layout, &format!("{name}.merge"), heard, width, 0.5),
        }
    }

    pub fn apply<B: Backend>(
        &self,
        graph: &Graph<B>,
        x: &Var<B>,
        features: &Var<B>,
        spread: &Var<B>,
        dropout: f32,
    ) -> Var<B> {
        let message = self.norm.apply(graph, &self.message.apply(graph, &[x, features]));
        let message = graph.dropout(message, dropout);
        let heard = [
            &window(graph, &message, WINDOW),
            &graph.linear(&[spread], &message, None, None),
            &protein_mean(graph, &message),
        ];
        self.merge.add_onto(graph, &heard, Some(x))
    }
}
