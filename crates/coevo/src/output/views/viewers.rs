//! The files for PyMOL and ChimeraX, and the user's structure with sites as its B-factors.
//!
//! They name residues as the known structure does, or else in the user's numbering. No id appears
//! in them, and the names of chains only quoted or checked.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::Result;
use coevo_eval::contacts::CONTACT_DISTANCE;
use coevo_io::structure::with_b_factors;
use serde_json::Value;

use super::data::{Data, Map};
use super::drawing::{Colour, Paint};
use crate::input::KnownStructure;
use crate::output::file;

/// How many pairs between chains are drawn. Within a chain it is half the length.
const BETWEEN_CHAINS: usize = 10;
/// The least probability of a predicted contact that is drawn.
const LIKELY: f32 = 0.5;
/// The colour of a pair that is no contact in the known structure.
const FAR: &str = "#e02020";

/// The name and content of each file.
pub fn files(data: &Data) -> Result<Vec<(String, Vec<u8>)>> {
    let scene = Scene::new(data);
    let mut files = vec![(file::PYMOL.to_owned(), scene.pymol()?.into())];
    if data.sites.is_some() {
        files.push((file::ATTRIBUTES.into(), scene.attributes()?.into()));
    }
    for (kind, bonds) in &scene.bonds {
        files.push((format!("{kind}.pb"), scene.pseudobonds(kind, bonds)?.into()));
    }
    if let Some(known) = data.known {
        files.push((structure_name(known).into(), annotated(known, data)?));
    }
    Ok(files)
}

fn structure_name(known: &KnownStructure) -> &'static str {
    file::STRUCTURES[usize::from(known.is_mmcif)]
}

/// The structure's file, with any site probabilities on every copy of the protein and 0 elsewhere.
fn annotated(known: &KnownStructure, data: &Data) -> Result<Vec<u8>> {
    let Some(sites) = &data.sites else { return Ok(known.file.to_vec()) };
    let mut values = HashMap::<&str, HashMap<_, f32>>::new();
    for copy in &known.copies {
        let placed = copy.residues.iter().zip(&sites.probability);
        values.insert(&copy.chain, placed.filter_map(|(&at, &p)| Some((at?, p as f32))).collect());
    }
    let value = |chain: &str, number, insertion| values.get(chain)?.get(&(number, insertion));
    Ok(with_b_factors(&known.file, |c, n, i| value(c, n, i).copied().unwrap_or(0.0))?)
}

/// A residue of the protein, as a viewer knows it.
struct Place<'a> {
    index: usize,
    /// `None` stands for any chain.
    chain: Option<&'a str>,
    /// The number, and any insertion code.
    number: String,
}

impl Place<'_> {
    /// In ChimeraX's notation, which cannot quote.
    fn specifier(&self) -> String {
        let is_plain =
            |name: &&str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric());
        match self.chain.filter(is_plain) {
            Some(chain) => format!("/{chain}:{}", self.number),
            None => format!(":{}", self.number),
        }
    }
}

/// A line between two of [`Scene::places`].
struct Bond {
    ends: [usize; 2],
    is_far: bool,
}

/// What both viewers show.
struct Scene<'a> {
    data: &'a Data<'a>,
    /// The resolved residues of every copy of the protein.
    places: Vec<Place<'a>>,
    bonds: Vec<(&'static str, Vec<Bond>)>,
}

impl<'a> Scene<'a> {
    fn new(data: &'a Data) -> Self {
        let mut places = Vec::new();
        let mut add = |place| {
            places.push(place);
            places.len() - 1
        };
        // For each copy, the place of each residue.
        let mut copies: Vec<Vec<Option<usize>>> = Vec::new();
        for copy in data.known.iter().flat_map(|known| &known.copies) {
            let place = |(index, &residue): (usize, &Option<(i32, Option<char>)>)| {
                let (number, insertion) = residue?;
                let mut number = number.to_string();
                number.extend(insertion.filter(char::is_ascii_alphabetic));
                Some(add(Place { index, chain: Some(&copy.chain), number }))
            };
            copies.push(copy.residues.iter().enumerate().map(place).collect());
        }
        if copies.is_empty() {
            let place = |(index, number): (usize, &i64)| {
                Some(add(Place { index, chain: data.chain(index), number: number.to_string() }))
            };
            copies.push(data.numbers.iter().enumerate().map(place).collect());
        }
        let bonds = data.maps().map(|map| (map.kind, bonds(data, map, &copies)));
        Self { data, places, bonds: bonds.filter(|(_, bonds)| !bonds.is_empty()).collect() }
    }

    /// `view.pml`, whose lists are Python's.
    fn pymol(&self) -> Result<String> {
        let literal =
            |text: Option<&str>| text.map_or("None".into(), |t| Value::from(t).to_string());
        let mut lists = format!("structure = {}\n", literal(self.data.known.map(structure_name)));
        lists += "# Chain, number, letter, site probability, and whether it is called a site.\nresidues = [\n";
        for Place { index, chain, number } in &self.places {
            let (chain, letter) = (literal(*chain), &self.data.sequence[*index..=*index]);
            write!(lists, "    ({chain}, \"{number}\", \"{letter}\", ")?;
            match &self.data.sites {
                Some(sites) => {
                    let (percent, called) =
                        (100.0 * sites.probability[*index], sites.called[*index]);
                    writeln!(lists, "{}, {}),", percent.round() / 100.0, u8::from(called))?;
                }
                None => lists += "None, 0),\n",
            }
        }
        lists += "]\n# Name, colour, and pairs of indices into `residues`.\npairs = [\n";
        for (kind, bonds) in &self.bonds {
            for (is_far, suffix) in [(false, ""), (true, "_far")] {
                let ends: Vec<_> =
                    bonds.iter().filter(|b| b.is_far == is_far).map(|b| b.ends).collect();
                let colour = colour(kind, is_far).replace('#', "0x");
                writeln!(lists, "    (\"{kind}{suffix}\", \"{colour}\", {ends:?}),")?;
            }
        }
        Ok(include_str!("view.pml").replace("LISTS\n", &(lists + "]\n")))
    }

    /// See <https://www.rbvi.ucsf.edu/chimerax/docs/user/formats/defattr.html>.
    fn attributes(&self) -> Result<String> {
        let mut text = "# In ChimeraX: color byattribute site_probability palette white:red\n\
                        attribute: site_probability\nrecipient: residues\n"
            .to_owned();
        for (place, sites) in self.places.iter().zip(self.data.sites.iter().cycle()) {
            writeln!(text, "\t{}\t{:.3}", place.specifier(), sites.probability[place.index])?;
        }
        Ok(text)
    }

    /// See <https://www.rbvi.ucsf.edu/chimerax/docs/user/pseudobonds.html>.
    fn pseudobonds(&self, kind: &str, bonds: &[Bond]) -> Result<String> {
        let mut text = "; radius = 0.2\n; dashes = 0\n".to_owned();
        for bond in bonds {
            let [a, b] = bond.ends.map(|end| self.places[end].specifier());
            writeln!(text, "{a}@CA {b}@CA {}", colour(kind, bond.is_far))?;
        }
        Ok(text)
    }
}

fn colour(kind: &str, is_far: bool) -> String {
    if is_far { FAR.into() } else { Paint::from(Colour::named(kind)).hex() }
}

/// The best pairs of a map. A homodimer's need a structure that has both chains.
fn bonds(data: &Data, map: &Map, copies: &[Vec<Option<usize>>]) -> Vec<Bond> {
    let count = if map.joins_chains() { BETWEEN_CHAINS } else { data.numbers.len().div_ceil(2) };
    let best = map.informative().filter(|pair| map.is_scores() || pair.2 >= LIKELY).take(count);
    let bond = |i: usize, other: usize, j: usize, is_far| {
        Some(Bond { ends: [copies[0][i]?, copies[other][j]?], is_far })
    };
    if map.kind != "homodimer" {
        let is_far = |i, j| data.distance(map, i, j).is_some_and(|d| d >= CONTACT_DISTANCE);
        return best.filter_map(|&(i, j, _)| bond(i, 0, j, is_far(i, j))).collect();
    }
    let Some((other, touching)) = data.known.and_then(|known| known.interface.as_ref()) else {
        return Vec::new();
    };
    let both_ways =
        best.flat_map(|&(i, j, _)| [[i, j], [j, i]].into_iter().take(if i == j { 1 } else { 2 }));
    both_ways.filter_map(|[i, j]| bond(i, *other, j, !touching.contains(&[i, j]))).collect()
}
