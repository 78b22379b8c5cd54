//! Each family of readers, run on any bytes. They say whether the bytes were accepted, and panic
//! only on a fault of ours. The property test and the targets in `fuzz/` both call these.

use std::io::Cursor;

use coevo_io::alignment::{Query, read_rows};
use coevo_io::residues::ResidueTable;
use coevo_io::structure::with_b_factors;
use coevo_io::{Alignment, Protein, Result, Source, Structure};

pub fn open(bytes: &[u8]) -> Result<Source> {
    Source::new(Cursor::new(bytes.to_vec()))
}

pub fn alignments(bytes: &[u8]) -> bool {
    let accepts = |query| {
        let Ok(alignment) = open(bytes).and_then(|source| Alignment::read(source, query)) else {
            return false;
        };
        assert_eq!(alignment.rows.dim(), (alignment.names.len(), alignment.columns.len()));
        assert!(alignment.query_row < alignment.names.len());
        assert!(alignment.columns.iter().all(|&index| index < alignment.query.len()));
        assert!(alignment.rows.iter().all(|&cell| cell == b'-' || cell.is_ascii_uppercase()));
        assert!(open(bytes).and_then(read_rows).is_ok());
        true
    };
    let wanted = Protein::new("a", "MKVL");
    [Query::First, Query::Named("b"), Query::Of(&wanted)].map(accepts).contains(&true)
}

pub fn sequences(bytes: &[u8]) -> bool {
    let check = |protein: &Protein| {
        assert!(!protein.is_empty() && protein.residues().iter().all(u8::is_ascii_uppercase));
    };
    let proteins = open(bytes).and_then(|source| coevo_io::protein::read(source, "a"));
    proteins.is_ok_and(|all| all.flatten().inspect(check).count() > 0)
}

pub fn structures(bytes: &[u8]) -> bool {
    let _ = with_b_factors(&bytes.into(), |_, _, _| 0.5);
    let structure = open(bytes).and_then(Structure::read);
    structure.map(|structure| structure.find(&Protein::new("a", "G")).is_ok()).is_ok()
}

pub fn contacts(bytes: &[u8]) -> bool {
    let rr = open(bytes).and_then(coevo_io::rr::read).is_ok();
    let plmc = open(bytes).and_then(coevo_io::plmc::read).is_ok();
    rr | plmc | open(bytes).and_then(coevo_io::matrix::read).is_ok()
}

pub fn profiles(bytes: &[u8]) -> bool {
    open(bytes).and_then(coevo_io::profile::read).is_ok()
}

pub fn tables(bytes: &[u8]) -> bool {
    let netsurfp = open(bytes).and_then(coevo_io::netsurfp::read).is_ok();
    let ids = open(bytes).and_then(coevo_io::labels::read_training_ids).is_ok();
    let index = open(bytes).and_then(coevo_io::labels::read_alignment_index).is_ok();
    netsurfp | ids | index | open(bytes).and_then(ResidueTable::read).is_ok()
}

pub fn labels(bytes: &[u8]) -> bool {
    open(bytes).and_then(coevo_io::labels::read).is_ok_and(|all| all.flatten().count() > 0)
}

pub fn chains(bytes: &[u8]) -> bool {
    open(bytes).is_ok_and(|source| coevo_io::chains::read(source).flatten().count() > 0)
}
