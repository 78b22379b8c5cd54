//! Training the contact network on crops of known structures.

use coevo_eval::contacts::{self as truth, Point};
use coevo_nn::ops::Class;
use coevo_nn::{Backend, Graph, Var};
use ndarray::{Array1, Array2, Axis};
use rand::{Rng, RngExt};
use rayon::prelude::*;

use super::distances::bin;
use super::{ContactNetwork, Distances, Inputs};
use crate::esm::{Maps, PairInput, WINDOW};
use crate::evidence::Case;
use crate::training::{Cache, Family, Schedule, Split, Task, Trainer};
use crate::windows::windows;
use crate::{Fusion, Model, Result};

/// The residues in a crop. The end of a run takes larger crops, which cost more and show the
/// network what it meets in long proteins.
const CROPS: [usize; 2] = [96, 176];
/// The share of a run that takes the smaller crops.
const SMALL_CROPS: f32 = 0.88;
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
    pub(crate) fn pieces(&self) -> impl Iterator<Item = Self> {
        windows(self.sequence.len())
            .map(|w| Self { sequence: self.sequence[w.clone()].to_vec(), cb: self.cb[w].to_vec() })
    }
}

/// The positions of a crop: two stretches, so that it can hold pairs of any separation.
fn crop(length: usize, size: usize, noise: &mut impl Rng) -> Vec<usize> {
    let Some(slack) = length.checked_sub(size) else { return (0..length).collect() };
    let one = noise.random_range(0..=slack);
    let other = if noise.random_bool(UNBROKEN) { one } else { noise.random_range(0..=slack) };
    (0..size).map(|at| at + if at < size / 2 { one.min(other) } else { one.max(other) }).collect()
}

struct Structures<'a, B: Backend> {
    network: &'a ContactNetwork,
    pair_input: PairInput,
    cache: &'a Cache<'a, B>,
    /// Each training chain, about as many times as it holds crops.
    examples: Vec<&'a Chain>,
    validation: &'a [Chain],
}

impl<B: Backend> Structures<'_, B> {
    /// The embedding and the pair map of some positions.
    fn features(&self, backend: &B, chain: &Chain, positions: &[usize]) -> Result<[B::Tensor; 2]> {
        let embedding = self.cache.embedding(&chain.sequence)?.select(Axis(0), positions);
        let pairs = self.cache.pairs(&chain.sequence, self.pair_input, positions)?;
        Ok([embedding, pairs].map(|values| backend.upload(values.view())))
    }

    fn predict(&self, graph: &Graph<B>, chain: &Chain) -> Result<Distances> {
        let positions: Vec<_> = (0..chain.sequence.len()).collect();
        let [embedding, pairs] = self.features(graph.backend(), chain, &positions)?;
        Ok(self.network.distances(graph, &chain.sequence, embedding, pairs))
    }
}

impl<B: Backend> Task<B> for Structures<'_, B> {
    const NAME: &'static str = "distances";
    const MEASURE: &'static str = "long-range P@L";

    fn examples(&self) -> usize {
        self.examples.len()
    }

    fn fingerprint(&self) -> String {
        format!("{:?}", (CROPS, SMALL_CROPS, &self.examples, self.validation))
    }

    fn loss(&self, graph: &Graph<B>, example: usize, progress: f32) -> Result<Var<B>> {
        let (chain, size) = (self.examples[example], CROPS[usize::from(progress >= SMALL_CROPS)]);
        let positions =
            crop(chain.sequence.len(), size, &mut *graph.noise().expect("this is training"));
        let residues: Vec<_> = positions.iter().map(|&at| chain.sequence[at]).collect();
        let [embedding, pairs] = self.features(graph.backend(), chain, &positions)?;
        let outputs = self.network.forward(
            graph,
            Inputs { residues: &residues, positions: &positions, embedding, pairs },
        );

        // Every pair counts the same, in a short chain as in a full crop.
        let weight = 1.0 / (size * size) as f32;
        let distances =
            truth::distances(&positions.iter().map(|&at| chain.cb[at]).collect::<Vec<_>>());
        let class = |&d: &f32| Class {
            index: bin(d) as u16,
            weight: if d.is_nan() { 0.0 } else { weight },
        };
        let bins =
            graph.cross_entropy(&outputs.bins, &distances.iter().map(class).collect::<Vec<_>>());
        let near: Array2<f32> = distances.mapv(|d| weight * f32::from(d < truth::CONTACT_DISTANCE));
        let far: Array2<f32> = distances.mapv(|d| weight * f32::from(d >= truth::CONTACT_DISTANCE));
        Ok(graph.add(bins, &graph.logistic_loss(&outputs.edges, near.view(), far.view())))
    }

    fn validate(&self, backend: &B, parameters: &coevo_nn::Parameters<B>) -> Result<f64> {
        let precision = |chain: &Chain| {
            let contacts = self.predict(&Graph::prediction(backend, parameters), chain)?.contacts();
            Ok(truth::precision(contacts.view(), &chain.cb, truth::Range::Long, 1))
        };
        let precisions: Vec<_> =
            self.validation.par_iter().map(precision).collect::<Result<_>>()?;
        Ok(precisions.into_iter().flatten().collect::<Array1<f64>>().mean().unwrap_or_default())
    }
}

/// Trains `model` on `chains`, then fits on `families` how an alignment corrects it.
///
/// # Errors
/// If a side of the split is empty, the loss stops being finite, or a store fails.
pub fn train<B: Backend>(
    trainer: &Trainer<B>,
    model: &mut Model<B, ContactNetwork>,
    chains: &Split<Chain>,
    families: &[Family],
    schedule: &Schedule,
) -> Result<()> {
    let chains = chains.flat_map(Chain::pieces)?;
    let families: Vec<_> =
        families.iter().filter(|family| family.chain.sequence.len() <= WINDOW).collect();
    let pair_input = model.config.pair_input;
    let all = chains.iter().chain(families.iter().map(|family| &family.chain));
    let cache = trainer.cache();
    cache.fill(all.map(|chain| &chain.sequence[..]), Maps::Pairs(pair_input))?;

    let crops = |chain: &Chain| ((chain.sequence.len() + CROPS[0] / 2) / CROPS[0]).max(1);
    let examples =
        chains.training.iter().flat_map(|chain| std::iter::repeat_n(chain, crops(chain))).collect();
    let task = Structures {
        network: &model.network,
        pair_input,
        cache: &cache,
        examples,
        validation: &chains.validation,
    };
    let record = trainer.run(&task, &mut model.parameters, schedule)?;
    model.record.insert("distances".to_owned(), chains.describe(record));

    if !families.is_empty() {
        let cases = families.par_iter().map(|family| {
            let graph = Graph::prediction(trainer.backend, &model.parameters);
            let logits = task.predict(&graph, &family.chain)?.contact_logits();
            Ok(Case { logits, cb: &family.chain.cb, evidence: &family.evidence })
        });
        let (fusion, report) = Fusion::fit(&cases.collect::<Result<Vec<_>>>()?);
        model.fitted.fusion = fusion;
        model.record.insert("alignments".to_owned(), report);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn crops_rise_stay_inside_and_reach_the_farthest_pair() {
        let mut noise = Xoshiro256PlusPlus::seed_from_u64(0);
        assert_eq!(crop(3, 8, &mut noise), [0, 1, 2]);
        let crops: Vec<_> = (0..500).map(|_| crop(14, 8, &mut noise)).collect();
        assert!(
            crops
                .iter()
                .all(|crop| crop.len() == 8 && crop.is_sorted_by(|a, b| a < b) && crop[7] < 14)
        );
        assert!(crops.iter().any(|crop| crop[0] == 0 && crop[7] == 13));
    }
}
