//! The objective and its gradient, for the sites of one tile.
//!
//! A tile's conditionals need one *strip* of the coupling matrix: a line for every state of every
//! site. The strip is unpacked, run against all rows, and its gradient added to the shared vector.
//! Every block gets exactly two such terms, so the order in which threads arrive changes nothing.

use std::iter::zip;
use std::sync::{Mutex, PoisonError};

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::batch::{Batch, GROUP};
use super::buffer::Buffer;
use super::line::{Block, LANES, Line, Wide, transpose_block};
use super::softmax::residuals;
use super::sparse::{Rounded, add_product};
use super::variables::Variables;
use crate::Result;
use crate::objective::{GROUP_SMOOTHING, Terms};

/// A block of the gradient, and whether it has had the first of its two terms.
pub type SharedBlock<'a> = Mutex<(&'a mut Block, bool)>;

/// One thread's working memory.
pub struct Scratch {
    lines: Buffer<Line>,
    rounded: Option<Box<Rounded>>,
}

impl Scratch {
    pub fn new(tiles: usize, batches: &[Batch], is_rough: bool) -> Result<Self> {
        let lines = Buffer::zeroed(2 * tiles * LANES + batches[0].weights.len() * GROUP)?;
        let rounded = is_rough.then(bytemuck::zeroed_box);
        Ok(Self { lines, rounded })
    }
}

/// A tile's part of an [`Evaluation`](crate::engine::Evaluation).
pub struct Report {
    pub terms: Terms,
    pub fields: Line,
    pub curvatures: Line,
    pub field_gradient: Line,
}

/// One tile's share of an evaluation.
pub struct Tile<'a> {
    pub variables: &'a Variables<'a>,
    pub batches: &'a [Batch],
    pub point: &'a [Block],
    pub centred: Line,
    pub index: usize,
}

/// Evaluates the tile's conditionals, and adds their terms to the couplings' gradient.
#[simd]
pub fn evaluate<S: Simd>(
    simd: S,
    tile: &Tile,
    scratch: &mut Scratch,
    shared: &[SharedBlock],
) -> Report {
    let Variables { layout, objective, .. } = *tile.variables;
    let (strip, rest) = scratch.lines.split_at_mut(layout.tiles() * LANES);
    let (sums, logits) = rest.split_at_mut(layout.tiles() * LANES);
    let mut terms = Terms::default();

    let (fields, bias) = unpack(simd, tile, strip.as_chunks_mut().0, &mut terms);
    let (mut total, mut sizes) = (Wide::splat(simd, 0.0), Wide::splat(simd, 0.0));
    for batch in tile.batches {
        let logits = &mut logits[..batch.weights.len() * GROUP];
        logits.fill(Line::ZERO);
        add_product(simd, &batch.forward, strip, scratch.rounded.as_deref_mut(), logits);
        for &(row, start) in &batch.links {
            let start = logits[start as usize].load(simd);
            logits[row as usize].add(start);
        }
        terms.loss += residuals(simd, layout, tile.index, batch, &bias, logits);
        for residual in logits.iter() {
            (total, sizes) = (total + residual.load(simd), sizes + residual.load(simd).abs());
        }
        for &(row, start) in batch.links.iter().rev() {
            let residual = logits[row as usize].load(simd);
            logits[start as usize].add(residual);
        }
        add_product(simd, &batch.backward, logits, scratch.rounded.as_deref_mut(), sums);
    }

    let mut gradient = Line::ZERO;
    gradient.store(fields.load(simd) * Wide::splat(simd, 2.0 * objective.penalties.fields as f32));
    for (_, lanes) in layout.sites_of(tile.index) {
        objective.field_gauge.pull_back(&mut gradient.0[lanes]);
    }
    gradient.add(total);
    let mut curvatures = Line::ZERO;
    curvatures.store(sizes * Wide::splat(simd, 0.5));

    let blocks = zip(strip.as_chunks().0, sums.as_chunks_mut().0);
    for (other, (couplings, sums)) in blocks.enumerate() {
        terms.group += finish(simd, tile, other, couplings, sums, total, gradient.load(simd));
        share(simd, tile, other, sums, &shared[layout.block(tile.index, other)]);
        sums.fill(Line::ZERO);
    }
    Report { terms, fields, curvatures, field_gradient: gradient }
}

/// Fills the strip with couplings relative to each site's consensus, whose own line becomes what a
/// missing cell adds. Returns the tile's fields, and the logits of the consensus sequence.
#[simd]
fn unpack<S: Simd>(simd: S, tile: &Tile, strip: &mut [Block], terms: &mut Terms) -> (Line, Line) {
    let Variables { layout, objective, consensus, means, .. } = tile.variables;
    let zero = Wide::splat(simd, 0.0);
    let (mut at_mean, mut at_consensus) = (zero, zero);
    for (other, block) in strip.iter_mut().enumerate() {
        let stored = &tile.point[layout.block(tile.index, other)];
        if other < tile.index {
            tile.variables.scale(simd, (other, tile.index), stored, block);
        } else {
            let mut scaled = [Line::ZERO; LANES];
            tile.variables.scale(simd, (tile.index, other), stored, &mut scaled);
            transpose_block(simd, &scaled, block);
            if other == tile.index {
                add_block(simd, &scaled, block);
            }
        }

        let mut squares = zero;
        for (site, lanes) in layout.sites_of(other) {
            let lines = &mut block[lanes.clone()];
            let usual = lines[consensus[site]].load(simd);
            let mut mean = zero;
            for (line, &share) in zip(lines.iter_mut(), &means[other].0[lanes]) {
                let coupling = line.load(simd);
                squares = coupling.mul_add(coupling, squares);
                mean = coupling.mul_add(Wide::splat(simd, share), mean);
                line.store(coupling - usual);
            }
            lines[consensus[site]].store(zero - usual);
            (at_mean, at_consensus) = (at_mean + mean, at_consensus + usual);
        }
        // Each pair is in two strips.
        terms.couplings += squares.sum() / 2.0;
    }

    let (mut fields, mut bias) = (Line::ZERO, Line::ZERO);
    fields.store(tile.centred.load(simd) - at_mean);
    for (_, lanes) in layout.sites_of(tile.index) {
        objective.field_gauge.fix(&mut fields.0[lanes]);
    }
    terms.fields = (fields.load(simd) * fields.load(simd)).sum();
    bias.store(fields.load(simd) + at_consensus);
    (fields, bias)
}

/// Turns one block of summed residuals into this tile's term of the gradient: undoes the shift to
/// the consensus, allows for the centring, and adds half of the penalties. `total` is the sum of all
/// residuals. Returns half of the block's group norms.
#[simd]
fn finish<S: Simd>(
    simd: S,
    tile: &Tile,
    other: usize,
    couplings: &Block,
    sums: &mut Block,
    total: Wide<S>,
    field_gradient: Wide<S>,
) -> f64 {
    let Variables { layout, objective, consensus, means, .. } = tile.variables;
    let mut norms = 0.0;
    for (site, lanes) in layout.sites_of(other) {
        let (sums, relative) = (&mut sums[lanes.clone()], &couplings[lanes.clone()]);
        let mut rest = total;
        for sum in sums.iter() {
            rest = rest - sum.load(simd);
        }
        sums[consensus[site]].store(rest);

        let mut strength = Line([objective.penalties.couplings as f32; LANES]);
        if objective.penalties.group > 0.0 {
            norms += add_group_penalty(simd, tile, site, relative, &mut strength);
        }
        let strength = strength.load(simd);
        for (state, (sum, &mean)) in zip(sums, &means[other].0[lanes]).enumerate() {
            let penalty = absolute(simd, relative, consensus[site], state) * strength;
            sum.add(field_gradient.mul_add(Wide::splat(simd, -mean), penalty));
        }
    }
    norms / 2.0
}

/// A state's couplings, from a site's lines as [`unpack`] left them.
#[inline(always)]
fn absolute<S: Simd>(simd: S, relative: &[Line], consensus: usize, state: usize) -> Wide<S> {
    let own = if state == consensus { &Line::ZERO } else { &relative[state] };
    own.load(simd) - relative[consensus].load(simd)
}

/// Adds the group penalty's pull on the pairs of `site` with the tile's sites to `strength`, and
/// returns the sum of their smoothed norms.
#[simd]
fn add_group_penalty<S: Simd>(
    simd: S,
    tile: &Tile,
    site: usize,
    relative: &[Line],
    strength: &mut Line,
) -> f64 {
    let Variables { layout, objective, consensus, .. } = tile.variables;
    let mut squares = Line::ZERO;
    for state in 0..layout.states {
        let coupling = absolute(simd, relative, consensus[site], state);
        squares.add(coupling * coupling);
    }
    let mut norms = 0.0;
    for (_, lanes) in layout.sites_of(tile.index).filter(|(own, _)| *own != site) {
        let norm = (squares.0[lanes.clone()].iter().sum::<f32>() + GROUP_SMOOTHING).sqrt();
        let pull = objective.penalties.group as f32 / (2.0 * norm);
        strength.0[lanes].iter_mut().for_each(|strength| *strength += pull);
        norms += f64::from(norm);
    }
    norms
}

/// Adds this tile's term to the gradient's block for tile `other`.
#[simd]
fn share<S: Simd>(simd: S, tile: &Tile, other: usize, term: &Block, shared: &SharedBlock) {
    let mut turned;
    let mut term = term;
    if other >= tile.index {
        turned = [Line::ZERO; LANES];
        transpose_block(simd, term, &mut turned);
        if other == tile.index {
            add_block(simd, term, &mut turned);
            tile.variables.layout.trim(other, &mut turned);
        }
        term = &turned;
    }
    let (block, has_first) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
    let tiles = (other.min(tile.index), other.max(tile.index));
    if std::mem::replace(has_first, true) {
        let mut scaled = [Line::ZERO; LANES];
        tile.variables.scale(simd, tiles, term, &mut scaled);
        add_block(simd, &scaled, block);
    } else {
        tile.variables.scale(simd, tiles, term, block);
    }
}

#[inline(always)]
fn add_block<S: Simd>(simd: S, term: &Block, sum: &mut Block) {
    for (term, sum) in zip(term, sum) {
        sum.add(term.load(simd));
    }
}
