//! Tables with a header row, split by tabs, commas or semicolons.

use std::io::Read;
use std::str::FromStr;

use crate::error::quote;
use crate::{Error, Result, Source};

/// A table held in memory. Blank rows and `#` comments are skipped.
pub struct Table {
    names: Vec<String>,
    /// The text of all cells, row after row.
    text: String,
    /// Cell `k` is `text[bounds[k]..bounds[k + 1]]`.
    bounds: Vec<usize>,
    lines: Vec<u64>,
}

/// Whether a line may stand above the header: it is blank, a comment, or Excel's `sep=;`.
pub(crate) fn is_preamble(line: &[u8]) -> bool {
    line.is_empty() || line.starts_with(b"#") || line.starts_with(b"sep=")
}

impl Table {
    /// Reads a table. The header row shows which character splits it.
    pub fn read(mut source: Source) -> Result<Self> {
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes)?;
        let mut lines = bytes.split(|byte| b"\r\n".contains(byte));
        let header = lines.find(|line| !is_preamble(line.trim_ascii()));
        let header = header.ok_or_else(|| Error::content("the table has no header row"))?;
        let delimiter = b"\t;".iter().find(|byte| header.contains(byte)).map_or(b',', |&byte| byte);

        let mut reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .comment(Some(b'#'))
            .from_reader(&bytes[..]);
        let mut table = Self { names: vec![], text: String::new(), bounds: vec![0], lines: vec![] };
        let mut record = csv::ByteRecord::new();
        while reader.read_byte_record(&mut record).map_err(std::io::Error::from)? {
            // The record's own position stands before any blank lines above it.
            let end = reader.position();
            let line = end.line() - u64::from(bytes[..end.byte() as usize].ends_with(b"\n"));
            table.push(&record, line)?;
        }
        Ok(table)
    }

    fn push(&mut self, record: &csv::ByteRecord, line: u64) -> Result<()> {
        let cells = || record.iter().map(String::from_utf8_lossy);
        let Some(last) = record.iter().rposition(|cell| !cell.trim_ascii().is_empty()) else {
            return Ok(());
        };
        let width = self.names.len();
        if width == 0 {
            if !is_preamble(&record[0]) || record[0].is_empty() {
                self.names = cells().map(|name| name.trim().to_owned()).collect();
            }
        } else if record.len() < width || last >= width {
            let cause = format!(
                "this row has {} cells, and the header (the first row) {width}",
                record.len()
            );
            return Err(Error::at(line, cause));
        } else {
            for cell in cells().take(width) {
                self.text.push_str(cell.trim());
                self.bounds.push(self.text.len());
            }
            self.lines.push(line);
        }
        Ok(())
    }

    /// The names in the header row.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The column under the first of `names` that the table has. Only letters and digits are
    /// compared, and not their case, so `p[q3_H]` is also found once R has made it `p.q3_H.`.
    pub fn find(&self, names: &[&str]) -> Option<usize> {
        let key = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        names.iter().find_map(|name| {
            let exact = self.names.iter().position(|known| known == name);
            exact.or_else(|| self.names.iter().position(|known| key(known) == key(name)))
        })
    }

    /// The columns under `names`, all of which must be there.
    pub fn require<const N: usize>(&self, names: [&str; N]) -> Result<[usize; N]> {
        let mut columns = [0; N];
        for (column, name) in columns.iter_mut().zip(names) {
            *column = self.require_any(&[name])?;
        }
        Ok(columns)
    }

    /// As [`Self::find`], with an error that lists the columns if there is none.
    pub fn require_any(&self, names: &[&str]) -> Result<usize> {
        self.find(names).ok_or_else(|| {
            let known: Vec<_> = self.names.iter().map(quote).collect();
            let (wanted, known) = (names.join("` or `"), known.join(", "));
            Error::content(format!("the table has no column `{wanted}`, only {known}"))
        })
    }

    /// The rows under the header.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.lines.len()).map(|index| self.row(index))
    }

    pub(crate) fn row(&self, index: usize) -> Row<'_> {
        Row { table: self, index }
    }
}

/// One row of a [`Table`].
#[derive(Clone, Copy)]
pub struct Row<'a> {
    table: &'a Table,
    index: usize,
}

impl<'a> Row<'a> {
    /// The text of a cell, without surrounding spaces.
    pub fn text(self, column: usize) -> &'a str {
        let cell = self.index * self.table.names.len() + column;
        &self.table.text[self.table.bounds[cell]..self.table.bounds[cell + 1]]
    }

    /// Parses a cell. `what` completes "… is not", as in "a count".
    pub fn parse<T: FromStr>(self, column: usize, what: &str) -> Result<T> {
        self.text(column).parse().map_err(|_| self.is_not(column, what))
    }

    /// A cell as a number, or NaN if it is empty or `NA`. A decimal comma is accepted, since no
    /// score or probability is large enough for a separator of thousands.
    pub fn number(self, column: usize) -> Result<f64> {
        match self.text(column) {
            "" | "NA" | "N/A" | "n/a" | "#N/A" | "null" => Ok(f64::NAN),
            text => text
                .parse()
                .or_else(|_| text.replacen(',', ".", 1).parse())
                .map_err(|_| self.is_not(column, "a number")),
        }
    }

    /// A cell that holds a whole number, which a spreadsheet may have written as `12.0`.
    pub fn whole_number(self, column: usize) -> Result<i32> {
        let number = self.number(column)?;
        let whole = number as i32;
        (f64::from(whole) == number)
            .then_some(whole)
            .ok_or_else(|| self.is_not(column, "a whole number"))
    }

    /// A cell that says yes or no.
    pub fn flag(self, column: usize) -> Result<bool> {
        match self.text(column).to_lowercase().as_str() {
            "1" | "1.0" | "yes" | "true" => Ok(true),
            "0" | "0.0" | "no" | "false" => Ok(false),
            _ => Err(self.is_not(column, "0 or 1")),
        }
    }

    /// A cell that holds one residue, in upper case.
    pub fn residue(self, column: usize) -> Result<u8> {
        match self.text(column).as_bytes() {
            [letter] if letter.is_ascii_alphabetic() => Ok(letter.to_ascii_uppercase()),
            _ => Err(self.is_not(column, "a one-letter residue")),
        }
    }

    /// An error in this row.
    pub fn error(self, cause: impl Into<String>) -> Error {
        Error::at(self.table.lines[self.index], cause)
    }

    fn is_not(self, column: usize, what: &str) -> Error {
        let (cell, name) = (quote(self.text(column)), quote(&self.table.names[column]));
        self.error(format!("{cell} in column {name} is not {what}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::of;

    #[test]
    fn spreadsheet_dialects_give_the_same_cells() {
        for content in [
            "id\tp[q3_H]\na\t0.5\n",
            "\"ID\", p.q3_H.,\r\n,,\r\na,0.5,",
            "sep=;\n;id;pq3h\n0;a;0,5",
        ] {
            let table = Table::read(of(content)).unwrap();
            let [id, p] = table.require(["id", "p[q3_H]"]).unwrap();
            let rows: Vec<_> = table.rows().map(|r| (r.text(id), r.number(p).unwrap())).collect();
            assert_eq!(rows, [("a", 0.5)], "{content:?}");
        }
    }

    #[test]
    fn errors_name_the_line() {
        for content in ["a,b\n\n1,x\n", "a,b\r\n\r\n1,x\r\n", "a,b\n# note\n1,x"] {
            let table = Table::read(of(content)).unwrap();
            let error = table.rows().next().unwrap().number(1).unwrap_err();
            assert_eq!(error.to_string(), "line 3: `x` in column `b` is not a number");
        }
        let error = Table::read(of("a,b\n1\n")).err().unwrap();
        assert_eq!(
            error.to_string(),
            "line 2: this row has 1 cells, and the header (the first row) 2"
        );
    }
}
