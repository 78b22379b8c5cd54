//! ESM-2 and both networks beside PyTorch and esm-cpp.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::measure::{Cost, measure};
use crate::shell;

/// ESM-2, `coevo contacts` and training steps beside PyTorch and esm-cpp
#[derive(clap::Args)]
pub struct Args {
    /// What to time [default: all]
    #[arg(value_enum)]
    parts: Vec<Part>,
    /// A Python with benches/peers/requirements.txt installed
    #[arg(long, value_name = "PATH", default_value = "python3")]
    python: PathBuf,
    /// Threads for every program
    #[arg(long, default_value_t = 2)]
    threads: usize,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// ESM-2's forward pass on one protein
    Forward,
    /// `coevo embed` on 100 proteins
    Batch,
    /// `coevo contacts` on one protein
    Contacts,
    /// One training step of each network
    Training,
    /// What each network adds to ESM-2's time, which needs no peer
    Added,
}

/// A size of ESM-2: its name here and on huggingface.co, its layers and its width.
struct Size(&'static str, &'static str, usize, usize);

const LARGE: Size = Size("650m", "facebook/esm2_t33_650M_UR50D", 33, 1280);
const SMALL: Size = Size("35m", "facebook/esm2_t12_35M_UR50D", 12, 480);

impl Size {
    /// The operations in the matrix products of a forward pass, in GFLOP.
    fn work(&self, lengths: &[usize]) -> f64 {
        let &Self(_, _, layers, width) = self;
        let layer = |tokens: usize| 24 * tokens * width * width + 4 * tokens * tokens * width;
        lengths.iter().map(|length| (layers * layer(length + 2)) as f64 / 1e9).sum()
    }
}

struct Bench<'a> {
    args: &'a Args,
    coevo: &'a Path,
    folder: tempfile::TempDir,
}

pub fn run(args: &Args, coevo: &Path) -> Result<()> {
    let bench = Bench { args, coevo, folder: tempfile::tempdir()? };
    let wanted = |part| args.parts.is_empty() || args.parts.contains(&part);
    println!("| Task | coevo | Peer | Its time | Ratio |\n| --- | --- | --- | --- | --- |");
    if wanted(Part::Forward) {
        bench.forward(&LARGE, 256, 5, &["bf16", "compiled", "esm-cpp", "f32"])?;
        bench.forward(&LARGE, 1000, 3, &["bf16", "compiled"])?;
        bench.forward(&SMALL, 256, 21, &["bf16", "compiled"])?;
    }
    if wanted(Part::Batch) {
        bench.batch(&SMALL)?;
        bench.batch(&LARGE)?;
    }
    if wanted(Part::Contacts) {
        bench.contacts()?;
    }
    if wanted(Part::Training) {
        bench.training("contacts")?;
        bench.training("sites")?;
    }
    if wanted(Part::Added) {
        bench.added()?;
    }
    Ok(())
}

fn row(task: &str, (ours, note): (f64, String), peer: &str, theirs: f64) {
    println!("| {task} | {ours:.3} s{note} | {peer} | {theirs:.3} s | {:.2}× |", theirs / ours);
}

fn peer_name(peer: &str) -> String {
    match peer {
        "esm-cpp" => "esm-cpp int8".to_owned(),
        "compiled" => "PyTorch bf16, compiled".to_owned(),
        precision => format!("PyTorch {precision}"),
    }
}

impl Bench<'_> {
    /// A command that runs in the scratch folder, with the chosen number of threads.
    fn command(&self, program: &Path, line: &str) -> Command {
        let mut command = Command::new(program);
        for variable in ["RAYON_NUM_THREADS", "OMP_NUM_THREADS", "ESM_NUM_THREADS"] {
            command.env(variable, self.args.threads.to_string());
        }
        command.args(line.split_whitespace()).current_dir(&self.folder);
        command
    }

    fn script(&self, name: &str, line: &str) -> Command {
        let mut command = self.command(&self.args.python, "");
        command.arg(shell::root().join("benches/peers").join(name)).args(line.split(' '));
        command
    }

    /// One of the programs in `benches/src/bin`.
    fn bench_program(&self, name: &str, line: &str) -> Command {
        self.command(&self.coevo.with_file_name(name), line)
    }

    /// Writes `in.fasta`. The time of a pass does not depend on which residues it reads.
    fn write_proteins(&self, lengths: &[usize]) -> Result<()> {
        let letter = |at: usize| char::from(b"ACDEFGHIKLMNPQRSTVWY"[at * at % 1009 % 20]);
        let record = |(id, length): (usize, &usize)| {
            format!(">p{id}\n{}\n", String::from_iter((id..id + length).map(letter)))
        };
        Ok(fs::write(
            self.folder.path().join("in.fasta"),
            String::from_iter(lengths.iter().enumerate().map(record)),
        )?)
    }

    fn forward(&self, size: &Size, length: usize, runs: usize, peers: &[&str]) -> Result<()> {
        self.write_proteins(&[length])?;
        let Size(model, repository, ..) = size;
        let ours = |precision: &str| -> Result<_> {
            let [seconds] = numbers(
                self.bench_program("esm_forward", &format!("{model} in.fasta {precision} {runs}")),
            )?;
            Ok((seconds, format!(", {:.0} GFLOP/s", size.work(&[length]) / seconds)))
        };
        let task = format!("ESM-2 {model}, {length} residues");
        for &peer in peers {
            let [theirs] = numbers(
                self.script("esm_forward.py", &format!("{repository} {peer} {runs} in.fasta")),
            )?;
            row(&task, ours("auto")?, &peer_name(peer), theirs);
            if peers.contains(&"f32") && matches!(peer, "bf16" | "f32") {
                row(&format!("{task}, in {peer}"), ours(peer)?, &peer_name(peer), theirs);
            }
        }
        Ok(())
    }

    /// Our whole process against the peer's forward passes alone.
    fn batch(&self, size: &Size) -> Result<()> {
        // From 50 to 500 residues, with a median of 160.
        let lengths: Vec<_> = (0..100)
            .map(|at| (50.0 * 10f64.powf(f64::from(at * 37 % 100) / 99.0)) as usize)
            .collect();
        self.write_proteins(&lengths)?;
        let Size(model, repository, ..) = size;
        measure(&mut self.command(self.coevo, &format!("download --model {model}")))?;
        let ours = measure(
            &mut self.command(self.coevo, &format!("embed in.fasta --model {model} -o {model}")),
        )?
        .seconds;
        let [theirs] =
            numbers(self.script("esm_forward.py", &format!("{repository} bf16 1 in.fasta")))?;
        let note = format!(", {:.0} GFLOP/s", size.work(&lengths) / ours);
        row(&format!("`coevo embed`, {model}, 100 proteins"), (ours, note), "PyTorch bf16", theirs);
        Ok(())
    }

    /// Whole processes, the best of three for each.
    fn contacts(&self) -> Result<()> {
        let best = |runs: usize, command: &dyn Fn() -> Command| -> Result<Cost> {
            let costs = (0..runs).map(|_| measure(&mut command())).collect::<Result<Vec<_>>>()?;
            costs.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).context("no run")
        };
        for (length, runs) in [(256, 3), (1000, 1)] {
            self.write_proteins(&[length])?;
            let ours =
                best(runs, &|| self.command(self.coevo, "contacts in.fasta --force -o contacts"))?;
            let theirs = best(runs, &|| {
                self.script("esm_contacts.py", &format!("{} in.fasta out.npy", LARGE.1))
            })?;
            let peer = format!("transformers' contact head, {:.0} MB", theirs.megabytes);
            let note = format!(", {:.0} MB", ours.megabytes);
            row(
                &format!("`coevo contacts`, {length} residues"),
                (ours.seconds, note),
                &peer,
                theirs.seconds,
            );
        }
        Ok(())
    }

    fn training(&self, network: &str) -> Result<()> {
        let [ours] = numbers(
            self.bench_program("training_step", &format!("{network} auto 15 step.safetensors")),
        )?;
        let [theirs, output, gradient] =
            numbers(self.script("training_step.py", &format!("{network} 15 step.safetensors")))?;
        ensure!(
            output < 1e-4 && gradient < 1e-2,
            "{network}: outputs differ by {output}, and gradients by {gradient}"
        );
        let peer =
            format!("PyTorch f32 (outputs differ by {output:.0e}, gradients by {gradient:.0e})");
        row(&format!("Training step, {network}"), (ours, String::new()), &peer, theirs);
        Ok(())
    }

    fn added(&self) -> Result<()> {
        println!("\n| Residues | ESM-2 650M alone | Contacts add | Sites add |");
        println!("| --- | --- | --- | --- |");
        for (length, runs) in [(100, 9), (256, 9), (1000, 1)] {
            self.write_proteins(&[length])?;
            let line = format!("{} in.fasta {runs}", LARGE.0);
            let [alone, contacts, sites] = numbers(self.bench_program("network_cost", &line))?;
            let [contacts, sites] = [contacts, sites].map(|both| 100.0 * (both / alone - 1.0));
            println!("| {length} | {alone:.3} s | {contacts:.0}% | {sites:.0}% |");
        }
        Ok(())
    }
}

/// Runs a command that prints `N` numbers.
fn numbers<const N: usize>(mut command: Command) -> Result<[f64; N]> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout)?;
    let numbers = text.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>();
    numbers
        .ok()
        .and_then(|numbers| numbers.try_into().ok())
        .with_context(|| format!("{command:?} printed {text:?}"))
}
