//! The whole site network.

use coevo_nn::layers::{Filters, Linear, Normalisation};
use coevo_nn::ops::{Attended, AttentionInputs, Over};
use coevo_nn::{Backend, Graph, Init, Layout, Parameter, Tensor, Var};
use ndarray::Array2;

use super::context::{Context, spread};
use super::structure::StructureHead;
use super::{Config, FEATURES, Fitted, Inputs, Partner, SLOPE, protein_mean, window};
use crate::Network;
use crate::esm::Identity;

/// CoGANPPIS, together with the head that gives it secondary structure and accessibility.
pub struct SiteNetwork {
    pub(super) config: Config,
    pub(super) structure: StructureHead,
    projection: Option<(Linear, Normalisation)>,
    shortcut: Option<(Linear, Normalisation)>,
    context: Vec<Context>,
    attention: Attention,
    filters: Vec<Filters>,
    hidden: Vec<Linear>,
    exit: Linear,
}

/// The result of a forward pass.
pub struct Outputs<B: Backend> {
    /// For each residue, the logit of being a site, for each [`Partner`].
    pub logits: Var<B>,
    /// The L×L weights of the global attention.
    pub attention: Var<B>,
}

/// Coevolution-enhanced global attention. The paper's `q₁` is cut into the three parts that meet
/// `W₁(p ⊙ hⱼ)`, `W₂(hᵢ ⊙ hⱼ)` and `wᵢⱼ`.
struct Attention {
    protein_weight: Linear,
    protein_readout: Linear,
    pair_weight: Parameter,
    pair_readout: Parameter,
    coupling_readout: Parameter,
}

impl Attention {
    fn new(layout: &mut Layout, width: usize) -> Self {
        Self {
            protein_weight: Linear::without_bias(layout, "attention.protein", width, width),
            protein_readout: Linear::without_bias(layout, "attention.protein_readout", width, 1),
            pair_weight: layout.add("attention.pair".to_owned(), (width, width), Init::Random(1.0)),
            pair_readout: layout.add(
                "attention.pair_readout".to_owned(),
                (width, 1),
                Init::Random(1.0),
            ),
            // A residue's contacts start out with about as much attention as all others together.
            coupling_readout: layout.add(
                "attention.coupling_readout".to_owned(),
                (1, 1),
                Init::Constant(5.0),
            ),
        }
    }

    fn apply<B: Backend>(
        &self,
        graph: &Graph<B>,
        h: &Var<B>,
        couplings: &B::Tensor,
    ) -> Attended<Var<B>> {
        // Eq. 4.
        let protein = protein_mean(graph, h);
        // Eq. 1 to 3. A probability passes the leaky ReLU unchanged.
        let matched = self.protein_weight.apply(graph, &[&graph.multiply(&protein, h)]);
        let inputs = AttentionInputs {
            items: h.clone(),
            key_scores: self.protein_readout.apply(graph, &[&graph.leaky_relu(matched, SLOPE)]),
            pair_weight: graph.parameter(self.pair_weight),
            pair_readout: graph.parameter(self.pair_readout),
            prior_readout: graph.parameter(self.coupling_readout),
        };
        graph.global_attention(&inputs, couplings, SLOPE)
    }
}

impl Network for SiteNetwork {
    const NAME: &'static str = "sites";
    const SHIPPED: &'static [(usize, &'static [u8])] = &[
        (12, include_bytes!("../../weights/sites-35m.safetensors")),
        (33, include_bytes!("../../weights/sites-650m.safetensors")),
    ];
    type Config = Config;
    type Fitted = Fitted;

    fn fault(config: &Config) -> Option<&'static str> {
        config.fault()
    }

    fn new(config: &Config, language_model: &Identity, layout: &mut Layout) -> Self {
        let structure = StructureHead::new(layout, language_model.width, config.structure_width);
        let embedding = config.embedding_width(language_model.width);
        let mut project = |name: &str, inputs, width, slope| {
            let norm = Normalisation::new(layout, &format!("{name}.norm"), width, Over::Row, slope);
            (Linear::new(layout, name, inputs, width), norm)
        };
        let projection =
            config.projection.map(|width| project("projection", FEATURES + embedding, width, 1.0));
        let shortcut = config.shortcut.map(|width| project("shortcut", embedding, width, SLOPE));

        let width = config.projection.unwrap_or(FEATURES);
        let shortcut_width = config.shortcut.unwrap_or(0);
        let context = (0..config.shortcut.map_or(0, |_| config.context_layers))
            .map(|at| Context::new(layout, &format!("context{at}"), shortcut_width, FEATURES))
            .collect();
        let attention = Attention::new(layout, width);
        // A standardised contact stands some ten deviations out, so the filters start small.
        let filter = |(at, &taps)| {
            Filters::new(layout, &format!("couplings{at}"), taps, config.filters, 0.2)
        };
        let filters = config.kernels.iter().enumerate().map(filter).collect();

        let mut inputs =
            (config.window + 2) * width + config.kernels.len() * config.filters + shortcut_width;
        let layer = |(at, &width)| {
            Linear::new(
                layout,
                &format!("hidden{at}"),
                std::mem::replace(&mut inputs, width),
                width,
            )
        };
        let hidden = config.hidden.iter().enumerate().map(layer).collect();
        let exit = Linear::new(layout, "exit", inputs, Partner::ALL.len());
        Self {
            config: config.clone(),
            structure,
            projection,
            shortcut,
            context,
            attention,
            filters,
            hidden,
            exit,
        }
    }
}

impl SiteNetwork {
    /// The forward pass.
    pub fn forward<B: Backend>(&self, graph: &Graph<B>, inputs: &Inputs<B>) -> Outputs<B> {
        let (parts, attention) = self.extract(graph, inputs);
        Outputs { logits: self.decide(graph, parts), attention }
    }

    /// The feature extraction: what the prediction layers read, and the attention's weights.
    pub(super) fn extract<B: Backend>(
        &self,
        graph: &Graph<B>,
        inputs: &Inputs<B>,
    ) -> (Vec<Var<B>>, Var<B>) {
        let embedding =
            graph.dropout(Var::constant(inputs.embedding.clone()), self.config.embedding_dropout);
        let features = graph.constant(inputs.features.view());
        let mut h = features.clone();
        if let Some((linear, norm)) = &self.projection {
            h = norm.apply(graph, &linear.apply(graph, &[&h, &embedding]));
        }

        let backend = graph.backend();
        let attended = self.attention.apply(graph, &h, &backend.upload(inputs.couplings.view()));
        // Eq. 6. The matrix is symmetric, so its rows are its columns.
        let columns = backend.upload(standardised(&inputs.couplings).view());
        let scanned = self
            .filters
            .iter()
            .map(|filters| graph.leaky_relu(filters.apply(graph, &columns), 0.0));
        // Eq. 5, 7 and 8.
        let mut parts = vec![window(graph, &h, self.config.window), attended.output, h];
        parts.extend(scanned);
        if let Some((linear, norm)) = &self.shortcut {
            let x = norm.apply(graph, &linear.apply(graph, &[&embedding]));
            let spread = graph.constant(spread(&inputs.couplings).view());
            parts.push(self.context.iter().fold(x, |x, layer| {
                layer.apply(graph, &x, &features, &spread, self.config.dropout)
            }));
        }
        (parts, attended.weights)
    }

    /// The prediction layers (eq. 9).
    pub(super) fn decide<B: Backend>(&self, graph: &Graph<B>, mut parts: Vec<Var<B>>) -> Var<B> {
        for layer in &self.hidden {
            let x = layer.apply(graph, &parts.iter().collect::<Vec<_>>());
            parts = vec![graph.dropout(graph.leaky_relu(x, 0.0), self.config.dropout)];
        }
        self.exit.apply(graph, &parts.iter().collect::<Vec<_>>())
    }

    /// Eq. 16, summed over the residues and times `scale`, for `sites` with one kind of partner.
    pub fn loss<B: Backend>(
        &self,
        graph: &Graph<B>,
        logits: &Var<B>,
        sites: &[bool],
        partner: Partner,
        scale: f32,
    ) -> Var<B> {
        let weights = |of_sites: bool, weight: f32| {
            let counts =
                |(at, output): (usize, usize)| output == partner as usize && sites[at] == of_sites;
            Array2::from_shape_fn(logits.value().shape(), |cell| weight * f32::from(counts(cell)))
        };
        graph.logistic_loss(
            logits,
            weights(true, scale * self.config.site_weight).view(),
            weights(false, scale).view(),
        )
    }
}

/// Batch normalisation, with a protein's columns for the batch. A learnt scale and shift would add
/// nothing to the convolution that follows.
fn standardised(matrix: &Array2<f32>) -> Array2<f32> {
    let centred = matrix - matrix.sum() / matrix.len() as f32;
    let variance = centred.flatten().dot(&centred.flatten()) / matrix.len() as f32;
    centred * (variance + 1e-5).sqrt().recip()
}
