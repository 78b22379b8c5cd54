//! Finding a network's weights: in a user's checkpoint, or among those that come with this release.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use coevo_models::esm::Identity;
use coevo_models::{Error, Model, Network};
use coevo_nn::Backend;

/// Checkpoints that a user named, and that no network has taken yet.
#[derive(Default)]
pub struct Checkpoints(Vec<(PathBuf, Vec<u8>)>);

impl Checkpoints {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let read = |path: &PathBuf| {
            Ok((path.to_owned(), fs::read(path).with_context(|| path.display().to_string())?))
        };
        paths.iter().map(read).collect::<Result<_>>().map(Self)
    }

    /// The name of each, and a digest of its content.
    pub fn describe(&self) -> Vec<(String, String)> {
        let describe = |(path, bytes): &(PathBuf, Vec<u8>)| {
            (path.display().to_string(), coevo_models::digest(bytes))
        };
        self.0.iter().map(describe).collect()
    }

    /// The first that holds the network `N`.
    fn take_own<B: Backend, N: Network>(
        &mut self,
        backend: &B,
        language_model: &Identity,
    ) -> Result<Option<Model<B, N>>> {
        for (at, (path, bytes)) in self.0.iter().enumerate() {
            match Model::from_bytes(backend, bytes, language_model) {
                Err(Error::OtherNetwork { .. }) => {}
                model => {
                    let model = model.with_context(|| path.display().to_string())?;
                    self.0.remove(at);
                    return Ok(Some(model));
                }
            }
        }
        Ok(None)
    }

    /// That, or else the network's shipped weights.
    pub fn take<B: Backend, N: Network>(
        &mut self,
        backend: &B,
        language_model: &Identity,
    ) -> Result<Model<B, N>> {
        let own = self.take_own(backend, language_model)?;
        own.or_else(|| Model::shipped(backend, language_model)).with_context(|| {
            let name = N::NAME;
            format!("coevo has no weights for {name} on {language_model}: use `--model 650m` or `--model 35m`, or give a checkpoint from `coevo train {name}`")
        })
    }

    /// Refuses any that is left.
    pub fn finish(self) -> Result<()> {
        match self.0.first() {
            Some((path, _)) => {
                bail!("{}: this command has no use for these weights", path.display())
            }
            None => Ok(()),
        }
    }
}
