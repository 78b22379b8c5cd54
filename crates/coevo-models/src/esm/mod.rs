//! The protein language model ESM-2 (Lin et al. 2023), of any size, for inference.

mod probes;
mod published;
mod weights;

use std::iter::once;

use coevo_nn::ops::{Finish, Lists, Norm, Over, Sequences};
use coevo_nn::{Backend, Tensor};
use ndarray::{Array2, Axis};

pub use self::probes::{Maps, PairInput};
pub use self::published::{Identity, Published};
use self::weights::{Dense, Weights};
use crate::Result;
use crate::residues::AMINO_ACIDS;

/// The most residues that ESM-2 was trained to read at once.
pub const WINDOW: usize = 1022;

/// The letters of the tokens from [`FIRST_LETTER`] on.
const LETTERS: &[u8] = b"LAGVSERTIDPKQNFYMHWCXBUZO";
const FIRST_LETTER: usize = 4;
const START: usize = 0;
const END: usize = 2;
pub(crate) const VOCABULARY: usize = 33;

/// The token of a residue. Letters that ESM-2 lacks, such as J, are read as X.
fn token(residue: u8) -> usize {
    let place = LETTERS.iter().position(|&letter| letter == residue.to_ascii_uppercase());
    FIRST_LETTER + place.unwrap_or(AMINO_ACIDS.len())
}

/// What the language model finds in a sequence of L residues.
pub struct Features<B: Backend> {
    /// The last layer's output, L×width.
    pub embedding: B::Tensor,
    /// The mean output of the second half of the layers before it, each normalised like the last,
    /// unless [`Maps::None`] was asked for.
    pub inner: Option<B::Tensor>,
    /// The logits of the 33 tokens at each residue.
    pub logits: Array2<f32>,
    /// The L×L logits of ESM-2's own contact head, unless [`Maps::None`] was asked for.
    pub contacts: Option<B::Tensor>,
    /// The pair map that [`Maps::Pairs`] asks for.
    pub pairs: Option<B::Tensor>,
}

/// The distribution over the twenty amino acids at each residue, from the logits of all tokens.
pub fn profile(logits: &Array2<f32>) -> Array2<f32> {
    let mut profile = logits.select(Axis(1), &AMINO_ACIDS.map(token));
    for mut row in profile.outer_iter_mut() {
        let largest = row.fold(f32::MIN, |largest, &x| largest.max(x));
        row.mapv_inplace(|x| (x - largest).exp());
        row /= row.sum();
    }
    profile
}

/// Groups consecutive items into batches of about a window's residues, so that one pass over the
/// weights serves several short sequences.
pub(crate) fn batches<T>(
    items: &[T],
    residues: impl Fn(&T) -> usize,
) -> impl Iterator<Item = &[T]> {
    let mut rest = items;
    std::iter::from_fn(move || {
        let mut total = residues(rest.first()?);
        let fits = |item: &&T| {
            total += residues(item);
            total <= WINDOW
        };
        let count = 1 + rest[1..].iter().take_while(fits).count();
        rest.split_off(..count)
    })
}

/// ESM-2, on a device.
pub struct Esm<B: Backend> {
    identity: Identity,
    epsilon: f32,
    weights: Weights<B>,
}

impl<B: Backend> Esm<B> {
    /// The model, from its published files and what [`Published::pack`] made of them for this
    /// back end.
    ///
    /// # Errors
    /// If a weight is missing or has another shape, or `packed` has another size.
    pub fn new(backend: &B, published: &Published, packed: bytes::Bytes) -> Result<Self> {
        let weights = Weights::new(backend, published, packed)?;
        Ok(Self {
            identity: published.identity()?,
            epsilon: published.config.layer_norm_eps,
            weights,
        })
    }

    /// Which model this is.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Reads sequences as one batch. No result depends on the other sequences.
    ///
    /// # Panics
    /// If there is no sequence, or one is empty or longer than [`WINDOW`].
    pub fn run(&self, backend: &B, sequences: &[&[u8]], maps: Maps) -> Vec<Features<B>> {
        assert!(!sequences.is_empty() && sequences.iter().all(|s| (1..=WINDOW).contains(&s.len())));
        let weights = &self.weights;
        let norm = |x: &B::Tensor, [scale, shift]: &[B::Tensor; 2]| {
            backend.normalise(
                x,
                scale,
                shift,
                Norm { over: Over::Row, epsilon: self.epsilon, slope: 1.0 },
            )
        };
        let dense = |x: &B::Tensor, layer: &Dense<B>, finish: Finish<B::Tensor>| {
            backend.frozen_linear(x, &layer.weight, &layer.bias, finish)
        };

        let lengths: Vec<_> = sequences.iter().map(|sequence| sequence.len() + 2).collect();
        let batch =
            Sequences { lengths: &lengths, heads: self.identity.heads, rotary: &weights.rotary };
        let probe = maps.probe(&weights.regression, self.identity.heads);
        let start = |probe| lengths.iter().map(move |&tokens| backend.start_maps(probe, tokens));
        let mut reductions: Vec<_> = probe.iter().flat_map(start).collect();

        let tokens = sequences
            .iter()
            .flat_map(|s| once(START).chain(s.iter().copied().map(token)).chain([END]));
        let mut x = backend.gather(&weights.tokens, &Lists::means(tokens.map(once)));
        let inner_layers = self.identity.layers / 2..self.identity.layers;
        let share = 1.0 / inner_layers.len() as f32;
        let mut inner = probe.is_some().then(|| backend.zeros(x.rows(), x.columns()));
        for (at, layer) in weights.layers.iter().enumerate() {
            if inner_layers.contains(&at) {
                let add = |sum| backend.combine(1.0, sum, share, &norm(&x, &weights.final_norm));
                inner = inner.map(add);
            }
            let qkv = dense(&norm(&x, &layer.attention_norm), &layer.qkv, Finish::Plain);
            let probing = probe.as_ref().map(|probe| (probe, &mut reductions[..]));
            x = dense(&backend.self_attention(&qkv, &batch, probing), &layer.mix, Finish::Add(&x));
            let hidden = dense(&norm(&x, &layer.feed_norm), &layer.expand, Finish::Gelu);
            x = dense(&hidden, &layer.contract, Finish::Add(&x));
        }
        let x = norm(&x, &weights.final_norm);
        let head = norm(&dense(&x, &weights.head, Finish::Gelu), &weights.head_norm);
        let logits = backend.download(&dense(&head, &weights.decoder, Finish::Plain));

        let mut reductions = reductions.into_iter();
        let mut end = 0;
        let features = lengths.iter().map(|tokens| {
            end += tokens;
            let residues = end - tokens + 1..end - 1;
            let reduced = probe
                .as_ref()
                .zip(reductions.next())
                .map(|(probe, maps)| backend.finish_maps(probe, maps));
            let (contacts, pairs) =
                reduced.map(|reduced| (reduced.regression, reduced.channels)).unzip();
            let rows = Lists::means(residues.clone().map(once));
            Features {
                embedding: backend.gather(&x, &rows),
                inner: inner.as_ref().map(|inner| backend.gather(inner, &rows)),
                logits: logits.slice(ndarray::s![residues, ..]).to_owned(),
                contacts,
                pairs: pairs.flatten(),
            }
        });
        features.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_those_of_the_published_vocabulary() {
        assert_eq!(b"LAcXOJ*".map(token), [4, 5, 23, 24, 28, 24, 24]);
    }

    #[test]
    fn batches_fill_a_window_and_keep_the_order() {
        let found: Vec<_> = batches(&[500, 500, 23, 1022, 1], |&length| length).collect();
        assert_eq!(found, [&[500, 500][..], &[23], &[1022], &[1]]);
    }
}
