//! Whatever is done to a file, every reader answers with a result or an error, and never a panic.

use std::io::Cursor;

use coevo_io::alignment::Query;
use coevo_io::{
    Alignment, Protein, Source, Structure, chains, labels, matrix, netsurfp, profile, protein, rr,
};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

fn samples() -> Vec<String> {
    let (acids, zeros) = ("A R N D C Q E G H I L K M F P S T W Y V", " 0".repeat(20));
    let fixed = [
        "#2,2\t1,1\n>a/3-6\nMKVL\n>b\nMkk-VL\n\0>c\nWY\n>d\nW-\n\0",
        ">a\nmK.VL\n>b\n.Rg-L\n",
        "MKVL\nM-VL\n",
        "# STOCKHOLM 1.0\na MK\nb M.\n#=GC RF xx\n\na VL\nb vL\n//\n",
        "CLUSTAL W\n\na MK 2\nb M- 1\n  *\n\na VL\nb VL\n",
        ">a\nMKVLA\n01001\n",
        ">a\nA 1 M 0\nA 2 K 1\n",
        r#"{"id":"a","seq":"MK","cb":[null,[1,2,3]],"inter_heavy8":[[0,1]]}"#,
        "PFRMAT RR\nTARGET a\nMKVL\n1 4 0 8 0.5\nEND\n",
        "0 1\n1 0\n",
        "id,pos,aa,p\na,1,M,0.5\n\"a\",2,K,NA\n",
        "SEQRES   1 A    1  GLY\nATOM      1  CA  GLY A   1       0.000   0.000   0.000  1.00\n",
        "data_a\nloop_\n_atom_site.label_atom_id _atom_site.label_comp_id _atom_site.label_seq_id\n\
         _atom_site.Cartn_x _atom_site.Cartn_y _atom_site.Cartn_z\n'CA' GLY 1 0 0 0\n",
    ];
    let profiles = [
        format!("Last position-specific\n{acids} {acids}\n1 M{zeros}{zeros}\n"),
        format!("HHsearch 1.6\nNAME a\nNULL{zeros}\nHMM {acids}\nM 1{zeros}\n//\n"),
    ];
    fixed.into_iter().map(String::from).chain(profiles).collect()
}

/// Runs every reader, and returns how many of them accept the bytes.
fn read_every_way(bytes: &[u8]) -> usize {
    let open = || Source::new(Cursor::new(bytes.to_vec()));
    let wanted = Protein::new("a", "MKVL");
    let alignment = |query| {
        let alignment = open().and_then(|source| Alignment::read(source, query)).ok()?;
        assert_eq!(alignment.rows.dim(), (alignment.names.len(), alignment.columns.len()));
        assert!(alignment.query_row < alignment.names.len());
        assert!(alignment.columns.iter().all(|&index| index < alignment.query.len()));
        assert!(alignment.rows.iter().all(|&cell| cell == b'-' || cell.is_ascii_uppercase()));
        Some(())
    };
    let accepted = [
        [Query::First, Query::Named("b"), Query::Of(&wanted)].map(alignment).contains(&Some(())),
        open()
            .and_then(|source| protein::read(source, "a"))
            .is_ok_and(|all| all.flatten().count() > 0),
        open().and_then(labels::read).is_ok_and(|all| all.flatten().count() > 0),
        open().is_ok_and(|source| chains::read(source).flatten().count() > 0),
        open().and_then(Structure::read).map(|structure| structure.find(&wanted).is_ok()).is_ok(),
        open().and_then(rr::read).is_ok(),
        open().and_then(matrix::read).is_ok(),
        open().and_then(profile::read).is_ok(),
        open().and_then(netsurfp::read).is_ok(),
        open().and_then(coevo_io::residues::ResidueTable::read).is_ok(),
    ];
    accepted.into_iter().filter(|&accepted| accepted).count()
}

#[test]
fn the_samples_are_valid() {
    for sample in samples() {
        assert!(read_every_way(sample.as_bytes()) > 0, "{sample}");
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn damage_never_panics(
        sample in prop::sample::select(samples()),
        edits in prop::collection::vec((any::<Index>(), 0usize..9, "[-.*>#;,\"'_/\n\r\t\0 aA0-9é]{0,3}"), 1..4),
    ) {
        let mut bytes = sample.into_bytes();
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..(start + removed).min(bytes.len()), inserted.bytes());
        }
        read_every_way(&bytes);
    }
}
