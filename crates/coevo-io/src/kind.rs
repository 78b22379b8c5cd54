//! Recognising a format by its content.

use std::fmt;

use crate::source::{parse, words};

/// The family of formats that a stream belongs to, judged by its first lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Records under `>` headers: sequences, aligned FASTA, A2M or A3M.
    Fasta,
    /// A Stockholm alignment.
    Stockholm,
    /// A Clustal alignment.
    Clustal,
    /// None of the others: a PSICOV alignment or a bare sequence, if anything.
    Plain,
    /// Chains with coordinates, one JSON object a line.
    Chains,
    /// Site labels, three lines a protein.
    SiteLabels,
    /// Site labels in PPBS's layout, one residue a line.
    Ppbs,
    /// A structure in PDB format.
    Pdb,
    /// A structure in mmCIF.
    Mmcif,
    /// A CASP RR contact list.
    Rr,
    /// plmc's list of couplings.
    Plmc,
    /// A matrix of numbers as text, such as CCMpred writes.
    Matrix,
    /// A NumPy array.
    Npy,
    /// A PSI-BLAST profile.
    Pssm,
    /// An HH-suite profile.
    Hhm,
    /// A table with a header row, split by tabs, commas or semicolons.
    Table,
}

/// How the first line of a Clustal file starts, by the program that wrote it.
const CLUSTAL_BANNERS: [&str; 6] =
    ["CLUSTAL", "MUSCLE (", "PROBCONS", "MSAPROBS", "Kalign", "MAFFT "];

impl Kind {
    /// Judges a stream by its first bytes.
    pub(crate) fn of(head: &[u8]) -> Self {
        let all = || head.split(|byte| b"\n\r".contains(byte)).map(<[u8]>::trim_ascii);
        let data = || all().filter(|line| !is_comment(line));
        let any_starts = |start: &str| all().any(|line| line.starts_with(start.as_bytes()));
        let first = data().next().unwrap_or_default();
        let starts = |start: &str| first.starts_with(start.as_bytes());

        if head.starts_with(b"\x93NUMPY") {
            Self::Npy
        } else if any_starts("# STOCKHOLM") {
            Self::Stockholm
        } else if starts(">") {
            Self::under_header(data().skip(1))
        } else if starts("{") {
            Self::Chains
        } else if CLUSTAL_BANNERS.into_iter().any(starts) {
            Self::Clustal
        } else if starts("HHsearch") {
            Self::Hhm
        } else if starts("Last position-specific") {
            Self::Pssm
        } else if starts("data_") && any_starts("_") {
            Self::Mmcif
        } else if starts("PFRMAT RR") || data().take(200).last().is_some_and(is_rr_pair) {
            Self::Rr
        } else if ["ATOM  ", "HETATM", "HEADER  ", "CRYST1 ", "REMARK  "]
            .into_iter()
            .any(any_starts)
        {
            Self::Pdb
        } else if crate::plmc::parse_line(first).is_some() {
            Self::Plmc
        } else if is_row_of_numbers(first) {
            Self::Matrix
        } else if is_table(first, data().nth(1)) {
            Self::Table
        } else {
            Self::Plain
        }
    }

    /// Tells apart the formats that start with `>`, by the lines after the first header.
    fn under_header<'a>(mut lines: impl Iterator<Item = &'a [u8]>) -> Self {
        let (first, second) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
        if matches!(words(first).collect::<Vec<_>>()[..], [_, _, [_], [b'0' | b'1']]) {
            Self::Ppbs
        } else if second.len() > 4 && second.iter().all(|byte| b"01".contains(byte)) {
            Self::SiteLabels
        } else {
            Self::Fasta
        }
    }
}

/// Whether a line says nothing of the format. One that starts with `;` is a comment of FASTA's,
/// unless more follow in it: then it is a header whose first column has no name.
fn is_comment(line: &[u8]) -> bool {
    matches!(line, [b';', rest @ ..] if !rest.contains(&b';')) || crate::table::is_preamble(line)
}

/// Whether a line reads `i j 0 8 p`.
fn is_rr_pair(line: &[u8]) -> bool {
    let fields: Vec<_> = words(line).take(6).collect();
    let is_position = |field| parse::<u32>(field).is_some_and(|position| position > 0);
    matches!(fields[..], [i, j, b"0", b"8", _] if is_position(i) && is_position(j))
}

fn is_row_of_numbers(line: &[u8]) -> bool {
    let fields: Vec<_> = crate::matrix::fields(line).take(3).collect();
    fields.len() >= 2 && fields.into_iter().all(|field| parse::<f32>(field).is_some())
}

/// Whether these are the first lines of a table. A pasted sequence may hold tabs too, but then
/// after a number or a block of letters.
fn is_table(header: &[u8], row: Option<&[u8]>) -> bool {
    let is_delimiter = |byte: &u8| b"\t,;".contains(byte);
    let names: Vec<_> = header.split(is_delimiter).collect();
    let is_block = |name: &&[u8]| name.len() >= 10 && name.iter().all(u8::is_ascii_alphabetic);
    let is_pasted = |name: &&[u8]| is_block(name) || parse::<u32>(name).is_some();
    names.len() > 1 && !is_pasted(&names[0]) && row.is_none_or(|row| row.iter().any(is_delimiter))
}

impl fmt::Display for Kind {
    /// Completes "this is …".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fasta => "a FASTA file",
            Self::Stockholm => "a Stockholm alignment",
            Self::Clustal => "a Clustal alignment",
            Self::Plain => "plain text",
            Self::Chains => "a JSON file",
            Self::SiteLabels | Self::Ppbs => "a file of site labels",
            Self::Pdb => "a PDB structure",
            Self::Mmcif => "an mmCIF structure",
            Self::Rr => "a CASP RR contact list",
            Self::Plmc => "plmc's list of couplings",
            Self::Matrix => "a matrix of numbers",
            Self::Npy => "a NumPy array",
            Self::Pssm => "a PSI-BLAST profile",
            Self::Hhm => "an HH-suite profile",
            Self::Table => "a table",
        })
    }
}

impl Kind {
    /// The error for a stream of this kind where `wanted` was expected.
    pub fn is_not(self, wanted: &str) -> crate::Error {
        crate::Error::content(format!("this is {self}, not {wanted}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_are_told_apart() {
        let cases = [
            ("#62\t6\n>101\nMKV\n", Kind::Fasta),
            (">a\nMKVLA\n00110\n", Kind::SiteLabels),
            (">a\nA 1 M 0\n", Kind::Ppbs),
            ("# STOCKHOLM 1.0\na MKV\n//\n", Kind::Stockholm),
            ("MUSCLE (3.8) multiple sequence alignment\n", Kind::Clustal),
            ("MKV-\nMRVL\n", Kind::Plain),
            ("  1 mkvlaagivg lllaa\n", Kind::Plain),
            ("1\tmkvlaagivg\tlllaa\n", Kind::Plain),
            ("MKVLA\n1 4 0 8 0.5\n", Kind::Rr),
            ("0.0\t1e-3\t\n1e-3\t0.0\t\n", Kind::Matrix),
            ("position\tresidue\n1\tM\n", Kind::Table),
            ("id, seq\n>a,M\n", Kind::Table),
            ("Kinases, human\n>a\nMKV\n", Kind::Plain),
            ("data_1ABC\n_entry.id 1ABC\n", Kind::Mmcif),
            ("ATOM      1  N   MET A   1\n", Kind::Pdb),
        ];
        for (head, kind) in cases {
            assert_eq!(Kind::of(head.as_bytes()), kind, "{head:?}");
        }
    }
}
