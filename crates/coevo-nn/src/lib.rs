//! Tensor back ends, layers, gradients and optimisers for coevo's networks.
//!
//! A network is written once, as a forward pass over a [`Graph`]. Each operation in [`ops`] is a
//! trait that holds a forward kernel and its backward kernel; the graph chains them. A [`Backend`]
//! implements all of those traits: [`Cpu`] with threads and vectors, and [`Cuda`] on a GPU.
//!
//! Every tensor is a row-major matrix of `f32`. A map over the pairs of `n` items has `n²` rows,
//! with pair `(i, j)` in row `i·n + j`, and one column for each channel.
//!
//! ```
//! use coevo_nn::layers::Linear;
//! use coevo_nn::{Cpu, Graph, Layout, Optimiser, Parameters, Precision};
//! use ndarray::array;
//!
//! let cpu = Cpu::new(Precision::F32);
//! let mut layout = Layout::default();
//! let layer = Linear::new(&mut layout, "layer", 2, 1);
//! let mut parameters = Parameters::random(&cpu, &layout, 7);
//! let mut adam = Optimiser::adam(&cpu, &parameters);
//!
//! let mut losses = Vec::new();
//! for step in 0..50 {
//!     let graph = Graph::training(&cpu, &parameters, step);
//!     let x = graph.constant(array![[1.0, 0.0], [0.0, 1.0]].view());
//!     let logits = layer.apply(&graph, &[&x]);
//!     let (yes, no) = (array![[1.0], [0.0]], array![[0.0], [1.0]]);
//!     let loss = graph.logistic_loss(&logits, yes.view(), no.view());
//!     losses.push(graph.read(&loss)[[0, 0]]);
//!     let gradients = graph.backward(&loss);
//!     adam.step(&cpu, &mut parameters, &gradients, 0.1);
//! }
//! assert!(losses[49] < 0.1 * losses[0]);
//! ```

mod backend;
mod checkpoint;
mod cpu;
mod cuda;
mod graph;
pub mod layers;
pub mod ops;
mod optimiser;
mod parameters;

pub use backend::{Backend, Storage, Tensor};
pub use checkpoint::{Checkpoint, CheckpointError, Stored, floats};
pub use cpu::{Cpu, Precision};
pub use cuda::{Cuda, CudaError};
pub use graph::{Graph, Var};
pub use optimiser::Optimiser;
pub use parameters::{Gradients, Init, Layout, Parameter, Parameters};
