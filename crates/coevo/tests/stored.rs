//! Files that an earlier release wrote, and that every later one must open.

mod common;

use common::{Sandbox, testdata};

#[test]
fn a_potts_model_of_release_0_1_scores_mutants_as_it_did() {
    let sandbox = Sandbox::new();
    sandbox.write("list", "K12R\nK12R,A15S\n");
    let table = sandbox.succeed(args!["mutate", testdata("potts-0.1.params"), "--mutants", "list"]);
    let score = |row: &str| row.split('\t').nth(1).unwrap().parse::<f64>().unwrap();
    let scores: Vec<_> = table.lines().skip(1).map(score).collect();
    assert!((scores[0] + 1.130856).abs() < 1e-5 && (scores[1] + 0.124061).abs() < 1e-5, "{table}");
}
