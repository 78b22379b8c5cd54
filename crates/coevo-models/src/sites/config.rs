//! The sizes and options of the site network.

use serde::{Deserialize, Serialize};

use crate::reading::Reading;

/// The sizes and options of a [`SiteNetwork`](super::SiteNetwork).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// How many networks of these sizes learn side by side. Their logits are averaged.
    #[serde(default = "one")]
    pub members: usize,
    /// If present, the paper's features and the embedding are projected together to this width.
    pub projection: Option<usize>,
    /// If present, the embedding is also projected to this width for the prediction layers.
    pub shortcut: Option<usize>,
    /// Whether those projections read the mean of the language model's inner layers too.
    #[serde(default)]
    pub inner_layers: bool,
    /// If present, what they read is cut off at this size. A few channels of ESM-2 are so large that
    /// dropping them out drowns the rest.
    #[serde(default)]
    pub embedding_limit: Option<f32>,
    /// The layers that pass any shortcut between neighbours in the sequence and in space.
    #[serde(default)]
    pub context_layers: usize,
    /// The width of what they pass.
    #[serde(default = "wide")]
    pub message_width: usize,
    /// Where the coupling matrix comes from.
    #[serde(default)]
    pub couplings: Couplings,
    /// The share of the embedding's channels that training hides. They are the same in all of a
    /// protein, or the context would average the noise away and learn the protein by heart.
    pub embedding_dropout: f32,
    /// The residues in the local window, an odd number.
    pub window: usize,
    /// The taps of each convolution over the coupling column (eq. 6), odd numbers.
    pub kernels: Vec<usize>,
    /// The filters of each.
    pub filters: usize,
    /// The widths of the prediction layers before the last (eq. 9).
    pub hidden: Vec<usize>,
    /// The dropout after each.
    pub dropout: f32,
    /// The weight of a site in the loss (eq. 16).
    pub site_weight: f32,
    /// The width of the head that predicts secondary structure and accessibility.
    pub structure_width: usize,
}

/// The members of a checkpoint that does not say.
fn one() -> usize {
    1
}

/// The width of the messages in a checkpoint that does not say.
fn wide() -> usize {
    64
}

/// What fills the matrix that stands where the paper has its DCA scores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Couplings {
    /// The probabilities of ESM-2's contact head, corrected by any alignment.
    #[default]
    Both,
    /// Those probabilities alone.
    LanguageModel,
    /// The positive plmDCA scores, or zeros without an alignment.
    Alignment,
    /// Zeros.
    None,
}

impl Config {
    /// The network as published.
    pub fn paper() -> Self {
        Self {
            members: one(),
            projection: None,
            shortcut: None,
            inner_layers: false,
            embedding_limit: None,
            context_layers: 0,
            message_width: wide(),
            couplings: Couplings::Both,
            embedding_dropout: 0.0,
            window: 7,
            kernels: vec![13, 15, 17],
            filters: 16,
            hidden: vec![1024, 256, 8],
            dropout: 0.1,
            site_weight: 4.0,
            structure_width: 96,
        }
    }

    /// The columns of [`Inputs::embedding`](super::Inputs::embedding), for a language model so wide.
    pub fn embedding_width(&self, width: usize) -> usize {
        self.reading().width(width)
    }

    pub(crate) fn reading(&self) -> Reading {
        Reading {
            inner_layers: self.inner_layers,
            limit: self.embedding_limit,
            dropout: self.embedding_dropout,
        }
    }

    pub(super) fn fault(&self) -> Option<&'static str> {
        let odd = || self.kernels.iter().chain([&self.window]);
        let widths = self.hidden.iter().chain(&self.projection).chain(&self.shortcut);
        let mut sizes =
            widths.chain(odd()).chain([&self.filters, &self.message_width, &self.structure_width]);
        if sizes.any(|size| !(1..=4096).contains(size)) {
            Some("every size must be from 1 to 4096")
        } else if self.context_layers > 64 {
            Some("the context layers must be at most 64")
        } else if !(1..=64).contains(&self.members) {
            Some("the members must be from 1 to 64")
        } else if odd().any(|size| size % 2 == 0) {
            Some("the window and the kernels must have odd sizes")
        } else if !(0.0..1.0).contains(&self.dropout) {
            Some("a dropout must be at least 0 and less than 1")
        } else {
            self.reading().fault()
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            members: 4,
            projection: Some(16),
            shortcut: Some(96),
            inner_layers: true,
            embedding_limit: Some(1.0),
            context_layers: 4,
            message_width: 32,
            embedding_dropout: 0.3,
            hidden: vec![96],
            site_weight: 1.5,
            ..Self::paper()
        }
    }
}
