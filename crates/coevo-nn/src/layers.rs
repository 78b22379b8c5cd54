//! Operations together with their parameters.

use crate::ops::{EdgeInputs, Norm, Over};
use crate::{Backend, Graph, Init, Layout, Parameter, Var};

/// An affine map of each row.
#[derive(Clone, Debug)]
pub struct Linear {
    weight: Parameter,
    bias: Option<Parameter>,
}

impl Linear {
    /// A layer with the parameters `name.weight` (inputs × outputs) and `name.bias`.
    pub fn new(layout: &mut Layout, name: &str, inputs: usize, outputs: usize) -> Self {
        Self::with_gain(layout, name, inputs, outputs, 1.0)
    }

    /// A layer whose weights start at `gain` times the usual size.
    pub fn with_gain(
        layout: &mut Layout,
        name: &str,
        inputs: usize,
        outputs: usize,
        gain: f32,
    ) -> Self {
        let (weight, bias) = weight_and_bias(layout, name, (inputs, outputs), gain);
        Self { weight, bias: Some(bias) }
    }

    /// A layer with `name.weight` only.
    pub fn without_bias(layout: &mut Layout, name: &str, inputs: usize, outputs: usize) -> Self {
        let weight = layout.add(format!("{name}.weight"), (inputs, outputs), Init::Random(1.0));
        Self { weight, bias: None }
    }

    /// Maps the rows of `parts`, set side by side.
    pub fn apply<B: Backend>(&self, graph: &Graph<B>, parts: &[&Var<B>]) -> Var<B> {
        self.add_onto(graph, parts, None)
    }

    /// As [`Self::apply`], plus a residual.
    pub fn add_onto<B: Backend>(
        &self,
        graph: &Graph<B>,
        parts: &[&Var<B>],
        residual: Option<&Var<B>>,
    ) -> Var<B> {
        let bias = self.bias.map(|bias| graph.parameter(bias));
        graph.linear(parts, &graph.parameter(self.weight), bias.as_ref(), residual)
    }

    /// The inputs of [`Graph::update_edges`], with this layer leading to the hidden one.
    ///
    /// # Panics
    /// If this layer or `merge` has no bias.
    pub fn edge_inputs<B: Backend>(
        &self,
        graph: &Graph<B>,
        [first, second]: [Var<B>; 2],
        merge: &Self,
    ) -> EdgeInputs<Var<B>> {
        let [[into_hidden, hidden_bias], [merge, bias]] = [self, merge].map(|layer| {
            [layer.weight, layer.bias.expect("a layer with a bias")].map(|p| graph.parameter(p))
        });
        EdgeInputs { into_hidden, hidden_bias, first, second, merge, bias }
    }
}

/// A dilated 3×3 convolution over a pair map, which keeps the number of channels.
#[derive(Clone, Debug)]
pub struct Conv {
    weight: Parameter,
    bias: Parameter,
    dilation: usize,
}

impl Conv {
    /// A layer with the parameters `name.weight` (9·channels × channels) and `name.bias`.
    pub fn new(
        layout: &mut Layout,
        name: &str,
        channels: usize,
        dilation: usize,
        gain: f32,
    ) -> Self {
        let (weight, bias) = weight_and_bias(layout, name, (9 * channels, channels), gain);
        Self { weight, bias, dilation }
    }

    /// Convolves `x`, and adds a residual.
    pub fn add_onto<B: Backend>(
        &self,
        graph: &Graph<B>,
        x: &Var<B>,
        residual: Option<&Var<B>>,
    ) -> Var<B> {
        let (weight, bias) = (graph.parameter(self.weight), graph.parameter(self.bias));
        graph.convolve(x, &weight, &bias, self.dilation, residual)
    }
}

/// Filters that slide along each row, of which the strongest response is kept.
#[derive(Clone, Debug)]
pub struct Filters {
    weight: Parameter,
    bias: Parameter,
}

impl Filters {
    /// A layer with the parameters `name.weight` (taps × filters) and `name.bias`.
    pub fn new(layout: &mut Layout, name: &str, taps: usize, filters: usize, gain: f32) -> Self {
        let (weight, bias) = weight_and_bias(layout, name, (taps, filters), gain);
        Self { weight, bias }
    }

    /// The largest response of each filter to each row of `x`.
    pub fn apply<B: Backend>(&self, graph: &Graph<B>, x: &B::Tensor) -> Var<B> {
        graph.scan(x, &graph.parameter(self.weight), &graph.parameter(self.bias))
    }
}

/// Normalisation with a learnt scale and shift, then a leaky ReLU.
#[derive(Clone, Debug)]
pub struct Normalisation {
    scale: Parameter,
    shift: Parameter,
    norm: Norm,
}

impl Normalisation {
    /// A layer with the parameters `name.scale` and `name.shift`. A `slope` of 1 leaves out the ReLU.
    pub fn new(layout: &mut Layout, name: &str, channels: usize, over: Over, slope: f32) -> Self {
        Self {
            scale: layout.add(format!("{name}.scale"), (1, channels), Init::Constant(1.0)),
            shift: layout.add(format!("{name}.shift"), (1, channels), Init::Constant(0.0)),
            norm: Norm { over, epsilon: 1e-5, slope },
        }
    }

    /// Normalises and activates `x`.
    pub fn apply<B: Backend>(&self, graph: &Graph<B>, x: &Var<B>) -> Var<B> {
        graph.normalise(x, &graph.parameter(self.scale), &graph.parameter(self.shift), self.norm)
    }
}

fn weight_and_bias(
    layout: &mut Layout,
    name: &str,
    shape: (usize, usize),
    gain: f32,
) -> (Parameter, Parameter) {
    let weight = layout.add(format!("{name}.weight"), shape, Init::Random(gain));
    (weight, layout.add(format!("{name}.bias"), (1, shape.1), Init::Constant(0.0)))
}
