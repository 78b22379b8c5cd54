//! Message passing over a graph whose edges are chosen by their scores.

use rand::seq::SliceRandom;

use super::Lists;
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
    type Selected;

    /// Chooses by the n×n `scores`.
    fn select(&self, scores: &Self::Tensor, selection: Selection) -> Self::Selected;

    /// The neighbours of each item, in order.
    fn members(&self, selected: &Self::Selected) -> Vec<Vec<usize>>;

    /// For each item, the mean of its neighbours' rows in `x`.
    fn neighbour_means(&self, x: &Self::Tensor, selected: &Self::Selected) -> Self::Tensor;
}

/// The result of [`Graph::neighbours`].
pub struct Neighbours<B: Backend> {
    selected: B::Selected,
    /// In training, a copy for the host to sample from.
    members: Option<Vec<Vec<usize>>>,
}

impl<B: Backend> Graph<'_, B> {
    /// Chooses each item's neighbours by the n×n `scores`, which take no gradient from it.
    pub fn neighbours(&self, scores: &Var<B>, selection: Selection) -> Neighbours<B> {
        let selected = self.backend.select(&scores.value, selection);
        Neighbours { members: self.noise().map(|_| self.backend.members(&selected)), selected }
    }

    /// For each item, the mean of its neighbours' rows in `x`: in training, of so many `samples`.
    pub fn neighbour_means(
        &self,
        x: &Var<B>,
        neighbours: &Neighbours<B>,
        samples: usize,
    ) -> Var<B> {
        let Some((members, mut noise)) = neighbours.members.as_ref().zip(self.noise()) else {
            return Var::constant(self.backend.neighbour_means(&x.value, &neighbours.selected));
        };
        let sample = |mut list: Vec<_>| list.partial_shuffle(&mut *noise, samples).0.to_vec();
        self.gather(x, Lists::means(members.iter().cloned().map(sample)))
    }
}
