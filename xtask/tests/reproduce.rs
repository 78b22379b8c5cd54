//! `cargo xtask reproduce`, on the generated data of `--quick`.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Whether the command succeeds, its report, and its messages.
fn reproduce(out: &Path, flags: &str) -> (bool, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    command.args(format!("reproduce -o . {flags}").split(' ')).current_dir(out);
    let output = command.env("COEVO_CACHE", out.join("stages/cache")).output().unwrap();
    let [report, messages] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    (output.status.success(), report, messages)
}

/// The cells of the first row that starts with these.
fn row<'a>(report: &'a str, start: &str) -> Vec<&'a str> {
    let line = report.lines().find(|line| line.starts_with(&format!("| {start} |")));
    let line = line.unwrap_or_else(|| panic!("no row starts with {start} in\n{report}"));
    line.trim_matches('|').split('|').map(str::trim).collect()
}

#[test]
fn every_stage_runs_once_and_later_runs_quote_the_training() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path();
    let (succeeded, report, messages) = reproduce(out, "--quick");
    assert!(succeeded, "{report}{messages}");
    for word in ["| missing", "| failed", "| not run", "| recorded at"] {
        assert!(!report.contains(word), "{word} is in\n{report}");
    }
    assert_eq!(fs::read_to_string(out.join("report.md")).unwrap().trim(), report.trim());
    let page = fs::read_to_string(out.join("report.html")).unwrap();
    let pictures =
        Vec::from_iter(page.split("<img src=\"").skip(1).flat_map(|s| s.split('"').next()));
    assert_eq!(pictures.len(), fs::read_dir(out.join("figures")).unwrap().count());
    assert!(pictures.len() > 10 && pictures.iter().all(|name| out.join(name).is_file()));
    // The generated rival knows the truth, and the generated alignments hold it.
    assert!(!row(&report, "CASP14, SPOT's 15 | SPOT-Contact-LM")[3].starts_with("0.0"));
    assert!(!row(&report, "plmDCA")[2].starts_with("0.0"));
    assert!(row(&report, "CASP14 | model | one row")[5].starts_with("0.000"));

    let (_, again, messages) = reproduce(out, "--quick --only ablation:one-hot,sites:dset448");
    assert!(!messages.contains(" train "), "{messages}");
    let mut finished = messages.lines().filter(|line| line.contains(" written to "));
    assert!(
        finished.clone().count() == 3 && finished.all(|line| line.starts_with("0 ")),
        "{messages}"
    );
    assert_eq!(row(&again, "model | one-hot only"), row(&report, "model | one-hot only"));

    fs::remove_file(out.join("data/contacts/test_casp13.jsonl.gz")).unwrap();
    let coevo = messages.lines().find_map(|line| line.strip_prefix("$ ")?.split_once(" contacts "));
    fs::copy(coevo.unwrap().0, out.join("coevo")).unwrap();
    let plain = "--coevo coevo --data data --records recorded.jsonl --model model --model 35m";
    let (succeeded, quoted, messages) =
        reproduce(out, &format!("{plain} --only ablation --only contacts:casp13"));
    assert!(succeeded && !messages.contains("$ "), "{messages}");
    let [computed, recorded] = [&report, &quoted].map(|text| row(text, "model | contact loss"));
    let ((source, figures), last) = (recorded.split_last().unwrap(), computed.len() - 1);
    assert!(figures == &computed[..last] && source.starts_with("recorded at"), "{recorded:?}");
    assert!(source.ends_with("--epochs 1"), "{source}");
    assert_eq!(row(&quoted, "35m | contact loss").last(), Some(&"not run"));
    assert!(row(&quoted, "CASP13").last().unwrap().starts_with("missing: contacts/test"));

    fs::write(out.join("data/sites/labels/dset72.txt.gz"), ">a\nMKV\n01\n").unwrap();
    let (succeeded, broken, _) = reproduce(out, &format!("{plain} --only site-sets"));
    assert!(
        !succeeded && row(&broken, "Dset422").last().unwrap().contains("dset72.txt.gz: line 1")
    );
    assert_eq!(row(&broken, "Dset448").last(), Some(&"computed"));
}

#[test]
fn a_wrong_request_is_refused_before_any_work() {
    let folder = tempfile::tempdir().unwrap();
    for (flags, expected) in [
        ("--only contacts:casp99", "cameo casp15"),
        ("--data nowhere", "cargo xtask data"),
        ("--data . --weights mine", "--weights needs one --model"),
        ("--limit 10", "--train"),
    ] {
        let (succeeded, _, messages) = reproduce(folder.path(), flags);
        assert!(!succeeded && messages.contains(expected), "{flags}: {messages}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
