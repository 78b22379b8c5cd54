//! Many inputs in one call: the loop behind every command that writes `OUT/<id>/`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use coevo::input;
use coevo::output::{Folder, Folders, Provenance, file, write_index};
use coevo::prediction::Prediction;
use coevo_io::Protein;
use coevo_models::digest;
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::progress::Console;

/// The flags that all such commands share.
#[derive(clap::Args)]
pub struct Options {
    /// The folder for results, which gets a folder for each protein
    #[arg(long, short, value_name = "OUT")]
    pub out: PathBuf,
    /// Take only every N-th input, starting with the I-th (from 1), as one task of a job array
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Compute again what OUT already holds for the same input and settings
    #[arg(long)]
    pub force: bool,
}

/// One of several equal shares of the inputs.
#[derive(Clone, Copy)]
pub struct Shard {
    number: usize,
    count: usize,
}

impl Shard {
    fn holds(self, index: usize) -> bool {
        index % self.count == self.number - 1
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
        match numbers {
            Some((number, count)) if (1..=count).contains(&number) => Ok(Self { number, count }),
            _ => Err("expected I/N with I from 1 to N, such as 3/8"),
        }
    }
}

/// One piece of work, which becomes one folder. It should be cheap to make, since those of other
/// shards and those that are finished are made too.
pub struct Task<T> {
    /// Names the folder, and the task in messages.
    pub id: String,
    /// Its share of a group. See [`Batch::group_size`].
    pub size: usize,
    /// Whatever the result depends on, beyond `files` and the batch's settings.
    pub key: String,
    /// The files that will be read for it, such as its alignment. Their content is hashed.
    pub files: Vec<PathBuf>,
    /// What the computation is handed.
    pub input: T,
}

impl<T> Task<T> {
    /// The task for a protein, which depends on its sequence and numbering.
    pub fn for_protein(protein: &Protein, files: Vec<PathBuf>, input: T) -> Self {
        let key = format!("{} {}", protein.first_number, protein.sequence);
        Self { id: protein.id.clone(), size: protein.len(), key, files, input }
    }

    /// The task for a file, such as an alignment.
    pub fn for_file(id: String, path: &Path, input: T) -> Self {
        Self { id, size: 1, key: String::new(), files: vec![path.to_owned()], input }
    }
}

/// A command's run over many tasks.
pub struct Batch<'a> {
    /// The command's name.
    pub command: &'static str,
    /// Every setting that affects results. They go into `summary.json`, and a rerun with other
    /// settings computes again.
    pub settings: Value,
    /// Consecutive tasks are computed together while their sizes sum to no more than this.
    /// With 0, each is computed alone.
    pub group_size: usize,
    /// The number of tasks in all shards, if it is known, for the progress bar.
    pub total: Option<usize>,
    pub options: &'a Options,
    pub console: &'a Console,
}

/// Where a task's result goes.
struct Destination {
    id: String,
    folder: Folder,
    provenance: Provenance,
}

/// How the tasks so far have ended.
struct Tally {
    bar: ProgressBar,
    written: usize,
    skipped: usize,
    failed: usize,
}

impl Batch<'_> {
    /// Computes and writes every task of this shard that is not finished yet.
    ///
    /// `compute` is handed a group of inputs, and returns a result for each, in order. A task that
    /// fails is reported and the rest go on; the exit code then says so. An error of `compute`
    /// itself, such as a model that cannot be loaded, ends the run.
    pub fn run<T>(
        &self,
        tasks: impl IntoIterator<Item = Result<Task<T>>>,
        mut compute: impl FnMut(Vec<T>) -> Result<Vec<Result<Prediction>>>,
    ) -> Result<ExitCode> {
        let out = &self.options.out;
        ensure!(!out.is_file(), "{} is a file, and results need a folder", out.display());
        let shard = self.options.shard.unwrap_or(Shard { number: 1, count: 1 });
        let steps = self.total.map(|total| (0..total).filter(|&i| shard.holds(i)).count() as u64);
        let bar = self.console.bar(self.command, steps);
        let mut tally = Tally { bar, written: 0, skipped: 0, failed: 0 };
        let mut folders = Folders::new(out);
        let (mut group, mut size) = (Vec::new(), 0);

        for (index, task) in tasks.into_iter().enumerate() {
            // Every shard names every folder, so that all agree on the names of duplicates.
            let placed = task.map(|task| (folders.assign(&task.id), task));
            if !shard.holds(index) {
                continue;
            }
            match placed.and_then(|(folder, task)| Ok((self.destination(folder, &task)?, task))) {
                Err(error) => self.fail(&error, &mut tally),
                Ok((to, _)) if !self.options.force && to.folder.is_finished(&to.provenance) => {
                    to.folder.clear_staging(&to.provenance);
                    tally.skipped += 1;
                    tally.bar.inc(1);
                }
                Ok((to, task)) => {
                    if size + task.size > self.group_size {
                        self.finish_group(std::mem::take(&mut group), &mut compute, &mut tally)?;
                        size = 0;
                    }
                    size += task.size;
                    group.push((to, task.input));
                    if size >= self.group_size {
                        self.finish_group(std::mem::take(&mut group), &mut compute, &mut tally)?;
                        size = 0;
                    }
                }
            }
        }
        self.finish_group(group, &mut compute, &mut tally)?;
        self.conclude(tally)
    }

    fn destination<T>(&self, folder: Folder, task: &Task<T>) -> Result<Destination> {
        let of_file = |path: &PathBuf| digest_file(path).with_context(|| input::name(path));
        let digests: Option<Vec<_>> = task.files.iter().map(of_file).collect::<Result<_>>()?;
        let fingerprint = digests.map(|digests| {
            let all =
                json!([env!("CARGO_PKG_VERSION"), self.command, self.settings, task.key, digests]);
            digest(all.to_string().as_bytes())
        });
        let provenance = Provenance {
            command: self.command.into(),
            settings: self.settings.clone(),
            inputs: task.files.iter().map(|path| input::name(path)).collect(),
            fingerprint,
        };
        Ok(Destination { id: task.id.clone(), folder, provenance })
    }

    fn finish_group<T>(
        &self,
        group: Vec<(Destination, T)>,
        compute: &mut impl FnMut(Vec<T>) -> Result<Vec<Result<Prediction>>>,
        tally: &mut Tally,
    ) -> Result<()> {
        let (destinations, inputs): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        let Some(first) = destinations.first() else { return Ok(()) };
        tally.bar.set_message(first.id.escape_debug().to_string());
        let results = compute(inputs)?;
        assert_eq!(results.len(), destinations.len(), "each input has one result");
        let write = |(to, result): (Destination, Result<Prediction>)| {
            let written =
                result.and_then(|prediction| to.folder.write(&prediction, &to.provenance));
            written.with_context(|| to.id.escape_debug().to_string())
        };
        for written in destinations.into_par_iter().zip(results).map(write).collect::<Vec<_>>() {
            match written {
                Ok(()) => {
                    tally.written += 1;
                    tally.bar.inc(1);
                }
                Err(error) if stops_all_writing(&error) => return Err(error),
                Err(error) => self.fail(&error, tally),
            }
        }
        Ok(())
    }

    fn fail(&self, error: &anyhow::Error, tally: &mut Tally) {
        self.console.error(error);
        tally.failed += 1;
        tally.bar.inc(1);
    }

    fn conclude(&self, Tally { bar, written, skipped, failed }: Tally) -> Result<ExitCode> {
        drop(bar);
        let out = &self.options.out;
        let is_batch = written + skipped + failed > 1 || self.options.shard.is_some();
        if written + skipped > 0 && (is_batch || out.join(file::INDEX).exists()) {
            write_index(out)?;
        }
        if written + skipped > 0 || failed != 1 {
            let mut line = format!("{written} written to {}", out.display());
            for (count, what) in [(skipped, "already there"), (failed, "failed")] {
                line.extend((count > 0).then(|| format!(", {count} {what}")));
            }
            self.console.note(line);
        }
        Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// Whether every further result would meet the same fate.
fn stops_all_writing(error: &anyhow::Error) -> bool {
    use io::ErrorKind::{QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| matches!(cause.kind(), StorageFull | QuotaExceeded | ReadOnlyFilesystem))
}

/// The digest of a file's content, or `None` for a pipe, which can be read only once.
fn digest_file(path: &Path) -> io::Result<Option<String>> {
    if input::is_stdin(path) || !fs::metadata(path)?.is_file() {
        return Ok(None);
    }
    let (file, mut block, mut digests) = (File::open(path)?, Vec::new(), String::new());
    while (&file).take(1 << 20).read_to_end(&mut block)? > 0 {
        digests += &digest(&block);
        block.clear();
    }
    Ok(Some(digest(digests.as_bytes())))
}

#[cfg(test)]
mod tests;
