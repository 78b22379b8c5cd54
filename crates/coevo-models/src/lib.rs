//! ESM-2, PCP-GC-LM and CoGANPPIS, their training and their shipped weights.
//!
//! [`Predictor`] runs the language model once on each protein and hands what it found to the
//! networks. Everything is generic over a [`coevo_nn::Backend`], and takes and gives bytes, never
//! paths.

pub mod contacts;
mod error;
pub mod esm;
mod evidence;
mod model;
mod predictor;
mod reading;
mod regression;
mod residues;
pub mod sites;
pub mod training;
mod windows;

pub use error::{Error, Result};
pub use evidence::{Evidence, Fusion};
pub use model::{Model, Network};
pub use predictor::{
    LONGEST_FOR_CONTACTS, LONGEST_FOR_RESIDUES, Outcome, Predictor, Query, check_length,
};
pub use windows::windows;

/// A short name for some bytes: 32 hexadecimal digits of their SHA-256.
pub fn digest(bytes: &[u8]) -> String {
    use sha2::{Digest, Sha256};
    Sha256::digest(bytes)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}
