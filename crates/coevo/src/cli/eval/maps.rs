//! Predicted contacts in any format, and their place along a sequence.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use coevo_io::protein::same_residue;
use coevo_io::table::Table;
use coevo_io::{Error, Kind, Protein, Source, matrix, plmc, rr};
use ndarray::{Array2, s};

/// The longest stretch that a list of pairs may span. A stray position would otherwise ask for a
/// matrix of any size.
const LONGEST_SPAN: i64 = 40_000;

/// Scores for pairs of residues.
#[derive(Clone)]
pub enum Scores {
    /// A row and a column for each residue.
    Matrix(Array2<f32>),
    /// Two positions and a score.
    Pairs(Vec<(i64, i64, f32)>),
}

/// The content of a file of predicted contacts.
#[derive(Clone)]
pub struct Map {
    pub scores: Scores,
    /// The sequence that the scores refer to, if it is known.
    pub protein: Option<Protein>,
}

impl Map {
    /// Reads a `.npy` or CCMpred matrix, a CASP RR file, plmc's couplings or a `couplings.tsv`.
    pub fn read(source: Source) -> coevo_io::Result<Self> {
        match source.kind() {
            Kind::Npy | Kind::Matrix => match matrix::read(source)? {
                scores if scores.is_square() => {
                    Ok(Self { scores: Scores::Matrix(scores), protein: None })
                }
                other => Err(Error::content(format!(
                    "a {}×{} matrix is not square",
                    other.nrows(),
                    other.ncols()
                ))),
            },
            Kind::Rr => {
                let rr::Contacts { target, sequence, pairs } = rr::read(source)?;
                // Leading X that no pair names only carry the numbering.
                let lowest = pairs.iter().map(|&(i, j, _)| i.min(j)).min().unwrap_or(1);
                let padding = sequence
                    .bytes()
                    .zip(1..lowest)
                    .take_while(|&(letter, _)| letter == b'X')
                    .count();
                let protein = (!sequence.is_empty()).then(|| Protein {
                    id: target.unwrap_or_default(),
                    sequence: sequence[padding..].into(),
                    first_number: padding as i64 + 1,
                });
                Ok(Self { scores: Scores::Pairs(pairs), protein })
            }
            Kind::Plmc => {
                let lines = plmc::read(source)?;
                let residues = lines.iter().flat_map(|line| line.residues);
                let letters = residues.filter_map(|(at, letter)| Some((at, letter?))).collect();
                let pair = |line: &plmc::Coupling| (line.residues[0].0, line.residues[1].0, line.score);
                Self::from_pairs(lines.iter().map(pair).collect(), &letters)
            }
            Kind::Table => Self::from_table(&Table::read(source)?),
            other => {
                Err(other.is_not("a contact map (.npy, CASP RR, CCMpred's matrix, plmc's couplings or couplings.tsv)"))
            }
        }
    }

    fn from_table(table: &Table) -> coevo_io::Result<Self> {
        if table.find(&["chain_i"]).is_some() {
            return Err(Error::content(
                "its pairs are numbered by chain; score couplings.npy instead",
            ));
        }
        let [i, j] = table.require(["i", "j"])?;
        let score = table.require_any(&["score", "cn", "probability"])?;
        let residues = [(i, ["residue_i", "A_i"]), (j, ["residue_j", "A_j"])]
            .map(|(at, names)| (at, table.find(&names)));
        let (mut pairs, mut letters) = (Vec::new(), BTreeMap::new());
        for row in table.rows() {
            let position = |column| row.whole_number(column).map(i64::from);
            pairs.push((position(i)?, position(j)?, row.number(score)? as f32));
            for (at, residue) in residues {
                if let Some(residue) = residue {
                    letters.insert(position(at)?, row.residue(residue)?);
                }
            }
        }
        Self::from_pairs(pairs, &letters)
    }

    /// A list of pairs, whose sequence is what `letters` tell of it.
    fn from_pairs(
        pairs: Vec<(i64, i64, f32)>,
        letters: &BTreeMap<i64, u8>,
    ) -> coevo_io::Result<Self> {
        if pairs.is_empty() {
            return Err(Error::content("it lists no pairs"));
        }
        let protein = match (letters.first_key_value(), letters.last_key_value()) {
            (Some((&first, _)), Some((&last, _))) if last - first >= LONGEST_SPAN => {
                return Err(Error::content(format!(
                    "positions {first} and {last} are too far apart"
                )));
            }
            (Some((&first_number, _)), Some((&last, _))) => {
                let sequence =
                    (first_number..=last).map(|at| letters.get(&at).map_or('X', |&l| l.into()));
                Some(Protein { id: String::new(), sequence: sequence.collect(), first_number })
            }
            _ => None,
        };
        Ok(Self { scores: Scores::Pairs(pairs), protein })
    }
}

impl Scores {
    /// The upper triangle of scores over `protein`. Where a pair has two, they are averaged.
    pub fn over(&self, protein: &Protein) -> Result<Array2<f32>> {
        let length = protein.len();
        let mut scores = match self {
            Self::Matrix(matrix) => {
                let size = matrix.nrows();
                ensure!(
                    size == length,
                    "the matrix is {size}×{size}, and the sequence has {length} residues"
                );
                matrix.clone()
            }
            Self::Pairs(pairs) => {
                let mut scores = Array2::from_elem((length, length), f32::NAN);
                let (first, last) = (protein.first_number, protein.number(length - 1));
                for &(i, j, score) in pairs {
                    let place = protein.index(i).zip(protein.index(j));
                    scores[place.with_context(|| {
                        format!("the pair {i} {j} lies outside residues {first} to {last}")
                    })?] = score;
                }
                scores
            }
        };
        for i in 0..length {
            for j in i + 1..length {
                // `max` skips a NaN, so a pair that is given once keeps its score.
                let (a, b) = (scores[[i, j]], scores[[j, i]]);
                scores[[i, j]] = if a.is_nan() || b.is_nan() { a.max(b) } else { a.midpoint(b) };
            }
        }
        Ok(scores)
    }
}

/// Moves scores from the predicted sequence to the known one. One must contain the other, as a
/// CASP target does its domains.
pub fn transfer(scores: Array2<f32>, predicted: &Protein, known: &Protein) -> Result<Array2<f32>> {
    let is_longer = predicted.len() >= known.len();
    let (long, short) = if is_longer { (predicted, known) } else { (known, predicted) };
    let fits = |&start: &usize| {
        short.residues().iter().zip(&long.residues()[start..]).all(|(&a, &b)| same_residue(a, b))
    };
    // In a repeat, the numbering says which copy is meant.
    let starts = 0..=long.len() - short.len();
    let stated = long.index(short.first_number).filter(|start| starts.contains(start));
    let Some(start) = stated.into_iter().chain(starts).find(fits) else {
        bail!("the prediction is for another sequence than that of {}", known.id);
    };
    let shared = s![start..start + short.len(), start..start + short.len()];
    if is_longer {
        return Ok(scores.slice_move(shared));
    }
    let mut wider = Array2::from_elem((known.len(), known.len()), f32::NAN);
    wider.slice_mut(shared).assign(&scores);
    Ok(wider)
}
