//! What a fit says about itself.

/// A report to the callback of [`Plm::fit_with`](crate::Plm::fit_with).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress {
    /// Rows are being compared.
    Weighting {
        /// The fraction of the comparisons that is done.
        done: f64,
    },
    /// The weights are known.
    Weighted {
        /// Their sum.
        effective_sequences: f64,
    },
    /// The optimiser has taken a step.
    Iteration(Iteration),
}

/// The state of the optimiser after a step.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Iteration {
    /// The steps taken so far.
    pub number: usize,
    /// The evaluations of the objective so far.
    pub evaluations: usize,
    /// The objective, penalties included.
    pub objective: f64,
    /// The weighted negative log pseudo-likelihood alone.
    pub loss: f64,
    /// An estimate, from the gradient, of the fraction of the objective that is left to gain.
    pub distance: f64,
    /// The length of the gradient, in the optimiser's preconditioned variables.
    pub gradient_norm: f64,
    /// The root of the sum of the squared fields.
    pub field_norm: f64,
    /// The root of the sum of the squared couplings.
    pub coupling_norm: f64,
}

/// Why a fit ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Outcome {
    /// It met the tolerance.
    Converged,
    /// It took as many iterations as it was allowed.
    IterationLimit,
    /// Rounding errors kept it from getting any closer.
    Stalled,
}
