//! Large downloads that are retried, resumed and checked, none of which `hf-hub` does past the
//! first byte.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;

use crate::cache::{self, Read};

/// How many bytes are asked for at once, and so at most lost.
pub const PIECE: u64 = 1 << 26;

/// The seconds to wait before each further attempt at a piece.
const PAUSES: [u64; 3] = [0, 2, 10];

/// What a file must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pin {
    pub bytes: u64,
    pub sha256: &'static str,
}

impl Pin {
    /// Makes the file at `path` from the pieces that `get` fetches. What has arrived is kept
    /// beside it for the next call, and takes its name only when it is whole and right.
    pub fn download(
        self,
        path: &Path,
        piece: u64,
        get: impl Fn(Range<u64>) -> Result<Bytes>,
    ) -> Result<()> {
        let partial = path.with_added_extension("incomplete");
        let mut file = File::options().create(true).append(true).open(&partial)?;
        // Of several jobs, one downloads while the others wait.
        file.lock()?;
        if path.exists() {
            return Ok(());
        }
        loop {
            let done = file.metadata()?.len();
            let wanted = done..self.bytes.min(done + piece);
            if wanted.is_empty() {
                break;
            }
            let attempt = || match get(wanted.clone())? {
                // A server may ignore the range.
                whole if whole.len() as u64 == self.bytes => Ok(whole.slice(done as usize..)),
                part if part.len() as u64 == wanted.end - done => Ok(part),
                other => bail!("{} bytes came, of {}", other.len(), wanted.end - done),
            };
            let again = |result: Result<Bytes>, pause| {
                result.or_else(|_| {
                    sleep(Duration::from_secs(pause));
                    attempt()
                })
            };
            file.write_all(&PAUSES.into_iter().fold(attempt(), again)?)?;
        }
        file.sync_all()?;
        let digest = coevo_models::digest(&cache::map(&partial, Read::Whole)?);
        let is_right = self.sha256.starts_with(&digest);
        if !is_right {
            file.set_len(0)?;
        }
        ensure!(is_right, "the download is damaged, and was thrown away; try again");
        Ok(fs::rename(partial, path)?)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use anyhow::Context;

    use super::*;

    const ABC: Pin = Pin {
        bytes: 3,
        sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
    };

    /// Downloads over what has `arrived`, from a server that gives these answers in turn.
    /// Returns the ranges that it was asked for, and the file.
    fn download(arrived: &str, answers: &[Option<&'static str>]) -> (String, Option<String>) {
        let folder = tempfile::tempdir().unwrap();
        let (path, asked) = (folder.path().join("file"), RefCell::new(Vec::new()));
        fs::write(folder.path().join("file.incomplete"), arrived).unwrap();
        let result = ABC.download(&path, 1, |range| {
            asked.borrow_mut().push(range);
            answers[asked.borrow().len() - 1].map(Bytes::from).context("the line broke")
        });
        assert_eq!(result.is_ok(), path.exists());
        (format!("{:?}", asked.take()), fs::read_to_string(path).ok())
    }

    #[test]
    fn a_download_is_resumed_and_retried() {
        let found = download("a", &[None, Some("b"), Some(""), Some("c")]);
        assert_eq!(found, ("[1..2, 1..2, 2..3, 2..3]".into(), Some("abc".into())));
        assert_eq!(download("a", &[Some("abc")]).1.as_deref(), Some("abc"));
    }

    #[test]
    fn a_damaged_download_never_takes_the_name() {
        assert_eq!(download("x", &[Some("b"), Some("c")]).1, None);
    }
}
