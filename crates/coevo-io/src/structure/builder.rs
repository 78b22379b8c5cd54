//! From a list of atoms, as both formats have it, to chains of amino acids.

use std::collections::HashMap;

use super::atoms::{Fields, Sink};
use super::{Atom, Chain, Residue};
use crate::source::text;
use crate::{Result, Source};

/// The names of each letter: the standard one, then modified forms and force fields' variants.
const NAMES: [(u8, &[&str]); 25] = [
    (b'A', &["ALA", "DAL", "AIB"]),
    (b'B', &["ASX"]),
    (b'C', &["CYS", "CSO", "CSD", "CME", "OCS", "CSX", "CAS", "YCM", "CYX", "CYM"]),
    (b'D', &["ASP", "ASH", "PHD"]),
    (b'E', &["GLU", "GLH", "CGU"]),
    (b'F', &["PHE"]),
    (b'G', &["GLY"]),
    (b'H', &["HIS", "HIC", "HID", "HIE", "HIP", "HSD", "HSE", "HSP"]),
    (b'I', &["ILE"]),
    (b'K', &["LYS", "MLY", "M3L", "MLZ", "KCX", "LLP", "ALY", "LYN"]),
    (b'L', &["LEU", "NLE"]),
    (b'M', &["MET", "MSE", "FME"]),
    (b'N', &["ASN"]),
    (b'O', &["PYL"]),
    (b'P', &["PRO", "HYP"]),
    (b'Q', &["GLN", "PCA"]),
    (b'R', &["ARG"]),
    (b'S', &["SER", "SEP"]),
    (b'T', &["THR", "TPO"]),
    (b'U', &["SEC"]),
    (b'V', &["VAL"]),
    (b'W', &["TRP"]),
    (b'X', &["UNK"]),
    (b'Y', &["TYR", "PTR", "TYS"]),
    (b'Z', &["GLX"]),
];

fn letter(name: &[u8]) -> Option<u8> {
    let has_name = |names: &[&str]| names.iter().any(|known| known.as_bytes() == name);
    NAMES.iter().find(|(_, names)| has_name(names)).map(|&(letter, _)| letter)
}

/// Atoms that share a residue, which may yet turn out to be a ligand.
struct Group {
    residue: Residue,
    name: Vec<u8>,
    /// Whether it is an amino acid by its name, and part of a chain by its record.
    is_standard: bool,
}

#[derive(Default)]
pub struct Builder {
    chains: Vec<(Vec<u8>, Vec<Group>)>,
    places: HashMap<Vec<u8>, usize>,
    deposited: HashMap<Vec<u8>, String>,
}

impl Sink for Builder {
    const ALL_MODELS: bool = false;

    fn add_deposited(&mut self, chain: &[u8], name: &[u8]) {
        let sequence = self.deposited.entry(chain.to_vec()).or_default();
        sequence.push(letter(name).unwrap_or(b'X').into());
    }

    fn add_atom(&mut self, fields: &Fields, source: &Source) -> Result<()> {
        let first_letter = fields.name.iter().find(|byte| byte.is_ascii_alphabetic());
        let is_hydrogen = match fields.element {
            [letter] if letter.is_ascii_alphabetic() => b"HD".contains(letter),
            _ => first_letter == Some(&b'H'),
        };
        if is_hydrogen || matches!(fields.residue, b"HOH" | b"WAT" | b"DOD" | b"SOL") {
            return Ok(());
        }
        let number = source.parse(fields.number, "a residue number")?;
        let insertion = fields.insertion.first().map(|&code| char::from(code));
        let mut position = [0.0; 3];
        for (value, field) in position.iter_mut().zip(fields.position) {
            *value = source.parse(field, "a coordinate")?;
        }
        let occupancy = crate::source::parse(fields.occupancy).unwrap_or(1.0);
        let atom = Atom { name: text(fields.name), position, occupancy };

        let groups = self.groups(fields.chain);
        let same_place = |group: &&mut Group| {
            (group.residue.number, group.residue.insertion) == (number, insertion)
        };
        match groups.last_mut().filter(same_place) {
            Some(group) if group.name == fields.residue => {
                let atoms = &mut group.residue.atoms;
                match atoms.iter_mut().find(|known| known.name == atom.name) {
                    Some(known) if atom.occupancy > known.occupancy => *known = atom,
                    Some(_) => {}
                    None => atoms.push(atom),
                }
            }
            // Two amino acids were modelled at one place; the first stands for it.
            Some(_) if !fields.alternative.is_empty() => {}
            _ => {
                let known = letter(fields.residue);
                groups.push(Group {
                    residue: Residue {
                        letter: known.unwrap_or(b'X'),
                        number,
                        insertion,
                        atoms: vec![atom],
                    },
                    name: fields.residue.to_vec(),
                    is_standard: known.is_some() && (!fields.is_hetero || fields.residue == b"MSE"),
                });
            }
        }
        Ok(())
    }
}

impl Builder {
    fn groups(&mut self, chain: &[u8]) -> &mut Vec<Group> {
        if !self.places.contains_key(chain) {
            self.places.insert(chain.to_vec(), self.chains.len());
            self.chains.push((chain.to_vec(), Vec::new()));
        }
        &mut self.chains[self.places[chain]].1
    }

    /// The chains that hold amino acids.
    pub fn finish(mut self) -> Vec<Chain> {
        let chains = self.chains.into_iter().map(|(id, groups)| Chain {
            id: text(&id),
            residues: amino_acids(groups),
            deposited: self.deposited.remove(&id).unwrap_or_default(),
        });
        chains.filter(|chain| !chain.residues.is_empty()).collect()
    }
}

/// The standard residues, and any others that have a backbone and are bonded into the chain. That
/// keeps every modified residue, and no calcium ion (also `CA`) or free amino acid.
fn amino_acids(groups: Vec<Group>) -> Vec<Residue> {
    let keep = |(at, group): (usize, &Group)| {
        let neighbours = [at.wrapping_sub(1), at + 1].map(|other| groups.get(other));
        let is_bonded =
            neighbours.iter().flatten().any(|other| other.residue.is_bonded_to(&group.residue));
        group.is_standard || (is_bonded && group.residue.atom("N").is_some())
    };
    let kept: Vec<bool> = groups.iter().enumerate().map(keep).collect();
    groups.into_iter().zip(kept).filter(|(_, kept)| *kept).map(|(group, _)| group.residue).collect()
}
