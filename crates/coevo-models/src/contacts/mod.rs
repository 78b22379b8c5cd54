//! Contacts and distances from one sequence: PCP-GC-LM.
//!
//! A sparse *protein graph* updates the residues, a complete graph updates their pairs, and a
//! convolutional head turns the pairs into distributions of distance.

mod calibration;
mod config;
mod crops;
mod distances;
mod graphs;
mod head;
pub mod homodimer;
mod mutants;
mod network;
mod training;

pub use calibration::Calibration;
pub use config::Config;
pub use crops::Chain;
pub use distances::{BINS, Distances};
pub use network::{ContactNetwork, Fitted, Inputs, Outputs};
pub use training::train;

/// The slope of every leaky ReLU.
const SLOPE: f32 = 0.01;
