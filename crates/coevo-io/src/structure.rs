//! The protein chains of a PDB or mmCIF file.
//!
//! Only the first model is read, and of an atom's alternative locations the most occupied. Water,
//! ligands, nucleic acids and hydrogen are left out.
//!
//! These readers take only what contacts need, and ignore every other record. The `pdbtbx` crate
//! validates whole files, and even at its loosest refuses wwPDB entries such as 1IGY and CASP's
//! targets.

mod atoms;
mod b_factors;
mod builder;
mod matching;
mod mmcif;
mod pdb;
#[cfg(test)]
mod tests;

pub use b_factors::with_b_factors;
pub use matching::Match;

use crate::{Error, Point, Result, Source};

/// A structure's protein chains.
#[derive(Clone, Debug, PartialEq)]
pub struct Structure {
    /// The chains, in the file's order. There is at least one.
    pub chains: Vec<Chain>,
}

/// One protein chain.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chain {
    /// The author's name for the chain. It may be empty.
    pub id: String,
    /// The residues that have coordinates.
    pub residues: Vec<Residue>,
    /// The sequence of the molecule, unresolved residues included. Empty if the file has none.
    pub deposited: String,
}

/// One amino acid.
#[derive(Clone, Debug, PartialEq)]
pub struct Residue {
    /// Its letter. A modified residue has its parent's, or else X.
    pub letter: u8,
    /// The author's number.
    pub number: i32,
    /// The insertion code that follows the number.
    pub insertion: Option<char>,
    /// Its heavy atoms.
    pub atoms: Vec<Atom>,
}

/// One heavy atom.
#[derive(Clone, Debug, PartialEq)]
pub struct Atom {
    /// Its name, such as `CA`.
    pub name: String,
    /// Where it is.
    pub position: Point,
    /// The share of molecules in which it is there.
    pub occupancy: f32,
}

impl Structure {
    /// Reads a PDB or mmCIF file.
    pub fn read(source: Source) -> Result<Self> {
        let mut builder = builder::Builder::default();
        atoms::read(source, &mut builder)?;
        let chains = builder.finish();
        if chains.is_empty() {
            return Err(Error::content("the structure has no protein chain"));
        }
        Ok(Self { chains })
    }

    /// Keeps only the chains with these names, each of which must exist.
    pub fn retain(&mut self, ids: &[String]) -> Result<()> {
        if let Some(id) = ids.iter().find(|id| self.chains.iter().all(|chain| chain.id != **id)) {
            let known: Vec<_> = self.chains.iter().map(|chain| chain.id.as_str()).collect();
            let cause = format!("there is no protein chain `{id}`, only {}", known.join(", "));
            return Err(Error::content(cause));
        }
        self.chains.retain(|chain| ids.is_empty() || ids.contains(&chain.id));
        Ok(())
    }
}

impl Chain {
    /// The letters of the residues that have coordinates.
    pub fn observed(&self) -> String {
        self.residues.iter().map(|residue| char::from(residue.letter)).collect()
    }

    /// The deposited sequence, or the observed one if the file has none. [`Self::align`] gives
    /// each of its residues' Cβ and atoms.
    pub fn sequence(&self) -> String {
        if self.deposited.is_empty() { self.observed() } else { self.deposited.clone() }
    }
}

impl Residue {
    /// The position of the atom of this name.
    pub fn atom(&self, name: &str) -> Option<Point> {
        self.atoms.iter().find(|atom| atom.name == name).map(|atom| atom.position)
    }

    /// Cβ, or Cα for glycine. A missing Cβ is built from the backbone.
    pub fn cb(&self) -> Option<Point> {
        if self.letter == b'G' {
            return self.atom("CA");
        }
        self.atom("CB").or_else(|| {
            let (n, ca, c) = (self.atom("N")?, self.atom("CA")?, self.atom("C")?);
            let (u, v) = (difference(ca, n), difference(c, ca));
            let normal =
                |k: usize| u[(k + 1) % 3] * v[(k + 2) % 3] - u[(k + 2) % 3] * v[(k + 1) % 3];
            // Ideal tetrahedral geometry, with the coefficients of trRosetta (Yang et al. 2020).
            Some(
                [0, 1, 2]
                    .map(|k| ca[k] - 0.582_734 * normal(k) + 0.568_028 * u[k] - 0.540_675 * v[k]),
            )
        })
    }

    /// Whether the two Cα atoms are as close as those of neighbours in a chain.
    fn is_bonded_to(&self, other: &Self) -> bool {
        const FARTHEST: f32 = 4.3;
        let near =
            |(a, b)| difference(a, b).iter().map(|d| d * d).sum::<f32>() < FARTHEST * FARTHEST;
        self.atom("CA").zip(other.atom("CA")).is_some_and(near)
    }
}

fn difference(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}
