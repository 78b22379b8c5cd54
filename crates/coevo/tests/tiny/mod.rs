//! A tiny language model, made-up proteins, and the networks that `coevo train` makes of them.

#![allow(dead_code, reason = "each test file uses some of these")]

use std::fs;
use std::sync::OnceLock;

use ndarray::Array2;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::common::{Sandbox, testdata};

pub const LENGTH: usize = 36;

pub fn sequence(length: usize, seed: usize) -> String {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed as u64);
    (0..length).map(|_| char::from(b"ACDEFGHIKLMNPQRSTVWY"[rng.random_range(0..20)])).collect()
}

/// The protein of this seed, and homologues in which the ends of the hairpin change together.
pub fn alignment(seed: usize, rows: usize) -> String {
    let homologue = |row: usize| {
        let mut row = sequence(LENGTH, 1000 + row).into_bytes();
        (0..8).for_each(|at| row[LENGTH - 1 - at] = row[at]);
        String::from_utf8(row).unwrap() + "\n"
    };
    sequence(LENGTH, seed) + "\n" + &String::from_iter((1..rows).map(homologue))
}

/// Writes a folder of training data, in which every protein is a hairpin.
pub fn write_data(sandbox: &Sandbox) {
    let cb: Vec<_> = (0..LENGTH)
        .map(|at| {
            [3.5 * at.min(LENGTH - 1 - at) as f32, if at < LENGTH / 2 { 0.0 } else { 7.5 }, 0.0]
        })
        .collect();
    let chain = |seed| {
        let ss8 = "E".repeat(LENGTH);
        json!({ "id": format!("p{seed}"), "seq": sequence(LENGTH, seed), "cb": cb, "ss8": ss8 })
            .to_string()
            + "\n"
    };
    sandbox.write("data/contacts/train.jsonl.gz", String::from_iter((0..80).map(chain)));
    sandbox.write("data/contacts/msa_targets.jsonl.gz", String::from_iter((0..2).map(chain)));
    for seed in 0..2 {
        sandbox.write(&format!("data/contacts/msa/p{seed}.aln"), alignment(seed, 300));
    }
    let labelled = |seed| {
        let labels: String = sequence(LENGTH, seed)
            .chars()
            .map(|x| if "FWYL".contains(x) { '1' } else { '0' })
            .collect();
        format!(">p{seed}\n{}\n{labels}\n", sequence(LENGTH, seed))
    };
    sandbox.write("data/sites/labels/own.txt", String::from_iter((0..80).map(labelled)));
    let listed =
        (0..80).map(|seed| format!("own\tp{seed}\t{}\tyes\n", ["any", "hetero"][seed % 2]));
    sandbox.write(
        "data/sites/training-ids.tsv",
        "set\tid\tpartner\tclear_of_dset422\n".to_owned() + &String::from_iter(listed),
    );
}

/// A sandbox with the tiny language model in `esm`.
pub fn with_model() -> Sandbox {
    let sandbox = Sandbox::new();
    for file in ["config.json", "model.safetensors"] {
        sandbox.write(
            &format!("esm/{file}"),
            fs::read(testdata("esm2_tiny/model").join(file)).unwrap(),
        );
    }
    sandbox
}

/// That, and the checkpoints that `coevo train` makes of the data, which are trained once.
pub fn with_weights() -> Sandbox {
    static TRAINED: OnceLock<[Vec<u8>; 2]> = OnceLock::new();
    let [contacts, sites] = TRAINED.get_or_init(|| {
        let sandbox = with_model();
        write_data(&sandbox);
        sandbox.write(
            "contacts.json",
            r#"{ "node_widths": [8, 8], "channels": 8, "dilations": [1] }"#,
        );
        sandbox.write(
            "sites.json",
            r#"{ "members": 2, "context_layers": 1, "hidden": [16], "structure_width": 8 }"#,
        );
        ["contacts", "sites"].map(|name| {
            sandbox.succeed(
                format!("train {name} data --model esm --config {name}.json --epochs 1 -o run")
                    .split(' '),
            );
            assert!(
                sandbox
                    .read(&format!("run/{name}.tsv"))
                    .starts_with("stage\tstep\tloss\tmeasure\tscore\n")
            );
            fs::read(sandbox.path(&format!("run/{name}.safetensors"))).unwrap()
        })
    });
    let sandbox = with_model();
    sandbox.write("contacts.weights", contacts);
    sandbox.write("sites.weights", sites);
    sandbox
}

pub fn array(sandbox: &Sandbox, name: &str) -> Array2<f32> {
    ndarray_npy::read_npy(sandbox.path(name)).unwrap()
}

pub const PREDICT: &str =
    "predict in.fasta --model esm --weights contacts.weights --weights sites.weights";
