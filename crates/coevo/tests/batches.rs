//! Batches that are killed, run out of room, or are spread over jobs.

mod common;

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use common::{Sandbox, testdata, workspace};

const PROTEINS: usize = 12;

/// A sandbox with `in.fasta`, whose proteins grow longer, and the tiny language model as `esm`.
fn setup() -> Sandbox {
    let sandbox = Sandbox::new();
    let record = |n| {
        format!(
            ">p{n}\n{}\n",
            "MKVLAGSWYDEF".chars().cycle().skip(n).take(10 + 4 * n).collect::<String>()
        )
    };
    sandbox.write("in.fasta", String::from_iter((0..PROTEINS).map(record)));
    std::os::unix::fs::symlink(testdata("esm2_tiny/model"), sandbox.path("esm")).unwrap();
    sandbox
}

fn contacts(out: &str) -> Vec<&str> {
    vec!["contacts", "in.fasta", "--model", "esm", "--esm-head", "-o", out]
}

/// Every file and folder below `folder`, hidden ones too, with a digest of each file.
fn tree(sandbox: &Sandbox, folder: &str) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    for name in sandbox.list(folder) {
        let inner = format!("{folder}/{name}");
        all.extend(
            tree(sandbox, &inner).into_iter().map(|(path, d)| (format!("{name}/{path}"), d)),
        );
        all.insert(name, coevo_models::digest(&fs::read(sandbox.path(&inner)).unwrap_or_default()));
    }
    all
}

/// Checks that what an interrupted run shows in `out` is whole, and that a rerun does the rest.
fn assert_recovers(sandbox: &Sandbox, out: &str, clean: &BTreeMap<String, String>) {
    let left = tree(sandbox, out);
    for name in sandbox.list(out).iter().filter(|name| !name.starts_with('.')) {
        let of_it = |(path, _): &(&String, &String)| path.split('/').next() == Some(name);
        assert!(left.iter().filter(of_it).eq(clean.iter().filter(of_it)), "{name} is partial");
    }
    sandbox.succeed(contacts(out));
    assert_eq!(&tree(sandbox, out), clean);
}

#[test]
fn a_killed_run_leaves_nothing_partial_and_a_rerun_ends_as_a_clean_one() {
    let sandbox = setup();
    sandbox.succeed(contacts("clean"));
    let clean = tree(&sandbox, "clean");
    for entries in [1, PROTEINS / 2, PROTEINS] {
        let out = format!("killed{entries}");
        let mut run = sandbox.command(contacts(&out)).stderr(Stdio::null()).spawn().unwrap();
        while sandbox.list(&out).len() < entries && run.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_millis(1));
        }
        run.kill().unwrap();
        run.wait().unwrap();
        assert_recovers(&sandbox, &out, &clean);
    }
}

#[test]
fn a_run_without_room_leaves_nothing_partial_and_changes_no_finished_result() {
    let sandbox = setup();
    sandbox.succeed(contacts("clean"));
    let clean = tree(&sandbox, "clean");
    // The kernel then cuts writes short and fails them, as on a full disk, for the longer proteins.
    let limit = fs::metadata(sandbox.path("clean/p6/report.html")).unwrap().len();
    let cramped = |flags: &[&str]| {
        let script = format!("trap '' XFSZ; ulimit -f {}; exec \"$@\"", limit / 512);
        let mut command = Command::new("sh");
        command.args(["-c", &script, "sh", env!("CARGO_BIN_EXE_coevo")]).args(contacts("out"));
        command
            .args(flags)
            .current_dir(sandbox.path(""))
            .env("COEVO_CACHE", sandbox.path(".cache"));
        let output = command.output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains("p11: cannot write"), "{said}");
    };
    cramped(&[]);
    assert!(sandbox.path("out/p0").exists() && !sandbox.path("out/p11").exists());
    // It lists only the proteins so far.
    fs::remove_file(sandbox.path("out/index.html")).unwrap();
    assert_recovers(&sandbox, "out", &clean);
    cramped(&["--force"]);
    assert_eq!(tree(&sandbox, "out"), clean);
}

#[test]
#[ignore = "needs snakemake"]
fn the_snakemake_workflow_gives_what_one_call_does() {
    let sandbox = setup();
    sandbox.succeed(contacts("clean"));
    let mut snakemake = Command::new("snakemake");
    snakemake.arg("--snakefile").arg(workspace().join("workflow/Snakefile"));
    snakemake.args(["--cores", "2", "--config", "proteins=in.fasta", "out=my out", "shards=3"]);
    snakemake.args(["command=contacts", "model=esm", "flags=--esm-head", "threads=1"]);
    snakemake.arg(concat!("coevo=", env!("CARGO_BIN_EXE_coevo")));
    snakemake.current_dir(sandbox.path("")).env("COEVO_CACHE", sandbox.path(".cache"));
    let output = snakemake.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut spread = tree(&sandbox, "my out");
    spread.retain(|path, _| !path.starts_with(".workflow"));
    assert_eq!(spread, tree(&sandbox, "clean"));
}
