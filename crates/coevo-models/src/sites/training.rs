//! Training the site network: first its structure head, then the fusion, then the rest.

mod structure;

use std::collections::BTreeMap;

use coevo_eval::sites::{Confusion, Ranking};
use coevo_nn::{Backend, Graph, Parameters, Var};
use rand::seq::IndexedRandom;
use rayon::prelude::*;

pub use self::structure::{Annotated, train_structure};
use super::inputs::Known;
use super::{Calls, Inputs, Partner, SiteNetwork, Supplied, consensus};
use crate::esm::{Maps, WINDOW};
use crate::evidence::Case;
use crate::regression::{self, Sample};
use crate::training::{Cache, Family, Schedule, Split, Task, Trainer};
use crate::windows::windows;
use crate::{Evidence, Fusion, Model, Result};

/// A loss is summed over residues and divided by this, the paper's batch.
const RESIDUES: f32 = 256.0;

/// A protein with known interaction sites.
#[derive(Clone, Debug)]
pub struct Labelled {
    /// Its residues.
    pub sequence: Vec<u8>,
    /// Whether each is a site.
    pub sites: Vec<bool>,
    /// What the sites touch.
    pub partner: Partner,
    /// Names its group of homologues.
    pub cluster: String,
    /// What its alignment says, if it has one.
    pub evidence: Option<Evidence>,
    /// Any inputs from elsewhere.
    pub supplied: Supplied,
}

impl Labelled {
    /// The protein in pieces that the language model can read.
    fn pieces(&self) -> impl Iterator<Item = Self> {
        windows(self.sequence.len()).map(|window| Self {
            sequence: self.sequence[window.clone()].to_vec(),
            sites: self.sites[window.clone()].to_vec(),
            partner: self.partner,
            cluster: self.cluster.clone(),
            evidence: self.evidence.as_ref().map(|evidence| evidence.window(window.clone())),
            supplied: self.supplied.window(window),
        })
    }
}

/// Homologues that take turns in an epoch.
#[derive(Clone, Debug)]
struct Turn<'a> {
    proteins: Vec<&'a Labelled>,
    /// Whether the protein comes with its alignment and its PSSM.
    with_more: bool,
}

/// An epoch. A cluster of n proteins has √n turns, or the families that are often solved would be
/// learnt by heart. Users may or may not have an alignment or a PSSM, so those have turns of their own.
fn turns(proteins: &[Labelled]) -> Vec<Turn<'_>> {
    let mut clusters = BTreeMap::<_, Vec<_>>::new();
    for protein in proteins {
        let has_more = protein.evidence.is_some() || protein.supplied.pssm.is_some();
        for with_more in [false].into_iter().chain(has_more.then_some(true)) {
            let key = (&protein.cluster, protein.partner as usize, with_more);
            clusters.entry(key).or_default().push(protein);
        }
    }
    let dealt = clusters.into_iter().flat_map(|((.., with_more), proteins)| {
        let count = (proteins.len() as f32).sqrt().round() as usize;
        (0..count).map(move |first| Turn {
            proteins: proteins[first..].iter().copied().step_by(count).collect(),
            with_more,
        })
    });
    dealt.collect()
}

/// The layers that training moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layers {
    /// All but the structure head.
    All,
    /// Only the prediction layers, as in the paper's fine-tuning.
    Prediction,
}

struct Sites<'a, B: Backend> {
    network: &'a SiteNetwork,
    layers: Layers,
    fusion: &'a Fusion,
    cache: &'a Cache<'a, B>,
    examples: Vec<Turn<'a>>,
    validation: &'a [Labelled],
}

impl<B: Backend> Sites<'_, B> {
    fn inputs(&self, graph: &Graph<B>, protein: &Labelled, with_more: bool) -> Result<Inputs<B>> {
        let (residues, nothing) = (&protein.sequence[..], Supplied::default());
        let supplied = if with_more { &protein.supplied } else { &nothing };
        let known = Known {
            residues,
            embedding: self.cache.embedding(residues)?,
            inner: self.cache.inner(residues)?,
            logits: &self.cache.logits(residues)?,
            contacts: self.cache.contacts(residues)?,
            evidence: protein.evidence.as_ref().filter(|_| with_more),
            pssm: supplied.pssm.as_ref(),
        };
        let embedding = graph.backend().upload(known.embedding.view());
        let structure = supplied.correct(self.network.structure.predict(graph, &embedding));
        Ok(known.inputs(graph.backend(), structure.view(), &self.network.config, self.fusion))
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
            let inputs = self.inputs(&graph, protein, true)?;
            let logits =
                consensus(backend, self.network.forward(&graph, &inputs, self.layers).logits);
            Ok(backend.download(&logits).column(partner as usize).to_vec())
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
        let settings = (&self.network.config, self.layers, self.fusion);
        format!("{:?}", (settings, &self.examples, self.validation))
    }

    fn loss(&self, graph: &Graph<B>, example: usize, _: f32) -> Result<Var<B>> {
        let Turn { proteins, with_more } = &self.examples[example];
        let protein = proteins.choose(&mut graph.noise().expect("this is training"));
        let protein = protein.expect("a turn has a protein");
        let inputs = self.inputs(graph, protein, *with_more)?;
        let logits = self.network.forward(graph, &inputs, self.layers).logits;
        Ok(self.network.loss(graph, &logits, &protein.sites, protein.partner, 1.0 / RESIDUES))
    }

    /// The mean over the kinds of partner, each weighted by its sites.
    fn validate(&self, backend: &B, parameters: &Parameters<B>) -> Result<f64> {
        let (mut sum, mut total) = (0.0, 0.0);
        for partner in Partner::ALL {
            let (logits, sites) = self.held_out(backend, parameters, partner)?;
            let count = sites.iter().filter(|&&site| site).count() as f64;
            sum += count * average_precision(&logits, &sites).unwrap_or_default();
            total += count;
        }
        Ok(sum / f64::max(total, 1.0))
    }
}

fn average_precision(logits: &[f32], sites: &[bool]) -> Option<f64> {
    sites.contains(&true).then(|| Ranking::new([(logits, sites)]).metrics().average_precision)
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

/// Fits on `families` how an alignment corrects ESM-2's contact head. Without any, nothing changes.
///
/// # Errors
/// If a store fails.
pub fn fit_fusion<B: Backend>(
    trainer: &Trainer<B>,
    model: &mut Model<B, SiteNetwork>,
    families: &[Family],
) -> Result<()> {
    let (cache, fits) = (trainer.cache(), |family: &&Family| family.chain.sequence.len() <= WINDOW);
    let families = || families.iter().filter(fits);
    cache.fill(families().map(|family| &family.chain.sequence[..]), Maps::Contacts)?;
    let cases = families().map(|Family { chain, evidence }| {
        Ok(Case { logits: cache.contacts(&chain.sequence)?, cb: &chain.cb, evidence })
    });
    let cases = cases.collect::<Result<Vec<_>>>()?;
    if !cases.is_empty() {
        let (fusion, report) = Fusion::fit(&cases);
        model.fitted.fusion = fusion;
        model.record.insert("alignments".to_owned(), report);
    }
    Ok(())
}

/// Trains some `layers` of `model`, whose structure head is ready, and calibrates it.
///
/// # Errors
/// If a side of the split is empty, the loss stops being finite, or a store fails.
pub fn train<B: Backend>(
    trainer: &Trainer<B>,
    model: &mut Model<B, SiteNetwork>,
    proteins: &Split<Labelled>,
    layers: Layers,
    schedule: &Schedule,
) -> Result<()> {
    let (proteins, cache) = (proteins.flat_map(Labelled::pieces)?, &trainer.cache());
    cache.fill(proteins.iter().map(|protein| &protein.sequence[..]), Maps::Contacts)?;

    let task = Sites {
        network: &model.network,
        layers,
        fusion: &model.fitted.fusion,
        cache,
        examples: turns(&proteins.training),
        validation: &proteins.validation,
    };
    let mut record = proteins.describe(trainer.run(&task, &mut model.parameters, schedule)?);
    for (partner, name) in Partner::ALL.into_iter().zip(["any", "hetero"]) {
        let (logits, sites) = task.held_out(trainer.backend, &model.parameters, partner)?;
        model.fitted.calls[partner as usize] = calibrate(&logits, &sites);
        record["validation"][name] = average_precision(&logits, &sites).into();
    }
    model.record.insert("sites".to_owned(), record);
    Ok(())
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    #[test]
    fn a_cluster_has_the_root_of_its_size_in_turns_which_leave_out_none_of_it() {
        let protein = |cluster: &str, pssm| Labelled {
            sequence: b"A".to_vec(),
            sites: vec![true],
            partner: Partner::Any,
            cluster: cluster.to_owned(),
            evidence: None,
            supplied: Supplied { pssm, structure: None },
        };
        let mut proteins = vec![protein("large", None); 10];
        proteins.push(protein("single", Some(Array2::zeros((1, 20)))));
        let found = turns(&proteins).into_iter().map(|turn| (turn.proteins.len(), turn.with_more));
        assert_eq!(
            Vec::from_iter(found),
            [(4, false), (3, false), (3, false), (1, false), (1, true)]
        );
    }
}
