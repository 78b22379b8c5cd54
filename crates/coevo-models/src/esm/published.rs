//! ESM-2's files as Hugging Face publishes them: `config.json` and safetensors.

use std::fmt;

use ndarray::Array2;
use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};

use super::VOCABULARY;
use crate::{Error, Result};

/// The fields of `config.json` that inference needs.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub layer_norm_eps: f32,
    pub token_dropout: bool,
    position_embedding_type: String,
    emb_layer_norm_before: Option<bool>,
    vocab_size: usize,
}

impl Config {
    fn fault(&self) -> Option<&'static str> {
        let sizes = [
            self.hidden_size,
            self.intermediate_size,
            self.num_attention_heads,
            self.num_hidden_layers,
        ];
        if self.position_embedding_type != "rotary" || self.emb_layer_norm_before == Some(true) {
            Some("it has the position embeddings of ESM-1")
        } else if self.vocab_size != VOCABULARY {
            Some("its vocabulary is not ESM-2's 33 tokens")
        } else if sizes.iter().any(|size| !(1..1 << 16).contains(size))
            || !self.hidden_size.is_multiple_of(2 * self.num_attention_heads)
        {
            Some("its sizes do not fit together")
        } else {
            None
        }
    }
}

/// Tells language models apart, in whichever folder they lie.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// The number of layers.
    pub layers: usize,
    /// The width of the embedding.
    pub width: usize,
    /// The attention heads in each layer.
    pub heads: usize,
    /// A digest of the contact head and of a vector from each layer, which fine-tuning changes.
    pub fingerprint: String,
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "ESM-2 with {} layers of width {} ({})",
            self.layers, self.width, self.fingerprint
        )
    }
}

/// The bytes of a published model.
pub struct Published<'a> {
    pub(super) config: Config,
    shards: Vec<SafeTensors<'a>>,
}

impl<'a> Published<'a> {
    /// Reads `config.json` and the headers of the safetensors files.
    ///
    /// # Errors
    /// If they are broken or describe another architecture.
    pub fn new(config: &[u8], shards: &[&'a [u8]]) -> Result<Self> {
        let config: Config = serde_json::from_slice(config)
            .map_err(|error| Error::LanguageModel(format!("config.json: {error}")))?;
        if let Some(fault) = config.fault() {
            return Err(Error::LanguageModel(format!("config.json: {fault}")));
        }
        let shards =
            shards.iter().map(|bytes| SafeTensors::deserialize(bytes)).collect::<Result<_, _>>();
        let broken = |error| {
            Error::LanguageModel(format!("its weights are not whole safetensors ({error})"))
        };
        Ok(Self { config, shards: shards.map_err(broken)? })
    }

    /// Which model this is.
    ///
    /// # Errors
    /// If a weight is missing or has another shape.
    pub fn identity(&self) -> Result<Identity> {
        let (layers, width) = (self.config.num_hidden_layers, self.config.hidden_size);
        let heads = self.config.num_attention_heads;
        let mut vectors =
            vec![self.matrix("esm.contact_head.regression.weight", (1, layers * heads))?];
        for layer in 0..layers {
            vectors.push(
                self.matrix(&format!("esm.encoder.layer.{layer}.output.dense.bias"), (1, width))?,
            );
        }
        let bytes: Vec<_> = vectors.iter().flatten().flat_map(|x| x.to_le_bytes()).collect();
        Ok(Identity { layers, width, heads, fingerprint: crate::digest(&bytes)[..16].to_owned() })
    }

    /// A weight as a matrix. A vector is one row.
    pub(super) fn matrix(&self, name: &str, shape: (usize, usize)) -> Result<Array2<f32>> {
        // Version 5 of transformers saves layer norms under other names.
        let other = name
            .replace("LayerNorm.weight", "LayerNorm.gamma")
            .replace("LayerNorm.bias", "LayerNorm.beta");
        let view = self
            .shards
            .iter()
            .find_map(|shard| shard.tensor(name).or_else(|_| shard.tensor(&other)).ok());
        let values = view
            .filter(|view| view.shape().last() == Some(&shape.1))
            .and_then(|view| coevo_nn::floats(&view));
        values.and_then(|values| Array2::from_shape_vec(shape, values).ok()).ok_or_else(|| {
            Error::LanguageModel(format!("it has no {}×{} weight `{name}`", shape.0, shape.1))
        })
    }
}
