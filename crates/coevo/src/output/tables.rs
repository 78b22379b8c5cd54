//! The tab-separated results. They hold only numbers and residue letters, so nothing is quoted.

use std::io::{self, Write};

use coevo_io::Protein;
use coevo_io::ranked::{self, push_decimal};

use crate::prediction::{Column, Couplings, Sites};

/// The chain and the user's number of each residue.
pub fn numbering(protein: &Protein, chain_lengths: &[usize]) -> Vec<(usize, i64)> {
    let first = chain_lengths.first().copied().unwrap_or(protein.len());
    let later = chain_lengths.iter().enumerate().skip(1);
    let later =
        later.flat_map(|(chain, &length)| (1..=length as i64).map(move |number| (chain, number)));
    (0..first).map(|index| (0, protein.number(index))).chain(later).collect()
}

/// A, B, … Z, then 27, 28, ….
pub fn chain_name(chain: usize) -> String {
    ('A'..='Z').nth(chain).map_or_else(|| (chain + 1).to_string(), String::from)
}

/// Writes pairs in descending order of score: all of them, or only those that join two chains.
pub fn write_couplings(
    writer: &mut dyn Write,
    protein: &Protein,
    couplings: &Couplings,
    only_between_chains: bool,
) -> io::Result<()> {
    let places = numbering(protein, &couplings.chain_lengths);
    let describe = |(&(_, number), letter)| format!("{number}\t{letter}\t");
    let residues: Vec<_> = places.iter().zip(protein.sequence.chars()).map(describe).collect();
    let chains: Vec<_> =
        places.iter().map(|&(chain, _)| format!("\t{}", chain_name(chain))).collect();
    let paired = couplings.chain_lengths.len() > 1;

    let chain_columns = if paired { "\tchain_i\tchain_j" } else { "" };
    writeln!(writer, "i\tresidue_i\tj\tresidue_j\tscore\tprobability{chain_columns}")?;
    let mut line = Vec::new();
    for (i, j) in ranked::pairs(couplings.scores.view()) {
        if only_between_chains && places[i].0 == places[j].0 {
            continue;
        }
        line.clear();
        line.extend_from_slice(residues[i].as_bytes());
        line.extend_from_slice(residues[j].as_bytes());
        push_decimal(&mut line, couplings.scores[[i, j]]);
        line.push(b'\t');
        push_decimal(&mut line, couplings.probabilities[[i, j]]);
        if paired {
            line.extend_from_slice(chains[i].as_bytes());
            line.extend_from_slice(chains[j].as_bytes());
        }
        line.push(b'\n');
        writer.write_all(&line)?;
    }
    Ok(())
}

/// Writes one row for each residue.
pub fn write_sites(writer: &mut dyn Write, protein: &Protein, sites: &Sites) -> io::Result<()> {
    let further: String = sites.columns.iter().map(|(name, _)| format!("\t{name}")).collect();
    writeln!(writer, "position\tresidue\tprobability\tsite{further}")?;
    let mut line = Vec::new();
    for (index, (letter, called)) in protein.sequence.chars().zip(sites.calls()).enumerate() {
        line.clear();
        write!(line, "{}\t{letter}\t", protein.number(index))?;
        push_decimal(&mut line, sites.probabilities[index]);
        line.extend_from_slice(if called { b"\t1" } else { b"\t0" });
        for (_, column) in &sites.columns {
            line.push(b'\t');
            match column {
                Column::Numbers(numbers) => push_decimal(&mut line, numbers[index]),
                Column::Letters(letters) => line.push(letters.as_bytes()[index]),
            }
        }
        line.push(b'\n');
        writer.write_all(&line)?;
    }
    Ok(())
}
