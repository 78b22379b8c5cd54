//! Files that save work and can always be made again.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use coevo_models::training::Store;
use memmap2::MmapOptions;

use crate::output::write_atomically;

/// The folder of all caches: `$COEVO_CACHE`, or `coevo` in the user's cache folder.
pub fn folder() -> PathBuf {
    let chosen = std::env::var_os("COEVO_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
    chosen.unwrap_or_else(|| dirs::cache_dir().unwrap_or_default().join("coevo"))
}

/// Where training keeps what it computes once for each protein.
pub fn features() -> FolderStore {
    FolderStore(folder().join("features"))
}

/// How much of a mapped file will be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Read {
    Parts,
    /// All of it, so one call maps every page instead of a fault for each.
    Whole,
}

/// The content of a file, mapped into memory.
#[expect(unsafe_code, reason = "mapping a file is unsafe")]
pub(crate) fn map(path: &Path, read: Read) -> io::Result<Bytes> {
    let (file, mut options) = (File::open(path)?, MmapOptions::new());
    if read == Read::Whole {
        options.populate();
    }
    // SAFETY: the file must not change while it is mapped. Cached files and downloads are only
    // ever replaced by renaming, which leaves the mapped one as it was.
    Ok(Bytes::from_owner(unsafe { options.map(&file) }?))
}

/// Makes sure that `path` is a file of `size` bytes, which `content` writes if it is not.
///
/// Of several processes that find it missing, one writes it while the others wait. It takes its
/// name only when it is whole on the disk.
pub(crate) fn ensure_file<E: From<io::Error>>(
    path: &Path,
    size: usize,
    content: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    let is_there = || fs::metadata(path).is_ok_and(|file| file.len() == size as u64);
    if is_there() {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let lock = File::create(path.with_extension("lock"))?;
    lock.lock()?;
    if is_there() {
        return Ok(());
    }
    // The name is fixed, so that what a killed run left is overwritten.
    let partial = tempfile::TempPath::try_from_path(path.with_extension("partial"))?;
    let mut writer = BufWriter::new(File::create(&partial)?);
    content(&mut writer)?;
    writer.into_inner().map_err(io::Error::from)?.sync_all()?;
    Ok(partial.persist(path).map_err(io::Error::from)?)
}

/// A [`Store`] that is a folder, with a file for each key.
pub struct FolderStore(pub PathBuf);

impl Store for FolderStore {
    fn get(&self, key: &str) -> io::Result<Option<Bytes>> {
        match map(&self.0.join(key), Read::Parts) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            mapped => mapped.map(Some),
        }
    }

    fn put(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        let named = |error: io::Error| io::Error::other(format!("{}: {error}", self.0.display()));
        fs::create_dir_all(&self.0).map_err(named)?;
        write_atomically(&self.0.join(key), |file| file.write_all(bytes))
            .map_err(|error| io::Error::other(format!("{error:#}")))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn concurrent_first_runs_write_once_and_all_see_the_whole_file() {
        let (folder, writes) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
        let path = folder.path().join("packed/model.bin");
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let content = |out: &mut dyn Write| {
                        writes.fetch_add(1, Ordering::Relaxed);
                        out.write_all(&[7; 100_000])
                    };
                    ensure_file(&path, 100_000, content).unwrap();
                    assert_eq!(map(&path, Read::Whole).unwrap(), [7; 100_000][..]);
                });
            }
        });
        assert_eq!(writes.into_inner(), 1);
    }

    #[test]
    fn a_failed_write_leaves_nothing_and_a_cut_file_is_written_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model.bin");
        assert!(
            ensure_file(&path, 3, |out| out.write_all(b"a").and(Err(io::Error::other("full"))))
                .is_err()
        );
        assert!(!path.exists() && !path.with_extension("partial").exists());
        fs::write(&path, b"ab").unwrap();
        ensure_file(&path, 3, |out| out.write_all(b"abc")).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"abc");
    }
}
