//! Everything that is known about one protein.
//!
//! Arrays span every residue of the protein, and hold NaN for what was not modelled.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use coevo_io::Protein;
use ndarray::{Array1, Array2, Array3};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::input::KnownStructure;
use crate::supplied::Supplied;

/// The results for one protein of length L.
pub struct Prediction {
    /// The protein, with the user's id and numbering.
    pub protein: Protein,
    /// What an alignment says.
    pub couplings: Option<Couplings>,
    /// Inputs of the site network from other programs.
    pub supplied: Supplied,
    /// L×L probabilities that Cβ atoms lie within 8 Å.
    pub contacts: Option<Array2<f32>>,
    /// Distributions of Cβ distances.
    pub distogram: Option<Distogram>,
    /// L×L scores of the contact network's edge selector. Residue i joins the best of row i.
    pub edges: Option<Array2<f32>>,
    /// L×L probabilities of contact between two copies of the chain, symmetric.
    pub homodimer: Option<Array2<f32>>,
    /// Interaction sites.
    pub sites: Option<Sites>,
    /// L×L weights of the site network's global attention. Row i is what residue i attends to.
    pub attention: Option<Array2<f32>>,
    /// The language model's L×width output.
    pub embedding: Option<Array2<f32>>,
    /// A known structure, whose contacts the report then shows.
    pub structure: Option<KnownStructure>,
    /// Diagnostics for `summary.json`. See [`Self::note`].
    pub diagnostics: Map<String, Value>,
    /// Further files for the protein's folder. See [`Self::attach`].
    pub attachments: Vec<Attachment>,
}

/// The couplings of a Potts model, and how far they can be trusted.
#[derive(Clone, Debug, Default)]
pub struct Couplings {
    /// L×L scores, symmetric.
    pub scores: Array2<f32>,
    /// L×L fitted probabilities of contact.
    pub probabilities: Array2<f32>,
    /// The rows of the alignment.
    pub sequences: usize,
    /// The sum of their weights, Neff.
    pub effective_sequences: f64,
    /// The optimiser's iterations.
    pub iterations: usize,
    /// Whether the optimiser reached its tolerance.
    pub converged: bool,
    /// For each residue, the summed weight of the rows that have no gap there.
    pub depth: Array1<f32>,
    /// L×20 weighted frequencies, in the order of [`coevo_io::AMINO_ACIDS`]. `None` for RNA.
    pub frequencies: Option<Array2<f32>>,
    /// The lengths of the chains of a paired alignment, which sum to L. Empty for one chain.
    ///
    /// Chains are called A, B, …. The first keeps the protein's numbering, the others start at 1.
    pub chain_lengths: Vec<usize>,
}

/// Predicted distances.
#[derive(Clone, Debug)]
pub struct Distogram {
    /// L×L×37 probabilities in trRosetta's order: beyond 20 Å, then 2 to 20 Å in steps of 0.5 Å.
    pub probabilities: Array3<f32>,
    /// L×L expected distances, in ångström.
    pub expected: Array2<f32>,
}

/// Predicted interaction sites.
#[derive(Clone, Debug)]
pub struct Sites {
    /// For each residue, the probability that it touches a partner.
    pub probabilities: Array1<f32>,
    /// A residue whose probability is at least this is called a site.
    pub threshold: f32,
    /// Further named columns of `sites.tsv`. The report draws `ss3` (or else `ss8`) and `rsa`.
    pub columns: Vec<(String, Column)>,
}

impl Sites {
    /// Whether each residue is called a site.
    pub fn calls(&self) -> impl Iterator<Item = bool> {
        self.probabilities.iter().map(|&probability| probability >= self.threshold)
    }
}

/// One value for each residue.
#[derive(Clone, Debug)]
pub enum Column {
    /// A number each.
    Numbers(Array1<f32>),
    /// An ASCII letter each.
    Letters(String),
}

/// Writes the content of a file.
pub type Content = Box<dyn Fn(&mut dyn Write) -> io::Result<()> + Send + Sync>;

/// A file that the caller writes itself, such as a saved Potts model.
pub struct Attachment {
    /// The file's name in the protein's folder.
    pub name: &'static str,
    /// Writes it.
    pub content: Content,
}

impl Prediction {
    /// A prediction that has no results yet.
    pub fn new(protein: Protein) -> Self {
        Self {
            protein,
            couplings: None,
            supplied: Supplied::default(),
            contacts: None,
            distogram: None,
            edges: None,
            homodimer: None,
            sites: None,
            attention: None,
            embedding: None,
            structure: None,
            diagnostics: Map::new(),
            attachments: Vec::new(),
        }
    }

    /// Adds a diagnostic to `summary.json`. A value that JSON cannot hold becomes `null`.
    pub fn note(&mut self, key: &str, value: impl Serialize) {
        self.diagnostics.insert(key.to_owned(), serde_json::to_value(value).unwrap_or_default());
    }

    /// Adds a file, which is written together with the others and as atomically.
    pub fn attach(
        &mut self,
        name: &'static str,
        content: impl Fn(&mut dyn Write) -> io::Result<()> + Send + Sync + 'static,
    ) {
        self.attachments.push(Attachment { name, content: Box::new(content) });
    }

    /// Checks that every result spans the protein.
    pub fn check(&self) -> Result<()> {
        let length = self.protein.len();
        let mut sizes: Vec<(&str, usize)> = Vec::new();
        let mut squares = vec![
            ("contacts", self.contacts.as_ref()),
            ("edges", self.edges.as_ref()),
            ("homodimer", self.homodimer.as_ref()),
        ];
        if let Some(couplings) = &self.couplings {
            squares.extend(
                [&couplings.scores, &couplings.probabilities].map(|a| ("couplings", Some(a))),
            );
            sizes.push(("depth", couplings.depth.len()));
            if !couplings.chain_lengths.is_empty() {
                sizes.push(("chains", couplings.chain_lengths.iter().sum()));
            }
        }
        if let Some(distogram) = &self.distogram {
            squares.push(("distances", Some(&distogram.expected)));
            sizes.extend(
                distogram.probabilities.shape()[..2].iter().map(|&size| ("distogram", size)),
            );
        }
        if let Some(sites) = &self.sites {
            sizes.push(("sites", sites.probabilities.len()));
            sizes.extend(sites.columns.iter().map(|(name, column)| match column {
                Column::Numbers(numbers) => (name.as_str(), numbers.len()),
                Column::Letters(letters) => (name.as_str(), letters.len()),
            }));
        }
        sizes.extend(self.embedding.as_ref().map(|embedding| ("embedding", embedding.nrows())));
        sizes.extend(self.structure.as_ref().map(|known| ("structure", known.cb.len())));
        for (name, square) in squares {
            sizes.extend(square.into_iter().flat_map(Array2::shape).map(|&size| (name, size)));
        }
        for (name, size) in sizes {
            ensure!(size == length, "the {name} span {size} residues, and the protein {length}");
        }
        Ok(())
    }
}
