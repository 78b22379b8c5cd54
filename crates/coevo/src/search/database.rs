//! Recognising a database, and making it ready for its program.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use coevo_io::protein::is_nucleic;
use coevo_io::{Kind, fasta};
use tempfile::TempDir;

use super::Tool;
use crate::input;

/// A FASTA file, or the files of a program's own database.
pub struct Database {
    /// The absolute path of the file, or what the paths of the files start with.
    pub path: PathBuf,
    pub tool: Tool,
    /// A digest of the files' sizes and dates.
    pub version: String,
    /// What follows `path` in each file of a program's own database. Empty for a FASTA file.
    suffixes: Vec<String>,
}

impl Database {
    pub fn open(path: &Path, tool: Option<Tool>) -> Result<Self> {
        Self::recognise(path, tool).with_context(|| format!("database {}", path.display()))
    }

    fn recognise(path: &Path, named: Option<Tool>) -> Result<Self> {
        let path = path::absolute(path)?;
        let has = |suffix: &str| with_suffix(&path, suffix).is_file();
        let is_ready_for = |tool: &Tool| match tool {
            Tool::Jackhmmer => false,
            Tool::Mmseqs => has(".dbtype"),
            Tool::Psiblast => has(".pin") || has(".pal"),
        };
        let ready: Vec<_> = Tool::ALL.into_iter().filter(is_ready_for).collect();
        // `makeblastdb` names its database after the FASTA file, so a path may be both.
        let usable = match (check_fasta(&path), &ready[..], named) {
            (Err(error), [], _) => return Err(error),
            (Err(_), [owner, ..], Some(named)) if !ready.contains(&named) => {
                bail!("it was made for {owner}, and {named} cannot search it")
            }
            (_, _, Some(named)) => vec![named],
            (Err(_), _, None) => ready.clone(),
            (Ok(()), _, None) => {
                let others = Tool::ALL.into_iter().filter(|tool| !ready.contains(tool));
                ready.iter().copied().chain(others).collect()
            }
        };
        let tool = Tool::first_installed(&usable)?;
        let suffixes = if ready.contains(&tool) { suffixes(&path)? } else { Vec::new() };

        let mut stamps = Vec::new();
        for suffix in suffixes.iter().map(String::as_str).chain(has("").then_some("")) {
            let file = fs::metadata(with_suffix(&path, suffix))?;
            stamps.push((suffix, file.len(), file.modified()?));
        }
        let version = coevo_models::digest(&serde_json::to_vec(&stamps)?);
        Ok(Self { path, tool, version, suffixes })
    }

    /// A temporary folder in which the database is called `db`.
    pub fn prepare(&self) -> Result<TempDir> {
        let folder = tempfile::Builder::new().prefix("coevo-search-").tempdir()?;
        let inside = |name: &str| folder.path().join(name);
        for suffix in &self.suffixes {
            symlink(with_suffix(&self.path, suffix), inside(&format!("db{suffix}")))?;
        }
        if self.suffixes.is_empty() {
            let mut start = Vec::new();
            File::open(&self.path)?.take(1 << 12).read_to_end(&mut start)?;
            if start.starts_with(b">") && !start.contains(&b'\r') {
                symlink(&self.path, inside("db.fasta"))?;
            } else {
                write_plain(&self.path, &inside("db.fasta"))?;
            }
            self.tool.convert(folder.path())?;
        }
        Ok(folder)
    }

    /// What the program is to call the database, from a folder within the prepared one.
    pub fn argument(&self) -> OsString {
        if self.tool != Tool::Psiblast || self.suffixes.is_empty() {
            return "../db".into();
        }
        // BLAST's files name each other, so they keep their names. It splits what is not quoted.
        ["\"".as_ref(), self.path.as_os_str(), "\"".as_ref()].into_iter().collect()
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    [path.as_os_str(), suffix.as_ref()].into_iter().collect::<OsString>().into()
}

/// The endings of the files that MMseqs2 or BLAST may have made under the name `path`.
fn suffixes(path: &Path) -> Result<Vec<String>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_theirs = |suffix: &&str| {
        let starts = [".dbtype", ".index", ".idx", ".lookup", ".source", ".p", "_h"];
        let is_volume = suffix.strip_prefix('.').is_some_and(|s| s.starts_with(char::is_numeric));
        suffix.is_empty() || is_volume || starts.iter().any(|start| suffix.starts_with(start))
    };
    let mut suffixes = Vec::new();
    for entry in fs::read_dir(path.parent().unwrap_or(path))? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        suffixes.extend(file.strip_prefix(&*name).filter(is_theirs).map(str::to_owned));
    }
    suffixes.sort();
    Ok(suffixes)
}

fn check_fasta(path: &Path) -> Result<()> {
    const EXPECTED: &str = "expected a FASTA file, or the name of an MMseqs2 or BLAST database";
    ensure!(path.is_file(), "there is no such file; {EXPECTED}");
    let source = coevo_io::Source::new(File::open(path)?)?;
    ensure!(source.kind() == Kind::Fasta, "it is {}; {EXPECTED}", source.kind());
    let first = fasta::Reader::new(source).take(10).collect::<Result<Vec<_>, _>>()?;
    let letters: Vec<_> = first.iter().flat_map(|r| r.letters.to_ascii_uppercase()).collect();
    ensure!(!is_nucleic(&letters), "it holds DNA or RNA, not proteins");
    Ok(())
}

/// Copies a file without its compression, byte-order mark or foreign line endings.
fn write_plain(from: &Path, to: &Path) -> Result<()> {
    use io::Write;
    let (mut source, mut out) = (input::open(from)?, io::BufWriter::new(File::create(to)?));
    while source.advance_to_text()? {
        out.write_all(source.trimmed())?;
        out.write_all(b"\n")?;
    }
    Ok(out.flush()?)
}
