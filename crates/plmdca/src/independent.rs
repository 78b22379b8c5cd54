//! The model without couplings, to compare mutation effects with.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};

/// Fields that were fitted to each column on its own, as for EVmutation's independent score.
///
/// ```
/// let frequencies = ndarray::array![[0.8, 0.2]];
/// let sites = plmdca::IndependentSites::fit(frequencies.view(), 1000.0, 0.01);
/// assert!((sites.effect(0, 0, 1) - f64::ln(0.2 / 0.8)).abs() < 1e-3);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct IndependentSites {
    fields: Array2<f64>,
}

impl IndependentSites {
    /// Maximises the likelihood of `effective_sequences` rows with these frequencies (sites ×
    /// states), under an L2 penalty on the fields. A penalty below 1e-6 counts as that, so that
    /// the field of an absent state stays finite.
    pub fn fit(frequencies: ArrayView2<f32>, effective_sequences: f64, penalty: f64) -> Self {
        let pull = 2.0 * penalty.max(1e-6) / effective_sequences;
        let mut fields = frequencies.mapv(f64::from);
        for mut site in fields.outer_iter_mut() {
            let fitted = fit_site(site.view(), pull);
            site.assign(&fitted);
        }
        Self { fields }
    }

    /// The fields, sites × states.
    pub fn fields(&self) -> ArrayView2<'_, f64> {
        self.fields.view()
    }

    /// The change in energy when a site goes from one state to another.
    ///
    /// # Panics
    /// If there is no such site or state.
    pub fn effect(&self, site: usize, from: usize, to: usize) -> f64 {
        self.fields[[site, to]] - self.fields[[site, from]]
    }
}

/// Solves softmax(h) − f + `pull` × h = 0 by Newton's method.
fn fit_site(frequencies: ArrayView1<f64>, pull: f64) -> Array1<f64> {
    // Frequencies come in single precision, and any excess over 1 would be divided by `pull`.
    let frequencies = &frequencies / frequencies.sum();
    let mut fields = frequencies.mapv(|frequency| (frequency + pull).ln());
    fields -= fields.mean().unwrap_or(0.0);
    for _ in 0..200 {
        let chances = fields.exp() / fields.exp().sum();
        let gradient = &chances - &frequencies + pull * &fields;
        // The Hessian is a diagonal minus chances × chancesᵀ, which Sherman and Morrison invert.
        let (plain, tilt) = (gradient / (&chances + pull), &chances / (&chances + pull));
        let step = &plain + &tilt * (chances.dot(&plain) / (pull * tilt.sum()));
        let longest = step.fold(0.0, |longest: f64, step| longest.max(step.abs()));
        fields -= &(step / longest.max(1.0));
        if longest < 1e-8 {
            break;
        }
    }
    fields
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::config(200))]

        #[test]
        fn the_gradient_vanishes(counts in prop::collection::vec(0..4u8, 2..22), power in -9..2) {
            let mut counts = Array1::from_iter(counts.iter().map(|&count| f64::from(count).powi(6)));
            counts[0] += 1.0;
            let (frequencies, pull) = (&counts / counts.sum(), 10f64.powi(power));
            let fields = fit_site(frequencies.view(), pull);
            let gradient = fields.exp() / fields.exp().sum() - frequencies + pull * fields;
            prop_assert!(gradient.iter().all(|slope| slope.abs() < 1e-4 * pull), "{gradient}");
        }
    }
}
