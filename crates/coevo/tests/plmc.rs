//! `coevo plmc`.

mod common;
mod dca_support;

use std::path::{Path, PathBuf};

use common::{Sandbox, shared};
use dca_support::{a2m, bytes, largest_error, text};
use plmdca::ParameterFile;

/// Runs the command, and returns its log.
fn plmc(sandbox: &Sandbox, flags: &str, alignment: &Path) -> String {
    let output = sandbox.command(["plmc"]).args(flags.split(' ')).arg(alignment).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{log}");
    log
}

/// A couplings file's lines without their scores, and the scores.
fn couplings(path: &Path) -> (Vec<String>, Vec<f32>) {
    let content = text(path);
    let lines = content.lines().map(|line| line.rsplit_once(' ').unwrap());
    lines.map(|(pair, score)| (pair.to_owned(), score.parse::<f32>().unwrap())).unzip()
}

fn parameters(path: &Path) -> ParameterFile {
    ParameterFile::read(&bytes(path)[..]).unwrap()
}

#[test]
fn focus_mode_writes_plmcs_files_and_log() {
    let sandbox = Sandbox::new();
    let alignment = sandbox.write("a.a2m", a2m() + ">odd\n.MKDLEVWRHIFX\n");
    let log = plmc(&sandbox, "-c pairs -o model -f wild -g -m 3 -le 2 -t 0.3 -s 2", &alignment);
    let lines: Vec<_> = log.lines().collect();
    let opening = ["Found focus wild as sequence 1", "200 valid sequences out of 201 "];
    assert_eq!(lines[..4], [opening, ["12 sites out of 13", "Region starts at 20"]].concat());
    assert!(lines[4].ends_with("\t(70% identical neighborhood = 2.000 samples)"));
    assert_eq!(lines[9..], ["Gradient optimization: MAXIMUMITERATION"]);

    let (pairs, scores) = couplings(&sandbox.path("pairs"));
    let best = (0..pairs.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap();
    assert_eq!((pairs.len(), &*pairs[0], &*pairs[best]), (66, "21 M 22 K 0", "23 D 30 I 0"));
    let model = parameters(&sandbox.path("model"));
    assert_eq!((model.model().states().len(), model.provenance().neighbours[200]), (20, 0.0));
}

#[test]
fn a_custom_alphabet_keeps_lower_case_columns_and_needs_no_letters() {
    let sandbox = Sandbox::new();
    let alignment = sandbox.write("a.fasta", ">q\n01a*\n>r\n10A1\n>s\n1.A0\n");
    let log = plmc(&sandbox, "-a *01A -f q -g -c pairs", &alignment);
    assert!(
        log.contains("2 valid sequences out of 3") && log.contains("3 sites out of 4"),
        "{log}"
    );
    assert_eq!(couplings(&sandbox.path("pairs")).0, ["1 0 2 1 0", "1 0 3 A 0", "2 1 3 A 0"]);
}

#[test]
fn what_is_not_honoured_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("a.a2m", a2m());
    sandbox.write("a.a3m", ">a\nMKV\n>b\nMKaV\n");
    for (words, cause) in [
        ("--fast a.a2m", "--fast"),
        ("-ee a.a2m", "-ee"),
        ("--unknown a.a2m", "--unknown"),
        ("-f nobody a.a2m", "nobody"),
        ("-o missing/model a.a2m", "missing/model"),
        ("a.a3m", "a.a3m: line 3"),
    ] {
        let message = sandbox.fail(["plmc", "-c", "pairs"].into_iter().chain(words.split(' ')));
        assert!(message.contains(cause), "{message}");
        assert_eq!(sandbox.list(""), ["a.a2m", "a.a3m"]);
    }
}

fn reference(name: &str) -> PathBuf {
    shared(&format!("dca/reference/{name}.gz"))
}

fn assert_same_couplings(sandbox: &Sandbox, name: &str) {
    let (ours, theirs) = (couplings(&sandbox.path("pairs")), couplings(&reference(name)));
    assert_eq!(ours.0, theirs.0);
    let error = largest_error(&ours.1, &theirs.1);
    println!("{name}: {error:e}");
    assert!(error < 1e-3);
}

#[test]
#[ignore = "needs ../shared/data"]
fn converged_scores_and_weights_are_plmcs() {
    let (sandbox, alignment) = (Sandbox::new(), shared("dca/cases/small_1atzA.fasta.gz"));
    plmc(&sandbox, "-m 600 -le 14.8 -lh 0.01 -c pairs --save-weights weights", &alignment);
    assert_same_couplings(&sandbox, "small.plmc.tight.couplings");
    assert!(sandbox.read("weights") == text(&reference("small.plmc.tight.weights")));
}

#[test]
#[ignore = "needs ../shared/data"]
fn converged_parameters_are_plmcs() {
    for (name, flags) in [("tiny.plmc", "-le 4.4"), ("tiny.plmc.gapignore", "-g -le 4.18")] {
        let (sandbox, flags) =
            (Sandbox::new(), format!("-c pairs -o model -f DYR_ECOLI -m 2000 {flags}"));
        plmc(&sandbox, &flags, &reference("tiny_DHFR.a2m"));
        assert_same_couplings(&sandbox, &format!("{name}.couplings"));

        let files = [sandbox.path("model"), reference(&format!("{name}.params"))];
        assert_eq!(bytes(&files[0])[..36], bytes(&files[1])[..36]);
        let [ours, theirs] = files.map(|path| parameters(&path));
        assert_eq!(ours.provenance(), theirs.provenance());
        assert!(largest_error(ours.frequencies(), theirs.frequencies()) < 1e-6);
        assert!(largest_error(ours.pair_frequencies(), theirs.pair_frequencies()) < 1e-6);
        let fields = largest_error(ours.model().fields(), theirs.model().fields());
        let couplings = largest_error(ours.model().couplings(), theirs.model().couplings());
        println!("{name}: fields {fields:e}, couplings {couplings:e}");
        // plmc stopped at a gradient of 0.03, and only a penalty of 0.01 holds the field of a state
        // that is all but absent. Such fields are still far from the minimum in its files.
        let weighted = [&ours, &theirs].map(|file| &file.model().fields() * file.frequencies());
        let weighted = largest_error(&weighted[0], &weighted[1]);
        assert!(couplings < 1e-3 && fields < 0.2 && weighted < 0.02);
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn no_iteration_is_behind_plmcs() {
    let flags = "-f DYR_ECOLI -g -m 2000 -t 0.2 -lh 0.01 -le 4.18";
    let ours = plmc(&Sandbox::new(), flags, &reference("tiny_DHFR.a2m"));
    let theirs = text(&reference("tiny.plmc.gapignore.stderr"));
    assert!(ours.lines().take(6).eq(theirs.lines().skip(1).take(6)), "{ours}");
    let [ours, theirs] = [ours, theirs].map(|log| {
        Vec::from_iter(log.lines().filter_map(|line| line.split('\t').nth(3)?.parse::<f64>().ok()))
    });
    assert!(
        ours.len() > 10 && ours.iter().zip(&theirs).all(|(a, b)| a <= b),
        "{ours:?} {theirs:?}"
    );
}

#[cfg(unix)]
#[test]
#[ignore = "needs ../shared/data, and Python with evcouplings"]
fn evcouplings_runs_us_and_computes_our_mutation_effects() {
    let (sandbox, coevo) = (Sandbox::new(), env!("CARGO_BIN_EXE_coevo"));
    std::os::unix::fs::symlink(coevo, sandbox.path("plmc")).unwrap();
    sandbox.write("a.a2m", bytes(&reference("tiny_DHFR.a2m")));
    let words = args!["evcouplings", coevo, "./plmc", "a.a2m", "DYR_ECOLI/41-63"];
    let found = dca_support::client(&sandbox, &words);
    println!("{found}");
    let number = |key: &str| found[key].as_f64().unwrap();
    let counts = ["valid_sequences", "sites", "region_start", "pairs", "mutants"].map(number);
    assert_eq!(counts, [400.0, 23.0, 41.0, 253.0, 437.0]);
    assert!(number("iterations") > 10.0);
    assert!(number("epistatic_error") < 1e-5 && number("independent_error") < 1e-2);
}
