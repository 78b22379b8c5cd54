//! Matrix products.

use crate::{Backend, Graph, Storage, Tensor, Var};

/// Which factor of a product is transposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transposed {
    /// `a·b`.
    Neither,
    /// `aᵀ·b`.
    Left,
    /// `a·bᵀ`.
    Right,
}

/// Kernels for matrix products.
pub trait Dense: Storage {
    /// The product of two matrices.
    fn product(&self, a: &Self::Tensor, b: &Self::Tensor, transposed: Transposed) -> Self::Tensor;

    /// `(parts₁ ‖ parts₂ ‖ …)·weight + bias + residual`, without joining the parts.
    fn linear(
        &self,
        parts: &[&Self::Tensor],
        weight: &Self::Tensor,
        bias: Option<&Self::Tensor>,
        residual: Option<&Self::Tensor>,
    ) -> Self::Tensor;

    /// The gradient of the part that meets these `rows` of the weight.
    fn linear_input_gradient(
        &self,
        weight: &Self::Tensor,
        rows: std::ops::Range<usize>,
        dy: &Self::Tensor,
    ) -> Self::Tensor;

    /// The gradients of the weight and of the bias.
    fn linear_weight_gradients(
        &self,
        parts: &[&Self::Tensor],
        dy: &Self::Tensor,
    ) -> [Self::Tensor; 2];
}

impl<B: Backend> Graph<'_, B> {
    /// `(parts₁ ‖ parts₂ ‖ …)·weight + bias + residual`.
    pub fn linear(
        &self,
        parts: &[&Var<B>],
        weight: &Var<B>,
        bias: Option<&Var<B>>,
        residual: Option<&Var<B>>,
    ) -> Var<B> {
        let values: Vec<_> = parts.iter().map(|part| &part.value).collect();
        let (bias_value, residual_value) = (bias.map(Var::value), residual.map(Var::value));
        let y = self.backend.linear(&values, &weight.value, bias_value, residual_value);

        let others = [Some(weight), bias, residual].map(|var| var.and_then(|var| var.slot));
        let inputs: Vec<_> = parts.iter().map(|part| part.slot).chain(others).collect();
        let parts: Vec<Var<B>> = parts.iter().copied().cloned().collect();
        let weight = weight.value.clone();
        self.record(y, inputs, move |backend, dy| {
            let mut gradients = Vec::new();
            let mut rows = 0..0;
            for part in &parts {
                rows = rows.end..rows.end + part.value.columns();
                let dx = |_| backend.linear_input_gradient(&weight, rows.clone(), &dy);
                gradients.push(part.slot.map(dx));
            }
            let values: Vec<_> = parts.iter().map(Var::value).collect();
            gradients.extend(backend.linear_weight_gradients(&values, &dy).map(Some));
            gradients.push(Some(dy));
            gradients
        })
    }
}
