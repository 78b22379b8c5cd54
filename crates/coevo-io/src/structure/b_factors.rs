//! A copy of a structure's file with other numbers as its B-factors, which viewers colour by.

use std::io::Cursor;
use std::sync::Arc;

use super::atoms::{self, Fields, Sink, Span};
use crate::source::{parse, text};
use crate::{Result, Source};

/// A PDB or mmCIF file in which each atom, of every model, has `value(chain, number, insertion)`
/// of its residue as its B-factor, with two decimals. All else is as it was, but for line endings.
pub fn with_b_factors(
    file: &Arc<[u8]>,
    value: impl Fn(&str, i32, Option<char>) -> f32,
) -> Result<Vec<u8>> {
    let open = || Source::new(Cursor::new(Arc::clone(file)));
    let mut edits = Edits { value, list: Vec::new() };
    atoms::read(open()?, &mut edits)?;

    let (mut source, mut edits) = (open()?, edits.list.into_iter().peekable());
    let mut copy = Vec::with_capacity(file.len());
    while source.advance()? {
        let (line, mut done) = (source.line(), 0);
        while let Some((span, new)) = edits.next_if(|(span, _)| span.line == source.line_number()) {
            // A PDB line may end before its B-factor.
            let before = (done..span.bytes.start).map(|at| line.get(at).unwrap_or(&b' '));
            copy.extend(before.chain(new.as_bytes()));
            done = span.bytes.end;
        }
        copy.extend(line.iter().skip(done).chain(b"\n"));
    }
    Ok(copy)
}

/// What to put where, in the file's order.
struct Edits<F> {
    value: F,
    list: Vec<(Span, String)>,
}

impl<F: Fn(&str, i32, Option<char>) -> f32> Sink for Edits<F> {
    const ALL_MODELS: bool = true;

    fn add_atom(&mut self, fields: &Fields, _: &Source) -> Result<()> {
        let insertion = fields.insertion.first().map(|&code| char::from(code));
        let of_residue = |number| (self.value)(&text(fields.chain), number, insertion);
        let value = parse(fields.number).map_or(0.0, of_residue);
        let new = match fields.b_factor.bytes.len() {
            0 => format!(" {value:.2}"),
            width => format!("{value:width$.2}"),
        };
        self.list.push((fields.b_factor.clone(), new));
        Ok(())
    }

    fn lacks_b_factors(&mut self, after_tags: Span) {
        self.list.push((after_tags, "\n_atom_site.B_iso_or_equiv".into()));
    }
}
