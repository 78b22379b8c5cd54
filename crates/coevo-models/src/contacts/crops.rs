//! Known structures, and the parts of them that one step of training sees.

use coevo_eval::contacts::Point;
use coevo_nn::{Backend, Graph};
use ndarray::Axis;
use rand::{Rng, RngExt};

use super::{Config, Inputs};
use crate::Result;
use crate::training::Cache;
use crate::windows::windows;

/// The share of the crops that are in one piece.
const UNBROKEN: f64 = 0.3;

/// A protein with known structure.
#[derive(Clone, Debug, Default)]
pub struct Chain {
    /// Its residues.
    pub sequence: Vec<u8>,
    /// Cβ of each (Cα for glycine), or `None` where it is unresolved.
    pub cb: Vec<Option<Point>>,
}

impl Chain {
    /// The chain in pieces that the language model can read.
    pub(super) fn pieces(&self) -> impl Iterator<Item = Self> {
        windows(self.sequence.len())
            .map(|w| Self { sequence: self.sequence[w.clone()].to_vec(), cb: self.cb[w].to_vec() })
    }

    /// About how many crops of `size` residues it holds.
    pub(super) fn crops(&self, size: usize) -> usize {
        ((self.sequence.len() + size / 2) / size).max(1)
    }
}

/// Some residues of a chain.
pub struct Crop<'a> {
    pub chain: &'a Chain,
    pub positions: Vec<usize>,
    residues: Vec<u8>,
}

impl<'a> Crop<'a> {
    fn new(chain: &'a Chain, positions: Vec<usize>) -> Self {
        let residues = positions.iter().map(|&at| chain.sequence[at]).collect();
        Self { chain, positions, residues }
    }

    /// All of them.
    pub fn whole(chain: &'a Chain) -> Self {
        Self::new(chain, (0..chain.sequence.len()).collect())
    }

    /// Up to `size` of them, chosen by the noise of a graph in training.
    pub fn random<B: Backend>(chain: &'a Chain, size: usize, graph: &Graph<B>) -> Self {
        let mut noise = graph.noise().expect("this is training");
        Self::new(chain, stretches(chain.sequence.len(), size, &mut *noise))
    }

    /// What a network reads of them.
    pub fn inputs<B: Backend>(
        &self,
        backend: &B,
        cache: &Cache<B>,
        config: &Config,
    ) -> Result<Inputs<'_, B>> {
        let (sequence, positions) = (&self.chain.sequence, &self.positions[..]);
        let [embedding, inner] = [cache.embedding(sequence)?, cache.inner(sequence)?]
            .map(|all| all.select(Axis(0), positions));
        let embedding = config.reading().join(&embedding, &inner);
        let pairs = cache.pairs(sequence, config.pair_input, positions)?;
        let [embedding, pairs] = [embedding, pairs].map(|values| backend.upload(values.view()));
        Ok(Inputs { residues: &self.residues, positions, embedding, pairs })
    }
}

/// The positions of a crop: two stretches, so that it can hold pairs of any separation.
fn stretches(length: usize, size: usize, noise: &mut impl Rng) -> Vec<usize> {
    let Some(slack) = length.checked_sub(size) else { return (0..length).collect() };
    let one = noise.random_range(0..=slack);
    let other = if noise.random_bool(UNBROKEN) { one } else { noise.random_range(0..=slack) };
    (0..size).map(|at| at + if at < size / 2 { one.min(other) } else { one.max(other) }).collect()
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn crops_rise_stay_inside_and_reach_the_farthest_pair() {
        let mut noise = Xoshiro256PlusPlus::seed_from_u64(0);
        assert_eq!(stretches(3, 8, &mut noise), [0, 1, 2]);
        let crops: Vec<_> = (0..500).map(|_| stretches(14, 8, &mut noise)).collect();
        assert!(
            crops
                .iter()
                .all(|crop| crop.len() == 8 && crop.is_sorted_by(|a, b| a < b) && crop[7] < 14)
        );
        assert!(crops.iter().any(|crop| crop[0] == 0 && crop[7] == 13));
    }
}
