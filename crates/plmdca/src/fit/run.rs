//! Running a fit: the weights, the steps, and when to stop.

use std::ops::ControlFlow;

use fearless_simd::Level;

use super::{Fit, Plm};
use crate::cpu::CpuEngine;
#[cfg(feature = "cuda")]
use crate::cuda::{self, CudaEngine};
use crate::engine::{Engine, Preconditioned, Setup};
use crate::error::{require, require_memory};
use crate::lbfgs::Lbfgs;
use crate::modes::Modes;
use crate::objective::{Objective, Penalties, Terms};
use crate::progress::{Iteration, Outcome, Progress};
use crate::weights::Weighted;
use crate::{Alignment, Error, Result};

impl Plm {
    /// Fits a model.
    pub fn fit(&self, alignment: &Alignment) -> Result<Fit> {
        self.fit_with(alignment, |_| ControlFlow::Continue(()))
    }

    /// Fits a model, and tells `progress` how it goes, on the calling thread. If that breaks, the
    /// fit ends with [`Error::Cancelled`].
    pub fn fit_with(
        &self,
        alignment: &Alignment,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Fit> {
        self.run(alignment, &mut |event| progress(event).continue_value().ok_or(Error::Cancelled))
    }

    fn run(
        &self,
        alignment: &Alignment,
        report: &mut dyn FnMut(Progress) -> Result<()>,
    ) -> Result<Fit> {
        self.check(alignment)?;
        #[cfg(feature = "cuda")]
        if let Some(device) = self.device_for(alignment) {
            let weights = cuda::weights(device, &self.weighting, alignment)?;
            let fit = self.solve(alignment, weights, report, |setup| {
                Ok(Box::new(CudaEngine::new(device, setup)))
            })?;
            return Ok(Fit { on_device: true, ..fit });
        }
        let Weighted { weights, nearest } =
            self.weighting.apply(alignment, &mut |done| report(Progress::Weighting { done }))?;
        self.solve(alignment, weights, report, |setup| {
            Ok(Box::new(CpuEngine::new(Level::new(), setup, &nearest)?))
        })
    }

    /// Everything after the weighting.
    fn solve(
        &self,
        alignment: &Alignment,
        mut weights: Vec<f64>,
        report: &mut dyn FnMut(Progress) -> Result<()>,
        engine: impl for<'a> FnOnce(Setup<'a>) -> Result<Box<dyn Engine + 'a>>,
    ) -> Result<Fit> {
        weights.iter_mut().for_each(|weight| *weight *= self.weight_scale);
        report(Progress::Weighted { effective_sequences: weights.iter().sum() })?;

        let (gaps, penalties) = (self.gaps, self.penalties(alignment));
        let objective = &Objective::new(alignment, &weights, gaps, penalties, self.field_gauge);
        let (modes, start) = (&Modes::find(objective, alignment, &weights), self.start.as_ref());
        let setup = Setup { alignment, weights: &weights, objective, modes, start };
        let mut problem = Preconditioned::new(engine(setup)?, setup);
        let (outcome, last) = self.minimise(&mut problem, objective, report)?;
        let model = problem.into_model(alignment.alphabet().states(gaps))?;
        Ok(Fit { model, gaps, weights, penalties, outcome, last, on_device: false })
    }

    /// Takes steps until the fit ends. Returns why it did, and where.
    fn minimise(
        &self,
        problem: &mut Preconditioned,
        objective: &Objective,
        report: &mut dyn FnMut(Progress) -> Result<()>,
    ) -> Result<(Outcome, Iteration)> {
        /// The least fraction of the objective that rough products can tell.
        const BLUR: f64 = 5e-5;
        /// Iterations after which they may be what holds a fit back.
        const ROUGH_ITERATIONS: usize = 60;

        // A model to start from may already be closer than they can tell.
        let finest = self.plateau.map_or(self.tolerance, |(_, fall)| fall.min(self.tolerance));
        if finest < BLUR || self.start.is_some() {
            problem.sharpen();
        }
        let mut search = Lbfgs::start(problem)?;
        let mut iterations = vec![describe(0, &search, objective, problem.terms)];
        loop {
            let last = iterations[iterations.len() - 1];
            if let Some(outcome) = self.outcome(&iterations) {
                return Ok((outcome, last));
            }
            if last.number >= ROUGH_ITERATIONS && problem.sharpen() {
                search.restart(problem)?;
            }
            if search.step(problem)? {
                let iteration = describe(iterations.len(), &search, objective, problem.terms);
                iterations.push(iteration);
                report(Progress::Iteration(iteration))?;
            } else if problem.sharpen() {
                search.restart(problem)?;
            } else {
                return Ok((Outcome::Stalled, last));
            }
        }
    }

    fn check(&self, alignment: &Alignment) -> Result<()> {
        let Penalties { fields, couplings, group } = self.penalties(alignment);
        let is_strength = |penalty: &f64| (0.0..=1e12).contains(penalty);
        require([fields, couplings, group].iter().all(is_strength), "penalties", "0 to 1e12")?;
        require(self.weight_scale > 0.0, "the scale of the weights", "above 0")?;
        require(self.tolerance >= 0.0, "the tolerance", "0 or more")?;
        let shape = (alignment.columns(), alignment.alphabet().states(self.gaps));
        let fits = self.start.as_ref().is_none_or(|model| (model.sites(), model.states()) == shape);
        require(fits, "the starting model", "of the alignment's columns and states")?;
        require_memory(self.memory_needed(alignment), self.memory_limit)
    }

    /// Why the fit ends after these iterations, if it does.
    fn outcome(&self, iterations: &[Iteration]) -> Option<Outcome> {
        /// A distance that single precision cannot improve on.
        const FLOOR: f64 = 1e-13;
        /// Iterations without a new least distance after which rounding has taken over.
        const PATIENCE: usize = 100;

        let last = iterations.last()?;
        let is_flat = self.plateau.is_none_or(|(window, fraction)| {
            let before = iterations.iter().rev().nth(window);
            before.is_some_and(|old| old.objective - last.objective < fraction * old.objective)
        });
        let best = iterations.iter().min_by(|a, b| a.distance.total_cmp(&b.distance))?;
        if last.distance <= FLOOR || (last.distance <= self.tolerance && is_flat) {
            Some(Outcome::Converged)
        } else if last.number >= self.max_iterations {
            Some(Outcome::IterationLimit)
        } else {
            (last.number - best.number >= PATIENCE).then_some(Outcome::Stalled)
        }
    }
}

fn describe(number: usize, search: &Lbfgs, objective: &Objective, terms: Terms) -> Iteration {
    Iteration {
        number,
        evaluations: search.evaluations(),
        objective: search.value(),
        loss: terms.loss,
        distance: objective.left_to_gain(search.gradient_norm()) / search.value().max(1.0),
        gradient_norm: search.gradient_norm(),
        field_norm: terms.fields.sqrt(),
        coupling_norm: terms.couplings.sqrt(),
    }
}
