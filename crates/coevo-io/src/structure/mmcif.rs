//! PDBx/mmCIF, <https://mmcif.wwpdb.org>: the loops of atoms and of deposited sequences.

use super::builder::{Builder, Fields};
use crate::{Result, Source};

const ATOMS: &[u8] = b"_atom_site.";
const SEQUENCES: &[u8] = b"_pdbx_poly_seq_scheme.";

/// A `loop_`: its tags, and the values of the row being read.
#[derive(Default)]
struct Loop {
    tags: Vec<Vec<u8>>,
    row: Vec<Vec<u8>>,
    has_values: bool,
}

impl Loop {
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

#[derive(Default)]
struct Reader {
    builder: Builder,
    /// The loop being read, if it may be one that we need.
    current: Option<Loop>,
    first_model: Option<Vec<u8>>,
    /// The chain and place of the last deposited residue.
    last_deposited: [Vec<u8>; 2],
}

pub fn read(mut source: Source) -> Result<Builder> {
    let mut reader = Reader::default();
    while source.advance()? {
        if source.line().starts_with(b";") {
            while source.advance()? && !source.line().starts_with(b";") {}
            reader.value(b"?", &source)?;
            continue;
        }
        for (token, quoted) in tokens(source.line()) {
            match (token, &mut reader.current) {
                _ if quoted => reader.value(token, &source)?,
                ([b'_', ..], Some(open)) if !open.has_values => {
                    open.tags.push(token.to_ascii_lowercase())
                }
                (b"loop_", _) => {
                    reader.end_loop(&source)?;
                    reader.current = Some(Loop::default());
                }
                ([b'_', ..], _) => reader.end_loop(&source)?,
                ([b'd', b'a', b't', b'a', b'_', ..], _) if reader.first_model.is_some() => {
                    return Ok(reader.builder);
                }
                _ => reader.value(token, &source)?,
            }
        }
    }
    reader.end_loop(&source)?;
    Ok(reader.builder)
}

impl Reader {
    fn end_loop(&mut self, source: &Source) -> Result<()> {
        match self.current.take() {
            Some(open) if !open.row.is_empty() => {
                Err(source.error("a table ends within a row: is the file cut short?"))
            }
            _ => Ok(()),
        }
    }

    fn value(&mut self, value: &[u8], source: &Source) -> Result<()> {
        self.current.take_if(|open| !open.is(ATOMS) && !open.is(SEQUENCES));
        let Some(open) = &mut self.current else { return Ok(()) };
        open.has_values = true;
        open.row.push(value.to_vec());
        if open.row.len() < open.tags.len() {
            return Ok(());
        }
        if open.is(SEQUENCES) {
            let place =
                [&["pdb_strand_id", "asym_id"][..], &["seq_id"]].map(|i| open.get(i).to_vec());
            if place != self.last_deposited {
                self.builder.add_deposited(&place[0], open.get(&["mon_id"]));
                self.last_deposited = place;
            }
        } else {
            let model = open.get(&["pdbx_pdb_model_num"]);
            if self.first_model.get_or_insert_with(|| model.to_vec()) == model {
                self.builder.add_atom(&atom_fields(open), source)?;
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
    }
}

/// The tokens of a line, each with whether it was quoted. A quote closes only before white space.
fn tokens(mut line: &[u8]) -> impl Iterator<Item = (&[u8], bool)> {
    std::iter::from_fn(move || {
        line = line.trim_ascii_start();
        let quote = match *line.first()? {
            b'#' => return None,
            first => b"'\"".contains(&first).then_some(first),
        };
        let is_space = |at: usize| line.get(at).is_none_or(u8::is_ascii_whitespace);
        let ends =
            |&at: &usize| quote.map_or(is_space(at), |quote| line[at] == quote && is_space(at + 1));
        let end = (1..line.len()).find(ends).unwrap_or(line.len());
        let token = &line[usize::from(quote.is_some())..end];
        line = line.get(end + 1..).unwrap_or_default();
        Some((token, quote.is_some()))
    })
}
