//! Fetches the public data, as far as they can be had, into the layout that `reproduce` reads.

mod download;
mod structures;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use coevo_io::table::Table;
use flate2::Compression;
use flate2::write::GzEncoder;

use self::download::download;
use crate::{files, shell};

/// What was converted, assembled or computed by other tools, and the tables that it leaves out.
const UNAVAILABLE: [[&str; 2]; 10] = [
    ["contacts/test_casp13.jsonl.gz", "CASP13 in contacts, esm-head and calibration"],
    ["contacts/test_casp14.jsonl.gz", "CASP14 in those"],
    ["contacts/test_casp15.jsonl.gz", "CASP15 in those"],
    ["contacts/ref_spot_contact_lm_casp14.jsonl.gz", "SPOT-Contact-LM in contacts"],
    ["contacts/dimers_test_casp14.jsonl.gz", "homodimers:casp14"],
    ["contacts/msa_targets.jsonl.gz", "contacts-msa and dca"],
    ["sites/training-ids.tsv", "site-sets, sites-msa, attention, protocol and retraining sites"],
    ["sites/msa", "sites-msa, attention and couplings"],
    ["sites/pssm", "Dset422 in protocol"],
    ["sites/published", "the other methods in sites"],
];

/// Download the public data, and rebuild the sets of structures
#[derive(clap::Args)]
pub struct Args {
    /// The folder to fill. What it has already is left as it is
    #[arg(long, value_name = "DIR", default_value = "../shared/data")]
    data: PathBuf,
    /// Only files whose path begins so, such as sites or contacts/test. May be repeated
    #[arg(long, value_name = "PREFIX")]
    only: Vec<String>,
    /// A server of GitHub's files, by repository, commit and path
    #[arg(long, value_name = "URL", default_value = "https://raw.githubusercontent.com")]
    github: String,
    /// A copy of the wwPDB's archive
    #[arg(long, value_name = "URL", default_value = "https://files.wwpdb.org/pub/pdb/data")]
    wwpdb: String,
    /// The folder of the lists of files and chains [default: xtask/data]
    #[arg(long, value_name = "DIR")]
    lists: Option<PathBuf>,
}

impl Args {
    /// Makes a file unless it is there or not wanted, and says so. Returns whether that failed.
    fn make(&self, name: &str, content: impl FnOnce() -> Result<(Vec<u8>, String)>) -> bool {
        let path = self.data.join(name);
        if !self.wants(name) {
            return false;
        }
        let made = if path.exists() {
            Ok("already there".into())
        } else {
            content().and_then(|(bytes, how)| store(&path, &bytes).map(|()| how))
        };
        match &made {
            Ok(how) => println!("{name}: {how}"),
            Err(error) => println!("{name}: missing: {error:#}"),
        }
        made.is_err()
    }

    fn wants(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|prefix| name.starts_with(prefix))
    }
}

/// Writes a file, compressed if its name says so.
fn store(path: &Path, bytes: &[u8]) -> Result<()> {
    if path.extension().is_none_or(|end| end != "gz") {
        return files::write(path, bytes);
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes)?;
    files::write(path, encoder.finish()?)
}

pub fn run(args: &Args) -> Result<()> {
    let lists = args.lists.clone().unwrap_or(shell::root().join("xtask/data"));
    let pinned = files::read(&lists.join("files.tsv"), Table::read)?;
    let columns = pinned.require(["file", "repository", "commit", "path", "sha256"])?;
    let sets = files::read(&lists.join("chains.tsv"), structures::read_list)?;

    let mut failed = Vec::new();
    for row in pinned.rows() {
        let [file, repository, commit, path, expected] = columns.map(|column| row.text(column));
        failed.push(args.make(file, || {
            let url = format!("{}/{repository}/{commit}/{path}", args.github);
            let bytes = download(&url)?;
            let found = files::digest(&bytes);
            ensure!(found == expected, "{url} has the SHA-256 {found}, and not {expected}");
            Ok((bytes, "downloaded, with the right checksum".into()))
        }));
    }
    for (set, listed) in sets {
        failed.push(args.make(&format!("contacts/{set}.jsonl.gz"), || {
            let chains = structures::rebuild(&listed, &args.wwpdb, &args.data.join("wwpdb"))?;
            let how = format!(
                "rebuilt from the wwPDB, with {} of its {} chains. It may differ slightly from the \
                 set behind the docs, and has no secondary structure or accessibility",
                chains.len(),
                listed.len()
            );
            Ok((files::chain_lines(&chains).into_bytes(), how))
        }));
    }
    for [name, tables] in UNAVAILABLE {
        if args.wants(name) && !args.data.join(name).exists() {
            println!("{name}: missing: no server has it in this form. Only for {tables}");
        }
    }
    let failures = failed.into_iter().filter(|&failed| failed).count();
    ensure!(failures == 0, "{failures} could not be fetched; the same command tries those again");
    Ok(())
}
