//! Where each parameter is kept.
//!
//! Sites are grouped into *tiles* of as many as fit their states into one [`Line`]. The couplings
//! are a symmetric matrix of [`Block`]s, one for each pair of tiles, of which one triangle is kept.
//! A vector of parameters is those blocks, then one line of fields for each tile.

use std::ops::Range;

use super::line::{Block, LANES, Line};

/// The shape of a vector of parameters.
#[derive(Clone, Copy)]
pub struct Layout {
    pub sites: usize,
    pub states: usize,
}

impl Layout {
    pub fn sites_per_tile(self) -> usize {
        LANES / self.states
    }

    pub fn tiles(self) -> usize {
        self.sites.div_ceil(self.sites_per_tile())
    }

    /// The sites of a tile, each with its lanes.
    pub fn sites_of(self, tile: usize) -> impl Iterator<Item = (usize, Range<usize>)> + Clone {
        let lanes = (0..self.sites_per_tile()).map(move |at| at * self.states);
        (tile * self.sites_per_tile()..self.sites).zip(lanes.map(move |at| at..at + self.states))
    }

    /// The tile of a site, and the lane of its first state.
    pub fn place(self, site: usize) -> (usize, usize) {
        (site / self.sites_per_tile(), site % self.sites_per_tile() * self.states)
    }

    pub fn blocks(self) -> usize {
        self.tiles() * (self.tiles() + 1) / 2
    }

    /// The block that couples two tiles. Its lines belong to the earlier tile and its lanes to the
    /// later. Within one tile, likewise, lines belong to the earlier site and the rest is zero.
    pub fn block(self, a: usize, b: usize) -> usize {
        a.max(b) * (a.max(b) + 1) / 2 + a.min(b)
    }

    /// The lines in a vector.
    pub fn lines(self) -> usize {
        self.blocks() * LANES + self.tiles()
    }

    /// A vector's couplings and its fields.
    pub fn split(self, vector: &[Line]) -> (&[Block], &[Line]) {
        let (couplings, fields) = vector.split_at(self.blocks() * LANES);
        (couplings.as_chunks().0, fields)
    }

    /// A vector's couplings and its fields.
    pub fn split_mut(self, vector: &mut [Line]) -> (&mut [Block], &mut [Line]) {
        let (couplings, fields) = vector.split_at_mut(self.blocks() * LANES);
        (couplings.as_chunks_mut().0, fields)
    }

    /// One line for each tile, from a value for each site and state.
    pub fn spread(self, value: impl Fn(usize, usize) -> f64) -> Vec<Line> {
        let mut lines = vec![Line::ZERO; self.tiles()];
        for site in 0..self.sites {
            let (tile, lane) = self.place(site);
            (0..self.states).for_each(|at| lines[tile].0[lane + at] = value(site, at) as f32);
        }
        lines
    }
}
