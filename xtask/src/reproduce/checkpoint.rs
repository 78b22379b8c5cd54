//! What a checkpoint says of itself.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use safetensors::SafeTensors;
use serde_json::Value;

use crate::shell;

/// Where the checkout has the shipped weights of a network, if it has any for the language model.
pub fn shipped(model: &str, network: &str) -> PathBuf {
    shell::root().join(format!("crates/coevo-models/weights/{network}-{model}.safetensors"))
}

/// The header of a checkpoint.
pub struct Checkpoint {
    /// Its network, configuration and record of training.
    pub description: Value,
    /// How many numbers it holds.
    pub parameters: usize,
}

impl Checkpoint {
    /// Reads a file.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let (_, header) = SafeTensors::read_metadata(&fs::read(path)?)?;
            let text = header.metadata().as_ref().and_then(|entries| entries.get("coevo"));
            let sizes = header.tensors().into_values().map(|t| t.shape.iter().product::<usize>());
            Ok(Self {
                description: serde_json::from_str(text.context("it is no coevo checkpoint")?)?,
                parameters: sizes.sum(),
            })
        };
        read().with_context(|| path.display().to_string())
    }
}
