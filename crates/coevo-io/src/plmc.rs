//! plmc's list of couplings, which EVcouplings also keeps: `i A j B 0 score`, without a header.

use crate::source::{parse, words};
use crate::{Result, Source};

/// One line of the list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coupling {
    /// Both positions, each with its residue if plmc had a focus sequence.
    pub residues: [(i64, Option<u8>); 2],
    /// The corrected norm of the pair's couplings.
    pub score: f32,
}

/// Reads every line.
pub fn read(mut source: Source) -> Result<Vec<Coupling>> {
    let mut couplings = Vec::new();
    while source.advance_to_text()? {
        if !source.trimmed().starts_with(b"#") {
            let coupling = parse_line(source.line());
            couplings.push(coupling.ok_or_else(|| source.error("expected `i A j B 0 score`"))?);
        }
    }
    Ok(couplings)
}

pub(crate) fn parse_line(line: &[u8]) -> Option<Coupling> {
    let residue = |position, letter: u8| {
        let known = letter.is_ascii_alphabetic().then(|| letter.to_ascii_uppercase());
        let position = parse::<i32>(position).filter(|_| known.is_some() || letter == b'-')?;
        Some((position.into(), known))
    };
    let [i, &[a], j, &[b], _, score] = words(line).take(7).collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(Coupling { residues: [residue(i, a)?, residue(j, b)?], score: parse(score)? })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;
    use crate::source::of;

    #[test]
    fn lists_with_and_without_a_focus_are_read() {
        let source = of("24 H 31 k 0 -0.25\n1 - 2 - 0 1.5\n");
        assert_eq!(source.kind(), Kind::Plmc);
        let expected =
            [([(24, Some(b'H')), (31, Some(b'K'))], -0.25), ([(1, None), (2, None)], 1.5)];
        let expected = expected.map(|(residues, score)| Coupling { residues, score });
        assert_eq!(read(source).unwrap(), expected);
        let error = read(of("1 - 2 - 0 1.5\n1 - 3\n")).unwrap_err();
        assert_eq!(error.to_string(), "line 2: expected `i A j B 0 score`");
    }
}
