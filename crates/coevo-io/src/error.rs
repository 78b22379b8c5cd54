//! What can go wrong while reading.

use std::io;

/// The result of reading.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a stream could not be read. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The stream itself failed, or its compression is damaged.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// One line is at fault.
    #[error("line {line}: {cause}")]
    Line {
        /// The line's number, from 1.
        line: u64,
        /// What is wrong with it.
        cause: String,
    },
    /// The content as a whole is at fault.
    #[error("{0}")]
    Content(String),
}

impl Error {
    /// An error in the given line.
    pub fn at(line: u64, cause: impl Into<String>) -> Self {
        Self::Line { line, cause: cause.into() }
    }

    /// An error that no single line is to blame for.
    pub fn content(cause: impl Into<String>) -> Self {
        Self::Content(cause.into())
    }
}

/// The start of a user's text, fit to quote in a message.
pub(crate) fn quote(text: impl AsRef<[u8]>) -> String {
    const SHOWN: usize = 40;
    let text = String::from_utf8_lossy(text.as_ref());
    let shown: String = text.chars().take(SHOWN).flat_map(char::escape_debug).collect();
    format!("`{shown}{}`", if text.chars().nth(SHOWN).is_some() { "…" } else { "" })
}

/// The character that `bytes` start with, fit to quote in a message.
pub(crate) fn quote_first(bytes: &[u8]) -> String {
    quote(String::from_utf8_lossy(bytes).chars().take(1).collect::<String>())
}
