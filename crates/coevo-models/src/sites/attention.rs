//! The attention of each residue to the whole protein.

use coevo_nn::layers::Linear;
use coevo_nn::ops::{Attended, AttentionInputs};
use coevo_nn::{Backend, Graph, Init, Layout, Parameter, Var};

use super::{SLOPE, protein_mean};

/// Coevolution-enhanced global attention. The paper's `q₁` is cut into the three parts that meet
/// `W₁(p ⊙ hⱼ)`, `W₂(hᵢ ⊙ hⱼ)` and `wᵢⱼ`.
pub struct Attention {
    protein_weight: Linear,
    protein_readout: Linear,
    pair_weight: Parameter,
    pair_readout: Parameter,
    coupling_readout: Parameter,
}

impl Attention {
    pub fn new(layout: &mut Layout, name: &str, width: usize) -> Self {
        Self {
            protein_weight: Linear::without_bias(layout, &format!("{name}.protein"), width, width),
            protein_readout: Linear::without_bias(
                layout,
                &format!("{name}.protein_readout"),
                width,
                1,
            ),
            pair_weight: layout.add(format!("{name}.pair"), (width, width), Init::Random(1.0)),
            pair_readout: layout.add(format!("{name}.pair_readout"), (width, 1), Init::Random(1.0)),
            // A residue's contacts start out with about as much attention as all others together.
            coupling_readout: layout.add(
                format!("{name}.coupling_readout"),
                (1, 1),
                Init::Constant(5.0),
            ),
        }
    }

    pub fn apply<B: Backend>(
        &self,
        graph: &Graph<B>,
        h: &Var<B>,
        couplings: &B::Tensor,
    ) -> Attended<Var<B>> {
        // Eq. 4.
        let protein = protein_mean(graph, h);
        // Eq. 1 to 3. A probability passes the leaky ReLU unchanged.
        let matched = self.protein_weight.apply(graph, &[&graph.multiply(&protein, h)]);
        let inputs = AttentionInputs {
            items: h.clone(),
            key_scores: self.protein_readout.apply(graph, &[&graph.leaky_relu(matched, SLOPE)]),
            pair_weight: graph.parameter(self.pair_weight),
            pair_readout: graph.parameter(self.pair_readout),
            prior_readout: graph.parameter(self.coupling_readout),
        };
        graph.global_attention(&inputs, couplings, SLOPE)
    }
}
