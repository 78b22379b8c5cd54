//! Training the homodimer network on known dimers.

use coevo_eval::contacts::{Point, TopPairs};
use coevo_nn::{Backend, Graph, Parameters, Var};
use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;

use super::HomodimerNetwork;
use crate::contacts::crops::Crop;
use crate::contacts::{Calibration, Chain};
use crate::esm::Maps;
use crate::training::{Cache, Schedule, Split, Task, Trainer};
use crate::windows::windows;
use crate::{Model, Result};

/// The residues in a crop.
const CROP: usize = 128;
/// The weight of the loss within the chain, which keeps the network from forgetting structure.
const WITHIN: f32 = 0.1;
/// The pairs that validation judges. Ten would choose by chance among a few dozen dimers.
const JUDGED: usize = 50;

/// Two copies of a protein.
#[derive(Clone, Debug)]
pub struct Dimer {
    /// One of them.
    pub chain: Chain,
    /// Cβ of each residue of the other, or `None` where it is unresolved.
    pub partner: Vec<Option<Point>>,
    /// The residues of the one and of the other that have heavy atoms within 8 Å.
    pub touching: Vec<[usize; 2]>,
}

impl Dimer {
    /// The dimer in pieces that the language model can read.
    fn pieces(&self) -> impl Iterator<Item = Self> {
        windows(self.partner.len()).zip(self.chain.pieces()).map(|(window, chain)| {
            let inside =
                self.touching.iter().filter(|pair| pair.iter().all(|i| window.contains(i)));
            let touching = inside.map(|pair| pair.map(|i| i - window.start)).collect();
            Self { chain, partner: self.partner[window].to_vec(), touching }
        })
    }

    /// For each pair that is resolved in both chains, whether it touches in either order.
    fn labels(&self) -> Array2<Option<bool>> {
        let (length, known) =
            (self.partner.len(), |i: usize| self.chain.cb[i].and(self.partner[i]));
        let mut labels =
            Array2::from_shape_fn((length, length), |(i, j)| known(i).and(known(j)).map(|_| false));
        for pair in self.touching.iter().flat_map(|&[i, j]| [[i, j], [j, i]]) {
            labels[pair] = labels[pair].map(|_| true);
        }
        labels
    }
}

struct Dimers<'a, B: Backend> {
    network: &'a HomodimerNetwork,
    cache: &'a Cache<'a, B>,
    /// Each training dimer, about as many times as it holds crops.
    examples: Vec<&'a Dimer>,
    validation: &'a [Dimer],
}

impl<B: Backend> Dimers<'_, B> {
    /// Something about each validation dimer, from its logits.
    fn held_out<T: Send>(
        &self,
        backend: &B,
        parameters: &Parameters<B>,
        judge: impl Fn(&Dimer, Array2<f32>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let results = self.validation.par_iter().map(|dimer| {
            let crop = Crop::whole(&dimer.chain);
            let inputs = crop.inputs(backend, self.cache, &self.network.within.config)?;
            Ok(judge(dimer, self.network.logits(&Graph::prediction(backend, parameters), inputs)))
        });
        results.collect()
    }
}

impl<B: Backend> Task<B> for Dimers<'_, B> {
    const NAME: &'static str = "homodimer";
    const MEASURE: &'static str = "top-50 precision";

    fn examples(&self) -> usize {
        self.examples.len()
    }

    fn fingerprint(&self) -> String {
        format!("{:?}", (&self.network.within.config, &self.examples, self.validation))
    }

    fn loss(&self, graph: &Graph<B>, example: usize, _: f32) -> Result<Var<B>> {
        let (dimer, within) = (self.examples[example], &self.network.within);
        let crop = Crop::random(&dimer.chain, CROP, graph);
        let inputs = crop.inputs(graph.backend(), self.cache, &within.config)?;
        let (between, outputs) = self.network.forward(graph, inputs);

        let weight = 1.0 / (CROP * CROP) as f32;
        let labels =
            dimer.labels().select(Axis(0), &crop.positions).select(Axis(1), &crop.positions);
        let [near, far] = [true, false].map(|side| {
            Array2::from_shape_fn(labels.dim(), |pair| {
                weight * f32::from(labels[pair] == Some(side))
            })
        });
        let between = graph.logistic_loss(&between, near.view(), far.view());
        Ok(graph.add(between, &within.loss(graph, &outputs, &crop, WITHIN * weight)))
    }

    fn validate(&self, backend: &B, parameters: &Parameters<B>) -> Result<f64> {
        let precisions = self.held_out(backend, parameters, |dimer, logits| {
            let chains = [&dimer.chain.cb[..], &dimer.partner];
            TopPairs::between_chains(logits.view(), chains, &dimer.touching).precision(JUDGED)
        })?;
        Ok(precisions.into_iter().flatten().collect::<Array1<f64>>().mean().unwrap_or_default())
    }
}

/// Trains `model` on `dimers`, and calibrates it. It should [start from](Model::adopt) a trained
/// contact network, since known dimers are few.
///
/// # Errors
/// If a side of the split is empty, the loss stops being finite, or a store fails.
pub fn train<B: Backend>(
    trainer: &Trainer<B>,
    model: &mut Model<B, HomodimerNetwork>,
    dimers: &Split<Dimer>,
    schedule: &Schedule,
) -> Result<()> {
    let (dimers, cache) = (dimers.flat_map(Dimer::pieces)?, &trainer.cache());
    let sequences = dimers.iter().map(|dimer| &dimer.chain.sequence[..]);
    cache.fill(sequences, Maps::Pairs(model.config.pair_input))?;

    let examples =
        dimers.training.iter().flat_map(|dimer| vec![dimer; dimer.chain.crops(CROP)]).collect();
    let task = Dimers { network: &model.network, cache, examples, validation: &dimers.validation };
    let record = trainer.run(&task, &mut model.parameters, schedule)?;
    model.record.insert("homodimer".to_owned(), dimers.describe(record));

    let samples = task.held_out(trainer.backend, &model.parameters, |dimer, logits| {
        let labels = dimer.labels();
        Calibration::samples(&logits, |i, j| labels[[i, j]])
    })?;
    model.fitted = Calibration::fit(&samples);
    Ok(())
}
