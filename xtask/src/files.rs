//! Reading and writing files, with their names in any error.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use coevo_io::Source;
use coevo_io::chains::Chain;
use sha2::{Digest, Sha256};

/// Parses a file, compressed or not.
pub fn read<T>(path: &Path, parse: impl FnOnce(Source) -> coevo_io::Result<T>) -> Result<T> {
    let parsed = || -> Result<T> { Ok(parse(Source::new(File::open(path)?)?)?) };
    parsed().with_context(|| path.display().to_string())
}

/// Gives a file this content, whole or not at all. One that has it already keeps its date.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let written = || -> Result<()> {
        if fs::read(path).is_ok_and(|old| old == content.as_ref()) {
            return Ok(());
        }
        let folder = path.parent().context("this names no file")?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        file.write_all(content.as_ref())?;
        file.persist(path)?;
        Ok(())
    };
    written().with_context(|| format!("cannot write {}", path.display()))
}

/// The SHA-256 of some bytes, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A set of chains as JSON Lines.
pub fn chain_lines<'a>(chains: impl IntoIterator<Item = &'a Chain>) -> String {
    let line = |chain| serde_json::to_string(chain).expect("a chain is plain data") + "\n";
    chains.into_iter().map(line).collect()
}
