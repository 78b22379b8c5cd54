//! What is minimised, and the change of variables that makes that quick. Nothing here depends on
//! the device.
//!
//! The optimiser does not see the model's parameters. It sees *centred* fields, h′ᵢ(a) = hᵢ(a) +
//! Σⱼ Σᵦ Jᵢⱼ(a, b) fⱼ(b), so that changing a coupling leaves the mean logit alone, and it sees every
//! variable divided by the root of its expected curvature. The minimum is the same.

use ndarray::{Array2, ArrayView1, Axis};

use crate::{Alignment, Gaps};

/// What the group penalty adds under its root, to be smooth at zero. It is plmc's value.
pub const GROUP_SMOOTHING: f32 = 1e-3;

/// Added to a state's count, so that an absent state has a finite field and some curvature.
const PSEUDO_COUNT: f64 = 0.1;

// The next four bend the curvatures of independent sites towards those of a fitted model. They were
// chosen for the fewest evaluations, and do not move the minimum.

/// A factor on the data's curvature along a field.
const FIELD_CURVATURE: f64 = 0.45;
/// The same along a coupling. Independent sites would give 2, one for each conditional.
const COUPLING_CURVATURE: f64 = 1.3;
/// The power of a variance in that curvature. Below 1, rare states take shorter steps.
const FLATTENING: f64 = 0.9;
/// A factor on the penalty's curvature. Above 1, they do too.
const PENALTY_CURVATURE: f64 = 2.0;

/// The constant that is added to all fields of a site. Only their penalty depends on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum FieldGauge {
    /// The fields sum to zero, which makes the penalty least. This is plmc's minimum.
    #[default]
    ZeroSum,
    /// The first state's field is zero. With [`Gaps::State`] that is the gap's, as in CCMpred.
    FirstState,
}

impl FieldGauge {
    /// Moves a site's fields into this gauge.
    pub(crate) fn fix(self, fields: &mut [f32]) {
        let origin = match self {
            Self::ZeroSum => fields.iter().sum::<f32>() / fields.len() as f32,
            Self::FirstState => fields[0],
        };
        fields.iter_mut().for_each(|field| *field -= origin);
    }

    /// Turns a gradient at fields that were moved into this gauge into one at the fields before.
    pub(crate) fn pull_back(self, gradient: &mut [f32]) {
        match self {
            Self::ZeroSum => self.fix(gradient),
            Self::FirstState => gradient[0] -= gradient.iter().sum::<f32>(),
        }
    }
}

/// The strengths of the penalties. The objective is the weighted negative log pseudo-likelihood
/// plus `fields` Σ h² + `couplings` Σ ‖Jᵢⱼ‖² + `group` Σ √(‖Jᵢⱼ‖² + 0.001), over pairs i < j.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Penalties {
    /// On the squared fields.
    pub fields: f64,
    /// On the squared couplings.
    pub couplings: f64,
    /// On the norm of each pair's couplings.
    pub group: f64,
}

/// The parts of the objective at one point.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Terms {
    /// The weighted negative log pseudo-likelihood.
    pub loss: f64,
    /// Σ h².
    pub fields: f64,
    /// Σ ‖Jᵢⱼ‖².
    pub couplings: f64,
    /// Σ √(‖Jᵢⱼ‖² + 0.001), if it is penalised.
    pub group: f64,
}

impl Terms {
    pub fn plus(self, other: Self) -> Self {
        Self {
            loss: self.loss + other.loss,
            fields: self.fields + other.fields,
            couplings: self.couplings + other.couplings,
            group: self.group + other.group,
        }
    }

    pub fn total(self, penalties: Penalties) -> f64 {
        self.loss
            + penalties.fields * self.fields
            + penalties.couplings * self.couplings
            + penalties.group * self.group
    }
}

/// The objective's settings, and what it needs to know about single columns.
pub(crate) struct Objective {
    pub gaps: Gaps,
    pub penalties: Penalties,
    pub field_gauge: FieldGauge,
    /// The weight of the rows that have each state: sites × states.
    counts: Array2<f64>,
    /// The same, summed over the states.
    depths: Vec<f64>,
    /// The weight of all rows.
    total: f64,
}

impl Objective {
    pub fn new(
        alignment: &Alignment,
        weights: &[f64],
        gaps: Gaps,
        penalties: Penalties,
        field_gauge: FieldGauge,
    ) -> Self {
        let counts = alignment.counts(weights, gaps);
        let depths = counts.sum_axis(Axis(1)).to_vec();
        Self { gaps, penalties, field_gauge, counts, depths, total: weights.iter().sum() }
    }

    /// The number of sites, and of states.
    pub fn shape(&self) -> (usize, usize) {
        self.counts.dim()
    }

    /// The commonest state of each site.
    pub fn consensus(&self) -> Vec<usize> {
        let commonest = |counts: ArrayView1<f64>| {
            (0..counts.len()).max_by(|&a, &b| counts[a].total_cmp(&counts[b])).unwrap_or(0)
        };
        self.counts.outer_iter().map(commonest).collect()
    }

    /// The share of the weight that has this state: the f that centres the fields.
    pub fn mean(&self, site: usize, state: usize) -> f64 {
        self.counts[[site, state]] / self.total
    }

    /// A centred field at the start, when there are no couplings.
    pub fn first_field(&self, site: usize, state: usize) -> f64 {
        (self.counts[[site, state]] + PSEUDO_COUNT).ln()
    }

    /// The variance of a state's indicator, summed over the rows.
    fn variance(&self, site: usize, state: usize) -> f64 {
        let count = self.counts[[site, state]];
        count * (1.0 - count / self.depths[site].max(f64::MIN_POSITIVE))
    }

    /// The expected curvature along a centred field.
    pub fn field_curvature(&self, site: usize, state: usize) -> f64 {
        FIELD_CURVATURE * (self.variance(site, state) + PSEUDO_COUNT + 2.0 * self.penalties.fields)
    }

    /// The expected curvature along Jᵢⱼ(a, b) is the product of this for (i, a) and for (j, b), plus
    /// [`Self::least_curvature`].
    pub fn curvature_factor(&self, site: usize, state: usize) -> f64 {
        (self.variance(site, state) / self.total).powf(FLATTENING)
            * (COUPLING_CURVATURE * self.total).sqrt()
    }

    /// The curvature that the penalties give to every coupling.
    pub fn least_curvature(&self) -> f64 {
        // The group penalty's depends on the pair's norm, which is about 0.1.
        let penalties = 2.0 * self.penalties.couplings + self.penalties.group / 0.1;
        (PENALTY_CURVATURE * penalties).max(0.01)
    }

    /// About how much of the objective is left to gain where the gradient has this length.
    pub fn left_to_gain(&self, gradient_norm: f64) -> f64 {
        // The curvature is about 1, except along changes of gauge, which only the penalty resists.
        // In a very deep alignment those are so flat that the gradient understates them.
        let flatness = (self.total / (75.0 * self.least_curvature())).sqrt().clamp(1.0, 30.0);
        flatness * gradient_norm.powi(2) / 2.0
    }
}
