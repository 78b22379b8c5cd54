//! Prints the best-coupled pairs of a protein alignment that has one row a line.
//!
//!     cargo run --release -p plmdca --example contacts -- family.aln

use plmdca::{Alignment, Alphabet, Plm, pairs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let text = std::fs::read_to_string(std::env::args().nth(1).ok_or("name an alignment")?)?;
    let alignment = Alignment::from_rows(Alphabet::protein(), text.lines())?;
    let scores = Plm::new().fit(&alignment)?.scores();

    let mut distant: Vec<_> = pairs(alignment.columns()).filter(|(i, j)| j - i >= 6).collect();
    distant.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    for &(i, j) in distant.iter().take(20) {
        println!("{}\t{}\t{:.3}", i + 1, j + 1, scores[[i, j]]);
    }
    Ok(())
}
