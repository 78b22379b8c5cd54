//! A known structure of a protein.

use std::io::{Cursor, Read};
use std::sync::Arc;

use coevo_eval::contacts::touching;
use coevo_io::structure::Match;
use coevo_io::{Kind, Point, Protein, Source, Structure};

/// A structure's file, and where a protein's residues are in it.
#[derive(Clone, Debug)]
pub struct KnownStructure {
    /// The file, without its compression.
    pub file: Arc<[u8]>,
    /// Whether it is in mmCIF, and not in PDB format.
    pub is_mmcif: bool,
    /// The chains that are copies of the protein, the best match first.
    pub copies: Vec<ChainCopy>,
    /// Cβ of each residue of the protein, in the first copy.
    pub cb: Vec<Option<Point>>,
    /// The copy that touches the first most, if any does. See [`interface`].
    pub interface: Option<(usize, Vec<[usize; 2]>)>,
}

/// A chain that is a copy of the protein.
#[derive(Clone, Debug)]
pub struct ChainCopy {
    /// The author's name for it.
    pub chain: String,
    /// For each residue of the protein that has a Cα here, its number and insertion code.
    pub residues: Vec<Option<(i32, Option<char>)>>,
}

impl KnownStructure {
    /// Reads a PDB or mmCIF file, some chain of which must be `protein`.
    pub fn read(mut source: Source, protein: &Protein) -> coevo_io::Result<Self> {
        let mut file = Vec::new();
        source.read_to_end(&mut file)?;
        let file: Arc<[u8]> = file.into();
        let structure = Structure::read(Source::new(Cursor::new(Arc::clone(&file)))?)?;
        let copies = structure.find(protein)?;
        let copy = |found: &Match| {
            let placed =
                found.residues.iter().map(|found| found.filter(|r| r.atom("CA").is_some()));
            let residues = placed.map(|residue| residue.map(|r| (r.number, r.insertion))).collect();
            ChainCopy { chain: found.chain.id.clone(), residues }
        };
        Ok(Self {
            file,
            is_mmcif: source.kind() == Kind::Mmcif,
            copies: copies.iter().map(copy).collect(),
            cb: copies[0].cb(),
            interface: interface(&copies),
        })
    }
}

/// Which of the other `copies` touches the first most, and the pairs of residues, of the first and
/// of that one, that have heavy atoms within 8 Å.
pub fn interface(copies: &[Match]) -> Option<(usize, Vec<[usize; 2]>)> {
    let atoms = copies.first()?.atoms();
    let each = (1..copies.len()).rev().map(|n| (n, touching(&atoms, &copies[n].atoms())));
    each.filter(|(_, pairs)| !pairs.is_empty()).max_by_key(|(_, pairs)| pairs.len())
}
