//! A folder of data in the layout that the shipped weights learn from. `docs/training.md` gives it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use coevo_io::{chains, labels};
use coevo_models::contacts::Chain;
use coevo_models::sites::Partner;
use coevo_models::training::{Family, Monitor};

use super::data::{Listed, read_chains};
use super::evidence::evidence;
use crate::input::{self, Companions};
use crate::supplied::Tables;

/// The chains with known structure.
pub const CHAINS: &str = "contacts/train.jsonl.gz";
/// The homodimers.
pub const DIMERS: &str = "contacts/dimers_train.jsonl.gz";

/// A family is also fitted with only every so-manyth row, to stand for shallower alignments.
const THINNINGS: [usize; 3] = [1, 12, 100];
/// Lines of `set/id` that are homologous, from `mmseqs easy-cluster --min-seq-id 0.25 -c 0.5
/// --cov-mode 1 -e 0.001 -s 6 --cluster-mode 1 --single-step-clustering 1` on `training-ids.tsv`.
const SITE_CLUSTERS: &str = include_str!("site_clusters.txt");
/// The ids in [`CHAINS`] that `mmseqs easy-search -s 7.5 -e 0.001` finds for CB513's sequences.
const CB513_HOMOLOGUES: &str = include_str!("cb513_homologues.txt");

/// The chains that may teach secondary structure, which is tested on CB513.
pub fn clear_of_cb513() -> impl Fn(&chains::Chain) -> bool {
    let homologues: HashSet<_> = CB513_HOMOLOGUES.split_whitespace().collect();
    move |chain| !homologues.contains(chain.id.as_str())
}

/// Proteins with both a structure and an alignment, if the folder has any.
pub fn families(folder: &Path, monitor: &dyn Monitor) -> Result<Vec<Family>> {
    let targets = folder.join("contacts/msa_targets.jsonl.gz");
    if !targets.exists() {
        return Ok(Vec::new());
    }
    let mut chains = read_chains(&targets)?;
    // CASP's targets are for testing.
    chains.retain(|chain| !chain.src.starts_with("casp"));
    let (alignments, total) = (Companions::alignments(&folder.join("contacts/msa"))?, chains.len());
    let family = |(at, chain): (usize, chains::Chain)| {
        let (protein, path) = (chain.protein(), alignments.require(&chain.protein())?);
        let evidence =
            THINNINGS.iter().map(|&step| evidence(&path, &protein, step)).collect::<Result<_>>()?;
        monitor.progress("couplings of families", at + 1, total);
        Ok(Family { chain: Chain { sequence: chain.seq.into_bytes(), cb: chain.cb }, evidence })
    };
    chains.into_iter().enumerate().map(family).collect()
}

/// The proteins of `training-ids.tsv`, with any alignments and PSSMs.
pub fn labelled(folder: &Path) -> Result<Vec<Listed>> {
    let folder = folder.join("sites");
    let (list, alignments) =
        (folder.join("training-ids.tsv"), site_alignments(&folder.join("msa"))?);
    let pssms = folder.join("pssm/graphppis_pssm.tsv.gz");
    let pssms = pssms.exists().then(|| Tables::pssms(&pssms)).transpose()?;
    let clusters: HashMap<_, _> = SITE_CLUSTERS
        .lines()
        .flat_map(|line| line.split(' ').map(move |name| (name, line)))
        .collect();
    let (mut sets, mut proteins) = (HashMap::new(), Vec::new());
    for row in input::read(&list, labels::read_training_ids)? {
        if !sets.contains_key(&row.set) {
            sets.insert(row.set.clone(), read_labels(&folder, &row.set)?);
        }
        let name = format!("{}/{}", row.set, row.id);
        let labels::Labelled { protein, sites } = sets[&row.set]
            .get(&row.id)
            .with_context(|| format!("{}: there are no labels for {name}", list.display()))?
            .clone();
        proteins.push(Listed {
            set: Some(row.set),
            cluster: clusters.get(name.as_str()).map(|&line| line.to_owned()),
            alignment: alignments.get(&name).cloned(),
            pssm: pssms.as_ref().map_or(Ok(None), |pssms| pssms.find(&protein))?,
            ..Listed::new(protein, sites, if row.hetero { Partner::Hetero } else { Partner::Any })
        });
    }
    Ok(proteins)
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
