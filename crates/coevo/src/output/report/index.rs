//! The list of proteins in an output folder.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use minijinja::{Value, context};
use tempfile::TempPath;

use super::{render, trust};
use crate::output::atomic::cannot_write;
use crate::output::folder::take_turn;
use crate::output::summary::Summary;
use crate::output::{file, files, visible_entries};

/// Every page of ours has this near its start.
const SIGNATURE: &str = r#"<meta name="generator" content="coevo">"#;

/// Writes `index.html`, with a row for each protein's folder in `out`, whichever run wrote it.
/// An `index.html` that is not ours is left alone.
pub fn write_index(out: &Path) -> Result<()> {
    let path = out.join(file::INDEX);
    if path.exists() && !is_ours(&path) {
        return Ok(());
    }
    // With a turn of our own the name can be fixed, so that what a killed run left is overwritten.
    let turn = take_turn(out);
    let partial = match turn {
        Some(_) => TempPath::try_from_path(out.join(".index.partial"))?,
        None => tempfile::Builder::new()
            .prefix(".index.")
            .make_in(out, |name| File::create_new(name))?
            .into_temp_path(),
    };
    let folders = visible_entries(out).with_context(|| out.display().to_string())?;
    // Summaries are read as the page is written, so that only one is in memory.
    let proteins = Value::make_one_shot_iterator(folders.into_iter().filter_map(describe));
    files::create(&partial, |writer| render(file::INDEX, context! { proteins }, writer))?;
    partial.persist(&path).map_err(|failure| failure.error).with_context(|| cannot_write(&path))
}

fn is_ours(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
    read.is_ok() && String::from_utf8_lossy(&start).contains(SIGNATURE)
}

fn describe(folder: PathBuf) -> Option<Value> {
    let summary = Summary::read(&folder).ok()?;
    let finished = summary.runs.iter().filter(|run| run.complete);
    Some(context! {
        folder => folder.file_name()?.to_str()?,
        id => summary.id.as_str(),
        length => summary.length,
        has_report => folder.join(file::REPORT).exists(),
        trust => summary.couplings.as_ref().map(trust),
        sites => summary.sites.as_ref().map(|calls| calls.count),
        files => finished.flat_map(|run| run.files.keys().cloned()).collect::<Vec<_>>(),
    })
}
