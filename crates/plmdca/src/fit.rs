//! Setting up a fit, and running it.

use std::ops::ControlFlow;

use fearless_simd::Level;
use ndarray::Array2;

use crate::cpu::{self, CpuEngine};
#[cfg(feature = "cuda")]
use crate::cuda::{self, CudaEngine};
use crate::engine::{Engine, Preconditioned, Setup};
use crate::error::{require, require_memory};
use crate::lbfgs::Lbfgs;
use crate::modes::Modes;
use crate::objective::{FieldGauge, Objective, Penalties, Terms};
use crate::progress::{Iteration, Outcome, Progress};
use crate::weights::Weighted;
use crate::{Alignment, Error, Gaps, Model, Result, Weighting};

/// The settings of a pseudo-likelihood fit.
///
/// A fit runs on the current rayon pool, so `pool.install(|| plm.fit(&alignment))` chooses its
/// threads. The result is the same, bit for bit, for any number of them.
///
/// ```
/// use plmdca::{Alignment, Alphabet, Gaps, Plm, Weighting};
///
/// let alignment = Alignment::from_rows(Alphabet::rna(), ["GAAC", "CAAG", "AAGU", "UGAA"])?;
/// let plm = Plm::new().gaps(Gaps::Ignore).weighting(Weighting::Uniform).coupling_penalty(0.5);
/// let fit = plm.fit(&alignment)?;
/// assert_eq!(fit.model.states(), "ACGU");
/// # Ok::<(), plmdca::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[must_use]
pub struct Plm {
    gaps: Gaps,
    weighting: Weighting,
    weight_scale: f64,
    field_penalty: f64,
    coupling_penalty: Option<f64>,
    group_penalty: f64,
    field_gauge: FieldGauge,
    tolerance: f64,
    plateau: Option<(usize, f64)>,
    max_iterations: usize,
    memory_limit: Option<u64>,
    start: Option<Model>,
    #[cfg(feature = "cuda")]
    #[cfg_attr(feature = "serde", serde(skip))]
    device: Option<crate::Device>,
}

impl Default for Plm {
    fn default() -> Self {
        Self {
            gaps: Gaps::default(),
            weighting: Weighting::default(),
            weight_scale: 1.0,
            field_penalty: Self::FIELD_PENALTY,
            coupling_penalty: None,
            group_penalty: 0.0,
            field_gauge: FieldGauge::default(),
            tolerance: Self::TOLERANCE,
            plateau: None,
            max_iterations: Self::MAX_ITERATIONS,
            memory_limit: None,
            start: None,
            #[cfg(feature = "cuda")]
            device: None,
        }
    }
}

impl Plm {
    /// The default of [`Self::field_penalty`].
    pub const FIELD_PENALTY: f64 = 0.01;
    /// The default of [`Self::tolerance`].
    pub const TOLERANCE: f64 = 1e-4;
    /// The default of [`Self::max_iterations`].
    pub const MAX_ITERATIONS: usize = 500;

    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the gap is a state. By default it is.
    pub fn gaps(self, gaps: Gaps) -> Self {
        Self { gaps, ..self }
    }

    /// How rows are weighted. By default, by their neighbours at 80% identity.
    pub fn weighting(self, weighting: Weighting) -> Self {
        Self { weighting, ..self }
    }

    /// A factor on every weight, 1 by default.
    pub fn weight_scale(self, weight_scale: f64) -> Self {
        Self { weight_scale, ..self }
    }

    /// The L2 penalty on the fields; see [`Penalties`].
    pub fn field_penalty(self, field_penalty: f64) -> Self {
        Self { field_penalty, ..self }
    }

    /// The L2 penalty on the couplings. By default, 0.01 × letters × (columns − 1).
    pub fn coupling_penalty(self, penalty: f64) -> Self {
        Self { coupling_penalty: Some(penalty), ..self }
    }

    /// The penalty on the norm of each pair's couplings, which favours few strong pairs. By default 0.
    pub fn group_penalty(self, group_penalty: f64) -> Self {
        Self { group_penalty, ..self }
    }

    /// The gauge in which the fields are penalised and returned.
    pub fn field_gauge(self, field_gauge: FieldGauge) -> Self {
        Self { field_gauge, ..self }
    }

    /// The fit has converged once [`Iteration::distance`] is at most this. Single precision reaches
    /// about 1e-12.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Also requires, for convergence, that the last `iterations` together lowered the objective by
    /// less than `fraction` of it. This is CCMpred's rule.
    pub fn plateau(self, iterations: usize, fraction: f64) -> Self {
        Self { plateau: Some((iterations, fraction)), ..self }
    }

    /// The fit ends after this many iterations, converged or not.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// Refuses a fit whose [`Self::memory_needed`] is above this many bytes. By default there is
    /// no limit.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Starts from this model rather than from independent sites.
    pub fn start_from(self, model: Model) -> Self {
        Self { start: Some(model), ..self }
    }

    /// Fits on this GPU or, given `None`, on the CPU as by default. Every setting works on either.
    /// A fit that needs more memory than the GPU has free runs on the CPU; see [`Fit::on_device`].
    #[cfg(feature = "cuda")]
    pub fn device(self, device: impl Into<Option<crate::Device>>) -> Self {
        Self { device: device.into(), ..self }
    }

    /// The device, if there is one with room for this alignment.
    #[cfg(feature = "cuda")]
    fn device_for(&self, alignment: &Alignment) -> Option<&crate::Device> {
        let (rows, sites, states) = self.shape(alignment);
        self.device.as_ref().filter(|device| cuda::has_room(device, rows, sites, states))
    }

    /// Rows, sites and states.
    fn shape(&self, alignment: &Alignment) -> (usize, usize, usize) {
        (alignment.rows(), alignment.columns(), alignment.alphabet().states(self.gaps).len())
    }

    /// The most bytes of main memory that fitting this alignment allocates.
    pub fn memory_needed(&self, alignment: &Alignment) -> u64 {
        let (rows, sites, states) = self.shape(alignment);
        #[cfg(feature = "cuda")]
        if self.device_for(alignment).is_some() {
            return cuda::memory_needed(rows, sites, states);
        }
        cpu::memory_needed(rows, sites, states)
    }

    /// The penalties that this alignment would be fitted with.
    pub fn penalties(&self, alignment: &Alignment) -> Penalties {
        let letters = alignment.alphabet().states(Gaps::Ignore).len();
        let scaled = (letters * (alignment.columns() - 1)) as f64 / 100.0;
        let couplings = self.coupling_penalty.unwrap_or(scaled);
        Penalties { fields: self.field_penalty, couplings, group: self.group_penalty }
    }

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

/// A fitted model, and how it came about.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// Whether its first state is the gap.
    pub gaps: Gaps,
    /// The weight of each row.
    pub weights: Vec<f64>,
    /// The penalties of the objective.
    pub penalties: Penalties,
    /// Why the fit ended.
    pub outcome: Outcome,
    /// Where it ended.
    pub last: Iteration,
    /// Whether it ran on a GPU.
    #[cfg_attr(feature = "serde", serde(default))]
    pub on_device: bool,
}

impl Fit {
    /// Neff, the sum of the weights.
    pub fn effective_sequences(&self) -> f64 {
        self.weights.iter().sum()
    }

    /// The contact score of each pair; see [`Model::scores`].
    pub fn scores(&self) -> Array2<f32> {
        self.model.scores(self.gaps)
    }
}
