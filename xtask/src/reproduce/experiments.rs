//! The tables of the report, and how `--only` names them.

mod ablation;
mod alignments;
mod attention;
mod contacts;
mod cost;
mod couplings;
mod dca;
mod distances;
mod homodimers;
mod protocol;
mod residues;
mod retrained;
mod sites;
mod statistics;

use std::str::FromStr;

use super::lab::Lab;
use super::pace::Pace;
use super::report::Report;

/// One section of the report.
pub struct Experiment {
    /// Its name in `--only`.
    pub name: &'static str,
    /// Its heading.
    pub title: &'static str,
    /// The parts that `--only` can choose.
    pub parts: &'static [&'static str],
    /// The networks whose shipped weights it evaluates, and which `--train` therefore retrains.
    pub networks: &'static [&'static str],
    /// About how long some parts take, without that retraining.
    pub seconds: fn(&Pace, &[&str]) -> f64,
    /// Adds some parts to the report.
    pub run: fn(&Lab, &[&str], &mut Report),
}

impl Experiment {
    /// Those of its networks that some parts need. A part may be named after its network.
    pub fn networks_of(&self, parts: &[&str]) -> impl Iterator<Item = &'static str> {
        let is_needed = |name: &&str| parts.contains(name) || !self.parts.contains(name);
        self.networks.iter().copied().filter(is_needed)
    }
}

const ALL: [&Experiment; 18] = [
    &contacts::PRECISION,
    &contacts::ESM_HEAD,
    &distances::CALIBRATION,
    &distances::ERROR,
    &alignments::CONTACTS,
    &homodimers::PRECISION,
    &ablation::CONTACTS,
    &statistics::SETS,
    &sites::ACCURACY,
    &residues::STRUCTURE,
    &alignments::SITES,
    &attention::ANALYSIS,
    &protocol::PAPER_PROTOCOL,
    &couplings::ABLATION,
    &dca::METHODS,
    &cost::PARAMETERS,
    &cost::TIME,
    &retrained::RECIPE,
];

/// A table, or one part of it.
#[derive(Clone)]
pub struct Choice(&'static str, Option<&'static str>);

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let choices = ALL.iter().flat_map(|table| {
            let parts = table.parts.iter().copied().map(Some);
            parts.chain([None]).map(|part| Self(table.name, part))
        });
        let wanted = text.split_once(':').map_or((text, None), |(table, part)| (table, Some(part)));
        let mut found = choices.filter(|choice| (choice.0, choice.1) == wanted);
        found.next().ok_or_else(|| format!("there is no such table or part\n\n{}", list()))
    }
}

/// Every table with its parts, for the help.
pub fn list() -> String {
    let line = |table: &&Experiment| format!("\n  {:15}{}", table.name, table.parts.join(" "));
    "Tables, and their parts:".to_owned() + &String::from_iter(ALL.iter().map(line))
}

/// The tables and parts that were chosen, in the report's order. No choice stands for all.
pub fn chosen(only: &[Choice]) -> Vec<(&'static Experiment, Vec<&'static str>)> {
    let choose = |table: &'static Experiment| {
        let named = Vec::from_iter(only.iter().filter(|c| c.0 == table.name).map(|c| c.1));
        let is_whole = only.is_empty() || named.contains(&None);
        let parts = table.parts.iter().filter(|part| is_whole || named.contains(&Some(part)));
        (is_whole || !named.is_empty()).then(|| (table, parts.copied().collect()))
    };
    ALL.into_iter().filter_map(choose).collect()
}

/// The first field of each entry of a list, as the `parts` of an experiment.
macro_rules! parts {
    ($list:ident) => {
        &{
            let (mut names, mut at) = ([""; $list.len()], 0);
            while at < names.len() {
                names[at] = $list[at].part;
                at += 1;
            }
            names
        }
    };
}
use parts;
