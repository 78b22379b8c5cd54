//! The alignment, as the differences between each row and a similar one.
//!
//! A row's logits are a sum of one line of couplings for each column. Starting from the logits of
//! a near row, or of the consensus, only the columns that differ need to be visited. The gradient
//! is the same sum, transposed.

use std::iter::zip;

use rayon::prelude::*;

use super::layout::Layout;
use super::line::LANES;
use super::sparse::{SignedMatrix, Term};
use crate::{Alignment, Gaps};

/// The most rows in a batch. Their logits stay in the second-level cache.
pub const BATCH: usize = 2048;
/// Rows that go through the softmax together. A batch is padded to a multiple with empty rows.
pub const GROUP: usize = 16;
/// The state of a cell that is not predicted.
pub const MISSING: u8 = u8::MAX;

/// Rows that are evaluated together.
pub struct Batch {
    /// Each row that starts from another and that other, which is earlier. In the order of the rows.
    pub links: Vec<(u32, u32)>,
    /// Takes lines of couplings, relative to the consensus, to what each row adds to its start.
    pub forward: SignedMatrix,
    /// The transpose of `forward`.
    pub backward: SignedMatrix,
    pub weights: Vec<[f32; GROUP]>,
    /// Site after site, the state of every row.
    pub states: Vec<[u8; GROUP]>,
}

/// How cells become lines of couplings.
pub struct Encoding<'a> {
    pub layout: Layout,
    pub gaps: Gaps,
    /// The commonest state of each site.
    pub consensus: &'a [usize],
}

impl Encoding<'_> {
    /// Cuts the alignment into batches, keeping relatives together.
    pub fn batches(
        &self,
        alignment: &Alignment,
        weights: &[f64],
        nearest: &[Option<usize>],
    ) -> Vec<Batch> {
        let order = depth_first(nearest);
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, &row)| ranks[row] = rank);
        let size = order.len().div_ceil(order.len().div_ceil(BATCH)).next_multiple_of(GROUP);
        let batches = order.par_chunks(size).enumerate().map(|(at, rows)| {
            let parent = |&row: &usize| ranks[nearest[row]?].checked_sub(at * size);
            self.batch(alignment, weights, rows, rows.iter().map(parent))
        });
        batches.collect()
    }

    fn batch(
        &self,
        alignment: &Alignment,
        weights: &[f64],
        rows: &[usize],
        parents: impl Iterator<Item = Option<usize>>,
    ) -> Batch {
        let Self { layout, gaps, consensus } = *self;
        let consensus_codes: Vec<u8> =
            consensus.iter().map(|&state| state as u8 + gaps.first_state()).collect();
        let first_lines: Vec<usize> = (0..layout.sites)
            .map(|site| layout.place(site))
            .map(|(tile, lane)| tile * LANES + lane)
            .collect();

        let (mut links, mut terms) = (Vec::new(), Vec::new());
        for (to, (&row, parent)) in zip(0.., zip(rows, parents)) {
            let row = alignment.row(row);
            let cost = |start: &[u8]| cost(row, start, &consensus_codes);
            let parent =
                parent.filter(|&at| cost(alignment.row(rows[at])) < cost(&consensus_codes));
            links.extend(parent.map(|parent| (to, parent as u32)));
            let start = parent.map_or(&consensus_codes[..], |at| alignment.row(rows[at]));
            for site in (0..layout.sites).filter(|&site| row[site] != start[site]) {
                for (code, is_negative) in [(row[site], false), (start[site], true)] {
                    if code != consensus_codes[site] {
                        // The consensus needs no line, so an ignored gap takes its place.
                        let line = first_lines[site] + gaps.state(code).unwrap_or(consensus[site]);
                        terms.push(Term { to, from: line as u32, is_negative });
                    }
                }
            }
        }

        let groups = rows.len().div_ceil(GROUP);
        let mut states = vec![[MISSING; GROUP]; layout.sites * groups];
        let mut row_weights = vec![[0.0; GROUP]; groups];
        for (at, &row) in rows.iter().enumerate() {
            row_weights[at / GROUP][at % GROUP] = weights[row] as f32;
            for (states, &code) in zip(states.chunks_exact_mut(groups), alignment.row(row)) {
                states[at / GROUP][at % GROUP] = gaps.state(code).map_or(MISSING, |at| at as u8);
            }
        }
        let (lines, terms) = (layout.tiles() * LANES, terms.iter().copied());
        let (forward, backward) = rayon::join(
            || SignedMatrix::new(rows.len(), lines, terms.clone()),
            || SignedMatrix::new(lines, rows.len(), terms.clone().map(Term::transposed)),
        );
        Batch { links, forward, backward, weights: row_weights, states }
    }
}

/// How many lines it takes to get from `start` to `row`.
fn cost(row: &[u8], start: &[u8], consensus: &[u8]) -> u32 {
    let lines = |((a, b), usual)| u8::from(a != b) * (u8::from(a != usual) + u8::from(b != usual));
    zip(zip(row, start), consensus).map(lines).map(u32::from).sum()
}

/// The nodes of a forest in depth-first order, given that parents come before their children.
fn depth_first(parents: &[Option<usize>]) -> Vec<usize> {
    let mut sizes = vec![1; parents.len()];
    for (node, parent) in parents.iter().enumerate().rev() {
        parent.inspect(|&parent| sizes[parent] += sizes[node]);
    }
    // `next[node]` is the rank of the node's next child.
    let (mut order, mut next, mut next_root) = (vec![0; parents.len()], sizes.clone(), 0);
    for (node, parent) in parents.iter().enumerate() {
        let free = parent.map_or(&mut next_root, |parent| &mut next[parent]);
        let rank = *free;
        *free += sizes[node];
        (order[rank], next[node]) = (node, rank + 1);
    }
    order
}
