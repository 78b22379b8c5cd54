//! The layers of a transformer whose weights never change. They have no backward passes.

use bytes::Bytes;
use ndarray::ArrayView2;

use crate::Storage;

/// What follows a product with frozen weights, once the bias is added.
pub enum Finish<'a, T> {
    /// Nothing.
    Plain,
    /// The exact GELU.
    Gelu,
    /// Adding this residual.
    Add(&'a T),
}

/// Sequences whose tokens lie one after another in the rows of a tensor.
pub struct Sequences<'a, T> {
    /// The tokens in each sequence.
    pub lengths: &'a [usize],
    /// The number of attention heads.
    pub heads: usize,
    /// For each position, the cosines and then the sines of its rotary angles: as wide as a head.
    pub rotary: &'a T,
}

/// How the kept attention maps are scaled, after `A + Aᵀ`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MapScale {
    /// `(ln(x + floor) − centre) / spread`.
    Logarithm {
        /// Keeps the logarithm finite.
        floor: f32,
        /// The logarithm that becomes 0.
        centre: f32,
        /// The difference of logarithms that becomes 1.
        spread: f32,
    },
    /// Less the product of the row's and the column's sums over the total (APC).
    ProductCorrected,
}

/// What to keep of the attention maps, which are too large to keep whole. Heads are numbered
/// through all layers. A map leaves out its sequence's first and last token.
#[derive(Clone, Debug)]
pub struct Probe {
    /// For each head, its weight in a regression on the symmetrised, product-corrected maps.
    pub weights: Vec<f32>,
    /// The intercept of that regression.
    pub intercept: f32,
    /// The heads whose maps are kept, in the order of their channels.
    pub kept: Vec<usize>,
    /// How those maps are scaled.
    pub scale: MapScale,
    /// If present, the regression times this factor is one more channel after them.
    pub regression_channel: Option<f32>,
}

/// What a [`Probe`] kept of one sequence with `n` inner tokens.
pub struct Reduced<T> {
    /// The regression, n×n.
    pub regression: T,
    /// The channels, as a pair map, if there are any.
    pub channels: Option<T>,
}

/// Kernels for a frozen transformer. No token's result depends on the other sequences in a batch.
pub trait Transformer: Storage {
    /// A weight matrix laid out for this device's products.
    type Frozen: Send + Sync;
    /// The running reduction of one sequence's attention maps.
    type Maps: Send;

    /// Names the layout of [`Self::freeze`]: back ends with the same name can share its bytes.
    fn frozen_layout(&self) -> &'static str;

    /// Lays out a weight matrix of inputs × outputs. The length is a multiple of 64.
    fn freeze(&self, weight: ArrayView2<f32>) -> Vec<u8>;

    /// The number of bytes that [`Self::freeze`] gives for this shape.
    fn frozen_size(&self, shape: (usize, usize)) -> usize;

    /// Takes up the bytes that [`Self::freeze`] gave for a matrix of this shape.
    fn frozen(&self, bytes: Bytes, shape: (usize, usize)) -> Self::Frozen;

    /// `x·weight + bias`, then `finish`.
    fn frozen_linear(
        &self,
        x: &Self::Tensor,
        weight: &Self::Frozen,
        bias: &Self::Tensor,
        finish: Finish<Self::Tensor>,
    ) -> Self::Tensor;

    /// An empty reduction for a sequence of so many tokens, at least 3.
    fn start_maps(&self, probe: &Probe, tokens: usize) -> Self::Maps;

    /// Rotary self-attention within each sequence. A row of `qkv` is a token's query, key and
    /// value. With `probing`, this layer's maps join each sequence's reduction.
    fn self_attention(
        &self,
        qkv: &Self::Tensor,
        sequences: &Sequences<Self::Tensor>,
        probing: Option<(&Probe, &mut [Self::Maps])>,
    ) -> Self::Tensor;

    /// Ends a reduction, after the last layer.
    fn finish_maps(&self, probe: &Probe, maps: Self::Maps) -> Reduced<Self::Tensor>;
}
