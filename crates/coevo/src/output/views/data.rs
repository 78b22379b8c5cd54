//! What the views show, and the report's script is given. Its size grows with the protein's length, not with its square.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use coevo_eval::contacts::{distance, in_contact};
use coevo_io::residues::ResidueTable;
use coevo_io::{Point, matrix};
use serde::Serialize;

use super::drawing::{Colour, Paint};
use crate::input::{self, KnownStructure};
use crate::output::summary::Summary;
use crate::output::{file, tables};

/// Pairs closer in sequence than this touch in any fold, so tables leave them out.
const NEAR: usize = 6;

/// The best pairs of one L×L result.
#[derive(Serialize)]
pub struct Map {
    pub kind: &'static str,
    /// Indices i ≤ j and the value, best first.
    pub pairs: Vec<(usize, usize, f32)>,
    /// The value that gets the full colour.
    full: f32,
    /// The power to which lesser values fade.
    contrast: f32,
}

impl Map {
    /// Reads up to `per_residue` × L pairs whose value exceeds `floor`. Residue i is paired with
    /// those from `first_partner(i)` on.
    fn read(
        kind: &'static str,
        path: &Path,
        length: usize,
        floor: f32,
        per_residue: usize,
        first_partner: impl Fn(usize) -> usize,
    ) -> Option<Self> {
        let values = input::read(path, matrix::read)
            .ok()
            .filter(|values| values.dim() == (length, length))?;
        let mut pairs = Vec::new();
        for (i, row) in values.rows().into_iter().enumerate() {
            let partners = row.into_iter().enumerate().skip(first_partner(i));
            pairs.extend(
                partners.filter(|&(_, &value)| value > floor).map(|(j, &value)| (i, j, value)),
            );
        }
        let order = |a: &(usize, usize, f32), b: &(usize, usize, f32)| {
            b.2.total_cmp(&a.2).then((a.0, a.1).cmp(&(b.0, b.1)))
        };
        if pairs.len() > per_residue * length {
            pairs.select_nth_unstable_by(per_residue * length, order);
            pairs.truncate(per_residue * length);
        }
        pairs.sort_unstable_by(order);
        pairs.iter_mut().for_each(|pair| pair.2 = (pair.2 * 1e3).round() / 1e3);
        Some(Self { kind, pairs, full: 1.0, contrast: 1.0 })
    }

    /// The pairs that say something about the fold, best first.
    pub fn informative(&self) -> impl Iterator<Item = &(usize, usize, f32)> {
        self.pairs.iter().filter(|(i, j, _)| self.joins_chains() || j - i >= NEAR)
    }

    /// Whether the residues of each pair are in different chains.
    pub fn joins_chains(&self) -> bool {
        matches!(self.kind, "homodimer" | "interchain")
    }

    /// Whether the values are coupling scores, and not probabilities.
    pub fn is_scores(&self) -> bool {
        matches!(self.kind, "couplings" | "interchain")
    }

    /// How strongly a value is coloured, from 0 to 1.
    pub fn strength(&self, value: f32) -> f32 {
        (value / self.full).min(1.0).powf(self.contrast)
    }

    /// Scores have no natural scale, so the best `count` of them get the full colour.
    fn scaled_to_best(self, count: usize) -> Self {
        let full = self.informative().take(count).last().map_or(1.0, |pair| pair.2.max(1e-3));
        Self { full, contrast: 1.5, ..self }
    }
}

/// The columns of `sites.tsv` that become tracks.
#[derive(Serialize)]
pub struct Sites {
    pub probability: Vec<f64>,
    pub called: Vec<bool>,
    pub secondary: Option<String>,
    pub rsa: Option<Vec<f64>>,
}

impl Sites {
    fn read(path: &Path, length: usize) -> Option<Self> {
        let residues = input::read(path, ResidueTable::read).ok()?;
        let rows = residues.proteins().next().filter(|rows| rows.protein.len() == length)?;
        let column = |names: &[&str]| residues.table.find(names);
        Some(Self {
            probability: rows.numbers(column(&["probability"])?).ok()?,
            called: rows.flags(column(&["site"])?).ok()?,
            secondary: column(&["ss3", "ss8"])
                .map(|states| rows.rows().map(|row| row.text(states)).collect()),
            rsa: column(&["rsa"]).and_then(|rsa| rows.numbers(rsa).ok()),
        })
    }
}

/// Everything that is shown.
#[derive(Serialize)]
pub struct Data<'a> {
    pub sequence: &'a str,
    /// The user's number for each residue.
    pub numbers: Vec<i64>,
    /// The name and first index of each chain of a paired alignment.
    pub chains: Vec<(String, usize)>,
    pub couplings: Option<Map>,
    /// Those that join two chains, which are far weaker and would not show among the rest.
    pub interchain: Option<Map>,
    pub contacts: Option<Map>,
    pub homodimer: Option<Map>,
    /// The structure's contacts.
    truth: Option<Vec<(usize, usize)>>,
    /// Those between the copy of the protein and its partner, with i ≤ j.
    interface: Option<Vec<(usize, usize)>>,
    structure: Option<&'a [Option<Point>]>,
    #[serde(skip)]
    pub known: Option<&'a KnownStructure>,
    colours: BTreeMap<&'static str, String>,
    pub sites: Option<Sites>,
    pub threshold: Option<f32>,
    pub depth: Option<&'a [Option<f32>]>,
}

impl<'a> Data<'a> {
    /// Reads the files that `locate` finds. One that was damaged since it was written is left out.
    pub fn gather(
        summary: &'a Summary,
        locate: impl Fn(&str) -> Option<PathBuf>,
        known: Option<&'a KnownStructure>,
    ) -> Self {
        let structure = known.map(|known| &known.cb[..]);
        let length = summary.length;
        let fit = summary.couplings.as_ref();
        let chain_lengths = fit.map_or(&[][..], |fit| &fit.chain_lengths);
        let places = tables::numbering(&summary.protein(), chain_lengths);
        let start =
            |chain| (tables::chain_name(chain), places.partition_point(|place| place.0 < chain));
        let map = |kind, name, floor, per_residue, first_partner: &dyn Fn(usize) -> usize| {
            Map::read(kind, &locate(name)?, length, floor, per_residue, first_partner)
        };
        let next_chain = |i: usize| start(places[i].0 + 1).1;
        let interchain = || map("interchain", file::COUPLINGS, 0.0, 1, &next_chain);
        let pairs = (0..length).flat_map(|i| (i + 1..length).map(move |j| (i, j)));
        Self {
            sequence: &summary.sequence,
            numbers: places.iter().map(|&(_, number)| number).collect(),
            chains: (0..chain_lengths.len()).map(start).collect(),
            couplings: map("couplings", file::COUPLINGS, 0.0, 4, &|i| i + 1)
                .map(|map| map.scaled_to_best(length / 5 + 1)),
            interchain: (chain_lengths.len() > 1)
                .then(interchain)
                .flatten()
                .map(|map| map.scaled_to_best(5)),
            contacts: map("contacts", file::CONTACTS, 0.02, 20, &|i| i + 1),
            homodimer: map("homodimer", file::HOMODIMER, 0.02, 20, &|i| i),
            truth: structure
                .map(|cb| pairs.filter(|&(i, j)| in_contact(cb, i, j) == Some(true)).collect()),
            interface: known.and_then(|known| known.interface.as_ref()).map(|(_, pairs)| {
                let unordered = pairs.iter().map(|&[i, j]| (i.min(j), i.max(j)));
                unordered.collect::<BTreeSet<_>>().into_iter().collect()
            }),
            structure,
            known,
            colours: Colour::ALL.map(|(colour, name, _)| (name, Paint::from(colour).hex())).into(),
            sites: locate(file::SITES).and_then(|path| Sites::read(&path, length)),
            threshold: summary.sites.as_ref().map(|calls| calls.threshold),
            depth: fit.map(|fit| &fit.depth[..]),
        }
    }

    pub fn maps(&self) -> impl Iterator<Item = &Map> {
        [&self.contacts, &self.interchain, &self.couplings, &self.homodimer].into_iter().flatten()
    }

    pub fn is_empty(&self) -> bool {
        self.maps().next().is_none() && self.sites.is_none()
    }

    /// The structure's contacts that `map` is judged by, sorted.
    pub fn truth_for(&self, map: &Map) -> Option<&[(usize, usize)]> {
        if map.kind == "homodimer" { self.interface.as_deref() } else { self.truth.as_deref() }
    }

    /// The chain of a residue in a paired alignment.
    pub fn chain(&self, index: usize) -> Option<&str> {
        self.chains.iter().rfind(|(_, start)| *start <= index).map(|(name, _)| name.as_str())
    }

    /// A residue as a biologist writes it: `K12`, or `B:K12` in a complex.
    pub fn label(&self, index: usize) -> String {
        let prefix = self.chain(index).map_or(String::new(), |name| format!("{name}:"));
        format!("{prefix}{}{}", &self.sequence[index..=index], self.numbers[index])
    }

    /// The residues that are called sites.
    pub fn called(&self) -> impl Iterator<Item = String> {
        let calls = self.sites.iter().flat_map(|sites| sites.called.iter().enumerate());
        calls.filter(|&(_, &called)| called).map(|(index, _)| self.label(index))
    }

    /// The distance in the structure that a pair of `map` is judged by.
    pub fn distance(&self, map: &Map, i: usize, j: usize) -> Option<f32> {
        let cb = self.structure.filter(|_| !map.joins_chains())?;
        Some(distance(cb[i]?, cb[j]?))
    }
}
