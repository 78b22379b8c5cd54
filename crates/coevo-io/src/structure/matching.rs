//! Finding a sequence among a structure's chains, by alignment.
//!
//! Residue numbers are no guide: they skip, repeat with insertion codes, and start anywhere.

use ndarray::Array2;

use super::{Chain, Residue, Structure};
use crate::error::quote;
use crate::{Error, Point, Protein, Result};

/// The share of aligned residues that must be identical. It admits mutants and close orthologues.
const LEAST_IDENTITY: f32 = 0.8;

const MATCH: i32 = 10;
const MISMATCH: i32 = -10;
const GAP_OPEN: i32 = -30;
const GAP_EXTEND: i32 = -1;

/// A chain laid along a protein's sequence.
#[derive(Clone, Debug)]
pub struct Match<'a> {
    /// The chain.
    pub chain: &'a Chain,
    /// For each residue of the protein, that of the chain, if it is resolved.
    pub residues: Vec<Option<&'a Residue>>,
    /// How many of them have the protein's letter.
    pub identical: usize,
    /// How many have another letter, neither of the two being X.
    pub different: usize,
}

impl Match<'_> {
    /// For each residue of the protein, its Cβ. See [`Residue::cb`].
    pub fn cb(&self) -> Vec<Option<Point>> {
        self.residues.iter().map(|residue| residue.and_then(Residue::cb)).collect()
    }

    /// For each residue of the protein, its heavy atoms.
    pub fn atoms(&self) -> Vec<Vec<Point>> {
        let positions =
            |residue: &Residue| residue.atoms.iter().map(|atom| atom.position).collect();
        self.residues.iter().map(|residue| residue.map_or(Vec::new(), positions)).collect()
    }
}

impl Structure {
    /// The chains that are copies of `protein` or of a part of it, best first. There is at least one.
    ///
    /// At least 80% of the aligned residues must be identical, and they must be at least half of
    /// the shorter of the two.
    pub fn find(&self, protein: &Protein) -> Result<Vec<Match<'_>>> {
        let known = protein.residues().iter().filter(|&&letter| letter != b'X').count();
        let mut found: Vec<_> =
            self.chains.iter().map(|chain| chain.align(protein.residues())).collect();
        found.retain(|found| {
            let aligned = found.identical + found.different;
            let is_similar = found.identical as f32 >= LEAST_IDENTITY * aligned as f32;
            // A peptide of a few residues would match some stretch of any protein.
            let enough = (known.min(found.chain.residues.len()) / 2).max(known.min(10)).max(1);
            is_similar && aligned >= enough
        });
        found.sort_by_key(|found| std::cmp::Reverse(found.identical));
        if found.is_empty() {
            return Err(Error::content(format!(
                "no chain has the sequence of {}",
                quote(&protein.id)
            )));
        }
        Ok(found)
    }
}

/// The last step of an alignment.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Pair,
    /// A residue of the sequence that the chain lacks.
    Unresolved,
    /// A residue of the chain that the sequence lacks.
    Extra,
}

/// The best of three scores that are indexed by [`Step`], once each has paid its cost.
fn best(scores: [i32; 3], costs: [i32; 3]) -> (i32, Step) {
    let options = [Step::Extra, Step::Unresolved, Step::Pair];
    let paid = options.map(|step| (scores[step as usize] + costs[step as usize], step));
    paid.into_iter().max_by_key(|&(score, _)| score).expect("there are three")
}

impl Chain {
    /// Lays the chain along `sequence`.
    ///
    /// This is Gotoh's alignment with free ends. A gap in the chain is also free where its backbone
    /// is broken, which puts a residue beside a missing loop on the right side of it.
    pub fn align(&self, sequence: &[u8]) -> Match<'_> {
        const NEVER: i32 = i32::MIN / 2;
        let (length, observed) = (sequence.len(), self.residues.len());
        let is_open: Vec<bool> = (0..=observed)
            .map(|j| {
                j == 0 || j == observed || !self.residues[j - 1].is_bonded_to(&self.residues[j])
            })
            .collect();

        let mut came_from = Array2::from_elem((length + 1, observed + 1), [Step::Pair; 3]);
        let (mut above, mut row) = (vec![[NEVER; 3]; observed + 1], vec![[NEVER; 3]; observed + 1]);
        for i in 0..=length {
            let extra_costs =
                if i == 0 || i == length { [0; 3] } else { [GAP_OPEN, GAP_OPEN, GAP_EXTEND] };
            for j in 0..=observed {
                let mut cell = [(if i + j == 0 { 0 } else { NEVER }, Step::Pair); 3];
                if i > 0 && j > 0 {
                    cell[0] = best(
                        above[j - 1],
                        [similarity(sequence[i - 1], self.residues[j - 1].letter); 3],
                    );
                }
                if i > 0 {
                    cell[1] = best(
                        above[j],
                        if is_open[j] { [0; 3] } else { [GAP_OPEN, GAP_EXTEND, GAP_OPEN] },
                    );
                }
                if j > 0 {
                    cell[2] = best(row[j - 1], extra_costs);
                }
                row[j] = cell.map(|(score, _)| score);
                came_from[[i, j]] = cell.map(|(_, step)| step);
            }
            std::mem::swap(&mut above, &mut row);
        }

        let mut found =
            Match { chain: self, residues: vec![None; length], identical: 0, different: 0 };
        let (mut i, mut j, mut step) = (length, observed, best(above[observed], [0; 3]).1);
        while i > 0 && j > 0 {
            let before = came_from[[i, j]][step as usize];
            i -= usize::from(step != Step::Extra);
            j -= usize::from(step != Step::Unresolved);
            if step == Step::Pair {
                let score = similarity(sequence[i], self.residues[j].letter);
                found.residues[i] = Some(&self.residues[j]);
                found.identical += usize::from(score == MATCH);
                found.different += usize::from(score == MISMATCH);
            }
            step = before;
        }
        found
    }
}

fn similarity(a: u8, b: u8) -> i32 {
    match (a, b) {
        (b'X', _) | (_, b'X') => 1,
        _ if a == b => MATCH,
        _ => MISMATCH,
    }
}
