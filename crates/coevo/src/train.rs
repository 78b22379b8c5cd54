//! Training a network on a folder of data, with its state and its learning curve on disk.

mod data;
mod evidence;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use coevo_models::contacts::{self, ContactNetwork};
use coevo_models::esm::Esm;
use coevo_models::sites::{self, SiteNetwork};
use coevo_models::training::{Monitor, Schedule, Trainer};
use coevo_models::{Model, Network};
use coevo_nn::Cpu;

pub use self::data::Data;
use crate::cache::{self, FolderStore};
use crate::output::write_atomically;

/// One run of training. Run again with the same settings, it goes on from where it stopped.
pub struct Training<'a> {
    /// The device.
    pub cpu: &'a Cpu,
    /// The language model.
    pub esm: &'a Esm<Cpu>,
    /// What is learnt from.
    pub data: &'a Data,
    /// How long and how fast.
    pub schedule: &'a Schedule,
    /// The folder for the checkpoint, and for the state of the run.
    pub out: &'a Path,
    /// Follows the run.
    pub monitor: &'a dyn Monitor,
}

impl Training<'_> {
    /// Trains the contact network, and returns the path of its checkpoint.
    pub fn contacts(&self, config: contacts::Config) -> Result<PathBuf> {
        let (chains, families) = (self.data.chains()?, self.data.families(self.monitor)?);
        self.run::<ContactNetwork>(config, |trainer, model| {
            contacts::train(trainer, model, &chains, &families, self.schedule)
        })
    }

    /// Trains the site network, and returns the path of its checkpoint.
    pub fn sites(&self, config: sites::Config) -> Result<PathBuf> {
        let data = sites::Data {
            annotated: self.data.annotated()?,
            labelled: self.data.labelled(self.monitor)?,
            families: self.data.families(self.monitor)?,
        };
        self.run::<SiteNetwork>(config, |trainer, model| {
            sites::train(trainer, model, &data, self.schedule)
        })
    }

    fn run<N: Network>(
        &self,
        config: N::Config,
        train: impl FnOnce(&Trainer<Cpu>, &mut Model<Cpu, N>) -> coevo_models::Result<()>,
    ) -> Result<PathBuf> {
        fs::create_dir_all(self.out)
            .with_context(|| format!("cannot write {}", self.out.display()))?;
        let mut model = Model::random(self.cpu, config, self.esm.identity(), self.schedule.seed)?;
        let (features, states) = (&cache::features(), &FolderStore(self.out.join("state")));
        train(
            &Trainer { backend: self.cpu, esm: self.esm, features, states, monitor: self.monitor },
            &mut model,
        )?;
        let path = self.out.join(format!("{}.safetensors", N::NAME));
        write_atomically(&path, |file| file.write_all(&model.to_bytes(self.cpu)))?;
        Ok(path)
    }
}
