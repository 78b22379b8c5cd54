//! The dilated 3×3 convolution of a pair map.

use crate::{Backend, Graph, Storage, Var};

/// Kernels for the convolution of a pair map with zeros around it.
///
/// Row `(3·a + b)·inputs + c` of the weight meets channel `c` of the pair at
/// `(i + (a − 1)·dilation, j + (b − 1)·dilation)`.
pub trait Convolution: Storage {
    /// The convolution, plus bias and residual.
    fn convolve(
        &self,
        x: &Self::Tensor,
        weight: &Self::Tensor,
        bias: &Self::Tensor,
        dilation: usize,
        residual: Option<&Self::Tensor>,
    ) -> Self::Tensor;

    /// The gradients of `x`, the weight and the bias.
    fn convolve_backward(
        &self,
        x: &Self::Tensor,
        weight: &Self::Tensor,
        dilation: usize,
        dy: &Self::Tensor,
    ) -> [Self::Tensor; 3];
}

impl<B: Backend> Graph<'_, B> {
    /// The [`Convolution`] of a pair map, plus bias and residual.
    pub fn convolve(
        &self,
        x: &Var<B>,
        weight: &Var<B>,
        bias: &Var<B>,
        dilation: usize,
        residual: Option<&Var<B>>,
    ) -> Var<B> {
        let inputs = [x.slot, weight.slot, bias.slot, residual.and_then(|var| var.slot)];
        let (x, weight) = (x.value.clone(), weight.value.clone());
        let y = self.backend.convolve(&x, &weight, &bias.value, dilation, residual.map(Var::value));
        self.record(y, inputs, move |backend, dy| {
            let gradients = backend.convolve_backward(&x, &weight, dilation, &dy);
            gradients.into_iter().chain([dy]).map(Some).collect()
        })
    }
}
