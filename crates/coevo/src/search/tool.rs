//! The search programs and their command lines.
//!
//! They run in a folder of ours, on files with fixed names. MMseqs2 is partly a shell script, so
//! it is told no name that a user chose.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use coevo_io::Protein;

use super::{E_VALUE, Hit, ITERATIONS, MOST_HITS};
use crate::input;

/// A program that searches for homologues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Tool {
    /// HMMER's jackhmmer, for a FASTA file
    Jackhmmer,
    /// MMseqs2, for a FASTA file or its own database
    #[value(alias = "mmseqs2")]
    Mmseqs,
    /// PSI-BLAST, for a FASTA file or its own database
    #[value(alias = "psi-blast")]
    Psiblast,
}

impl fmt::Display for Tool {
    /// The program's name.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Jackhmmer => "jackhmmer",
            Self::Mmseqs => "mmseqs",
            Self::Psiblast => "psiblast",
        })
    }
}

impl Tool {
    /// Every tool, in order of preference. jackhmmer reads a FASTA file as it is.
    pub const ALL: [Self; 3] = [Self::Jackhmmer, Self::Mmseqs, Self::Psiblast];

    /// The first of `tools` that is on the `PATH`, or else a message on how to install them.
    pub(super) fn first_installed(tools: &[Self]) -> Result<Self> {
        let path = env::var_os("PATH").unwrap_or_default();
        let is_installed = |tool: &&Self| {
            let file = format!("{tool}{}", env::consts::EXE_SUFFIX);
            env::split_paths(&path).any(|folder| folder.join(&file).is_file())
        };
        if let Some(&tool) = tools.iter().find(is_installed) {
            return Ok(tool);
        }
        let advice = tools.iter().map(|tool| {
            let (debian, others) = match tool {
                Self::Jackhmmer => ("hmmer", "hmmer"),
                Self::Mmseqs => ("mmseqs2", "mmseqs2"),
                Self::Psiblast => ("ncbi-blast+", "blast"),
            };
            format!("\n  {tool}: `apt install {debian}`, `conda install -c bioconda {others}` or `brew install {others}`")
        });
        bail!("no program to search it is on the PATH. Install{}", advice.collect::<String>())
    }

    /// Makes the tool's own database `db` of the file `db.fasta` in `folder`, if it needs one.
    pub(super) fn convert(self, folder: &Path) -> Result<()> {
        match self {
            Self::Jackhmmer => Ok(fs::rename(folder.join("db.fasta"), folder.join("db"))?),
            Self::Mmseqs => run(&mut command(folder, "mmseqs createdb db.fasta db --dbtype 1")),
            Self::Psiblast => {
                run(&mut command(folder, "makeblastdb -in db.fasta -out db -dbtype prot"))
            }
        }
    }

    /// The hits of each protein, best first. `database` is absolute or relative to `folder`.
    pub(super) fn search(
        self,
        folder: &Path,
        database: &OsStr,
        proteins: &[&Protein],
    ) -> Result<Vec<Vec<Hit>>> {
        let job = Job { folder, database, threads: rayon::current_num_threads() };
        match self {
            Self::Jackhmmer => proteins.iter().map(|protein| job.jackhmmer(protein)).collect(),
            Self::Mmseqs => job.mmseqs(proteins),
            Self::Psiblast => proteins.iter().map(|protein| job.psiblast(protein)).collect(),
        }
    }
}

/// Searches from the file `queries` to the file `hits`, both in `folder`.
struct Job<'a> {
    folder: &'a Path,
    database: &'a OsStr,
    threads: usize,
}

impl Job<'_> {
    fn jackhmmer(&self, protein: &Protein) -> Result<Vec<Hit>> {
        let line = format!(
            "jackhmmer -N {ITERATIONS} -E {E_VALUE} --incE {E_VALUE} --cpu {} --noali -A hits queries",
            self.threads
        );
        run(self.command(&[protein], &line)?.arg(self.database))?;
        input::read(&self.folder.join("hits"), Hit::read_all)
    }

    fn mmseqs(&self, proteins: &[&Protein]) -> Result<Vec<Vec<Hit>>> {
        let flags = format!(
            "hits tmp --dbtype 1 --num-iterations {ITERATIONS} -e {E_VALUE} --e-profile {E_VALUE} \
             --max-seqs {MOST_HITS} --threads {} --format-output query,target,qstart,qaln,taln",
            self.threads
        );
        let mut command = self.command(proteins, "mmseqs easy-search queries")?;
        run(command.arg(self.database).args(flags.split_whitespace()))?;
        let mut hits: Vec<Vec<Hit>> = proteins.iter().map(|_| Vec::new()).collect();
        for line in self.table()?.lines() {
            let (query, hit) = line.split_once('\t').unwrap_or_default();
            let number = query.trim_start_matches("query").parse::<usize>().ok();
            let own = number.and_then(|number| hits.get_mut(number));
            own.context("mmseqs names an unknown query")?.push(Hit::parse(hit)?);
        }
        Ok(hits)
    }

    fn psiblast(&self, protein: &Protein) -> Result<Vec<Hit>> {
        let line = format!(
            "psiblast -num_iterations {ITERATIONS} -evalue {E_VALUE} -inclusion_ethresh {E_VALUE} \
             -max_target_seqs {MOST_HITS} -num_threads {} -query queries -out hits -outfmt",
            self.threads
        );
        let mut command = self.command(&[protein], &line)?;
        run(command.args(["7 sseqid qstart qseq sseq", "-db"]).arg(self.database))?;
        // Each round lists all of its hits again, under this comment.
        let table = self.table()?;
        let last = table.rsplit("# Iteration:").next().unwrap_or_default().lines();
        last.filter(|line| line.contains('\t')).map(Hit::parse).collect()
    }

    /// Writes the queries, numbered from 0, and starts on a command.
    fn command(&self, proteins: &[&Protein], line: &str) -> Result<Command> {
        let records = (0..).zip(proteins).map(|(n, p)| format!(">query{n}\n{}\n", p.sequence));
        fs::write(self.folder.join("queries"), records.collect::<String>())?;
        Ok(command(self.folder, line))
    }

    fn table(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.folder.join("hits"))?).into_owned())
    }
}

/// A command of fixed words, to run in `folder`.
fn command(folder: &Path, line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).current_dir(folder).stdin(Stdio::null());
    command
}

/// Runs a program, and fails with its last words if it does.
fn run(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {name}"))?;
    let said = if output.stderr.trim_ascii().is_empty() { &output.stdout } else { &output.stderr };
    let said = String::from_utf8_lossy(said);
    let lines: Vec<_> = said.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = lines[lines.len().saturating_sub(5)..].join("\n  ");
    ensure!(output.status.success(), "{name} failed ({}):\n  {last}", output.status);
    Ok(())
}
