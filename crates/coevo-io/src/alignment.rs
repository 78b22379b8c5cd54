//! Alignments in any common format, reduced to the columns of one query row.

mod blocks;
mod matching;
mod parse;
mod rows;
#[cfg(test)]
mod tests;

use std::fmt;

use ndarray::Array2;

use crate::{Protein, Result, Source};

/// The letter for a gap in [`Alignment::rows`].
pub const GAP: u8 = b'-';

/// How an alignment was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned FASTA: rows of one width, where case means nothing and `.` is a gap.
    Fasta,
    /// Rows of one width, whose insert columns are in lower case and padded with `.`.
    A2m,
    /// Insertions in lower case, without padding.
    A3m,
    /// Stockholm, as from HMMER, Pfam and Rfam.
    Stockholm,
    /// Clustal, as from Clustal, MUSCLE and MAFFT.
    Clustal,
    /// One row a line, without names.
    Psicov,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fasta => "afa",
            Self::A2m => "a2m",
            Self::A3m => "a3m",
            Self::Stockholm => "stockholm",
            Self::Clustal => "clustal",
            Self::Psicov => "psicov",
        })
    }
}

/// Which row the columns are taken from.
#[derive(Clone, Copy, Debug, Default)]
pub enum Query<'a> {
    /// The first row.
    #[default]
    First,
    /// The first row of this name, with or without its `/start-end`. A UniProt accession or entry
    /// name finds `sp|accession|name`. Rows without names go by their number, from 1.
    Named(&'a str),
    /// The row that spells this protein. The protein becomes [`Alignment::query`], with its own
    /// id and numbering, and an alignment without such a row is refused.
    ///
    /// Either may be a part of the other if the part's `/start-end` says where it lies, or if the
    /// protein is one chain of a paired alignment.
    Of(&'a Protein),
}

/// An alignment, reduced to the columns in which its query has a residue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alignment {
    /// How the file was written.
    pub format: Format,
    /// Rows × columns, in the file's order: upper-case ASCII letters and [`GAP`].
    pub rows: Array2<u8>,
    /// The first word of each row's header. Empty strings in PSICOV files.
    pub names: Vec<String>,
    /// Which of the rows is the query.
    pub query_row: usize,
    /// All residues of the query, also the lower-case ones that have no column. Its id is empty if
    /// the format has no names.
    pub query: Protein,
    /// For each column, the index of its residue in `query`. Ascending.
    pub columns: Vec<usize>,
    /// How many columns the file itself calls match states, the query's gaps included.
    pub match_columns: usize,
    /// The residues of `query` in each chain, if the file is a paired alignment. Otherwise empty.
    pub chain_lengths: Vec<usize>,
}

/// The name and letters of each row as the file has them, insertions and `.` included. There is at
/// least one.
pub fn read_rows(source: Source) -> Result<Vec<(String, Vec<u8>)>> {
    let each = |rows: rows::Rows| {
        (0..rows.len()).map(move |row| (rows.names[row].clone(), rows.row(row).to_vec()))
    };
    Ok(parse::read(source)?.into_iter().flat_map(each).collect())
}

impl Alignment {
    /// Reads an alignment in any [`Format`].
    ///
    /// A file of several alignments (ColabFold's, split by NUL bytes) gives the one that holds the
    /// query. Under [`Query::First`] they are joined; see [`Self::join`].
    pub fn read(source: Source, query: Query) -> Result<Self> {
        blocks::select(parse::read(source)?, query)
    }

    /// Reads each alignment of a file on its own, with its first row as the query.
    pub fn read_each(source: Source) -> Result<Vec<Self>> {
        parse::read(source)?.into_iter().map(|rows| rows.focus(0)).collect()
    }

    /// Makes one alignment of several. Those of one query are stacked, and those of different
    /// chains, which must be equally deep, are paired row by row.
    pub fn join(parts: Vec<Self>) -> Result<Self> {
        blocks::join(parts)
    }

    /// The user's number for a column.
    pub fn number_of_column(&self, column: usize) -> i64 {
        self.query.number(self.columns[column])
    }

    /// Whether the rows are RNA or DNA. Their letters are as in the file, T or U.
    pub fn is_nucleic(&self) -> bool {
        let sample = self.rows.iter().copied().filter(|&letter| letter != GAP).take(20_000);
        crate::protein::is_nucleic(&sample.collect::<Vec<_>>())
    }
}
