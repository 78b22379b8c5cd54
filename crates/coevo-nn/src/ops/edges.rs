//! New channels for every pair, from its earlier ones and its two items.

use std::ops::Range;

use super::{Dense, Elementwise, Pairs};
use crate::{Backend, Graph, Tensor, Var};

/// The operands of [`Edges`], besides the pair map `x`.
pub struct EdgeInputs<T> {
    /// The weight from `x` to the hidden layer.
    pub into_hidden: T,
    /// The hidden layer's bias.
    pub hidden_bias: T,
    /// What each item adds to the hidden layer of the pairs that it is first in.
    pub first: T,
    /// The same for those that it is second in.
    pub second: T,
    /// The weight from `x` and then the hidden layer to the output.
    pub merge: T,
    /// The output's bias.
    pub bias: T,
}

/// Kernels for `hidden = LeakyReLU(x·into_hidden + hidden_bias + first[i] + second[j])` and
/// `y = (x ‖ hidden)·merge + bias`. Unless a device fuses them, they take one step at a time.
pub trait Edges: Dense + Elementwise + Pairs {
    /// `hidden` and `y`, given `x` in `parts` and the `slope` of the leaky ReLU.
    fn update_edges(
        &self,
        parts: &[&Self::Tensor],
        inputs: &EdgeInputs<Self::Tensor>,
        slope: f32,
    ) -> [Self::Tensor; 2] {
        in_steps(self, parts, inputs, slope)
    }

    /// The gradient of the hidden layer before its activation, and that of each `wanted` range of
    /// the columns of `x`.
    fn update_edges_backward(
        &self,
        inputs: &EdgeInputs<Self::Tensor>,
        slope: f32,
        hidden: &Self::Tensor,
        dy: &Self::Tensor,
        wanted: &[Range<usize>],
    ) -> (Self::Tensor, Vec<Self::Tensor>) {
        backward_in_steps(self, inputs, slope, hidden, dy, wanted)
    }
}

pub fn in_steps<B: Edges + ?Sized>(
    backend: &B,
    parts: &[&B::Tensor],
    inputs: &EdgeInputs<B::Tensor>,
    slope: f32,
) -> [B::Tensor; 2] {
    let own = backend.linear(parts, &inputs.into_hidden, Some(&inputs.hidden_bias), None);
    let hidden = backend.leak(backend.add_outer(own, &inputs.first, &inputs.second), None, slope);
    let y = backend.linear(&[parts, &[&hidden]].concat(), &inputs.merge, Some(&inputs.bias), None);
    [hidden, y]
}

pub fn backward_in_steps<B: Edges + ?Sized>(
    backend: &B,
    EdgeInputs { into_hidden, merge, .. }: &EdgeInputs<B::Tensor>,
    slope: f32,
    hidden: &B::Tensor,
    dy: &B::Tensor,
    wanted: &[Range<usize>],
) -> (B::Tensor, Vec<B::Tensor>) {
    let d_hidden = backend.linear_input_gradient(merge, into_hidden.rows()..merge.rows(), dy);
    let d_hidden = backend.leak(d_hidden, Some(hidden), slope);
    let of_part = |columns: &Range<usize>| {
        let direct = backend.linear_input_gradient(merge, columns.clone(), dy);
        let through = backend.linear_input_gradient(into_hidden, columns.clone(), &d_hidden);
        backend.combine(1.0, direct, 1.0, &through)
    };
    let d_parts = wanted.iter().map(of_part).collect();
    (d_hidden, d_parts)
}

impl<B: Backend> Graph<'_, B> {
    /// The output of the [`Edges`] update of a pair map in `parts`. A `slope` of 1 leaves out the ReLU.
    pub fn update_edges(&self, parts: &[Var<B>], inputs: EdgeInputs<Var<B>>, slope: f32) -> Var<B> {
        let EdgeInputs { into_hidden, hidden_bias, first, second, merge, bias } = inputs;
        let vars = [into_hidden, hidden_bias, first, second, merge, bias];
        let mut slots = Vec::from(vars.each_ref().map(|var| var.slot));
        let [into_hidden, hidden_bias, first, second, merge, bias] = vars.map(Var::into_value);
        let inputs = EdgeInputs { into_hidden, hidden_bias, first, second, merge, bias };

        let (mut wanted, mut columns) = (Vec::new(), 0..0);
        for part in parts {
            columns = columns.end..columns.end + part.value.columns();
            if part.slot.is_some() {
                slots.push(part.slot);
                wanted.push(columns.clone());
            }
        }
        let parts: Vec<_> = parts.iter().map(|part| part.value.clone()).collect();
        let [hidden, y] = self.backend.update_edges(&Vec::from_iter(&parts), &inputs, slope);
        self.record(y, slots, move |backend, dy| {
            let (d_hidden, d_parts) =
                backend.update_edges_backward(&inputs, slope, &hidden, &dy, &wanted);
            let merged = Vec::from_iter(parts.iter().chain([&hidden]));
            let gradients = [
                backend.linear_weight_gradients(&merged[..parts.len()], &d_hidden),
                backend.margins(&d_hidden),
                backend.linear_weight_gradients(&merged, &dy),
            ];
            gradients.into_iter().flatten().chain(d_parts).map(Some).collect()
        })
    }
}
