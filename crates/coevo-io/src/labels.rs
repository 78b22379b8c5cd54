//! Proteins with known interaction sites, and the lists that say how they may be used.

use crate::error::quote;
use crate::fasta::{self, Record};
use crate::source::{text, words};
use crate::table::Table;
use crate::{Error, Kind, Protein, Result, Source};

/// A protein with a label for each residue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labelled {
    /// The protein.
    pub protein: Protein,
    /// Whether each residue is an interaction site.
    pub sites: Vec<bool>,
}

/// Reads labelled proteins one at a time, in either layout:
///
/// - `>id`, the sequence, and a line of 0 and 1;
/// - PPBS: `>id`, then `chain number residue label` for each residue.
pub fn read(source: Source) -> Result<impl Iterator<Item = Result<Labelled>> + Send> {
    let kind = source.kind();
    if !matches!(kind, Kind::Ppbs | Kind::SiteLabels | Kind::Fasta) {
        return Err(kind.is_not("a file of site labels"));
    }
    Ok(fasta::Reader::new(source).map(move |record| parse_record(&record?, kind)))
}

fn parse_record(record: &Record, kind: Kind) -> Result<Labelled> {
    let (mut residues, mut sites) = (Vec::new(), Vec::new());
    for (number, line) in record.lines() {
        let fields: Vec<_> = words(line).collect();
        let fields = match fields[..] {
            [_, _, [_], [_]] if kind == Kind::Ppbs => &fields[2..],
            _ if kind == Kind::Ppbs => {
                return Err(Error::at(number, "expected a chain, a number, a residue and 0 or 1"));
            }
            _ => &fields[..],
        };
        for &byte in fields.iter().copied().flatten() {
            match byte {
                b'0' | b'1' => sites.push(byte == b'1'),
                _ if byte.is_ascii_alphabetic() => residues.push(byte.to_ascii_uppercase()),
                _ => {
                    let cause = format!("{} is neither a residue nor 0 or 1", quote([byte]));
                    return Err(Error::at(number, cause));
                }
            }
        }
    }
    if residues.is_empty() || residues.len() != sites.len() {
        let (id, residues, labels) = (quote(record.id()), residues.len(), sites.len());
        let cause = format!("{id} has {residues} residues and {labels} labels");
        return Err(Error::at(record.line, cause));
    }
    Ok(Labelled { protein: Protein::new(record.id(), text(&residues)), sites })
}

/// A row of `training-ids.tsv`: a protein that shipped weights may learn from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrainingId {
    /// The label set that holds the protein.
    pub set: String,
    /// Its id there.
    pub id: String,
    /// Whether its labels are of heteromeric interfaces only, and not of any partner.
    pub hetero: bool,
    /// Whether it has no homologue in Dset422.
    pub clear_of_dset422: bool,
}

/// Reads `training-ids.tsv`.
pub fn read_training_ids(source: Source) -> Result<Vec<TrainingId>> {
    let table = Table::read(source)?;
    let [set, id, partner, clear] = table.require(["set", "id", "partner", "clear_of_dset422"])?;
    let rows = table.rows().map(|row| {
        Ok(TrainingId {
            set: row.text(set).into(),
            id: row.text(id).into(),
            hetero: row.text(partner) != "any",
            clear_of_dset422: row.flag(clear)?,
        })
    });
    rows.collect()
}

/// A row of `INDEX.tsv`: the alignment of a labelled protein.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexedAlignment {
    /// The alignment's file name, beside the index.
    pub file: String,
    /// The label set that holds the protein.
    pub label_set: String,
    /// Its id there.
    pub label_id: String,
    /// The alignment's rows.
    pub rows: usize,
    /// The protein's residues.
    pub length: usize,
    /// The family, which a split must keep together.
    pub family: String,
    /// Whether shipped weights may learn from it.
    pub trainable: bool,
}

/// Reads the `INDEX.tsv` of a folder of alignments.
pub fn read_alignment_index(source: Source) -> Result<Vec<IndexedAlignment>> {
    let table = Table::read(source)?;
    let names = ["file", "label_set", "label_id", "rows", "length", "family", "trainable"];
    let [file, set, id, rows, length, family, trainable] = table.require(names)?;
    let entries = table.rows().map(|row| {
        Ok(IndexedAlignment {
            file: row.text(file).into(),
            label_set: row.text(set).into(),
            label_id: row.text(id).into(),
            rows: row.parse(rows, "a count")?,
            length: row.parse(length, "a count")?,
            family: row.text(family).into(),
            trainable: row.flag(trainable)?,
        })
    });
    entries.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::of;

    #[test]
    fn both_layouts_give_the_same_protein() {
        for content in [">a\nMKV\n010\n", ">a\nA 4 M 0\nA 5 K 1\nA 5A V 0\n"] {
            let labelled = read(of(content)).unwrap().next().unwrap().unwrap();
            assert_eq!(labelled.protein, Protein::new("a", "MKV"));
            assert_eq!(labelled.sites, [false, true, false]);
        }
    }

    #[test]
    fn a_short_label_line_is_refused() {
        let error = read(of(">a\nMKV\n01\n")).unwrap().next().unwrap().unwrap_err();
        assert_eq!(error.to_string(), "line 1: `a` has 3 residues and 2 labels");
    }

    #[test]
    fn training_ids_are_read() {
        let ids = read_training_ids(of("set\tid\tpartner\tclear_of_dset422\ns\ta\thetero\tno\n"));
        let expected =
            TrainingId { set: "s".into(), id: "a".into(), hetero: true, clear_of_dset422: false };
        assert_eq!(ids.unwrap(), [expected]);
    }
}
