//! The inputs of the site network, made from the language model's features and any alignment.

use std::ops::Range;

use coevo_nn::Backend;
use ndarray::{Array2, ArrayView2, Axis, aview1, s};

use super::structure::{COARSE_STATES, STATES};
use super::{Config, Couplings};
use crate::evidence::NEAREST;
use crate::regression::sigmoid;
use crate::residues::{BACKGROUND, largest_area, one_hot};
use crate::{Evidence, Fusion, esm};

/// The paper's features of a residue: its letter (20), its profile (20), relative and absolute
/// accessibility, secondary structure (3 + 8), and the protein's length.
pub const FEATURES: usize = 54;

/// What the site network reads, for a protein or a window of L residues.
pub struct Inputs<B: Backend> {
    /// L×[`FEATURES`].
    pub features: Array2<f32>,
    /// The language model's embedding, and beside it its inner layers if the configuration has them.
    pub embedding: B::Tensor,
    /// L×L probabilities of contact, symmetric. They stand where the paper has its DCA matrix.
    pub couplings: Array2<f32>,
}

/// Inputs of the paper that a user has from elsewhere. They take the place of our own.
#[derive(Clone, Debug, Default)]
pub struct Supplied {
    /// An L×20 PSSM: log-odds in half bits, in alphabetical order of the letters.
    pub pssm: Option<Array2<f32>>,
    /// L×9: the probability of each of the [`STATES`], then the relative accessibility. NaN is unknown.
    pub structure: Option<Array2<f32>>,
}

impl Supplied {
    /// The part about some residues.
    pub(crate) fn window(&self, residues: Range<usize>) -> Self {
        let cut = |rows: &Array2<f32>| rows.slice(s![residues.clone(), ..]).to_owned();
        Self { pssm: self.pssm.as_ref().map(cut), structure: self.structure.as_ref().map(cut) }
    }

    /// Overwrites the structure head's `predicted` table with what is known.
    pub(super) fn correct(&self, mut predicted: Array2<f32>) -> Array2<f32> {
        if let Some(known) = &self.structure {
            predicted.zip_mut_with(known, |own, &known| {
                *own = if known.is_finite() { known } else { *own };
            });
        }
        predicted
    }
}

/// The distribution at each residue that a PSSM stands for.
fn frequencies(pssm: &Array2<f32>) -> Array2<f32> {
    let odds = pssm.mapv(|score| (score.clamp(-40.0, 40.0) / 2.0).exp2()) * aview1(&BACKGROUND);
    &odds / &odds.sum_axis(Axis(1)).insert_axis(Axis(1))
}

/// What is known about a protein or a window before its sites are predicted.
pub(super) struct Known<'a> {
    pub residues: &'a [u8],
    pub embedding: Array2<f32>,
    pub inner: Array2<f32>,
    /// The language model's logits of the tokens.
    pub logits: &'a Array2<f32>,
    /// The logits of its contact head.
    pub contacts: Array2<f32>,
    pub evidence: Option<&'a Evidence>,
    pub pssm: Option<&'a Array2<f32>>,
}

impl Known<'_> {
    fn profile(&self) -> Array2<f32> {
        let mut profile = self.pssm.map_or_else(|| esm::profile(self.logits), frequencies);
        if let (Some(evidence), None) = (self.evidence, self.pssm) {
            evidence.mix_into(&mut profile);
        }
        profile
    }

    fn couplings(&self, source: Couplings, fusion: &Fusion) -> Array2<f32> {
        let mut couplings = match (source, self.evidence) {
            (Couplings::Both, Some(evidence)) => {
                fusion.apply(self.contacts.view(), evidence).mapv_into(sigmoid)
            }
            (Couplings::Both | Couplings::LanguageModel, _) => self.contacts.mapv(sigmoid),
            (Couplings::Alignment, Some(evidence)) => evidence.scores.mapv(|score| score.max(0.0)),
            (Couplings::Alignment | Couplings::None, _) => Array2::zeros(self.contacts.dim()),
        };
        for (i, mut row) in couplings.outer_iter_mut().enumerate() {
            let band = (i + 1).saturating_sub(NEAREST)..row.len().min(i + NEAREST);
            row.slice_mut(s![band]).fill(0.0);
        }
        couplings
    }

    /// The network's inputs, given the secondary structure and accessibility.
    pub fn inputs<B: Backend>(
        &self,
        backend: &B,
        structure: ArrayView2<f32>,
        config: &Config,
        fusion: &Fusion,
    ) -> Inputs<B> {
        let (profile, couplings) = (self.profile(), self.couplings(config.couplings, fusion));
        let mut features = one_hot(self.residues, FEATURES);
        // Log-odds against an even background, as in a PSSM, at about unit spread.
        features.slice_mut(s![.., 20..40]).assign(&profile.mapv(|p| (20.0 * p + 0.002).ln() / 3.0));
        for ((mut row, structure), &residue) in
            features.outer_iter_mut().zip(structure.outer_iter()).zip(self.residues)
        {
            let (states, rsa) = (structure.slice(s![..STATES.len()]), structure[STATES.len()]);
            let coarse = COARSE_STATES.map(|(_, members)| states.slice(s![members]).sum());
            let rest = [rsa, rsa * largest_area(residue) / 200.0]
                .into_iter()
                .chain(coarse)
                .chain(states.iter().copied());
            let rest = rest.chain([self.residues.len() as f32 / 700.0]);
            row.iter_mut().skip(40).zip(rest).for_each(|(feature, value)| *feature = value);
        }
        let embedding = config.reading().join(&self.embedding, &self.inner);
        Inputs { features, embedding: backend.upload(embedding.view()), couplings }
    }
}
