//! What can go wrong.

use coevo_nn::CheckpointError;

use crate::esm::Identity;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model cannot be loaded, trained or run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The language model's files are broken or are another architecture's.
    #[error("not an ESM-2 model: {0}")]
    LanguageModel(String),
    /// A checkpoint's container or matrices are broken.
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    /// A checkpoint's description is broken.
    #[error("its description is broken: {0}")]
    Description(String),
    /// A checkpoint is from a later release.
    #[error("it has format version {0}, which needs a later release of coevo")]
    Version(u32),
    /// A checkpoint holds another network.
    #[error("it holds a network for {found}, not for {wanted}")]
    OtherNetwork {
        /// What the checkpoint predicts.
        found: String,
        /// What was asked for.
        wanted: &'static str,
    },
    /// A network was trained on the output of another language model.
    #[error("it was trained on {trained}, and the language model in use is {in_use}")]
    OtherLanguageModel {
        /// The one that it was trained on.
        trained: Identity,
        /// The one that is loaded.
        in_use: Identity,
    },
    /// The contact and homodimer networks cannot share one pass of the language model.
    #[error("the weights for contacts and for homodimers must have the same `pair_input`")]
    OtherPairInput,
    /// A protein is empty or past a limit.
    #[error("it has {length} residues, and the limit for {result} is 1 to {limit}")]
    Length {
        /// Its residues.
        length: usize,
        /// The result that has the limit.
        result: &'static str,
        /// The most residues.
        limit: usize,
    },
    /// Training cannot go on.
    #[error("{0}")]
    Training(String),
    /// Reading or writing failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
