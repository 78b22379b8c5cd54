//! The training loop. A run that is stopped and started again ends with the same parameters as one
//! that was not.

use std::time::{Duration, Instant};

use coevo_nn::{Backend, Checkpoint, Gradients, Graph, Optimiser, Parameters, Stored, Var};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Cache, Monitor, Schedule, Store, Validation};
use crate::esm::Esm;
use crate::{Error, Result};

/// The share of a run over which the learning rate rises.
const WARM_UP: f32 = 0.03;
/// The norm to which the gradient of one example is clipped, on average over a batch.
const LARGEST_NORM: f32 = 1.0;
/// The most work that a stopped run loses.
const SAVE_EVERY: Duration = Duration::from_secs(30);

/// One stage of a network's training.
pub trait Task<B: Backend>: Sync {
    /// Names the stage.
    const NAME: &'static str;
    /// Names what [`Self::validate`] returns.
    const MEASURE: &'static str;

    /// The examples in an epoch.
    fn examples(&self) -> usize;

    /// Differs between tasks whose data differ, so that one never resumes the other's run.
    fn fingerprint(&self) -> String;

    /// The loss of one example, when the share `progress` of the run is behind.
    fn loss(&self, graph: &Graph<B>, example: usize, progress: f32) -> Result<Var<B>>;

    /// The score on the validation data. Higher is better.
    fn validate(&self, backend: &B, parameters: &Parameters<B>) -> Result<f64>;
}

/// What training works with.
pub struct Trainer<'a, B: Backend> {
    /// The device.
    pub backend: &'a B,
    /// The language model.
    pub esm: &'a Esm<B>,
    /// Keeps the language model's features. Any number of runs can share it.
    pub features: &'a dyn Store,
    /// Keeps the state of unfinished runs.
    pub states: &'a dyn Store,
    /// Follows the run.
    pub monitor: &'a dyn Monitor,
}

/// How far a run has come.
#[derive(Default, Serialize, Deserialize)]
struct Course {
    step: usize,
    /// The training losses since the last validation.
    losses: Vec<f32>,
    curve: Vec<Validation>,
}

struct Run<B: Backend> {
    course: Course,
    parameters: Parameters<B>,
    optimiser: Optimiser<B>,
    best: Parameters<B>,
}

impl<B: Backend> Trainer<'_, B> {
    pub(crate) fn cache(&self) -> Cache<'_, B> {
        Cache(self)
    }

    /// Trains `parameters`, leaves them as they were at the best validation, and returns a record.
    pub(crate) fn run<T: Task<B>>(
        &self,
        task: &T,
        parameters: &mut Parameters<B>,
        schedule: &Schedule,
    ) -> Result<Value> {
        let steps =
            (schedule.epochs * task.examples() as f32 / schedule.batch as f32).ceil() as usize;
        let order = shuffled(task.examples(), steps * schedule.batch, schedule.seed);
        let optimiser = Optimiser::adam(self.backend, parameters)
            .muon(schedule.muon)
            .weight_decay(schedule.weight_decay)
            .clip(LARGEST_NORM * schedule.batch as f32);
        let mut run = Run {
            course: Course::default(),
            parameters: parameters.clone(),
            optimiser,
            best: parameters.clone(),
        };

        let start = [
            run.to_bytes(self.backend),
            format!("{schedule:?} {}", task.fingerprint()).into_bytes(),
        ];
        let key = format!("{}-{}.safetensors", T::NAME, crate::digest(&start.concat()));
        if let Some(bytes) = self.states.get(&key)? {
            run.resume(self.backend, &bytes)?;
        }
        run.course.curve.iter().for_each(|point| self.monitor.validated(point));

        let mut saved = Instant::now();
        for step in run.course.step..steps {
            let progress = (step as f32 + 0.5) / steps as f32;
            let drawn = step * schedule.batch..(step + 1) * schedule.batch;
            let results = drawn.into_par_iter().map(|at| {
                let graph = Graph::training(
                    self.backend,
                    &run.parameters,
                    schedule.seed.rotate_left(32) ^ at as u64,
                );
                let loss = task.loss(&graph, order[at], progress)?;
                Ok((graph.read(&loss)[[0, 0]], graph.backward(&loss)))
            });
            let (losses, gradients): (Vec<f32>, Vec<Gradients<B>>) =
                results.collect::<Result<Vec<_>>>()?.into_iter().unzip();
            let loss = losses.iter().sum::<f32>() / schedule.batch as f32;
            if !loss.is_finite() {
                return Err(Error::Training(format!(
                    "the loss is {loss} at step {step}; a lower learning rate may help"
                )));
            }
            let gradients = gradients
                .into_iter()
                .reduce(|sum, next| sum.sum(self.backend, next))
                .expect("a batch");
            let rate = schedule.rate * (progress / WARM_UP).min((1.0 - progress) / (1.0 - WARM_UP));
            run.optimiser.step(self.backend, &mut run.parameters, &gradients, rate);
            run.course.step = step + 1;
            run.course.losses.push(loss);

            let validations =
                |steps_taken: usize| steps_taken * schedule.validations.max(1) / steps;
            let due = validations(step + 1) > validations(step);
            if due {
                self.validate(task, &mut run)?;
            }
            if due || saved.elapsed() > SAVE_EVERY {
                self.states.put(&key, &run.to_bytes(self.backend))?;
                saved = Instant::now();
            }
            self.monitor.progress(T::NAME, step + 1, steps);
        }
        *parameters = run.best;
        let best = run.course.curve.iter().map(|point| point.score).reduce(f64::max);
        Ok(json!({ "schedule": schedule, "steps": steps, "validation": { T::MEASURE: best } }))
    }

    fn validate<T: Task<B>>(&self, task: &T, run: &mut Run<B>) -> Result<()> {
        let (score, losses) =
            (task.validate(self.backend, &run.parameters)?, std::mem::take(&mut run.course.losses));
        if run.course.curve.iter().all(|earlier| earlier.score <= score) {
            run.best = run.parameters.clone();
        }
        let loss = losses.iter().map(|&loss| f64::from(loss)).sum::<f64>() / losses.len() as f64;
        let point = Validation {
            stage: T::NAME.to_owned(),
            step: run.course.step,
            loss,
            measure: T::MEASURE.to_owned(),
            score,
        };
        self.monitor.validated(&point);
        run.course.curve.push(point);
        Ok(())
    }
}

/// At least `draws` examples: all of them in one order, then all in another, and so on.
fn shuffled(examples: usize, draws: usize, seed: u64) -> Vec<usize> {
    let mut noise = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut order: Vec<_> = (0..draws.next_multiple_of(examples)).map(|at| at % examples).collect();
    order.chunks_mut(examples).for_each(|epoch| epoch.shuffle(&mut noise));
    order
}

impl<B: Backend> Run<B> {
    /// Goes before the names of the best parameters.
    const BEST: &'static str = "best.";

    fn to_bytes(&self, backend: &B) -> Vec<u8> {
        let mut best = Checkpoint::default();
        self.best.save(backend, &mut best);
        let mut state = Checkpoint {
            description: serde_json::to_string(&self.course).expect("a course is plain data"),
            matrices: best
                .matrices
                .into_iter()
                .map(|(name, matrix)| (format!("{}{name}", Self::BEST), matrix))
                .collect(),
        };
        self.parameters.save(backend, &mut state);
        self.optimiser.save(backend, &self.parameters, &mut state);
        state.to_bytes(Stored::F32)
    }

    fn resume(&mut self, backend: &B, bytes: &[u8]) -> Result<()> {
        let (state, layout) = (Checkpoint::from_bytes(bytes)?, self.parameters.layout().clone());
        self.course = serde_json::from_str(&state.description)
            .map_err(|error| Error::Description(error.to_string()))?;
        self.parameters = Parameters::load(backend, &layout, &state)?;
        self.optimiser.resume(backend, &self.parameters, &state, self.course.step as u32)?;
        let best = state
            .matrices
            .into_iter()
            .filter_map(|(name, matrix)| Some((name.strip_prefix(Self::BEST)?.to_owned(), matrix)));
        self.best = Parameters::load(
            backend,
            &layout,
            &Checkpoint { matrices: best.collect(), ..Checkpoint::default() },
        )?;
        Ok(())
    }
}
