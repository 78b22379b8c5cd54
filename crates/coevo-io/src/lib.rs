//! Sequences, alignments, structures and contact files, to and from byte streams.
//!
//! Every reader takes a [`Source`], which undoes compression and counts lines. Opening paths is the
//! caller's job.
//!
//! ```
//! use coevo_io::{Alignment, Source, alignment::Query};
//!
//! let source = Source::new(&b">query/24-28\nmKV-LA\n>other\n.RVGL-\n"[..])?;
//! let alignment = Alignment::read(source, Query::First)?;
//! assert_eq!(alignment.query.sequence, "MKVLA");
//! assert_eq!(alignment.rows.dim(), (2, 4));
//! assert_eq!(alignment.number_of_column(0), 25);
//! # Ok::<(), coevo_io::Error>(())
//! ```

pub mod alignment;
pub mod chains;
mod error;
pub mod fasta;
mod kind;
pub mod labels;
pub mod matrix;
pub mod netsurfp;
pub mod plmc;
pub mod profile;
pub mod protein;
pub mod ranked;
pub mod residues;
pub mod rr;
mod source;
pub mod structure;
pub mod table;

pub use alignment::Alignment;
pub use error::{Error, Result};
pub use kind::Kind;
pub use protein::Protein;
pub use source::Source;
pub use structure::Structure;

/// The twenty amino acids, in the order of every L×20 array.
pub const AMINO_ACIDS: &[u8; 20] = b"ACDEFGHIKLMNPQRSTVWY";

/// A position in space, in ångström.
pub type Point = [f32; 3];

/// Property tests that run the same cases every time, and write no files.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}
