//! The operations. Each file holds the kernels that a device provides, as a trait, and the
//! methods of [`Graph`](crate::Graph) that chain them.
//!
//! `dy` is the gradient of the loss with respect to an operation's output. A kernel that takes a
//! tensor by value may write its result over it.

mod convolution;
mod dense;
pub(crate) mod edges;
mod elementwise;
mod gather;
mod global_attention;
mod losses;
mod neighbours;
mod norm;
mod pairs;
mod scan;
mod transformer;

pub use convolution::Convolution;
pub use dense::{Dense, Transposed};
pub use edges::{EdgeInputs, Edges};
pub use elementwise::{AdamStep, Elementwise};
pub use gather::{Gather, Lists};
pub use global_attention::{Attended, AttentionGradients, AttentionInputs, GlobalAttention};
pub use losses::{Class, Losses};
pub use neighbours::{Neighbourhoods, Neighbours, Selection};
pub use norm::{Norm, Normalise, Over};
pub use pairs::{Pairs, TRIANGLE_GROUP};
pub use scan::Scan;
pub use transformer::{Finish, MapScale, Probe, Reduced, Sequences, Transformer};

/// The number of items that a pair map with so many rows is about.
pub(crate) fn side_of(pairs: usize) -> usize {
    let side = pairs.isqrt();
    assert_eq!(side * side, pairs, "a pair map has a square number of rows");
    side
}
