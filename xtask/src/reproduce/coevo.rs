//! Running the `coevo` binary, and keeping what it makes in a folder of stages.
//!
//! A protein is named after its sequence, so that sets which share it share its prediction. The
//! binary skips a protein that it has finished with the same weights.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use coevo_io::chains::Chain;
use coevo_io::labels::Labelled;
use coevo_io::matrix;
use coevo_io::residues::{ResidueTable, Residues};
use ndarray::Array2;
use serde_json::Value;

use super::sets::label_lines;
use crate::{files, shell};

/// A short name that follows from some content.
fn name(content: impl AsRef<[u8]>) -> String {
    files::digest(content)[..16].to_owned()
}

/// The arguments of a command.
#[derive(Clone, Debug)]
pub struct Call(Vec<OsString>);

impl Call {
    /// Words that spaces separate.
    pub fn new(line: &str) -> Self {
        Self(Vec::new()).words(line)
    }

    /// Adds more such words.
    pub fn words(mut self, line: &str) -> Self {
        self.0.extend(line.split_whitespace().map(OsString::from));
        self
    }

    /// Adds one argument.
    pub fn arg(mut self, value: impl AsRef<OsStr>) -> Self {
        self.0.push(value.as_ref().into());
        self
    }

    /// Adds a flag with its value.
    pub fn with(self, flag: &str, value: impl AsRef<OsStr>) -> Self {
        self.arg(flag).arg(value)
    }

    /// Adds a flag for each of the values.
    pub fn each(self, flag: &str, values: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        values.into_iter().fold(self, |call, value| call.with(flag, value))
    }
}

/// The binary, and the folder of stages.
pub struct Coevo {
    /// The binary.
    pub program: PathBuf,
    /// The folder.
    pub stages: PathBuf,
    /// A cache for the binary in place of the user's.
    pub cache: Option<PathBuf>,
}

impl Coevo {
    /// The command for a call.
    pub fn command(&self, call: &Call) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&call.0).envs(self.cache.iter().map(|cache| ("COEVO_CACHE", cache)));
        command
    }

    /// Runs a call without showing its messages, and returns its standard output.
    pub fn output(&self, call: &Call) -> Result<Vec<u8>> {
        let output = self.command(call).output();
        let output = output.with_context(|| format!("cannot start {}", self.program.display()))?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(output.stdout)
    }

    /// The figures of `coevo eval`.
    pub fn evaluate(&self, task: &str, predictions: &Path, truth: &Path) -> Result<Value> {
        let call = Call::new(&format!("eval {task} --json")).arg(predictions).arg(truth);
        Ok(serde_json::from_slice(&self.output(&call)?)?)
    }

    /// A file with this content.
    pub fn file(&self, content: &str) -> Result<PathBuf> {
        let path = self.stages.join("inputs").join(name(content));
        files::write(&path, content).map(|()| path)
    }

    /// A file of these chains.
    pub fn chain_file<'a>(&self, chains: impl IntoIterator<Item = &'a Chain>) -> Result<PathBuf> {
        let named = |chain: &Chain| Chain { id: name(&chain.seq), ..chain.clone() };
        self.file(&files::chain_lines(&Vec::from_iter(chains.into_iter().map(named))))
    }

    /// A file of these labelled proteins.
    pub fn label_file<'a>(&self, known: impl IntoIterator<Item = &'a Labelled>) -> Result<PathBuf> {
        let named = known.into_iter().cloned().map(|mut known| {
            known.protein.id = name(&known.protein.sequence);
            known
        });
        self.file(&label_lines(&Vec::from_iter(named)))
    }

    /// A folder with a file for each sequence, such as its alignment.
    pub fn folder<'a>(
        &self,
        contents: impl IntoIterator<Item = Result<(&'a str, Vec<u8>)>>,
    ) -> Result<PathBuf> {
        let named = |(sequence, bytes)| (name(sequence) + ".in", bytes);
        self.tree(contents.into_iter().map(|entry| entry.map(named)).collect::<Result<_>>()?)
    }

    /// A folder with these contents at these paths.
    pub fn tree(&self, contents: BTreeMap<String, Vec<u8>>) -> Result<PathBuf> {
        let key = String::from_iter(contents.iter().map(|(path, bytes)| name(bytes) + path));
        let folder = self.stages.join("inputs").join(name(key));
        for (path, bytes) in contents {
            files::write(&folder.join(path), bytes)?;
        }
        Ok(folder)
    }

    /// A folder for `--msa`, from each sequence and the path of its alignment.
    pub fn alignments<'a>(
        &self,
        paths: impl IntoIterator<Item = (&'a str, impl AsRef<Path>)>,
    ) -> Result<PathBuf> {
        self.folder(paths.into_iter().map(|(sequence, path)| Ok((sequence, fs::read(path)?))))
    }

    /// Runs a command that predicts, on those of the sequences that it has not finished.
    pub fn predict<'a>(
        &self,
        call: Call,
        sequences: impl IntoIterator<Item = &'a str>,
    ) -> Result<Predictions> {
        let records: BTreeMap<_, _> = sequences.into_iter().map(|seq| (name(seq), seq)).collect();
        let fasta = String::from_iter(records.iter().map(|(id, seq)| format!(">{id}\n{seq}\n")));
        let folder = self.stages.join("predictions").join(name(format!("{call:?}")));
        shell::run(&mut self.command(&call.arg(self.file(&fasta)?).with("-o", &folder)))?;
        Ok(Predictions { folder })
    }

    /// Trains a network, unless this binary has done so from the same arguments and files.
    /// Returns the checkpoint.
    pub fn train(&self, network: &str, data: &Path, flags: Call) -> Result<PathBuf> {
        let mut call = Call::new("train").arg(network).arg(data);
        call.0.extend(flags.0);
        let paths = call.0.iter().map(Path::new).chain([self.program.as_path()]);
        // What lies among the stages is named after its content already.
        let outside = paths.filter(|path| path.is_absolute() && !path.starts_with(&self.stages));
        let key = format!("{call:?} {}", outside.map(stamp).collect::<Result<String>>()?);
        let folder = self.stages.join("training").join(format!("{network}-{}", name(key)));
        let checkpoint = folder.join(format!("{network}.safetensors"));
        if !checkpoint.exists() {
            shell::run(&mut self.command(&call.with("-o", &folder)))?;
        }
        Ok(checkpoint)
    }
}

/// The size and date of a file, or of every file in a folder.
fn stamp(path: &Path) -> Result<String> {
    let about = fs::metadata(path).with_context(|| path.display().to_string())?;
    if !about.is_dir() {
        return Ok(format!("{} {:?} ", about.len(), about.modified()?));
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut entries = entries.collect::<Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().map(|entry| stamp(entry)).collect()
}

/// An output folder.
pub struct Predictions {
    /// Where it is.
    pub folder: PathBuf,
}

impl Predictions {
    /// One of a protein's matrices.
    pub fn matrix(&self, sequence: &str, file: &str) -> Result<Array2<f32>> {
        files::read(&self.folder.join(name(sequence)).join(file), matrix::read)
    }

    /// What `read` makes of a column of a protein's `sites.tsv`.
    pub fn column<T>(
        &self,
        sequence: &str,
        column: &str,
        read: impl FnOnce(Residues, usize) -> coevo_io::Result<T>,
    ) -> Result<T> {
        files::read(&self.folder.join(name(sequence)).join("sites.tsv"), |source| {
            let residues = ResidueTable::read(source)?;
            let protein = residues.proteins().next().expect("a table has a protein");
            read(protein, residues.table.require_any(&[column])?)
        })
    }
}
