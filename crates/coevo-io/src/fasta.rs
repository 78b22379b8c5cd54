//! FASTA records as they stand in the file. Sequences, alignments and labels are built on these.

use crate::source::text;
use crate::{Error, Result, Source};

/// A header and the lines under it.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// The header, without its `>`. `None` for lines that come before any header.
    pub header: Option<String>,
    /// The lines under the header, joined, with only the white space at their ends removed.
    pub letters: Vec<u8>,
    /// The number of the record's first line.
    pub line: u64,
    /// Whether a NUL byte came before the header, which is how ColabFold separates alignments.
    pub after_nul: bool,
    /// For each line in `letters`: where it ends there, and its number in the file.
    line_ends: Vec<(usize, u64)>,
}

impl Record {
    /// The first word of the header.
    pub fn id(&self) -> &str {
        self.header.as_deref().and_then(|header| header.split_whitespace().next()).unwrap_or("")
    }

    /// The lines that make up [`Self::letters`], each with its number in the file.
    pub fn lines(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.line_ends.iter().scan(0, |start, &(end, number)| {
            Some((number, &self.letters[std::mem::replace(start, end)..end]))
        })
    }

    /// The error for text that stands above the first header.
    pub(crate) fn stray_text(&self) -> Error {
        Error::at(self.line, "this text comes before the first `>` header; remove or name it")
    }
}

/// Reads records one at a time. Blank lines, and comments that start with `#` or `;`, are skipped.
pub struct Reader {
    source: Source,
    /// The source stands on a header that belongs to the next record.
    on_header: bool,
    after_nul: bool,
    first_comment: Option<String>,
    failed: bool,
}

impl Reader {
    /// A reader at the start of `source`.
    pub fn new(source: Source) -> Self {
        Self { source, on_header: false, after_nul: false, first_comment: None, failed: false }
    }

    /// Reads the next record into `record`, reusing its memory, and returns whether there was one.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        record.header = None;
        record.letters.clear();
        record.line_ends.clear();
        let mut started = false;
        while std::mem::take(&mut self.on_header) || self.source.advance()? {
            let (line, number) = (self.source.trimmed(), self.source.line_number());
            let start = line.iter().position(|&byte| byte != 0).unwrap_or(line.len());
            let end = line.iter().rposition(|&byte| byte != 0).map_or(start, |last| last + 1);
            self.after_nul |= start > 0;
            match &line[start..end] {
                [] | [b';', ..] => continue,
                [b'#', comment @ ..] => {
                    self.first_comment.get_or_insert_with(|| text(comment));
                    continue;
                }
                [b'>', ..] if started => {
                    self.on_header = true;
                    break;
                }
                [b'>', header @ ..] => {
                    record.header = Some(text(header.trim_ascii()));
                    record.after_nul = std::mem::take(&mut self.after_nul);
                }
                letters => {
                    record.letters.extend_from_slice(letters);
                    record.line_ends.push((record.letters.len(), number));
                }
            }
            self.after_nul |= end < line.len();
            if !std::mem::replace(&mut started, true) {
                record.line = number;
            }
        }
        Ok(started)
    }

    /// The first `#` line met so far, without the `#`.
    pub fn first_comment(&self) -> Option<&str> {
        self.first_comment.as_deref()
    }

    /// Whether another record follows the one just read.
    pub(crate) fn has_more(&self) -> bool {
        self.on_header
    }
}

impl Iterator for Reader {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        let mut record = Record::default();
        let found = self.read(&mut record).inspect_err(|_| self.failed = true);
        found.map(|found| found.then_some(record)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::of;

    #[test]
    fn records_keep_their_letters_and_lines() {
        let reader = Reader::new(of("#note\n>a one\nmK.\n\n-V \n\0>b\nX?\n\0"));
        let records: Vec<_> = reader.map(Result::unwrap).collect();
        assert_eq!(records[0].header.as_deref(), Some("a one"));
        assert_eq!(records[0].lines().collect::<Vec<_>>(), [(3, &b"mK."[..]), (5, b"-V")]);
        assert_eq!((records[1].id(), &records[1].letters[..]), ("b", &b"X?"[..]));
        assert_eq!((records[0].after_nul, records[1].after_nul, records.len()), (false, true, 2));
    }
}
