//! A predicted map beside the coordinates that it is judged by.

use anyhow::{Context, Result, bail, ensure};
use coevo::input::interface;
use coevo_io::chains::Chain;
use coevo_io::{Point, Protein, Structure};
use ndarray::Array2;

use super::maps::{Map, Scores, transfer};

/// One protein, ready to be scored.
pub struct Case {
    pub id: String,
    pub scores: Array2<f32>,
    pub cb: Vec<Option<Point>>,
    /// The other chain of a homodimer, if that is what is scored.
    pub partner: Option<Partner>,
    /// The chains of a structure that were used.
    pub chains: Vec<String>,
}

pub struct Partner {
    pub cb: Vec<Option<Point>>,
    pub touching: Vec<[usize; 2]>,
}

impl Case {
    /// A prediction for a chain of a set.
    pub fn in_set(map: &Map, chain: &Chain, homodimer: bool) -> Result<Self> {
        ensure!(!chain.cb.is_empty(), "the set has no coordinates for {}", chain.id);
        let known = chain.protein();
        let scores = match &map.protein {
            Some(predicted) => transfer(map.scores.over(predicted)?, predicted, &known)?,
            // Positions count from 1, unless only CASP's numbering has room for them.
            None => (map.scores.over(&Protein { first_number: 1, ..known.clone() }))
                .or_else(|_| map.scores.over(&known))?,
        };
        let partner = || {
            let dimer = chain.cb2.clone().zip(chain.inter_heavy8.clone());
            dimer
                .map(|(cb, touching)| Partner { cb, touching })
                .with_context(|| format!("{} is not a dimer in the set", chain.id))
        };
        let partner = homodimer.then(partner).transpose()?;
        Ok(Self { id: chain.id.clone(), scores, cb: chain.cb.clone(), partner, chains: Vec::new() })
    }

    /// A prediction for the chain of a structure that matches it best, or `None` if none does.
    /// In a homodimer, the partner is the copy that touches this chain most.
    pub fn in_structure(
        id: &str,
        map: &Map,
        structure: &Structure,
        homodimer: bool,
    ) -> Result<Option<Self>> {
        let protein =
            map.protein.clone().map_or_else(|| implied_protein(&map.scores, structure), Ok)?;
        let Ok(copies) = structure.find(&protein) else { return Ok(None) };
        let mut chains = vec![copies[0].chain.id.clone()];
        let mut partner = None;
        if homodimer {
            let (other, touching) = interface(&copies)
                .context("no second copy of the chain touches it; give the biological assembly")?;
            let copy = &copies[other];
            chains.push(copy.chain.id.clone());
            partner = Some(Partner { cb: copy.cb(), touching });
        }
        Ok(Some(Self {
            id: id.into(),
            scores: map.scores.over(&protein)?,
            cb: copies[0].cb(),
            partner,
            chains,
        }))
    }
}

/// The sequence that a file without one must refer to, if the structure leaves only one choice.
fn implied_protein(scores: &Scores, structure: &Structure) -> Result<Protein> {
    let mut choices = Vec::new();
    for chain in &structure.chains {
        let sequences = [chain.deposited.clone(), chain.observed()];
        match scores {
            Scores::Matrix(matrix) => {
                choices.extend(
                    sequences.into_iter().find(|sequence| sequence.len() == matrix.nrows()),
                );
            }
            // A position may be the author's number or a place in the sequence: both must agree.
            Scores::Pairs(_) => {
                let sequence =
                    sequences.into_iter().find(|sequence| !sequence.is_empty()).unwrap_or_default();
                let placed = chain.align(sequence.as_bytes()).residues;
                let agree = placed
                    .iter()
                    .zip(1..)
                    .all(|(residue, place)| residue.is_none_or(|r| r.number == place));
                choices.push(if agree { sequence } else { String::new() });
            }
        }
    }
    choices.sort();
    choices.dedup();
    match &choices[..] {
        [sequence] if !sequence.is_empty() => Ok(Protein::new("", sequence)),
        _ => bail!(
            "the file has no sequence, and the structure does not settle which residues it means; give --sequence"
        ),
    }
}
