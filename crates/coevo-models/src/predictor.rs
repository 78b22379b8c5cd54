//! One pass of the language model for each protein, shared by every network.

use std::ops::Range;

use coevo_nn::Backend;
use ndarray::{Array2, Ix2, Ix3};

use crate::contacts::homodimer::HomodimerNetwork;
use crate::contacts::{Config, ContactNetwork, Distances, Inputs};
use crate::esm::{self, Esm, Features, Maps};
use crate::regression::sigmoid;
use crate::sites::{Residues, SiteNetwork, Supplied};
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
    /// Whether the scores of its edge selector are wanted too.
    pub edges: bool,
    /// The network for contacts between two copies of a chain, if they are wanted.
    pub homodimer: Option<Model<B, HomodimerNetwork>>,
    /// The network for sites, if they are wanted.
    pub sites: Option<Model<B, SiteNetwork>>,
    /// Whether the weights of its global attention are wanted too.
    pub attention: bool,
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
    /// Any inputs of the site network from elsewhere.
    pub supplied: &'a Supplied,
}

/// The results that were wanted. A pair of residues that no window holds is NaN.
pub struct Outcome {
    /// Distributions of distance.
    pub distances: Option<Distances>,
    /// The L×L probabilities of contact by which each residue chose its edges.
    pub edges: Option<Array2<f32>>,
    /// The L×L probabilities of contact between two copies.
    pub homodimer: Option<Array2<f32>>,
    /// Sites, secondary structure and accessibility.
    pub residues: Option<Residues>,
    /// The L×L weights of the site network's global attention.
    pub attention: Option<Array2<f32>>,
    /// The L×width embedding.
    pub embedding: Option<Array2<f32>>,
    /// The L×L probabilities of ESM-2's own contact head.
    pub contact_head: Option<Array2<f32>>,
}

/// An [`Outcome`] that is still gathering windows.
struct Blends {
    distances: Blend<Ix3, 2>,
    edges: Blend<Ix2, 2>,
    homodimer: Blend<Ix2, 2>,
    residues: Blend<Ix2, 1>,
    attention: Blend<Ix2, 2>,
    embedding: Blend<Ix2, 1>,
    contact_head: Blend<Ix2, 2>,
}

impl Blends {
    fn new(length: usize) -> Self {
        Self {
            distances: Blend::new(length),
            edges: Blend::new(length),
            homodimer: Blend::new(length),
            residues: Blend::new(length),
            attention: Blend::new(length),
            embedding: Blend::new(length),
            contact_head: Blend::new(length),
        }
    }

    fn finish(self) -> Outcome {
        Outcome {
            distances: self.distances.finish().map(|bins| Distances { bins }),
            edges: self.edges.finish(),
            homodimer: self.homodimer.finish(),
            residues: self.residues.finish().map(|table| Residues { table }),
            attention: self.attention.finish(),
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
        ("contacts and attention", LONGEST_FOR_CONTACTS)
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
    /// If a query fails [`check_length`], or two networks read different attention maps.
    pub fn predict(&self, queries: &[Query]) -> Result<Vec<Outcome>> {
        let maps = self.maps()?;
        let pairs = matches!(maps, Maps::Pairs(_)) || self.contact_head || self.attention;
        queries.iter().try_for_each(|query| check_length(query.sequence.len(), pairs))?;
        let of_query =
            |at: usize| windows(queries[at].sequence.len()).map(move |window| (at, window));
        let pieces: Vec<_> = (0..queries.len()).flat_map(of_query).collect();
        let mut all: Vec<_> =
            queries.iter().map(|query| Blends::new(query.sequence.len())).collect();

        for batch in esm::batches(&pieces, |(_, window)| window.len()) {
            let sequences: Vec<_> =
                batch.iter().map(|(at, window)| &queries[*at].sequence[window.clone()]).collect();
            for ((at, window), features) in
                batch.iter().zip(self.esm.run(&self.backend, &sequences, maps))
            {
                self.read_window(&queries[*at], window, features, &mut all[*at]);
            }
        }
        Ok(all.into_iter().map(Blends::finish).collect())
    }

    /// How much is wanted of the language model's attention.
    fn maps(&self) -> Result<Maps> {
        let contacts = self.contacts.as_ref().map(|model| model.config.pair_input);
        match (contacts, self.homodimer.as_ref().map(|model| model.config.pair_input)) {
            (Some(one), Some(other)) if one != other => Err(Error::OtherPairInput),
            (Some(input), _) | (_, Some(input)) => Ok(Maps::Pairs(input)),
            _ if self.contact_head || self.sites.is_some() => Ok(Maps::Contacts),
            _ => Ok(Maps::None),
        }
    }

    /// Runs each network on the language model's `features` for one window.
    fn read_window(
        &self,
        query: &Query,
        window: &Range<usize>,
        features: Features<B>,
        blends: &mut Blends,
    ) {
        let (backend, residues) = (&self.backend, &query.sequence[window.clone()]);
        let evidence = query.evidence.map(|all| all.window(window.clone()));
        if self.embedding {
            blends.embedding.add(window, backend.download(&features.embedding));
        }
        if let Some(logits) = features.contacts.as_ref().filter(|_| self.contact_head) {
            blends.contact_head.add(window, backend.download(logits).mapv_into(sigmoid));
        }
        if let Some(model) = &self.sites {
            let supplied = query.supplied.window(window.clone());
            let (found, attention) =
                model.predict(backend, residues, &features, evidence.as_ref(), &supplied);
            blends.residues.add(window, found.table);
            if self.attention {
                blends.attention.add(window, backend.download(&attention));
            }
        }
        let (Some(pairs), Some(inner)) = (features.pairs, &features.inner) else { return };
        let positions = &Vec::from_iter(0..residues.len());
        let [embedding, inner] = [&features.embedding, inner].map(|x| backend.download(x));
        let inputs = |config: &Config, pairs| {
            let embedding = backend.upload(config.reading().join(&embedding, &inner).view());
            Inputs { residues, positions, embedding, pairs }
        };
        if let Some(model) = &self.homodimer {
            blends
                .homodimer
                .add(window, model.predict(backend, inputs(&model.config, pairs.clone())));
        }
        if let Some(model) = &self.contacts {
            let (distances, edges) =
                model.predict(backend, inputs(&model.config, pairs), evidence.as_ref());
            blends.distances.add(window, distances.bins);
            if self.edges {
                blends.edges.add(window, backend.download(&edges).mapv_into(sigmoid));
            }
        }
    }
}
