//! What is minimised, and the change of variables that makes that quick. Nothing here depends on
//! the device.
//!
//! The optimiser does not see the model's parameters. It sees *centred* fields, h′ᵢ(a) = hᵢ(a) +
//! Σⱼ Σᵦ Jᵢⱼ(a, b) fⱼ(b), so that changing a coupling leaves the mean logit alone, and *scaled*
//! couplings, Yᵢⱼ(a, b) = Jᵢⱼ(a, b) / (sᵢ(a) sⱼ(b)), whose curvature is about 1. The minimum is the same.
//!
//! An *indicator* is a state of a site. Vectors over them go site by site.

use ndarray::{Array1, Array2, ArrayView1, Axis};

use crate::{Alignment, Gaps, Model, pairs};

/// What the group penalty adds under its root, to be smooth at zero. It is plmc's value.
pub const GROUP_SMOOTHING: f32 = 1e-3;

/// Added to a state's count, so that an absent state has a finite field and some curvature.
pub const PSEUDO_COUNT: f64 = 0.1;

/// A factor on the data's curvature along a coupling. Independent sites would give 2, one for each
/// conditional. It was chosen for the fewest evaluations, and does not move the minimum.
const COUPLING_CURVATURE: f64 = 0.3;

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

impl Penalties {
    /// The curvature that they give to every coupling.
    pub(crate) fn curvature(self) -> f64 {
        // The group penalty's depends on the pair's norm, which is about 0.1.
        (2.0 * self.couplings + self.group / 0.1).max(0.005)
    }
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
    /// The weight of all rows.
    pub total: f64,
    /// The share of the weight that has each indicator: the f that centres the fields.
    pub means: Array1<f32>,
    /// The variance of each indicator.
    pub variances: Array1<f32>,
    /// The s that scales the couplings.
    pub scales: Array1<f32>,
}

impl Objective {
    pub fn new(
        alignment: &Alignment,
        weights: &[f64],
        gaps: Gaps,
        penalties: Penalties,
        field_gauge: FieldGauge,
    ) -> Self {
        let (counts, total) = (alignment.counts(weights, gaps), weights.iter().sum::<f64>());
        let depths = counts.sum_axis(Axis(1)).mapv(|depth| depth.max(f64::MIN_POSITIVE));
        let means = &counts / total;
        let variances = &means * (1.0 - &counts / &depths.insert_axis(Axis(1)));
        // One over s² for each end makes a product near the penalties' curvature plus the data's.
        let roots = (penalties.curvature().sqrt(), (COUPLING_CURVATURE * total).sqrt());
        let scales = variances.mapv(|variance| (roots.0 + roots.1 * variance).powf(-0.5));
        let [means, variances, scales] =
            [means, variances, scales].map(|values| values.iter().map(|&x| x as f32).collect());
        Self { gaps, penalties, field_gauge, counts, total, means, variances, scales }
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

    /// The centred fields of a model or, without one, of independent sites.
    pub fn centred_fields(&self, model: Option<&Model>) -> Array1<f32> {
        let Some(model) = model else {
            return self.counts.iter().map(|count| (count + PSEUDO_COUNT).ln() as f32).collect();
        };
        let means = self.means.to_shape(self.shape()).expect("one for each indicator");
        let mut centred = model.fields().to_owned();
        for (i, j) in pairs(model.sites()) {
            let couplings = model.coupling(i, j);
            centred.row_mut(i).scaled_add(1.0, &couplings.dot(&means.row(j)));
            centred.row_mut(j).scaled_add(1.0, &means.row(i).dot(&couplings));
        }
        centred.into_flat()
    }

    /// About how much of the objective is left to gain where the gradient has this length.
    pub fn left_to_gain(&self, gradient_norm: f64) -> f64 {
        // The curvature is about 1, except along changes of gauge, which only the penalty resists.
        // In a very deep alignment those are so flat that the gradient understates them.
        let flatness = (self.total / (150.0 * self.penalties.curvature())).sqrt().clamp(1.0, 30.0);
        flatness * gradient_norm.powi(2) / 2.0
    }
}
