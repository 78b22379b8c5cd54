//! One CoGANPPIS network, from a protein's inputs to its logits.

use coevo_nn::layers::{Filters, Linear, Normalisation};
use coevo_nn::ops::Over;
use coevo_nn::{Backend, Graph, Layout, Var};
use ndarray::Array2;

use super::attention::Attention;
use super::context::{Context, spread};
use super::{Config, FEATURES, Inputs, Partner, SLOPE, window};

/// A protein's [`Inputs`] on the device, in the forms that every member reads.
pub struct Uploaded<B: Backend> {
    features: Var<B>,
    embedding: Var<B>,
    couplings: B::Tensor,
    /// The couplings, standardised. The matrix is symmetric, so its rows are its columns.
    columns: B::Tensor,
    spread: Var<B>,
}

impl<B: Backend> Uploaded<B> {
    pub fn new(graph: &Graph<B>, Inputs { features, embedding, couplings }: &Inputs<B>) -> Self {
        Self {
            features: graph.constant(features.view()),
            embedding: Var::constant(embedding.clone()),
            couplings: graph.backend().upload(couplings.view()),
            columns: graph.backend().upload(standardised(couplings).view()),
            spread: graph.constant(spread(couplings).view()),
        }
    }
}

pub struct Member {
    projection: Option<(Linear, Normalisation)>,
    shortcut: Option<(Linear, Normalisation)>,
    context: Vec<Context>,
    attention: Attention,
    filters: Vec<Filters>,
    hidden: Vec<Linear>,
    exit: Linear,
}

impl Member {
    /// A network that reads an `embedding` so wide, with `prefix` before its parameters' names.
    pub fn new(layout: &mut Layout, prefix: &str, config: &Config, embedding: usize) -> Self {
        let mut project = |name: &str, inputs, width, slope| {
            let name = format!("{prefix}{name}");
            let norm = Normalisation::new(layout, &format!("{name}.norm"), width, Over::Row, slope);
            (Linear::new(layout, &name, inputs, width), norm)
        };
        let projection =
            config.projection.map(|width| project("projection", FEATURES + embedding, width, 1.0));
        let shortcut = config.shortcut.map(|width| project("shortcut", embedding, width, SLOPE));

        let width = config.projection.unwrap_or(FEATURES);
        let shortcut_width = config.shortcut.unwrap_or(0);
        let context = |at| {
            Context::new(
                layout,
                &format!("{prefix}context{at}"),
                shortcut_width,
                config.message_width,
            )
        };
        let context =
            (0..config.shortcut.map_or(0, |_| config.context_layers)).map(context).collect();
        let attention = Attention::new(layout, &format!("{prefix}attention"), width);
        // A standardised contact stands some ten deviations out, so the filters start small.
        let filter = |(at, &taps)| {
            Filters::new(layout, &format!("{prefix}couplings{at}"), taps, config.filters, 0.2)
        };
        let filters = config.kernels.iter().enumerate().map(filter).collect();

        let mut inputs =
            (config.window + 2) * width + config.kernels.len() * config.filters + shortcut_width;
        let layer = |(at, &width)| {
            let name = format!("{prefix}hidden{at}");
            Linear::new(layout, &name, std::mem::replace(&mut inputs, width), width)
        };
        let hidden = config.hidden.iter().enumerate().map(layer).collect();
        let exit = Linear::new(layout, &format!("{prefix}exit"), inputs, Partner::ALL.len());
        Self { projection, shortcut, context, attention, filters, hidden, exit }
    }

    /// The feature extraction: what the prediction layers read, and the attention's weights.
    pub fn extract<B: Backend>(
        &self,
        graph: &Graph<B>,
        config: &Config,
        inputs: &Uploaded<B>,
    ) -> (Vec<Var<B>>, Var<B>) {
        let embedding = graph.column_dropout(inputs.embedding.clone(), config.embedding_dropout);
        let mut h = inputs.features.clone();
        if let Some((linear, norm)) = &self.projection {
            h = norm.apply(graph, &linear.apply(graph, &[&h, &embedding]));
        }

        let attended = self.attention.apply(graph, &h, &inputs.couplings);
        // Eq. 6.
        let scanned = self
            .filters
            .iter()
            .map(|filters| graph.leaky_relu(filters.apply(graph, &inputs.columns), 0.0));
        // Eq. 5, 7 and 8.
        let mut parts = vec![window(graph, &h, config.window), attended.output, h];
        parts.extend(scanned);
        if let Some((linear, norm)) = &self.shortcut {
            let x = norm.apply(graph, &linear.apply(graph, &[&embedding]));
            parts.push(self.context.iter().fold(x, |x, layer| {
                layer.apply(graph, &x, &inputs.features, &inputs.spread, config.dropout)
            }));
        }
        (parts, attended.weights)
    }

    /// The prediction layers (eq. 9).
    pub fn decide<B: Backend>(
        &self,
        graph: &Graph<B>,
        config: &Config,
        mut parts: Vec<Var<B>>,
    ) -> Var<B> {
        for layer in &self.hidden {
            let x = layer.apply(graph, &parts.iter().collect::<Vec<_>>());
            parts = vec![graph.dropout(graph.leaky_relu(x, 0.0), config.dropout)];
        }
        self.exit.apply(graph, &parts.iter().collect::<Vec<_>>())
    }
}

/// Batch normalisation, with a protein's columns for the batch. A learnt scale and shift would add
/// nothing to the convolution that follows.
fn standardised(matrix: &Array2<f32>) -> Array2<f32> {
    let centred = matrix - matrix.sum() / matrix.len() as f32;
    let variance = centred.flatten().dot(&centred.flatten()) / matrix.len() as f32;
    centred * (variance + 1e-5).sqrt().recip()
}
