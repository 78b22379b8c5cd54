//! coevo as one command among others in a shell.

mod common;

use std::process::Command;

use common::{Sandbox, testdata};

#[test]
fn bash_completes_commands_and_flags() {
    let sandbox = Sandbox::new();
    let complete =
        "COMP_WORDS=(coevo sites --par); COMP_CWORD=2; _coevo coevo --par sites; echo $COMPREPLY";
    let script = sandbox.write("script", sandbox.succeed(["completions", "bash"]) + complete);
    assert_eq!(Command::new("bash").arg(script).output().unwrap().stdout, b"--partner\n");
}

#[test]
fn every_command_has_examples_in_its_help() {
    let sandbox = Sandbox::new();
    let commands =
        "predict,contacts,sites,embed,dca,mutate,eval contacts,eval sites,inspect,download";
    for command in commands.split(',') {
        let help = sandbox.succeed(command.split(' ').chain(["--help"]));
        assert!(help.contains(&format!("\n  coevo {command} ")), "{help}");
    }
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sites.tsv",
        "position\tresidue\tprobability\n1\tM\t0.5\n2\tK\t0.1\n3\tV\t0\n4\tL\t0\n5\tA\t0\n",
    );
    sandbox.write("labels", ">a\nMKVLA\n10000\n");
    std::fs::copy(testdata("potts-0.1.params"), sandbox.path("model")).unwrap();
    for line in [
        "--help",
        "completions zsh",
        "mutate model",
        "eval sites sites.tsv labels",
        "inspect labels --json",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox.command(line.split(' ')).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
}
