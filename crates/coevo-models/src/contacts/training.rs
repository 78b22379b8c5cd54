//! Training the contact network on crops of known structures.

use coevo_eval::contacts::{self as truth, CONTACT_DISTANCE, Range};
use coevo_nn::ops::Class;
use coevo_nn::{Backend, Graph, Parameters, Var};
use ndarray::{Array1, Array2};
use rayon::prelude::*;

use super::crops::Crop;
use super::distances::bin;
use super::{Calibration, Chain, ContactNetwork, Outputs};
use crate::esm::{Maps, WINDOW};
use crate::evidence::Case;
use crate::training::{Cache, Family, Schedule, Split, Task, Trainer};
use crate::{Fusion, Model, Result};

/// The residues in a crop. The end of a run takes larger crops, which cost more and show the
/// network what it meets in long proteins.
const CROPS: [usize; 2] = [96, 176];
/// The share of a run that takes the smaller crops.
const SMALL_CROPS: f32 = 0.85;

impl ContactNetwork {
    /// The loss of the bins and of the edge selector, with this `weight` for each resolved pair.
    pub(super) fn loss<B: Backend>(
        &self,
        graph: &Graph<B>,
        outputs: &Outputs<B>,
        crop: &Crop,
        weight: f32,
    ) -> Var<B> {
        let cb: Vec<_> = crop.positions.iter().map(|&at| crop.chain.cb[at]).collect();
        let distances = truth::distances(&cb);
        let class = |&d: &f32| Class {
            // Without distances, one bin stands for contact and one for the rest.
            index: if self.config.distances {
                bin(d) as u16
            } else {
                (d < CONTACT_DISTANCE).into()
            },
            weight: if d.is_nan() { 0.0 } else { weight },
        };
        let bins =
            graph.cross_entropy(&outputs.bins, &distances.iter().map(class).collect::<Vec<_>>());
        let near = distances.mapv(|d| weight * f32::from(d < CONTACT_DISTANCE));
        let far = distances.mapv(|d| weight * f32::from(d >= CONTACT_DISTANCE));
        graph.add(bins, &graph.logistic_loss(&outputs.edges, near.view(), far.view()))
    }
}

struct Structures<'a, B: Backend> {
    network: &'a ContactNetwork,
    cache: &'a Cache<'a, B>,
    /// Each training chain, about as many times as it holds crops.
    examples: Vec<&'a Chain>,
    validation: &'a [Chain],
}

impl<B: Backend> Structures<'_, B> {
    /// The L×L logits of contact, before calibration.
    fn logits(
        &self,
        backend: &B,
        parameters: &Parameters<B>,
        chain: &Chain,
    ) -> Result<Array2<f32>> {
        let crop = Crop::whole(chain);
        let inputs = crop.inputs(backend, self.cache, &self.network.config)?;
        let (distances, _) =
            self.network.distances(&Graph::prediction(backend, parameters), inputs);
        Ok(distances.contact_logits())
    }
}

impl<B: Backend> Task<B> for Structures<'_, B> {
    const NAME: &'static str = "distances";
    const MEASURE: &'static str = "long-range P@L";

    fn examples(&self) -> usize {
        self.examples.len()
    }

    fn fingerprint(&self) -> String {
        format!("{:?}", (&self.network.config, CROPS, SMALL_CROPS, &self.examples, self.validation))
    }

    fn loss(&self, graph: &Graph<B>, example: usize, progress: f32) -> Result<Var<B>> {
        let size = CROPS[usize::from(progress >= SMALL_CROPS)];
        let crop = Crop::random(self.examples[example], size, graph);
        let inputs = crop.inputs(graph.backend(), self.cache, &self.network.config)?;
        // Every pair counts the same, in a short chain as in a full crop.
        let weight = 1.0 / (size * size) as f32;
        Ok(self.network.loss(graph, &self.network.forward(graph, inputs), &crop, weight))
    }

    fn validate(&self, backend: &B, parameters: &Parameters<B>) -> Result<f64> {
        let precision = |chain: &Chain| {
            let logits = self.logits(backend, parameters, chain)?;
            Ok(truth::precision(logits.view(), &chain.cb, Range::Long, 1))
        };
        let precisions: Vec<_> =
            self.validation.par_iter().map(precision).collect::<Result<_>>()?;
        Ok(precisions.into_iter().flatten().collect::<Array1<f64>>().mean().unwrap_or_default())
    }
}

/// Trains `model` on `chains`, calibrates it, and fits on any `families` how an alignment corrects it.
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
    let all = chains.iter().chain(families.iter().map(|family| &family.chain));
    let cache = &trainer.cache();
    cache.fill(all.map(|chain| &chain.sequence[..]), Maps::Pairs(model.config.pair_input))?;

    let examples =
        chains.training.iter().flat_map(|chain| vec![chain; chain.crops(CROPS[0])]).collect();
    let task =
        Structures { network: &model.network, cache, examples, validation: &chains.validation };
    let record = trainer.run(&task, &mut model.parameters, schedule)?;
    model.record.insert("distances".to_owned(), chains.describe(record));

    let logits = |chain| task.logits(trainer.backend, &model.parameters, chain);
    let samples = chains.validation.par_iter().map(|chain| {
        let apart = |i, j| j - i >= *Range::Medium.separations().start();
        let truth = |i, j| truth::in_contact(&chain.cb, i, j).filter(|_| apart(i, j));
        Ok(Calibration::samples(&logits(chain)?, truth))
    });
    model.fitted.calibration = Calibration::fit(&samples.collect::<Result<Vec<_>>>()?);

    if !families.is_empty() {
        let cases = families.par_iter().map(|Family { chain, evidence }| {
            let logits = model.fitted.calibration.apply(logits(chain)?);
            Ok(Case { logits, cb: &chain.cb, evidence })
        });
        let (fusion, report) = Fusion::fit(&cases.collect::<Result<Vec<_>>>()?);
        model.fitted.fusion = fusion;
        model.record.insert("alignments".to_owned(), report);
    }
    Ok(())
}
