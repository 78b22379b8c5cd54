//! A guess at the inverse of the objective's curvature, which turns a gradient into a good step.
//!
//! The scaled couplings Y have a curvature of about 1, except along the alignment's [`Modes`] U.
//! There many columns change together, and it can be hundreds. The step for a gradient G is
//! therefore G + V Uᵀ + U Vᵀ, where V takes back most of what lies along the modes. V depends only on
//! G U and on the fields' gradient, so all of this is work on thin matrices, and stays on the host.

use ndarray::{Array1, Array2, Axis, Zip, s};

use crate::Gaps;
use crate::modes::{Modes, RANK};
use crate::objective::{Objective, PSEUDO_COUNT};

// These were chosen for the fewest evaluations, and do not move the minimum.

/// The share of an indicator's first curvature that it is always taken to have.
const LEAST_SHARE: f64 = 0.02;
/// A factor on an indicator's curvature as an output of the modes.
const OUTPUT_CURVATURE: f32 = 0.8;
/// The least curvature along a mode. One that is zero would have none.
const LEAST_CURVATURE: f32 = 0.1;
/// How far a field follows its couplings towards its [centre](centres).
const FOLLOWING: f32 = 0.7;
/// The weight of imagined average rows, which pull the centre of a rare state towards zero.
const PRIOR_ROWS: f64 = 5.0;

/// The small part of a vector of parameters.
#[derive(Clone)]
pub struct Thin {
    /// One value for each centred field.
    pub fields: Array1<f32>,
    /// Indicators × [`RANK`]: G U for a gradient, and V for a step.
    pub modes: Array2<f32>,
}

impl Thin {
    pub fn zeros(indicators: usize) -> Self {
        Self { fields: Array1::zeros(indicators), modes: Array2::zeros((indicators, RANK)) }
    }

    /// What the thin part of a step adds to its inner product with a gradient.
    pub fn dot(&self, gradient: &Self) -> f64 {
        let modes = self.modes.flatten().dot(&gradient.modes.flatten());
        f64::from(self.fields.dot(&gradient.fields)) + f64::from(modes)
    }
}

/// What is known before the fit.
pub struct Preconditioner<'a> {
    objective: &'a Objective,
    modes: &'a Modes,
    /// See [`centres`].
    centres: Array2<f32>,
    /// The squares of the modes' vectors.
    shares: Array2<f32>,
}

/// The preconditioner at one point.
pub struct Damping<'a> {
    preconditioner: &'a Preconditioner<'a>,
    /// The inverse curvature along each field,
    fields: Array1<f32>,
    /// along the coupling of each indicator with each mode,
    sides: Array2<f32>,
    /// and along that of each two modes.
    core: Array2<f32>,
}

impl<'a> Preconditioner<'a> {
    pub fn new(objective: &'a Objective, modes: &'a Modes) -> Self {
        Self { objective, modes, centres: centres(objective, modes), shares: modes.vectors.pow2() }
    }

    /// The damping where the loss has these curvatures along the fields. They fall as a fit learns to
    /// predict a state, for gaps often a hundredfold.
    pub fn at(&self, curvatures: &Array1<f32>) -> Damping<'_> {
        let Self { objective, modes, shares, .. } = self;
        let curvatures = curvatures + &objective.variances * (LEAST_SHARE * objective.total) as f32;
        let pull = (PSEUDO_COUNT + 2.0 * objective.penalties.fields) as f32;
        let fields = curvatures.mapv(|curvature| 1.0 / (curvature + pull));

        // A coupling's curvature is the penalty's, plus each end's variance as an input times the
        // other's curvature as an output. A mode is an end like any other.
        let squares = objective.scales.pow2();
        let penalties = &squares * objective.penalties.curvature().sqrt() as f32;
        let (inputs, outputs) =
            (&objective.variances * &squares, curvatures * &squares * OUTPUT_CURVATURE);
        let of_indicators = ndarray::stack![Axis(0), penalties, inputs, outputs];
        let mut of_modes = of_indicators.dot(shares);
        of_modes.row_mut(1).assign(&modes.variances);
        let opposite = of_modes.select(Axis(0), &[0, 2, 1]);
        let invert = |ends: &Array2<f32>| {
            ends.t().dot(&opposite).mapv_into(|c| 1.0 / c.max(LEAST_CURVATURE))
        };
        let (sides, core) = (invert(&of_indicators), invert(&of_modes));
        Damping { preconditioner: self, fields, sides, core }
    }
}

impl Damping<'_> {
    /// The step that a gradient calls for, uphill. It is linear, symmetric and positive definite.
    pub fn step(&self, gradient: &Thin) -> Thin {
        let Preconditioner { modes: Modes { vectors, .. }, centres, .. } = self.preconditioner;
        // The gradient of couplings whose fields follow them, to keep the logits at the centres.
        let followed = centres * &gradient.fields.view().insert_axis(Axis(1));
        let along = &gradient.modes - &followed;
        let within = vectors.t().dot(&along);
        let core = &within - followed.t().dot(vectors);

        let sides = (along - vectors.dot(&within)) * &self.sides;
        let (damped, spilt) = (&core * &self.core, vectors.t().dot(&sides));
        let moved = vectors.dot(&(&damped - &spilt)) + &sides;
        let modes =
            vectors.dot(&((damped - core) / 2.0 + within - spilt)) + sides - &gradient.modes;
        Thin {
            fields: &gradient.fields * &self.fields - (moved * centres).sum_axis(Axis(1)),
            modes,
        }
    }
}

/// For each indicator, its scale times the mean of each component over the rows in which the state is
/// in doubt. A state that one clade has would otherwise tie its field to its couplings with that clade.
fn centres(objective: &Objective, modes: &Modes) -> Array2<f32> {
    let (states, first_letter) = (objective.shape().1, usize::from(objective.gaps == Gaps::State));
    let prior = (PRIOR_ROWS / objective.total) as f32;
    let mut centres = modes.covariances.clone();
    let sites = centres.axis_chunks_iter_mut(Axis(0), states);
    for (mut site, means) in sites.zip(objective.means.exact_chunks(states)) {
        // A state's rivals are the other letters. Where there is a gap, no letter is in doubt.
        let letters = site.slice(s![first_letter.., ..]).sum_axis(Axis(0));
        let covered = means.slice(s![first_letter..]).sum();
        for (state, (own, &mean)) in site.outer_iter_mut().zip(means).enumerate() {
            let is_letter = f32::from(state >= first_letter);
            let (mean, rest) = (mean + prior, covered - is_letter * mean + prior);
            Zip::from(own).and(&letters).for_each(|own, letters| {
                let rivals = letters - is_letter * *own;
                *own = (rest * *own / mean + mean * rivals / rest) / (mean + rest);
            });
        }
    }
    centres * FOLLOWING * objective.scales.view().insert_axis(Axis(1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::{FieldGauge, Penalties, testing};

    proptest! {
        #![proptest_config(testing::config(40))]

        #[test]
        fn it_is_symmetric_and_positive(
            seed: u64, rows in 1..60usize, columns in 2..9usize, symbols in 3..8usize,
            gaps in prop::sample::select(&[Gaps::State, Gaps::Ignore][..]),
            couplings in prop::sample::select(&[0.0, 1.0][..]),
        ) {
            let (alignment, weights) = (testing::family(seed, rows, columns, symbols), vec![1.0; rows]);
            let penalties = Penalties { fields: 0.01, couplings, group: 0.0 };
            let objective = Objective::new(&alignment, &weights, gaps, penalties, FieldGauge::ZeroSum);
            let modes = Modes::find(&objective, &alignment, &weights);
            let preconditioner = Preconditioner::new(&objective, &modes);
            let damping = preconditioner.at(&(&objective.variances * rows as f32));

            // Gradients that lie wholly along the modes, where the damping takes most away.
            let (mut random, size) = (SmallRng::seed_from_u64(seed), objective.means.len());
            let [a, b] = [(); 2].map(|()| {
                let mut value = || random.random_range(-1.0..1.0f32);
                let half = Array2::from_shape_simple_fn((size, RANK), &mut value).dot(&modes.vectors.t());
                let (whole, fields) = (&half + &half.t(), Array1::from_shape_simple_fn(size, value));
                (Thin { fields, modes: whole.dot(&modes.vectors) }, whole)
            });
            let product = |(a, whole): &(Thin, Array2<f32>), (b, other): &(Thin, Array2<f32>)| {
                f64::from((whole * other).sum()) / 2.0 + damping.step(a).dot(b)
            };
            let (aa, bb) = (product(&a, &a), product(&b, &b));
            prop_assert!(aa > 0.0 && bb > 0.0);
            prop_assert!((product(&a, &b) - product(&b, &a)).abs() < 1e-3 * (aa * bb).sqrt());
        }
    }
}
