//! Message passing over a graph whose edges are chosen by their scores.

use rand::RngExt;

use crate::{Backend, Graph, Storage, Var};

/// Which other items are an item's neighbours.
#[derive(Clone, Copy, Debug)]
pub struct Selection<'a> {
    /// The position of each item.
    pub positions: &'a [usize],
    /// So many that it scores highest are. Ties go to the earlier.
    pub best: usize,
    /// So are those whose position is less than this away.
    pub reach: usize,
}

/// Kernels for choosing neighbours and averaging over them.
pub trait Neighbourhoods: Storage {
    /// The neighbours of every item, in this device's memory.
    type Selected: 'static;

    /// Chooses by the n×n `scores`.
    fn select(&self, scores: &Self::Tensor, selection: Selection) -> Self::Selected;

    /// Up to `count` of each item's neighbours. They follow from the `seed` alike on every device:
    /// item `i` keeps the `j` for which MurmurHash3's finaliser of `seed ^ (i·n + j)` is least.
    fn sample(&self, selected: &Self::Selected, count: usize, seed: u32) -> Self::Selected;

    /// For each item, the mean of its neighbours' rows in `x`.
    fn neighbour_means(&self, x: &Self::Tensor, selected: &Self::Selected) -> Self::Tensor;

    /// The gradient of [`Self::neighbour_means`].
    fn neighbour_means_backward(
        &self,
        selected: &Self::Selected,
        dy: &Self::Tensor,
    ) -> Self::Tensor;
}

/// The result of [`Graph::neighbours`].
pub type Neighbours<B> = <B as Neighbourhoods>::Selected;

impl<B: Backend> Graph<'_, B> {
    /// Chooses each item's neighbours by the n×n `scores`, which take no gradient from it.
    pub fn neighbours(&self, scores: &Var<B>, selection: Selection) -> Neighbours<B> {
        self.backend.select(&scores.value, selection)
    }

    /// For each item, the mean of its neighbours' rows in `x`: in training, of so many `samples`.
    pub fn neighbour_means(
        &self,
        x: &Var<B>,
        neighbours: &Neighbours<B>,
        samples: usize,
    ) -> Var<B> {
        let Some(seed) = self.noise().map(|mut noise| noise.random()) else {
            return Var::constant(self.backend.neighbour_means(&x.value, neighbours));
        };
        let sampled = self.backend.sample(neighbours, samples, seed);
        self.record(
            self.backend.neighbour_means(&x.value, &sampled),
            [x.slot],
            move |backend, dy| vec![Some(backend.neighbour_means_backward(&sampled, &dy))],
        )
    }
}
