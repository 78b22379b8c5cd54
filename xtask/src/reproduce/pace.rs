//! How long a run will take.

use super::lab::{Budget, Lab};

/// Rough times in seconds, for two cores with AVX-512.
pub struct Pace<'a> {
    /// The run.
    pub lab: &'a Lab,
    /// The language model.
    pub model: &'a str,
    /// The tables that the run makes.
    pub tables: &'a [&'a str],
}

impl Pace<'_> {
    /// To read so many residues with the language model, and predict their sites.
    pub fn read(&self, residues: f64) -> f64 {
        residues / if self.model == "35m" { 6000.0 } else { 750.0 }
    }

    /// To predict their contacts.
    pub fn maps(&self, residues: f64) -> f64 {
        self.read(residues) + residues / 1500.0
    }

    /// To train the contact network on a set of so many chains.
    pub fn contacts(&self, budget: Budget, chains: usize) -> f64 {
        budget.of(chains) * budget.epochs * 1.6 / 25.0
    }

    /// To train the site network on a set of so many proteins.
    pub fn sites(&self, budget: Budget, proteins: usize) -> f64 {
        budget.of(proteins) * budget.epochs / 80.0
    }

    /// To retrain the networks that the run evaluates.
    pub fn retraining(&self) -> f64 {
        let budget = self.lab.budget(Budget { limit: None, epochs: 3.0 });
        let maps = |chains| self.read(155.0 * budget.of(chains)) + self.contacts(budget, chains);
        let sites = self.read(400.0 * budget.of(6300)) + self.sites(budget, 6300);
        let each = [("contacts", maps(4300)), ("homodimer", maps(300)), ("sites", sites)];
        each.iter().filter(|(network, _)| self.lab.retrains(network)).map(|(_, time)| time).sum()
    }

    /// So long, unless the run makes a table whose predictions serve.
    pub fn without(&self, table: &str, seconds: f64) -> f64 {
        if self.tables.contains(&table) { 0.0 } else { seconds }
    }

    /// So long if `--train` was given, and else no time.
    pub fn if_training(&self, seconds: f64) -> f64 {
        if self.lab.args.train { seconds } else { 0.0 }
    }
}
