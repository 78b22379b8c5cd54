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

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use coevo_models::contacts::ContactNetwork;
use coevo_models::esm::{Identity, WINDOW};
pub use coevo_models::sites::Partner;
use coevo_models::sites::{Residues, SiteNetwork};
use coevo_models::{Error, Evidence, Model, Network, Outcome, Predictor, Query};
use coevo_nn::Cpu;
pub use coevo_nn::Precision;
use serde::Serialize;
use serde_json::{Value, json};

use crate::couplings::available_memory;
use crate::language_model::{LanguageModel, Loading};
use crate::prediction::{Column, Couplings, Distogram, Prediction, Sites};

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
    /// The precision of matrix products.
    pub precision: Precision,
    /// Checkpoints from `coevo train`. Each takes the place of the shipped weights of its network.
    pub weights: Vec<PathBuf>,
    /// What predicts contacts, if they are wanted.
    pub contacts: Option<Contacts>,
    /// The partner whose sites are called, if sites are wanted.
    pub sites: Option<Partner>,
    /// Whether the embedding is wanted.
    pub embedding: bool,
    /// The bytes that one protein may need, beside the mapped weights. By default, what is available.
    pub max_memory: Option<u64>,
}

impl Settings {
    /// Everything that results depend on, found without loading a model.
    pub fn describe(&self) -> Result<Value> {
        let shipped = ContactNetwork::SHIPPED.iter().chain(SiteNetwork::SHIPPED);
        let shipped: String = shipped.map(|(_, bytes)| coevo_models::digest(bytes)).collect();
        let own = self.checkpoints()?;
        let own = self
            .weights
            .iter()
            .zip(own)
            .map(|(path, bytes)| (path.display().to_string(), coevo_models::digest(&bytes)));
        Ok(json!({
            "language_model": self.model.version()?,
            "precision": Cpu::new(self.precision).precision(),
            "shipped_weights": coevo_models::digest(shipped.as_bytes()),
            "weights": own.collect::<Vec<_>>(),
            "contacts": self.contacts,
            "partner": self.sites,
        }))
    }

    /// Refuses a protein that is too long for what is wanted, or for the memory.
    pub fn check(&self, length: usize) -> Result<()> {
        coevo_models::check_length(length, self.contacts.is_some())?;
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
            Some(Contacts::Network) => (1300, 200),
            Some(Contacts::EsmHead) => (40, 30),
            None => (40, 0),
        };
        let for_residues = 100_000 * window + if self.embedding { 5120 } else { 300 } * length;
        (for_residues + in_window * window * window + in_protein * length * length) as u64
    }

    fn checkpoints(&self) -> Result<Vec<Vec<u8>>> {
        self.weights
            .iter()
            .map(|path| fs::read(path).with_context(|| path.display().to_string()))
            .collect()
    }
}

/// The checkpoints that the user named and no network has taken yet.
struct Checkpoints<'a>(Vec<(&'a PathBuf, Vec<u8>)>);

impl Checkpoints<'_> {
    /// The first that holds the network `N`, or else its shipped weights.
    fn take<N: Network>(&mut self, cpu: &Cpu, language_model: &Identity) -> Result<Model<Cpu, N>> {
        for (at, (path, bytes)) in self.0.iter().enumerate() {
            match Model::from_bytes(cpu, bytes, language_model) {
                Err(Error::OtherNetwork { .. }) => {}
                model => {
                    let model = model.with_context(|| path.display().to_string());
                    self.0.remove(at);
                    return model;
                }
            }
        }
        Model::shipped(cpu, language_model).with_context(|| {
            let name = N::NAME;
            format!("coevo has no weights for {name} on {language_model}: use `--model 650m` or `--model 35m`, or give `--weights` from `coevo train {name}`")
        })
    }
}

/// Loaded models, ready for any number of proteins.
pub struct Pipeline {
    predictor: Predictor<Cpu>,
    partner: Option<Partner>,
}

impl Pipeline {
    /// Loads the models. `observer` is told about a download or a first-time packing.
    pub fn load(
        settings: &Settings,
        observer: impl Fn(Loading) + Send + Sync + 'static,
    ) -> Result<Self> {
        let mut own = Checkpoints(settings.weights.iter().zip(settings.checkpoints()?).collect());
        let backend = Cpu::new(settings.precision);
        let esm = settings.model.load(&backend, settings.offline, &(Arc::new(observer) as _))?;
        let network = settings.contacts == Some(Contacts::Network);
        let contacts = network.then(|| own.take(&backend, esm.identity())).transpose()?;
        let sites = settings
            .sites
            .map(|_| own.take::<SiteNetwork>(&backend, esm.identity()))
            .transpose()?;
        if let Some((path, _)) = own.0.first() {
            bail!("{}: this command has no use for these weights", path.display());
        }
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
            sites,
            embedding: settings.embedding,
            contact_head,
        };
        Ok(Self { predictor, partner: settings.sites })
    }

    /// Adds the wanted results to each prediction. The networks read the couplings of those that
    /// have any. Short proteins are faster together, with the same results as alone.
    pub fn complete(&self, predictions: &mut [&mut Prediction]) -> Result<()> {
        let evidence: Vec<_> =
            predictions.iter().map(|found| found.couplings.as_ref().and_then(evidence)).collect();
        let queries = predictions.iter().zip(&evidence);
        let queries = queries.map(|(found, evidence)| Query {
            sequence: found.protein.residues(),
            evidence: evidence.as_ref(),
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
        if let Some(distances) = outcome.distances {
            prediction.contacts = Some(distances.contacts());
            prediction.distogram =
                Some(Distogram { expected: distances.expected(), probabilities: distances.bins });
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
