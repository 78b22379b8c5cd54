//! Whatever is done to a file, every reader answers with a result or an error, and never a panic.

mod readers;

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

type Reader = fn(&[u8]) -> bool;

/// Each family of readers, under the name of its samples' folder.
const READERS: [(&str, Reader); 8] = [
    ("alignments", readers::alignments),
    ("chains", readers::chains),
    ("contacts", readers::contacts),
    ("labels", readers::labels),
    ("profiles", readers::profiles),
    ("sequences", readers::sequences),
    ("structures", readers::structures),
    ("tables", readers::tables),
];

/// The content of each file in a folder of `testdata`.
fn files(folder: &str) -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata").join(folder);
    let read = |entry: std::io::Result<fs::DirEntry>| fs::read(entry.unwrap().path()).unwrap();
    let mut all: Vec<_> = fs::read_dir(folder).unwrap().map(read).collect();
    all.sort();
    all
}

fn samples() -> Vec<Vec<u8>> {
    READERS.iter().flat_map(|(name, _)| files(&format!("samples/{name}"))).collect()
}

#[test]
fn the_samples_are_valid() {
    for (name, reader) in READERS {
        for sample in files(&format!("samples/{name}")) {
            assert!(reader(&sample), "{}", sample.escape_ascii());
        }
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
        let mut bytes = sample;
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..(start + removed).min(bytes.len()), inserted.bytes());
        }
        for (_, reader) in READERS {
            reader(&bytes);
        }
    }
}
