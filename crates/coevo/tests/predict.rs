//! `coevo train`, `predict`, `contacts`, `sites` and `embed`, on a tiny language model and made-up
//! proteins.

mod common;

use std::fs;
use std::sync::OnceLock;

use common::{Sandbox, testdata};
use ndarray::{Array2, Array3, Axis};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

const LENGTH: usize = 36;

fn sequence(length: usize, seed: usize) -> String {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed as u64);
    (0..length).map(|_| char::from(b"ACDEFGHIKLMNPQRSTVWY"[rng.random_range(0..20)])).collect()
}

/// The protein of this seed, and homologues in which the ends of the hairpin change together.
fn alignment(seed: usize, rows: usize) -> String {
    let homologue = |row: usize| {
        let mut row = sequence(LENGTH, 1000 + row).into_bytes();
        (0..8).for_each(|at| row[LENGTH - 1 - at] = row[at]);
        String::from_utf8(row).unwrap() + "\n"
    };
    sequence(LENGTH, seed) + "\n" + &String::from_iter((1..rows).map(homologue))
}

/// Writes a folder of training data, in which every protein is a hairpin.
fn write_data(sandbox: &Sandbox) {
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
fn with_model() -> Sandbox {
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
fn with_weights() -> Sandbox {
    static TRAINED: OnceLock<[Vec<u8>; 2]> = OnceLock::new();
    let [contacts, sites] = TRAINED.get_or_init(|| {
        let sandbox = with_model();
        write_data(&sandbox);
        sandbox.write(
            "contacts.json",
            r#"{ "node_widths": [8, 8], "channels": 8, "dilations": [1] }"#,
        );
        sandbox
            .write("sites.json", r#"{ "projection": 16, "hidden": [16], "structure_width": 8 }"#);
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

fn array(sandbox: &Sandbox, name: &str) -> Array2<f32> {
    ndarray_npy::read_npy(sandbox.path(name)).unwrap()
}

const PREDICT: &str =
    "predict in.fasta --model esm --weights contacts.weights --weights sites.weights";

#[test]
fn predict_writes_consistent_results_in_the_users_numbering() {
    let sandbox = with_weights();
    sandbox.write("in.fasta", format!(">a/101-136\n{}\n", sequence(LENGTH, 0)));
    sandbox.write("a.aln", alignment(0, 300));
    sandbox.succeed(format!("{PREDICT} --msa a.aln --partner hetero -o out").split(' '));

    let files = "contacts.npy contacts.rr couplings.npy couplings.tsv distances.npy distogram.npz report.html sites.tsv summary.json";
    assert_eq!(sandbox.list("out/a_101-136").join(" "), files);
    let contacts = array(&sandbox, "out/a_101-136/contacts.npy");
    assert!(contacts == contacts.t() && contacts.iter().all(|p| (0.0..=1.0).contains(p)));
    let archive = fs::File::open(sandbox.path("out/a_101-136/distogram.npz")).unwrap();
    let bins: Array3<f32> = ndarray_npy::NpzReader::new(archive).unwrap().by_name("dist").unwrap();
    assert!(bins.sum_axis(Axis(2)).iter().all(|sum| (sum - 1.0).abs() < 1e-4));
    let below_8 = bins.slice(ndarray::s![.., .., 1..13]).sum_axis(Axis(2));
    assert!((below_8 - contacts).iter().all(|difference| difference.abs() < 1e-5));

    let table = sandbox.read("out/a_101-136/sites.tsv");
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split('\t').collect()).collect();
    assert_eq!(rows[0].join(" "), "position residue probability site any hetero ss3 ss8 rsa asa");
    assert_eq!((rows.len(), rows[1][0], rows[LENGTH][0]), (LENGTH + 1, "101", "136"));
    assert!(rows[1..].iter().all(|row| row[2] == row[5]));
}

#[test]
fn an_alignment_reaches_both_networks_and_one_row_changes_nothing() {
    let sandbox = with_weights();
    sandbox.write("in.fasta", format!(">a\n{}\n", sequence(LENGTH, 0)));
    sandbox.write("deep.aln", alignment(0, 300));
    sandbox.write("single.a3m", format!(">a\n{}\n", sequence(LENGTH, 0)));
    let [none, single, deep] =
        [("none", ""), ("single", " --msa single.a3m"), ("deep", " --msa deep.aln")].map(
            |(out, flag)| {
                sandbox.succeed(format!("{PREDICT} -o {out}{flag}").split(' '));
                (
                    array(&sandbox, &format!("{out}/a/contacts.npy")),
                    sandbox.read(&format!("{out}/a/sites.tsv")),
                )
            },
        );
    assert!((&single.0 - &none.0).iter().all(|change| change.abs() < 1e-5));
    assert_eq!(single.1, none.1);
    assert!(deep.0[[2, LENGTH - 3]] > none.0[[2, LENGTH - 3]] + 0.2 && deep.1 != none.1);
}

#[test]
fn a_protein_gets_the_same_result_alone_and_in_a_batch_with_any_threads() {
    let sandbox = with_weights();
    let records =
        [1, 2, 50, 17].map(|length| format!(">p{length}\n{}\n", sequence(length, length)));
    sandbox.write("in.fasta", records.concat());
    sandbox.succeed(format!("{PREDICT} -o batch --threads 3").split(' '));
    sandbox.write("in.fasta", &records[2]);
    sandbox.succeed(format!("{PREDICT} -o alone --threads 1").split(' '));
    assert_eq!(
        array(&sandbox, "alone/p50/contacts.npy"),
        array(&sandbox, "batch/p50/contacts.npy")
    );
    assert_eq!(sandbox.read("alone/p50/sites.tsv"), sandbox.read("batch/p50/sites.tsv"));
    assert!(array(&sandbox, "batch/p1/contacts.npy")[[0, 0]].is_finite());
    assert!(!sandbox.read("batch/p1/sites.tsv").contains("NaN"));
}

#[test]
fn a_long_protein_is_read_in_windows_and_pairs_outside_them_are_marked() {
    let sandbox = with_model();
    sandbox.write("in.fasta", format!(">long\n{}\n", sequence(1030, 0)));
    sandbox.succeed("embed in.fasta --model esm -o out".split(' '));
    sandbox.succeed("contacts in.fasta --model esm --esm-head -o out".split(' '));
    let (embedding, contacts) =
        (array(&sandbox, "out/long/embedding.npy"), array(&sandbox, "out/long/contacts.npy"));
    assert!(embedding.dim() == (1030, 24) && embedding.iter().all(|x| x.is_finite()));
    assert!(
        contacts[[0, 1021]].is_finite()
            && contacts[[8, 1029]].is_finite()
            && contacts[[7, 1022]].is_nan()
    );
    assert!(!sandbox.read("out/long/contacts.rr").contains("\n8 1023 "));
}

#[test]
fn a_protein_past_the_limit_is_refused_before_any_model_is_loaded() {
    let sandbox = Sandbox::new();
    sandbox.write("in.fasta", format!(">titin\n{}\n", sequence(4001, 0)));
    let message = sandbox.fail("contacts in.fasta --offline -o out".split(' '));
    assert!(
        message.contains("titin: it has 4001 residues") && message.contains("4000"),
        "{message}"
    );
    sandbox.write("in.fasta", format!(">large\n{}\n", sequence(900, 0)));
    let message = sandbox.fail("contacts in.fasta --offline --max-memory 200M -o out".split(' '));
    assert!(message.contains("large: it needs about") && message.contains("200 MB"), "{message}");
    assert!(sandbox.list("out").is_empty());
}

#[test]
fn wrong_models_and_weights_are_refused_by_name() {
    let sandbox = with_weights();
    sandbox.write("in.fasta", ">a\nMKVLAW\n");
    sandbox.write("cut.weights", &fs::read(sandbox.path("sites.weights")).unwrap()[..999]);
    sandbox.write("empty/config.json", "{}");
    let cases = [
        ("sites in.fasta --model esm", "no weights for sites"),
        (
            "sites in.fasta --model esm --weights cut.weights",
            "cut.weights: not a whole safetensors",
        ),
        (
            "sites in.fasta --model esm --weights sites.weights --weights contacts.weights",
            "contacts.weights: this command",
        ),
        ("sites in.fasta --model esm --weights esm/model.safetensors", "not a coevo checkpoint"),
        ("embed in.fasta --model empty", "empty: it holds no .safetensors"),
        ("embed in.fasta --model 36m", "650m, 150m, 35m, 8m, or a folder"),
        ("train contacts esm --model esm", "esm/contacts/train.jsonl.gz"),
        ("train sites esm --model esm --config in.fasta", "in.fasta: expected value at line 1"),
    ];
    for (line, expected) in cases {
        let message = sandbox.fail(format!("{line} -o out").split(' '));
        assert!(message.contains(expected), "{line}: {message}");
    }
    assert!(sandbox.list("out").is_empty());
}

#[test]
fn offline_without_the_model_says_how_to_get_it() {
    let sandbox = Sandbox::new();
    sandbox.write("in.fasta", ">a\nMKVLAW\n");
    let mut command = sandbox.command("embed in.fasta --model 8m --offline -o out".split(' '));
    let output = command.env("HF_HUB_CACHE", sandbox.path("hub")).output().unwrap();
    assert!(
        !output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("coevo download --model 8m")
    );
}

#[test]
fn a_cache_that_cannot_be_written_costs_only_time() {
    let sandbox = with_model();
    sandbox.write("in.fasta", ">a\nMKVLAW\n");
    sandbox.succeed("embed in.fasta --model esm -o cached".split(' '));
    let mut command = sandbox.command("embed in.fasta --model esm -o uncached".split(' '));
    assert!(
        command.env("COEVO_CACHE", sandbox.path("in.fasta")).output().unwrap().status.success()
    );
    assert_eq!(
        array(&sandbox, "uncached/a/embedding.npy"),
        array(&sandbox, "cached/a/embedding.npy")
    );
}

#[test]
fn other_weights_under_the_same_name_are_not_taken_for_finished_work() {
    let sandbox = with_weights();
    sandbox.write("in.fasta", ">a\nMKVLAWMKVLAW\n");
    let run = || {
        sandbox.succeed("sites in.fasta --model esm --weights sites.weights -o out".split(' '));
        sandbox.read("out/a/sites.tsv")
    };
    let first = run();
    let mut checkpoint =
        coevo_nn::Checkpoint::from_bytes(&fs::read(sandbox.path("sites.weights")).unwrap())
            .unwrap();
    *checkpoint.matrices.get_mut("exit.bias").unwrap() += 1.0;
    sandbox.write("sites.weights", checkpoint.to_bytes(coevo_nn::Stored::F16));
    assert_ne!(run(), first);
    let summary: Value = serde_json::from_str(&sandbox.read("out/a/summary.json")).unwrap();
    assert!(summary.to_string().contains("sites.weights"));
}
