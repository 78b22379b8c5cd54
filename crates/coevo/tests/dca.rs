//! `coevo dca`.

mod common;
mod dca_support;

use std::collections::HashSet;

use common::{Sandbox, shared};
use dca_support::{a2m, largest_error, matrix, rows, table};

/// A sandbox that holds `family.a2m` and `family.aln`.
fn with_family() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("family.a2m", a2m());
    sandbox.write("family.aln", rows().join("\n"));
    sandbox
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn the_coupled_pair_comes_first_in_the_users_numbering() {
    let sandbox = with_family();
    sandbox.succeed(words("dca family.a2m -o out"));
    let names = ["i", "residue_i", "j", "residue_j", "probability"];
    let pairs = table(&sandbox.path("out/family/couplings.tsv"), names);
    assert_eq!(pairs.len(), 12 * 11 / 2);
    assert_eq!(pairs[0][..4], ["23", "D", "30", "I"]);
    assert!(pairs[0][4].parse::<f32>().unwrap() > 0.5);

    let scores = matrix(&sandbox.path("out/family/couplings.npy"));
    assert_eq!(scores.dim(), (13, 13));
    assert!(scores.row(0).iter().all(|score| score.is_nan()));
    assert_eq!(scores[[3, 10]], scores[[10, 3]]);
}

#[test]
fn threads_change_nothing() {
    let sandbox = with_family();
    let [one, three] = [1, 3].map(|count| {
        sandbox
            .succeed(words(&format!("dca family.a2m --save-model -o {count} --threads {count}")));
        std::fs::read(sandbox.path(&format!("{count}/family/model.params"))).unwrap()
    });
    assert!(one == three);
}

#[test]
fn filters_leave_out_rows_and_then_columns() {
    let sandbox = Sandbox::new();
    sandbox.write("a.aln", "MKDLE\nM----\nMR-LE\nLK-IQ\n");
    sandbox.succeed(words("dca a.aln -o out --min-coverage 0.5 --max-gaps 0.5 --save-weights"));
    let weights = sandbox.read("out/a/weights.txt");
    assert_eq!(
        Vec::from_iter(weights.lines().map(|x| x.parse::<f64>().unwrap())),
        [1., 0., 1., 1.]
    );
    let scores = matrix(&sandbox.path("out/a/couplings.npy"));
    assert_eq!(scores.row(0).mapv(f32::is_nan).to_vec(), [false, false, true, false, false]);
}

#[test]
fn saved_weights_give_the_same_scores_and_others_do_not() {
    let sandbox = with_family();
    sandbox.write("halves.txt", "0.5\n".repeat(200));
    sandbox.succeed(words("dca family.aln -o a --save-weights --identity 0.6"));
    sandbox.succeed(words("dca family.aln -o b --weights a/family/weights.txt"));
    sandbox.succeed(words("dca family.aln -o c --weights halves.txt"));
    let [a, b, c] =
        ["a", "b", "c"].map(|x| matrix(&sandbox.path(&format!("{x}/family/couplings.npy"))));
    assert!(largest_error(&a, &b) < 1e-5 && largest_error(&a, &c) > 1e-2);
}

#[test]
fn chains_are_numbered_on_their_own() {
    let sandbox = with_family();
    sandbox.succeed(words("dca family.aln -o out --chains 5,7"));
    let names = ["chain_i", "i", "chain_j", "j"];
    let pairs = table(&sandbox.path("out/family/couplings_interchain.tsv"), names);
    assert_eq!((pairs.len(), &pairs[0]), (5 * 7, &["A", "3", "B", "5"].map(String::from)));
}

#[test]
fn a_bad_alignment_does_not_stop_the_others() {
    let sandbox = with_family();
    sandbox.write("ragged.aln", "MKDLE\nMKDLE\nMKD\n");
    let message = sandbox.fail(words("dca ragged.aln family.a2m -o out"));
    assert!(message.contains("ragged.aln") && message.contains("line 3"), "{message}");
    assert!(sandbox.path("out/family/couplings.tsv").exists());
    assert!(!sandbox.path("out/ragged").exists());
}

#[test]
fn refusals_name_their_cause_and_write_nothing() {
    let sandbox = with_family();
    sandbox.write("few.txt", "1.0\n1.0\n");
    sandbox.write("odd.txt", "1\n-1\n");
    for (flags, cause) in [
        ("--max-memory 1k", "MB of memory"),
        ("--weights few.txt", "2 weights for 200 rows"),
        ("--weights odd.txt", "odd.txt: line 2"),
        ("--chains 9,9", "sums to 18"),
        ("--alphabet rna", "outside the alphabet"),
        ("--alphabet protien", "not an alphabet"),
        ("--query nobody", "nobody"),
        ("--identity 80", "between 0 and 1"),
        ("--coupling-penalty nan", "penalties"),
    ] {
        let message = sandbox.fail(words(&format!("dca family.a2m -o out {flags}")));
        assert!(message.contains(cause), "{message}");
        assert!(!sandbox.path("out/family").exists());
    }
}

#[test]
fn mean_field_works_or_names_its_feature() {
    let (sandbox, command) = (with_family(), words("dca family.aln -o out --mean-field"));
    if cfg!(feature = "lapack") {
        sandbox.succeed(command);
        assert_eq!(table(&sandbox.path("out/family/couplings.tsv"), ["i", "j"])[0], ["3", "10"]);
    } else {
        assert!(sandbox.fail(command).contains("lapack"));
    }
}

/// The pairs in a table's columns, with `offset` added to the second.
fn numbered(rows: &[[String; 2]], offset: usize) -> Vec<(usize, usize)> {
    rows.iter().map(|[i, j]| (i.parse().unwrap(), j.parse::<usize>().unwrap() + offset)).collect()
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_default_stop_is_close_to_the_minimum() {
    for (case, length) in [("small_1atzA", 75), ("medium_DHFR", 159)] {
        let (sandbox, file) = (Sandbox::new(), shared(&format!("dca/cases/{case}.aln.gz")));
        let [(quick, quick_pairs), (least, pairs)] =
            [&[][..], &["--tolerance", "1e-8"]].map(|flags| {
                let command = args!["dca", file, "-o", "out"];
                sandbox.succeed(command.into_iter().chain(flags.iter().map(Into::into)));
                let summary = sandbox.read(&format!("out/{case}/summary.json"));
                let summary: serde_json::Value = serde_json::from_str(&summary).unwrap();
                let pairs = table(&sandbox.path(&format!("out/{case}/couplings.tsv")), ["i", "j"]);
                let top: HashSet<_> = pairs.into_iter().take(length).collect();
                (summary["runs"][0]["diagnostics"]["objective"].as_f64().unwrap(), top)
            });
        assert!(least < quick && quick < 1.001 * least);
        assert!(pairs.intersection(&quick_pairs).count() as f64 >= 0.98 * length as f64);
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn tryptophan_synthase_subunits_are_coupled_where_they_touch() {
    let sandbox = Sandbox::new();
    let alignment = shared("dca/complex/TrpA_TrpB.aln.gz");
    sandbox.succeed(args!["dca", alignment, "--chains", "267", "-o", "out"]);
    let truth =
        numbered(&table(&shared("dca/complex/TrpA_TrpB_contacts.tsv"), ["col_i", "col_j"]), 0);
    let found = table(&sandbox.path("out/TrpA_TrpB/couplings_interchain.tsv"), ["i", "j"]);
    assert!(numbered(&found[..10], 267).iter().filter(|pair| truth.contains(pair)).count() >= 8);
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_riboswitchs_best_pairs_are_base_pairs() {
    let sandbox = Sandbox::new();
    sandbox.succeed(args!["dca", shared("dca/rna/RF00162.fasta.gz"), "-o", "out"]);
    let scores = matrix(&sandbox.path("out/RF00162/couplings.npy"));
    let truth = table(&shared("dca/rna/RF00162_contacts.tsv"), ["col_i", "col_j", "base_pair"]);
    let is_mapped = |column| matches!(column, 1..=48 | 66..=84 | 92..=107);
    let ranked = coevo_io::ranked::pairs(scores.view()).map(|(i, j)| [i + 1, j + 1, 1]);
    let best = ranked.filter(|&[i, j, _]| is_mapped(i) && is_mapped(j)).take(25);
    assert!(best.filter(|row| truth.contains(&row.map(|cell| cell.to_string()))).count() >= 18);
}
