//! A byte stream as readers want it: decompressed, decoded and cut into numbered lines.

use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};
use std::str::FromStr;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::quote;
use crate::{Error, Kind, Result};

/// How much of a stream is read ahead to recognise its format.
const HEAD: u64 = 1 << 17;

type Stream = Chain<Cursor<Vec<u8>>, Box<dyn Read + Send>>;

/// A stream that may be compressed with gzip, zstd, xz or bzip2, may start with a byte-order mark,
/// and may end its lines with LF, CRLF or CR.
pub struct Source {
    reader: BufReader<Stream>,
    kind: Kind,
    line: Vec<u8>,
    number: u64,
    /// The last line ended in CR, so an LF that follows belongs to it.
    after_return: bool,
}

impl Source {
    /// Wraps a stream, and reads enough of it to tell its [`Kind`].
    pub fn new(stream: impl Read + Send + 'static) -> Result<Self> {
        let bytes = decompress(stream)?;
        let mut text: Box<dyn Read + Send> = Box::new(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
        );
        let mut head = Vec::new();
        text.by_ref().take(HEAD).read_to_end(&mut head)?;
        Ok(Self {
            kind: Kind::of(&head),
            reader: BufReader::with_capacity(1 << 16, Cursor::new(head).chain(text)),
            line: Vec::new(),
            number: 0,
            after_return: false,
        })
    }

    /// What the content looks like.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Moves to the next line, and returns whether there is one.
    ///
    /// Non-breaking spaces, which come with text from a web page, become plain ones.
    pub fn advance(&mut self) -> Result<bool> {
        let found = self.read_line()?;
        if !self.line.is_ascii() {
            self.line = with_plain_spaces(&self.line);
        }
        Ok(found)
    }

    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        loop {
            let mut buffer = self.reader.fill_buf()?;
            if buffer.is_empty() {
                self.number += u64::from(!self.line.is_empty());
                return Ok(!self.line.is_empty());
            }
            let skipped = usize::from(std::mem::take(&mut self.after_return) && buffer[0] == b'\n');
            buffer = &buffer[skipped..];
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            self.line.extend_from_slice(&buffer[..end.unwrap_or(buffer.len())]);
            self.after_return = end.is_some_and(|end| buffer[end] == b'\r');
            let used = skipped + end.map_or(buffer.len(), |end| end + 1);
            self.reader.consume(used);
            if end.is_some() {
                self.number += 1;
                return Ok(true);
            }
        }
    }

    /// Moves to the next line that is not blank, and returns whether there is one.
    pub fn advance_to_text(&mut self) -> Result<bool> {
        while self.advance()? {
            if !self.trimmed().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The current line, without its ending.
    pub fn line(&self) -> &[u8] {
        &self.line
    }

    /// The current line, without white space at either end.
    pub fn trimmed(&self) -> &[u8] {
        self.line.trim_ascii()
    }

    /// The words of the current line.
    pub fn words(&self) -> impl Iterator<Item = &[u8]> {
        words(&self.line)
    }

    /// The current line's number, from 1.
    pub fn line_number(&self) -> u64 {
        self.number
    }

    /// An error in the current line.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::at(self.number, cause)
    }

    /// Parses a field of the current line. `what` completes "… is not", as in "a number".
    pub fn parse<T: FromStr>(&self, field: &[u8], what: &str) -> Result<T> {
        parse(field).ok_or_else(|| self.error(format!("{} is not {what}", quote(field))))
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer)
    }
}

fn decompress(mut stream: impl Read + Send + 'static) -> Result<Box<dyn Read + Send>> {
    // niffler refuses a stream that is shorter than this, yet `A1G` is a whole list of mutants.
    const SNIFFED: usize = 5;
    let mut start = Vec::new();
    stream.by_ref().take(SNIFFED as u64).read_to_end(&mut start)?;
    match start.len() {
        0 => Err(Error::content("it is empty")),
        SNIFFED => {
            let whole = Box::new(Cursor::new(start).chain(stream));
            Ok(niffler::send::get_reader(whole).map_err(io::Error::other)?.0)
        }
        _ => Ok(Box::new(Cursor::new(start))),
    }
}

/// Replaces non-breaking spaces, in UTF-8 or in Latin-1.
fn with_plain_spaces(line: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(line.len());
    for chunk in line.utf8_chunks() {
        plain.extend(chunk.valid().replace('\u{a0}', " ").bytes());
        plain.extend(chunk.invalid().iter().map(|&byte| if byte == 0xa0 { b' ' } else { byte }));
    }
    plain
}

/// The runs of a line between white space.
pub(crate) fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// The value that a field spells.
pub(crate) fn parse<T: FromStr>(field: &[u8]) -> Option<T> {
    str::from_utf8(field).ok()?.trim().parse().ok()
}

/// Bytes as text, with anything that is not UTF-8 replaced.
pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// A source over a copy of `content`.
#[cfg(test)]
pub(crate) fn of(content: impl AsRef<[u8]>) -> Source {
    Source::new(Cursor::new(content.as_ref().to_vec())).unwrap()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn lines(content: impl AsRef<[u8]>) -> Vec<String> {
        let mut source = of(content);
        let next = || source.advance().unwrap().then(|| text(source.line()));
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn every_line_ending_gives_the_same_lines() {
        for content in ["ab\n\ncd\n", "ab\r\n\r\ncd\r\n", "ab\r\rcd", "\u{feff}ab\n\ncd"] {
            assert_eq!(lines(content), ["ab", "", "cd"], "{content:?}");
        }
    }

    #[test]
    fn a_tiny_stream_is_read_and_an_empty_one_refused() {
        assert_eq!(lines("A1G"), ["A1G"]);
        assert!(Source::new(io::empty()).is_err());
    }

    #[test]
    fn utf16_is_decoded() {
        let bytes: Vec<u8> = "\u{feff}>é\r\nMK".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(lines(bytes), [">é", "MK"]);
    }

    #[test]
    fn compressed_streams_are_read_and_truncated_ones_refused() {
        use niffler::Format::{Gzip, Lzma, Zstd};
        for format in [Gzip, Lzma, Zstd] {
            let mut packed = Vec::new();
            let writer = niffler::get_writer(Box::new(&mut packed), format, niffler::Level::One);
            writer.unwrap().write_all(b">a\nMKV\n").unwrap();
            assert_eq!(lines(&packed), [">a", "MKV"]);
            packed.truncate(packed.len() - 6);
            assert!(Source::new(Cursor::new(packed)).is_err(), "{format:?}");
        }
    }
}
