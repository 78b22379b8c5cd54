//! Training the site network: first its structure head, then the rest, then its calibration.

use coevo_eval::sites::{Confusion, Ranking};
use coevo_nn::ops::Class;
use coevo_nn::{Backend, Graph, Parameters, Var};
use ndarray::{Array2, s};
use rayon::prelude::*;

use super::inputs::Known;
use super::structure::STATES;
use super::{Calls, Partner, Residues, SiteNetwork};
use crate::esm::{Maps, WINDOW};
use crate::evidence::Case;
use crate::regression::{self, Sample};
use crate::training::{Cache, Family, Schedule, Split, Task, Trainer};
use crate::windows::windows;
use crate::{Evidence, Fusion, Model, Result};

/// A loss is summed over residues and divided by this, the paper's batch.
const RESIDUES: f32 = 256.0;
/// Few labelled proteins have an alignment, so an epoch shows each of those with it so many times.
const WITH_ALIGNMENT: usize = 2;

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

/// A protein with known interaction sites.
#[derive(Clone, Debug)]
pub struct Labelled {
    /// Its residues.
    pub sequence: Vec<u8>,
    /// Whether each is a site.
    pub sites: Vec<bool>,
    /// What the sites touch.
    pub partner: Partner,
    /// What its alignment says, if it has one.
    pub evidence: Option<Evidence>,
}

/// What the site network learns from.
pub struct Data {
    /// For the structure head.
    pub annotated: Split<Annotated>,
    /// For the fusion of couplings with ESM-2's contact head, which without any changes nothing.
    pub families: Vec<Family>,
    /// For the rest.
    pub labelled: Split<Labelled>,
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
        let class = |letter: &u8| {
            let index = STATES.iter().position(|state| state == letter);
            index.map_or(Class::default(), |index| Class {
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
            let mut table =
                Array2::zeros((structure.nrows(), Partner::ALL.len() + structure.ncols()));
            table.slice_mut(s![.., Partner::ALL.len()..]).assign(&structure);
            let pairs = Residues { table }.ss8().into_bytes().into_iter().zip(&protein.states);
            Ok(pairs
                .filter(|(_, known)| STATES.contains(known))
                .map(|(found, &known)| found == known)
                .collect())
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

struct Sites<'a, B: Backend> {
    network: &'a SiteNetwork,
    fusion: &'a Fusion,
    cache: &'a Cache<'a, B>,
    /// Each training protein, and whether it is shown with its alignment.
    examples: Vec<(&'a Labelled, bool)>,
    validation: &'a [Labelled],
}

impl<B: Backend> Sites<'_, B> {
    fn logits(&self, graph: &Graph<B>, protein: &Labelled, with_alignment: bool) -> Result<Var<B>> {
        let residues = &protein.sequence[..];
        let known = Known::<B> {
            residues,
            embedding: graph.backend().upload(self.cache.embedding(residues)?.view()),
            logits: &self.cache.logits(residues)?,
            contacts: self.cache.contacts(residues)?,
            evidence: protein.evidence.as_ref().filter(|_| with_alignment),
        };
        let structure = self.network.structure.predict(graph, &known.embedding);
        Ok(self.network.forward(graph, &known.into_inputs(structure.view(), self.fusion)).logits)
    }

    /// The logit and the label of every validation residue with this kind of partner.
    fn held_out(
        &self,
        backend: &B,
        parameters: &Parameters<B>,
        partner: Partner,
    ) -> Result<(Vec<f32>, Vec<bool>)> {
        let proteins: Vec<_> =
            self.validation.iter().filter(|protein| protein.partner == partner).collect();
        let logits = proteins.par_iter().map(|protein| {
            let graph = Graph::prediction(backend, parameters);
            Ok(graph.read(&self.logits(&graph, protein, false)?).column(partner as usize).to_vec())
        });
        let sites = proteins.iter().flat_map(|protein| &protein.sites).copied().collect();
        Ok((logits.collect::<Result<Vec<_>>>()?.concat(), sites))
    }
}

impl<B: Backend> Task<B> for Sites<'_, B> {
    const NAME: &'static str = "sites";
    const MEASURE: &'static str = "AUPRC";

    fn examples(&self) -> usize {
        self.examples.len()
    }

    fn fingerprint(&self) -> String {
        format!("{:?}", (self.fusion, &self.examples, self.validation))
    }

    fn loss(&self, graph: &Graph<B>, example: usize, _: f32) -> Result<Var<B>> {
        let (protein, with_alignment) = self.examples[example];
        let logits = self.logits(graph, protein, with_alignment)?;
        Ok(self.network.loss(graph, &logits, &protein.sites, protein.partner, 1.0 / RESIDUES))
    }

    /// The mean over the kinds of partner, each weighted by its sites.
    fn validate(&self, backend: &B, parameters: &Parameters<B>) -> Result<f64> {
        let (mut sum, mut total) = (0.0, 0.0);
        for partner in Partner::ALL {
            let (logits, sites) = self.held_out(backend, parameters, partner)?;
            let count = sites.iter().filter(|&&site| site).count() as f64;
            if count > 0.0 {
                sum +=
                    count * Ranking::new([(&logits[..], &sites[..])]).metrics().average_precision;
                total += count;
            }
        }
        Ok(sum / f64::max(total, 1.0))
    }
}

/// Platt scaling, and the threshold with the best F1. There is none without a site to learn from.
fn calibrate(logits: &[f32], sites: &[bool]) -> Option<Calls> {
    let sample = |(&logit, &positive): (&f32, &bool)| Sample {
        offset: logit,
        features: [logit, 1.0],
        positive,
    };
    let [steeper, intercept] =
        regression::fit(logits.iter().zip(sites).map(sample).collect::<Vec<_>>().iter());
    let calls = Calls { slope: 1.0 + steeper, intercept, threshold: 0.5 };
    let probabilities: Vec<_> = logits.iter().map(|&logit| calls.probability(logit)).collect();
    let threshold = Ranking::new([(&probabilities[..], sites)]).best_threshold(Confusion::f1)?;
    sites.contains(&true).then_some(Calls { threshold: threshold as f32, ..calls })
}

/// Trains `model` on `data`. The structure head takes `schedule` too.
///
/// # Errors
/// If a side of a split is empty, the loss stops being finite, or a store fails.
pub fn train<B: Backend>(
    trainer: &Trainer<B>,
    model: &mut Model<B, SiteNetwork>,
    data: &Data,
    schedule: &Schedule,
) -> Result<()> {
    let (network, cache) = (&model.network, &trainer.cache());
    let labelled = data.labelled.flat_map(|protein| {
        windows(protein.sequence.len()).map(|window| Labelled {
            sequence: protein.sequence[window.clone()].to_vec(),
            sites: protein.sites[window.clone()].to_vec(),
            partner: protein.partner,
            evidence: protein.evidence.as_ref().map(|evidence| evidence.window(window)),
        })
    })?;

    let proteins = &data.annotated.flat_map(|protein| {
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

    let families: Vec<_> =
        data.families.iter().filter(|family| family.chain.sequence.len() <= WINDOW).collect();
    let sequences = families.iter().map(|family| &family.chain.sequence[..]);
    cache.fill(
        sequences.chain(labelled.iter().map(|protein| &protein.sequence[..])),
        Maps::Contacts,
    )?;
    if !families.is_empty() {
        let cases = families.iter().map(|Family { chain, evidence }| {
            Ok(Case { logits: cache.contacts(&chain.sequence)?, cb: &chain.cb, evidence })
        });
        let (fusion, report) = Fusion::fit(&cases.collect::<Result<Vec<_>>>()?);
        model.fitted.fusion = fusion;
        model.record.insert("alignments".to_owned(), report);
    }

    let aligned = labelled.training.iter().filter(|protein| protein.evidence.is_some());
    let aligned = aligned.flat_map(|protein| [(protein, true); WITH_ALIGNMENT]);
    let examples =
        labelled.training.iter().map(|protein| (protein, false)).chain(aligned).collect();
    let task = Sites {
        network,
        fusion: &model.fitted.fusion,
        cache,
        examples,
        validation: &labelled.validation,
    };
    let record = trainer.run(&task, &mut model.parameters, schedule)?;
    model.record.insert("sites".to_owned(), labelled.describe(record));

    for partner in Partner::ALL {
        let (logits, sites) = task.held_out(trainer.backend, &model.parameters, partner)?;
        model.fitted.calls[partner as usize] = calibrate(&logits, &sites);
    }
    Ok(())
}
