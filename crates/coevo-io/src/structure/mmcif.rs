//! PDBx/mmCIF, <https://mmcif.wwpdb.org>: the loops of atoms and of deposited sequences.

use std::ops::Range;

use super::atoms::{Fields, Sink, Span};
use crate::{Result, Source};

const ATOMS: &[u8] = b"_atom_site.";
const SEQUENCES: &[u8] = b"_pdbx_poly_seq_scheme.";
const B_FACTOR: &[u8] = b"_atom_site.b_iso_or_equiv";

/// A `loop_`: its tags, and the values of the row being read.
#[derive(Default)]
struct Loop {
    tags: Vec<Vec<u8>>,
    row: Vec<Vec<u8>>,
    has_values: bool,
    /// Which of the tags is that of the B-factors.
    b_column: Option<usize>,
    /// Where the row's B-factor is. Without such a column, the end of the last tag or value.
    b_factor: Span,
}

impl Loop {
    fn add_tag(&mut self, tag: &[u8], span: Span) {
        self.b_column =
            self.b_column.or(tag.eq_ignore_ascii_case(B_FACTOR).then_some(self.tags.len()));
        self.tags.push(tag.to_ascii_lowercase());
        self.b_factor = span.end();
    }

    fn add_value(&mut self, value: &[u8], span: Span) {
        match self.b_column {
            Some(column) if column == self.row.len() => self.b_factor = span,
            Some(_) => {}
            None => self.b_factor = span.end(),
        }
        self.has_values = true;
        self.row.push(value.to_vec());
    }

    fn is(&self, category: &[u8]) -> bool {
        self.tags.first().is_some_and(|tag| tag.starts_with(category))
    }

    /// The current row's value under the first of `items` that has one, or else nothing.
    fn get(&self, items: &[&str]) -> &[u8] {
        let value = |item: &&str| {
            let is_item = |tag: &Vec<u8>| {
                tag.strip_suffix(item.as_bytes()).is_some_and(|rest| rest.ends_with(b"."))
            };
            let value = &self.row[self.tags.iter().position(is_item)?][..];
            (!matches!(value, b"." | b"?")).then_some(value)
        };
        items.iter().find_map(value).unwrap_or_default()
    }
}

struct Reader<'a, S> {
    sink: &'a mut S,
    /// The loop being read, if it may be one that we need.
    current: Option<Loop>,
    first_model: Option<Vec<u8>>,
    /// The chain and place of the last deposited residue.
    last_deposited: [Vec<u8>; 2],
}

pub fn read(mut source: Source, sink: &mut impl Sink) -> Result<()> {
    let mut reader =
        Reader { sink, current: None, first_model: None, last_deposited: Default::default() };
    while source.advance()? {
        if source.line().starts_with(b";") {
            while source.advance()? && !source.line().starts_with(b";") {}
            reader.value(b"?", Span { line: source.line_number(), bytes: 0..1 }, &source)?;
            continue;
        }
        for (token, bytes) in tokens(source.line()) {
            let is_quoted = token.len() < bytes.len();
            let span = Span { line: source.line_number(), bytes };
            match (token, &mut reader.current) {
                _ if is_quoted => reader.value(token, span, &source)?,
                ([b'_', ..], Some(open)) if !open.has_values => open.add_tag(token, span),
                (b"loop_", _) => {
                    reader.end_loop(&source)?;
                    reader.current = Some(Loop::default());
                }
                ([b'_', ..], _) => reader.end_loop(&source)?,
                ([b'd', b'a', b't', b'a', b'_', ..], _) if reader.first_model.is_some() => {
                    return Ok(());
                }
                _ => reader.value(token, span, &source)?,
            }
        }
    }
    reader.end_loop(&source)
}

impl<S: Sink> Reader<'_, S> {
    fn end_loop(&mut self, source: &Source) -> Result<()> {
        match self.current.take() {
            Some(open) if !open.row.is_empty() => {
                Err(source.error("a table ends within a row: is the file cut short?"))
            }
            _ => Ok(()),
        }
    }

    fn value(&mut self, value: &[u8], span: Span, source: &Source) -> Result<()> {
        self.current.take_if(|open| !open.is(ATOMS) && !open.is(SEQUENCES));
        let Some(open) = &mut self.current else { return Ok(()) };
        if !open.has_values && open.is(ATOMS) && open.b_column.is_none() {
            self.sink.lacks_b_factors(open.b_factor.clone());
        }
        open.add_value(value, span);
        if open.row.len() < open.tags.len() {
            return Ok(());
        }
        if open.is(SEQUENCES) {
            let place =
                [&["pdb_strand_id", "asym_id"][..], &["seq_id"]].map(|i| open.get(i).to_vec());
            if place != self.last_deposited {
                self.sink.add_deposited(&place[0], open.get(&["mon_id"]));
                self.last_deposited = place;
            }
        } else {
            let model = open.get(&["pdbx_pdb_model_num"]);
            if self.first_model.get_or_insert_with(|| model.to_vec()) == model || S::ALL_MODELS {
                self.sink.add_atom(&atom_fields(open), source)?;
            }
        }
        open.row.clear();
        Ok(())
    }
}

/// The author's chains and numbers come first: they are those of the PDB format and of papers.
fn atom_fields(row: &Loop) -> Fields<'_> {
    Fields {
        is_hetero: row.get(&["group_pdb"]) == b"HETATM",
        chain: row.get(&["auth_asym_id", "label_asym_id"]),
        residue: row.get(&["label_comp_id", "auth_comp_id"]),
        number: row.get(&["auth_seq_id", "label_seq_id"]),
        insertion: row.get(&["pdbx_pdb_ins_code"]),
        alternative: row.get(&["label_alt_id"]),
        name: row.get(&["label_atom_id", "auth_atom_id"]),
        element: row.get(&["type_symbol"]),
        position: ["cartn_x", "cartn_y", "cartn_z"].map(|axis| row.get(&[axis])),
        occupancy: row.get(&["occupancy"]),
        b_factor: row.b_factor.clone(),
    }
}

/// The tokens of a line, each with the bytes that it and its quotes take. A quote closes only
/// before white space.
fn tokens(line: &[u8]) -> impl Iterator<Item = (&[u8], Range<usize>)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let is_space = |at: usize| line.get(at).is_none_or(u8::is_ascii_whitespace);
        let start = (next..line.len()).find(|&at| !is_space(at)).filter(|&at| line[at] != b'#')?;
        let quote = b"'\"".contains(&line[start]).then_some(line[start]);
        let ends =
            |&at: &usize| quote.map_or(is_space(at), |quote| line[at] == quote && is_space(at + 1));
        let end = (start + 1..line.len()).find(ends).unwrap_or(line.len());
        let quotes = usize::from(quote.is_some());
        next = line.len().min(end + quotes);
        Some((&line[start + quotes..end], start..next))
    })
}
