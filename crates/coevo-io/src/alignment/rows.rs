//! The rows of an alignment as the file has them, and their reduction to a query's columns.

use ndarray::Array2;

use super::{Alignment, Format, GAP};
use crate::error::{quote, quote_first};
use crate::source::text;
use crate::{Error, Protein, Result};

/// Rows in one buffer, which [`Rows::focus`] then compacts in place: reading never needs much
/// more memory than the file's own size.
pub struct Rows {
    pub format: Format,
    pub names: Vec<String>,
    /// Match states, where the file states them outright.
    pub match_columns: Option<usize>,
    /// The lengths of the chains, where the file states them.
    pub chain_lengths: Vec<usize>,
    /// Letters of either case, `-` and `.`.
    letters: Vec<u8>,
    /// Row `n` is `letters[bounds[n]..bounds[n + 1]]`.
    bounds: Vec<usize>,
    /// The line on which each row starts.
    lines: Vec<u64>,
}

fn is_match_state(letter: u8) -> bool {
    letter.is_ascii_uppercase() | (letter == GAP)
}

/// Counts in bytes and without branches, so that the loop is vectorised.
fn count(letters: &[u8], test: impl Fn(u8) -> bool) -> usize {
    let in_chunk = |chunk: &[u8]| chunk.iter().map(|&letter| u8::from(test(letter))).sum::<u8>();
    letters.chunks(224).map(|chunk| usize::from(in_chunk(chunk))).sum()
}

/// Like `retain`, but without a branch, which insertions would mispredict.
fn move_match_states_forward(row: &mut [u8]) {
    let mut kept = 0;
    for at in 0..row.len() {
        let letter = row[at];
        row[kept] = letter;
        kept += usize::from(is_match_state(letter));
    }
}

/// Appends a piece of a row that stands on line `number`.
pub fn append(row: &mut Vec<u8>, piece: &[u8], number: u64) -> Result<()> {
    let is_plain = |letter: u8| letter.is_ascii_alphabetic() | (letter == GAP) | (letter == b'.');
    if piece.iter().fold(true, |all, &letter| all & is_plain(letter)) {
        row.extend_from_slice(piece);
        return Ok(());
    }
    for (at, &letter) in piece.iter().enumerate() {
        match letter {
            _ if is_plain(letter) => row.push(letter),
            b'~' => row.push(GAP),
            b'*' | b'?' => row.push(b'X'),
            b' ' | b'\t' => {}
            _ => {
                let cause = format!("{} is neither a residue nor a gap", quote_first(&piece[at..]));
                return Err(Error::at(number, cause));
            }
        }
    }
    Ok(())
}

impl Rows {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            names: Vec::new(),
            match_columns: None,
            chain_lengths: Vec::new(),
            letters: Vec::new(),
            bounds: vec![0],
            lines: Vec::new(),
        }
    }

    /// Adds a row that starts on `line`, from its numbered pieces.
    pub fn push<'a>(
        &mut self,
        name: &str,
        line: u64,
        pieces: impl IntoIterator<Item = (u64, &'a [u8])>,
    ) -> Result<()> {
        let mut ends_in_stop = false;
        for (number, piece) in pieces {
            append(&mut self.letters, piece, number)?;
            ends_in_stop = piece.ends_with(b"*");
        }
        if ends_in_stop {
            self.letters.pop();
        }
        self.bounds.push(self.letters.len());
        self.names.push(name.to_owned());
        self.lines.push(line);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn row(&self, row: usize) -> &[u8] {
        &self.letters[self.bounds[row]..self.bounds[row + 1]]
    }

    /// A row's residues, in upper case and without gaps.
    pub fn protein(&self, row: usize) -> Protein {
        let letters = self.row(row).iter().filter(|letter| letter.is_ascii_alphabetic());
        let residues: Vec<u8> = letters.map(u8::to_ascii_uppercase).collect();
        Protein::new(&self.names[row], text(&residues))
    }

    /// Checks that the rows line up, and tells aligned FASTA, A2M and A3M apart.
    pub fn settle(&mut self) -> Result<()> {
        let uneven_width = self.first_uneven(<[u8]>::len);
        if self.format != Format::Fasta {
            return uneven_width
                .map_or(Ok(()), |row| Err(self.ragged(row, "columns", <[u8]>::len)));
        }
        let has =
            |test: fn(u8) -> bool| self.letters.chunks(4096).any(|part| count(part, test) > 0);
        let both_cases = has(|l| l.is_ascii_uppercase()) && has(|l| l.is_ascii_lowercase());
        let matches = |row: &[u8]| count(row, is_match_state);
        self.format = match (uneven_width, both_cases) {
            (None, false) => Format::Fasta,
            (Some(row), false) => return Err(self.ragged(row, "columns", <[u8]>::len)),
            (None, true) if self.case_follows_columns() => Format::A2m,
            (_, true) => match (self.first_uneven(matches), uneven_width) {
                (None, _) => Format::A3m,
                (Some(_), None) => Format::Fasta,
                (Some(row), Some(_)) => return Err(self.ragged(row, "match columns", matches)),
            },
        };
        Ok(())
    }

    fn first_uneven(&self, size: impl Fn(&[u8]) -> usize) -> Option<usize> {
        let first = size(self.row(0));
        (1..self.len()).find(|&row| size(self.row(row)) != first)
    }

    fn ragged(&self, row: usize, unit: &str, size: impl Fn(&[u8]) -> usize) -> Error {
        let name = match self.names[row].as_str() {
            "" => (row + 1).to_string(),
            name => quote(name),
        };
        let (found, first) = (size(self.row(row)), size(self.row(0)));
        let hint = match self.letters.contains(&GAP) {
            true => "is the file cut short, or joined from two alignments?",
            false => "these sequences are not aligned",
        };
        let cause = format!("row {name} has {found} {unit}, and the first row {first}: {hint}");
        Error::at(self.lines[row], cause)
    }

    /// Whether no column of these equally wide rows mixes upper and lower case.
    fn case_follows_columns(&self) -> bool {
        let mut cases = vec![0u8; self.row(0).len()];
        for row in 0..self.len() {
            for (seen, letter) in cases.iter_mut().zip(self.row(row)) {
                *seen |= u8::from(letter.is_ascii_uppercase());
                *seen |= u8::from(letter.is_ascii_lowercase()) << 1;
            }
        }
        !cases.contains(&0b11)
    }

    /// Keeps the columns in which `query_row` has a residue that is no insertion.
    pub fn focus(mut self, query_row: usize) -> Result<Alignment> {
        let query = self.protein(query_row);
        let has_inserts = matches!(self.format, Format::A2m | Format::A3m);
        let drops_inserts = self.format == Format::A3m;

        // `kept` indexes a row: in A3M, once its insertions are gone.
        let (mut kept, mut columns) = (Vec::new(), Vec::new());
        let (mut residues, mut matches) = (0, 0);
        for (at, &letter) in self.row(query_row).iter().enumerate() {
            let is_column = !has_inserts || is_match_state(letter);
            if is_column && letter.is_ascii_alphabetic() {
                kept.push(if drops_inserts { matches } else { at });
                columns.push(residues);
            }
            residues += usize::from(letter.is_ascii_alphabetic());
            matches += usize::from(is_column);
        }
        if kept.is_empty() {
            return Err(Error::at(self.lines[query_row], "the query row has no aligned residues"));
        }

        let width = kept.len();
        let runs: Vec<_> =
            kept.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect();
        for row in 0..self.len() {
            let (start, end) = (self.bounds[row], self.bounds[row + 1]);
            if drops_inserts && end - start > matches {
                move_match_states_forward(&mut self.letters[start..end]);
            }
            // No row is shorter than `width`, so this never overwrites what is still to come.
            let mut to = row * width;
            for run in &runs {
                self.letters.copy_within(start + run.start..start + run.end, to);
                to += run.len();
            }
            for cell in &mut self.letters[row * width..to] {
                *cell = if *cell == b'.' { GAP } else { cell.to_ascii_uppercase() };
            }
        }
        let shape = (self.len(), width);
        self.letters.truncate(shape.0 * shape.1);
        self.letters.shrink_to_fit();
        if self.chain_lengths.len() < 2 || self.chain_lengths.iter().sum::<usize>() != query.len() {
            self.chain_lengths.clear();
        }
        Ok(Alignment {
            format: self.format,
            rows: Array2::from_shape_vec(shape, self.letters).expect("rows are equally long"),
            names: self.names,
            query_row,
            query,
            columns,
            match_columns: self.match_columns.unwrap_or(matches),
            chain_lengths: self.chain_lengths,
        })
    }
}
