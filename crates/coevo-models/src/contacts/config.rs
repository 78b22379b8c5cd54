//! The sizes and options of the contact network.

use coevo_nn::ops::{Over, TRIANGLE_GROUP};
use serde::{Deserialize, Serialize};

use crate::esm::PairInput;
use crate::reading::Reading;

/// The sizes and options of a [`ContactNetwork`](super::ContactNetwork).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// Whether the language model's output is read, and not only the residues' letters.
    #[serde(default = "yes")]
    pub language_model: bool,
    /// Whether a residue reads the mean of the language model's inner layers beside its embedding.
    #[serde(default)]
    pub inner_layers: bool,
    /// If present, those values are cut off at this size.
    #[serde(default)]
    pub embedding_limit: Option<f32>,
    /// The share of their channels that training hides, the same ones in all of a crop.
    #[serde(default)]
    pub embedding_dropout: f32,
    /// The first features of each pair.
    pub pair_input: PairInput,
    /// Residues closer than this in the sequence are neighbours (eq. 1).
    pub sequence_reach: usize,
    /// So are, for each residue, this many that the edge selector ranks first (eq. 1).
    pub selected_edges: usize,
    /// The width of the edge selector's hidden layer.
    pub selector_width: usize,
    /// The neighbours that a residue samples in training.
    pub sampled_neighbours: usize,
    /// The width of each GraphSAGE layer (eq. 2 and 3).
    pub node_widths: Vec<usize>,
    /// The channels that each edge update adds (eq. 4 and 5). They follow the last node layers.
    pub edge_widths: Vec<usize>,
    /// Whether a leaky ReLU lies between eq. 4 and eq. 5.
    pub edge_activation: bool,
    /// The channels of the convolutional head.
    pub channels: usize,
    /// The dilation of each of its residual blocks.
    pub dilations: Vec<usize>,
    /// How the head normalises.
    pub norm: Over,
    /// The channels of a triangle multiplicative update after each block; 0 for none.
    pub triangle_width: usize,
    /// Whether the head is told how far apart two residues are in the sequence.
    pub relative_positions: bool,
    /// Whether it learns distances, and not only whether they are below 8 Å.
    #[serde(default = "yes")]
    pub distances: bool,
}

/// The value of a switch in a checkpoint that lacks it.
fn yes() -> bool {
    true
}

impl Config {
    /// The network as published.
    pub fn paper() -> Self {
        Self {
            language_model: true,
            inner_layers: false,
            embedding_limit: None,
            embedding_dropout: 0.0,
            pair_input: PairInput::LastLayer,
            sequence_reach: 10,
            selected_edges: 40,
            selector_width: 32,
            sampled_neighbours: 32,
            node_widths: vec![320, 160, 96],
            edge_widths: vec![128, 128],
            edge_activation: false,
            channels: 64,
            dilations: vec![1; 5],
            norm: Over::Column,
            triangle_width: 0,
            relative_positions: false,
            distances: true,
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
        let widths = self.node_widths.iter().chain(&self.edge_widths).chain(&self.dilations);
        let mut sizes =
            widths.chain([&self.selector_width, &self.sampled_neighbours, &self.channels]);
        if sizes.any(|size| !(1..=4096).contains(size)) {
            Some("every width and dilation must be from 1 to 4096")
        } else if self.node_widths.len() < self.edge_widths.len().max(1) {
            Some("there must be a node layer, and one for each edge update")
        } else if !self.triangle_width.is_multiple_of(TRIANGLE_GROUP) || self.triangle_width > 4096
        {
            Some("the triangle width must be a multiple of 16, up to 4096")
        } else {
            self.reading().fault()
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            inner_layers: true,
            embedding_limit: Some(1.0),
            embedding_dropout: 0.2,
            pair_input: PairInput::Strongest(63),
            selector_width: 16,
            node_widths: vec![128, 96, 96],
            edge_widths: vec![16, 16],
            edge_activation: true,
            channels: 48,
            dilations: vec![1, 2, 4, 1, 2, 1],
            norm: Over::Row,
            triangle_width: 16,
            relative_positions: true,
            ..Self::paper()
        }
    }
}
