//! `--device`, without a GPU and with the shim for one.

mod common;
mod tiny;

use std::process::Command;

use coevo_shim::with_device;
use common::Sandbox;
use serde_json::Value;
use tiny::{LENGTH, PREDICT, alignment, array, sequence};

const EMBED: &str = "embed in.fasta --model esm";

fn with_protein(sandbox: Sandbox) -> Sandbox {
    sandbox.write("in.fasta", format!(">p\n{}\n", sequence(LENGTH, 0)));
    sandbox.write("p.aln", alignment(0, 40));
    sandbox
}

/// Whether a command succeeded, and its messages.
fn outcome(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
}

fn succeed(command: &mut Command) -> String {
    let (succeeded, messages) = outcome(command);
    assert!(succeeded, "{messages}");
    messages
}

fn device_of(sandbox: &Sandbox, folder: &str) -> Value {
    let summary = sandbox.read(&format!("{folder}/p/summary.json"));
    serde_json::from_str::<Value>(&summary).unwrap()["runs"][0]["settings"]["device"].take()
}

#[test]
fn without_a_gpu_auto_is_the_cpu_and_cuda_is_an_error() {
    let sandbox = with_protein(tiny::with_model());
    let run =
        |line: &str| outcome(sandbox.command(line.split(' ')).env("CUDA_VISIBLE_DEVICES", ""));
    for (command, out) in [(EMBED, "embedded"), ("dca p.aln", "coupled")] {
        let (succeeded, messages) = run(&format!("--device cuda {command} -o {out}"));
        assert!(
            !succeeded && messages.starts_with("error: cannot use CUDA device 0: "),
            "{messages}"
        );
        assert!(sandbox.list(out).is_empty());

        let (succeeded, messages) = run(&format!("{command} -o {out}"));
        assert!(succeeded && !messages.contains("GPU"), "{messages}");
        assert_eq!(device_of(&sandbox, out), "CPU");
    }
    assert!(run("dca p.aln --device cuda:x -o out").1.contains("expected auto, cpu, cuda"));
    let (_, messages) = run(&format!("{EMBED} --device cuda --precision f32 -o out"));
    assert!(messages.contains("`--precision f32` needs `--device cpu`"), "{messages}");
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn auto_predicts_on_a_gpu_what_the_cpu_does() {
    let sandbox = with_protein(tiny::with_weights());
    for (out, flags) in [("gpu", ""), ("cpu", " --precision f32")] {
        let line = format!("{PREDICT} --msa p.aln --attention -o {out}{flags}");
        succeed(with_device(&mut sandbox.command(line.split(' '))));
    }
    assert_eq!(device_of(&sandbox, "cpu"), "CPU");
    assert!(device_of(&sandbox, "gpu").as_str().is_some_and(|name| name != "CPU"));
    for name in ["contacts", "couplings", "attention"] {
        let [found, expected] =
            ["gpu", "cpu"].map(|out| array(&sandbox, &format!("{out}/p/{name}.npy")));
        let error = (&found - &expected).pow2().sum() / expected.pow2().sum();
        assert!(error.sqrt() < 0.05, "{name} is off by {}", error.sqrt());
    }
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn weights_trained_on_a_gpu_predict_on_the_cpu() {
    let sandbox = with_protein(tiny::with_model());
    tiny::write_data(&sandbox);
    sandbox.write("small.json", r#"{ "node_widths": [8, 8], "channels": 8, "dilations": [1] }"#);
    let train =
        "train contacts data --model esm --config small.json --limit 8 --device cuda -o run";
    succeed(with_device(&mut sandbox.command(train.split(' '))));
    let curve = sandbox.read("run/contacts.tsv");
    let loss = |line: &str| line.split('\t').nth(2).unwrap().parse::<f32>().unwrap();
    let losses: Vec<_> = curve.lines().skip(1).map(loss).collect();
    assert!(losses[losses.len() - 1] < losses[0], "{curve}");
    let predict =
        "contacts in.fasta --model esm --weights run/contacts.safetensors --device cpu -o out";
    sandbox.succeed(predict.split(' '));
}

#[test]
#[ignore = "needs g++"]
fn a_gpu_with_a_removed_barrier_is_not_trusted() {
    let sandbox = with_protein(tiny::with_model());
    let source = include_str!("../../coevo-cuda/kernels/sums.cuh");
    let line = 1 + source.lines().position(|line| line.contains("__syncthreads")).unwrap();
    let run = |device: &str| {
        let mut command = sandbox.command(format!("{EMBED} -o out --device {device}").split(' '));
        outcome(with_device(&mut command).env("COEVO_SHIM_SKIP", format!("sums.cuh:{line}")))
    };
    let (succeeded, messages) = run("cuda");
    assert!(!succeeded && messages.contains("the GPU disagrees with the CPU"), "{messages}");
    let (succeeded, messages) = run("auto");
    assert!(
        succeeded && messages.contains("using the CPU, because the GPU disagrees"),
        "{messages}"
    );
    assert_eq!(device_of(&sandbox, "out"), "CPU");
}
