//! Finding homologues: in a database with MMseqs2, jackhmmer or PSI-BLAST, and within a set.
//!
//! ```no_run
//! use coevo::search::Search;
//! use coevo_io::Protein;
//!
//! let search = Search::new("uniref50.fasta".as_ref(), None)?;
//! let villin = Protein::new("HP35", "LSDEDFKAVFGMTRSAFANLPLWKQQNLKKEKGLF");
//! match search.homologues(&villin)? {
//!     Some(found) => std::fs::write("HP35.a3m", found.a3m)?,
//!     None => eprintln!("no homologues"),
//! }
//! # anyhow::Ok(())
//! ```

mod clusters;
mod database;
mod hits;
mod similarity;
mod tool;

use std::io::Cursor;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use coevo_io::alignment::Query;
use coevo_io::{AMINO_ACIDS, Alignment, Protein, Source};
use serde_json::{Value, json};
use tempfile::TempDir;

pub use clusters::clusters;
use database::Database;
use hits::Hit;
pub use tool::Tool;

/// Rounds of searching, each with the profile of the one before, as in the CoGANPPIS paper.
const ITERATIONS: &str = "3";
/// The largest E-value of a hit, from the same paper.
const E_VALUE: &str = "0.001";
/// The most hits that are kept, best first.
const MOST_HITS: usize = 10_000;
/// With fewer known residues no hit means anything, and PSI-BLAST may fail.
const SHORTEST: usize = 10;

/// A database and the program that searches it.
pub struct Search {
    database: Database,
    /// Where the database was prepared, by the first search, or why it could not be.
    workspace: OnceLock<Result<TempDir, String>>,
}

/// A protein's homologues.
pub struct Found {
    /// Their alignment, with the protein as its query and first row.
    pub alignment: Alignment,
    /// The same as an A3M file, with the insertions.
    pub a3m: Vec<u8>,
}

impl Search {
    /// Checks, quickly, that `database` exists and that a program to search it is installed.
    ///
    /// It is a FASTA file, compressed or not, or the name of an MMseqs2 or BLAST database. Without
    /// `tool`, a FASTA file is searched by the first of [`Tool::ALL`] that is installed.
    pub fn new(database: &Path, tool: Option<Tool>) -> Result<Self> {
        Ok(Self { database: Database::open(database, tool)?, workspace: OnceLock::new() })
    }

    /// The program that searches.
    pub fn tool(&self) -> Tool {
        self.database.tool
    }

    /// Everything that results depend on. The database goes by its files' sizes and dates.
    pub fn describe(&self) -> Value {
        json!({
            "database": self.database.path.display().to_string(),
            "version": self.database.version,
            "tool": self.tool().to_string(),
            "iterations": ITERATIONS,
            "e_value": E_VALUE,
        })
    }

    /// The homologues of `protein`, or `None` if the database has none but the protein itself.
    pub fn homologues(&self, protein: &Protein) -> Result<Option<Found>> {
        Ok(self.homologues_of_all(&[protein])?.remove(0))
    }

    /// As [`Self::homologues`], for each protein. MMseqs2 takes hardly longer than for one.
    pub fn homologues_of_all(&self, proteins: &[&Protein]) -> Result<Vec<Option<Found>>> {
        let is_searchable = |protein: &Protein| {
            protein.residues().iter().filter(|letter| AMINO_ACIDS.contains(letter)).count()
                >= SHORTEST
        };
        let queries: Vec<_> = proteins.iter().copied().filter(|p| is_searchable(p)).collect();
        let mut hits = self.hits(&queries)?.into_iter();
        let found = |protein: &&Protein| {
            let own = if is_searchable(protein) { hits.next() } else { None };
            Found::of(protein, &own.unwrap_or_default())
        };
        proteins.iter().map(found).collect()
    }

    fn hits(&self, proteins: &[&Protein]) -> Result<Vec<Vec<Hit>>> {
        if proteins.is_empty() {
            return Ok(Vec::new());
        }
        let prepare = || self.database.prepare().map_err(|error| format!("{error:#}"));
        let search = || {
            let workspace =
                self.workspace.get_or_init(prepare).as_ref().map_err(|error| anyhow!("{error}"))?;
            let folder = tempfile::tempdir_in(workspace)?;
            self.tool().search(folder.path(), &self.database.argument(), proteins)
        };
        search().with_context(|| format!("searching {}", self.database.path.display()))
    }
}

impl Found {
    fn of(protein: &Protein, hits: &[Hit]) -> Result<Option<Self>> {
        let Some(a3m) = hits::a3m(protein, &hits[..hits.len().min(MOST_HITS)]) else {
            return Ok(None);
        };
        let alignment = Alignment::read(Source::new(Cursor::new(a3m.clone()))?, Query::First)?;
        Ok(Some(Self { alignment: Alignment { query: protein.clone(), ..alignment }, a3m }))
    }
}
