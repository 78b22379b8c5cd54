//! The settings of a fit, and its result.

mod run;

use ndarray::Array2;

#[cfg(feature = "cuda")]
use crate::cuda;
use crate::objective::{FieldGauge, Penalties};
use crate::progress::{Iteration, Outcome};
use crate::{Alignment, Gaps, Model, Weighting, cpu};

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
