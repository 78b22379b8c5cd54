//! Distributions of distance, in trRosetta's bins.

use ndarray::{Array2, Array3, Axis, Zip};
use rayon::prelude::*;

use crate::regression::sigmoid;

/// Bin 0 is for distances beyond 20 Å. The others go from 2 Å to there in steps of 0.5 Å.
pub const BINS: usize = 37;
/// The bins below 8 Å.
const CONTACT: std::ops::Range<usize> = 1..13;
/// The distance that bin 0 stands for in an expected distance: about the mean of such pairs.
const BEYOND: f32 = 30.0;

/// The bin of a distance in ångström. Anything below 2.5 Å is in bin 1.
pub fn bin(distance: f32) -> usize {
    if distance < 20.0 { 1 + (2.0 * (distance - 2.0)) as usize } else { 0 }
}

/// For each pair of residues, the distribution of the distance between their Cβ atoms.
#[derive(Clone, Debug)]
pub struct Distances {
    /// L×L×[`BINS`] probabilities.
    pub bins: Array3<f32>,
}

impl Distances {
    pub(super) fn from_pair_map(probabilities: Array2<f32>) -> Self {
        let side = probabilities.nrows().isqrt();
        Self {
            bins: probabilities
                .into_shape_with_order((side, side, BINS))
                .expect("a pair map of bins"),
        }
    }

    /// A number for each pair, from its bins.
    fn summarise(&self, summary: impl Fn(&[f32]) -> f32 + Sync + Send) -> Array2<f32> {
        let side = self.bins.len_of(Axis(0));
        let pairs = self.bins.as_slice().expect("the bins are row-major").par_chunks_exact(BINS);
        Array2::from_shape_vec((side, side), pairs.with_min_len(4096).map(summary).collect())
            .expect("L×L pairs")
    }

    /// The L×L probabilities of a distance below 8 Å.
    pub fn contacts(&self) -> Array2<f32> {
        self.summarise(|bins| bins[CONTACT].iter().sum::<f32>().clamp(0.0, 1.0))
    }

    /// The L×L expected distances, with any beyond 20 Å counted as 30 Å, and 0 on the diagonal.
    pub fn expected(&self) -> Array2<f32> {
        let centre = |bin: usize| if bin == 0 { BEYOND } else { 1.75 + 0.5 * bin as f32 };
        let mut expected =
            self.summarise(|bins| bins.iter().enumerate().map(|(bin, p)| p * centre(bin)).sum());
        expected.diag_mut().fill(0.0);
        expected
    }

    pub(super) fn contact_logits(&self) -> Array2<f32> {
        self.summarise(|bins| {
            let [near, far] = split(bins);
            (near / far).ln()
        })
    }

    /// Gives each pair these logits of contact, and keeps its distribution on either side of 8 Å.
    pub(super) fn reweigh(&mut self, logits: &Array2<f32>) {
        Zip::from(self.bins.lanes_mut(Axis(2))).and(logits).par_for_each(|bins, &logit| {
            let bins = bins.into_slice().expect("the bins are row-major");
            let [near, far] = split(bins);
            let factors = [sigmoid(-logit) / far, sigmoid(logit) / near];
            for (bin, p) in bins.iter_mut().enumerate() {
                *p *= factors[usize::from(CONTACT.contains(&bin))];
            }
        });
    }
}

/// The probabilities below and beyond 8 Å, each summed alone so that neither rounds to 0.
fn split(bins: &[f32]) -> [f32; 2] {
    [bins[CONTACT].iter().sum(), bins[0] + bins[CONTACT.end..].iter().sum::<f32>()]
        .map(|sum| sum.max(1e-30))
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn bins_are_trrosettas() {
        assert_eq!([0.0, 2.4, 2.5, 7.99, 8.0, 19.99, 20.0].map(bin), [1, 1, 2, 12, 13, 36, 0]);
    }

    #[test]
    fn reweighing_sets_the_contact_probability_and_keeps_a_distribution() {
        let mut distances = Distances::from_pair_map(Array2::from_elem((1, BINS), 1.0 / 37.0));
        assert!((distances.contacts()[[0, 0]] - 12.0 / 37.0).abs() < 1e-6);
        distances.reweigh(&array![[3f32.ln()]]);
        assert!((distances.contacts()[[0, 0]] - 0.75).abs() < 1e-6);
        assert!((distances.bins.sum() - 1.0).abs() < 1e-6);
    }
}
