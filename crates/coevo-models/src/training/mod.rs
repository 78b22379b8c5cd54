//! What the training of every network shares: the loop, its schedule, and the feature cache.

mod cache;
mod trainer;

use std::io;

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) use self::cache::Cache;
pub(crate) use self::trainer::Task;
pub use self::trainer::Trainer;
use crate::contacts::Chain;
use crate::{Error, Evidence, Result};

/// Somewhere to keep bytes from one run to the next.
pub trait Store: Sync {
    /// The bytes kept under `key`, if there are any.
    ///
    /// # Errors
    /// If they cannot be read.
    fn get(&self, key: &str) -> io::Result<Option<Bytes>>;

    /// Keeps `bytes` under `key`, wholly or not at all.
    ///
    /// # Errors
    /// If they cannot be written.
    fn put(&self, key: &str, bytes: &[u8]) -> io::Result<()>;
}

/// Follows a run.
pub trait Monitor: Sync {
    /// `done` of the `total` steps of a stage are behind.
    fn progress(&self, stage: &'static str, done: usize, total: usize);

    /// The network was measured on the validation data.
    fn validated(&self, point: &Validation);
}

/// One point of a learning curve.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct Validation {
    /// The stage of training.
    pub stage: String,
    /// The steps taken in it.
    pub step: usize,
    /// The mean training loss since the last point.
    pub loss: f64,
    /// What `score` is.
    pub measure: String,
    /// The score on the validation data. Higher is better.
    pub score: f64,
}

/// How long and how fast to train.
#[derive(Clone, Debug, Serialize)]
pub struct Schedule {
    /// Passes over the training data.
    pub epochs: f32,
    /// The examples in one step.
    pub batch: usize,
    /// The highest learning rate. It rises to this at the start, and then falls linearly to 0.
    pub rate: f32,
    /// Decoupled weight decay.
    pub weight_decay: f32,
    /// Whether weight matrices take Muon's steps instead of Adam's.
    pub muon: bool,
    /// How many times the network is validated. The best of these is kept.
    pub validations: usize,
    /// Chooses the order of examples, crops and dropout.
    pub seed: u64,
}

/// Examples to learn from, and examples from other clusters to choose by.
#[derive(Clone, Debug)]
pub struct Split<T> {
    /// The examples that gradients come from.
    pub training: Vec<T>,
    /// The examples that choose the parameters, calibration and thresholds.
    pub validation: Vec<T>,
}

impl<T> Split<T> {
    /// Both sides.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.training.iter().chain(&self.validation)
    }

    /// Each example changed, or left out.
    pub fn filter_map<U>(self, change: impl Fn(T) -> Option<U>) -> Split<U> {
        let [training, validation] = [self.training, self.validation]
            .map(|side| side.into_iter().filter_map(&change).collect());
        Split { training, validation }
    }

    /// Each example replaced by its pieces. Neither side may end up empty.
    pub(crate) fn flat_map<'a, U, I: Iterator<Item = U>>(
        &'a self,
        pieces: impl Fn(&'a T) -> I,
    ) -> Result<Split<U>> {
        let [training, validation] = [&self.training, &self.validation]
            .map(|side| side.iter().flat_map(&pieces).collect::<Vec<_>>());
        if training.is_empty() || validation.is_empty() {
            let (training, validation) = (training.len(), validation.len());
            return Err(Error::Training(format!(
                "there are {training} examples for training and {validation} for validation, and both are needed"
            )));
        }
        Ok(Split { training, validation })
    }

    /// The `record` of a run on this split, with its sizes.
    pub(crate) fn describe(&self, mut record: Value) -> Value {
        record["examples"] =
            json!({ "training": self.training.len(), "validation": self.validation.len() });
        record
    }
}

/// A protein with both a structure and an alignment, which shows how far couplings can be trusted.
#[derive(Clone, Debug)]
pub struct Family {
    /// The protein.
    pub chain: Chain,
    /// The evidence of its whole alignment, and then of ever shallower parts of it.
    pub evidence: Vec<Evidence>,
}
