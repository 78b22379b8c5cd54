//! From sequences, and any couplings, to contacts, sites and embeddings.
//!
//! ```no_run
//! use coevo::pipeline::{Contacts, Pipeline, Settings};
//! use coevo::prediction::Prediction;
//! use coevo_io::Protein;
//!
//! let settings = Settings { model: "35m".parse()?, contacts: Some(Contacts::Network), ..Settings::default() };
//! let pipeline = Pipeline::load(&settings, |_step| {})?;
//! let mut villin = Prediction::new(Protein::new("HP35", "LSDEDFKAVFGMTRSAFANLPLWKQQNLKKEKGLF"));
//! pipeline.complete(&mut [&mut villin])?;
//! assert_eq!(villin.contacts.unwrap().dim(), (35, 35));
//! # anyhow::Ok(())
//! ```

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use coevo_models::contacts::ContactNetwork;
use coevo_models::contacts::homodimer::HomodimerNetwork;
use coevo_models::esm::WINDOW;
pub use coevo_models::sites::Partner;
use coevo_models::sites::{Residues, SiteNetwork};
use coevo_models::{Evidence, Network, Outcome, Predictor, Query};
pub use coevo_nn::Precision;
use coevo_nn::{Backend, Cpu, Cuda};
use serde::Serialize;
use serde_json::{Value, json};

use crate::couplings::available_memory;
use crate::device::Device;
use crate::language_model::{LanguageModel, Loading, Observer};
use crate::prediction::{Column, Couplings, Distogram, Prediction, Sites};
use crate::weights::Checkpoints;

/// What predicts contacts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Contacts {
    /// PCP-GC-LM, which also gives distances.
    Network,
    /// ESM-2's own contact head, which needs no further weights.
    EsmHead,
}

/// What to predict, and with which weights. By default, nothing.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The language model.
    pub model: LanguageModel,
    /// Whether it must already be in the cache.
    pub offline: bool,
    /// Where the models run: see [`Choice::open`](crate::device::Choice::open).
    pub device: Device,
    /// The precision of matrix products on the CPU.
    pub precision: Precision,
    /// Checkpoints from `coevo train`. Each takes the place of the shipped weights of its network.
    pub weights: Vec<PathBuf>,
    /// What predicts contacts, if they are wanted.
    pub contacts: Option<Contacts>,
    /// Whether the scores of the contact network's edge selector are wanted too.
    pub edges: bool,
    /// Whether contacts between two copies of the chain are wanted.
    pub homodimer: bool,
    /// The partner whose sites are called, if sites are wanted.
    pub sites: Option<Partner>,
    /// Whether the site network's global attention is wanted too.
    pub attention: bool,
    /// Whether the embedding is wanted.
    pub embedding: bool,
    /// The bytes that one protein may need, beside the mapped weights. By default, what is available.
    pub max_memory: Option<u64>,
}

impl Settings {
    /// Everything that results depend on, found without loading a model.
    pub fn describe(&self) -> Result<Value> {
        let networks = [
            (self.contacts == Some(Contacts::Network), ContactNetwork::SHIPPED),
            (self.homodimer, HomodimerNetwork::SHIPPED),
            (self.sites.is_some(), SiteNetwork::SHIPPED),
        ];
        let shipped = networks.iter().filter(|(wanted, _)| *wanted).flat_map(|(_, files)| *files);
        let shipped: String = shipped.map(|(_, bytes)| coevo_models::digest(bytes)).collect();
        Ok(json!({
            "language_model": self.model.version()?,
            "device": self.device.to_string(),
            "precision": match self.device {
                Device::Cpu => Cpu::new(self.precision).precision(),
                Device::Cuda(_) => Precision::Bf16,
            },
            "shipped_weights": coevo_models::digest(shipped.as_bytes()),
            "weights": Checkpoints::read(&self.weights)?.describe(),
            "contacts": self.contacts,
            "edges": self.edges,
            "homodimer": self.homodimer,
            "partner": self.sites,
            "attention": self.attention,
        }))
    }

    /// Refuses a protein that is too long for what is wanted, or for the memory.
    pub fn check(&self, length: usize) -> Result<()> {
        let pairs = self.contacts.is_some() || self.homodimer || self.attention;
        coevo_models::check_length(length, pairs)?;
        let (needed, limit) =
            (self.memory_needed(length), self.max_memory.unwrap_or_else(available_memory));
        let [needed_mb, limit_mb] = [needed, limit].map(|bytes| bytes.div_ceil(1_000_000));
        ensure!(
            needed <= limit,
            "it needs about {needed_mb} MB of memory, and the limit is {limit_mb} MB"
        );
        Ok(())
    }

    /// An estimate from peaks measured with ESM-2 650M and the shipped networks.
    fn memory_needed(&self, length: usize) -> u64 {
        let window = length.min(WINDOW);
        let (in_window, in_protein) = match self.contacts {
            _ if self.homodimer => (1600, 220),
            Some(Contacts::Network) => (1300, 200),
            None if !self.attention => (40, 0),
            _ => (40, 30),
        };
        let for_residues = 100_000 * window + if self.embedding { 5120 } else { 300 } * length;
        (for_residues + in_window * window * window + in_protein * length * length) as u64
    }
}

/// Loaded models, ready for any number of proteins.
pub struct Pipeline(Placed);

enum Placed {
    Cpu(Box<Models<Cpu>>),
    Cuda(Box<Models<Cuda>>),
}

struct Models<B: Backend> {
    predictor: Predictor<B>,
    partner: Option<Partner>,
}

impl Pipeline {
    /// Loads the models. `observer` is told about a download or a first-time packing.
    pub fn load(
        settings: &Settings,
        observer: impl Fn(Loading) + Send + Sync + 'static,
    ) -> Result<Self> {
        let (cpu, observer) = (Cpu::new(settings.precision), &(Arc::new(observer) as _));
        Ok(Self(match &settings.device {
            Device::Cpu => Placed::Cpu(Models::load(cpu, settings, observer)?.into()),
            Device::Cuda(cuda) => {
                Placed::Cuda(Models::load(cuda.clone(), settings, observer)?.into())
            }
        }))
    }

    /// Adds the wanted results to each prediction. The networks read the couplings of those that
    /// have any. Short proteins are faster together, and on the CPU give the same results as alone.
    pub fn complete(&self, predictions: &mut [&mut Prediction]) -> Result<()> {
        match &self.0 {
            Placed::Cpu(models) => models.complete(predictions),
            Placed::Cuda(models) => Cuda::guarded(|| models.complete(predictions))?,
        }
    }
}

impl<B: Backend> Models<B> {
    fn load(backend: B, settings: &Settings, observer: &Observer) -> Result<Self> {
        let mut own = Checkpoints::read(&settings.weights)?;
        let esm = settings.model.load(&backend, settings.offline, observer)?;
        let network = settings.contacts == Some(Contacts::Network);
        let contacts = network.then(|| own.take(&backend, esm.identity())).transpose()?;
        let homodimer =
            settings.homodimer.then(|| own.take(&backend, esm.identity())).transpose()?;
        let sites = settings
            .sites
            .map(|_| own.take::<_, SiteNetwork>(&backend, esm.identity()))
            .transpose()?;
        own.finish()?;
        if let Some((model, partner)) = sites.as_ref().zip(settings.sites) {
            ensure!(
                model.fitted.calls[partner as usize].is_some(),
                "the site weights were not trained for this `--partner`"
            );
        }
        let contact_head = settings.contacts == Some(Contacts::EsmHead);
        let predictor = Predictor {
            backend,
            esm,
            contacts,
            edges: settings.edges,
            homodimer,
            sites,
            attention: settings.attention,
            embedding: settings.embedding,
            contact_head,
        };
        Ok(Self { predictor, partner: settings.sites })
    }

    fn complete(&self, predictions: &mut [&mut Prediction]) -> Result<()> {
        let evidence: Vec<_> =
            predictions.iter().map(|found| found.couplings.as_ref().and_then(evidence)).collect();
        let queries = predictions.iter().zip(&evidence);
        let queries = queries.map(|(found, evidence)| Query {
            sequence: found.protein.residues(),
            evidence: evidence.as_ref(),
            supplied: &found.supplied,
        });
        let outcomes = self.predictor.predict(&queries.collect::<Vec<_>>())?;
        for (prediction, outcome) in predictions.iter_mut().zip(outcomes) {
            self.fill(prediction, outcome);
        }
        Ok(())
    }

    fn fill(&self, prediction: &mut Prediction, outcome: Outcome) {
        let windows = coevo_models::windows(prediction.protein.len()).count();
        prediction.note("language_model_windows", windows);
        prediction.embedding = outcome.embedding;
        prediction.contacts = outcome.contact_head;
        prediction.edges = outcome.edges;
        prediction.homodimer = outcome.homodimer;
        prediction.attention = outcome.attention;
        if let Some((distances, model)) = outcome.distances.zip(self.predictor.contacts.as_ref()) {
            prediction.contacts = Some(distances.contacts());
            prediction.distogram = (model.config.distances).then(|| Distogram {
                expected: distances.expected(),
                probabilities: distances.bins,
            });
        }
        prediction.sites = outcome
            .residues
            .and_then(|residues| self.sites(&residues, prediction.protein.residues()));
    }

    fn sites(&self, found: &Residues, residues: &[u8]) -> Option<Sites> {
        let (partner, calls) = (self.partner?, self.predictor.sites.as_ref()?.fitted.calls);
        let columns = [
            ("any", Column::Numbers(found.sites(Partner::Any))),
            ("hetero", Column::Numbers(found.sites(Partner::Hetero))),
            ("ss3", Column::Letters(found.ss3())),
            ("ss8", Column::Letters(found.ss8())),
            ("rsa", Column::Numbers(found.rsa())),
            ("asa", Column::Numbers(found.asa(residues))),
        ];
        Some(Sites {
            probabilities: found.sites(partner),
            threshold: calls[partner as usize]?.threshold,
            columns: columns.map(|(name, column)| (name.to_owned(), column)).into(),
        })
    }
}

/// What the networks read of a protein's couplings. Those of RNA have none.
pub(crate) fn evidence(couplings: &Couplings) -> Option<Evidence> {
    let frequencies = couplings.frequencies.clone()?;
    Some(Evidence { scores: couplings.scores.clone(), frequencies, depth: couplings.depth.clone() })
}
