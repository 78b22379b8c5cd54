//! Confidence intervals, from resampling whole proteins.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::Serialize;

/// A statistic with its 95% percentile interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The statistic of the set as it is.
    pub value: f64,
    /// The interval's two ends, or `None` with fewer than two proteins or no resamples.
    pub interval: Option<[f64; 2]>,
}

/// How to resample. The same settings always give the same intervals.
#[derive(Clone, Copy, Debug)]
pub struct Bootstrap {
    /// How many sets are drawn.
    pub resamples: usize,
    /// The seed of the draws.
    pub seed: u64,
}

impl Default for Bootstrap {
    fn default() -> Self {
        Self { resamples: 1000, seed: 0 }
    }
}

impl Bootstrap {
    /// Estimates several statistics from the same draws. `statistics` is told how many copies of
    /// each protein a set has. A draw in which a statistic is NaN does not count for it.
    pub fn estimate(
        &self,
        proteins: usize,
        statistics: impl Fn(&[u32]) -> Vec<f64>,
    ) -> Vec<Estimate> {
        let mut copies = vec![1; proteins];
        let values = statistics(&copies);
        let mut samples = vec![Vec::new(); values.len()];
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        for _ in 0..if proteins > 1 { self.resamples } else { 0 } {
            copies.fill(0);
            (0..proteins).for_each(|_| copies[random.random_range(0..proteins)] += 1);
            for (sample, value) in samples.iter_mut().zip(statistics(&copies)) {
                sample.extend((!value.is_nan()).then_some(value));
            }
        }
        let estimate = |(value, sample)| Estimate { value, interval: central_95(sample) };
        values.into_iter().zip(samples).map(estimate).collect()
    }

    /// The mean of one value a protein. NaN if there are none.
    pub fn mean(&self, values: &[f64]) -> Estimate {
        let mean = |copies: &[u32]| {
            let sum: f64 = values.iter().zip(copies).map(|(value, &n)| value * f64::from(n)).sum();
            vec![sum / values.len() as f64]
        };
        self.estimate(values.len(), mean)[0]
    }
}

fn central_95(mut sample: Vec<f64>) -> Option<[f64; 2]> {
    sample.sort_unstable_by(f64::total_cmp);
    let last = sample.len().checked_sub(1)?;
    Some([0.025, 0.975].map(|quantile| sample[(quantile * last as f64).round() as usize]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_of_a_mean_is_two_standard_errors_wide_on_each_side() {
        let values: Vec<f64> = (0..100).map(|i| f64::from(i % 2)).collect();
        let estimate = Bootstrap::default().mean(&values);
        let [low, high] = estimate.interval.unwrap();
        assert_eq!(estimate, Bootstrap::default().mean(&values));
        assert!(estimate.value == 0.5 && (low - 0.402).abs() < 0.02 && (high - 0.598).abs() < 0.02);
    }

    #[test]
    fn one_protein_has_no_interval() {
        assert_eq!(Bootstrap::default().mean(&[0.3]), Estimate { value: 0.3, interval: None });
    }
}
