//! Single files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;

/// Large enough that a list of millions of lines takes few system calls.
pub(super) const BUFFER: usize = 1 << 18;

/// A file that takes its name only on [`Self::commit`]. Dropped before that, it leaves nothing.
///
/// Creating it early shows that the path can be written before any long computation. Devices and
/// pipes, such as `/dev/stdout`, cannot be replaced and are written directly.
pub struct AtomicFile {
    writer: BufWriter<File>,
    temporary: Option<TempPath>,
    path: PathBuf,
}

impl AtomicFile {
    /// Starts a file that will replace whatever is at `path`.
    pub fn create(path: &Path) -> Result<Self> {
        Self::open(path).with_context(|| cannot_write(path))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let is_special = path.starts_with("/dev") && !path.starts_with("/dev/shm");
        let (file, temporary, path) = if path.exists() && (is_special || !path.is_file()) {
            (File::options().append(true).open(path)?, None, path.to_owned())
        } else {
            // A link is written through, not replaced.
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let folder = path.parent().unwrap_or(&path);
            // Unlike tempfile's own files, this one gets the usual permissions.
            let builder = tempfile::Builder::new()
                .prefix(".coevo-")
                .make_in(folder, |name| File::create_new(name));
            let (file, temporary) = builder?.into_parts();
            (file, Some(temporary), path)
        };
        Ok(Self { writer: BufWriter::with_capacity(BUFFER, file), temporary, path })
    }

    /// Gives the finished file its name.
    pub fn commit(mut self) -> Result<()> {
        self.writer.flush().with_context(|| cannot_write(&self.path))?;
        drop(self.writer);
        let renamed = self.temporary.map_or(Ok(()), |temporary| temporary.persist(&self.path));
        renamed.map_err(|failure| failure.error).with_context(|| cannot_write(&self.path))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Writes one file, which appears only if `content` succeeds.
pub fn write_atomically(
    path: &Path,
    content: impl FnOnce(&mut AtomicFile) -> io::Result<()>,
) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    content(&mut file).with_context(|| cannot_write(path))?;
    file.commit()
}

pub(super) fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("result");
        write_atomically(&path, |file| file.write_all(b"old")).unwrap();
        let failed = write_atomically(&path, |file| {
            file.write_all(b"new")?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(failed.unwrap_err().to_string().ends_with("result"));
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
