//! The alignments that are timed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

/// Cases that are chosen and averaged together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Group {
    /// The three alignments that come with reference outputs.
    Cases,
    /// Ordinary deep families.
    Families,
    /// A wide, shallow alignment and a narrow, deep one.
    Shapes,
    /// Sizes that the peers cannot reach, or not within hours.
    Limits,
}

enum Origin {
    /// A file in `dca/cases`.
    Case(&'static str),
    /// The file in `contacts/msa` that the case is named after.
    Family,
    /// So many columns and rows, made from the [`DONORS`].
    Made(usize, usize),
}

pub struct Case {
    pub name: &'static str,
    pub group: Group,
    origin: Origin,
}

const ALL: [Case; 12] = [
    Case { name: "small", group: Group::Cases, origin: Origin::Case("small_1atzA") },
    Case { name: "medium", group: Group::Cases, origin: Origin::Case("medium_DHFR") },
    Case { name: "large", group: Group::Cases, origin: Origin::Case("large_BLAT") },
    Case { name: "PF00076_2X1B_A", group: Group::Families, origin: Origin::Family },
    Case { name: "tr_1h75_1_A", group: Group::Families, origin: Origin::Family },
    Case { name: "PF00072_1MVO_A", group: Group::Families, origin: Origin::Family },
    Case { name: "tr_4bmw_1_A", group: Group::Families, origin: Origin::Family },
    Case { name: "tr_2nr4_1_B", group: Group::Families, origin: Origin::Family },
    Case { name: "wide", group: Group::Shapes, origin: Origin::Made(700, 300) },
    Case { name: "narrow", group: Group::Shapes, origin: Origin::Made(60, 100_000) },
    Case { name: "long", group: Group::Limits, origin: Origin::Made(2000, 5000) },
    Case { name: "deep", group: Group::Limits, origin: Origin::Made(200, 500_000) },
];

/// Families of 5,000 rows, which side by side have over 2,000 columns.
const DONORS: [&str; 9] = [
    "PF00072_1MVO_A",
    "tr_1o7a_1_B",
    "tr_1kon_1_A",
    "tr_3js6_1_A",
    "tr_3ly8_1_A",
    "tr_4rw0_1_A",
    "tr_5us1_1_B",
    "tr_4bmw_1_A",
    "tr_2zc3_1_C",
];

/// The cases of a group, or one case.
pub fn named(name: &str) -> Result<Vec<&'static Case>> {
    let is_meant =
        |case: &&Case| case.name == name || format!("{:?}", case.group).to_lowercase() == name;
    let cases: Vec<_> = ALL.iter().filter(is_meant).collect();
    ensure!(
        !cases.is_empty(),
        "no case is called {name}; they are {:?}",
        ALL.map(|case| case.name)
    );
    Ok(cases)
}

impl Case {
    pub fn rows(&self, data: &Path) -> Result<Vec<String>> {
        let family = |name| unzip(&data.join(format!("contacts/msa/{name}.aln.gz")));
        match self.origin {
            Origin::Case(file) => unzip(&data.join(format!("dca/cases/{file}.aln.gz"))),
            Origin::Family => family(self.name),
            Origin::Made(columns, rows) => {
                let donors: Vec<_> = DONORS.into_iter().map(family).collect::<Result<_>>()?;
                let join = |row: usize| donors.iter().flat_map(move |rows| rows[row].bytes());
                let real: Vec<_> = (0..5000).map(|row| join(row).take(columns).collect()).collect();
                Ok((0..rows).map(|row| descendant(&real, row)).collect())
            }
        }
    }
}

/// A real row while they last, and then one with a third of its cells taken from other rows.
fn descendant(real: &[Vec<u8>], row: usize) -> String {
    let cell = |column: usize| {
        let mut hasher = DefaultHasher::new();
        (row, column).hash(&mut hasher);
        let random = hasher.finish() as usize;
        let donor = if row >= real.len() && random.is_multiple_of(3) { random / 3 } else { row };
        char::from(real[donor % real.len()][column])
    };
    (0..real[0].len()).map(cell).collect()
}

fn unzip(path: &Path) -> Result<Vec<String>> {
    let output = Command::new("gzip").arg("-dc").arg(path).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.lines().map(String::from).collect())
}
