//! Checking an alignment against the protein that it was given for.

use ndarray::Axis;

use super::rows::Rows;
use super::{Alignment, GAP, blocks};
use crate::error::quote;
use crate::protein::{same_residue, split_range};
use crate::{Error, Protein, Result};

/// The block and row that most likely stand for `protein`. [`project`] has the last word.
pub fn find_row(blocks: &[Rows], protein: &Protein) -> (usize, usize) {
    let name = split_range(&protein.id).0;
    let fits = |rows: &Rows, row| stated_shift(&rows.protein(row), protein).is_some();
    blocks::find(blocks, |rows, row| row == 0 && fits(rows, row))
        .or_else(|| {
            blocks::find(blocks, |rows, row| rows.protein(row).sequence == protein.sequence)
        })
        .or_else(|| {
            blocks::find(blocks, |rows, row| {
                split_range(&rows.names[row]).0 == name && fits(rows, row)
            })
        })
        .unwrap_or((0, 0))
}

fn agree(a: &[u8], b: &[u8]) -> bool {
    // Unknown residues may stand for anything, but are no evidence of a match.
    let identical = a.iter().zip(b).filter(|(a, b)| a == b).count();
    a.len() == b.len()
        && 2 * identical > a.len()
        && a.iter().zip(b).all(|(&a, &b)| same_residue(a, b))
}

/// What to add to an index in `query` to get the index in `protein`, if they are the same
/// sequence or the shorter one's `/start-end` places it within the longer.
fn stated_shift(query: &Protein, protein: &Protein) -> Option<isize> {
    if query.len() == protein.len() {
        return agree(query.residues(), protein.residues()).then_some(0);
    }
    let (part, whole, sign) =
        if query.len() < protein.len() { (query, protein, 1) } else { (protein, query, -1) };
    let start = whole.index(split_range(&part.id).1?)?;
    let stretch = whole.residues().get(start..start + part.len())?;
    agree(stretch, part.residues()).then_some(sign * start as isize)
}

/// As [`stated_shift`], if `protein` is one chain of a paired alignment.
fn chain_shift(alignment: &Alignment, protein: &Protein) -> Option<isize> {
    let mut end = 0;
    alignment.chain_lengths.iter().find_map(|&length| {
        end += length;
        let chain = &alignment.query.residues()[end - length..end];
        agree(chain, protein.residues()).then_some(-((end - length) as isize))
    })
}

/// Makes `protein` the query of `alignment`, or says how the two differ.
pub fn project(mut alignment: Alignment, protein: &Protein) -> Result<Alignment> {
    let shift =
        stated_shift(&alignment.query, protein).or_else(|| chain_shift(&alignment, protein));
    let (kept, columns): (Vec<usize>, Vec<usize>) = match shift {
        Some(shift) => (alignment.columns.iter().enumerate())
            .filter_map(|(column, index)| Some((column, index.checked_add_signed(shift)?)))
            .filter(|&(_, index)| index < protein.len())
            .unzip(),
        // The protein may be the query without its lower-case residues.
        None if agree(&alignment.rows.row(alignment.query_row).to_vec(), protein.residues()) => {
            (0..protein.len()).map(|column| (column, column)).unzip()
        }
        None => return Err(mismatch(&alignment.query, protein)),
    };
    if kept.is_empty() {
        return Err(Error::content(format!("it aligns no residue of {}", quote(&protein.id))));
    }
    if kept.len() < alignment.columns.len() {
        crop(&mut alignment, &kept);
    }
    if alignment.query.len() != protein.len() {
        alignment.chain_lengths.clear();
    }
    Ok(Alignment { query: protein.clone(), columns, ..alignment })
}

/// Keeps these columns, and the rows that have a residue in them.
fn crop(alignment: &mut Alignment, columns: &[usize]) {
    let rows = alignment.rows.select(Axis(1), columns);
    let filled: Vec<_> =
        (0..rows.nrows()).filter(|&row| rows.row(row).iter().any(|&cell| cell != GAP)).collect();
    alignment.rows = rows.select(Axis(0), &filled).as_standard_layout().into_owned();
    alignment.names = filled.iter().map(|&row| std::mem::take(&mut alignment.names[row])).collect();
    alignment.query_row = filled.partition_point(|&row| row < alignment.query_row);
}

fn mismatch(query: &Protein, protein: &Protein) -> Error {
    let mut pairs = query.residues().iter().zip(protein.residues());
    let place = pairs.position(|(&a, &b)| !same_residue(a, b)).map_or(String::new(), |at| {
        let (theirs, ours) = (query.residues()[at] as char, protein.residues()[at] as char);
        format!(", and {theirs} where the sequence has {ours}{}", protein.number(at))
    });
    Error::content(format!(
        "the alignment does not match sequence {} ({} residues): no row spells it; \
         the first has {} residues{place}",
        quote(&protein.id),
        protein.len(),
        query.len(),
    ))
}
