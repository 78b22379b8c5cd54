//! Training the head that predicts secondary structure and accessibility.

use coevo_nn::ops::Class;
use coevo_nn::{Backend, Graph, Parameters, Var};
use ndarray::Array2;
use rayon::prelude::*;

use super::RESIDUES;
use crate::esm::Maps;
use crate::sites::{STATES, SiteNetwork};
use crate::training::{Cache, Schedule, Split, Task, Trainer};
use crate::windows::windows;
use crate::{Model, Result};

/// A protein with known secondary structure and accessibility.
#[derive(Clone, Debug)]
pub struct Annotated {
    /// Its residues.
    pub sequence: Vec<u8>,
    /// For each, one of `HGIEBTSC`. Any other letter is unknown.
    pub states: Vec<u8>,
    /// For each, its relative accessibility if that is known.
    pub rsa: Vec<Option<f32>>,
}

fn state(letter: u8) -> Option<usize> {
    STATES.iter().position(|&state| state == letter)
}

struct Structure<'a, B: Backend> {
    network: &'a SiteNetwork,
    cache: &'a Cache<'a, B>,
    proteins: &'a Split<Annotated>,
}

impl<B: Backend> Task<B> for Structure<'_, B> {
    const NAME: &'static str = "structure";
    const MEASURE: &'static str = "Q8";

    fn examples(&self) -> usize {
        self.proteins.training.len()
    }

    fn fingerprint(&self) -> String {
        format!("{:?}", self.proteins)
    }

    fn loss(&self, graph: &Graph<B>, example: usize, _: f32) -> Result<Var<B>> {
        let protein = &self.proteins.training[example];
        let embedding = graph.backend().upload(self.cache.embedding(&protein.sequence)?.view());
        let [states, accessibility] = self.network.structure.forward(graph, &embedding);
        let class = |&letter: &u8| {
            state(letter).map_or(Class::default(), |index| Class {
                index: index as u16,
                weight: 1.0 / RESIDUES,
            })
        };
        let states =
            graph.cross_entropy(&states, &protein.states.iter().map(class).collect::<Vec<_>>());
        // The logistic loss with soft labels is least at the mean accessibility.
        let [exposed, buried] = [|rsa: f32| rsa, |rsa: f32| 1.0 - rsa].map(|share| {
            Array2::from_shape_fn((protein.rsa.len(), 1), |(at, _)| {
                protein.rsa[at].map_or(0.0, share) * 4.0 / RESIDUES
            })
        });
        Ok(graph.add(states, &graph.logistic_loss(&accessibility, exposed.view(), buried.view())))
    }

    fn validate(&self, backend: &B, parameters: &Parameters<B>) -> Result<f64> {
        let judge = |protein: &Annotated| {
            let embedding = backend.upload(self.cache.embedding(&protein.sequence)?.view());
            let structure =
                self.network.structure.predict(&Graph::prediction(backend, parameters), &embedding);
            let pairs = structure.outer_iter().zip(&protein.states);
            let judged = pairs.filter_map(|(found, &known)| {
                let right = found[state(known)?];
                Some(found.iter().take(STATES.len()).all(|&other| other <= right))
            });
            Ok(judged.collect())
        };
        let right = self
            .proteins
            .validation
            .par_iter()
            .map(judge)
            .collect::<Result<Vec<Vec<bool>>>>()?
            .concat();
        Ok(right.iter().filter(|&&right| right).count() as f64 / right.len().max(1) as f64)
    }
}

/// Trains the structure head of `model`, whose output the rest of the network reads.
///
/// # Errors
/// If a side of the split is empty, the loss stops being finite, or a store fails.
pub fn train_structure<B: Backend>(
    trainer: &Trainer<B>,
    model: &mut Model<B, SiteNetwork>,
    proteins: &Split<Annotated>,
    schedule: &Schedule,
) -> Result<()> {
    let (network, cache) = (&model.network, &trainer.cache());
    let proteins = &proteins.flat_map(|protein| {
        windows(protein.sequence.len()).map(|window| Annotated {
            sequence: protein.sequence[window.clone()].to_vec(),
            states: protein.states[window.clone()].to_vec(),
            rsa: protein.rsa[window].to_vec(),
        })
    })?;
    cache.fill(proteins.iter().map(|protein| &protein.sequence[..]), Maps::None)?;
    let record =
        trainer.run(&Structure { network, cache, proteins }, &mut model.parameters, schedule)?;
    model.record.insert("structure".to_owned(), proteins.describe(record));
    Ok(())
}
