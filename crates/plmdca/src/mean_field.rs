//! Mean-field DCA: couplings from the inverse of the covariance matrix.

use ndarray::{Array2, Array3, Axis, s};
use ndarray_linalg::InverseCInto;

use crate::error::{require, require_memory};
use crate::model::pairs;
use crate::{Alignment, Error, Gaps, Model, Result};

/// The settings of mean-field DCA (Morcos et al. 2011), which needs no optimiser but ranks contacts
/// less well. The gap is a state, and its fields and couplings are zero.
///
/// ```
/// use plmdca::{Alignment, Alphabet, Gaps, MeanField, Weighting};
///
/// let alignment = Alignment::from_rows(Alphabet::rna(), ["GAC", "CAG", "GUC", "CUG"])?;
/// let model = MeanField::new().fit(&alignment, &Weighting::Uniform.weights(&alignment)?)?;
/// let scores = model.scores(Gaps::State);
/// assert!(scores[[0, 2]] > scores[[0, 1]]);
/// # Ok::<(), plmdca::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[must_use]
pub struct MeanField {
    pseudocount: f64,
    memory_limit: Option<u64>,
}

impl Default for MeanField {
    fn default() -> Self {
        Self { pseudocount: 0.5, memory_limit: None }
    }
}

impl MeanField {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The share of the uniform distribution in the frequencies, 0.5 by default.
    pub fn pseudocount(self, pseudocount: f64) -> Self {
        Self { pseudocount, ..self }
    }

    /// Refuses a fit that needs more than this many bytes. By default there is no limit.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Fits a model to rows with these weights.
    pub fn fit(&self, alignment: &Alignment, weights: &[f64]) -> Result<Model> {
        let share = self.pseudocount;
        require(share > 0.0 && share <= 1.0, "the pseudocount", "above 0 and at most 1")?;
        let symbols = alignment.alphabet().symbols();
        let (sites, states, letters) = (alignment.columns(), symbols.len(), symbols.len() - 1);
        // The matrix in double precision, and half of it twice in single.
        require_memory(12 * ((sites * states) as u64).pow(2), self.memory_limit)?;

        let smooth = |frequency: f32, cells: usize| {
            (1.0 - share) * f64::from(frequency) + share / cells as f64
        };
        let singles = alignment.frequencies(weights, Gaps::State)?.mapv(|f| smooth(f, states));
        let means = singles.slice(s![.., 1..]).flatten().into_owned();
        let span = |site: usize| site * letters..(site + 1) * letters;
        let mut covariance = Array2::from_diag(&means);
        let doubles = alignment.pair_frequencies(weights, Gaps::State)?;
        for ((i, j), block) in pairs(sites).zip(doubles.outer_iter()) {
            let block = block.slice(s![1.., 1..]).mapv(|f| smooth(f, states * states));
            covariance.slice_mut(s![span(i), span(j)]).assign(&block);
            covariance.slice_mut(s![span(j), span(i)]).assign(&block.t());
        }
        for (mut row, &mean) in covariance.outer_iter_mut().zip(&means) {
            row.scaled_add(-mean, &means);
        }
        let inverse =
            covariance.invc_into().map_err(|error| Error::Numerical(error.to_string()))?;

        let mut fields = (&singles / &singles.column(0).insert_axis(Axis(1))).ln();
        let mut couplings = Array3::zeros(doubles.dim());
        for ((i, j), mut coupling) in pairs(sites).zip(couplings.outer_iter_mut()) {
            let block = inverse.slice(s![span(i), span(j)]);
            coupling.slice_mut(s![1.., 1..]).assign(&block.mapv(|entry| -entry as f32));
            fields.slice_mut(s![i, 1..]).scaled_add(1.0, &block.dot(&means.slice(s![span(j)])));
            fields.slice_mut(s![j, 1..]).scaled_add(1.0, &means.slice(s![span(i)]).dot(&block));
        }
        Model::new(symbols, fields.mapv(|field| field as f32), couplings)
    }
}
