//! Protein–protein interaction sites from one sequence: CoGANPPIS.
//!
//! Each residue is seen three ways: with its neighbours in the sequence, through attention over
//! the whole protein, and through its column of a matrix of contact probabilities.

mod attention;
mod config;
mod context;
mod inputs;
mod member;
mod network;
mod prediction;
mod structure;
mod training;

use std::iter::{once, repeat_n};

use coevo_nn::ops::Lists;
use coevo_nn::{Backend, Graph, Tensor, Var};

pub use config::{Config, Couplings};
pub use inputs::{FEATURES, Inputs, Supplied};
pub use network::{Outputs, SiteNetwork, consensus};
pub use prediction::{Calls, Fitted, Partner, Residues};
pub use structure::STATES;
pub use training::{Annotated, Labelled, Layers, fit_fusion, train, train_structure};

/// The slope of every leaky ReLU.
const SLOPE: f32 = 0.01;

/// Each row of `x` side by side with its neighbours: `size` rows in all, with zeros past the ends.
fn window<B: Backend>(graph: &Graph<B>, x: &Var<B>, size: usize) -> Var<B> {
    let (length, width) = x.value().shape();
    let places = (0..length)
        .flat_map(|centre| (centre..centre + size).map(move |at| at.wrapping_sub(size / 2)));
    let lists = Lists::means(places.map(|at| once(at).filter(move |&at| at < length)));
    graph.reshape(graph.gather(x, lists), size * width)
}

/// The mean of the rows of `x`, in every row.
fn protein_mean<B: Backend>(graph: &Graph<B>, x: &Var<B>) -> Var<B> {
    let length = x.value().rows();
    let mean = graph.gather(x, Lists::means(once(0..length)));
    graph.gather(&mean, Lists::means(repeat_n(0..1, length)))
}
