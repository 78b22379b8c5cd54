//! `coevo inspect`: what a file holds, as the other commands would read it.

use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use coevo::input;
use coevo_io::alignment::{GAP, Query};
use coevo_io::residues::ResidueTable;
use coevo_io::table::Table;
use coevo_io::{
    Alignment, Kind, Protein, Source, Structure, chains, labels, matrix, netsurfp, plmc, profile,
    protein, rr,
};
use plmdca::{Alphabet, Weighting};
use serde_json::{Value, json};

use super::progress::Console;

/// Describe an alignment, or any other file that coevo reads
#[derive(clap::Args)]
#[command(after_help = "Examples:
  coevo inspect family.a3m
  zcat hits.sto.gz | coevo inspect - --query MY_PROTEIN --json")]
pub struct Args {
    /// The file, or - for standard input
    file: PathBuf,
    /// The row of an alignment to take the columns from [default: the first]
    #[arg(long, value_name = "NAME")]
    query: Option<String>,
    /// Leave out the effective number of sequences, which compares every row with every other
    #[arg(long)]
    quick: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Named facts, in the order in which a person wants to read them.
type Facts = Vec<(&'static str, Value)>;

/// Entries of a list that are shown without `--json`.
const SHOWN: usize = 12;

pub fn run(args: Args, _: &Console) -> Result<ExitCode> {
    let source = input::open(&args.file)?;
    let facts = describe(source, &args).with_context(|| input::name(&args.file))?;
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{:#}", object(facts))?;
        return Ok(ExitCode::SUCCESS);
    }
    for (name, value) in facts {
        let entries = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let separator =
            if entries.iter().any(Value::is_object) { format!("\n{:21}", "") } else { ", ".into() };
        let mut shown: Vec<_> = entries.iter().take(SHOWN).map(plain).collect();
        shown.extend((entries.len() > SHOWN).then(|| "…".into()));
        writeln!(out, "{name:20} {}", shown.join(&separator))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn object(facts: Facts) -> Value {
    facts.into_iter().collect()
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.replace(char::is_control, "\u{fffd}"),
        Value::Object(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|(name, value)| format!("{name} {}", plain(value))).collect();
            fields.join(", ")
        }
        other => other.to_string(),
    }
}

fn describe(source: Source, args: &Args) -> Result<Facts> {
    let kind = source.kind();
    Ok(match kind {
        Kind::Stockholm | Kind::Clustal => describe_alignments(source, args)?,
        Kind::Fasta | Kind::Plain => describe_letters(source, args)?,
        Kind::Table => describe_table(source)?,
        Kind::Pdb | Kind::Mmcif => describe_structure(kind, &Structure::read(source)?),
        Kind::Chains => {
            describe_proteins("chains", chains::read(source).map(|chain| Ok(chain?.protein())))?
        }
        Kind::SiteLabels | Kind::Ppbs => {
            let mut sites = 0;
            let proteins = labels::read(source)?.map(|labelled| {
                let labelled = labelled?;
                sites += labelled.sites.iter().filter(|&&is_site| is_site).count();
                Ok(labelled.protein)
            });
            [describe_proteins("labels", proteins)?, vec![("sites", json!(sites))]].concat()
        }
        Kind::Pssm | Kind::Hhm => {
            let proteins = profile::read(source)?.into_iter().map(|profile| Ok(profile.protein));
            describe_proteins(if kind == Kind::Pssm { "pssm" } else { "hhm" }, proteins)?
        }
        Kind::Rr => {
            let contacts = rr::read(source)?;
            vec![
                ("format", json!("rr")),
                (
                    "residues",
                    json!((!contacts.sequence.is_empty()).then_some(contacts.sequence.len())),
                ),
                ("pairs", json!(contacts.pairs.len())),
                ("last_position", json!(contacts.pairs.iter().map(|&(i, j, _)| i.max(j)).max())),
            ]
        }
        Kind::Plmc => {
            let lines = plmc::read(source)?;
            let last = lines.iter().flat_map(|line| line.residues).map(|(at, _)| at).max();
            vec![
                ("format", json!("plmc")),
                ("pairs", json!(lines.len())),
                ("last_position", json!(last)),
            ]
        }
        Kind::Matrix | Kind::Npy => {
            let (rows, columns) = matrix::read(source)?.dim();
            let format = if kind == Kind::Npy { "npy" } else { "mat" };
            vec![("format", json!(format)), ("rows", json!(rows)), ("columns", json!(columns))]
        }
    })
}

/// A way to read the input from its start more than once. A pipe is kept in memory for that.
fn rewindable(mut source: Source, path: &Path) -> Result<impl Fn() -> coevo_io::Result<Source>> {
    let mut kept: Option<Arc<[u8]>> = None;
    if input::is_stdin(path) || !path.is_file() {
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes)?;
        kept = Some(bytes.into());
    }
    Ok(move || match &kept {
        Some(bytes) => Source::new(Cursor::new(Arc::clone(bytes))),
        None => Source::new(std::fs::File::open(path)?),
    })
}

/// Letters are an alignment if they line up, and else perhaps unaligned proteins.
fn describe_letters(source: Source, args: &Args) -> Result<Facts> {
    let open = rewindable(source, &args.file)?;
    describe_alignments(open()?, args).or_else(|error| {
        let has_gaps = coevo_io::fasta::Reader::new(open()?)
            .flatten()
            .any(|record| record.letters.contains(&GAP));
        if has_gaps || args.query.is_some() {
            return Err(error);
        }
        describe_proteins("sequences", protein::read(open()?, &input::stem(&args.file))?)
    })
}

fn describe_alignments(source: Source, args: &Args) -> Result<Facts> {
    let mut parts = match &args.query {
        Some(name) => vec![Alignment::read(source, Query::Named(name))?],
        None => Alignment::read_each(source)?,
    };
    if parts.len() == 1 {
        return describe_alignment(&parts.remove(0), args.quick);
    }
    let blocks = parts.iter().map(|part| describe_alignment(part, args.quick).map(object));
    let blocks = ("blocks", blocks.collect::<Result<_>>()?);
    let format = ("format", json!(format!("{}-blocks", parts[0].format)));
    // Unrelated alignments cannot be joined, and then there is nothing to say of the whole.
    let whole = Alignment::join(parts)
        .map_or(Ok(Vec::new()), |whole| describe_alignment(&whole, args.quick))?;
    Ok([format].into_iter().chain(whole.into_iter().skip(1)).chain([blocks]).collect())
}

fn describe_alignment(alignment: &Alignment, quick: bool) -> Result<Facts> {
    let rounded = |value: f64| json!((value * 1e3).round() / 1e3);
    let (rows, columns) = alignment.rows.dim();
    let gaps = alignment.rows.fold(0usize, |gaps, &cell| gaps + usize::from(cell == GAP));
    let mut facts = vec![
        ("format", json!(alignment.format.to_string())),
        ("alphabet", json!(if alignment.is_nucleic() { "rna" } else { "protein" })),
        ("sequences", json!(rows)),
        ("match_columns", json!(alignment.match_columns)),
        ("query", json!(alignment.query.id)),
        ("query_columns", json!(columns)),
        ("query_residues", json!(alignment.query.len())),
        ("first_position", json!(alignment.number_of_column(0))),
        ("last_position", json!(alignment.number_of_column(columns - 1))),
        ("gap_share", rounded(gaps as f64 / alignment.rows.len() as f64)),
    ];
    if !alignment.chain_lengths.is_empty() {
        facts.push(("chain_lengths", json!(alignment.chain_lengths)));
    }
    if !quick {
        let effective = effective_sequences(alignment)?;
        facts.push(("effective_sequences", rounded(effective)));
        facts.push(("effective_per_column", rounded(effective / columns as f64)));
    }
    Ok(facts)
}

/// Neff, as `coevo dca` weighs the rows by default.
fn effective_sequences(alignment: &Alignment) -> Result<f64> {
    let alphabet =
        if alignment.is_nucleic() { Alphabet::new("-ACGTU")? } else { Alphabet::protein() };
    let rows = alignment.rows.rows().into_iter().map(|row| row.to_vec());
    let encoded = plmdca::Alignment::from_rows(alphabet, rows)?;
    Ok(Weighting::default().weights(&encoded)?.iter().sum())
}

fn describe_proteins(
    format: &str,
    proteins: impl Iterator<Item = coevo_io::Result<Protein>>,
) -> Result<Facts> {
    let lengths: Vec<_> = proteins.map(|protein| Ok(protein?.len())).collect::<Result<_>>()?;
    anyhow::ensure!(!lengths.is_empty(), "it holds no sequences");
    Ok(vec![
        ("format", json!(format)),
        ("sequences", json!(lengths.len())),
        ("residues", json!(lengths.iter().sum::<usize>())),
        ("longest", json!(lengths.iter().max())),
        ("lengths", json!(lengths)),
    ])
}

fn describe_structure(kind: Kind, structure: &Structure) -> Facts {
    let chains = structure.chains.iter().map(|chain| {
        let deposited = (!chain.deposited.is_empty()).then_some(chain.deposited.len());
        json!({ "chain": chain.id, "resolved": chain.residues.len(), "deposited": deposited, "sequence": chain.observed() })
    });
    vec![
        ("format", json!(if kind == Kind::Pdb { "pdb" } else { "mmcif" })),
        ("chains", chains.collect()),
    ]
}

fn describe_table(source: Source) -> Result<Facts> {
    let table = Table::read(source)?;
    let shape = vec![("rows", json!(table.rows().len())), ("columns", json!(table.names()))];
    if !ResidueTable::has_residues(&table) {
        return Ok([vec![("format", json!("table"))], shape].concat());
    }
    let residues = ResidueTable::new(table)?;
    let is_netsurfp = residues.table.find(&["p[q8_G]", "q8(g)"]).is_some();
    if is_netsurfp {
        netsurfp::from_table(&residues)?;
    }
    let proteins = residues.proteins().map(|rows| Ok(rows.protein.clone()));
    Ok([describe_proteins(if is_netsurfp { "netsurfp" } else { "table" }, proteins)?, shape]
        .concat())
}
