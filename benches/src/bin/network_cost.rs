//! Prints the median seconds of a prediction for a FASTA file, for `cargo xtask bench`: of ESM-2
//! alone, with the contact network, and with the site network.
//!
//! `network_cost MODEL FASTA RUNS`

use std::sync::Arc;

use anyhow::{Result, bail};
use coevo::language_model::LanguageModel;
use coevo_benches::{median, median_seconds};
use coevo_models::sites::Supplied;
use coevo_models::{Model, Predictor, Query};
use coevo_nn::{Cpu, Precision};

fn main() -> Result<()> {
    let words: Vec<_> = std::env::args().collect();
    let [_, model, fasta, runs] = &words[..] else { bail!("expected MODEL FASTA RUNS") };
    let backend = Cpu::new(Precision::default());
    let esm = model.parse::<LanguageModel>()?.load(&backend, false, &(Arc::new(|_| {}) as _))?;
    let mut predictor = Predictor {
        backend,
        esm,
        contacts: None,
        edges: false,
        homodimer: None,
        sites: None,
        attention: false,
        embedding: false,
        contact_head: false,
    };
    let proteins = coevo::input::proteins(fasta.as_ref())?.collect::<Result<Vec<_>>>()?;
    let supplied = &Supplied::default();
    let queries: Vec<_> = proteins
        .iter()
        .map(|protein| Query { sequence: protein.residues(), evidence: None, supplied })
        .collect();

    // The three take turns, so that a machine whose speed drifts slows them alike.
    let mut times = [vec![], vec![], vec![]];
    for turn in (0..times.len()).cycle().take(times.len() * runs.parse::<usize>()?) {
        let (backend, identity) = (&predictor.backend, predictor.esm.identity());
        predictor.contacts = Model::shipped(backend, identity).filter(|_| turn == 1);
        predictor.sites = Model::shipped(backend, identity).filter(|_| turn == 2);
        times[turn].push(median_seconds(1, || predictor.predict(&queries).expect("they fit")));
    }
    let [alone, contacts, sites] = times.map(median);
    println!("{alone} {contacts} {sites}");
    Ok(())
}
