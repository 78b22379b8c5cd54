//! What is kept of the attention maps.

use coevo_nn::ops::{MapScale, Probe};
use serde::{Deserialize, Serialize};

/// Brings the logarithms of attention weights to about unit spread.
const LOGARITHM: MapScale = MapScale::Logarithm { floor: 1e-5, centre: -6.0, spread: 2.0 };
/// Does the same for the contact head's logits.
const LOGIT_FACTOR: f32 = 0.25;

/// The channels that a contact network reads for each pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PairInput {
    /// The heads of the last layer, symmetrised and with APC, as in the PCP-GC-LM paper.
    LastLayer,
    /// The logarithms of so many symmetrised heads, those of any layer that ESM-2's contact head
    /// weighs most; then that head's logit.
    Strongest(usize),
}

impl PairInput {
    /// The number of channels, for a language model with so many layers and heads in each.
    pub fn channels(self, layers: usize, heads: usize) -> usize {
        match self {
            Self::LastLayer => heads,
            Self::Strongest(count) => count.min(layers * heads) + 1,
        }
    }
}

/// How much is wanted of the attention maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maps {
    /// Nothing.
    None,
    /// ESM-2's own contact head.
    Contacts,
    /// That, and a network's input.
    Pairs(PairInput),
}

/// ESM-2's contact head: a weight for each attention head, and an intercept.
pub struct Regression {
    pub weights: Vec<f32>,
    pub intercept: f32,
}

impl Maps {
    pub(super) fn probe(self, regression: &Regression, heads: usize) -> Option<Probe> {
        let weights = regression.weights.clone();
        let mut all: Vec<_> = (0..weights.len()).collect();
        let (kept, scale, regression_channel) = match self {
            Self::None => return None,
            Self::Contacts => (Vec::new(), LOGARITHM, None),
            Self::Pairs(PairInput::LastLayer) => {
                (all.split_off(all.len() - heads), MapScale::ProductCorrected, None)
            }
            Self::Pairs(PairInput::Strongest(count)) => {
                all.sort_by(|&a, &b| weights[b].abs().total_cmp(&weights[a].abs()));
                all.truncate(count);
                (all, LOGARITHM, Some(LOGIT_FACTOR))
            }
        };
        Some(Probe { weights, intercept: regression.intercept, kept, scale, regression_channel })
    }
}
