//! Protein sequences, however they were saved or pasted.

use crate::error::{quote, quote_first};
use crate::fasta::{self, Record};
use crate::{Error, Kind, Result, Source, chains, labels};

/// A named sequence in the user's numbering.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protein {
    /// The first word of the header, with any `/start-end`.
    pub id: String,
    /// Upper-case ASCII letters, without gaps. B, J, O, U, X and Z may occur.
    pub sequence: String,
    /// The user's number for the first residue.
    pub first_number: i64,
}

impl Protein {
    /// A protein numbered from the `/start-end` of its id, or else from 1.
    pub fn new(id: impl Into<String>, sequence: impl Into<String>) -> Self {
        let id = id.into();
        let first_number = split_range(&id).1.unwrap_or(1);
        Self { id, sequence: sequence.into(), first_number }
    }

    /// The sequence as bytes.
    pub fn residues(&self) -> &[u8] {
        self.sequence.as_bytes()
    }

    /// The number of residues.
    pub fn len(&self) -> usize {
        self.sequence.len()
    }

    /// Whether there are no residues. Readers never return such a protein.
    pub fn is_empty(&self) -> bool {
        self.sequence.is_empty()
    }

    /// The user's number for the residue at `index`, which counts from 0.
    pub fn number(&self, index: usize) -> i64 {
        self.first_number + index as i64
    }

    /// The index of the residue that the user calls `number`.
    pub fn index(&self, number: i64) -> Option<usize> {
        let index = usize::try_from(number.checked_sub(self.first_number)?).ok()?;
        (index < self.len()).then_some(index)
    }
}

/// Splits `name/start-end` into the name and the start. A range that runs backwards, as on the
/// reverse strand of a genome, numbers no residues and gives no start.
pub fn split_range(id: &str) -> (&str, Option<i64>) {
    let parts = id.rsplit_once('/').and_then(|(name, range)| {
        let (start, end) = range.split_once('-')?;
        Some((name, start.parse::<u32>().ok()?, end.parse::<u32>().ok()?))
    });
    parts.map_or((id, None), |(name, start, end)| (name, (start <= end).then_some(start.into())))
}

/// Whether two residue letters can stand for the same residue.
pub fn same_residue(a: u8, b: u8) -> bool {
    let is_open = |letter| b"XBZJUO".contains(&letter);
    a == b || is_open(a) || is_open(b)
}

/// Whether upper-case `residues` spell DNA or RNA. Short or repetitive peptides, such as
/// poly-alanine, do not count, although their letters are those of bases.
pub fn is_nucleic(residues: &[u8]) -> bool {
    let count = |letters: &[u8]| residues.iter().filter(|letter| letters.contains(letter)).count();
    let bases = [&b"A"[..], b"C", b"G", b"TU"].map(count);
    let kinds = bases.iter().filter(|&&count| count > 0).count();
    let nucleotides = bases.iter().sum::<usize>() + count(b"N");
    residues.len() >= 12 && kinds >= 3 && nucleotides * 20 >= residues.len() * 19
}

/// The proteins of a stream, one at a time.
pub type Proteins = Box<dyn Iterator<Item = Result<Protein>> + Send>;

/// Reads the proteins of a FASTA file, a bare sequence, a set of chains or a label file.
///
/// A sequence without a name is called `default_id`. A bad record gives an error, and the records
/// after it still follow.
pub fn read(source: Source, default_id: &str) -> Result<Proteins> {
    match source.kind() {
        Kind::Fasta | Kind::Plain => {
            let (mut reader, default_id) = (fasta::Reader::new(source), default_id.to_owned());
            Ok(Box::new(std::iter::from_fn(move || {
                Some(reader.next()?.and_then(|record| match record.header {
                    None if reader.has_more() => Err(record.stray_text()),
                    _ => parse_record(&record, &default_id),
                }))
            })))
        }
        Kind::Chains => Ok(Box::new(chains::read(source).map(|chain| Ok(chain?.protein())))),
        Kind::SiteLabels | Kind::Ppbs => {
            Ok(Box::new(labels::read(source)?.map(|l| Ok(l?.protein))))
        }
        other => Err(other.is_not("a file of protein sequences")),
    }
}

fn parse_record(record: &Record, default_id: &str) -> Result<Protein> {
    let id = if record.id().is_empty() { default_id } else { record.id() };
    let fault = |line, cause: &str| Error::at(line, format!("sequence {} {cause}", quote(id)));
    let mut sequence = String::with_capacity(record.letters.len());
    let mut widths = Vec::new();
    let mut stop = None;
    for (number, line) in record.lines() {
        let before = sequence.len();
        let line = String::from_utf8_lossy(line);
        for (at, letter) in line.char_indices() {
            match (letter, stop) {
                ('A'..='Z' | 'a'..='z', None) => sequence.push(letter.to_ascii_uppercase()),
                ('A'..='Z' | 'a'..='z', Some(line)) => {
                    return Err(fault(line, "has a stop (`*`) before its end"));
                }
                ('*', _) => stop = Some(number),
                ('0'..='9' | '\u{200b}' | '\u{feff}', _) => {}
                ('/', _) if line == "//" => {}
                _ if letter.is_whitespace() => {}
                ('-' | '.', _) => {
                    return Err(fault(number, "has gaps, as in an alignment; remove them"));
                }
                _ => {
                    let letter = quote_first(line[at..].as_bytes());
                    return Err(fault(number, &format!("holds {letter}, which is no amino acid")));
                }
            }
        }
        widths.extend((sequence.len() > before).then_some((number, sequence.len() - before)));
    }
    if sequence.is_empty() {
        return Err(fault(record.line, "has no residues"));
    }
    if is_nucleic(sequence.as_bytes()) {
        return Err(fault(record.line, "is DNA or RNA, not a protein; translate it first"));
    }
    if let (None, Some(line)) = (&record.header, first_uneven_line(&widths)) {
        let cause = "lines of uneven length could be one sequence or several; \
                     put a `>name` line above each sequence";
        return Err(Error::at(line, cause));
    }
    Ok(Protein::new(id, sequence))
}

/// The first line, of `(number, residues)`, that wrapping one sequence would not have produced.
fn first_uneven_line(widths: &[(u64, usize)]) -> Option<u64> {
    let (&(_, wrap), (last, rest)) = (widths.first()?, widths.split_last()?);
    let uneven = rest.iter().find(|(_, width)| *width != wrap);
    uneven.or((last.1 > wrap).then_some(last)).map(|(number, _)| *number)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::of;

    fn all(content: &str) -> Vec<Result<Protein, String>> {
        let proteins = read(of(content), "unnamed").unwrap();
        proteins.map(|protein| protein.map_err(|error| error.to_string())).collect()
    }

    #[test]
    fn pasted_sequences_are_cleaned() {
        let expected = [Ok(Protein::new("unnamed", "MKVLABJOUXZ"))];
        for content in
            ["MKVLABJOUXZ", "  1 mkv lab\r\n\r\n  7 jou\u{a0}xz*\r\n//", ">\nMKVLABJOUXZ"]
        {
            assert_eq!(all(content), expected, "{content:?}");
        }
    }

    #[test]
    fn the_range_in_the_id_sets_the_numbering() {
        let protein = all(">a/b/24-26 note\nMKV").remove(0).unwrap();
        assert_eq!((protein.id.as_str(), protein.number(2)), ("a/b/24-26", 26));
        assert_eq!([23, 24, 27].map(|number| protein.index(number)), [None, Some(0), None]);
        assert_eq!(Protein::new("reverse/30-28", "MKV").first_number, 1);
    }

    #[test]
    fn a_bad_record_names_its_line_and_spares_the_next() {
        let cases = [
            (">a\nMK\nV-A\n", "line 3: sequence `a` has gaps"),
            (">a\nMK*\nVA\n", "line 2: sequence `a` has a stop"),
            (">a\nMK%\n", "line 2: sequence `a` holds `%`"),
            (">a\n", "line 1: sequence `a` has no residues"),
            (">a\natggctagcaaaggagaa\n", "line 1: sequence `a` is DNA"),
            ("My proteins\n", "line 1: this text comes before"),
        ];
        for (bad, message) in cases {
            let results = all(&format!("{bad}>next\nAAAAAAAAGAGAGAGA\n"));
            assert!(results[0].as_ref().unwrap_err().starts_with(message), "{results:?}");
            assert_eq!(results[1].as_ref().unwrap().id, "next");
        }
    }

    #[test]
    fn a_list_of_bare_sequences_is_not_joined() {
        assert!(all("MKV\nMKVLAW\n")[0].as_ref().unwrap_err().starts_with("line 2: lines of"));
    }
}
