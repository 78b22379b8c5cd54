//! A network with its trained parameters, and the checkpoint that holds both.

use coevo_nn::{Backend, Checkpoint, Layout, Parameters, Stored};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::esm::Identity;
use crate::{Error, Result};

/// The version of the checkpoints that this release writes. Every later release reads them.
const FORMAT: u32 = 1;

/// An architecture that reads the language model's output.
pub trait Network: Sized + Send + Sync {
    /// What it predicts.
    const NAME: &'static str;
    /// The checkpoints that come with this release, by their language model's number of layers.
    const SHIPPED: &'static [(usize, &'static [u8])];
    /// Its sizes and options.
    type Config: Clone + Default + Serialize + DeserializeOwned + Send + Sync;
    /// What is fitted after its parameters, such as thresholds.
    type Fitted: Clone + Default + Serialize + DeserializeOwned + Send + Sync;

    /// What makes a configuration unusable, if anything.
    fn fault(config: &Self::Config) -> Option<&'static str>;

    /// Adds its parameters to `layout`.
    fn new(config: &Self::Config, language_model: &Identity, layout: &mut Layout) -> Self;
}

/// A network that can predict.
pub struct Model<B: Backend, N: Network> {
    /// The architecture.
    pub network: N,
    /// Its parameters.
    pub parameters: Parameters<B>,
    /// The language model whose output it reads.
    pub language_model: Identity,
    /// Its sizes and options.
    pub config: N::Config,
    /// What was fitted after its parameters.
    pub fitted: N::Fitted,
    /// How it was trained, for people to read.
    pub record: Map<String, Value>,
}

/// The part of a description that every format version has.
#[derive(Serialize, Deserialize)]
struct Label {
    format: u32,
    network: String,
}

#[derive(Serialize, Deserialize)]
struct Description<C, F> {
    #[serde(flatten)]
    label: Label,
    language_model: Identity,
    config: C,
    fitted: F,
    training: Map<String, Value>,
}

fn parse<T: DeserializeOwned>(checkpoint: &Checkpoint) -> Result<T> {
    serde_json::from_str(&checkpoint.description)
        .map_err(|error| Error::Description(error.to_string()))
}

impl<B: Backend, N: Network> Model<B, N> {
    /// An untrained model, whose parameters follow from `seed`.
    ///
    /// # Errors
    /// If the configuration is unusable.
    pub fn random(
        backend: &B,
        config: N::Config,
        language_model: &Identity,
        seed: u64,
    ) -> Result<Self> {
        Self::build(config, language_model, |layout| Ok(Parameters::random(backend, layout, seed)))
    }

    fn build(
        config: N::Config,
        language_model: &Identity,
        parameters: impl FnOnce(&Layout) -> Result<Parameters<B>>,
    ) -> Result<Self> {
        if let Some(fault) = N::fault(&config) {
            return Err(Error::Description(fault.to_owned()));
        }
        let mut layout = Layout::default();
        Ok(Self {
            network: N::new(&config, language_model, &mut layout),
            parameters: parameters(&layout)?,
            language_model: language_model.clone(),
            config,
            fitted: N::Fitted::default(),
            record: Map::new(),
        })
    }

    /// Opens a checkpoint, for use with `language_model`.
    ///
    /// # Errors
    /// If it is broken, is from a later release, holds another network, or was trained on another
    /// language model.
    pub fn from_bytes(backend: &B, bytes: &[u8], language_model: &Identity) -> Result<Self> {
        let checkpoint = Checkpoint::from_bytes(bytes)?;
        let Label { format, network } = parse(&checkpoint)?;
        if format > FORMAT {
            return Err(Error::Version(format));
        }
        if network != N::NAME {
            return Err(Error::OtherNetwork { found: network, wanted: N::NAME });
        }
        let description: Description<N::Config, N::Fitted> = parse(&checkpoint)?;
        if description.language_model != *language_model {
            let (trained, in_use) = (description.language_model, language_model.clone());
            return Err(Error::OtherLanguageModel { trained, in_use });
        }
        let load = |layout: &Layout| Ok(Parameters::load(backend, layout, &checkpoint)?);
        let model = Self::build(description.config, language_model, load)?;
        Ok(Self { fitted: description.fitted, record: description.training, ..model })
    }

    /// The weights that come with this release for `language_model`, if there are any.
    pub fn shipped(backend: &B, language_model: &Identity) -> Option<Self> {
        let (_, bytes) = N::SHIPPED.iter().find(|(layers, _)| *layers == language_model.layers)?;
        Self::from_bytes(backend, bytes, language_model).ok()
    }

    /// Takes from `other` each parameter that has the same name and shape here, if its name starts
    /// with `prefix`. Returns whether every such parameter here was found.
    pub fn adopt<M: Network>(&mut self, backend: &B, other: &Model<B, M>, prefix: &str) -> bool {
        let (mut own, mut theirs) = (Checkpoint::default(), Checkpoint::default());
        self.parameters.save(backend, &mut own);
        other.parameters.save(backend, &mut theirs);
        let mut all = true;
        for (name, matrix) in own.matrices.iter_mut().filter(|(name, _)| name.starts_with(prefix)) {
            match theirs.matrix(name, matrix.dim()) {
                Ok(found) => matrix.assign(&found),
                Err(_) => all = false,
            }
        }
        self.parameters = Parameters::load(backend, self.parameters.layout(), &own)
            .expect("no name or shape has changed");
        all
    }

    /// The bytes of a checkpoint, with the parameters in half precision.
    pub fn to_bytes(&self, backend: &B) -> Vec<u8> {
        let description = Description {
            label: Label { format: FORMAT, network: N::NAME.to_owned() },
            language_model: self.language_model.clone(),
            config: &self.config,
            fitted: &self.fitted,
            training: self.record.clone(),
        };
        let description = serde_json::to_string(&description).expect("a description is plain data");
        let mut checkpoint = Checkpoint { description, ..Checkpoint::default() };
        self.parameters.save(backend, &mut checkpoint);
        checkpoint.to_bytes(Stored::F16)
    }
}
