//! What a run learns from, in any of the forms that it is given, split by cluster.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use coevo_eval::split;
use coevo_io::{Protein, chains, labels};
use coevo_models::contacts::Chain;
use coevo_models::contacts::homodimer::Dimer;
use coevo_models::sites::{Annotated, Labelled, Partner, Supplied};
use coevo_models::training::{Family, Monitor, Split};
use ndarray::Array2;

use super::evidence::evidence;
use super::{collection, structures};
use crate::input::{self, Companions};
use crate::search;
use crate::supplied::Tables;

/// The share of the clusters of structures that is held out. A split is the same in every run.
const HELD_OUT_STRUCTURES: f64 = 0.04;
/// The share of the clusters of dimers, of which there are few.
const HELD_OUT_DIMERS: f64 = 0.15;
/// The share of the clusters of proteins with known sites.
const HELD_OUT_SITES: f64 = 0.1;
/// A small set holds out more, up to this many proteins or a tenth of all.
const ENOUGH_HELD_OUT: usize = 30;

/// Training data.
pub struct Data {
    /// A folder of PDB and mmCIF files, a file of chains or of site labels, or a folder with
    /// `contacts/` or `sites/` in it.
    pub path: PathBuf,
    /// A file or a folder of structures to validate on, in place of some clusters of the data.
    pub validation: Option<PathBuf>,
    /// The most proteins to take from each set. They come from as many clusters as they can.
    pub limit: Option<usize>,
    /// How many [mutants](Chain::mutant) of each training chain the contact network also learns from.
    pub mutants: usize,
    /// What the sites in a file of labels touch.
    pub partner: Partner,
    /// The label sets of a collection that are learnt from, or none for all.
    pub sets: Vec<String>,
    /// A folder of alignments of labelled proteins.
    pub alignments: Option<PathBuf>,
    /// A file or a folder of their PSSMs.
    pub pssms: Option<PathBuf>,
}

/// A protein with known sites, before its couplings are fitted.
pub struct Listed {
    pub protein: Protein,
    pub sites: Vec<bool>,
    pub partner: Partner,
    pub set: Option<String>,
    pub cluster: Option<String>,
    pub alignment: Option<PathBuf>,
    pub pssm: Option<Array2<f32>>,
}

impl Listed {
    pub fn new(protein: Protein, sites: Vec<bool>, partner: Partner) -> Self {
        Self { protein, sites, partner, set: None, cluster: None, alignment: None, pssm: None }
    }
}

/// A protein that may know its cluster.
trait Clustered {
    fn sequence(&self) -> &str;
    fn cluster(&self) -> Option<&str>;
    fn set_cluster(&mut self, name: String);

    /// The name of its cluster. Without one, a protein is alone with its sequence.
    fn group(&self) -> &str {
        self.cluster().unwrap_or(self.sequence())
    }
}

impl Clustered for Listed {
    fn sequence(&self) -> &str {
        &self.protein.sequence
    }

    fn cluster(&self) -> Option<&str> {
        self.cluster.as_deref()
    }

    fn set_cluster(&mut self, name: String) {
        self.cluster = Some(name);
    }
}

impl Clustered for chains::Chain {
    fn sequence(&self) -> &str {
        &self.seq
    }

    fn cluster(&self) -> Option<&str> {
        self.cluster.as_deref()
    }

    fn set_cluster(&mut self, name: String) {
        self.cluster = Some(name);
    }
}

/// The forms that data take.
enum Form {
    Collection,
    Structures,
    File,
}

impl Form {
    fn of(path: &Path) -> Self {
        if ["contacts", "sites"].iter().any(|part| path.join(part).is_dir()) {
            Self::Collection
        } else if path.is_dir() {
            Self::Structures
        } else {
            Self::File
        }
    }
}

impl Data {
    /// Whether the data are in the layout that can also teach secondary structure.
    pub(super) fn is_collection(&self) -> bool {
        matches!(Form::of(&self.path), Form::Collection)
    }

    /// Chains with known structure.
    pub(super) fn chains(&self) -> Result<Split<Chain>> {
        let chains = self.split(HELD_OUT_STRUCTURES, |path| match Form::of(path) {
            Form::Collection => read_chains(&path.join(collection::CHAINS)),
            Form::Structures => structures::chains(path),
            Form::File => read_chains(path),
        })?;
        let Split { training, validation } = chains
            .filter_map(|chain| Some(Chain { sequence: chain.seq.into_bytes(), cb: chain.cb }));
        let mutants = (0..self.mutants)
            .flat_map(|number| training.iter().map(move |chain| chain.mutant(number)));
        Ok(Split { training: training.iter().cloned().chain(mutants).collect(), validation })
    }

    /// Homodimers with known structure.
    pub(super) fn dimers(&self) -> Result<Split<Dimer>> {
        let dimers = self.split(HELD_OUT_DIMERS, |path| match Form::of(path) {
            Form::Collection => read_dimers(&path.join(collection::DIMERS)),
            Form::Structures => structures::dimers(path),
            Form::File => read_dimers(path),
        })?;
        Ok(dimers.filter_map(|dimer| {
            let chain = Chain { sequence: dimer.seq.into_bytes(), cb: dimer.cb };
            Some(Dimer { chain, partner: dimer.cb2?, touching: dimer.inter_heavy8? })
        }))
    }

    /// The chains of a collection that have known secondary structure.
    pub(super) fn annotated(&self) -> Result<Split<Annotated>> {
        let mut chains = read_chains(&self.path.join(collection::CHAINS))?;
        chains.retain(collection::clear_of_cb513());
        Ok(self.hold_out(chains, HELD_OUT_STRUCTURES).filter_map(|chain| {
            let rsa = chain.rsa.unwrap_or_else(|| vec![None; chain.seq.len()]);
            Some(Annotated {
                states: chain.ss8?.into_bytes(),
                sequence: chain.seq.into_bytes(),
                rsa,
            })
        }))
    }

    /// Proteins with both a structure and an alignment. Only a collection has any.
    pub(super) fn families(&self, monitor: &dyn Monitor) -> Result<Vec<Family>> {
        if self.is_collection() {
            collection::families(&self.path, monitor)
        } else {
            Ok(Vec::new())
        }
    }

    /// Proteins with known sites, with the couplings of those that have an alignment.
    pub(super) fn labelled(&self, monitor: &dyn Monitor) -> Result<Split<Labelled>> {
        let of_file =
            |labels::Labelled { protein, sites }| Listed::new(protein, sites, self.partner);
        let mut proteins = self.split(HELD_OUT_SITES, |path| match Form::of(path) {
            Form::Collection => collection::labelled(path),
            Form::Structures => structures::labelled(path),
            Form::File => input::read(path, |s| labels::read(s)?.map(|r| r.map(of_file)).collect()),
        })?;
        self.choose_sets(&mut proteins)?;
        // Most users have a sequence alone, so a collection is validated and calibrated on that.
        for listed in &mut proteins.validation {
            (listed.alignment, listed.pssm) = (None, None);
        }
        let alignments = self.alignments.as_deref().map(Companions::alignments).transpose()?;
        let pssms = self.pssms.as_deref().map(Tables::pssms).transpose()?;
        let (total, mut done) = (proteins.iter().count(), 0);
        let mut example = |listed: Listed| {
            let cluster = listed.group().to_owned();
            let Listed { protein, sites, partner, alignment, pssm, .. } = listed;
            let alignment =
                alignments.as_ref().map_or(Ok(None), |all| all.find(&protein))?.or(alignment);
            let pssm = pssms.as_ref().map_or(Ok(None), |all| all.find(&protein))?.or(pssm);
            let evidence = alignment.map(|path| evidence(&path, &protein, 1)).transpose()?;
            done += 1;
            monitor.progress("couplings of labelled proteins", done, total);
            let supplied = Supplied { pssm, structure: None };
            Ok(Labelled {
                sequence: protein.sequence.into_bytes(),
                sites,
                partner,
                cluster,
                evidence,
                supplied,
            })
        };
        let [training, validation] = [proteins.training, proteins.validation]
            .map(|side| side.into_iter().map(&mut example).collect::<Result<_>>());
        Ok(Split { training: training?, validation: validation? })
    }

    /// Leaves the chosen sets to learn from, and their kinds of partner to validate on.
    fn choose_sets(&self, proteins: &mut Split<Listed>) -> Result<()> {
        if self.sets.is_empty() {
            return Ok(());
        }
        let is_of = |listed: &Listed, set: &String| listed.set.as_ref() == Some(set);
        let Split { training, validation } = proteins;
        training.retain(|listed| self.sets.iter().any(|set| is_of(listed, set)));
        for set in &self.sets {
            let has_any = training.iter().any(|listed| is_of(listed, set));
            ensure!(
                has_any,
                "{} has no protein of the set {set:?} to learn from",
                self.path.display()
            );
        }
        validation.retain(|held| training.iter().any(|listed| listed.partner == held.partner));
        Ok(())
    }

    /// What `read` finds in the data. The validation side is a `share` of it, unless one was given.
    fn split<T: Clustered>(
        &self,
        share: f64,
        read: impl Fn(&Path) -> Result<Vec<T>>,
    ) -> Result<Split<T>> {
        let proteins = read(&self.path)?;
        let Some(path) = &self.validation else { return Ok(self.hold_out(proteins, share)) };
        Ok(Split { training: self.limited(proteins), validation: read(path)? })
    }

    fn hold_out<T: Clustered>(&self, proteins: Vec<T>, mut share: f64) -> Split<T> {
        let proteins = self.limited(proteins);
        let enough = ENOUGH_HELD_OUT.min(proteins.len().div_ceil(10));
        let held_out =
            |share| proteins.iter().filter(move |one| split::is_validation(one.group(), share, 0));
        while held_out(share).count() < enough {
            share += 0.002;
        }
        let (training, validation) = split::by_cluster(proteins, T::group, share, 0);
        Split { training, validation }
    }

    /// The proteins within the limit, each in its cluster.
    fn limited<T: Clustered>(&self, mut proteins: Vec<T>) -> Vec<T> {
        find_clusters(&mut proteins);
        let mut seen = HashMap::<String, usize>::new();
        proteins.sort_by_cached_key(|protein| {
            let cluster = protein.group();
            let earlier =
                *seen.entry(cluster.to_owned()).and_modify(|count| *count += 1).or_default();
            (earlier, split::fold(cluster, 1 << 30, 1))
        });
        proteins.truncate(self.limit.unwrap_or(usize::MAX));
        proteins
    }
}

/// Where the data name no cluster at all, finds them by alignment.
fn find_clusters<T: Clustered>(proteins: &mut [T]) {
    if proteins.iter().any(|protein| protein.cluster().is_some()) {
        return;
    }
    let sequences: Vec<_> = proteins.iter().map(|protein| protein.sequence().as_bytes()).collect();
    let mut names = HashMap::new();
    for (cluster, one) in search::clusters(&sequences).into_iter().zip(proteins) {
        let name = names.entry(cluster).or_insert_with(|| one.sequence().to_owned());
        one.set_cluster(name.clone());
    }
}

/// The chains of a file, which must all have coordinates.
pub fn read_chains(path: &Path) -> Result<Vec<chains::Chain>> {
    let chains: Vec<_> = input::read(path, |source| chains::read(source).collect())?;
    match chains.iter().find(|chain| chain.cb.is_empty()) {
        Some(chain) => bail!("{}: chain {:?} has no `cb`", path.display(), chain.id),
        None => Ok(chains),
    }
}

fn read_dimers(path: &Path) -> Result<Vec<chains::Chain>> {
    let whole = |dimer: chains::Chain| {
        let lacks = format!("{}: {:?} needs `cb2` and `inter_heavy8`", path.display(), dimer.id);
        (dimer.cb2.is_some() && dimer.inter_heavy8.is_some()).then_some(dimer).context(lacks)
    };
    read_chains(path)?.into_iter().map(whole).collect()
}
