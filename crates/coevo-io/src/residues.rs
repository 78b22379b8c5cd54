//! Tables with one row for each residue, of one protein or of many.

use std::collections::HashMap;

use ndarray::Array2;

use crate::error::quote;
use crate::source::text;
use crate::table::{Row, Table};
use crate::{Error, Kind, Protein, Result, Source};

const ID: [&str; 2] = ["id", "protein"];
const POSITION: [&str; 3] = ["position", "pos", "n"];
const RESIDUE: [&str; 3] = ["residue", "aa", "seq"];

/// A table with a column of residues, and optionally of ids and positions.
pub struct ResidueTable {
    /// The cells.
    pub table: Table,
    /// Each protein, in order of appearance, with its rows in order of position.
    groups: Vec<(Protein, Vec<usize>)>,
}

/// The rows of one protein.
#[derive(Clone, Copy)]
pub struct Residues<'a> {
    /// The protein. Its id is empty if the table has no ids.
    pub protein: &'a Protein,
    table: &'a Table,
    rows: &'a [usize],
}

impl ResidueTable {
    /// Reads a table, whose rows may be in any order if it has positions.
    pub fn read(source: Source) -> Result<Self> {
        if source.kind() != Kind::Table {
            return Err(source.kind().is_not("a table with a row for each residue"));
        }
        Self::new(Table::read(source)?)
    }

    /// Whether a table has a column of residues.
    pub fn has_residues(table: &Table) -> bool {
        table.find(&RESIDUE).is_some()
    }

    /// Sorts the rows of a table by protein and position.
    pub fn new(table: Table) -> Result<Self> {
        let (id, position) = (table.find(&ID), table.find(&POSITION));
        let residue = table.require_any(&RESIDUE)?;

        let mut members: Vec<(&str, Vec<(i32, usize)>)> = Vec::new();
        let mut places = HashMap::new();
        for (index, row) in table.rows().enumerate() {
            // NetSurfP keeps the `>` of the FASTA header.
            let name = id.map_or("", |id| row.text(id).trim_start_matches('>'));
            let place = *places.entry(name).or_insert(members.len());
            if place == members.len() {
                members.push((name, Vec::new()));
            }
            let rows = &mut members[place].1;
            let next = Ok(rows.len() as i32 + 1);
            rows.push((position.map_or(next, |column| row.whole_number(column))?, index));
        }
        let group = |(name, mut rows): (&str, Vec<(i32, usize)>)| {
            rows.sort_unstable();
            if let Some([_, (number, again)]) = rows.array_windows().find(|[a, b]| a.0 == b.0) {
                let owner =
                    if name.is_empty() { String::new() } else { format!(" of {}", quote(name)) };
                return Err(table
                    .row(*again)
                    .error(format!("position {number}{owner} is listed twice")));
            }
            let letters = rows.iter().map(|&(_, row)| table.row(row).residue(residue));
            let sequence = text(&letters.collect::<Result<Vec<_>>>()?);
            let protein = Protein { id: name.into(), sequence, first_number: rows[0].0.into() };
            Ok((protein, rows.into_iter().map(|(_, row)| row).collect()))
        };
        let groups: Vec<_> = members.into_iter().map(group).collect::<Result<_>>()?;
        if groups.is_empty() {
            return Err(Error::content("the table has no rows"));
        }
        Ok(Self { table, groups })
    }

    /// The proteins, of which there is at least one.
    pub fn proteins(&self) -> impl ExactSizeIterator<Item = Residues<'_>> {
        self.groups.iter().map(|(protein, rows)| Residues { protein, table: &self.table, rows })
    }

    /// The named columns other than those of ids, positions and residues.
    pub fn value_columns(&self) -> impl Iterator<Item = usize> {
        let keys = [&ID[..], &POSITION, &RESIDUE].map(|names| self.table.find(names));
        let names = self.table.names();
        (0..names.len())
            .filter(move |&column| !keys.contains(&Some(column)) && !names[column].is_empty())
    }
}

impl<'a> Residues<'a> {
    /// The row of each residue.
    pub fn rows(self) -> impl Iterator<Item = Row<'a>> {
        self.rows.iter().map(move |&row| self.table.row(row))
    }

    /// One column as numbers, NaN where a cell is empty.
    pub fn numbers(self, column: usize) -> Result<Vec<f64>> {
        self.rows().map(|row| row.number(column)).collect()
    }

    /// One column of 0 and 1.
    pub fn flags(self, column: usize) -> Result<Vec<bool>> {
        self.rows().map(|row| row.flag(column)).collect()
    }

    /// Several columns as a residues × columns array.
    pub fn array(self, columns: &[usize]) -> Result<Array2<f32>> {
        let cells =
            self.rows().flat_map(|row| columns.iter().map(move |&c| Ok(row.number(c)? as f32)));
        let shape = (self.rows.len(), columns.len());
        Ok(Array2::from_shape_vec(shape, cells.collect::<Result<_>>()?)
            .expect("every row has every column"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::of;

    #[test]
    fn rows_sorted_by_score_are_put_back_in_order() {
        let table = ResidueTable::read(of("id,pos,aa,p\na,6,K,.9\nb,1,W,.5\na,5,M,.1\n")).unwrap();
        let first = table.proteins().next().unwrap();
        assert_eq!(
            first.protein,
            &Protein { id: "a".into(), sequence: "MK".into(), first_number: 5 }
        );
        assert_eq!(first.numbers(3).unwrap(), [0.1, 0.9]);
        assert_eq!((table.proteins().len(), table.value_columns().collect()), (2, vec![3]));
    }

    #[test]
    fn a_repeated_position_is_refused() {
        let error = ResidueTable::read(of("id,pos,aa\na,1,M\na,1,K\n")).err().unwrap();
        assert_eq!(error.to_string(), "line 3: position 1 of `a` is listed twice");
    }
}
