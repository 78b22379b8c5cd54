//! The couplings of training alignments, which are fitted once and then kept.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use coevo_io::{AMINO_ACIDS, Protein};
use coevo_models::Evidence;
use coevo_models::training::Store;
use ndarray::{Array2, Axis, concatenate, s};

use crate::{cache, couplings, input, pipeline};

/// What every `step`-th row of a protein's alignment says.
pub fn evidence(path: &Path, protein: &Protein, step: usize) -> Result<Evidence> {
    let settings = couplings::Settings::default();
    let content = coevo_models::digest(&fs::read(path).with_context(|| input::name(path))?);
    let key = (env!("CARGO_PKG_VERSION"), &settings, content, &protein.sequence, step);
    let (key, store) = (coevo_models::digest(format!("{key:?}").as_bytes()), cache::features());

    // An entry has a row for each residue: its scores, its frequencies and its depth.
    let (length, last) = (protein.len(), protein.len() + AMINO_ACIDS.len());
    let kept = store.get(&key)?.and_then(|bytes| {
        let values = bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value));
        Array2::from_shape_vec((length, last + 1), values.collect()).ok()
    });
    if let Some(table) = kept {
        return Ok(Evidence {
            scores: table.slice(s![.., ..length]).to_owned(),
            frequencies: table.slice(s![.., length..last]).to_owned(),
            depth: table.column(last).to_owned(),
        });
    }

    let mut alignment = input::alignment_of(path, protein)?;
    alignment.rows = alignment.rows.slice(s![..;step, ..]).as_standard_layout().into_owned();
    let found =
        couplings::infer(&alignment, &settings, |_| {}).with_context(|| input::name(path))?;
    let found = pipeline::evidence(&found)
        .with_context(|| format!("{}: it is not an alignment of proteins", input::name(path)))?;
    let table = concatenate![
        Axis(1),
        found.scores,
        found.frequencies,
        found.depth.view().insert_axis(Axis(1))
    ];
    store.put(&key, &Vec::from_iter(table.iter().flat_map(|value| value.to_le_bytes())))?;
    Ok(found)
}
