//! Which predictions there are, and which known protein each one is for.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use coevo::input;
use coevo::output::summary::Summary;
use coevo::output::{file, folder_name, visible_entries};
use coevo_io::Protein;

use super::Common;

/// A file of predictions.
pub struct Listed {
    pub path: PathBuf,
    /// The protein, if the file is in one of our folders.
    pub protein: Option<Protein>,
}

/// The files that PREDICTIONS stands for.
pub struct Listing {
    pub files: Vec<Listed>,
    /// Which of our files they are, if a folder of ours was named.
    pub name: Option<&'static str>,
    /// Whether PREDICTIONS is a file or one protein's folder, and not a collection.
    pub is_single: bool,
}

/// Lists a file, one protein's folder, an output folder, or a folder of another tool's files.
/// From our folders it takes the first of `names` that any of them has.
pub fn list(path: &Path, names: &[&'static str]) -> Result<Listing> {
    if !path.is_dir() {
        let summary = path.parent().and_then(|folder| Summary::read(folder).ok());
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let protein = summary.filter(|summary| summary.has(&name)).map(|summary| summary.protein());
        return Ok(Listing {
            files: vec![Listed { path: path.into(), protein }],
            name: None,
            is_single: true,
        });
    }
    let is_ours = |folder: &Path| folder.join(file::SUMMARY).is_file();
    let is_single = is_ours(path);
    let entries = if is_single {
        vec![path.into()]
    } else {
        visible_entries(path).with_context(|| input::name(path))?
    };
    let (folders, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| is_ours(entry));
    if folders.is_empty() {
        let files = others.into_iter().filter(|path| path.is_file());
        let files: Vec<_> = files.map(|path| Listed { path, protein: None }).collect();
        ensure!(!files.is_empty(), "{} holds no predictions", path.display());
        return Ok(Listing { files, name: None, is_single });
    }
    let summaries =
        folders.iter().map(|folder| Summary::read(folder)).collect::<Result<Vec<_>>>()?;
    let Some(&name) = names.iter().find(|name| summaries.iter().any(|summary| summary.has(name)))
    else {
        bail!("{} holds no {}", path.display(), names.join(" or "));
    };
    let having = folders.iter().zip(&summaries).filter(|(_, summary)| summary.has(name));
    let files = having.map(|(folder, summary)| Listed {
        path: folder.join(name),
        protein: Some(summary.protein()),
    });
    Ok(Listing { files: files.collect(), name: Some(name), is_single })
}

/// What was left out of an evaluation.
#[derive(Default)]
pub struct Coverage {
    /// Known proteins without a prediction.
    pub missing: Vec<String>,
    /// Predictions of proteins that are not known.
    pub without_truth: Vec<String>,
}

impl Coverage {
    /// A line for each kind of omission.
    pub fn notes(&self) -> Vec<String> {
        let kinds = [
            ("No prediction", &self.missing),
            ("Predicted, but not in the truth", &self.without_truth),
        ];
        let present = kinds.into_iter().filter(|(_, ids)| !ids.is_empty());
        present.map(|(kind, ids)| format!("{kind} ({}): {}", ids.len(), some_of(ids))).collect()
    }
}

fn some_of(ids: &[String]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = ids.iter().take(SHOWN).map(|id| id.escape_debug().to_string()).collect();
    shown.join(", ") + if ids.len() > SHOWN { ", …" } else { "" }
}

/// An id, and the sequence if it is known.
pub type Key<'a> = (&'a str, Option<&'a str>);

/// Pairs known proteins with predictions, as indices in that order.
///
/// A prediction is found by id, and else by sequence. Known proteins without one are an error,
/// unless the user allows it or has named a single protein's prediction.
pub fn join(
    known: &[Key],
    predicted: &[Key],
    is_single: bool,
    args: &Common,
) -> Result<(Vec<(usize, usize)>, Coverage)> {
    let (mut by_id, mut by_sequence) = (HashMap::<_, Vec<usize>>::new(), HashMap::new());
    for (index, &(id, sequence)) in predicted.iter().enumerate() {
        by_id.entry(folder_name(id)).or_default().push(index);
        by_sequence.entry(sequence).or_insert(index);
    }
    let (mut pairs, mut coverage) = (Vec::new(), Coverage::default());
    let mut used = vec![false; predicted.len()];
    for (index, &(id, sequence)) in known.iter().enumerate() {
        let namesakes = by_id.get(&folder_name(id)).map_or(&[][..], Vec::as_slice);
        let found = match namesakes.iter().find(|&&other| predicted[other].1 == sequence) {
            Some(exact) => Some(exact),
            None if namesakes.len() > 1 => {
                bail!("{} has several predictions for {id}", input::name(&args.predictions))
            }
            None if known.len() == 1 && predicted.len() == 1 => Some(&0),
            None => namesakes.first().or_else(|| by_sequence.get(&sequence)),
        };
        match found {
            Some(&prediction) => {
                pairs.push((index, prediction));
                used[prediction] = true;
            }
            None => coverage.missing.push(id.into()),
        }
    }
    let unused = predicted.iter().zip(used).filter(|(_, used)| !used);
    coverage.without_truth = unused.map(|(&(id, _), _)| id.into()).collect();

    let (predictions, truth) = (input::name(&args.predictions), input::name(&args.truth));
    ensure!(
        !pairs.is_empty(),
        "no prediction in {predictions} ({}) has the id or sequence of a protein in {truth} ({})",
        some_of(&coverage.without_truth),
        some_of(&coverage.missing),
    );
    ensure!(
        coverage.missing.is_empty() || args.allow_missing || (is_single && predicted.len() == 1),
        "{} of the {} proteins in {truth} have no prediction in {predictions}: {}. \
         --allow-missing scores the rest",
        coverage.missing.len(),
        known.len(),
        some_of(&coverage.missing),
    );
    Ok((pairs, coverage))
}
