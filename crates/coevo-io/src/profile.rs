//! Sequence profiles: PSI-BLAST's PSSM, HH-suite's HHM, and tables of PSSMs.

use ndarray::{Array2, Axis};

use crate::residues::ResidueTable;
use crate::source::{parse, text};
use crate::{AMINO_ACIDS, Error, Kind, Protein, Result, Source};

/// The share of background that is mixed into an HHM's frequencies, many of which are zero, before
/// their logarithm is taken. It puts the lowest score near −7, as in PSI-BLAST's profiles.
const BACKGROUND_SHARE: f32 = 0.1;

/// A profile. Its arrays are L×20, in the order of [`AMINO_ACIDS`].
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// The sequence that the profile is of. Its id is empty in a PSSM file.
    pub protein: Protein,
    /// Log-odds against the background, in about half bits, as PSI-BLAST gives them.
    pub scores: Array2<f32>,
    /// Observed frequencies, if the file has them. PSI-BLAST leaves some rows all zero.
    pub frequencies: Option<Array2<f32>>,
}

/// Reads an ASCII PSSM, an HHM, or a table with `id`, `pos`, `aa` and a column for each amino acid.
/// Only a table gives more than one profile.
pub fn read(source: Source) -> Result<Vec<Profile>> {
    match source.kind() {
        Kind::Pssm => Ok(vec![read_pssm(source)?]),
        Kind::Hhm => Ok(vec![read_hhm(source)?]),
        Kind::Table => read_table(source),
        other => Err(other.is_not("a PSSM or HHM profile")),
    }
}

/// Rows of twenty values, in the order of the current line's first twenty `letters`.
struct Columns {
    order: Vec<usize>,
    values: Vec<f32>,
}

impl Columns {
    fn new<'a>(letters: impl Iterator<Item = &'a [u8]>, source: &Source) -> Result<Self> {
        let letters: Vec<_> = letters.take(20).collect();
        let order =
            AMINO_ACIDS.iter().map(|&acid| letters.iter().position(|&letter| letter == [acid]));
        let order = order
            .collect::<Option<_>>()
            .ok_or_else(|| source.error("expected the 20 amino acids"))?;
        Ok(Self { order, values: Vec::new() })
    }

    fn push(&mut self, row: &[f32]) {
        self.values.extend(self.order.iter().map(|&column| row[column]));
    }

    fn finish(self) -> Array2<f32> {
        Array2::from_shape_vec((self.values.len() / 20, 20), self.values)
            .expect("rows have 20 values")
    }
}

fn residue(word: &[u8], source: &Source) -> Result<u8> {
    match word {
        [letter] if letter.is_ascii_alphabetic() => Ok(letter.to_ascii_uppercase()),
        _ => Err(source.error("expected a one-letter residue")),
    }
}

fn read_pssm(mut source: Source) -> Result<Profile> {
    while source.advance_to_text()? && !source.trimmed().starts_with(b"Last") {}
    source.advance_to_text()?;
    let mut scores = Columns::new(source.words(), &source)?;
    let mut percentages = Columns::new(source.words(), &source)?;
    let mut sequence = Vec::new();
    while source.advance_to_text()? {
        // Old versions print scores three wide, so that −10 touches the one before it.
        let line = text(source.line()).replace('-', " -");
        let fields: Vec<_> = line.split_whitespace().map(str::as_bytes).collect();
        let Some(position) = fields.first().and_then(|first| parse::<usize>(first)) else { break };
        if position != sequence.len() + 1 || fields.len() < 42 {
            let cause =
                format!("expected position {}, its residue and 40 numbers", sequence.len() + 1);
            return Err(source.error(cause));
        }
        sequence.push(residue(fields[1], &source)?);
        let numbers = fields[2..42].iter().map(|field| source.parse(field, "a number"));
        let numbers: Vec<f32> = numbers.collect::<Result<_>>()?;
        scores.push(&numbers[..20]);
        percentages.push(&numbers[20..]);
    }
    if sequence.is_empty() {
        return Err(Error::content("the profile has no rows"));
    }
    let frequencies = Some(percentages.finish() / 100.0);
    Ok(Profile { protein: Protein::new("", text(&sequence)), scores: scores.finish(), frequencies })
}

/// Twenty probabilities, which an HHM writes as −1000·log₂ p, and as `*` for zero.
fn hhm_probabilities(source: &Source, skipped: usize) -> Result<Vec<f32>> {
    let probability = |field: &[u8]| match field {
        b"*" => Ok(0.0),
        _ => Ok((-source.parse::<f32>(field, "a number or `*`")? / 1000.0).exp2()),
    };
    let row: Vec<_> =
        source.words().skip(skipped).take(20).map(probability).collect::<Result<_>>()?;
    if row.len() < 20 {
        return Err(source.error("expected 20 values"));
    }
    Ok(row)
}

fn read_hhm(mut source: Source) -> Result<Profile> {
    let cut_short = || Error::content("the profile is incomplete: is the file cut short?");
    let (mut id, mut null) = (String::new(), None);
    let mut frequencies = loop {
        if !source.advance_to_text()? {
            return Err(cut_short());
        }
        match source.words().take(2).collect::<Vec<_>>()[..] {
            [b"NAME", name] => id = text(name),
            [b"NULL", _] => null = Some(hhm_probabilities(&source, 1)?),
            [b"HMM", _] => break Columns::new(source.words().skip(1), &source)?,
            _ => {}
        }
    };
    let mut background = Columns::new(source.words().skip(1), &source)?;
    background.push(&null.ok_or_else(cut_short)?);
    let background = background.finish().remove_axis(Axis(0));

    let mut sequence = Vec::new();
    while source.advance_to_text()? && source.trimmed() != b"//" {
        // The lines between those of the match states hold transitions.
        if let Some(first @ [b'A'..=b'Z' | b'a'..=b'z']) = source.words().next() {
            sequence.push(residue(first, &source)?);
            frequencies.push(&hhm_probabilities(&source, 2)?);
        }
    }
    if source.trimmed() != b"//" || sequence.is_empty() {
        return Err(cut_short());
    }
    let frequencies = frequencies.finish();
    let odds = &frequencies / &background * (1.0 - BACKGROUND_SHARE) + BACKGROUND_SHARE;
    let protein = Protein::new(id, text(&sequence));
    Ok(Profile { protein, scores: odds.log2() * 2.0, frequencies: Some(frequencies) })
}

fn read_table(source: Source) -> Result<Vec<Profile>> {
    let residues = ResidueTable::read(source)?;
    let column = |&acid: &u8| residues.table.require_any(&[&text(&[acid])]);
    let columns: Vec<_> = AMINO_ACIDS.iter().map(column).collect::<Result<_>>()?;
    let profiles = residues.proteins().map(|rows| {
        Ok(Profile {
            protein: rows.protein.clone(),
            scores: rows.array(&columns)?,
            frequencies: None,
        })
    });
    profiles.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::of;

    const BLAST_ORDER: &str = "A R N D C Q E G H I L K M F P S T W Y V";

    #[test]
    fn a_pssm_and_its_table_give_scores_in_our_order() {
        let (rest, percent) = (" 0".repeat(17), format!("0 100{}", " 0".repeat(18)));
        let pssm = format!(
            "\nLast position-specific scoring matrix\n {BLAST_ORDER} {BLAST_ORDER}\n\
             1 R -1-10 3{rest} {percent} 0.5 0.1\n\n K Lambda\n"
        );
        let table = format!("pos aa {BLAST_ORDER}\n1 R -1 -10 3{rest}\n").replace(' ', "\t");
        let [pssm, table] = [pssm, table].map(|content| read(of(content)).unwrap().remove(0));
        assert_eq!((&pssm.protein, &pssm.scores), (&table.protein, &table.scores));
        assert_eq!([0, 14, 11].map(|acid| pssm.scores[[0, acid]]), [-1.0, -10.0, 3.0]);
        assert_eq!(pssm.frequencies.unwrap()[[0, 14]], 1.0);
    }

    #[test]
    fn an_hhm_is_decoded_and_must_be_whole() {
        let (null, rest) = (" 4000".repeat(20), " *".repeat(18));
        let hhm = format!(
            "HHsearch 1.6\nNAME p note\nNULL{null}\nHMM {BLAST_ORDER}\n M->M M->I\n 0 *\n\
             A 1 1000 4000{rest} 1\n * 0\n"
        );
        assert!(read(of(&hhm)).unwrap_err().to_string().contains("cut short"));
        let profile = read(of(hhm + "//\n")).unwrap().remove(0);
        assert_eq!(
            (profile.protein, profile.frequencies.unwrap()[[0, 0]]),
            (Protein::new("p", "A"), 0.5)
        );
        assert!(profile.scores[[0, 14]].abs() < 1e-5 && profile.scores[[0, 1]] < -6.0);
    }
}
