//! Files as other programs really write them.

mod common;

use std::path::Path;

use coevo::input;
use coevo::output::summary::Summary;
use coevo::output::visible_entries;
use coevo_eval::contacts::distance;
use coevo_io::table::Table;
use coevo_io::{Protein, Structure, chains, labels, netsurfp, profile};
use common::{Sandbox, shared};
use serde_json::Value;

fn inspect(path: &Path) -> Value {
    Sandbox::new().json(args!["inspect", path, "--json"])
}

/// A fact as `EXPECTED.tsv` spells it, with commas between blocks or proteins.
fn spell(value: &Value) -> String {
    match value {
        Value::Array(values) => values.iter().map(spell).collect::<Vec<_>>().join(","),
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn every_format_gives_the_expected_counts() {
    let expected = input::read(&shared("formats/EXPECTED.tsv"), Table::read).unwrap();
    assert!(expected.rows().len() >= 30);
    for row in expected.rows() {
        let cell = |name| row.text(expected.find(&[name]).unwrap());
        let facts = inspect(&shared("formats").join(cell("file")));
        let fact = |key: &str| match facts["blocks"].as_array() {
            Some(blocks) => spell(&blocks.iter().map(|block| block[key].clone()).collect()),
            None => spell(&facts[key]),
        };
        let counts = ["sequences", "match_columns", "query_columns", "query_residues"];
        let compared = match cell("format") {
            "pssm" | "hhm" | "csv" => vec![("query_residues", "lengths")],
            "rr" => vec![("query_residues", "residues")],
            "mat" => vec![("query_residues", "rows")],
            _ => [&counts.map(|count| (count, count))[..], &[("first_id", "query")]].concat(),
        };
        for (column, key) in compared {
            assert_eq!(fact(key), cell(column), "{column} of {}", cell("file"));
        }
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn inspect_and_dca_agree_on_the_effective_sequences() {
    for file in ["plmc_rna_RF00162.fasta", "psicov_3e7u.aln"] {
        let (sandbox, path) = (Sandbox::new(), shared("formats").join(file));
        sandbox.succeed(args!["dca", path, "-o", "out"]);
        let summary = Summary::read(&sandbox.path("out").join(&sandbox.list("out")[0])).unwrap();
        let inspected = inspect(&path)["effective_sequences"].as_f64().unwrap();
        assert!(
            (summary.couplings.unwrap().effective_sequences - inspected).abs() < 1e-3,
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn every_structure_is_read_and_both_formats_agree() {
    let files = visible_entries(&shared("structures")).unwrap();
    let mut read: Vec<(String, Structure)> = Vec::new();
    for path in files.iter().filter(|path| !path.ends_with("SOURCES.tsv")) {
        let (name, structure) = (input::stem(path), input::read(path, Structure::read).unwrap());
        for chain in structure.chains.iter().filter(|chain| !chain.deposited.is_empty()) {
            let found = chain.align(chain.deposited.as_bytes());
            assert_eq!((found.identical, found.different), (chain.residues.len(), 0), "{name}");
        }
        if let Some((_, twin)) = read.iter().find(|(other, _)| *other == name) {
            assert!(*twin == structure, "{name}");
        }
        read.push((name, structure));
    }
    assert_eq!(read.len(), 18);
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_missing_beta_carbon_is_built_where_it_would_be() {
    let structure = input::read(&shared("structures/1aki.pdb"), Structure::read).unwrap();
    for residue in structure.chains[0].residues.iter().filter(|residue| residue.letter != b'G') {
        let mut backbone = residue.clone();
        backbone.atoms.retain(|atom| atom.name != "CB");
        assert!(distance(backbone.cb().unwrap(), residue.cb().unwrap()) < 0.6, "{residue:?}");
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn alignments_match_their_proteins_and_no_others() {
    let targets = input::proteins(&shared("contacts/msa_targets.jsonl.gz")).unwrap();
    let targets: Vec<Protein> = targets.map(Result::unwrap).step_by(10).collect();
    let alignments = input::Companions::alignments(&shared("contacts/msa")).unwrap();
    for [protein, other] in targets.array_windows() {
        let path = alignments.require(protein).unwrap();
        assert_eq!(input::alignment_of(&path, protein).unwrap().columns.len(), protein.len());
        assert!(
            format!("{:#}", input::alignment_of(&path, other).unwrap_err()).contains(&other.id)
        );
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_data_sets_have_their_documented_sizes() {
    let sizes = |files: &[std::path::PathBuf]| {
        let all = files.iter().flat_map(|path| input::read(path, labels::read).unwrap());
        all.map(Result::unwrap).fold((0, 0, 0), |(proteins, residues, sites), labelled| {
            let found = labelled.sites.iter().filter(|&&is_site| is_site).count();
            (proteins + 1, residues + labelled.sites.len(), sites + found)
        })
    };
    let set = |name: &str| shared(&format!("sites/labels/{name}.txt.gz"));
    assert_eq!(sizes(&["dset186", "dset72", "dset164"].map(set)), (422, 88_040, 13_536));
    assert_eq!(sizes(&[set("dset448")]), (448, 116_500, 15_810));
    assert_eq!(sizes(&visible_entries(&shared("sites/ppbs")).unwrap()).0, 7_252);

    let training = chains::read(input::open(&shared("contacts/train.jsonl.gz")).unwrap());
    assert_eq!(training.filter(|chain| chain.as_ref().unwrap().cluster.is_some()).count(), 4_300);
    assert_eq!(
        input::read(&shared("sites/msa/INDEX.tsv"), labels::read_alignment_index).unwrap().len(),
        269
    );
    let ids = input::read(&shared("sites/training-ids.tsv"), labels::read_training_ids).unwrap();
    assert!(ids.iter().any(|id| id.hetero) && ids.iter().any(|id| !id.hetero));
    assert_eq!(
        input::read(&shared("sites/pssm/dset422_pssm.tsv.gz"), profile::read).unwrap().len(),
        422
    );

    let surfaces = input::read(&shared("formats/netsurfp3_server.csv.gz"), netsurfp::read).unwrap();
    assert!(surfaces[0].q8.rows().into_iter().all(|states| (states.sum() - 1.0).abs() < 1e-3));
}
