//! How much each row counts.

use fearless_simd::Level;

use crate::error::require;
use crate::neighbours::survey;
use crate::{Alignment, Error, Result};

/// How rows are weighted, so that a crowd of close relatives counts about as much as one row.
///
/// With a threshold, a row weighs one over the number of its neighbours, itself included. A gap
/// facing a gap is a match.
///
/// ```
/// use plmdca::{Alignment, Alphabet, Weighting};
///
/// let alignment = Alignment::from_rows(Alphabet::rna(), ["ACGUA", "ACGUC", "GGGGG"])?;
/// assert_eq!(Weighting::Identity(0.8).weights(&alignment)?, [0.5, 0.5, 1.0]);
/// # Ok::<(), plmdca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
pub enum Weighting {
    /// Neighbours match in at least this fraction of the columns. The default is 0.8.
    Identity(f64),
    /// Neighbours match in at least this many columns.
    Matches(usize),
    /// Every row weighs 1.
    Uniform,
    /// One weight for each row.
    Supplied(Vec<f64>),
}

impl Default for Weighting {
    fn default() -> Self {
        Self::Identity(0.8)
    }
}

/// Weights, with what their search found on the way.
pub(crate) struct Weighted {
    pub weights: Vec<f64>,
    /// For each row, an earlier one that is near it.
    pub nearest: Vec<Option<usize>>,
}

impl Weighting {
    /// The weight of each row. Their sum is the effective number of sequences.
    pub fn weights(&self, alignment: &Alignment) -> Result<Vec<f64>> {
        Ok(self.apply(alignment, &mut |_| Ok(()))?.weights)
    }

    pub(crate) fn apply(
        &self,
        alignment: &Alignment,
        report: &mut dyn FnMut(f64) -> Result<()>,
    ) -> Result<Weighted> {
        let neighbours = survey(Level::new(), alignment, self.radius(alignment)?, report)?;
        Ok(Weighted { weights: self.weigh(&neighbours.counts), nearest: neighbours.nearest })
    }

    /// Checks the settings, and gives the most columns in which neighbours differ, if they are counted.
    pub(crate) fn radius(&self, alignment: &Alignment) -> Result<Option<usize>> {
        let columns = alignment.columns();
        let matches = match self {
            Self::Identity(identity) => {
                require((0.0..=1.0).contains(identity), "the identity", "between 0 and 1")?;
                // The margin keeps 0.8 × 75 at 60, whichever way the product rounds.
                Some((identity * columns as f64 - 1e-9).ceil() as usize)
            }
            Self::Matches(matches) => Some(*matches),
            Self::Uniform => None,
            Self::Supplied(weights) => {
                check(weights, alignment)?;
                None
            }
        };
        Ok(matches.map(|matches| columns.saturating_sub(matches)))
    }

    /// The weights of rows that have so many neighbours.
    pub(crate) fn weigh(&self, counts: &[u32]) -> Vec<f64> {
        match self {
            Self::Supplied(weights) => weights.clone(),
            _ => counts.iter().map(|&count| 1.0 / f64::from(count)).collect(),
        }
    }
}

/// Checks weights that came from the caller.
pub(crate) fn check(weights: &[f64], alignment: &Alignment) -> Result<()> {
    if weights.len() != alignment.rows() {
        return Err(Error::WeightCount { weights: weights.len(), rows: alignment.rows() });
    }
    let are_numbers = weights.iter().all(|weight| weight.is_finite() && *weight >= 0.0);
    require(are_numbers, "weights", "finite and not negative")?;
    require(weights.iter().any(|&weight| weight > 0.0), "some weight", "above 0")
}
