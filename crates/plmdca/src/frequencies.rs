//! Weighted frequencies of states, in single columns and in pairs.

use std::iter::zip;

use ndarray::{Array1, Array2, Array3, ArrayViewMut, Axis, Dimension, s};
use rayon::prelude::*;

use crate::model::pairs;
use crate::{Alignment, Gaps, Result, weights};

impl Alignment {
    /// For each column, the summed weight of the rows that have a letter there.
    pub fn depths(&self, weights: &[f64]) -> Result<Array1<f32>> {
        weights::check(weights, self)?;
        Ok(self.counts(weights, Gaps::Ignore).sum_axis(Axis(1)).mapv(|depth| depth as f32))
    }

    /// The frequency of each state, columns × states, without pseudocounts. Where gaps are ignored,
    /// it is among the rows that have a letter in the column, or uniform if there is none.
    ///
    /// ```
    /// use plmdca::{Alignment, Alphabet, Gaps};
    ///
    /// let alignment = Alignment::from_rows(Alphabet::new("-AB")?, ["AA", "B-"])?;
    /// let frequencies = alignment.frequencies(&[3.0, 1.0], Gaps::Ignore)?;
    /// assert_eq!(frequencies, ndarray::array![[0.75, 0.25], [1.0, 0.0]]);
    /// # Ok::<(), plmdca::Error>(())
    /// ```
    pub fn frequencies(&self, weights: &[f64], gaps: Gaps) -> Result<Array2<f32>> {
        weights::check(weights, self)?;
        let mut counts = self.counts(weights, gaps);
        counts.outer_iter_mut().for_each(normalise);
        Ok(counts.mapv(|frequency| frequency as f32))
    }

    /// The same for pairs of columns, shaped like [`Model::couplings`](crate::Model::couplings).
    pub fn pair_frequencies(&self, weights: &[f64], gaps: Gaps) -> Result<Array3<f32>> {
        weights::check(weights, self)?;
        let (symbols, first) = (self.alphabet().symbols().len(), usize::from(gaps.first_state()));
        let columns: Vec<_> = self.codes().columns().into_iter().map(|at| at.to_vec()).collect();
        let pairs: Vec<_> = pairs(self.columns()).collect();
        let mut frequencies = Array3::zeros((pairs.len(), symbols - first, symbols - first));
        frequencies.outer_iter_mut().into_par_iter().zip(pairs).for_each(|(mut block, (i, j))| {
            let mut counts = Array2::zeros((symbols, symbols));
            let cells = counts.as_slice_mut().expect("just made");
            for ((&a, &b), weight) in zip(zip(&columns[i], &columns[j]), weights) {
                cells[usize::from(a) * symbols + usize::from(b)] += weight;
            }
            let mut counts = counts.slice_mut(s![first.., first..]);
            normalise(counts.view_mut());
            block.zip_mut_with(&counts, |frequency, &share| *frequency = share as f32);
        });
        Ok(frequencies)
    }

    /// The summed weight of the rows that have each state in each column: columns × states.
    pub(crate) fn counts(&self, weights: &[f64], gaps: Gaps) -> Array2<f64> {
        let symbols = self.alphabet().symbols().len();
        let mut counts = Array2::zeros((self.columns(), symbols));
        let cells = counts.as_slice_mut().expect("just made");
        for (row, weight) in weights.iter().enumerate() {
            for (column, &code) in zip(cells.chunks_exact_mut(symbols), self.row(row)) {
                column[usize::from(code)] += weight;
            }
        }
        counts.slice_move(s![.., usize::from(gaps.first_state())..])
    }
}

fn normalise<D: Dimension>(mut counts: ArrayViewMut<f64, D>) {
    let (total, uniform) = (counts.sum(), 1.0 / counts.len() as f64);
    counts.mapv_inplace(|count| if total > 0.0 { count / total } else { uniform });
}
