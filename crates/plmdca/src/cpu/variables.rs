//! Between a model's couplings and the optimiser's variables.

use std::iter::zip;

use fearless_simd::Simd;
use rayon::prelude::*;

use super::layout::Layout;
use super::line::{Block, LANES, Line, Wide};
use crate::model::{Model, pairs};
use crate::objective::Objective;

/// The change of variables of [`crate::objective`], with one line for each tile.
pub struct Variables<'a> {
    pub objective: &'a Objective,
    pub layout: Layout,
    pub consensus: Vec<usize>,
    pub means: Vec<Line>,
    scales: Vec<Line>,
}

impl<'a> Variables<'a> {
    pub fn new(objective: &'a Objective) -> Self {
        let (sites, states) = objective.shape();
        let layout = Layout { sites, states };
        let (means, scales) = (layout.spread(&objective.means), layout.spread(&objective.scales));
        Self { objective, layout, consensus: objective.consensus(), means, scales }
    }

    /// Multiplies the block of two tiles by its scales.
    #[inline(always)]
    pub fn scale<S: Simd>(&self, simd: S, tiles: (usize, usize), from: &Block, to: &mut Block) {
        let across = self.scales[tiles.1].load(simd);
        for ((from, to), &scale) in zip(zip(from, to), &self.scales[tiles.0].0) {
            to.store(from.load(simd) * (across * Wide::splat(simd, scale)));
        }
    }

    /// For each state of site `i`: the line, the first lane and the scales of its couplings to the
    /// later site `j`.
    fn rows_of_pair(
        &self,
        (i, j): (usize, usize),
    ) -> impl Iterator<Item = (usize, usize, impl Iterator<Item = f32>)> {
        let ((tile_i, lane_i), (tile_j, lane_j)) = (self.layout.place(i), self.layout.place(j));
        let first = self.layout.block(tile_i, tile_j) * LANES;
        let across = &self.scales[tile_j].0[lane_j..][..self.layout.states];
        (lane_i..lane_i + self.layout.states).map(move |line| {
            let scale = self.scales[tile_i].0[line];
            (first + line, lane_j, across.iter().map(move |other| other * scale))
        })
    }

    /// Sets a zeroed point to a model's couplings.
    pub fn start(&self, model: &Model, point: &mut [Line]) {
        for (i, j) in pairs(self.layout.sites) {
            let couplings = model.coupling(i, j);
            for (a, (line, lane, scales)) in self.rows_of_pair((i, j)).enumerate() {
                for (b, scale) in scales.enumerate() {
                    point[line].0[lane + b] = couplings[[a, b]] / scale;
                }
            }
        }
    }

    /// The couplings at a point, pairs × states × states.
    pub fn couplings(&self, point: &[Line]) -> Vec<f32> {
        let Layout { sites, states } = self.layout;
        let pairs: Vec<_> = pairs(sites).collect();
        let mut values = vec![0.0; pairs.len() * states * states];
        values.par_chunks_mut(states * states).zip(&pairs).for_each(|(values, &pair)| {
            for (row, (line, lane, scales)) in
                zip(values.chunks_mut(states), self.rows_of_pair(pair))
            {
                for ((value, variable), scale) in zip(zip(row, &point[line].0[lane..]), scales) {
                    *value = variable * scale;
                }
            }
        });
        values
    }
}
