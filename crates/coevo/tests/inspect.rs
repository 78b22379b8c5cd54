//! `coevo inspect` on small files.

mod common;

use std::fs::File;

use common::Sandbox;
use serde_json::json;

const A3M: &str = ">q/24-29\nmKVLAW\n>twin\nKVLAW\n>far\nRIiiMG-\n";

#[test]
fn an_alignment_is_counted_from_a_file_or_a_pipe() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("family", A3M);
    let facts = sandbox.json(["inspect", "family", "--json"]);
    let keys = [
        "format",
        "sequences",
        "query_columns",
        "query_residues",
        "first_position",
        "effective_sequences",
    ];
    assert_eq!(json!(keys.map(|key| &facts[key])), json!(["a3m", 3, 5, 6, 25, 2.0]));

    let piped =
        sandbox.command(["inspect", "-", "--json"]).stdin(File::open(path).unwrap()).output();
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&piped.unwrap().stdout).unwrap(), facts);
    assert_eq!(sandbox.json(["inspect", "family", "--query", "far", "--json"])["query_columns"], 4);
}

#[test]
fn unaligned_proteins_are_no_error_but_a_damaged_alignment_is() {
    let sandbox = Sandbox::new();
    sandbox.write("proteins", ">a\nMKV\n>b\nMKVLA\n");
    assert_eq!(sandbox.json(["inspect", "proteins", "--json"])["lengths"], json!([3, 5]));
    sandbox.write("damaged", ">a\nMKV\n>b\nM-V\n>c\nM-\n");
    assert!(sandbox.fail(["inspect", "damaged"]).starts_with("error: damaged: line 5: row `c`"));
}

#[test]
fn what_cannot_be_read_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "");
    sandbox.write("folder/binary", [0x89, b'P', b'N', b'G', 0xff, 0xfe, 1, 2]);
    for name in ["absent", "empty", "folder", "folder/binary"] {
        assert!(sandbox.fail(["inspect", name]).starts_with(&format!("error: {name}: ")));
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let sandbox = Sandbox::new();
    sandbox.write("family", A3M);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = sandbox.command(["inspect", "family"]).stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}
