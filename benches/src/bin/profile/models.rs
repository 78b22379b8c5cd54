//! The row for ESM-2, with seeded random weights.

use anyhow::Result;
use coevo_benches::kernels::Sweep;
use coevo_benches::random;
use coevo_models::contacts;
use coevo_models::esm::{Esm, Maps, Published};
use coevo_nn::{Backend, Checkpoint, Stored};
use serde_json::json;

const HEADS: usize = 20;
const TOKENS: usize = 33;

/// A size of ESM-2.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Size {
    #[value(name = "650m")]
    Large,
    #[value(name = "8m")]
    Small,
}

impl Size {
    pub fn row(self) -> &'static str {
        match self {
            Self::Large => "ESM-2 650M with contacts",
            Self::Small => "ESM-2 8M with contacts",
        }
    }

    fn layers_and_width(self) -> (usize, usize) {
        match self {
            Self::Large => (33, 1280),
            Self::Small => (6, 320),
        }
    }

    pub fn random<B: Backend>(self, on: &B) -> Result<Esm<B>> {
        let ((layers, width), mut weights) = (self.layers_and_width(), Checkpoint::default());
        let mut add = |name: &str, rows: usize, columns: usize, outputs: usize| {
            let weight = random(rows, columns) * if rows > 1 { 0.03 } else { 1.0 };
            weights.matrices.insert(format!("{name}.weight"), weight);
            weights.matrices.insert(format!("{name}.bias"), random(1, outputs) * 0.03);
        };
        for layer in 0..layers {
            let name = |part: &str| format!("esm.encoder.layer.{layer}.{part}");
            for part in ["self.query", "self.key", "self.value", "output.dense"] {
                add(&name(&format!("attention.{part}")), width, width, width);
            }
            add(&name("intermediate.dense"), 4 * width, width, 4 * width);
            add(&name("output.dense"), width, 4 * width, width);
            add(&name("attention.LayerNorm"), 1, width, width);
            add(&name("LayerNorm"), 1, width, width);
        }
        add("esm.embeddings.word_embeddings", TOKENS, width, width);
        add("esm.encoder.emb_layer_norm_after", 1, width, width);
        add("esm.contact_head.regression", 1, layers * HEADS, 1);
        add("lm_head.dense", width, width, width);
        add("lm_head.layer_norm", 1, width, width);
        add("lm_head", 1, 1, TOKENS);

        let config = json!({
            "hidden_size": width,
            "intermediate_size": 4 * width,
            "num_attention_heads": HEADS,
            "num_hidden_layers": layers,
            "layer_norm_eps": 1e-5,
            "token_dropout": true,
            "position_embedding_type": "rotary",
            "vocab_size": TOKENS,
        });
        let (bytes, mut packed) = ({ weights }.to_bytes(Stored::F16), Vec::new());
        let published = Published::new(config.to_string().as_bytes(), &[&bytes])?;
        published.pack(on, &mut packed)?;
        Ok(Esm::new(on, &published, packed.into())?)
    }

    /// The embedding, the logits, ESM-2's contact head and the contact network's input.
    pub fn time<B: Backend>(self, esm: &Esm<B>, sweep: &mut Sweep<B>) {
        let ((layers, width), on, tokens) = (self.layers_and_width(), sweep.on, sweep.length + 2);
        let sequence: Vec<_> =
            b"ACDEFGHIKLMNPQRSTVWY".iter().copied().cycle().take(sweep.length).collect();
        let (weights, maps) =
            (12 * width * width, Maps::Pairs(contacts::Config::default().pair_input));
        let work = [layers * tokens * (weights + 2 * tokens * width), layers * weights / 2];
        sweep.time(self.row(), work, || esm.run(on, &[&sequence], maps));
    }
}
