//! Where each parameter is kept.
//!
//! Sites are grouped into *tiles* of as many as fit their states into one [`Line`]. The couplings
//! are a symmetric matrix of [`Block`]s, one for each pair of tiles, of which one triangle is kept.

use std::ops::Range;

use ndarray::Array1;

use super::line::{Block, LANES, Line};

/// The shape of a vector of couplings.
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

    /// The earlier and the later tile of each block.
    pub fn tile_pairs(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.tiles()).flat_map(|later| (0..=later).map(move |earlier| (earlier, later)))
    }

    /// Zeroes what holds no coupling in the block of a tile with itself.
    pub fn trim(self, tile: usize, block: &mut Block) {
        for (_, lanes) in self.sites_of(tile) {
            block[lanes.clone()].iter_mut().for_each(|line| line.0[..lanes.end].fill(0.0));
        }
    }

    /// The lines in a vector.
    pub fn lines(self) -> usize {
        self.blocks() * LANES
    }

    /// The tile and the lane of each indicator.
    pub fn lanes(self) -> impl Iterator<Item = (usize, usize)> {
        let width = self.sites_per_tile() * self.states;
        let all = (0..).flat_map(move |tile| (0..width).map(move |lane| (tile, lane)));
        all.take(self.sites * self.states)
    }

    /// One line for each tile, from a value for each indicator.
    pub fn spread(self, values: &Array1<f32>) -> Vec<Line> {
        let mut lines = vec![Line::ZERO; self.tiles()];
        self.lanes().zip(values).for_each(|((tile, lane), &value)| lines[tile].0[lane] = value);
        lines
    }
}
