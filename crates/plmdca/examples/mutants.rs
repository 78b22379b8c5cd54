//! Fits on a pool of two threads, shows progress, gives up after a minute, and prints the most
//! harmful substitution at each position of the first row.
//!
//!     cargo run --release -p plmdca --example mutants -- family.aln

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use plmdca::{Alignment, Alphabet, Gaps, Plm, Progress};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let text = std::fs::read_to_string(std::env::args().nth(1).ok_or("name an alignment")?)?;
    let alignment = Alignment::from_rows(Alphabet::protein(), text.lines())?;
    let wild_type = text.lines().next().unwrap_or_default();

    let deadline = Instant::now() + Duration::from_secs(60);
    let watch = |progress| {
        if let Progress::Iteration(iteration) = progress {
            eprintln!("{:>3} {:.1}", iteration.number, iteration.objective);
        }
        if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build()?;
    let model = pool.install(|| Plm::new().gaps(Gaps::Ignore).fit_with(&alignment, watch))?.model;

    let effects = model.single_mutants(wild_type.as_bytes())?;
    for (site, (letter, effects)) in wild_type.chars().zip(effects.outer_iter()).enumerate() {
        let substitutions = model.states().chars().zip(effects);
        if let Some((new, effect)) = substitutions.min_by(|a, b| a.1.total_cmp(b.1)) {
            println!("{letter}{}{new}\t{effect:.2}", site + 1);
        }
    }
    Ok(())
}
