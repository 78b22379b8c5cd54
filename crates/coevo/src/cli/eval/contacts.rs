//! `coevo eval contacts`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use coevo::input::{self, Companions};
use coevo::output::file;
use coevo_eval::contacts::{Range, TopPairs, resolved};
use coevo_io::alignment::Query;
use coevo_io::{Kind, Protein, Source, Structure, chains};
use ndarray::Array2;
use serde_json::{Value, json};

use super::catalogue::{self, Coverage, Key, Listed};
use super::maps::{Map, Scores};
use super::truth::Case;
use super::{Common, print};
use crate::cli::progress::Console;

/// Precision of predicted contacts
///
/// PREDICTIONS may also be a .npy matrix, a CCMpred matrix, a CASP RR file, plmc's couplings, a
/// couplings.tsv, or a folder of such files named <id>.*. TRUTH is a PDB or mmCIF file, a folder of
/// them named <id>.*, or a set of chains in JSON Lines.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  coevo eval contacts results test_set.jsonl.gz
  coevo eval contacts results/DHFR 1rx2.cif --scores couplings
  coevo eval contacts ccmpred.mat 1rx2.pdb --sequence family.aln")]
pub struct Args {
    #[command(flatten)]
    common: Common,
    /// Which prediction to score [default: contacts, or couplings if there are none]
    #[arg(long, value_name = "KIND")]
    scores: Option<Predicted>,
    /// The sequence or alignment that a matrix or list of pairs was made from
    #[arg(long, value_name = "FILE")]
    sequence: Option<PathBuf>,
    /// Look only at these chains of the structure
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    chain: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Predicted {
    Contacts,
    Couplings,
    Homodimer,
}

/// How many of the best pairs are judged.
#[derive(Clone, Copy)]
enum Top {
    Count(usize),
    LOver(usize),
}

const WITHIN_CHAIN: &[(&str, Top)] = &[
    ("L/10", Top::LOver(10)),
    ("L/5", Top::LOver(5)),
    ("L/2", Top::LOver(2)),
    ("L", Top::LOver(1)),
];
const BETWEEN_CHAINS: &[(&str, Top)] = &[
    ("1", Top::Count(1)),
    ("10", Top::Count(10)),
    ("L/10", Top::LOver(10)),
    ("L/5", Top::LOver(5)),
    ("L", Top::LOver(1)),
];

/// One protein's prediction. Those in our folders are read only when their turn comes.
struct Entry {
    id: String,
    listed: Listed,
    map: Option<Map>,
}

impl Entry {
    fn key(&self) -> Key<'_> {
        (&self.id, self.listed.protein.as_ref().map(|protein| protein.sequence.as_str()))
    }

    fn load(&self) -> Result<Map> {
        let map = self.map.clone().map_or_else(|| input::read(&self.listed.path, Map::read), Ok)?;
        Ok(Map { protein: self.listed.protein.clone().or(map.protein), ..map })
    }
}

pub fn run(args: &Args, console: &Console) -> Result<()> {
    let common = &args.common;
    let names: &[_] = match args.scores {
        None => &[file::CONTACTS, file::COUPLINGS],
        Some(Predicted::Contacts) => &[file::CONTACTS],
        Some(Predicted::Couplings) => &[file::COUPLINGS],
        Some(Predicted::Homodimer) => &[file::HOMODIMER],
    };
    let listing = catalogue::list(&common.predictions, names)?;
    let homodimer =
        args.scores == Some(Predicted::Homodimer) || common.predictions.ends_with(file::HOMODIMER);
    let mut entries = Vec::new();
    for listed in listing.files {
        entries.extend(entries_of(listed, listing.is_single)?);
    }
    if let Some(path) = &args.sequence {
        let [entry] = &mut entries[..] else { bail!("--sequence goes with a single prediction") };
        entry.listed.protein = Some(stated_sequence(path, &entry.load()?.scores)?);
    }

    let mut evaluation =
        Evaluation { args, homodimer, bar: console.bar("eval", None), proteins: Vec::new() };
    let coverage = match (!common.truth.is_dir()).then(|| input::open(&common.truth)).transpose()? {
        Some(source) if source.kind() == Kind::Chains => {
            evaluation.against_set(&entries, listing.is_single, source)?
        }
        source => evaluation.against_structures(&entries, source)?,
    };
    let scored = listing.name.map_or_else(|| input::name(&common.predictions), String::from);
    evaluation.print(&scored, &coverage)
}

/// The predictions in a file: one, unless it is a set of chains with a `prob` each.
fn entries_of(mut listed: Listed, is_single: bool) -> Result<Vec<Entry>> {
    let mut id = listed
        .protein
        .as_ref()
        .map_or_else(|| input::stem(&listed.path), |protein| protein.id.clone());
    if !is_single {
        return Ok(vec![Entry { id, listed, map: None }]);
    }
    let (source, name) = (input::open(&listed.path)?, input::name(&listed.path));
    if source.kind() != Kind::Chains {
        let map = Map::read(source).context(name)?;
        listed.protein = listed.protein.or_else(|| map.protein.clone());
        if let Some(protein) = listed.protein.as_ref().filter(|protein| !protein.id.is_empty()) {
            id.clone_from(&protein.id);
        }
        return Ok(vec![Entry { id, listed, map: Some(map) }]);
    }
    let entry = |chain: coevo_io::Result<chains::Chain>| {
        let chain = chain?;
        let rows = chain.prob.as_ref().with_context(|| format!("{} has no `prob`", chain.id))?;
        let scores =
            Scores::Matrix(Array2::from_shape_vec((rows.len(), rows.len()), rows.concat())?);
        let listed = Listed { path: listed.path.clone(), protein: Some(chain.protein()) };
        Ok(Entry { id: chain.id, listed, map: Some(Map { scores, protein: None }) })
    };
    chains::read(source).map(entry).collect::<Result<_>>().context(name)
}

/// The protein of `--sequence`. A matrix from an alignment may lack its lower-case residues.
fn stated_sequence(path: &Path, scores: &Scores) -> Result<Protein> {
    let alignment = match input::alignment(path, Query::First) {
        Ok(alignment) => alignment,
        // A pasted sequence is no alignment, but will do.
        Err(error) => {
            return input::proteins(path).ok().and_then(|mut all| all.next()?.ok()).ok_or(error);
        }
    };
    let mut protein = alignment.query;
    if matches!(scores, Scores::Matrix(matrix) if matrix.nrows() == alignment.columns.len()) {
        protein.sequence =
            alignment.columns.iter().map(|&index| char::from(protein.residues()[index])).collect();
    }
    Ok(protein)
}

struct Evaluation<'a> {
    args: &'a Args,
    homodimer: bool,
    bar: indicatif::ProgressBar,
    /// Each protein's figures, as `--json` prints them.
    proteins: Vec<Value>,
}

impl Evaluation<'_> {
    fn against_set(
        &mut self,
        entries: &[Entry],
        is_single: bool,
        source: Source,
    ) -> Result<Coverage> {
        let common = &self.args.common;
        let set: Vec<_> = chains::read(source)
            .collect::<Result<_, _>>()
            .with_context(|| input::name(&common.truth))?;
        let known: Vec<Key> =
            set.iter().map(|chain| (chain.id.as_str(), Some(chain.seq.as_str()))).collect();
        let predicted: Vec<_> = entries.iter().map(Entry::key).collect();
        let (pairs, coverage) = catalogue::join(&known, &predicted, is_single, common)?;
        for (chain, entry) in pairs.into_iter().map(|(chain, entry)| (&set[chain], &entries[entry]))
        {
            let case = Case::in_set(&entry.load()?, chain, self.homodimer);
            self.score(&case.with_context(|| input::name(&entry.listed.path))?);
        }
        Ok(coverage)
    }

    /// Scores against one structure, or without a `source` against a folder of them.
    fn against_structures(
        &mut self,
        entries: &[Entry],
        source: Option<Source>,
    ) -> Result<Coverage> {
        let Args { common, chain, .. } = self.args;
        let read = |source| {
            Structure::read(source)
                .and_then(|mut structure| structure.retain(chain).map(|()| structure))
        };
        let mut structure =
            source.map(read).transpose().with_context(|| input::name(&common.truth))?;
        let folder =
            structure.is_none().then(|| Companions::structures(&common.truth)).transpose()?;
        let mut coverage = Coverage::default();
        for entry in entries {
            if let Some(folder) = &folder {
                let path = folder.find(&Protein::new(&entry.id, ""))?;
                structure = path.map(|path| input::read(&path, read)).transpose()?;
            }
            let name = || input::name(&entry.listed.path);
            let case = match &structure {
                Some(structure) => {
                    Case::in_structure(&entry.id, &entry.load()?, structure, self.homodimer)
                        .with_context(name)?
                }
                None => None,
            };
            let is_mismatch = case.is_none() && folder.is_some() && structure.is_some();
            ensure!(
                !is_mismatch,
                "{}: no chain of the structure of {} has its sequence",
                name(),
                entry.id
            );
            match case {
                Some(case) => self.score(&case),
                None => coverage.without_truth.push(entry.id.clone()),
            }
        }
        let (predictions, truth) = (input::name(&common.predictions), input::name(&common.truth));
        ensure!(
            !self.proteins.is_empty(),
            "no chain in {truth} has the sequence of a prediction in {predictions}"
        );
        Ok(coverage)
    }

    /// The rows and the columns of the table.
    fn layout(&self) -> (Vec<&'static str>, &'static [(&'static str, Top)]) {
        if self.homodimer {
            (vec!["interchain"], BETWEEN_CHAINS)
        } else {
            (Range::ALL.map(Range::name).to_vec(), WITHIN_CHAIN)
        }
    }

    fn score(&mut self, case: &Case) {
        let (scores, cb) = (case.scores.view(), &case.cb[..]);
        let rankings = match &case.partner {
            Some(partner) => {
                vec![TopPairs::between_chains(scores, [cb, &partner.cb], &partner.touching)]
            }
            None => Range::ALL.map(|range| TopPairs::within_chain(scores, cb, range)).to_vec(),
        };
        let mut figures = json!({ "id": case.id, "length": cb.len(), "resolved": resolved(cb) });
        if !case.chains.is_empty() {
            figures["chains"] = json!(case.chains);
        }
        let (rows, columns) = self.layout();
        for (row, ranking) in rows.into_iter().zip(rankings) {
            for &(column, top) in columns {
                figures["precision"][row][column] = json!(match top {
                    Top::Count(count) => ranking.precision(count),
                    Top::LOver(k) => ranking.precision_at_l_over(k),
                });
            }
        }
        self.proteins.push(figures);
        self.bar.inc(1);
    }

    fn print(self, scored: &str, coverage: &Coverage) -> Result<()> {
        self.bar.finish_and_clear();
        let (rows, columns) = self.layout();
        let header = ["range".into(), "proteins".into()].into_iter();
        let mut table: Vec<Vec<String>> =
            vec![header.chain(columns.iter().map(|(name, _)| format!("top {name}"))).collect()];
        let mut precision = json!({});
        for row in rows {
            let values = |column: &str| -> Vec<f64> {
                self.proteins
                    .iter()
                    .filter_map(|protein| protein["precision"][row][column].as_f64())
                    .collect()
            };
            let mut cells = vec![row.to_owned(), values("L").len().to_string()];
            for &(column, _) in columns {
                let mean = self.args.common.bootstrap().mean(&values(column));
                precision[row][column] = json!(mean);
                cells.push(print::estimate(mean));
            }
            table.push(cells);
        }
        if self.args.common.json {
            let proteins = self.proteins.len();
            let body = json!({ "scored": scored, "proteins": proteins, "precision": precision, "per_protein": self.proteins });
            return print::json(body, coverage);
        }
        let subject = match &self.proteins[..] {
            [one] => {
                let chains = one["chains"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|id| format!(", chain {id}"));
                format!(
                    "{}{}: {} of {} residues resolved",
                    one["id"],
                    chains.collect::<String>(),
                    one["resolved"],
                    one["length"]
                )
            }
            many => format!("{} proteins: means, with 95% intervals", many.len()),
        };
        print::table(&format!("Precision of {scored} for {subject}"), &table, &coverage.notes())
    }
}
