//! `summary.json`: which protein a folder is about, and which run wrote each of its files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use coevo_io::Protein;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::file;
use crate::prediction::Couplings;

/// How results were made.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Provenance {
    /// The command, such as `contacts`. A folder keeps one run of each.
    pub command: String,
    /// The settings that affect results.
    pub settings: Value,
    /// The files that were read for this protein.
    pub inputs: Vec<String>,
    /// A digest of the version, the settings and the inputs' content. `None` if the run cannot be
    /// recognised again, as when an input was a pipe.
    pub fingerprint: Option<String>,
}

/// One command's results in a folder.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Run {
    /// The version of coevo.
    pub version: String,
    /// How the results were made.
    #[serde(flatten)]
    pub provenance: Provenance,
    /// What the command noted along the way.
    pub diagnostics: Map<String, Value>,
    /// The files that are still this run's, with their sizes in bytes.
    pub files: BTreeMap<String, u64>,
    /// False only while the files are being moved into the folder.
    pub complete: bool,
}

/// The alignment and the fit behind the couplings.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Fit {
    /// The rows of the alignment.
    pub sequences: usize,
    /// The sum of their weights, Neff.
    pub effective_sequences: f64,
    /// The residues that were modelled.
    pub columns: usize,
    /// The optimiser's iterations.
    pub iterations: usize,
    /// Whether the optimiser reached its tolerance.
    pub converged: bool,
    /// The lengths of the chains of a paired alignment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chain_lengths: Vec<usize>,
    /// For each residue, the effective sequences without a gap there.
    pub depth: Vec<Option<f32>>,
}

impl From<&Couplings> for Fit {
    fn from(couplings: &Couplings) -> Self {
        let rows = couplings.scores.rows().into_iter();
        let rounded = |depth: &f32| depth.is_finite().then(|| (depth * 10.0).round() / 10.0);
        Self {
            sequences: couplings.sequences,
            effective_sequences: couplings.effective_sequences,
            columns: rows.filter(|row| row.iter().any(|score| !score.is_nan())).count(),
            iterations: couplings.iterations,
            converged: couplings.converged,
            chain_lengths: couplings.chain_lengths.clone(),
            depth: couplings.depth.iter().map(rounded).collect(),
        }
    }
}

/// The calls in `sites.tsv`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Calls {
    /// The probability from which a residue is called a site.
    pub threshold: f32,
    /// How many residues are.
    pub count: usize,
}

/// The content of `summary.json`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Summary {
    /// The version of coevo that last wrote to the folder.
    pub version: String,
    /// The id that the folder is named after.
    pub id: String,
    /// The number of residues.
    pub length: usize,
    /// The user's number for the first residue.
    pub first_number: i64,
    /// The residues.
    pub sequence: String,
    /// The runs whose files the folder holds, oldest first.
    pub runs: Vec<Run>,
    /// The files that show those results, such as the report, each with a digest of its content.
    #[serde(default)]
    pub views: BTreeMap<String, String>,
    /// The calls in `sites.tsv`, if the folder has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sites: Option<Calls>,
    /// The fit behind `couplings.npy`, if the folder has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub couplings: Option<Fit>,
}

impl Summary {
    /// The summary of a folder that holds nothing yet.
    pub(super) fn new(id: &str, protein: &Protein) -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            id: id.into(),
            length: protein.len(),
            first_number: protein.first_number,
            sequence: protein.sequence.clone(),
            runs: Vec::new(),
            views: BTreeMap::new(),
            sites: None,
            couplings: None,
        }
    }

    /// Reads the summary in a protein's folder.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(file::SUMMARY);
        let read = || -> Result<Self> { Ok(serde_json::from_slice(&fs::read(&path)?)?) };
        read().with_context(|| path.display().to_string())
    }

    /// The protein that the results are about.
    pub fn protein(&self) -> Protein {
        Protein {
            id: self.id.clone(),
            sequence: self.sequence.clone(),
            first_number: self.first_number,
        }
    }

    /// Whether a finished run wrote this file.
    pub fn has(&self, name: &str) -> bool {
        self.runs.iter().any(|run| run.complete && run.files.contains_key(name))
    }

    /// The files of all runs.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().flat_map(|run| run.files.keys()).map(String::as_str)
    }

    /// Takes over what remains of `earlier` beside `run`: the files of other commands for the same
    /// sequence, unless `run` replaces them. Then adds `run`.
    pub(super) fn merge(&mut self, earlier: Option<&Self>, run: Run) {
        let same =
            |old: &&Self| old.sequence == self.sequence && old.first_number == self.first_number;
        if let Some(earlier) = earlier.filter(same) {
            let others =
                earlier.runs.iter().filter(|old| old.provenance.command != run.provenance.command);
            for mut old in others.filter(|old| old.complete).cloned() {
                let before = old.files.len();
                old.files.retain(|name, _| !run.files.contains_key(name));
                if old.files.len() < before {
                    old.provenance.fingerprint = None;
                }
                self.runs.extend((!old.files.is_empty()).then_some(old));
            }
            if self.has(file::COUPLINGS) {
                self.couplings.clone_from(&earlier.couplings);
            }
            if self.has(file::SITES) {
                self.sites.clone_from(&earlier.sites);
            }
        }
        self.runs.push(run);
    }
}
