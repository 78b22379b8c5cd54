//! Losses. Each is a weighted sum, so the caller's weights choose the mean and the mask.

use ndarray::{ArrayView2, array};

use crate::{Backend, Graph, Storage, Var};

/// The right answer for one row of logits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Class {
    /// The column that should win.
    pub index: u16,
    /// The row's weight in the loss; 0 leaves it out.
    pub weight: f32,
}

/// Kernels for losses. Each returns the loss and its gradient.
pub trait Losses: Storage {
    /// The softmax of each row.
    fn softmax(&self, logits: Self::Tensor) -> Self::Tensor;

    /// `−Σ weight·ln softmax(row)[index]`.
    fn cross_entropy(&self, logits: &Self::Tensor, classes: &[Class]) -> (f32, Self::Tensor);

    /// `−Σ yes·ln σ(x) + no·ln(1 − σ(x))`.
    fn logistic_loss(
        &self,
        logits: &Self::Tensor,
        yes: ArrayView2<f32>,
        no: ArrayView2<f32>,
    ) -> (f32, Self::Tensor);
}

impl<B: Backend> Graph<'_, B> {
    /// `−Σ weight·ln softmax(row)[index]`, with one class for each row.
    pub fn cross_entropy(&self, logits: &Var<B>, classes: &[Class]) -> Var<B> {
        self.loss(logits, self.backend.cross_entropy(&logits.value, classes))
    }

    /// `−Σ yes·ln σ(x) + no·ln(1 − σ(x))`, with two weights for each logit.
    pub fn logistic_loss(
        &self,
        logits: &Var<B>,
        yes: ArrayView2<f32>,
        no: ArrayView2<f32>,
    ) -> Var<B> {
        self.loss(logits, self.backend.logistic_loss(&logits.value, yes, no))
    }

    fn loss(&self, logits: &Var<B>, (loss, gradient): (f32, B::Tensor)) -> Var<B> {
        self.record(self.backend.upload(array![[loss]].view()), [logits.slot], |backend, dy| {
            let factor = backend.download(&dy)[[0, 0]];
            let scaled = || backend.combine(factor, gradient.clone(), 0.0, &gradient);
            vec![Some(if factor == 1.0 { gradient } else { scaled() })]
        })
    }
}
