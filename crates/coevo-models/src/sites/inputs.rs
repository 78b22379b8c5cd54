//! The inputs of the site network, made from the language model's features and any alignment.

use coevo_nn::Backend;
use ndarray::{Array2, ArrayView2, s};

use super::structure::{COARSE_STATES, STATES};
use crate::evidence::NEAREST;
use crate::regression::sigmoid;
use crate::residues::{largest_area, one_hot};
use crate::{Evidence, Fusion, esm};

/// The paper's features of a residue: its letter (20), its profile (20), relative and absolute
/// accessibility, secondary structure (3 + 8), and the protein's length.
pub const FEATURES: usize = 54;

/// What the site network reads, for a protein or a window of L residues.
pub struct Inputs<B: Backend> {
    /// L×[`FEATURES`].
    pub features: Array2<f32>,
    /// The language model's embedding.
    pub embedding: B::Tensor,
    /// L×L probabilities of contact, symmetric. They stand where the paper has its DCA matrix.
    pub couplings: Array2<f32>,
}

/// What is known about a protein or a window before its sites are predicted.
pub(super) struct Known<'a, B: Backend> {
    pub residues: &'a [u8],
    pub embedding: B::Tensor,
    /// The language model's logits of the tokens.
    pub logits: &'a Array2<f32>,
    /// The logits of its contact head.
    pub contacts: Array2<f32>,
    pub evidence: Option<&'a Evidence>,
}

impl<B: Backend> Known<'_, B> {
    /// The network's inputs, given what the structure head predicts.
    pub fn into_inputs(self, structure: ArrayView2<f32>, fusion: &Fusion) -> Inputs<B> {
        let (mut profile, mut couplings) = (esm::profile(self.logits), self.contacts);
        if let Some(evidence) = self.evidence {
            evidence.mix_into(&mut profile);
            couplings = fusion.apply(couplings.view(), evidence);
        }
        for (i, mut row) in couplings.outer_iter_mut().enumerate() {
            for (j, x) in row.iter_mut().enumerate() {
                *x = if i.abs_diff(j) < NEAREST { 0.0 } else { sigmoid(*x) };
            }
        }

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
        Inputs { features, embedding: self.embedding, couplings }
    }
}
