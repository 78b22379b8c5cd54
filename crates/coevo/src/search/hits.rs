//! What the search programs report, and the A3M file that is made of it.

use anyhow::{Context, Result};
use coevo_io::alignment::{GAP, read_rows};
use coevo_io::{Protein, Source};

/// A stretch of a database sequence, laid along the query.
#[derive(Debug, PartialEq)]
pub struct Hit {
    name: String,
    /// Its row of an A3M file, up to its last residue.
    row: Vec<u8>,
}

impl Hit {
    /// From two aligned stretches, of which the query's starts at residue `start`, from 0.
    fn new(name: &str, start: usize, query: &[u8], target: &[u8]) -> Self {
        let letter = |byte: u8| match byte {
            b'-' | b'.' => None,
            _ if byte.is_ascii_alphabetic() => Some(byte.to_ascii_uppercase()),
            _ => Some(b'X'),
        };
        let cell = |(&ours, &theirs)| match letter(ours) {
            Some(_) => letter(theirs).or(Some(GAP)),
            None => letter(theirs).map(|inserted| inserted.to_ascii_lowercase()),
        };
        let mut row = vec![GAP; start];
        row.extend(query.iter().zip(target).filter_map(cell));
        Self { name: name.to_owned(), row }
    }

    /// From a line of a table: the target, the query's start from 1, and both aligned stretches.
    pub fn parse(line: &str) -> Result<Self> {
        let hit = || match line.split('\t').collect::<Vec<_>>()[..] {
            [name, start, query, target] => {
                let start = start.parse::<usize>().ok()?.checked_sub(1)?;
                Some(Self::new(name, start, query.as_bytes(), target.as_bytes()))
            }
            _ => None,
        };
        hit().with_context(|| format!("`{:.60}` is not a hit", line.escape_debug().to_string()))
    }

    /// The rows of an alignment below its first, which is the query.
    pub fn read_all(source: Source) -> coevo_io::Result<Vec<Self>> {
        let rows = read_rows(source)?;
        Ok(rows[1..].iter().map(|(name, row)| Self::new(name, 0, &rows[0].1, row)).collect())
    }
}

/// The A3M file of a protein and its hits, unless all of them are the protein itself.
pub fn a3m(protein: &Protein, hits: &[Hit]) -> Option<Vec<u8>> {
    let mut others = hits.iter().filter(|hit| hit.row != protein.residues()).peekable();
    others.peek()?;
    let mut file = format!(">{}\n{}\n", protein.id, protein.sequence).into_bytes();
    for Hit { name, row } in others {
        let columns = row.iter().filter(|letter| !letter.is_ascii_lowercase()).count();
        let rest = vec![GAP; protein.len().saturating_sub(columns)];
        file.extend([b">", name.as_bytes(), b"\n", row, &rest, b"\n"].concat());
    }
    Some(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_and_alignments_give_the_same_rows() {
        let protein = Protein::new("p/5-11", "MKVLAGS");
        let stockholm = "# STOCKHOLM 1.0\nquery MKV..LAGS\nhit   -RVwy-AX-\n//\n";
        let read = Hit::read_all(Source::new(stockholm.as_bytes()).unwrap()).unwrap();
        for hits in [read, vec![Hit::parse("hit\t2\tKV--LAG\tRVWY-A*").unwrap()]] {
            assert_eq!(a3m(&protein, &hits).unwrap(), b">p/5-11\nMKVLAGS\n>hit\n-RVwy-AX-\n");
        }
    }

    #[test]
    fn the_protein_itself_is_no_homologue() {
        let itself = Hit::parse("self\t1\tMKV\tMKV").unwrap();
        assert_eq!(a3m(&Protein::new("p", "MKV"), &[itself]), None);
        assert!(Hit::parse("self\t0\tMKV\tMKV").is_err());
    }
}
