//! CASP's RR format: a sequence, then one line for each predicted contact.

use std::io::{self, Write};

use ndarray::ArrayView2;

use crate::source::text;
use crate::{Error, Protein, Result, Source, ranked};

/// The longest run of X that is written to keep the user's numbering.
const MOST_PADDING: usize = 100_000;

/// The content of an RR file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contacts {
    /// The name in the `TARGET` line.
    pub target: Option<String>,
    /// The sequence, whose first letter is position 1. Empty if the file has none.
    pub sequence: String,
    /// Two positions and a score, for each pair of the first model.
    pub pairs: Vec<(i64, i64, f32)>,
}

/// Reads `i j 0 8 p` or `i j p` lines. Further fields after `i j p`, which since CASP14 are the
/// probabilities of distance bins, are skipped.
pub fn read(mut source: Source) -> Result<Contacts> {
    const HEADERS: [&[u8]; 7] =
        [b"PFRMAT", b"AUTHOR", b"REMARK", b"METHOD", b"RMODE", b"MODEL", b"PARENT"];
    let mut contacts = Contacts::default();
    while source.advance_to_text()? {
        let fields: Vec<_> = source.words().collect();
        match fields[..] {
            [b"END" | b"ENDMDL"] => break,
            [b"MODEL", ..] if !contacts.pairs.is_empty() => break,
            [b"TARGET", ref name @ ..] => contacts.target = name.first().map(|name| text(name)),
            [first, ..] if HEADERS.contains(&first) || first.starts_with(b"#") => {}
            [letters] if letters.iter().all(u8::is_ascii_alphabetic) => {
                contacts.sequence += &text(&letters.to_ascii_uppercase());
            }
            [i, j, _, _, score] | [i, j, _, _, score, _] | [i, j, score, ..]
                if fields.len() != 4 =>
            {
                let position = |field| source.parse::<i32>(field, "a position").map(i64::from);
                let (i, j, length) = (position(i)?, position(j)?, contacts.sequence.len() as i64);
                if length > 0 && (i.min(j) < 1 || i.max(j) > length) {
                    let cause = format!("the pair {i} {j} lies outside the {length} residues");
                    return Err(source.error(cause));
                }
                contacts.pairs.push((i, j, source.parse(score, "a probability")?));
            }
            _ => return Err(source.error("expected `i j 0 8 probability`")),
        }
    }
    if contacts.pairs.is_empty() {
        return Err(Error::content("the file lists no pairs"));
    }
    Ok(contacts)
}

/// Writes the pairs i < j that are not NaN, most probable first, in the user's numbering.
///
/// Readers of RR take a position for an index into the sequence. So a sequence that starts at
/// number n is written after n − 1 letters X, which keeps both them and the user right.
pub fn write(mut writer: impl Write, protein: &Protein, scores: ArrayView2<f32>) -> io::Result<()> {
    let target = protein.id.replace(|c: char| c.is_whitespace() || c.is_control(), "_");
    writeln!(writer, "PFRMAT RR\nTARGET {target}\nMETHOD coevo\nMODEL  1")?;
    if let Ok(padding @ ..=MOST_PADDING) = usize::try_from(protein.first_number - 1) {
        let padded = "X".repeat(padding) + &protein.sequence;
        for line in padded.as_bytes().chunks(50) {
            writeln!(writer, "{}", text(line))?;
        }
    }
    let numbers: Vec<_> = (0..protein.len()).map(|i| format!("{} ", protein.number(i))).collect();
    let mut line = Vec::new();
    for (i, j) in ranked::pairs(scores) {
        line.clear();
        for field in [&numbers[i], &numbers[j], "0 8 "] {
            line.extend_from_slice(field.as_bytes());
        }
        ranked::push_decimal(&mut line, scores[[i, j]]);
        line.push(b'\n');
        writer.write_all(&line)?;
    }
    writeln!(writer, "END")
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::source::of;

    #[test]
    fn written_positions_are_the_users_and_index_the_sequence() {
        let scores = array![[0.0, 0.25, 0.5], [0.25, 0.0, f32::NAN], [0.5, f32::NAN, 0.0]];
        let mut bytes = Vec::new();
        write(&mut bytes, &Protein::new("a/3-5", "MKV"), scores.view()).unwrap();
        let contacts = read(of(bytes)).unwrap();
        assert_eq!(contacts.target.as_deref(), Some("a/3-5"));
        assert_eq!(contacts.sequence, "XXMKV");
        assert_eq!(contacts.pairs, [(3, 5, 0.5), (3, 4, 0.25)]);
    }

    #[test]
    fn only_the_first_model_is_read_in_any_layout() {
        let content =
            "PFRMAT RR\nMODEL 1\n1 9 0.5\n2 9 .25 .1 .1 .05 .75 0 0 0 0 0 0\nMODEL 2\n1 2 1";
        assert_eq!(read(of(content)).unwrap().pairs, [(1, 9, 0.5), (2, 9, 0.25)]);
    }

    #[test]
    fn a_pair_beyond_the_sequence_is_refused() {
        let error = read(of("MKV\n1 4 0 8 0.5\n")).unwrap_err();
        assert_eq!(error.to_string(), "line 2: the pair 1 4 lies outside the 3 residues");
    }
}
