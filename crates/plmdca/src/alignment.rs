//! Aligned sequences, as codes.

use ndarray::ArrayView2;

use crate::error::require;
use crate::{Alphabet, Error, GAP, Result};

/// Rows of equal length over an alphabet: at least one row, and at least two columns.
///
/// ```
/// use plmdca::{Alignment, Alphabet};
///
/// let alignment = Alignment::from_rows(Alphabet::rna(), ["AC-U", "acgn"])?;
/// assert_eq!(alignment.codes(), ndarray::array![[1, 2, 0, 4], [1, 2, 3, 0]]);
/// # Ok::<(), plmdca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alignment {
    alphabet: Alphabet,
    /// Row after row.
    codes: Vec<u8>,
    columns: usize,
}

impl Alignment {
    /// An alignment from an array of rows × columns that holds the alphabet's codes.
    pub fn new(alphabet: Alphabet, codes: ArrayView2<u8>) -> Result<Self> {
        let is_foreign = |code: u8| usize::from(code) >= alphabet.symbols().len();
        if let Some(((row, column), &code)) = codes.indexed_iter().find(|(_, c)| is_foreign(**c)) {
            return Err(Error::Code { row, column, code });
        }
        Self::sized(alphabet, codes.iter().copied().collect(), codes.dim())
    }

    /// An alignment from rows of text. Symbols that the alphabet lacks, such as `X`, become gaps.
    pub fn from_rows(
        alphabet: Alphabet,
        rows: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Self> {
        let table: [u8; 256] = std::array::from_fn(|byte| alphabet.code(byte as u8).unwrap_or(GAP));
        let (mut codes, mut count, mut columns) = (Vec::new(), 0, None);
        for text in rows {
            let text = text.as_ref();
            let expected = *columns.get_or_insert(text.len());
            if text.len() != expected {
                return Err(Error::Ragged { row: count, found: text.len(), expected });
            }
            codes.extend(text.iter().map(|&symbol| table[usize::from(symbol)]));
            count += 1;
        }
        Self::sized(alphabet, codes, (count, columns.unwrap_or(0)))
    }

    fn sized(alphabet: Alphabet, codes: Vec<u8>, (rows, columns): (usize, usize)) -> Result<Self> {
        if rows < 1 || columns < 2 {
            return Err(Error::TooSmall { rows, columns });
        }
        Ok(Self { alphabet, codes, columns })
    }

    /// The alphabet of the codes.
    pub fn alphabet(&self) -> &Alphabet {
        &self.alphabet
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.codes.len() / self.columns
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The codes, rows × columns.
    pub fn codes(&self) -> ArrayView2<'_, u8> {
        ArrayView2::from_shape((self.rows(), self.columns), &self.codes).expect("rows are whole")
    }

    /// The codes of one row.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn row(&self, row: usize) -> &[u8] {
        &self.codes[row * self.columns..][..self.columns]
    }

    /// The rows that have a letter in at least `fraction` of the columns.
    pub fn rows_covering(&self, fraction: f64) -> Vec<usize> {
        let letters = |row| self.row(row).iter().filter(|&&code| code != GAP).count();
        (0..self.rows()).filter(|&row| ratio(letters(row), self.columns) >= fraction).collect()
    }

    /// The columns that have a gap in at most `fraction` of the rows.
    pub fn columns_with_gaps_up_to(&self, fraction: f64) -> Vec<usize> {
        let mut gaps = vec![0; self.columns];
        for row in self.codes.chunks(self.columns) {
            gaps.iter_mut().zip(row).for_each(|(gaps, &code)| *gaps += usize::from(code == GAP));
        }
        (0..self.columns).filter(|&column| ratio(gaps[column], self.rows()) <= fraction).collect()
    }

    /// The alignment made of these rows and columns, in the order given.
    pub fn select(&self, rows: &[usize], columns: &[usize]) -> Result<Self> {
        require(rows.iter().all(|&row| row < self.rows()), "rows", "in the alignment")?;
        require(columns.iter().all(|&at| at < self.columns), "columns", "in the alignment")?;
        let mut codes = Vec::with_capacity(rows.len() * columns.len());
        for row in rows.iter().map(|&row| self.row(row)) {
            codes.extend(columns.iter().map(|&column| row[column]));
        }
        Self::sized(self.alphabet.clone(), codes, (rows.len(), columns.len()))
    }
}

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole as f64
}
