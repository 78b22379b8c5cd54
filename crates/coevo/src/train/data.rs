//! The training data in a folder, split by cluster. `docs/training.md` gives its layout.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use coevo_eval::split;
use coevo_io::{chains, labels};
use coevo_models::contacts::Chain;
use coevo_models::sites::{Annotated, Labelled, Partner};
use coevo_models::training::{Family, Monitor, Split};

use super::evidence::evidence;
use crate::input::{self, Companions};

/// The share of the clusters of structures that is held out. A split is the same in every run.
const HELD_OUT_STRUCTURES: f64 = 0.04;
/// The share of the clusters of proteins with known sites. These also calibrate the network.
const HELD_OUT_SITES: f64 = 0.1;
/// A family is also fitted with only every so-manyth row, to stand for shallower alignments.
const THINNINGS: [usize; 3] = [1, 12, 100];
/// Lines of `set/id` that are homologous, from `mmseqs easy-cluster --min-seq-id 0.25 -c 0.5
/// --cov-mode 1 -e 0.001 -s 6 --cluster-mode 1 --single-step-clustering 1` on `training-ids.tsv`.
const SITE_CLUSTERS: &str = include_str!("site_clusters.txt");

/// A folder of training data.
pub struct Data {
    /// The folder.
    pub folder: PathBuf,
    /// The most proteins to take from each set. They come from as many clusters as they can.
    pub limit: Option<usize>,
}

impl Data {
    /// Chains with known structure.
    pub(super) fn chains(&self) -> Result<Split<Chain>> {
        Ok(self
            .structures()?
            .filter_map(|chain| Some(Chain { sequence: chain.seq.into_bytes(), cb: chain.cb })))
    }

    /// Those of them with known secondary structure.
    pub(super) fn annotated(&self) -> Result<Split<Annotated>> {
        Ok(self.structures()?.filter_map(|chain| {
            let rsa = chain.rsa.unwrap_or_else(|| vec![None; chain.seq.len()]);
            Some(Annotated {
                states: chain.ss8?.into_bytes(),
                sequence: chain.seq.into_bytes(),
                rsa,
            })
        }))
    }

    fn structures(&self) -> Result<Split<chains::Chain>> {
        let chains = read_chains(&self.folder.join("contacts/train.jsonl.gz"))?;
        let clustered = chains
            .into_iter()
            .map(|chain| (chain.cluster.clone().unwrap_or(chain.id.clone()), chain));
        Ok(self.split(clustered.collect(), HELD_OUT_STRUCTURES))
    }

    /// Proteins with both a structure and an alignment, if the folder has any.
    pub(super) fn families(&self, monitor: &dyn Monitor) -> Result<Vec<Family>> {
        let targets = self.folder.join("contacts/msa_targets.jsonl.gz");
        if !targets.exists() {
            return Ok(Vec::new());
        }
        let mut chains = read_chains(&targets)?;
        // CASP's targets are for testing.
        chains.retain(|chain| !chain.src.starts_with("casp"));
        let (alignments, total) =
            (Companions::alignments(&self.folder.join("contacts/msa"))?, chains.len());
        let family = |(at, chain): (usize, chains::Chain)| {
            let (protein, path) = (chain.protein(), alignments.require(&chain.protein())?);
            let evidence = THINNINGS
                .iter()
                .map(|&step| evidence(&path, &protein, step))
                .collect::<Result<_>>()?;
            monitor.progress("couplings of families", at + 1, total);
            Ok(Family { chain: Chain { sequence: chain.seq.into_bytes(), cb: chain.cb }, evidence })
        };
        chains.into_iter().enumerate().map(family).collect()
    }

    /// The proteins of `training-ids.tsv`, with the couplings of those that have an alignment.
    pub(super) fn labelled(&self, monitor: &dyn Monitor) -> Result<Split<Labelled>> {
        let folder = self.folder.join("sites");
        let list = folder.join("training-ids.tsv");
        let clusters: HashMap<_, _> = SITE_CLUSTERS
            .lines()
            .flat_map(|line| line.split(' ').map(move |name| (name, line)))
            .collect();
        let (mut sets, mut proteins) = (HashMap::new(), Vec::new());
        for listed in input::read(&list, labels::read_training_ids)? {
            if !sets.contains_key(&listed.set) {
                sets.insert(listed.set.clone(), read_labels(&folder, &listed.set)?);
            }
            let name = format!("{}/{}", listed.set, listed.id);
            let found = sets[&listed.set]
                .get(&listed.id)
                .with_context(|| format!("{}: there are no labels for {name}", list.display()))?;
            let cluster =
                clusters.get(name.as_str()).map_or(name.clone(), |line| (*line).to_owned());
            proteins.push((
                cluster,
                (name, found.clone(), if listed.hetero { Partner::Hetero } else { Partner::Any }),
            ));
        }

        let Split { training, validation } = self.split(proteins, HELD_OUT_SITES);
        let alignments = site_alignments(&folder.join("msa"))?;
        let total = training.iter().filter(|(name, ..)| alignments.contains_key(name)).count();
        let example = |(_, labels::Labelled { protein, sites }, partner): (String, _, _),
                       evidence| {
            Labelled { sequence: protein.sequence.into_bytes(), sites, partner, evidence }
        };
        let mut done = 0;
        let training = training.into_iter().map(|protein| {
            let evidence = alignments.get(&protein.0).map(|path| {
                done += 1;
                monitor.progress("couplings of labelled proteins", done, total);
                evidence(path, &protein.1.protein, 1)
            });
            Ok(example(protein, evidence.transpose()?))
        });
        let validation = validation.into_iter().map(|protein| example(protein, None)).collect();
        Ok(Split { training: training.collect::<Result<_>>()?, validation })
    }

    /// Applies the limit to proteins with their clusters, and holds out a `share` of the clusters.
    fn split<T>(&self, proteins: Vec<(String, T)>, share: f64) -> Split<T> {
        let mut seen = HashMap::<String, usize>::new();
        let mut ranked: Vec<_> = proteins
            .into_iter()
            .map(|(cluster, protein)| {
                let earlier =
                    *seen.entry(cluster.clone()).and_modify(|count| *count += 1).or_default();
                ((earlier, split::fold(&cluster, 1 << 30, 1)), cluster, protein)
            })
            .collect();
        ranked.sort_by_key(|(rank, ..)| *rank);
        ranked.truncate(self.limit.unwrap_or(usize::MAX));
        let (training, validation) = split::by_cluster(ranked, |(_, cluster, _)| cluster, share, 0);
        Split { training, validation }.filter_map(|(.., protein)| Some(protein))
    }
}

fn read_chains(path: &Path) -> Result<Vec<chains::Chain>> {
    let chains: Vec<_> = input::read(path, |source| chains::read(source).collect())?;
    match chains.iter().find(|chain| chain.cb.is_empty()) {
        Some(chain) => anyhow::bail!("{}: chain {:?} has no `cb`", path.display(), chain.id),
        None => Ok(chains),
    }
}

/// The proteins of a label set by id: those in the folder of that name, or in `labels/<set>.*`.
fn read_labels(sites: &Path, set: &str) -> Result<HashMap<String, labels::Labelled>> {
    let has_folder = sites.join(set).is_dir();
    let folder = sites.join(if has_folder { set } else { "labels" });
    let entries = fs::read_dir(&folder).with_context(|| folder.display().to_string())?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| has_folder || input::stem(path) == set);
    paths.sort();
    let mut proteins = HashMap::new();
    for path in paths {
        let records: Vec<_> = input::read(&path, |source| labels::read(source)?.collect())?;
        proteins.extend(records.into_iter().map(|record| (record.protein.id.clone(), record)));
    }
    Ok(proteins)
}

/// The alignments that may be trained on, by `set/id`.
fn site_alignments(folder: &Path) -> Result<HashMap<String, PathBuf>> {
    let index = folder.join("INDEX.tsv");
    let entries = if index.exists() {
        input::read(&index, labels::read_alignment_index)?
    } else {
        Vec::new()
    };
    let named = entries.into_iter().filter(|entry| entry.trainable).map(|entry| {
        let set = if entry.label_set.starts_with("ppbs") { "ppbs" } else { &entry.label_set };
        (format!("{set}/{}", entry.label_id), folder.join(entry.file))
    });
    Ok(named.collect())
}
