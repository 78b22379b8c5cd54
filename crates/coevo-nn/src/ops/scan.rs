//! A one-dimensional convolution along each row, pooled by its maximum.

use crate::{Backend, Graph, Storage, Tensor, Var};

/// Kernels that slide filters along rows. Column `f` of the weight is filter `f`; it has an odd
/// number of taps, is centred on each position in turn, and sees zeros beyond the row's ends.
pub trait Scan: Storage {
    /// For each row and filter, the largest response plus the bias, and its position.
    fn scan(
        &self,
        x: &Self::Tensor,
        weight: &Self::Tensor,
        bias: &Self::Tensor,
    ) -> [Self::Tensor; 2];

    /// The gradients of the weight, which has `taps` rows, and of the bias.
    fn scan_backward(
        &self,
        x: &Self::Tensor,
        taps: usize,
        positions: &Self::Tensor,
        dy: &Self::Tensor,
    ) -> [Self::Tensor; 2];
}

impl<B: Backend> Graph<'_, B> {
    /// The largest response of each filter to each row of the constant `x`: see [`Scan`].
    pub fn scan(&self, x: &B::Tensor, weight: &Var<B>, bias: &Var<B>) -> Var<B> {
        let [y, positions] = self.backend.scan(x, &weight.value, &bias.value);
        let (x, taps) = (x.clone(), weight.value.rows());
        self.record(y, [weight.slot, bias.slot], move |backend, dy| {
            backend.scan_backward(&x, taps, &positions, &dy).map(Some).into()
        })
    }
}
