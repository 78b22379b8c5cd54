//! `coevo train` on a user's own structures and labels.

mod common;
mod tiny;

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use coevo_nn::Checkpoint;
use common::{Sandbox, shared};
use serde_json::Value;
use tiny::{LENGTH, array, sequence, with_weights};

const NAMES: &str = "ALACYSASPGLUPHEGLYHISILELYSLEUMETASNPROGLNARGSERTHRVALTRPTYR";

/// A PDB file of straight chains, each with its sequence and the place where it starts.
fn pdb(chains: &[(&str, [f32; 2])]) -> String {
    let mut text = String::new();
    for (id, (sequence, [start, y])) in ('A'..).zip(chains) {
        for (at, letter) in sequence.chars().enumerate() {
            let name = &NAMES[3 * "ACDEFGHIKLMNPQRSTVWY".find(letter).unwrap()..][..3];
            for (atom, z) in [("CA", 0.0), ("CB", 1.5)] {
                let (number, x) = (at + 1, start + 3.8 * at as f32);
                let place = format!("{x:8.3}{y:8.3}{z:8.3}");
                writeln!(text, "ATOM      1  {atom}  {name} {id}{number:4}    {place}  1.00  0.00")
                    .unwrap();
            }
        }
    }
    text
}

/// Complexes of two parallel copies of a protein, and another protein beside the end of the first.
fn with_complexes() -> Sandbox {
    let sandbox = with_weights();
    for seed in 0..12 {
        let (own, other) = (sequence(LENGTH, seed), sequence(LENGTH, 100 + seed));
        let chains = [(&own[..], [0.0, 0.0]), (&own, [0.0, 3.7]), (&other, [114.0, -3.7])];
        sandbox.write(&format!("pdb/{seed}.pdb"), pdb(&chains));
    }
    sandbox.write("pdb/notes.txt", "These are made up.\n");
    sandbox.write("in.fasta", format!(">a\n{}\n", sequence(LENGTH, 50)));
    sandbox
}

fn checkpoint(sandbox: &Sandbox, name: &str) -> (Checkpoint, Value) {
    let checkpoint = Checkpoint::from_bytes(&fs::read(sandbox.path(name)).unwrap()).unwrap();
    let description = serde_json::from_str(&checkpoint.description).unwrap();
    (checkpoint, description)
}

/// How many proteins a stage trained and validated on.
fn examples(sandbox: &Sandbox, name: &str, stage: &str) -> [u64; 2] {
    let (_, description) = checkpoint(sandbox, name);
    ["training", "validation"]
        .map(|side| description["training"][stage]["examples"][side].as_u64().unwrap())
}

#[test]
fn contacts_go_on_from_a_checkpoint_with_each_different_chain_of_a_folder() {
    let sandbox = with_complexes();
    let train = "train contacts pdb --model esm --from contacts.weights --rate 0.02 --batch 2";
    sandbox.succeed(format!("{train} -o run").split(' '));
    let [training, validation] = examples(&sandbox, "run/contacts.safetensors", "distances");
    assert!(training + validation == 24 && validation >= 3, "{training} {validation}");
    let [before, after] =
        ["contacts.weights", "run/contacts.safetensors"].map(|name| checkpoint(&sandbox, name).1);
    assert_eq!(
        (&before["config"], &before["training"]),
        (&after["config"], &after["training"]["from"])
    );

    // The hairpin that it knew has become a straight chain.
    let [before, after] = ["contacts.weights", "run/contacts.safetensors"].map(|weights| {
        sandbox.succeed(
            format!("contacts in.fasta --model esm --weights {weights} -o out").split(' '),
        );
        array(&sandbox, "out/a/distances.npy")[[2, LENGTH - 3]]
    });
    assert!(after > before && after > 18.0, "{before} {after}");
}

#[test]
fn homologues_stay_on_one_side_of_the_split() {
    let sandbox = with_weights();
    for (family, member) in (0..4).flat_map(|family| (0..5).map(move |member| (family, member))) {
        let mut sequence = sequence(60, family);
        sequence.replace_range(9 * member..9 * member + 3, "WWW");
        sandbox.write(&format!("pdb/{family}_{member}.pdb"), pdb(&[(&sequence, [0.0; 2])]));
    }
    sandbox.succeed(
        "train contacts pdb --model esm --from contacts.weights --epochs 0.1 -o run".split(' '),
    );
    assert_eq!(examples(&sandbox, "run/contacts.safetensors", "distances"), [15, 5]);
}

#[test]
fn mutants_are_learnt_from_and_never_validated_on() {
    let sandbox = with_complexes();
    let flags = "pdb --model esm --from contacts.weights --epochs 0.1 -o run --mutants";
    let [[training, validation], with_two] = [0, 2].map(|mutants| {
        sandbox.succeed(format!("train contacts {flags} {mutants}").split(' '));
        examples(&sandbox, "run/contacts.safetensors", "distances")
    });
    assert_eq!(with_two, [3 * training, validation]);
    let refusal = sandbox.fail(format!("train homodimer {flags} 1").split(' '));
    assert!(refusal.contains("--mutants is for `coevo train contacts` only"), "{refusal}");
}

#[test]
fn the_homodimer_network_learns_that_copies_lie_in_register() {
    let sandbox = with_complexes();
    let train =
        "train homodimer pdb --model esm --from contacts.weights --epochs 80 --rate 0.02 -o run";
    sandbox.succeed(train.split(' '));
    let weights = "--weights contacts.weights --weights run/homodimer.safetensors";
    sandbox
        .succeed(format!("contacts in.fasta --homodimer --model esm {weights} -o out").split(' '));
    let between = array(&sandbox, "out/a/homodimer.npy");
    assert_eq!(between, between.t());
    assert!(between[[9, 10]] > 0.5 && between[[9, 20]] < 0.1, "{between}");
}

#[test]
fn sites_are_derived_from_complexes_for_both_kinds_of_partner() {
    let sandbox = with_complexes();
    sandbox.succeed(
        "train sites pdb --model esm --from sites.weights --epochs 8 --rate 0.01 -o run".split(' '),
    );
    assert_eq!(examples(&sandbox, "run/sites.safetensors", "sites").iter().sum::<u64>(), 48);
    sandbox.succeed("sites in.fasta --model esm --weights run/sites.safetensors -o out".split(' '));
    let table = sandbox.read("out/a/sites.tsv");
    let [any, hetero] = [4, 5].map(|column| {
        let values = table.lines().skip(1).map(|row| row.split('\t').nth(column).unwrap());
        values.map(|value| value.parse::<f32>().unwrap()).sum::<f32>()
    });
    // Six residues touch the other protein, and half of the proteins lie along a copy as well.
    assert!((3.0..10.0).contains(&hetero) && any > hetero + 5.0, "{any} {hetero}");
}

#[test]
fn freezing_moves_only_the_prediction_layers_and_a_missing_head_is_borrowed() {
    let sandbox = with_weights();
    let record = |seed| format!(">p{seed}\n{}\n{}\n", sequence(LENGTH, seed), "001".repeat(12));
    sandbox.write("train.txt", String::from_iter((0..6).map(record)));
    sandbox.write("held.txt", String::from_iter((6..8).map(record)));
    let train = "train sites train.txt --validation held.txt --partner hetero --model esm -o run";
    let moved = |flags: &str| -> Vec<String> {
        sandbox.succeed(format!("{train} {flags}").split(' '));
        let [before, after] =
            ["sites.weights", "run/sites.safetensors"].map(|name| checkpoint(&sandbox, name).0);
        let differs = |name: &&String| before.matrices.get(*name) != after.matrices.get(*name);
        let layer = |name: &String| name.rsplit_once('.').unwrap().0.to_owned();
        let mut layers: Vec<_> = after.matrices.keys().filter(differs).map(layer).collect();
        layers.dedup();
        layers
    };
    assert_eq!(
        moved("--from sites.weights --freeze"),
        ["exit", "hidden0", "member1.exit", "member1.hidden0"]
    );
    assert_eq!(examples(&sandbox, "run/sites.safetensors", "sites"), [6, 2]);
    let message = sandbox
        .fail("sites train.txt --model esm --weights run/sites.safetensors -o out".split(' '));
    assert!(message.contains("not trained for this `--partner`"), "{message}");

    assert!(sandbox.fail(train.split(' ')).contains("--structure-from"));
    let borrowing = "--structure-from sites.weights --config paper";
    assert!(sandbox.fail(format!("{train} {borrowing}").split(' ')).contains("must be 8"));
    sandbox.write("narrow.json", r#"{ "structure_width": 8, "hidden": [8], "couplings": "none" }"#);
    let layers = moved(&format!("{borrowing} --config narrow.json"));
    let any_in = |part| layers.iter().any(|layer| layer.starts_with(part));
    assert!(any_in("attention") && !any_in("structure"), "{layers:?}");
}

#[test]
fn only_the_chosen_sets_of_a_collection_are_learnt_from() {
    let sandbox = with_weights();
    tiny::write_data(&sandbox);
    sandbox.write("data/sites/labels/other.txt", sandbox.read("data/sites/labels/own.txt"));
    let list = sandbox.read("data/sites/training-ids.tsv");
    let renamed = list.lines().map(|line| match line.contains("hetero") {
        true => line.replace("own", "other") + "\n",
        false => format!("{line}\n"),
    });
    sandbox.write("data/sites/training-ids.tsv", String::from_iter(renamed));
    let train = "train sites data --model esm --from sites.weights --epochs 0.2 -o run --sets";
    sandbox.succeed(format!("{train} other").split(' '));
    assert_eq!(examples(&sandbox, "run/sites.safetensors", "sites").iter().sum::<u64>(), 40);
    let calls = &checkpoint(&sandbox, "run/sites.safetensors").1["fitted"]["calls"];
    assert!(calls[0].is_null() && !calls[1].is_null(), "{calls}");
    assert!(sandbox.fail(format!("{train} own,typo").split(' ')).contains("\"typo\""));
}

#[test]
fn a_network_that_learnt_no_distances_writes_none() {
    let sandbox = with_complexes();
    sandbox.write("ablation.json", r#"{ "distances": false, "language_model": false }"#);
    let train =
        "train contacts pdb --model esm --from contacts.weights --config ablation.json -o run";
    sandbox.succeed(train.split(' '));
    sandbox.succeed(
        "contacts in.fasta --model esm --weights run/contacts.safetensors -o out".split(' '),
    );
    assert!(
        sandbox.path("out/a/contacts.npy").exists()
            && !sandbox.path("out/a/distogram.npz").exists()
    );
}

#[test]
#[ignore = "needs ../shared"]
fn contacts_and_sites_train_on_real_structures() {
    let sandbox = with_weights();
    for network in ["contacts", "sites"] {
        let line =
            format!("train {network} --model esm --from {network}.weights --epochs 0.2 -o run");
        sandbox.succeed(line.split(' ').map(PathBuf::from).chain([shared("structures")]));
        assert!(sandbox.path(&format!("run/{network}.safetensors")).exists());
    }
    let [training, validation] = examples(&sandbox, "run/contacts.safetensors", "distances");
    assert!(training > validation && validation > 0);
}
