//! The language model's features, computed once for each protein and kept in half precision.
//!
//! An entry is one of the [`Part`]s of one sequence, as bare rows of `f16`. A pair map is symmetric,
//! so it keeps only the pairs `j ≤ i`.

use std::collections::HashSet;

use bytes::Bytes;
use coevo_nn::Backend;
use half::f16;
use half::slice::HalfFloatSliceExt;
use ndarray::{Array2, s};

use super::Trainer;
use crate::esm::{self, Features, Maps, PairInput};
use crate::{Error, Result};

/// Changes whenever the meaning or the layout of an entry does.
const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug)]
enum Part {
    Embedding,
    Inner,
    Logits,
    Contacts,
    Pairs(PairInput),
}

impl Part {
    fn all(maps: Maps) -> Vec<Self> {
        let more = match maps {
            Maps::None => vec![],
            Maps::Contacts => vec![Self::Contacts, Self::Inner],
            Maps::Pairs(input) => vec![Self::Contacts, Self::Inner, Self::Pairs(input)],
        };
        [vec![Self::Embedding, Self::Logits], more].concat()
    }
}

/// The row of an entry that holds the pair `(i, j)`.
fn pair_row(i: usize, j: usize) -> usize {
    i.max(j) * (i.max(j) + 1) / 2 + i.min(j)
}

/// The features of sequences of up to one window.
pub struct Cache<'a, B: Backend>(pub(super) &'a Trainer<'a, B>);

impl<B: Backend> Cache<'_, B> {
    fn key(&self, sequence: &[u8], part: Part) -> String {
        let model = (&self.0.esm.identity().fingerprint, self.0.backend.frozen_layout());
        crate::digest(&[format!("{VERSION} {model:?} {part:?} ").as_bytes(), sequence].concat())
    }

    /// The rows and columns of an entry.
    fn shape(&self, length: usize, part: Part) -> (usize, usize) {
        let (model, pairs) = (self.0.esm.identity(), pair_row(length, 0));
        match part {
            Part::Embedding | Part::Inner => (length, model.width),
            Part::Logits => (length, esm::VOCABULARY),
            Part::Contacts => (pairs, 1),
            Part::Pairs(input) => (pairs, input.channels(model.layers, model.heads)),
        }
    }

    /// An entry, if it is there and whole.
    fn entry(&self, sequence: &[u8], part: Part) -> Result<Option<Bytes>> {
        let (rows, columns) = self.shape(sequence.len(), part);
        let whole = |bytes: &Bytes| {
            bytemuck::try_cast_slice::<_, f16>(bytes).is_ok_and(|x| x.len() == rows * columns)
        };
        Ok(self.0.features.get(&self.key(sequence, part))?.filter(whole))
    }

    /// Runs the language model on each of `sequences` that lacks an entry.
    pub fn fill<'s>(&self, sequences: impl Iterator<Item = &'s [u8]>, maps: Maps) -> Result<()> {
        let (parts, mut seen, mut missing) = (Part::all(maps), HashSet::new(), Vec::new());
        for sequence in sequences.filter(|sequence| seen.insert(*sequence)) {
            let entries = parts
                .iter()
                .map(|&part| self.entry(sequence, part))
                .collect::<Result<Option<Vec<_>>>>()?;
            missing.extend(entries.is_none().then_some(sequence));
        }
        let mut done = 0;
        for batch in esm::batches(&missing, |sequence| sequence.len()) {
            for (sequence, features) in
                batch.iter().zip(self.0.esm.run(self.0.backend, batch, maps))
            {
                for &part in &parts {
                    let values = self.encode(&features, part, sequence.len());
                    self.0
                        .features
                        .put(&self.key(sequence, part), bytemuck::cast_slice(&values))?;
                }
            }
            done += batch.len();
            self.0.monitor.progress("language model", done, missing.len());
        }
        Ok(())
    }

    fn encode(&self, features: &Features<B>, part: Part, length: usize) -> Vec<f16> {
        let download =
            |tensor: Option<&B::Tensor>| self.0.backend.download(tensor.expect("it was asked for"));
        let (values, is_pairs) = match part {
            Part::Embedding => (download(Some(&features.embedding)), false),
            Part::Inner => (download(features.inner.as_ref()), false),
            Part::Logits => (features.logits.clone(), false),
            Part::Contacts => (download(features.contacts.as_ref()), true),
            Part::Pairs(_) => (download(features.pairs.as_ref()), true),
        };
        let (rows, columns) = self.shape(length, part);
        let mut encoded = vec![f16::ZERO; rows * columns];
        let mut rest = &mut encoded[..];
        let lines =
            values.to_shape((length, values.len() / length)).expect("a line for each residue");
        for (i, line) in lines.outer_iter().enumerate() {
            let kept = line.slice_move(s![..columns * if is_pairs { i + 1 } else { 1 }]);
            let target = rest.split_off_mut(..kept.len()).expect("the entry has this size");
            target.convert_from_f32_slice(kept.to_slice().expect("a dense row"));
        }
        encoded
    }

    /// Some rows of an entry.
    fn decode(
        &self,
        sequence: &[u8],
        part: Part,
        rows: impl Iterator<Item = usize>,
    ) -> Result<Array2<f32>> {
        let gone = || Error::Training("the feature cache was emptied during the run".to_owned());
        let (entry, (_, columns)) =
            (self.entry(sequence, part)?.ok_or_else(gone)?, self.shape(sequence.len(), part));
        let (stored, rows): (&[f16], Vec<_>) = (bytemuck::cast_slice(&entry), rows.collect());
        let mut chosen = Vec::with_capacity(rows.len() * columns);
        for run in rows.chunk_by(|row, next| row + 1 == *next) {
            chosen.extend_from_slice(&stored[run[0] * columns..][..run.len() * columns]);
        }
        Ok(Array2::from_shape_vec((rows.len(), columns), chosen.to_f32_vec()).expect("whole rows"))
    }

    /// L×width.
    pub fn embedding(&self, sequence: &[u8]) -> Result<Array2<f32>> {
        self.decode(sequence, Part::Embedding, 0..sequence.len())
    }

    /// The mean of the inner layers, L×width.
    pub fn inner(&self, sequence: &[u8]) -> Result<Array2<f32>> {
        self.decode(sequence, Part::Inner, 0..sequence.len())
    }

    /// The logits of the tokens at each residue.
    pub fn logits(&self, sequence: &[u8]) -> Result<Array2<f32>> {
        self.decode(sequence, Part::Logits, 0..sequence.len())
    }

    /// The L×L logits of ESM-2's contact head.
    pub fn contacts(&self, sequence: &[u8]) -> Result<Array2<f32>> {
        let length = sequence.len();
        let kept = self.decode(sequence, Part::Contacts, 0..pair_row(length, 0))?;
        Ok(Array2::from_shape_fn((length, length), |(i, j)| kept[[pair_row(i, j), 0]]))
    }

    /// The pair map of some `positions`.
    pub fn pairs(
        &self,
        sequence: &[u8],
        input: PairInput,
        positions: &[usize],
    ) -> Result<Array2<f32>> {
        let rows = positions.iter().flat_map(|&i| positions.iter().map(move |&j| pair_row(i, j)));
        self.decode(sequence, Part::Pairs(input), rows)
    }
}
