//! ESM-2's weights on a device. The large matrices are packed once into the back end's own layout,
//! one after another; the vectors are read from the published files each time.

use std::io::Write;

use bytes::Bytes;
use coevo_nn::Backend;
use ndarray::{Array2, Axis, concatenate};
use rayon::prelude::*;

use super::probes::Regression;
use super::published::{Config, Published};
use super::{VOCABULARY, WINDOW};
use crate::{Error, Result};

const TOKENS: &str = "esm.embeddings.word_embeddings.weight";
/// In training, this share of the tokens was masked and had zeros for an embedding.
const MASKED_SHARE: f32 = 0.15 * 0.8;

pub struct Dense<B: Backend> {
    pub weight: B::Frozen,
    pub bias: B::Tensor,
}

pub struct Layer<B: Backend> {
    pub attention_norm: [B::Tensor; 2],
    pub qkv: Dense<B>,
    pub mix: Dense<B>,
    pub feed_norm: [B::Tensor; 2],
    pub expand: Dense<B>,
    pub contract: Dense<B>,
}

pub struct Weights<B: Backend> {
    pub tokens: B::Tensor,
    pub rotary: B::Tensor,
    pub layers: Vec<Layer<B>>,
    pub final_norm: [B::Tensor; 2],
    pub head: Dense<B>,
    pub head_norm: [B::Tensor; 2],
    pub decoder: Dense<B>,
    pub regression: Regression,
}

/// Published dense layers that read the same input, and so become one product.
struct Product {
    /// The names of each one's weight and bias.
    parts: Vec<[String; 2]>,
    inputs: usize,
    /// The outputs of each.
    outputs: usize,
}

impl Product {
    fn new(names: &[String], inputs: usize, outputs: usize) -> Self {
        let parts = names.iter().map(|name| [format!("{name}.weight"), format!("{name}.bias")]);
        Self { parts: parts.collect(), inputs, outputs }
    }

    /// All of them, in the order of the packed bytes.
    fn all(config: &Config) -> Vec<Self> {
        let (width, hidden) = (config.hidden_size, config.intermediate_size);
        let layers = (0..config.num_hidden_layers).flat_map(|layer| {
            let name = |part: &str| format!("esm.encoder.layer.{layer}.{part}");
            let qkv = ["query", "key", "value"].map(|part| name(&format!("attention.self.{part}")));
            [
                Self::new(&qkv, width, width),
                Self::new(&[name("attention.output.dense")], width, width),
                Self::new(&[name("intermediate.dense")], width, hidden),
                Self::new(&[name("output.dense")], hidden, width),
            ]
        });
        let head = Self::new(&["lm_head.dense".to_owned()], width, width);
        // The decoder shares the tokens' embeddings.
        let parts = vec![[TOKENS.to_owned(), "lm_head.bias".to_owned()]];
        layers.chain([head, Self { parts, inputs: width, outputs: VOCABULARY }]).collect()
    }

    fn shape(&self) -> (usize, usize) {
        (self.inputs, self.parts.len() * self.outputs)
    }

    /// The weights (0) or the biases (1) of all parts, one below the other.
    fn stacked(
        &self,
        published: &Published,
        which: usize,
        shape: (usize, usize),
    ) -> Result<Array2<f32>> {
        let parts = self.parts.iter().map(|names| published.matrix(&names[which], shape));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        Ok(concatenate(Axis(0), &parts.iter().map(|part| part.view()).collect::<Vec<_>>())
            .expect("one shape"))
    }
}

impl Published<'_> {
    /// The number of bytes that [`Self::pack`] writes.
    pub fn packed_size<B: Backend>(&self, backend: &B) -> usize {
        Product::all(&self.config).iter().map(|product| backend.frozen_size(product.shape())).sum()
    }

    /// Writes the large matrices in the layout of `backend`, to be kept and mapped into memory.
    ///
    /// # Errors
    /// If a weight is missing or has another shape, or writing fails.
    pub fn pack<B: Backend>(&self, backend: &B, out: &mut dyn Write) -> Result<()> {
        let freeze = |product: &Product| {
            Ok(backend.freeze(product.stacked(self, 0, (product.outputs, product.inputs))?.t()))
        };
        for products in Product::all(&self.config).chunks(4) {
            for bytes in products.par_iter().map(freeze).collect::<Result<Vec<_>>>()? {
                out.write_all(&bytes)?;
            }
        }
        Ok(())
    }

    /// For each position, the cosines and then the sines of its angles.
    fn rotary(&self) -> Array2<f32> {
        let half = self.config.hidden_size / self.config.num_attention_heads / 2;
        // The published frequencies are rounded, and the model was trained with them so.
        let names = [
            "esm.encoder.layer.0.attention.self.rotary_embeddings.inv_freq",
            "esm.rotary_embeddings.inv_freq",
        ];
        let frequencies =
            names.iter().find_map(|name| self.matrix(name, (1, half)).ok()).unwrap_or_else(|| {
                Array2::from_shape_fn((1, half), |(_, at)| {
                    10_000f32.powf(-(at as f32) / half as f32)
                })
            });
        Array2::from_shape_fn((WINDOW + 2, 2 * half), |(position, at)| {
            let angle = position as f32 * frequencies[[0, at % half]];
            if at < half { angle.cos() } else { angle.sin() }
        })
    }
}

impl<B: Backend> Weights<B> {
    pub fn new(backend: &B, published: &Published, mut packed: Bytes) -> Result<Self> {
        if packed.len() != published.packed_size(backend) {
            return Err(Error::LanguageModel("the packed weights have another size".to_owned()));
        }
        let (config, width) = (&published.config, published.config.hidden_size);
        let mut products = Product::all(config).into_iter();
        let mut dense = || -> Result<Dense<B>> {
            let product = products.next().expect("the products are taken in their order");
            let bias = product.stacked(published, 1, (1, product.outputs))?;
            let bytes = packed.split_to(backend.frozen_size(product.shape()));
            let bias = backend.upload(bias.flatten().view().insert_axis(Axis(0)));
            Ok(Dense { weight: backend.frozen(bytes, product.shape()), bias })
        };
        let norm = |name: &str| -> Result<[B::Tensor; 2]> {
            let [scale, shift] = ["weight", "bias"]
                .map(|part| published.matrix(&format!("{name}.{part}"), (1, width)));
            Ok([scale?, shift?].map(|vector| backend.upload(vector.view())))
        };

        let layers = (0..config.num_hidden_layers).map(|layer| {
            Ok(Layer {
                attention_norm: norm(&format!("esm.encoder.layer.{layer}.attention.LayerNorm"))?,
                qkv: dense()?,
                mix: dense()?,
                feed_norm: norm(&format!("esm.encoder.layer.{layer}.LayerNorm"))?,
                expand: dense()?,
                contract: dense()?,
            })
        });
        let layers = layers.collect::<Result<_>>()?;
        let kept = if config.token_dropout { 1.0 - MASKED_SHARE } else { 1.0 };
        let heads = config.num_hidden_layers * config.num_attention_heads;
        Ok(Self {
            tokens: backend.upload((published.matrix(TOKENS, (VOCABULARY, width))? * kept).view()),
            rotary: backend.upload(published.rotary().view()),
            layers,
            final_norm: norm("esm.encoder.emb_layer_norm_after")?,
            head: dense()?,
            head_norm: norm("lm_head.layer_norm")?,
            decoder: dense()?,
            regression: Regression {
                weights: published
                    .matrix("esm.contact_head.regression.weight", (1, heads))?
                    .into_iter()
                    .collect(),
                intercept: published.matrix("esm.contact_head.regression.bias", (1, 1))?[[0, 0]],
            },
        })
    }
}
