//! The back end for NVIDIA GPUs. The kernels are in `coevo-cuda`.

mod check;
mod graphs;
mod layers;
mod transformer;
mod trial;

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};

use coevo_cuda::{Bf16, Buffer, Device, Matrix};
use ndarray::{Array2, ArrayView2};

use crate::{Backend, Storage, Tensor};

/// Why a GPU cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CudaError {
    /// It is missing, or it failed.
    #[error(transparent)]
    Device(#[from] coevo_cuda::Error),
    /// It failed [`Cuda::check`].
    #[error("the GPU disagrees with the CPU in {0}")]
    Disagrees(String),
}

/// An NVIDIA GPU. The factors of its products are bf16 or TF32, and all sums are `f32`.
///
/// Operations cannot return an error. So if the device fails, by running out of memory for example,
/// the next operation that waits for it panics, unless that is inside [`Cuda::guarded`].
#[derive(Clone, Debug)]
pub struct Cuda(Device);

/// The calls of [`Cuda::guarded`] that are under way.
static GUARDS: AtomicUsize = AtomicUsize::new(0);

impl Cuda {
    /// The back end on a device.
    pub fn new(device: Device) -> Self {
        Self(device)
    }

    /// The back end on the GPU of this number, counted from 0.
    ///
    /// # Errors
    /// If there is no such GPU, if it is too old, or if the driver or cuBLAS is missing.
    pub fn open(number: usize) -> Result<Self, CudaError> {
        Ok(Self(Device::open(number)?))
    }

    /// The device.
    pub fn device(&self) -> &Device {
        &self.0
    }

    /// Does some `work`, which ends early if a GPU fails.
    ///
    /// # Errors
    /// That failure.
    pub fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, CudaError> {
        GUARDS.fetch_add(1, Ordering::SeqCst);
        let result = panic::catch_unwind(AssertUnwindSafe(work));
        GUARDS.fetch_sub(1, Ordering::SeqCst);
        result.map_err(|cause| match cause.downcast::<coevo_cuda::Error>() {
            Ok(error) => CudaError::Device(*error),
            Err(other) => panic::resume_unwind(other),
        })
    }

    fn floats(&self, tensor: &Resident) -> Matrix {
        self.take(tensor.clone())
    }

    fn take(&self, tensor: Resident) -> Matrix {
        match tensor {
            Resident::Floats(floats) => floats,
            Resident::Rounded(rounded) => self.0.widen(&rounded),
        }
    }

    fn maybe(&self, tensor: Option<&Resident>) -> Option<Matrix> {
        tensor.map(|tensor| self.floats(tensor))
    }

    fn all(&self, tensors: &[&Resident]) -> Vec<Matrix> {
        tensors.iter().map(|tensor| self.floats(tensor)).collect()
    }

    /// Waits for some values, and adds them up.
    fn total(&self, values: &Buffer<f32>) -> f32 {
        self.read(values).into_iter().map(f64::from).sum::<f64>() as f32
    }

    /// Waits for some values. This is where a failure of the device shows.
    fn read(&self, values: &Buffer<f32>) -> Vec<f32> {
        self.0.download(values).unwrap_or_else(|error| match GUARDS.load(Ordering::SeqCst) {
            0 => panic!("{error}"),
            _ => panic::resume_unwind(Box::new(error)),
        })
    }
}

/// A matrix in the device's memory.
#[derive(Clone)]
pub enum Resident {
    Floats(Matrix),
    /// A result that as a rule goes straight into a product with frozen weights.
    Rounded(Matrix<Bf16>),
}

impl From<Matrix> for Resident {
    fn from(floats: Matrix) -> Self {
        Self::Floats(floats)
    }
}

impl Tensor for Resident {
    fn shape(&self) -> (usize, usize) {
        match self {
            Self::Floats(floats) => floats.shape(),
            Self::Rounded(rounded) => rounded.shape(),
        }
    }

    fn reshaped(self, columns: usize) -> Self {
        let rows = self.rows() * self.columns() / columns;
        match self {
            Self::Floats(floats) => Self::Floats(floats.reshaped(rows, columns)),
            Self::Rounded(rounded) => Self::Rounded(rounded.reshaped(rows, columns)),
        }
    }
}

impl Storage for Cuda {
    type Tensor = Resident;

    fn zeros(&self, rows: usize, columns: usize) -> Resident {
        Matrix::new(self.0.zeros(rows * columns), rows, columns).into()
    }

    fn upload(&self, values: ArrayView2<f32>) -> Resident {
        let dense = values.as_standard_layout();
        let buffer = self.0.upload(dense.as_slice().expect("a standard layout"));
        Matrix::new(buffer, values.nrows(), values.ncols()).into()
    }

    fn download(&self, tensor: &Resident) -> Array2<f32> {
        let values = self.read(&self.floats(tensor));
        Array2::from_shape_vec(tensor.shape(), values).expect("a matrix fills its shape")
    }
}

impl Backend for Cuda {}
