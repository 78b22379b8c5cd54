//! Between a model's parameters and the optimiser's variables.

use std::iter::zip;

use fearless_simd::Simd;
use ndarray::{Array2, Array3};
use rayon::prelude::*;

use super::layout::Layout;
use super::line::{Block, LANES, Line, Wide, rough_inverse_root};
use crate::model::{Model, pairs};
use crate::objective::Objective;

/// The change of variables of [`crate::objective`], with one line for each tile.
pub struct Variables<'a> {
    pub objective: &'a Objective,
    pub layout: Layout,
    pub consensus: Vec<usize>,
    pub means: Vec<Line>,
    pub field_scales: Vec<Line>,
    curvature_factors: Vec<Line>,
    least_curvature: f32,
}

impl<'a> Variables<'a> {
    pub fn new(objective: &'a Objective) -> Self {
        let (sites, states) = objective.shape();
        let layout = Layout { sites, states };
        Self {
            objective,
            layout,
            consensus: objective.consensus(),
            means: layout.spread(|site, state| objective.mean(site, state)),
            field_scales: layout.spread(|site, at| objective.field_curvature(site, at).powf(-0.5)),
            curvature_factors: layout.spread(|site, at| objective.curvature_factor(site, at)),
            least_curvature: objective.least_curvature() as f32,
        }
    }

    /// Multiplies the block of two tiles by its scales, which are cheaper to compute than to load.
    #[inline(always)]
    pub fn scale<S: Simd>(&self, simd: S, tiles: (usize, usize), from: &Block, to: &mut Block) {
        let across = self.curvature_factors[tiles.1].load(simd);
        let least = Wide::splat(simd, self.least_curvature);
        for ((from, to), &factor) in zip(zip(from, to), &self.curvature_factors[tiles.0].0) {
            let curvature = across * Wide::splat(simd, factor) + least;
            to.store(from.load(simd) * curvature.rough_inverse_root());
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
        let across = &self.curvature_factors[tile_j].0[lane_j..][..self.layout.states];
        (lane_i..lane_i + self.layout.states).map(move |line| {
            let (factor, least) = (self.curvature_factors[tile_i].0[line], self.least_curvature);
            let scales = across.iter().map(move |other| rough_inverse_root(other * factor + least));
            (first + line, lane_j, scales)
        })
    }

    /// Sets a zeroed point to a model's parameters or, without one, to independent sites.
    pub fn start(&self, model: Option<&Model>, point: &mut [Line]) {
        let Layout { sites, states } = self.layout;
        let mut centred = match model {
            Some(model) => model.fields().mapv(f64::from),
            None => {
                Array2::from_shape_fn((sites, states), |(i, a)| self.objective.first_field(i, a))
            }
        };
        for (model, (i, j)) in
            model.iter().flat_map(|model| pairs(sites).map(move |at| (model, at)))
        {
            let couplings = model.coupling(i, j);
            for (a, (line, lane, scales)) in self.rows_of_pair((i, j)).enumerate() {
                for (b, scale) in scales.enumerate() {
                    point[line].0[lane + b] = couplings[[a, b]] / scale;
                    centred[[i, a]] += f64::from(couplings[[a, b]]) * self.objective.mean(j, b);
                    centred[[j, b]] += f64::from(couplings[[a, b]]) * self.objective.mean(i, a);
                }
            }
        }
        let scaled = |i, a| centred[[i, a]] * self.objective.field_curvature(i, a).sqrt();
        self.layout.split_mut(point).1.copy_from_slice(&self.layout.spread(scaled));
    }

    /// The couplings at a point, pairs × states × states.
    pub fn couplings(&self, point: &[Line]) -> Array3<f32> {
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
        Array3::from_shape_vec((pairs.len(), states, states), values).expect("sized above")
    }
}
