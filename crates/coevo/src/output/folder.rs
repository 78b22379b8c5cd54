//! One protein's folder, and how results get into it.
//!
//! Files are written to a hidden folder beside it. A new folder is then one rename. A folder that
//! exists takes the files one by one, while its summary marks the run as incomplete, so that a run
//! that is killed is never taken for finished.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use coevo_models::digest;

use super::atomic::cannot_write;
use super::summary::{Calls, Fit, Provenance, Run, Summary};
use super::{file, files, views};
use crate::input::{self, KnownStructure};
use crate::prediction::Prediction;

/// The folder `OUT/<id>/`, which need not exist yet.
#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
    id: String,
}

impl Folder {
    /// The folder at `path`, for the protein called `id`. [`super::Folders`] chooses safe paths.
    pub fn new(path: PathBuf, id: &str) -> Self {
        Self { path, id: id.to_owned() }
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the path is taken by a file, or by the results of another id.
    pub(super) fn belongs_to_another(&self) -> bool {
        self.path.is_file() || Summary::read(&self.path).is_ok_and(|summary| summary.id != self.id)
    }

    /// Whether a run with this fingerprint finished here, and all its files are still in place.
    pub fn is_finished(&self, provenance: &Provenance) -> bool {
        let (Ok(summary), Some(_)) = (Summary::read(&self.path), &provenance.fingerprint) else {
            return false;
        };
        let intact = |(name, &size)| {
            fs::metadata(self.path.join::<&String>(name)).is_ok_and(|file| file.len() == size)
        };
        summary.views.keys().all(|name| self.path.join(name).exists())
            && summary.runs.iter().any(|run| {
                run.complete
                    && run.provenance.fingerprint == provenance.fingerprint
                    && run.files.iter().all(intact)
            })
    }

    /// Writes a prediction's files.
    ///
    /// They replace those of an earlier run of the same command, and all results of another
    /// sequence. Other commands' results stay. So does any file that coevo did not write: if it is
    /// in the way, it is renamed to `<name>.backup`.
    pub fn write(&self, prediction: &Prediction, provenance: &Provenance) -> Result<()> {
        prediction.check()?;
        let staging = self.clear_staging(provenance);
        fs::create_dir_all(&staging).with_context(|| cannot_write(&self.path))?;
        let written = self.write_through(&staging, prediction, provenance);
        let _ = fs::remove_dir_all(&staging);
        written
    }

    /// Removes whatever a killed run of this command left beside the folder, and returns its path.
    pub fn clear_staging(&self, provenance: &Provenance) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let staging = self.path.with_file_name(format!(".{name}.{}.partial", provenance.command));
        let _ = fs::remove_dir_all(&staging);
        staging
    }

    fn write_through(
        &self,
        staging: &Path,
        prediction: &Prediction,
        provenance: &Provenance,
    ) -> Result<()> {
        let run = Run {
            version: env!("CARGO_PKG_VERSION").into(),
            provenance: provenance.clone(),
            diagnostics: prediction.diagnostics.clone(),
            files: files::write_all(staging, prediction)?,
            complete: true,
        };
        if !self.path.exists() {
            self.describe(staging, prediction, None, run.clone())?;
            match fs::rename(staging, &self.path) {
                // Another command made the folder meanwhile.
                Err(_) if self.path.is_dir() => {}
                renamed => return renamed.with_context(|| cannot_write(&self.path)),
            }
        }
        let _turn = take_turn(&self.path);
        let earlier = Summary::read(&self.path).ok();
        let summary = self.describe(staging, prediction, earlier.as_ref(), run)?;
        self.move_in(staging, summary, earlier.as_ref())
    }

    /// Stages the summary and the views of the folder as it will be.
    fn describe(
        &self,
        staging: &Path,
        prediction: &Prediction,
        earlier: Option<&Summary>,
        run: Run,
    ) -> Result<Summary> {
        let mut summary = Summary::new(&self.id, &prediction.protein);
        summary.merge(earlier, run);
        if let Some(couplings) = &prediction.couplings {
            summary.couplings = Some(Fit::from(couplings));
        }
        if let Some(sites) = &prediction.sites {
            let count = sites.calls().filter(|&called| called).count();
            summary.sites = Some(Calls { threshold: sites.threshold, count });
        }
        let kept = prediction.structure.is_none().then(|| self.kept_structure(earlier?, &summary));
        let structure = prediction.structure.as_ref().or(kept.as_ref().and_then(Option::as_ref));
        summary.views = views::stage(staging, &self.path, &summary, structure)?;
        write_summary(&staging.join(file::SUMMARY), &summary)?;
        Ok(summary)
    }

    /// The structure that an earlier run was given for the same sequence.
    fn kept_structure(&self, earlier: &Summary, summary: &Summary) -> Option<KnownStructure> {
        let name = earlier.views.keys().find(|name| file::STRUCTURES.contains(&name.as_str()));
        let name = name.filter(|_| earlier.sequence == summary.sequence)?;
        input::structure_of(&self.path.join(name), &summary.protein()).ok()
    }

    /// The files that may be replaced. A view that the user has edited is not among them.
    fn ours<'a>(&self, summary: &'a Summary) -> Vec<&'a str> {
        let was_interrupted = summary.runs.iter().any(|run| !run.complete);
        let is_as_written = |&(name, written): &(&String, &String)| {
            was_interrupted
                || fs::read(self.path.join(name)).is_ok_and(|now| digest(&now) == *written)
        };
        let views = summary.views.iter().filter(is_as_written).map(|(name, _)| name.as_str());
        summary.files().chain(views).chain([file::REPORT]).collect()
    }

    fn move_in(
        &self,
        staging: &Path,
        mut summary: Summary,
        earlier: Option<&Summary>,
    ) -> Result<()> {
        let run = summary.runs.last_mut().expect("the new run is the last");
        run.complete = false;
        let mut incoming: Vec<String> = run.files.keys().cloned().collect();
        incoming.extend(summary.views.keys().cloned());
        incoming.push(file::SUMMARY.to_owned());
        let pending = staging.join("pending.json");
        write_summary(&pending, &summary)?;

        // Nothing from here on needs room on the disk.
        let moved = || -> io::Result<()> {
            let ours = earlier.map_or(Vec::new(), |earlier| self.ours(earlier));
            let is_ours =
                |name: &str| ours.contains(&name) || (name == file::SUMMARY && earlier.is_some());
            for name in incoming.iter().filter(|name| !is_ours(name)) {
                set_aside(&self.path.join(name), &staging.join(name))?;
            }
            // Going by the folder's own entries, a damaged summary cannot name a file outside it.
            for entry in fs::read_dir(&self.path)? {
                let name = entry?.file_name().to_string_lossy().into_owned();
                if ours.contains(&name.as_str())
                    && !summary.has(&name)
                    && !summary.views.contains_key(&name)
                {
                    fs::remove_file(self.path.join(name))?;
                }
            }
            fs::rename(&pending, self.path.join(file::SUMMARY))?;
            incoming
                .iter()
                .try_for_each(|name| fs::rename(staging.join(name), self.path.join(name)))
        };
        moved().with_context(|| cannot_write(&self.path))
    }
}

/// Waits until no other command is changing `folder`, on file systems that have locks.
pub(super) fn take_turn(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|folder| folder.lock().is_ok())
}

fn write_summary(path: &Path, summary: &Summary) -> Result<u64> {
    files::create(path, |writer| {
        serde_json::to_writer_pretty(&mut *writer, summary)?;
        writeln!(writer)
    })
}

/// Renames the file at `path`, if there is one and `replacement` differs from it.
fn set_aside(path: &Path, replacement: &Path) -> io::Result<()> {
    if !path.exists() || (path.is_file() && fs::read(path)? == fs::read(replacement)?) {
        return Ok(());
    }
    let backups = (1..).map(|n| {
        path.with_added_extension(if n == 1 { "backup".into() } else { format!("backup{n}") })
    });
    fs::rename(
        path,
        backups.into_iter().find(|backup| !backup.exists()).expect("some name is free"),
    )
}
