//! Layer and instance normalisation.

use serde::{Deserialize, Serialize};

use crate::{Backend, Graph, Storage, Var};

/// The values that share a mean and a variance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Over {
    /// Those of one row: layer normalisation.
    Row,
    /// Those of one column: instance normalisation.
    Column,
}

/// The settings of a normalisation.
#[derive(Clone, Copy, Debug)]
pub struct Norm {
    /// The values that share a mean and a variance.
    pub over: Over,
    /// Added to the variance.
    pub epsilon: f32,
    /// The slope of the leaky ReLU that follows; 1 for none.
    pub slope: f32,
}

/// Kernels for normalisation.
pub trait Normalise: Storage {
    /// Standardises `x`, scales and shifts each column, and applies the leaky ReLU.
    fn normalise(
        &self,
        x: &Self::Tensor,
        scale: &Self::Tensor,
        shift: &Self::Tensor,
        norm: Norm,
    ) -> Self::Tensor;

    /// The gradients of `x`, the scale and the shift.
    fn normalise_backward(
        &self,
        x: &Self::Tensor,
        scale: &Self::Tensor,
        shift: &Self::Tensor,
        norm: Norm,
        dy: Self::Tensor,
    ) -> [Self::Tensor; 3];
}

impl<B: Backend> Graph<'_, B> {
    /// Standardises `x`, scales and shifts each column, and applies a leaky ReLU.
    pub fn normalise(&self, x: &Var<B>, scale: &Var<B>, shift: &Var<B>, norm: Norm) -> Var<B> {
        let inputs = [x.slot, scale.slot, shift.slot];
        let [x, scale, shift] = [x, scale, shift].map(|var| var.value.clone());
        self.record(self.backend.normalise(&x, &scale, &shift, norm), inputs, move |backend, dy| {
            backend.normalise_backward(&x, &scale, &shift, norm, dy).map(Some).into()
        })
    }
}
