//! Training a network on a user's data, with its state on disk.

mod collection;
mod data;
mod evidence;
mod structures;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use coevo_models::contacts::homodimer::{self, HomodimerNetwork};
use coevo_models::contacts::{self, ContactNetwork};
use coevo_models::esm::Esm;
use coevo_models::sites::{self, Layers, SiteNetwork};
use coevo_models::training::{Monitor, Schedule, Trainer};
use coevo_models::{Model, Network};
use coevo_nn::Backend;

pub use self::data::Data;
use crate::cache::{self, FolderStore};
use crate::output::write_atomically;
use crate::weights::Checkpoints;

/// The weights that a run starts from.
#[derive(Clone, Debug)]
pub enum Start {
    /// Random ones.
    Scratch,
    /// Those that come with this release.
    Shipped,
    /// A checkpoint.
    File(PathBuf),
}

/// One run of training. Run again with the same settings, it goes on from where it stopped.
///
/// Each method is handed `configure`, which changes the configuration of the starting weights, or
/// else the default one. It returns the path of the checkpoint.
pub struct Training<'a, B: Backend> {
    /// The device.
    pub backend: &'a B,
    /// The language model.
    pub esm: &'a Esm<B>,
    /// What is learnt from.
    pub data: &'a Data,
    /// The first weights. Those whose shapes the configuration changes start at random.
    pub start: &'a Start,
    /// How long and how fast.
    pub schedule: &'a Schedule,
    /// The folder for the checkpoint, and for the state of the run.
    pub out: &'a Path,
    /// Follows the run.
    pub monitor: &'a dyn Monitor,
}

impl<B: Backend> Training<'_, B> {
    /// Trains the contact network.
    pub fn contacts(
        &self,
        configure: impl FnOnce(contacts::Config) -> Result<contacts::Config>,
    ) -> Result<PathBuf> {
        let earlier = self.load::<ContactNetwork>(self.start)?;
        let mut model: Model<B, ContactNetwork> = self.model(earlier.as_ref(), configure)?;
        model.fitted = earlier.map(|earlier| earlier.fitted).unwrap_or_default();
        let (chains, families) = (self.data.chains()?, self.data.families(self.monitor)?);
        self.run(model, |trainer, model| {
            contacts::train(trainer, model, &chains, &families, self.schedule)
        })
    }

    /// Trains the homodimer network. It starts from weights for contacts.
    pub fn homodimer(
        &self,
        configure: impl FnOnce(contacts::Config) -> Result<contacts::Config>,
    ) -> Result<PathBuf> {
        let earlier = self.load::<ContactNetwork>(self.start)?;
        let model: Model<B, HomodimerNetwork> = self.model(earlier.as_ref(), configure)?;
        let dimers = self.data.dimers()?;
        self.run(model, |trainer, model| homodimer::train(trainer, model, &dimers, self.schedule))
    }

    /// Trains some `layers` of the site network.
    ///
    /// Its head for secondary structure is that of the checkpoint `structure`, or else of the
    /// starting weights. Without either it learns from the data, if they can teach it, or is the
    /// shipped one.
    pub fn sites(
        &self,
        configure: impl FnOnce(sites::Config) -> Result<sites::Config>,
        layers: Layers,
        structure: Option<&Path>,
    ) -> Result<PathBuf> {
        let earlier = self.load::<SiteNetwork>(self.start)?;
        let mut model: Model<B, SiteNetwork> = self.model(earlier.as_ref(), configure)?;
        let labelled = self.data.labelled(self.monitor)?;
        let lender = match (structure, earlier) {
            (Some(path), _) => self.load(&Start::File(path.to_owned()))?,
            (None, None) if !self.data.is_collection() => self.load(&Start::Shipped).context(
                "these data hold no secondary structure, so `--structure-from` must name a checkpoint that has learnt it",
            )?,
            (None, earlier) => earlier,
        };
        let lessons = match lender {
            Some(lender) => {
                let (fits, width) =
                    (model.borrow_structure(self.backend, &lender), lender.config.structure_width);
                ensure!(fits, "`structure_width` must be {width}, as in the head that is borrowed");
                None
            }
            None => Some((self.data.annotated()?, self.data.families(self.monitor)?)),
        };
        self.run(model, |trainer, model| {
            if let Some((annotated, families)) = &lessons {
                sites::train_structure(trainer, model, annotated, self.schedule)?;
                sites::fit_fusion(trainer, model, families)?;
            }
            sites::train(trainer, model, &labelled, layers, self.schedule)
        })
    }

    fn load<N: Network>(&self, start: &Start) -> Result<Option<Model<B, N>>> {
        let (backend, language_model) = (self.backend, self.esm.identity());
        match start {
            Start::Scratch => Ok(None),
            Start::Shipped => Checkpoints::default().take(backend, language_model).map(Some),
            Start::File(path) => {
                let named = || path.display().to_string();
                let bytes = fs::read(path).with_context(named)?;
                Model::from_bytes(backend, &bytes, language_model).map(Some).with_context(named)
            }
        }
    }

    /// A model with whatever parameters of an `earlier` one fit it.
    fn model<N: Network, E: Network<Config = N::Config>>(
        &self,
        earlier: Option<&Model<B, E>>,
        configure: impl FnOnce(N::Config) -> Result<N::Config>,
    ) -> Result<Model<B, N>> {
        let config = configure(earlier.map(|earlier| earlier.config.clone()).unwrap_or_default())?;
        let mut model =
            Model::random(self.backend, config, self.esm.identity(), self.schedule.seed)?;
        if let Some(earlier) = earlier {
            model.adopt(self.backend, earlier, "");
            model.record.insert("from".to_owned(), earlier.record.clone().into());
        }
        Ok(model)
    }

    fn run<N: Network>(
        &self,
        mut model: Model<B, N>,
        train: impl FnOnce(&Trainer<B>, &mut Model<B, N>) -> coevo_models::Result<()>,
    ) -> Result<PathBuf> {
        let Self { backend, esm, out, monitor, .. } = *self;
        fs::create_dir_all(out).with_context(|| format!("cannot write {}", out.display()))?;
        let (features, states) = (&cache::features(), &FolderStore(out.join("state")));
        train(&Trainer { backend, esm, features, states, monitor }, &mut model)?;
        let path = out.join(format!("{}.safetensors", N::NAME));
        write_atomically(&path, |file| file.write_all(&model.to_bytes(backend)))?;
        Ok(path)
    }
}
