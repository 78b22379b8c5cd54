//! Couplings, contacts and interaction sites of proteins, from an alignment or one sequence.

pub mod couplings;
pub mod input;
pub mod output;
pub mod prediction;
