//! Protein–protein interaction sites from one sequence: CoGANPPIS.
//!
//! Each residue is seen three ways: with its neighbours in the sequence, through attention over
//! the whole protein, and through its column of a matrix of contact probabilities.

mod config;
mod inputs;
mod network;
mod prediction;
mod structure;
mod training;

use std::iter::once;

use coevo_nn::ops::Lists;
use coevo_nn::{Backend, Graph, Tensor, Var};

pub use config::Config;
pub use inputs::{FEATURES, Inputs};
pub use network::{Outputs, SiteNetwork};
pub use prediction::{Calls, Fitted, Partner, Residues};
pub use training::{Annotated, Data, Labelled, train};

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
