//! Attention whose scores come from a small network on each pair.

use crate::{Backend, Graph, Storage, Var};

/// The operands of [`GlobalAttention`], for `n` items of width `d`.
#[derive(Clone)]
pub struct AttentionInputs<T> {
    /// The items `h`, n×d.
    pub items: T,
    /// The part of a score that depends only on the item attended to, n×1.
    pub key_scores: T,
    /// The weight `W` on the product of two items, d×d.
    pub pair_weight: T,
    /// The vector `q` that turns the pair's hidden layer into a score, d×1.
    pub pair_readout: T,
    /// The factor `r` on the prior, 1×1.
    pub prior_readout: T,
}

impl<T> AttentionInputs<T> {
    pub(crate) fn into_array(self) -> [T; 5] {
        [self.items, self.key_scores, self.pair_weight, self.pair_readout, self.prior_readout]
    }

    pub(crate) fn map<U>(&self, f: impl Fn(&T) -> U) -> AttentionInputs<U> {
        AttentionInputs {
            items: f(&self.items),
            key_scores: f(&self.key_scores),
            pair_weight: f(&self.pair_weight),
            pair_readout: f(&self.pair_readout),
            prior_readout: f(&self.prior_readout),
        }
    }
}

/// The gradient of each operand.
pub type AttentionGradients<T> = AttentionInputs<T>;

/// The result of [`GlobalAttention`].
pub struct Attended<T> {
    /// `Σⱼ αᵢⱼ·hⱼ`, n×d.
    pub output: T,
    /// The attention weights `α`, n×n.
    pub weights: T,
}

/// Kernels for the attention `α = softmaxⱼ(π)` with
/// `πᵢⱼ = key_scoresⱼ + LeakyReLU((hᵢ ⊙ hⱼ)·W)·q + r·priorᵢⱼ`. No kernel holds n×n×d values.
pub trait GlobalAttention: Storage {
    /// The attention, given an n×n `prior` and the `slope` of the leaky ReLU.
    fn global_attention(
        &self,
        inputs: &AttentionInputs<Self::Tensor>,
        prior: &Self::Tensor,
        slope: f32,
    ) -> Attended<Self::Tensor>;

    /// The gradients, given the attention `weights` of the forward pass.
    fn global_attention_backward(
        &self,
        inputs: &AttentionInputs<Self::Tensor>,
        prior: &Self::Tensor,
        slope: f32,
        weights: &Self::Tensor,
        dy: &Self::Tensor,
    ) -> AttentionGradients<Self::Tensor>;
}

impl<B: Backend> Graph<'_, B> {
    /// [`GlobalAttention`]. No gradient passes through the returned weights.
    pub fn global_attention(
        &self,
        inputs: &AttentionInputs<Var<B>>,
        prior: &B::Tensor,
        slope: f32,
    ) -> Attended<Var<B>> {
        let (values, prior) = (inputs.map(|var| var.value.clone()), prior.clone());
        let Attended { output, weights } = self.backend.global_attention(&values, &prior, slope);
        let shown = Var::constant(weights.clone());
        let output =
            self.record(output, inputs.map(|var| var.slot).into_array(), move |backend, dy| {
                let gradients =
                    backend.global_attention_backward(&values, &prior, slope, &weights, &dy);
                gradients.into_array().map(Some).into()
            });
        Attended { output, weights: shown }
    }
}
