//! Checkpoints that users stored keep opening, and keep giving the same results.

mod common;
mod tiny;

use std::fs;

use common::testdata;
use ndarray::Array2;
use tiny::{array, with_model};

/// The column `probability` of a table of sites.
fn probabilities(table: &str) -> Vec<f32> {
    table.lines().skip(1).map(|row| row.split('\t').nth(2).unwrap().parse().unwrap()).collect()
}

#[test]
fn format_1_gives_what_it_gave_when_it_was_written() {
    let (sandbox, stored) = (with_model(), testdata("checkpoints"));
    let [protein, contacts, sites] =
        ["protein.fasta", "contacts-1.safetensors", "sites-1.safetensors"].map(|f| stored.join(f));
    let flags = "--model esm --precision f32 -o out".split(' ').map(Into::into);
    sandbox.succeed(
        args!["predict", protein, "--weights", contacts, "--weights", sites]
            .into_iter()
            .chain(flags),
    );

    let expected: Array2<f32> = ndarray_npy::read_npy(stored.join("contacts-1.npy")).unwrap();
    assert!((array(&sandbox, "out/p/contacts.npy") - expected).iter().all(|x| x.abs() < 1e-4));
    let expected = probabilities(&fs::read_to_string(stored.join("sites-1.tsv")).unwrap());
    let found = probabilities(&sandbox.read("out/p/sites.tsv"));
    assert!(found.len() == 24 && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3));
}
