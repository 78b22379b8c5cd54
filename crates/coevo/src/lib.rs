//! Couplings, contacts and interaction sites of proteins, from an alignment or one sequence.

pub mod cache;
pub mod couplings;
pub mod device;
pub mod input;
pub mod language_model;
pub mod output;
pub mod pipeline;
pub mod prediction;
pub mod search;
pub mod supplied;
pub mod train;
mod weights;
