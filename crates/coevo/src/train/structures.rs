//! Training examples from a folder of PDB and mmCIF files.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use coevo_eval::contacts::{touching, touching_within};
use coevo_io::chains::Chain;
use coevo_io::structure::Match;
use coevo_io::{Kind, Point, Protein, Structure};
use coevo_models::sites::Partner;
use rayon::prelude::*;

use super::data::Listed;
use crate::input;

/// A chain with fewer resolved residues is a peptide: a partner, but no example.
const SHORTEST: usize = 20;
/// A residue with a heavy atom this close to another chain, in ångström, is a site, as in PPBS.
const SITE_REACH: f32 = 4.0;
/// Two copies of a chain with fewer pairs of residues within 8 Å only graze each other.
const SMALLEST_INTERFACE: usize = 50;

/// One chain of a structure.
struct Subunit<'a> {
    protein: Protein,
    placed: Match<'a>,
    atoms: Vec<Vec<Point>>,
}

impl Subunit<'_> {
    fn is_copy_of(&self, other: &Self) -> bool {
        self.protein.sequence == other.protein.sequence
    }

    fn chain(&self) -> Chain {
        let Protein { id, sequence, .. } = self.protein.clone();
        Chain { id, seq: sequence, cb: self.placed.cb(), ..Chain::default() }
    }
}

/// The chains of a structure. Without a deposited sequence, a chain takes that of the longest of its
/// copies, which may differ in what is resolved.
fn subunits<'a>(structure: &'a Structure, name: &str) -> Vec<Subunit<'a>> {
    let mut sequences: Vec<_> = structure.chains.iter().map(|chain| chain.sequence()).collect();
    sequences.sort_by_key(|sequence| std::cmp::Reverse(sequence.len()));
    let subunit = |chain: &'a coevo_io::structure::Chain| {
        let own = chain.sequence();
        let holds = |sequence: &&String| {
            chain.deposited.is_empty()
                && own.len() >= SHORTEST
                && chain.align(sequence.as_bytes()).identical == own.len()
        };
        let protein = Protein::new(
            format!("{name}_{}", chain.id),
            sequences.iter().find(holds).unwrap_or(&own),
        );
        let placed = chain.align(protein.residues());
        Subunit { protein, atoms: placed.atoms(), placed }
    };
    structure.chains.iter().map(subunit).collect()
}

/// The `examples` of each different protein in each structure. They are made from the protein's
/// copies, best resolved first, and all chains. Files of other kinds are passed over.
fn read<T: Send>(
    folder: &Path,
    wanted: &str,
    examples: impl Fn(&[&Subunit], &[Subunit]) -> Vec<T> + Sync,
) -> Result<Vec<T>> {
    let listed =
        || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>();
    let mut paths = listed().with_context(|| input::name(folder))?;
    paths.retain(|path| path.is_file());
    paths.sort();
    let of_file = |path: &Path| {
        let source = input::open(path)?;
        if !matches!(source.kind(), Kind::Pdb | Kind::Mmcif) {
            return Ok(Vec::new());
        }
        let structure = Structure::read(source).with_context(|| input::name(path))?;
        let (all, mut seen) = (subunits(&structure, &input::stem(path)), HashSet::new());
        let proteins = all.iter().filter(|one| one.placed.chain.residues.len() >= SHORTEST);
        let found = proteins.filter(|one| seen.insert(&one.protein.sequence)).flat_map(|one| {
            let mut copies: Vec<_> = all.iter().filter(|other| other.is_copy_of(one)).collect();
            copies.sort_by_key(|copy| std::cmp::Reverse(copy.placed.identical));
            examples(&copies, &all)
        });
        Ok(found.collect())
    };
    let found: Vec<Vec<T>> = paths.par_iter().map(|path| of_file(path)).collect::<Result<_>>()?;
    let found: Vec<_> = found.into_iter().flatten().collect();
    ensure!(
        !found.is_empty(),
        "{}: it has no PDB or mmCIF file with {wanted}",
        input::name(folder)
    );
    Ok(found)
}

/// Each different chain of each structure.
pub fn chains(folder: &Path) -> Result<Vec<Chain>> {
    read(folder, "a protein chain", |copies, _| vec![copies[0].chain()])
}

/// Each protein that touches a copy of itself, with the copy that it touches most.
pub fn dimers(folder: &Path) -> Result<Vec<Chain>> {
    read(folder, "two touching copies of a chain", |copies, _| {
        let pairs =
            copies[1..].iter().map(|other| (other, touching(&copies[0].atoms, &other.atoms)));
        let largest = pairs.max_by_key(|(_, pairs)| pairs.len());
        let dimer = largest.filter(|(_, pairs)| pairs.len() >= SMALLEST_INTERFACE);
        Vec::from_iter(dimer.map(|(other, pairs)| Chain {
            cb2: Some(other.placed.cb()),
            inter_heavy8: Some(pairs),
            ..copies[0].chain()
        }))
    })
}

/// The resolved residues of each protein, labelled for each kind of partner that it touches.
pub fn labelled(folder: &Path) -> Result<Vec<Listed>> {
    read(folder, "two touching chains", |copies, all| {
        let protein = &copies[0].protein;
        let is_resolved = |at: &usize| copies.iter().any(|copy| !copy.atoms[*at].is_empty());
        let resolved = || (0..protein.len()).filter(is_resolved);
        let example = |partner| {
            let mut sites = vec![false; protein.len()];
            for (copy, other) in copies.iter().flat_map(|&copy| all.iter().map(move |o| (copy, o)))
            {
                if !std::ptr::eq(copy, other)
                    && (partner == Partner::Any || !other.is_copy_of(copy))
                {
                    for [at, _] in touching_within(&copy.atoms, &other.atoms, SITE_REACH) {
                        sites[at] = true;
                    }
                }
            }
            let sequence: String =
                resolved().map(|at| char::from(protein.residues()[at])).collect();
            let sites: Vec<_> = resolved().map(|at| sites[at]).collect();
            sites
                .contains(&true)
                .then(|| Listed::new(Protein::new(&protein.id, sequence), sites, partner))
        };
        Partner::ALL.into_iter().filter_map(example).collect()
    })
}
