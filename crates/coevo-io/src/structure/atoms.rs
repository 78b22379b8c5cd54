//! What both formats are: a list of atoms, which a reader hands to a [`Sink`].

use std::ops::Range;

use crate::{Kind, Result, Source};

/// The fields of one atom, without surrounding spaces. Those that the file lacks are empty.
pub struct Fields<'a> {
    pub is_hetero: bool,
    pub chain: &'a [u8],
    pub residue: &'a [u8],
    pub number: &'a [u8],
    pub insertion: &'a [u8],
    pub alternative: &'a [u8],
    pub name: &'a [u8],
    pub element: &'a [u8],
    pub position: [&'a [u8]; 3],
    pub occupancy: &'a [u8],
    /// Where the B-factor is, or would go.
    pub b_factor: Span,
}

/// Some bytes of a file.
#[derive(Clone, Default)]
pub struct Span {
    pub line: u64,
    pub bytes: Range<usize>,
}

impl Span {
    /// The empty span that follows this one.
    pub fn end(self) -> Self {
        Self { bytes: self.bytes.end..self.bytes.end, ..self }
    }
}

/// Takes what a reader finds.
pub trait Sink {
    /// Whether it wants more than the first model.
    const ALL_MODELS: bool;

    /// Takes the atom that ends on the current line of `source`.
    fn add_atom(&mut self, fields: &Fields, source: &Source) -> Result<()>;

    /// Takes the next residue of a chain's deposited sequence.
    fn add_deposited(&mut self, _chain: &[u8], _name: &[u8]) {}

    /// Is told that an mmCIF table has no column of B-factors, and where its tag would go.
    fn lacks_b_factors(&mut self, _after_tags: Span) {}
}

/// Reads a PDB or mmCIF file into `sink`.
pub fn read(source: Source, sink: &mut impl Sink) -> Result<()> {
    match source.kind() {
        Kind::Pdb => super::pdb::read(source, sink),
        Kind::Mmcif => super::mmcif::read(source, sink),
        other => Err(other.is_not("a PDB or mmCIF structure")),
    }
}
