//! Why there is no GPU, or why it stopped.

/// Why there is no GPU, or why it stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The driver's library was not found.
    #[error("no NVIDIA driver is installed")]
    NoDriver,
    /// The driver is for this version of CUDA, times 1,000.
    #[error("the NVIDIA driver is for CUDA {}, and 12 or later is needed", .0 / 1000)]
    OldDriver(i32),
    /// The driver has no GPU of that number.
    #[error("there is no GPU number {wanted}: the NVIDIA driver finds {found}")]
    NoDevice {
        /// The number asked for, from 0.
        wanted: usize,
        /// How many there are.
        found: usize,
    },
    /// The GPU of this name cannot run the kernels.
    #[error("the {0} lacks compute capability 8.0 or memory pools")]
    Unsupported(String),
    /// cuBLAS was not found.
    #[error("cuBLAS was not found: put the folder of libcublas.so.12 or .13 in LD_LIBRARY_PATH")]
    NoBlas,
    /// An allocation failed.
    #[error("the GPU has run out of memory")]
    OutOfMemory,
    /// A call into the driver or cuBLAS failed.
    #[error("the GPU failed with {status} in {call}")]
    Failed {
        /// The call or kernel. The cause may be an earlier kernel.
        call: &'static str,
        /// NVIDIA's name for the failure.
        status: String,
    },
}
