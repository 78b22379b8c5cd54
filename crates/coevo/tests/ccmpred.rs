//! `coevo ccmpred`.

mod common;
mod dca_support;

use common::{Sandbox, shared};
use dca_support::{QUERY, largest_error, matrix, rows, text};
use ndarray::Array2;

/// Runs the command on the test family, and returns its matrix.
fn scores(sandbox: &Sandbox, flags: &[&str]) -> Array2<f32> {
    sandbox.write("a.aln", rows().join("\n"));
    sandbox.succeed([&["ccmpred", "a.aln"], flags, &["a.mat"]].concat());
    matrix(&sandbox.path("a.mat"))
}

fn range(scores: &Array2<f32>) -> (f32, f32) {
    let values = plmdca::pairs(scores.nrows()).map(|pair| scores[pair]);
    (values.clone().fold(f32::MAX, f32::min), values.fold(f32::MIN, f32::max))
}

#[test]
fn the_matrix_has_ccmpreds_form() {
    let sandbox = Sandbox::new();
    let corrected = scores(&sandbox, &["-t2", "-d", "-1"]);
    assert_eq!(range(&corrected), (0.0, corrected[[2, 9]]));
    let content = sandbox.read("a.mat");
    assert!(content.starts_with("0.00000000000000000000e+00\t") && content.ends_with("e+00\t\n"));
    assert_eq!(range(&scores(&sandbox, &["-R"])), (0.0, 1.0));
    assert!(range(&scores(&sandbox, &["-A"])).0 > 0.1);
}

#[test]
fn raw_parameters_can_be_started_from() {
    let sandbox = Sandbox::new();
    let fitted = scores(&sandbox, &["-r", "a.raw"]);
    assert_eq!(sandbox.read("a.raw").lines().count(), 12 + 66 * 22);
    assert!(largest_error(&fitted, &scores(&sandbox, &["-i", "a.raw", "-n", "0"])) < 1e-5);
}

#[test]
fn failures_have_ccmpreds_exit_codes_and_leave_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.aln", "MKV\nMRV\n");
    sandbox.write("b.fasta", ">a\nMKV\n");
    sandbox.write("c.aln", "MKV\nMK\n");
    for (words, code, cause) in [
        ("a.aln", 1, "MATRIX"),
        ("-d 999 a.aln out", 1, "CUDA"),
        ("-b packed a.aln out", 1, "MessagePack"),
        ("missing.aln out", 2, "missing.aln"),
        ("c.aln out", 2, "c.aln: line 2"),
        ("-i c.aln a.aln out", 2, "c.aln: line 1"),
        ("a.aln missing/out", 3, "missing/out"),
        ("-r missing/raw a.aln out", 4, "missing/raw"),
        ("b.fasta out", 100, "b.fasta: line 1"),
    ] {
        let output = sandbox.run(["ccmpred"].into_iter().chain(words.split(' ')));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(code) && message.contains(cause),
            "{words}: {message}"
        );
        assert_eq!(sandbox.list("").len(), 3);
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn converged_scores_are_ccmpreds() {
    let (sandbox, alignment) = (Sandbox::new(), shared("dca/cases/small_1atzA.aln.gz"));
    let log = sandbox.succeed(args!["ccmpred", "-t", "2", "-e", "1e-7", alignment, "a.mat"]);
    assert!(log.contains("Final fx = 91291.0"), "{log}");
    let theirs = matrix(&shared("dca/reference/small.ccmpred.tight.mat.gz"));
    let error = largest_error(&matrix(&sandbox.path("a.mat")), &theirs);
    println!("small.ccmpred.tight: {error:e}");
    assert!(error < 1e-3);
}

#[test]
#[ignore = "needs ../shared/data"]
fn ccmpreds_own_parameters_give_its_own_matrix() {
    let sandbox = Sandbox::new();
    let [alignment, raw, theirs] = ["tiny_DHFR.aln", "tiny.ccmpred.raw", "tiny.ccmpred.mat"]
        .map(|name| shared(&format!("dca/reference/{name}.gz")));
    sandbox.succeed(args!["ccmpred", "-n", "0", "-i", raw, "-r", "a.raw", alignment, "a.mat"]);
    assert!(largest_error(&matrix(&sandbox.path("a.mat")), &matrix(&theirs)) < 1e-5);
    let [ours, theirs] = [sandbox.read("a.raw"), text(&raw)]
        .map(|raw| Vec::from_iter(raw.split_whitespace().filter_map(|word| word.parse().ok())));
    assert!(largest_error(&ours, &theirs) < 1e-4);
}

#[test]
#[ignore = "needs Python with ConKit"]
fn conkit_reads_our_matrix_and_our_rr_file() {
    let sandbox = Sandbox::new();
    let (protein, mut rr) = (coevo_io::Protein::new("family", QUERY), Vec::new());
    coevo_io::rr::write(&mut rr, &protein, scores(&sandbox, &["-R"]).view()).unwrap();
    sandbox.write("a.rr", rr);
    let best = dca_support::client(&sandbox, &args!["conkit", "a.mat", "a.rr"]);
    assert_eq!(best, serde_json::json!({ "ccmpred": [3, 10], "casprr": [3, 10] }));
}
