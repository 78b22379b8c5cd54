//! `coevo eval`, on generated proteins and on published predictions.

mod common;

use coevo::output::{Folders, Provenance};
use coevo::prediction::{Prediction, Sites};
use coevo_io::{Point, Protein};
use common::{Sandbox, shared};
use ndarray::{Array2, array};
use serde_json::{Value, json};

const SEQUENCE: &str = "MKVLAWYDEFHIKLMNPQRSTVWYACDEFHIKLMNPQRST";

/// Two antiparallel strands, in which residue i touches only 39 − i across. Eight of these
/// contacts are long-range, which is L/5.
fn hairpin(height: f32) -> Vec<Point> {
    (0..40)
        .map(|i: usize| [4.1 * i.min(39 - i) as f32, if i < 20 { 0.0 } else { 7.5 }, height])
        .collect()
}

/// The hairpin as a PDB chain with odd numbering, and without its first `unresolved` residues.
fn pdb(chain: char, height: f32, unresolved: usize) -> String {
    let names = "ALA CYS ASP GLU PHE GLY HIS ILE LYS LEU MET ASN PRO GLN ARG SER THR VAL TRP TYR";
    let residue = |(index, (letter, [x, y, z])): (usize, (u8, Point))| {
        let place = coevo_io::AMINO_ACIDS.iter().position(|&acid| acid == letter).unwrap();
        let (name, number) = (&names[4 * place..][..3], 2 * index as i32 - 9);
        ["CA", "CB"].map(|atom| {
            format!("ATOM      1  {atom}  {name} {chain}{number:4}    {x:8.3}{y:8.3}{z:8.3}\n")
        })
    };
    SEQUENCE.bytes().zip(hairpin(height)).enumerate().skip(unresolved).flat_map(residue).collect()
}

fn chain(id: &str, sequence: &str) -> String {
    format!("{}\n", json!({ "id": id, "seq": sequence, "cb": hairpin(0.0) }))
}

/// Writes a prediction that has the hairpin's contacts, and each residue facing its own copy.
fn predict(sandbox: &Sandbox, id: &str, sequence: &str) {
    let mut prediction = Prediction::new(Protein::new(id, sequence));
    prediction.contacts = Some(Array2::from_shape_fn((40, 40), |(i, j)| f32::from(i + j == 39)));
    prediction.homodimer = Some(Array2::eye(40));
    write(sandbox, &prediction);
}

fn write(sandbox: &Sandbox, prediction: &Prediction) {
    let folder = Folders::new(&sandbox.path("out")).assign(&prediction.protein.id);
    folder.write(prediction, &Provenance::default()).unwrap();
}

fn long_range(result: &Value, top: &str) -> f64 {
    result["precision"]["long"][top]["value"].as_f64().unwrap()
}

#[test]
fn every_form_of_a_prediction_scores_the_same_against_every_form_of_truth() {
    let sandbox = Sandbox::new();
    predict(&sandbox, "p/24-63", SEQUENCE);
    sandbox.write("set.jsonl", chain("p", SEQUENCE));
    sandbox.write("structures/p.pdb", pdb('A', 0.0, 0));
    for name in ["contacts.npy", "contacts.rr"] {
        std::fs::copy(
            sandbox.path("out/p_24-63").join(name),
            sandbox.path(&name.replace("contacts", "p")),
        )
        .unwrap();
    }
    let letter = |at: usize| &SEQUENCE[at..=at];
    let pairs = (0..40).flat_map(|i| (i + 1..40).map(move |j| (i, j)));
    let line = |(i, j)| {
        format!("{} {} {} {} 0 {}\n", i + 24, letter(i), j + 24, letter(j), u8::from(i + j == 39))
    };
    sandbox.write("p.plmc", String::from_iter(pairs.map(line)));
    for predictions in ["out", "out/p_24-63", "out/p_24-63/contacts.rr", "p.npy", "p.rr", "p.plmc"]
    {
        for truth in ["set.jsonl", "structures/p.pdb", "structures"] {
            let result = sandbox.json(["eval", "contacts", predictions, truth, "--json"]);
            assert_eq!(
                (long_range(&result, "L/5"), long_range(&result, "L")),
                (1.0, 0.2),
                "{predictions} {truth}"
            );
        }
    }
}

#[test]
fn unresolved_residues_leave_l_and_the_pairs() {
    let sandbox = Sandbox::new();
    predict(&sandbox, "p", SEQUENCE);
    sandbox.write("p.pdb", pdb('A', 0.0, 4));
    let result = sandbox.json(["eval", "contacts", "out", "p.pdb", "--json"]);
    assert_eq!(long_range(&result, "L"), 4.0 / 36.0);
}

#[test]
fn a_homodimer_is_scored_against_the_copy_that_touches() {
    let sandbox = Sandbox::new();
    predict(&sandbox, "p", SEQUENCE);
    sandbox.write("p.pdb", pdb('A', 0.0, 0) + &pdb('B', 50.0, 0) + &pdb('C', 7.5, 0));
    let command = ["eval", "contacts", "out", "p.pdb", "--scores", "homodimer", "--json"];
    let result = sandbox.json(command);
    assert_eq!(result["per_protein"][0]["chains"], json!(["A", "C"]));
    assert_eq!(result["precision"]["interchain"]["L"]["value"], 1.0);
    assert!(sandbox.fail(command.into_iter().chain(["--chain", "A,B"])).contains("no second copy"));
}

#[test]
fn missing_and_mismatched_proteins_are_never_dropped_silently() {
    let sandbox = Sandbox::new();
    let reversed: String = SEQUENCE.chars().rev().collect();
    predict(&sandbox, "p", SEQUENCE);
    sandbox.write("set.jsonl", chain("p", SEQUENCE) + &chain("absent", &reversed));
    assert!(sandbox.fail(["eval", "contacts", "out", "set.jsonl"]).contains("absent"));
    let table = sandbox.succeed(["eval", "contacts", "out", "set.jsonl", "--allow-missing"]);
    assert!(table.contains("No prediction (1): absent"), "{table}");

    sandbox.write("other.jsonl", chain("p", &reversed));
    assert!(sandbox.fail(["eval", "contacts", "out", "other.jsonl"]).contains("another sequence"));
}

#[test]
fn pairs_without_a_sequence_need_one_when_the_numbering_is_in_doubt() {
    let sandbox = Sandbox::new();
    sandbox.write("p.rr", "PFRMAT RR\n1 40 0 8 0.9\n");
    sandbox.write("p.pdb", pdb('A', 0.0, 0));
    sandbox.write("p.fasta", format!(">p\n{SEQUENCE}\n"));
    assert!(sandbox.fail(["eval", "contacts", "p.rr", "p.pdb"]).contains("--sequence"));
    let result =
        sandbox.json(["eval", "contacts", "p.rr", "p.pdb", "--sequence", "p.fasta", "--json"]);
    assert_eq!(long_range(&result, "L/10"), 0.25);
}

#[test]
fn sites_are_scored_by_rank_and_by_their_calls() {
    let sandbox = Sandbox::new();
    let mut prediction = Prediction::new(Protein::new("p", "MKVLA"));
    let probabilities = array![0.9, 0.8, 0.7, 0.6, 0.5];
    prediction.sites = Some(Sites { probabilities, threshold: 0.7, columns: Vec::new() });
    write(&sandbox, &prediction);
    sandbox.write("labels.txt", ">another-id\nMKVLA\n10100\n");
    for predictions in ["out", "out/p", "out/p/sites.tsv"] {
        let result = sandbox.json(["eval", "sites", predictions, "labels.txt", "--json"]);
        let value = |metric| result["methods"]["probability"][metric]["value"].as_f64().unwrap();
        assert_eq!(["auroc", "f1_at_top_P", "accuracy"].map(value), [5.0 / 6.0, 0.5, 0.8]);
    }
    sandbox.write("wrong.txt", ">p\nMKWLA\n10100\n");
    assert!(sandbox.fail(["eval", "sites", "out", "wrong.txt"]).contains("residue 3 of p is W"));
}

#[test]
#[ignore = "needs ../shared/data"]
fn published_site_metrics_are_reproduced() {
    let expected = std::fs::read_to_string(shared("sites/published/expected_metrics.tsv")).unwrap();
    let rows: Vec<Vec<_>> = expected.lines().map(|line| line.split('\t').collect()).collect();
    let mut checked = 0;
    for set in ["60", "315"] {
        let predictions = shared(&format!("sites/published/test{set}.tsv.gz"));
        let labels = shared(&format!("sites/labels/test{set}.fa.gz"));
        let result = Sandbox::new().json(args![
            "eval",
            "sites",
            predictions,
            labels,
            "--json",
            "--resamples=0"
        ]);
        for row in rows.iter().filter(|row| row[0] == set) {
            for (metric, published) in rows[0].iter().zip(row).skip(2) {
                let ours = result["methods"][row[1]][metric]["value"].as_f64().unwrap();
                assert_eq!(format!("{ours:.4}"), *published, "{metric} of {} on {set}", row[1]);
            }
            checked += 1;
        }
    }
    assert_eq!(checked, rows.len() - 1);
}

#[test]
#[ignore = "needs ../shared/data"]
fn other_tools_get_their_known_precision() {
    let sandbox = Sandbox::new();
    let (matrix, structure) = (
        shared("dca/reference/medium.ccmpred.default.mat.gz"),
        shared("dca/cases/medium_DHFR.pdb.gz"),
    );
    let ccmpred = sandbox.json(args!["eval", "contacts", matrix, structure, "--json"]);
    assert_eq!(format!("{:.2}", long_range(&ccmpred, "L")), "0.56");

    let (released, set) = (
        shared("contacts/ref_spot_contact_lm_casp14.jsonl.gz"),
        shared("contacts/test_casp14.jsonl.gz"),
    );
    let spot = sandbox.json(args!["eval", "contacts", released, set, "--json", "--allow-missing"]);
    assert_eq!(
        (&spot["proteins"], format!("{:.3}", long_range(&spot, "L/2"))),
        (&json!(15), "0.181".into())
    );
}
