//! The PDB format, version 3.3: <https://www.wwpdb.org/documentation/file-format>.

use super::atoms::{Fields, Sink, Span};
use crate::source::words;
use crate::{Result, Source};

pub fn read<S: Sink>(mut source: Source, sink: &mut S) -> Result<()> {
    let mut has_atoms = false;
    while source.advance()? {
        let line = source.line();
        // Columns count from 1 and include both ends, as in the specification.
        let columns = |first: usize, last: usize| {
            line.get(first - 1..last.min(line.len())).unwrap_or_default().trim_ascii()
        };
        match columns(1, 6) {
            _ if is_shifted(line) => {
                return Err(source.error("the record does not start in the first column"));
            }
            b"SEQRES" => {
                words(columns(20, 70)).for_each(|name| sink.add_deposited(columns(12, 12), name));
            }
            // Serial numbers above 99,999 run into the record's name.
            record @ (b"HETATM" | [b'A', b'T', b'O', b'M', ..]) => {
                if line.len() < 54 {
                    return Err(source.error("the atom's coordinates are cut short"));
                }
                let fields = Fields {
                    is_hetero: record == b"HETATM",
                    name: columns(13, 16),
                    alternative: columns(17, 17),
                    residue: columns(18, 20),
                    chain: columns(22, 22),
                    number: columns(23, 26),
                    insertion: columns(27, 27),
                    position: [columns(31, 38), columns(39, 46), columns(47, 54)],
                    occupancy: columns(55, 60),
                    element: columns(77, 78),
                    b_factor: Span { line: source.line_number(), bytes: 60..66 },
                };
                sink.add_atom(&fields, &source)?;
                has_atoms = true;
            }
            b"ENDMDL" | b"MODEL" if has_atoms && !S::ALL_MODELS => break,
            _ => {}
        }
    }
    Ok(())
}

/// Whether spaces or a terminal's colour codes have pushed a record that we need out of its columns.
fn is_shifted(line: &[u8]) -> bool {
    let is_needed = |name: &[u8]| matches!(name, b"ATOM  " | b"HETATM" | b"SEQRES");
    matches!(line, [b' ' | b'\t' | 0x1b, ..]) && line.windows(6).take(16).any(is_needed)
}
