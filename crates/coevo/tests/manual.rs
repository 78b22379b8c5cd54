//! Runs the commands that the manual shows, as they are written.

mod common;

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;
use std::{env, fs};

use common::{Sandbox, testdata, workspace};

/// The `coevo` that the commands find. It uses the small model, to keep the test to seconds.
const COEVO: &str = r#"#!/bin/bash
case $1 in predict | contacts | sites | embed | download)
    words=("${@/#650m/35m}")
    [[ " $* " == *" --model "* ]] || words+=(--model 35m)
    set -- "${words[@]}"
esac
exec "$BUILT" "$@"
"#;

/// Their `cargo`. What would build, test or document the workspace is what CI is doing already.
const CARGO: &str = r#"#!/bin/bash
case "$*" in
    "run --release -- "*) exec coevo "${@:4}" ;;
    test | "doc -p coevo --open") ;;
    "install --locked --path "*) test -f "$4/src/main.rs" ;;
    "xtask "*) grep -qi "^    $2" xtask/src/main.rs ;;
    *) echo "the test does not know: cargo $*" >&2; exit 1 ;;
esac
"#;

/// The lines of a page's `sh` blocks, and the whole commands in its prose. Its tables only name
/// commands.
fn commands(page: &str) -> Vec<String> {
    let is_whole = |span: &&str| {
        let words: Vec<_> = span.split(' ').collect();
        matches!(words[..], ["cargo", _, ..] | ["coevo", "download" | "completions", ..])
            || (words[0] == "coevo" && words.contains(&"-o"))
    };
    let mut all = Vec::new();
    for (number, part) in
        fs::read_to_string(workspace().join(page)).unwrap().split("```").enumerate()
    {
        if number % 2 == 0 {
            let prose: Vec<_> = part.lines().filter(|line| !line.starts_with('|')).collect();
            all.extend(
                prose.join(" ").split('`').skip(1).step_by(2).filter(is_whole).map(String::from),
            );
        } else if let Some(block) = part.strip_prefix("sh\n") {
            all.extend(block.replace("\\\n", "").lines().map(String::from));
        }
    }
    all
}

/// Runs a page's commands in a folder that has the files that they name.
fn run(page: &str) {
    let sandbox = Sandbox::new();
    for folder in ["crates", "testdata", "workflow", "xtask"] {
        symlink(workspace().join(folder), sandbox.path(folder)).unwrap();
    }
    for (name, script) in [("bin/coevo", COEVO), ("bin/cargo", CARGO)] {
        fs::set_permissions(sandbox.write(name, script), fs::Permissions::from_mode(0o755))
            .unwrap();
    }
    let villin = ">HP35\nLSDEDFKAVFGMTRSAFANLPLWKQQNLKKEKGLF\n";
    let family = format!("{villin}>other\nLSEEDFQAVFGMTPSAFAALPRWKQQNLKKEKGLF\n");
    sandbox.write("proteins.fasta", villin);
    sandbox.write("alignments/HP35.a3m", &family);
    sandbox
        .write("uniref50.fasta.gz", family + &fs::read_to_string(testdata("dhfr.fasta")).unwrap());

    let commands = commands(page);
    assert!(commands.len() > 2, "{page}: {commands:?}");
    let path = format!("{}:{}", sandbox.path("bin").display(), env::var("PATH").unwrap());
    for line in commands {
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", &line]).current_dir(sandbox.path(""));
        bash.envs([
            ("PATH", &*path),
            ("BUILT", env!("CARGO_BIN_EXE_coevo")),
            ("SLURM_ARRAY_TASK_ID", "1"),
        ]);
        let output = bash.output().unwrap();
        assert!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
    }
    assert!(
        sandbox.list("results").iter().any(|id| sandbox
            .path("results")
            .join(id)
            .join("report.html")
            .exists())
    );
}

#[test]
#[ignore = "needs ESM-2 35M"]
fn the_readme_works() {
    run("README.md");
}

#[test]
#[ignore = "needs ESM-2 35M and Debian's hmmer"]
fn the_usage_page_works() {
    run("docs/usage.md");
}

#[test]
#[ignore = "needs ESM-2 35M and snakemake"]
fn the_page_on_clusters_works() {
    run("docs/clusters.md");
}
