//! What the tests of the commands that fit Potts models share.

#![allow(dead_code, reason = "each test file uses some of these")]

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;
use std::process::Command;

use coevo::input;
use coevo_io::table::Table;
use ndarray::Array2;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::common::Sandbox;

/// The first of the [`rows`].
pub const QUERY: &str = "MKDLEVWRHIFY";

/// 200 proteins in which only columns 3 and 10, counted from 1, vary together.
pub fn rows() -> Vec<String> {
    let mut random = SmallRng::seed_from_u64(1);
    let row = |_| {
        let vary =
            |own| if random.random_bool(0.5) { own } else { b"AGSP"[random.random_range(0..4)] };
        let mut row: Vec<u8> = QUERY.bytes().map(vary).collect();
        [row[2], row[9]] = [*b"DI", *b"KE", *b"QN"][random.random_range(0..3)];
        String::from_utf8(row).unwrap()
    };
    [QUERY.into()].into_iter().chain((1..200).map(row)).collect()
}

/// The same as A2M, with the query `wild/20-32`, whose first residue has no column.
pub fn a2m() -> String {
    let others =
        rows().into_iter().enumerate().skip(1).map(|(at, row)| format!(">s{at}\n.{row}\n"));
    format!(">wild/20-32\ng{QUERY}\n{}", others.collect::<String>())
}

/// The content of a file, decompressed.
pub fn bytes(path: &Path) -> Vec<u8> {
    let mut content = Vec::new();
    input::open(path).unwrap().read_to_end(&mut content).unwrap();
    content
}

pub fn text(path: &Path) -> String {
    String::from_utf8(bytes(path)).unwrap()
}

pub fn matrix(path: &Path) -> Array2<f32> {
    input::read(path, coevo_io::matrix::read).unwrap()
}

/// These columns of a table, row by row.
pub fn table<const N: usize>(path: &Path, names: [&str; N]) -> Vec<[String; N]> {
    let table = input::read(path, Table::read).unwrap();
    let columns = table.require(names).unwrap();
    table.rows().map(|row| columns.map(|column| row.text(column).into())).collect()
}

/// The largest difference between two lists of the same length.
pub fn largest_error<'a>(
    ours: impl IntoIterator<Item = &'a f32>,
    theirs: impl IntoIterator<Item = &'a f32>,
) -> f32 {
    let (ours, theirs) = (Vec::from_iter(ours), Vec::from_iter(theirs));
    assert!(ours.len() == theirs.len() && !ours.is_empty());
    ours.iter().zip(theirs).map(|(&a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
}

/// Runs `benches/peers/dca_clients.py` with `$COEVO_PYTHON`, or else `python3`.
pub fn client(sandbox: &Sandbox, args: &[OsString]) -> serde_json::Value {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benches/peers/dca_clients.py");
    let mut python = Command::new(std::env::var_os("COEVO_PYTHON").unwrap_or("python3".into()));
    let output = python.arg(script).args(args).current_dir(sandbox.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}
