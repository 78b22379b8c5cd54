//! The sets in a folder of public data.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use coevo_io::chains::{self, Chain};
use coevo_io::labels::{self, IndexedAlignment, Labelled, TrainingId};
use coevo_io::protein;

use crate::files;

/// Data that the folder lacks. A row that needs them says so, and has not failed.
#[derive(Debug)]
pub struct Missing(pub String);

impl fmt::Display for Missing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "missing: {}", self.0)
    }
}

impl std::error::Error for Missing {}

/// A labelled protein that has an alignment.
pub struct Aligned {
    /// Its row of the index.
    pub entry: IndexedAlignment,
    /// Its labels.
    pub known: Labelled,
    /// The alignment.
    pub path: PathBuf,
}

impl Aligned {
    /// The kind of partner that its labels count.
    pub fn partner(&self) -> &'static str {
        let set = self.entry.label_set.as_str();
        let is_any = set.starts_with("ppbs") || ["dset448", "dset500"].contains(&set);
        if is_any { "any" } else { "hetero" }
    }
}

/// A folder laid out as `docs/reproduce.md` says.
pub struct Sets {
    folder: PathBuf,
    /// The files of labels that were read, since many tables need the same large ones.
    labels: RefCell<HashMap<PathBuf, Vec<Labelled>>>,
}

impl Sets {
    /// The sets in a folder.
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), labels: RefCell::default() }
    }

    /// A file or folder that must be there.
    pub fn path(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        if path.exists() { Ok(path) } else { Err(Missing(name.into()).into()) }
    }

    /// The file of a set of chains.
    pub fn chain_file(&self, set: &str) -> Result<PathBuf> {
        self.path(&format!("contacts/{set}.jsonl.gz"))
    }

    /// A set of chains.
    pub fn chains(&self, set: &str) -> Result<Vec<Chain>> {
        files::read(&self.chain_file(set)?, |source| chains::read(source).collect())
    }

    /// The alignment of a chain of `msa_targets`.
    pub fn alignment(&self, chain: &Chain) -> Result<PathBuf> {
        self.path(&format!("contacts/msa/{}.aln.gz", chain.id))
    }

    /// A set of labelled proteins.
    pub fn labelled(&self, set: &str) -> Result<Vec<Labelled>> {
        let union = |sets: &[String]| -> Result<_> {
            Ok(sets.iter().map(|set| self.labelled(set)).collect::<Result<Vec<_>>>()?.concat())
        };
        let name = match (set, set.strip_prefix("ppbs_")) {
            ("dset422", _) => return union(&["dset186", "dset72", "dset164"].map(String::from)),
            ("ppbs", _) => return union(&ppbs_parts()),
            ("train335" | "test60" | "test315", _) => format!("labels/{set}.fa"),
            (_, Some(part)) => format!("ppbs/labels_{part}.txt"),
            (_, None) => format!("labels/{set}.txt"),
        };
        let path = self.path(&format!("sites/{name}.gz"))?;
        let mut read = self.labels.borrow_mut();
        if !read.contains_key(&path) {
            read.insert(
                path.clone(),
                files::read(&path, |source| labels::read(source)?.collect())?,
            );
        }
        Ok(read[&path].clone())
    }

    /// The proteins of the CoGANPPIS paper's `train`, `val` or `test` part of a set.
    pub fn split(&self, set: &str, part: &str) -> Result<Vec<Labelled>> {
        let list = self.path(&format!("sites/split/{set}_{part}_seq.txt.gz"))?;
        let listed: Vec<_> = files::read(&list, |source| protein::read(source, "")?.collect())?;
        let all = self.labelled(set)?;
        let found = listed.iter().map(|listed| {
            let known = all.iter().find(|known| known.protein.sequence == listed.sequence);
            known.cloned().with_context(|| format!("{}: {set} lacks {}", list.display(), listed.id))
        });
        found.collect()
    }

    /// The proteins that shipped weights may learn from.
    pub fn training(&self) -> Result<Vec<(TrainingId, Labelled)>> {
        let listed = files::read(&self.path("sites/training-ids.tsv")?, labels::read_training_ids)?;
        let known = self.look_up(listed.iter().map(|entry| (&entry.set, &entry.id)))?;
        Ok(listed.into_iter().zip(known).collect())
    }

    /// The labelled proteins that have an alignment.
    pub fn aligned(&self) -> Result<Vec<Aligned>> {
        let index = files::read(&self.path("sites/msa/INDEX.tsv")?, labels::read_alignment_index)?;
        let known = self.look_up(index.iter().map(|entry| (&entry.label_set, &entry.label_id)))?;
        let aligned = index.into_iter().zip(known).map(|(entry, known)| {
            Ok(Aligned { path: self.path(&format!("sites/msa/{}", entry.file))?, entry, known })
        });
        aligned.collect()
    }

    /// Those of them that shipped weights have not learnt from. Train335 repeats many proteins of
    /// Dset422 whose alignments are not `trainable`, so that flag alone does not say.
    pub fn aligned_and_unseen(&self) -> Result<Vec<Aligned>> {
        let (mut aligned, training) = (self.aligned()?, self.training()?);
        aligned.retain(|Aligned { entry, known: Labelled { protein, .. }, .. }| {
            let is_seen = training.iter().any(|(listed, seen)| {
                listed.id == protein.id || seen.protein.sequence == protein.sequence
            });
            !entry.trainable && !is_seen
        });
        Ok(aligned)
    }

    /// The labels of each `(set, id)`.
    fn look_up<'a>(
        &self,
        names: impl Iterator<Item = (&'a String, &'a String)>,
    ) -> Result<Vec<Labelled>> {
        let mut sets = HashMap::<_, HashMap<_, _>>::new();
        let found = names.map(|(set, id)| {
            if !sets.contains_key(set) {
                let by_id = self.labelled(set)?.into_iter().map(|l| (l.protein.id.clone(), l));
                sets.insert(set, by_id.collect());
            }
            sets[set].get(id).cloned().with_context(|| format!("{set} has no labels for {id}"))
        });
        found.collect()
    }
}

/// Labelled proteins in three lines each.
pub fn label_lines<'a>(proteins: impl IntoIterator<Item = &'a Labelled>) -> String {
    let lines = proteins.into_iter().map(|Labelled { protein, sites }| {
        let labels = String::from_iter(sites.iter().map(|&site| if site { '1' } else { '0' }));
        format!(">{}\n{}\n{labels}\n", protein.id, protein.sequence)
    });
    lines.collect()
}

/// The label sets that make up PPBS.
pub fn ppbs_parts() -> Vec<String> {
    let levels = ["70", "homology", "topology", "none"];
    ["validation", "test"].map(|part| levels.map(|level| format!("ppbs_{part}_{level}"))).concat()
}
