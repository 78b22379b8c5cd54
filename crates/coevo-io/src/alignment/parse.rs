//! The grammar of each format.

use std::collections::HashMap;

use super::Format;
use super::rows::{Rows, append};
use crate::fasta::{self, Record};
use crate::source::text;
use crate::{Error, Kind, Result, Source};

/// HH-suite's records that describe the alignment and are no part of it.
const ANNOTATIONS: [&str; 7] =
    ["ss_dssp", "ss_pred", "ss_conf", "sa_dssp", "sa_pred", "sa_conf", "aa_pred"];

/// Reads every alignment of a stream. There is at least one, and none is empty or ragged.
pub fn read(source: Source) -> Result<Vec<Rows>> {
    let mut blocks = match source.kind() {
        Kind::Fasta => read_fasta(source)?,
        Kind::Stockholm => read_stockholm(source)?,
        Kind::Clustal => vec![read_clustal(source)?],
        Kind::Plain => vec![read_psicov(source)?],
        other => return Err(other.is_not("an alignment")),
    };
    blocks.retain(|rows| rows.len() > 0);
    if blocks.is_empty() {
        return Err(Error::content("it holds no sequences"));
    }
    blocks.iter_mut().try_for_each(Rows::settle)?;
    Ok(blocks)
}

fn read_fasta(source: Source) -> Result<Vec<Rows>> {
    let (mut reader, mut record) = (fasta::Reader::new(source), Record::default());
    let (mut blocks, mut rows) = (Vec::new(), Rows::new(Format::Fasta));
    while reader.read(&mut record)? {
        if record.after_nul {
            blocks.push(std::mem::replace(&mut rows, Rows::new(Format::Fasta)));
        }
        if !ANNOTATIONS.contains(&record.id()) {
            rows.push(record.id(), record.line, record.lines())?;
        }
    }
    rows.chain_lengths = reader.first_comment().and_then(parse_chain_lengths).unwrap_or_default();
    blocks.push(rows);
    Ok(blocks)
}

/// The chains' lengths in ColabFold's first line, `#139,126<tab>2,3`. Their copy numbers follow.
fn parse_chain_lengths(comment: &str) -> Option<Vec<usize>> {
    let lengths = comment.split_whitespace().next()?.split(',');
    lengths
        .map(|length| length.parse::<u32>().ok().filter(|&n| n > 0).map(|n| n as usize))
        .collect()
}

fn read_psicov(mut source: Source) -> Result<Rows> {
    let mut rows = Rows::new(Format::Psicov);
    while source.advance_to_text()? {
        let (line, number) = (source.trimmed(), source.line_number());
        if line.starts_with(b">") {
            return Err(source.error("text comes before this first `>` header; remove or name it"));
        }
        if !line.starts_with(b"#") {
            rows.push("", number, [(number, line)])?;
        }
    }
    Ok(rows)
}

/// Rows whose pieces are spread over blocks of lines, each line starting with the row's name.
#[derive(Default)]
struct Interleaved {
    /// Each row's name, first line and letters so far.
    rows: Vec<(String, u64, Vec<u8>)>,
    /// The rows of each name, and how many of them the current block has had. Clustal cuts names
    /// short, so two rows may share one.
    by_name: HashMap<Vec<u8>, (Vec<usize>, usize)>,
}

impl Interleaved {
    fn add(&mut self, name: &[u8], piece: &[u8], line: u64) -> Result<()> {
        let (rows, seen) = self.by_name.entry(name.to_vec()).or_default();
        if *seen == rows.len() {
            rows.push(self.rows.len());
            self.rows.push((text(name), line, Vec::new()));
        }
        *seen += 1;
        append(&mut self.rows[rows[*seen - 1]].2, piece, line)
    }

    fn end_block(&mut self) {
        self.by_name.values_mut().for_each(|(_, seen)| *seen = 0);
    }

    fn finish(self, format: Format) -> Result<Rows> {
        let mut rows = Rows::new(format);
        for (name, line, letters) in self.rows {
            rows.push(&name, line, [(line, &letters[..])])?;
        }
        Ok(rows)
    }
}

fn read_stockholm(mut source: Source) -> Result<Vec<Rows>> {
    let (mut blocks, mut pieces, mut match_columns) = (Vec::new(), Interleaved::default(), None);
    while source.advance_to_text()? {
        match source.words().take(3).collect::<Vec<_>>()[..] {
            [b"//"] => {
                let mut rows = std::mem::take(&mut pieces).finish(Format::Stockholm)?;
                rows.match_columns = match_columns.take();
                blocks.push(rows);
            }
            [b"#=GC", b"RF", states] => {
                *match_columns.get_or_insert(0) +=
                    states.iter().filter(|state| !b".-_~".contains(state)).count();
            }
            [[b'#', ..], ..] => {}
            [name, piece] => {
                // Names are unique here, so a name seen before continues its row.
                if let Some((_, seen)) = pieces.by_name.get_mut(name) {
                    *seen = 0;
                }
                pieces.add(name, piece, source.line_number())?;
            }
            _ => return Err(source.error("expected a name and a row of the alignment")),
        }
    }
    if !pieces.rows.is_empty() {
        return Err(source.error("the alignment does not end with `//`: is the file cut short?"));
    }
    Ok(blocks)
}

fn read_clustal(mut source: Source) -> Result<Rows> {
    let mut pieces = Interleaved::default();
    // The program's banner, and any comments above it.
    while source.advance_to_text()? && source.trimmed().starts_with(b"#") {}
    let mut in_block = false;
    while source.advance()? {
        let is_conservation = source.line().iter().all(|mark| b" \t*:.".contains(mark));
        match source.words().take(4).collect::<Vec<_>>()[..] {
            _ if is_conservation && in_block => pieces.end_block(),
            _ if is_conservation => {}
            [[b'#', ..], ..] => {}
            [name, piece] => pieces.add(name, piece, source.line_number())?,
            [name, piece, count] if count.iter().all(u8::is_ascii_digit) => {
                pieces.add(name, piece, source.line_number())?;
            }
            _ => return Err(source.error("expected a name and a row of the alignment")),
        }
        in_block = !is_conservation;
    }
    pieces.finish(Format::Clustal)
}
