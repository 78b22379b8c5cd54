//! Operations that use the structure of a pair map.

use crate::{Backend, Graph, Storage, Var};

/// [`Pairs::triangle`] gives channels in groups of this many.
pub const TRIANGLE_GROUP: usize = 16;

/// Kernels on pair maps.
pub trait Pairs: Storage {
    /// `x[i, j] + first[i] + second[j]`.
    fn add_outer(
        &self,
        x: Self::Tensor,
        first: &Self::Tensor,
        second: &Self::Tensor,
    ) -> Self::Tensor;

    /// The sums of `x[i, j]` over `j` and over `i`: the backward pass of [`Self::add_outer`].
    fn margins(&self, x: &Self::Tensor) -> [Self::Tensor; 2];

    /// `(x[i, j] + x[j, i]) / 2`, which is its own backward pass.
    fn symmetrise(&self, x: &Self::Tensor) -> Self::Tensor;

    /// The mean over `k` of `a[i, k] ⊙ b[j, k]`, where `a` and `b` are the left and right halves of
    /// the channels. Each half is a multiple of [`TRIANGLE_GROUP`] wide.
    fn triangle(&self, x: &Self::Tensor) -> Self::Tensor;

    /// The gradient of [`Self::triangle`].
    fn triangle_backward(&self, x: &Self::Tensor, dy: &Self::Tensor) -> Self::Tensor;
}

impl<B: Backend> Graph<'_, B> {
    /// `x[i, j] + first[i] + second[j]`.
    pub fn add_outer(&self, x: Var<B>, first: &Var<B>, second: &Var<B>) -> Var<B> {
        let y = self.backend.add_outer(x.value, &first.value, &second.value);
        self.record(y, [first.slot, second.slot, x.slot], |backend, dy| {
            backend.margins(&dy).into_iter().chain([dy]).map(Some).collect()
        })
    }

    /// `(x[i, j] + x[j, i]) / 2`.
    pub fn symmetrise(&self, x: &Var<B>) -> Var<B> {
        let y = self.backend.symmetrise(&x.value);
        self.record(y, [x.slot], |backend, dy| vec![Some(backend.symmetrise(&dy))])
    }

    /// The product of a triangle multiplicative update: see [`Pairs::triangle`].
    pub fn triangle(&self, x: Var<B>) -> Var<B> {
        self.record(self.backend.triangle(&x.value), [x.slot], move |backend, dy| {
            vec![Some(backend.triangle_backward(&x.value, &dy))]
        })
    }
}
