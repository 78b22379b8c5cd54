//! Sets of chains with known structure: JSON Lines, one chain a line.

use serde::{Deserialize, Serialize};

use crate::error::quote;
use crate::{Point, Protein, Result, Source};

/// One chain of a training or test set. Every per-residue field is as long as `seq`.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Chain {
    /// The chain's name.
    pub id: String,
    /// The residues, in upper case.
    pub seq: String,
    /// The collection that the chain comes from.
    #[serde(default)]
    pub src: String,
    /// Cβ of each residue (Cα for glycine), or `None` where it is unresolved.
    #[serde(default)]
    pub cb: Vec<Option<Point>>,
    /// Whether `seq` is the deposited sequence, and not just the observed residues.
    #[serde(default)]
    pub full_seq: bool,
    /// Secondary structure: `HGIEBTS`, `C` for coil and `?` for unknown.
    pub ss8: Option<String>,
    /// Relative accessibility in the isolated chain, at most 1.
    pub rsa: Option<Vec<Option<f32>>>,
    /// The chain's cluster at 30% identity.
    pub cluster: Option<String>,
    /// CASP's number for the first residue.
    pub first_resnum: Option<i64>,
    /// Whether this is a free-modelling CASP target.
    pub hard: Option<bool>,
    /// Whether this is one of the 15 CASP14 domains that SPOT-Contact-LM was scored on.
    pub spot15: Option<bool>,
    /// Cβ of the partner in a homodimer, in the same frame.
    pub cb2: Option<Vec<Option<Point>>>,
    /// Residues of this chain and of the partner, from 0, with any heavy atoms within 8 Å.
    pub inter_heavy8: Option<Vec<[usize; 2]>>,
    /// How the dimer was found: `author` or `inferred`.
    pub assembly: Option<String>,
    /// Whether the dimer is in DeepHomo's test list.
    pub deephomo: Option<bool>,
    /// The area that the dimer buries, in Å² a chain.
    #[serde(rename = "interface_A2")]
    pub interface_area: Option<f32>,
    /// The date of deposition.
    pub deposited: Option<String>,
    /// The date of release.
    pub released: Option<String>,
    /// The rows in the chain's alignment.
    pub msa_depth: Option<usize>,
    /// The rows of that alignment before it was thinned.
    pub msa_depth_upstream: Option<usize>,
    /// Another method's L×L contact probabilities, in files of published predictions.
    pub prob: Option<Vec<Vec<f32>>>,
}

impl Chain {
    /// The chain's name, sequence and numbering.
    pub fn protein(&self) -> Protein {
        let protein = Protein::new(&self.id, &self.seq);
        Protein { first_number: self.first_resnum.unwrap_or(protein.first_number), ..protein }
    }

    /// What is inconsistent in the chain, if anything.
    fn fault(&self) -> Option<String> {
        let length = self.seq.len();
        if length == 0 || !self.seq.bytes().all(|letter| letter.is_ascii_uppercase()) {
            return Some("`seq` must be upper-case letters".into());
        }
        if self.first_resnum.is_some_and(|number| i32::try_from(number).is_err()) {
            return Some("`first_resnum` is out of range".into());
        }
        let fields = [
            ("cb", (!self.cb.is_empty()).then_some(self.cb.len())),
            ("cb2", self.cb2.as_ref().map(Vec::len)),
            ("ss8", self.ss8.as_ref().map(String::len)),
            ("rsa", self.rsa.as_ref().map(Vec::len)),
            ("prob", self.prob.as_ref().map(Vec::len)),
        ];
        let rows = self.prob.iter().flatten().map(|row| ("prob", Some(row.len())));
        let mut sizes = fields.into_iter().chain(rows);
        if let Some((name, Some(size))) = sizes.find(|(_, size)| size.is_some_and(|s| s != length))
        {
            return Some(format!("`{name}` has {size} entries for {length} residues"));
        }
        let outside = self.inter_heavy8.iter().flatten().flatten().find(|&&index| index >= length);
        outside.map(|index| format!("`inter_heavy8` names residue {index} of {length}"))
    }
}

/// Reads chains one at a time. A bad line gives an error, and the lines after it still follow.
pub fn read(source: Source) -> impl Iterator<Item = Result<Chain>> + Send {
    let mut open = Some(source);
    std::iter::from_fn(move || {
        let source = open.as_mut()?;
        match source.advance_to_text() {
            Ok(found) => found.then(|| parse_line(source)),
            Err(error) => {
                open = None;
                Some(Err(error))
            }
        }
    })
}

fn parse_line(source: &Source) -> Result<Chain> {
    let chain: Chain = serde_json::from_slice(source.line()).map_err(|error| {
        let message = error.to_string().replace("at line 1 column", "at column");
        source.error(format!("not a chain: {message}"))
    })?;
    match chain.fault() {
        Some(fault) => Err(source.error(format!("chain {}: {fault}", quote(&chain.id)))),
        None => Ok(chain),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::of;

    #[test]
    fn chains_are_read_and_checked() {
        let lines = r#"{"id":"a","seq":"MK","first_resnum":43,"cb":[null,[1,2,3.5]]}

                       {"id":"b","seq":"MK","cb":[null]}"#;
        let chains: Vec<_> = read(of(lines)).collect();
        let first = chains[0].as_ref().unwrap();
        assert_eq!((first.protein().number(1), first.cb[1]), (44, Some([1.0, 2.0, 3.5])));
        let error = chains[1].as_ref().unwrap_err().to_string();
        assert_eq!(error, "line 3: chain `b`: `cb` has 1 entries for 2 residues");
    }
}
