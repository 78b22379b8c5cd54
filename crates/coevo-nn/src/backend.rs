//! What a device must provide to run and train the networks.

use ndarray::{Array2, ArrayView2};

use crate::ops::{
    Convolution, Dense, Edges, Elementwise, Gather, GlobalAttention, Losses, Neighbourhoods,
    Normalise, Pairs, Scan, Transformer,
};

/// A row-major matrix of `f32` on some device. Clones are cheap and never see each other's changes.
pub trait Tensor: Clone + Send + Sync + 'static {
    /// Rows and columns.
    fn shape(&self) -> (usize, usize);

    /// The same values in the same order, in rows of `columns`.
    ///
    /// # Panics
    /// If the values do not fill a whole number of rows.
    #[must_use]
    fn reshaped(self, columns: usize) -> Self;

    /// The number of rows.
    fn rows(&self) -> usize {
        self.shape().0
    }

    /// The number of columns.
    fn columns(&self) -> usize {
        self.shape().1
    }
}

/// A device's memory.
pub trait Storage: Send + Sync + 'static {
    /// A matrix in that memory.
    type Tensor: Tensor;

    /// A matrix of zeros.
    fn zeros(&self, rows: usize, columns: usize) -> Self::Tensor;

    /// Copies a matrix to the device.
    fn upload(&self, values: ArrayView2<f32>) -> Self::Tensor;

    /// Copies a matrix from the device.
    fn download(&self, tensor: &Self::Tensor) -> Array2<f32>;
}

/// A device that has every operation. Kernels panic on operands whose shapes do not fit.
pub trait Backend:
    Convolution
    + Dense
    + Edges
    + Elementwise
    + Gather
    + GlobalAttention
    + Losses
    + Neighbourhoods
    + Normalise
    + Pairs
    + Scan
    + Transformer
{
}
