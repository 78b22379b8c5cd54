//! An NVIDIA GPU, and coevo's hand-written CUDA kernels with their launchers.
//!
//! Building needs no CUDA toolkit: the kernels are embedded as PTX, and the driver and cuBLAS are
//! looked for when a [`Device`] is opened.
//!
//! Work is queued, and runs in order. Only [`Device::download`] and [`Device::synchronise`] wait
//! for it, and so only they report a failure. After one, the device does nothing more.
//!
//! ```
//! use coevo_cuda::{Device, Matrix};
//!
//! match Device::open(0) {
//!     Ok(device) => {
//!         let x = Matrix::new(device.upload(&[1.0, 2.0, 3.0, 4.0]), 2, 2);
//!         assert_eq!(device.download(&device.column_sums(&x))?, [4.0, 6.0]);
//!     }
//!     Err(why) => println!("no GPU: {why}"),
//! }
//! # Ok::<(), coevo_cuda::Error>(())
//! ```

mod device;
mod driver;
mod error;
mod kernels;
mod launch;
mod matrix;
mod product;

pub use device::{Buffer, Device};
pub use error::Error;
pub use kernels::attention_maps::Maps;
pub use kernels::edges::EdgeWeights;
pub use kernels::elementwise::Adam;
pub use kernels::global_attention::GlobalAttention;
pub use kernels::neighbours::Lists;
pub use kernels::norm::Norm;
pub use kernels::potts::{Potts, PottsData, PottsGradient, PottsLoss, PottsPenalties};
pub use matrix::{Bf16, Matrix};
pub use product::{Element, Factor, Product};
