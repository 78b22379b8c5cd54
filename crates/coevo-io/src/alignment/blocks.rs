//! From the alignments of one file to the one that was asked for.

use ndarray::{Axis, concatenate};

use super::rows::Rows;
use super::{Alignment, Format, Query, matching};
use crate::error::quote;
use crate::protein::split_range;
use crate::{Error, Result};

/// Finds the query among `blocks`, of which there is at least one.
pub fn select(mut blocks: Vec<Rows>, query: Query) -> Result<Alignment> {
    let (block, row) = match query {
        Query::First => return join_first_rows(blocks),
        Query::Named(name) => find_name(&blocks, name)?,
        Query::Of(protein) => matching::find_row(&blocks, protein),
    };
    let alignment = if row == 0 {
        let sequence = blocks[block].protein(0).sequence;
        blocks.retain(|rows| rows.protein(0).sequence == sequence);
        join_first_rows(blocks)?
    } else {
        blocks.swap_remove(block).focus(row)?
    };
    match query {
        Query::Of(protein) => matching::project(alignment, protein),
        _ => Ok(alignment),
    }
}

/// The block and the number of the first row that passes `test`.
pub fn find(blocks: &[Rows], test: impl Fn(&Rows, usize) -> bool) -> Option<(usize, usize)> {
    let in_block = |rows| (0..Rows::len(rows)).find(|&row| test(rows, row));
    blocks.iter().enumerate().find_map(|(block, rows)| Some((block, in_block(rows)?)))
}

fn find_name(blocks: &[Rows], name: &str) -> Result<(usize, usize)> {
    let is_short_for = |full: &str| {
        let bare = split_range(full).0;
        bare == name || bare.split('|').any(|part| part == name)
    };
    find(blocks, |rows, row| rows.names[row] == name)
        .or_else(|| find(blocks, |rows, row| is_short_for(&rows.names[row])))
        .or_else(|| {
            let row = name.parse::<usize>().ok()?.checked_sub(1)?;
            blocks[0].names.get(row)?.is_empty().then_some((0, row))
        })
        .ok_or_else(|| {
            let hint = match blocks[0].names[0].as_str() {
                "" => format!("its rows have no names, only the numbers 1 to {}", blocks[0].len()),
                first => format!("the first is {}", quote(first)),
            };
            Error::content(format!("no row is named {}; {hint}", quote(name)))
        })
}

fn join_first_rows(blocks: Vec<Rows>) -> Result<Alignment> {
    join(blocks.into_iter().map(|rows| rows.focus(0)).collect::<Result<_>>()?)
}

/// See [`Alignment::join`].
pub fn join(mut parts: Vec<Alignment>) -> Result<Alignment> {
    let first = parts.first().ok_or_else(|| Error::content("there is no alignment"))?;
    let same_query = |part: &Alignment| {
        part.query.sequence == first.query.sequence && part.columns == first.columns
    };
    let pairs_up = |part: &Alignment| {
        part.format != Format::Stockholm && part.rows.nrows() == first.rows.nrows()
    };
    let axis = match parts.len() {
        1 => return Ok(parts.remove(0)),
        _ if parts.iter().all(same_query) => Axis(0),
        _ if parts.iter().all(pairs_up) => Axis(1),
        count => {
            let names: Vec<_> = parts.iter().take(5).map(|part| quote(&part.query.id)).collect();
            return Err(Error::content(format!(
                "it holds {count} alignments of different sequences ({}); name the query",
                names.join(", ")
            )));
        }
    };
    let views: Vec<_> = parts.iter().map(|part| part.rows.view()).collect();
    let rows = concatenate(axis, &views).expect("the other axis is equally long");
    let mut joined = Alignment { rows: rows.as_standard_layout().into_owned(), ..parts.remove(0) };
    if axis == Axis(0) {
        joined.names.extend(parts.into_iter().flat_map(|part| part.names));
        return Ok(joined);
    }
    joined.chain_lengths = vec![joined.query.len()];
    for part in parts {
        joined.columns.extend(part.columns.iter().map(|index| index + joined.query.len()));
        joined.query.sequence += &part.query.sequence;
        joined.match_columns += part.match_columns;
        joined.chain_lengths.push(part.query.len());
    }
    Ok(joined)
}
