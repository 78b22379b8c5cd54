//! CCMpred's alignments, matrices and raw parameters.

use std::io::{self, Write};

use coevo_io::{Error, Result, Source};
use ndarray::{Array2, Array3, ArrayView2};
use plmdca::{Alignment, Alphabet, Model, pairs};
use rayon::prelude::*;

use crate::cli::dca::text::scientific;

/// CCMpred's order of the states, but with the gap first instead of last.
const SYMBOLS: &str = "-ARNDCQEGHILKMFPSTWYV";
const STATES: usize = SYMBOLS.len();

/// Our states, in the order of CCMpred's files.
fn file_order() -> impl Iterator<Item = usize> {
    (1..STATES).chain([0])
}

/// Reads one row a line. `on_fasta` is called before the error for a file that has headers.
pub fn read_alignment(mut source: Source, on_fasta: impl FnOnce()) -> Result<Alignment> {
    let mut rows: Vec<Vec<u8>> = Vec::new();
    while source.advance_to_text()? {
        let row = source.trimmed();
        if row.contains(&b'>') {
            on_fasta();
            return Err(source.error("expected rows without names (`coevo dca` reads FASTA)"));
        }
        let (found, expected) = (row.len(), rows.first().map_or(row.len(), Vec::len));
        if found != expected {
            let cause = format!("this row has {found} columns, and the first has {expected}");
            return Err(source.error(cause));
        }
        rows.push(row.into());
    }
    let alignment = Alphabet::new(SYMBOLS).and_then(|symbols| Alignment::from_rows(symbols, rows));
    alignment.map_err(|error| Error::content(error.to_string()))
}

/// A line of values, each followed by a tab.
fn line(values: impl Iterator<Item = f32>, decimals: usize) -> String {
    values.map(|value| scientific(value.into(), decimals) + "\t").chain(["\n".into()]).collect()
}

pub fn write_matrix(writer: &mut impl Write, scores: ArrayView2<f32>) -> io::Result<()> {
    let rows = scores.outer_iter().into_par_iter();
    let lines: Vec<_> = rows.map(|row| line(row.iter().copied(), 20)).collect();
    lines.iter().try_for_each(|line| writer.write_all(line.as_bytes()))
}

pub fn write_raw(writer: &mut impl Write, model: &Model) -> io::Result<()> {
    for fields in model.fields().outer_iter() {
        writer.write_all(line(fields.iter().copied().skip(1), 8).as_bytes())?;
    }
    let block = |&(i, j): &(usize, usize)| {
        let coupling = model.coupling(i, j);
        let lines = file_order().map(|a| line(file_order().map(|b| coupling[[a, b]]), 20));
        format!("# {i} {j}\n{}", lines.collect::<String>())
    };
    for some in Vec::from_iter(pairs(model.sites())).chunks(256) {
        let blocks: Vec<_> = some.par_iter().map(block).collect();
        blocks.iter().try_for_each(|block| writer.write_all(block.as_bytes()))?;
    }
    Ok(())
}

/// Reads the parameters of a model of so many sites.
pub fn read_raw(mut source: Source, sites: usize) -> Result<Model> {
    let mut fields = Array2::zeros((sites, STATES));
    for mut fields in fields.outer_iter_mut() {
        let values = read_values(&mut source, STATES - 1)?;
        file_order().zip(values).for_each(|(state, value)| fields[state] = value);
    }
    let mut couplings = Vec::new();
    for (i, j) in pairs(sites) {
        let heading = format!("# {i} {j}");
        if !source.advance_to_text()? || source.trimmed() != heading.as_bytes() {
            return Err(source.error(format!("expected `{heading}`, for {sites} columns")));
        }
        let mut block = [[0.0; STATES]; STATES];
        for a in file_order() {
            let values = read_values(&mut source, STATES)?;
            file_order().zip(values).for_each(|(b, value)| block[a][b] = value);
        }
        couplings.push(block);
    }
    let model = Model::new(SYMBOLS, fields, Array3::from(couplings));
    model.map_err(|error| Error::content(error.to_string()))
}

fn read_values(source: &mut Source, count: usize) -> Result<Vec<f32>> {
    if !source.advance_to_text()? || source.words().count() != count {
        return Err(source.error(format!("expected a line of {count} parameters")));
    }
    source.words().map(|word| source.parse(word, "a number")).collect()
}
