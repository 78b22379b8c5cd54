//! Which rows and columns plmc would take from a file, and how it numbers them.

use coevo_io::fasta::{Reader, Record};
use coevo_io::{Error, Result, Source};
use ndarray::ArrayView2;
use plmdca::{Alignment, Alphabet, GAP, Gaps};

/// The flags that affect reading.
pub struct Rules<'a> {
    /// A custom alphabet. The same letters behave differently when they are the default.
    pub alphabet: Option<Alphabet>,
    pub focus: Option<&'a str>,
    pub gaps: Gaps,
}

/// What was taken from a file.
pub struct Reading {
    pub alignment: Alignment,
    /// How many records the file has, and which of them are rows of the alignment.
    pub records: usize,
    pub kept: Vec<usize>,
    /// The focus sequence's symbol in each column.
    pub focus: Option<Vec<u8>>,
    pub numbers: Vec<i32>,
    /// plmc's lines about all this.
    pub log: Vec<String>,
}

impl Rules<'_> {
    pub fn read(&self, source: Source) -> Result<Reading> {
        let records = read_records(source)?;
        let width = records[0].letters.len();
        let alphabet = self.alphabet.clone().unwrap_or_else(Alphabet::protein);
        let table: [_; 256] = std::array::from_fn(|byte| self.code(&alphabet, byte as u8));
        let code = |symbol: u8| table[usize::from(symbol)];
        let is_valid = |&row: &usize| records[row].letters.iter().all(|&at| code(at).is_some());
        let kept: Vec<_> = (0..records.len()).filter(is_valid).collect();
        if kept.is_empty() {
            let symbols = alphabet.symbols();
            return Err(Error::content(format!("every sequence has a symbol outside {symbols}")));
        }

        let mut log = vec![format!("{} valid sequences out of {} ", kept.len(), records.len())];
        let (mut columns, mut start, mut focus) = (Vec::from_iter(0..width), 1, None);
        if let Some(id) = self.focus {
            let (row, after_id) = find_focus(&records, id)?;
            let letters = &records[row].letters;
            columns.retain(|&at| self.keeps(letters[at], code(letters[at])));
            let symbols = alphabet.symbols().as_bytes();
            let symbol = |at: u8| code(at).map_or(b'X', |code| symbols[usize::from(code)]);
            focus = Some(columns.iter().map(|&at| symbol(letters[at])).collect());
            log.insert(0, format!("Found focus {id} as sequence {}", row + 1));
            log.push(format!("{} sites out of {width}", columns.len()));
            if let Some(number) = region_start(after_id) {
                log.push(format!("Region starts at {number}"));
                start = number;
            }
        } else {
            log.push(format!("{width} sites"));
        }

        let cells = kept.iter().flat_map(|&row| {
            let letters = &records[row].letters;
            columns.iter().filter_map(|&at| code(letters[at]))
        });
        let codes: Vec<_> = cells.collect();
        let codes = ArrayView2::from_shape((kept.len(), columns.len()), &codes).expect("all valid");
        Ok(Reading {
            alignment: Alignment::new(alphabet, codes)
                .map_err(|e| Error::content(e.to_string()))?,
            records: records.len(),
            kept,
            focus,
            // plmc numbers columns, not residues: a gap in the focus uses up a number.
            numbers: columns.iter().map(|&at| start.saturating_add(at as i32)).collect(),
            log,
        })
    }

    /// plmc knows fewer synonyms than [`Alphabet::code`], and discards rows for them.
    fn code(&self, alphabet: &Alphabet, symbol: u8) -> Option<u8> {
        let is_own = |symbol: u8| alphabet.symbols().as_bytes().contains(&symbol);
        let is_known = is_own(symbol) || is_own(symbol.to_ascii_uppercase());
        alphabet.code(symbol).filter(|_| is_known || (symbol == b'.' && self.alphabet.is_none()))
    }

    /// Whether a column is modelled, given what the focus has there.
    fn keeps(&self, symbol: u8, code: Option<u8>) -> bool {
        match self.alphabet {
            None => code != Some(GAP) && !symbol.is_ascii_lowercase(),
            Some(_) => code != Some(GAP) || self.gaps == Gaps::State,
        }
    }
}

/// At least one record, all of one length.
fn read_records(source: Source) -> Result<Vec<Record>> {
    let records: Vec<_> = Reader::new(source).collect::<Result<_>>()?;
    let first = records.first().ok_or_else(|| Error::content("it holds no sequences"))?;
    if first.header.is_none() {
        return Err(Error::at(first.line, "expected a `>` header, as in aligned FASTA or A2M"));
    }
    let expected = first.letters.len();
    if let Some(odd) = records.iter().find(|record| record.letters.len() != expected) {
        let found = odd.letters.len();
        let cause = format!("this sequence has {found} columns, and the first has {expected}");
        return Err(Error::at(odd.line, cause + " (`coevo dca` reads A3M)"));
    }
    Ok(records)
}

/// The first record whose header starts with `id`, and the rest of that header.
fn find_focus<'a>(records: &'a [Record], id: &str) -> Result<(usize, &'a str)> {
    let mut headers = records.iter().map(|record| record.header.as_deref()).enumerate();
    let found = headers.find_map(|(row, header)| Some((row, header?.strip_prefix(id)?)));
    found.ok_or_else(|| Error::content(format!("no sequence's name starts with {id:?}")))
}

/// The number in `/24-286`.
fn region_start(text: &str) -> Option<i32> {
    text.strip_prefix('/')?.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}
