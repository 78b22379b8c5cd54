//! `coevo predict`, `contacts`, `sites` and `embed`, on a tiny language model and made-up proteins.

mod common;
mod tiny;

use std::fs;

use common::Sandbox;
use ndarray::{Array3, Axis};
use serde_json::Value;
use tiny::{LENGTH, PREDICT, alignment, array, sequence, with_model, with_weights};

#[test]
fn predict_writes_consistent_results_in_the_users_numbering() {
    let sandbox = with_weights();
    sandbox.write("in.fasta", format!(">a/101-136\n{}\n", sequence(LENGTH, 0)));
    sandbox.write("a.aln", alignment(0, 300));
    sandbox.succeed(format!("{PREDICT} --msa a.aln --partner hetero -o out").split(' '));

    let files = "contacts.npy contacts.rr couplings.npy couplings.tsv distances.npy distogram.npz report.html sites.tsv summary.json";
    assert_eq!(sandbox.results("out/a_101-136").join(" "), files);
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
        ("train contacts esm --model esm", "esm: it has no PDB or mmCIF file with a protein chain"),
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

/// A table of PSSMs, and one of NetSurfP's, that give every residue of these proteins one value.
fn write_tables(sandbox: &Sandbox, sequences: &[String], score: i32) {
    let rows = |ending: &str| -> String {
        let residues = sequences.iter().enumerate().flat_map(|(id, sequence)| {
            (1..).zip(sequence.chars()).map(move |(at, x)| format!("other{id},{at},{x},{ending}\n"))
        });
        residues.collect()
    };
    let header = "id,pos,aa,A,R,N,D,C,Q,E,G,H,I,L,K,M,F,P,S,T,W,Y,V\n".to_owned();
    sandbox.write("pssm.csv", header + &rows(&format!("{score}{}", ",-1".repeat(19))));
    let header = "id,n,seq,rsa,q3(h),q3(e),q3(c),q8(g),q8(h),q8(i),q8(b),q8(e),q8(s),q8(t),q8(c)\n";
    sandbox.write("netsurfp.csv", header.to_owned() + &rows("0.5,1,0,0,0.9,0.1,0,0,0,0,0,0"));
}

#[test]
fn supplied_tables_are_found_by_sequence_and_reach_the_network() {
    let sandbox = with_weights();
    let sequences = [0, 1, 2].map(|seed| sequence(LENGTH, seed));
    sandbox.write("in.fasta", format!(">a\n{}\n>b\n{}\n", sequences[0], sequences[2]));
    let run = |flags: &str| {
        let line = format!("sites in.fasta --model esm --weights sites.weights -o out {flags}");
        sandbox.succeed(line.split_whitespace());
        ["a", "b"].map(|id| sandbox.read(&format!("out/{id}/sites.tsv")))
    };
    let [plain, unlisted] = run("");
    let mut seen = vec![plain];
    for (score, flags) in
        [(9, "--pssm pssm.csv"), (2, "--pssm pssm.csv"), (2, "--netsurfp netsurfp.csv")]
    {
        write_tables(&sandbox, &sequences[..2], score);
        let [changed, same] = run(flags);
        assert!(!seen.contains(&changed) && same == unlisted, "{flags}");
        assert!(sandbox.read("out/b/summary.json").contains("missing_inputs"));
        seen.push(changed);
    }
    assert!(seen[3].lines().skip(1).all(|row| row.contains("\tH\tG\t0.5")), "{}", seen[3]);

    write_tables(&sandbox, &sequences[1..2], 2);
    let message = sandbox.fail("sites in.fasta --model esm --pssm pssm.csv -o out".split(' '));
    assert!(message.contains("pssm.csv: it is of another sequence than a"), "{message}");
}

#[test]
fn the_edge_selector_scores_every_pair_and_changes_no_result() {
    let sandbox = with_weights();
    sandbox.write("in.fasta", format!(">a\n{}\n", sequence(LENGTH, 0)));
    let contacts = "contacts in.fasta --model esm --weights contacts.weights";
    sandbox.succeed(format!("{contacts} -o plain").split(' '));
    sandbox.succeed(format!("{contacts} --edges -o out").split(' '));
    let edges = array(&sandbox, "out/a/edges.npy");
    assert!(edges.dim() == (LENGTH, LENGTH) && edges.iter().all(|p| (0.0..=1.0).contains(p)));
    assert!(edges.std(0.0) > 0.0 && !sandbox.path("plain/a/edges.npy").exists());
    assert_eq!(array(&sandbox, "out/a/contacts.npy"), array(&sandbox, "plain/a/contacts.npy"));
}

#[test]
fn each_residue_shares_out_all_of_its_attention() {
    let sandbox = with_weights();
    sandbox.write("in.fasta", format!(">a\n{}\n", sequence(LENGTH, 0)));
    sandbox.succeed(format!("{PREDICT} --attention -o out").split(' '));
    let attention = array(&sandbox, "out/a/attention.npy");
    assert_eq!(attention.dim(), (LENGTH, LENGTH));
    assert!(attention.sum_axis(Axis(1)).iter().all(|sum| (sum - 1.0).abs() < 1e-3));
}

#[test]
#[ignore = "needs MMseqs2"]
fn a_search_keeps_its_alignment_and_says_when_it_finds_nothing() {
    let sandbox = with_weights();
    let protein = sequence(120, 0);
    let mutant = |at: usize| format!(">m{at}\n{}W{}\n", &protein[..at], &protein[at + 1..]);
    sandbox.write("db.fasta", String::from_iter((10..60).step_by(5).map(mutant)));
    sandbox.write("in.fasta", format!(">orphan\n{}\n>a\n{protein}\n", sequence(50, 7)));
    let output = sandbox.run(format!("{PREDICT} --database db.fasta -o out").split(' '));
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && messages.contains("orphan: no homologue"), "{messages}");
    assert!(sandbox.read("out/a/alignment.a3m").matches('>').count() > 8);
    assert!(!sandbox.path("out/orphan/couplings.npy").exists());

    sandbox.write("in.fasta", format!(">a\n{protein}\n"));
    sandbox.succeed(format!("{PREDICT} --msa out/a/alignment.a3m -o again").split(' '));
    assert_eq!(array(&sandbox, "again/a/contacts.npy"), array(&sandbox, "out/a/contacts.npy"));
}
