//! Sets of chains and homodimers, made again from the wwPDB's entries.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use coevo_eval::contacts::touching;
use coevo_io::chains::Chain;
use coevo_io::table::Table;
use coevo_io::{Protein, Source, Structure};

use super::download::{NotFound, download};
use crate::files;

/// A row of `chains.tsv`.
pub struct Listed {
    /// Such as `1ABC_A`, `hs:1abca_A.2` or `db55:1ABC_r_A`; for a dimer, `1ABC_AB`.
    id: String,
    is_dimer: bool,
    /// The residues that the chain had when the set was made.
    length: usize,
    /// Whether it had the deposited sequence, and not the observed residues alone.
    deposited: bool,
    cluster: String,
}

/// Reads the chains of each set.
pub fn read_list(source: Source) -> coevo_io::Result<BTreeMap<String, Vec<Listed>>> {
    let (table, mut sets) = (Table::read(source)?, BTreeMap::<_, Vec<_>>::new());
    let [set, id, length, deposited, cluster] =
        table.require(["set", "id", "length", "deposited", "cluster"])?;
    for row in table.rows() {
        sets.entry(row.text(set).to_owned()).or_default().push(Listed {
            id: row.text(id).into(),
            is_dimer: row.text(set).starts_with("dimers"),
            length: row.parse(length, "a count")?,
            deposited: row.flag(deposited)?,
            cluster: row.text(if row.text(cluster).is_empty() { id } else { cluster }).into(),
        });
    }
    Ok(sets)
}

/// Makes a set, and keeps the entries in `folder`. A chain that the archive no longer has as it was
/// is named and left out. If the server fails, so does the set.
pub fn rebuild(listed: &[Listed], server: &str, folder: &Path) -> Result<Vec<Chain>> {
    let mut chains = Vec::new();
    for one in listed {
        let chain = match one.fetch(server, folder) {
            Err(error) if !error.is::<NotFound>() => return Err(error),
            path => path.and_then(|path| one.build(&files::read(&path, Structure::read)?)),
        };
        match chain {
            Ok(chain) => chains.push(chain),
            Err(error) => eprintln!("{} is left out: {error:#}", one.id),
        }
    }
    let (found, wanted) = (chains.len(), listed.len());
    ensure!(4 * found >= 3 * wanted, "only {found} of its {wanted} chains could be made");
    Ok(chains)
}

impl Listed {
    /// The names of the chain and of its partner. An empty one stands for the first chain.
    fn names(&self) -> (&str, &str) {
        let names = self.id.split('.').next().and_then(|id| id.rsplit('_').next());
        let names = names.unwrap_or_default();
        names.split_at_checked(1).filter(|_| self.is_dimer).unwrap_or((names, ""))
    }

    /// The entry's file. A chain that pairs with its own symmetry mate needs the assembly.
    fn fetch(&self, server: &str, folder: &Path) -> Result<PathBuf> {
        let entry = self.id.rsplit(':').next().and_then(|id| id.get(..4));
        let entry = entry.filter(|entry| entry.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let entry = entry.with_context(|| format!("{} names no entry", self.id))?.to_lowercase();
        let (directory, name) = match self.names() {
            (own, partner) if self.is_dimer && own == partner => {
                ("assemblies/mmCIF/divided", format!("{entry}-assembly1.cif.gz"))
            }
            _ => ("structures/divided/mmCIF", format!("{entry}.cif.gz")),
        };
        let path = folder.join(&name);
        if !path.exists() {
            files::write(
                &path,
                download(&format!("{server}/{directory}/{}/{name}", &entry[1..3]))?,
            )?;
        }
        Ok(path)
    }

    fn build(&self, structure: &Structure) -> Result<Chain> {
        let (name, partner) = self.names();
        let own = structure.chains.iter().find(|chain| name.is_empty() || chain.id == name);
        let own = own.with_context(|| format!("the entry has no protein chain {name}"))?;
        let whole = if own.deposited.is_empty() { own.observed() } else { own.deposited.clone() };
        let seq = if self.deposited {
            whole
        } else {
            let placed = own.align(whole.as_bytes()).residues.into_iter();
            let letters = placed.map(|residue| residue.map_or('X', |found| found.letter.into()));
            String::from_iter(letters).trim_matches('X').to_owned()
        };
        // A set was cleared of test chains as it was, so a domain must not become a whole chain.
        let (length, listed) = (seq.len(), self.length);
        ensure!(5 * length.abs_diff(listed) <= listed, "it has {length} residues, not {listed}");

        let placed = own.align(seq.as_bytes());
        let mut chain = Chain {
            id: self.id.clone(),
            src: "wwpdb".into(),
            cb: placed.cb(),
            full_seq: self.deposited,
            cluster: Some(self.cluster.clone()),
            ..Chain::default()
        };
        if self.is_dimer {
            let (copies, atoms) = (structure.find(&Protein::new("", &seq))?, placed.atoms());
            let others = copies.iter().filter(|copy| {
                copy.chain.id != own.id && (partner == name || copy.chain.id == partner)
            });
            let interfaces = others.map(|copy| (copy.cb(), touching(&atoms, &copy.atoms())));
            let largest = interfaces.max_by_key(|(_, pairs)| pairs.len());
            let touches = largest.filter(|(_, pairs)| !pairs.is_empty());
            (chain.cb2, chain.inter_heavy8) = Some(touches.context("no copy touches it")?).unzip();
        }
        Ok(Chain { seq, ..chain })
    }
}
