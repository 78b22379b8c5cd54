//! Prints the median seconds of ESM-2's forward passes over a FASTA file, for `cargo xtask bench`.
//!
//! `esm_forward MODEL FASTA auto|bf16|f32 RUNS`

use std::sync::Arc;

use anyhow::{Result, bail};
use coevo::language_model::LanguageModel;
use coevo_benches::{median_seconds, precision};
use coevo_models::esm::Maps;
use coevo_nn::Cpu;

fn main() -> Result<()> {
    let words: Vec<_> = std::env::args().collect();
    let [_, model, fasta, name, runs] = &words[..] else {
        bail!("expected MODEL FASTA auto|bf16|f32 RUNS")
    };
    let cpu = Cpu::new(precision(name));
    let esm = model.parse::<LanguageModel>()?.load(&cpu, false, &(Arc::new(|_| {}) as _))?;
    let proteins = coevo::input::proteins(fasta.as_ref())?.collect::<Result<Vec<_>>>()?;
    let sequences: Vec<_> = proteins.iter().map(|protein| protein.residues()).collect();
    println!("{}", median_seconds(runs.parse()?, || esm.run(&cpu, &sequences, Maps::None)));
    Ok(())
}
