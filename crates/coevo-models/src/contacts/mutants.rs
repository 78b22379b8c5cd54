//! Made-up distant relatives of known structures.
//!
//! The language model knows the family of most solved proteins, so they teach a network little about
//! the proteins that it does not know. A mutant keeps its pattern of buried and exposed residues,
//! and loses much of what the language model would recognise it by.

use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt, SeedableRng};
use sha2::{Digest, Sha256};

use super::Chain;
use crate::residues::{BACKGROUND, index};

/// Residues that can stand for each other. Glycine, proline and cysteine have no stand-in.
const ALIKE: [&[u8]; 5] = [b"ILVMF", b"FYWH", b"KRQE", b"DENS", b"STAN"];
/// The shares of its residues that a mutant may replace. At a half, ESM-2 still knows most folds.
const REPLACED: Range<f64> = 0.7..1.0;

impl Chain {
    /// The same structure with most residues replaced by like ones. It depends only on the sequence
    /// and on `number`, so its features are found again in the cache.
    pub fn mutant(&self, number: usize) -> Self {
        let seed = Sha256::new_with_prefix(number.to_string()).chain_update(&self.sequence);
        let noise = &mut Xoshiro256PlusPlus::from_seed(seed.finalize().into());
        let share = noise.random_range(REPLACED);
        let mutate = |&old: &u8| if noise.random_bool(share) { stand_in(old, noise) } else { old };
        Self { sequence: self.sequence.iter().map(mutate).collect(), cb: self.cb.clone() }
    }
}

/// Another residue of its kind, the common ones more often; or itself, if there is none.
fn stand_in(residue: u8, noise: &mut impl Rng) -> u8 {
    let kinds = ALIKE.into_iter().filter(|kind| kind.contains(&residue));
    let others: Vec<_> = kinds.flatten().copied().filter(|&other| other != residue).collect();
    let frequency = |&other: &u8| index(other).map_or(0.0, |at| BACKGROUND[at]);
    others.choose_weighted(noise, frequency).map_or(residue, |&other| other)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::residues::AMINO_ACIDS;

    #[test]
    fn a_mutant_keeps_the_structure_and_the_kinds_of_residue_but_few_letters() {
        let sequence = [&AMINO_ACIDS[..], b"X"].concat().repeat(20);
        let cb = (0..sequence.len()).map(|at| Some([at as f32; 3])).collect();
        let chain = Chain { sequence, cb };
        for number in 0..20 {
            let mutant = chain.mutant(number);
            assert_eq!((&mutant.cb, mutant.sequence.len()), (&chain.cb, chain.sequence.len()));
            let changes: Vec<_> =
                chain.sequence.iter().zip(&mutant.sequence).filter(|(a, b)| a != b).collect();
            assert!(changes.len() > chain.sequence.len() / 2);
            let alike = |a, b| ALIKE.iter().any(|kind| kind.contains(a) && kind.contains(b));
            assert!(changes.iter().all(|(old, new)| alike(old, new)));
            assert_eq!(mutant.sequence, chain.mutant(number).sequence);
            assert_ne!(mutant.sequence, chain.mutant(number + 1).sequence);
        }
    }
}
