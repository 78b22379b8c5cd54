//! Which files a prediction becomes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use coevo_io::{matrix, rr};
use rayon::prelude::*;

use super::atomic::{BUFFER, cannot_write};
use super::{file, tables};
use crate::prediction::Prediction;

type Writer = BufWriter<File>;
type Content<'a> = Box<dyn Fn(&mut Writer) -> io::Result<()> + Send + Sync + 'a>;

/// Writes a new file, and returns its size.
pub fn create(path: &Path, content: impl FnOnce(&mut Writer) -> io::Result<()>) -> Result<u64> {
    let written = || -> io::Result<u64> {
        let mut writer = BufWriter::with_capacity(BUFFER, File::create(path)?);
        content(&mut writer)?;
        writer.flush()?;
        Ok(writer.get_ref().metadata()?.len())
    };
    written().with_context(|| cannot_write(path))
}

/// Writes every result into `folder`, and returns the files' names and sizes.
pub fn write_all(folder: &Path, prediction: &Prediction) -> Result<BTreeMap<String, u64>> {
    let write = |(name, content): (&str, Content)| {
        Ok((name.to_owned(), create(&folder.join(name), content)?))
    };
    contents(prediction).into_par_iter().map(write).collect()
}

fn contents(prediction: &Prediction) -> Vec<(&'static str, Content<'_>)> {
    let protein = &prediction.protein;
    let mut files: Vec<(_, Content)> = Vec::new();
    if let Some(couplings) = &prediction.couplings {
        let list = |between| {
            Box::new(move |w: &mut Writer| tables::write_couplings(w, protein, couplings, between))
        };
        files.push((file::COUPLINGS_TSV, list(false)));
        if couplings.chain_lengths.len() > 1 {
            files.push((file::INTERCHAIN_TSV, list(true)));
        }
    }
    if let Some(contacts) = &prediction.contacts {
        files.push((file::CONTACTS_RR, Box::new(move |w| rr::write(w, protein, contacts.view()))));
    }
    if let Some(distogram) = &prediction.distogram {
        let bins = distogram.probabilities.view();
        files.push((file::DISTOGRAM, Box::new(move |w| matrix::write_npz(w, "dist", bins))));
    }
    if let Some(sites) = &prediction.sites {
        files.push((file::SITES, Box::new(move |w| tables::write_sites(w, protein, sites))));
    }
    let arrays = [
        (file::COUPLINGS, prediction.couplings.as_ref().map(|couplings| &couplings.scores)),
        (file::CONTACTS, prediction.contacts.as_ref()),
        (file::DISTANCES, prediction.distogram.as_ref().map(|distogram| &distogram.expected)),
        (file::EDGES, prediction.edges.as_ref()),
        (file::HOMODIMER, prediction.homodimer.as_ref()),
        (file::ATTENTION, prediction.attention.as_ref()),
        (file::EMBEDDING, prediction.embedding.as_ref()),
    ];
    for (name, array) in arrays {
        if let Some(array) = array {
            files.push((name, Box::new(move |w| matrix::write_npy(w, array.view()))));
        }
    }
    for attachment in &prediction.attachments {
        files.push((attachment.name, Box::new(move |w| (attachment.content)(w))));
    }
    files
}
