#![doc = include_str!("../README.md")]

mod alignment;
mod alphabet;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod engine;
mod error;
mod fit;
mod frequencies;
mod independent;
mod lbfgs;
#[cfg(feature = "lapack")]
mod mean_field;
mod model;
mod modes;
mod neighbours;
mod objective;
mod parameter_file;
mod preconditioner;
mod progress;
mod scores;
#[cfg(test)]
mod testing;
mod weights;

pub use alignment::Alignment;
pub use alphabet::{Alphabet, GAP, Gaps};
#[cfg(feature = "cuda")]
pub use coevo_cuda::Device;
#[cfg(feature = "cuda")]
pub use cuda::check_device;
pub use error::{Error, Result};
pub use fit::{Fit, Plm};
pub use independent::IndependentSites;
#[cfg(feature = "lapack")]
pub use mean_field::MeanField;
pub use model::{Model, pairs};
pub use objective::{FieldGauge, Penalties};
pub use parameter_file::{ParameterFile, Provenance};
pub use progress::{Iteration, Outcome, Progress};
pub use scores::{Apc, Gauge};
pub use weights::Weighting;
