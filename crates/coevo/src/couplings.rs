//! From an alignment to couplings.
//!
//! ```
//! use coevo::couplings::{self, Settings};
//! use coevo_io::{Alignment, Source, alignment::Query};
//!
//! let file = b">query\nmDAKLE\n>a\n.KADLE\n>b\n.DVKI-\n";
//! let alignment = Alignment::read(Source::new(&file[..])?, Query::First)?;
//! let found = couplings::infer(&alignment, &Settings::default(), |_progress| {})?;
//! assert_eq!(found.scores.dim(), (6, 6));
//! assert!(found.scores[[0, 3]].is_nan() && found.scores[[1, 3]] > 0.0);
//! # anyhow::Ok(())
//! ```

pub mod probability;

use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use coevo_io::Alignment;
use ndarray::{Array2, Axis};
pub use plmdca::Progress;
use plmdca::{Alphabet, Fit, Gaps, ParameterFile, Plm, Provenance, Weighting};
use sysinfo::{MemoryRefreshKind, System};

use self::probability::Family;
use crate::prediction::Couplings;

/// How couplings are inferred.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The alphabet. By default protein, RNA or DNA, by the alignment's letters.
    pub alphabet: Option<Alphabet>,
    /// Rows that have a letter in less than this fraction of the columns are left out.
    pub min_coverage: f64,
    /// Columns that then have a gap in more than this fraction of the rows are left out.
    pub max_gaps: f64,
    /// How rows are weighted. Supplied weights are one for each row, before any is left out.
    pub weighting: Weighting,
    /// The fit. Its weighting and memory limit are replaced by those here.
    pub plm: Plm,
    /// Use mean-field DCA instead of `plm`. This needs the `lapack` feature.
    pub mean_field: bool,
    /// The bytes that the fit may use. By default, [`available_memory`].
    pub max_memory: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            alphabet: None,
            min_coverage: 0.0,
            max_gaps: 1.0,
            weighting: Weighting::default(),
            plm: Plm::new(),
            mean_field: false,
            max_memory: None,
        }
    }
}

/// The couplings of the alignment's query. A residue that has no column is NaN in every array.
pub fn infer(
    alignment: &Alignment,
    settings: &Settings,
    progress: impl FnMut(Progress),
) -> Result<Couplings> {
    Ok(analyse(alignment, settings, progress)?.couplings)
}

/// Couplings, with the model behind them.
pub struct Analysis {
    /// What [`infer`] returns.
    pub couplings: Couplings,
    /// The weight of each row of the alignment, or 0 if it was left out.
    pub weights: Vec<f64>,
    /// The pseudo-likelihood fit. Mean-field DCA has none.
    pub fit: Option<Fit>,
    /// The rows and columns that were fitted.
    pub fitted: plmdca::Alignment,
    provenance: Provenance,
}

impl Analysis {
    /// The model as plmc would save it, in the user's numbering.
    pub fn parameter_file(&mut self) -> Result<ParameterFile> {
        let fit = self.fit.take().context("only a pseudo-likelihood model can be saved")?;
        Ok(ParameterFile::new(fit, &self.fitted, self.provenance.clone())?)
    }
}

/// As [`infer`], but keeps the model.
pub fn analyse(
    alignment: &Alignment,
    settings: &Settings,
    mut progress: impl FnMut(Progress),
) -> Result<Analysis> {
    let (rows, covering) = covering_rows(alignment, settings)?;
    let columns = covering.columns_with_gaps_up_to(settings.max_gaps);
    let fitted = covering.select(&Vec::from_iter(0..rows.len()), &columns)?;
    let weighting = match &settings.weighting {
        Weighting::Supplied(all) => {
            let count = alignment.rows.nrows();
            ensure!(all.len() == count, "there are {} weights for {count} rows", all.len());
            Weighting::Supplied(rows.iter().map(|&row| all[row]).collect())
        }
        other => other.clone(),
    };
    let memory = settings.max_memory.unwrap_or_else(available_memory);
    let (scores, weights, fit) = if settings.mean_field {
        let weights = weighting.weights(&fitted)?;
        (mean_field_scores(&fitted, &weights, memory)?, weights, None)
    } else {
        let plm = settings.plm.clone().weighting(weighting).memory_limit(memory);
        let fit = plm.fit_with(&fitted, |event| {
            progress(event);
            ControlFlow::Continue(())
        })?;
        (fit.scores(), fit.weights.clone(), Some(fit))
    };

    let (length, effective_sequences) = (alignment.query.len(), weights.iter().sum());
    let residues: Vec<_> = columns.iter().map(|&column| alignment.columns[column]).collect();
    let scores = spread(&spread(&scores, &residues, length).reversed_axes(), &residues, length);
    let by_residue = |values: Array2<f32>| spread(&values, &alignment.columns, length);
    let is_protein = *covering.alphabet() == Alphabet::protein();
    let frequencies = is_protein.then(|| covering.frequencies(&weights, Gaps::Ignore));
    let family = Family::new(scores.view(), effective_sequences, &alignment.chain_lengths);
    let couplings = Couplings {
        probabilities: family.probabilities(),
        sequences: rows.len(),
        effective_sequences,
        iterations: fit.as_ref().map_or(0, |fit| fit.last.number),
        converged: fit.as_ref().is_none_or(|fit| fit.outcome == plmdca::Outcome::Converged),
        depth: by_residue(covering.depths(&weights)?.insert_axis(Axis(1))).remove_axis(Axis(1)),
        frequencies: frequencies.transpose()?.map(by_residue),
        chain_lengths: alignment.chain_lengths.clone(),
        scores,
    };

    let weights = weights_of_all_rows(&weights, &rows, alignment.rows.nrows());
    let number = |&residue: &usize| i32::try_from(alignment.query.number(residue));
    let provenance = Provenance {
        query: residues.iter().map(|&residue| alignment.query.residues()[residue]).collect(),
        numbers: residues.iter().map(|at| number(at).unwrap_or(*at as i32 + 1)).collect(),
        neighbours: neighbours(&weights),
        divergence: match settings.weighting {
            Weighting::Identity(identity) => (1.0 - identity) as f32,
            _ => 0.0,
        },
        max_iterations: couplings.iterations as i32,
    };
    Ok(Analysis { couplings, weights, fit, fitted, provenance })
}

/// The rows that cover enough of the query: which they are, and their codes.
fn covering_rows(
    alignment: &Alignment,
    settings: &Settings,
) -> Result<(Vec<usize>, plmdca::Alignment)> {
    let alphabet = match &settings.alphabet {
        Some(alphabet) => alphabet.clone(),
        None if !alignment.is_nucleic() => Alphabet::protein(),
        None if alignment.query.sequence.contains('T') => Alphabet::new("-ACGT")?,
        None => Alphabet::rna(),
    };
    let letters = alignment.rows.as_standard_layout();
    let is_known = |&&letter: &&u8| alphabet.code(letter).is_some();
    let (known, width) =
        (letters.row(alignment.query_row).iter().filter(is_known).count(), letters.ncols());
    ensure!(2 * known >= width, "most of the query is outside the alphabet {}", alphabet.symbols());

    let text = letters.as_slice().expect("in standard layout").chunks(width.max(1));
    let all = plmdca::Alignment::from_rows(alphabet, text)?;
    let rows = all.rows_covering(settings.min_coverage);
    let covering = all.select(&rows, &Vec::from_iter(0..width))?;
    Ok((rows, covering))
}

/// An array of `length` rows that has the rows of `values` at `places`, and NaN elsewhere.
fn spread(values: &Array2<f32>, places: &[usize], length: usize) -> Array2<f32> {
    let mut all = Array2::from_elem((length, values.ncols()), f32::NAN);
    places.iter().zip(values.outer_iter()).for_each(|(&at, row)| all.row_mut(at).assign(&row));
    all
}

/// A weight for each of `count` rows, from those of the rows that were `kept`. The others get 0.
pub fn weights_of_all_rows(weights: &[f64], kept: &[usize], count: usize) -> Vec<f64> {
    let mut all = vec![0.0; count];
    kept.iter().zip(weights).for_each(|(&row, &weight)| all[row] = weight);
    all
}

/// What a parameter file records in place of these weights.
pub fn neighbours(weights: &[f64]) -> Vec<f32> {
    weights.iter().map(|&weight| if weight > 0.0 { weight.recip() as f32 } else { 0.0 }).collect()
}

#[cfg(feature = "lapack")]
fn mean_field_scores(
    rows: &plmdca::Alignment,
    weights: &[f64],
    memory: u64,
) -> Result<Array2<f32>> {
    Ok(plmdca::MeanField::new().memory_limit(memory).fit(rows, weights)?.scores(Gaps::State))
}

#[cfg(not(feature = "lapack"))]
fn mean_field_scores(_: &plmdca::Alignment, _: &[f64], _: u64) -> Result<Array2<f32>> {
    anyhow::bail!("mean-field DCA needs a build with `--features lapack`")
}

/// The bytes that this process can still take: what the system has available, or its cgroup's limit
/// if that is less. Unlimited where the system does not say.
pub fn available_memory() -> u64 {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let cgroup =
        system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let known = [system.available_memory()].into_iter().chain(cgroup).filter(|&bytes| bytes > 0);
    known.min().unwrap_or(u64::MAX)
}
