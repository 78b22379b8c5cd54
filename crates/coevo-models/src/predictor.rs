//! One pass of the language model for each protein, shared by every network.

use coevo_nn::Backend;
use ndarray::{Array2, Ix2, Ix3};

use crate::contacts::{ContactNetwork, Distances};
use crate::esm::{self, Esm, Maps};
use crate::sites::{Residues, SiteNetwork};
use crate::windows::{Blend, windows};
use crate::{Error, Evidence, Model, Result};

/// The most residues for contacts, whose distogram then takes 2.4 GB.
pub const LONGEST_FOR_CONTACTS: usize = 4_000;
/// The most residues for results that have one row for each.
pub const LONGEST_FOR_RESIDUES: usize = 100_000;

/// The language model, and what is wanted of it.
pub struct Predictor<B: Backend> {
    /// The device.
    pub backend: B,
    /// The language model.
    pub esm: Esm<B>,
    /// The network for contacts and distances, if they are wanted.
    pub contacts: Option<Model<B, ContactNetwork>>,
    /// The network for sites, if they are wanted.
    pub sites: Option<Model<B, SiteNetwork>>,
    /// Whether the embedding is wanted.
    pub embedding: bool,
    /// Whether the probabilities of ESM-2's own contact head are wanted.
    pub contact_head: bool,
}

/// A protein to predict for.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    /// Its residues.
    pub sequence: &'a [u8],
    /// What its alignment says, if it has one.
    pub evidence: Option<&'a Evidence>,
}

/// The results that were wanted. A pair of residues that no window holds is NaN.
pub struct Outcome {
    /// Distributions of distance.
    pub distances: Option<Distances>,
    /// Sites, secondary structure and accessibility.
    pub residues: Option<Residues>,
    /// The L×width embedding.
    pub embedding: Option<Array2<f32>>,
    /// The L×L probabilities of ESM-2's own contact head.
    pub contact_head: Option<Array2<f32>>,
}

/// An [`Outcome`] that is still gathering windows.
struct Blends {
    distances: Blend<Ix3, 2>,
    residues: Blend<Ix2, 1>,
    embedding: Blend<Ix2, 1>,
    contact_head: Blend<Ix2, 2>,
}

impl Blends {
    fn new(length: usize) -> Self {
        Self {
            distances: Blend::new(length),
            residues: Blend::new(length),
            embedding: Blend::new(length),
            contact_head: Blend::new(length),
        }
    }

    fn finish(self) -> Outcome {
        Outcome {
            distances: self.distances.finish().map(|bins| Distances { bins }),
            residues: self.residues.finish().map(|table| Residues { table }),
            embedding: self.embedding.finish(),
            contact_head: self.contact_head.finish(),
        }
    }
}

/// Checks a protein's length against the limit for results about `pairs`, or else about residues.
///
/// # Errors
/// If it is empty or too long.
pub fn check_length(length: usize, pairs: bool) -> Result<()> {
    let (result, limit) = if pairs {
        ("contacts", LONGEST_FOR_CONTACTS)
    } else {
        ("sites and embeddings", LONGEST_FOR_RESIDUES)
    };
    if (1..=limit).contains(&length) {
        Ok(())
    } else {
        Err(Error::Length { length, result, limit })
    }
}

impl<B: Backend> Predictor<B> {
    /// Predicts for each query. Short ones share batches, and long ones are read in windows.
    ///
    /// # Errors
    /// If a query fails [`check_length`].
    pub fn predict(&self, queries: &[Query]) -> Result<Vec<Outcome>> {
        let (backend, pairs) = (&self.backend, self.contacts.is_some() || self.contact_head);
        queries.iter().try_for_each(|query| check_length(query.sequence.len(), pairs))?;
        let maps = match &self.contacts {
            Some(model) => Maps::Pairs(model.config.pair_input),
            None if self.contact_head || self.sites.is_some() => Maps::Contacts,
            None => Maps::None,
        };
        let of_query =
            |at: usize| windows(queries[at].sequence.len()).map(move |window| (at, window));
        let pieces: Vec<_> = (0..queries.len()).flat_map(of_query).collect();
        let mut all: Vec<_> =
            queries.iter().map(|query| Blends::new(query.sequence.len())).collect();

        for batch in esm::batches(&pieces, |(_, window)| window.len()) {
            let sequences: Vec<_> =
                batch.iter().map(|(at, window)| &queries[*at].sequence[window.clone()]).collect();
            let features = self.esm.run(backend, &sequences, maps);
            for (((at, window), residues), features) in batch.iter().zip(sequences).zip(features) {
                let (blends, evidence) =
                    (&mut all[*at], queries[*at].evidence.map(|all| all.window(window.clone())));
                if self.embedding {
                    blends.embedding.add(window, backend.download(&features.embedding));
                }
                if let Some(logits) = features.contacts.as_ref().filter(|_| self.contact_head) {
                    blends.contact_head.add(
                        window,
                        backend.download(logits).mapv_into(crate::regression::sigmoid),
                    );
                }
                if let Some(model) = &self.sites {
                    blends.residues.add(
                        window,
                        model.predict(backend, residues, &features, evidence.as_ref()).table,
                    );
                }
                if let Some((model, pairs)) = self.contacts.as_ref().zip(features.pairs) {
                    let distances = model.predict(
                        backend,
                        residues,
                        features.embedding,
                        pairs,
                        evidence.as_ref(),
                    );
                    blends.distances.add(window, distances.bins);
                }
            }
        }
        Ok(all.into_iter().map(Blends::finish).collect())
    }
}
