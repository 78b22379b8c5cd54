//! Homologue searches with the real programs, in the 20,000 proteins of MMseqs2's examples.

mod common;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use coevo::input;
use coevo::search::{Search, Tool};
use coevo_io::Protein;
use common::Sandbox;

const EXAMPLES: &str = "/usr/share/doc/mmseqs2/example-data";

/// A name that a shell would run, and that a program would take for a flag or a list.
const AWKWARD: &str = "-h $(touch x) 'db'";

fn example(file: &str) -> PathBuf {
    Path::new(EXAMPLES).join(file)
}

/// Searches for elongation factor P, and for a peptide that has no homologues.
fn assert_finds_the_family(database: &Path, named: Option<Tool>, tool: Tool) {
    let mut queries = input::proteins(&example("QUERY.fasta.gz")).unwrap().flatten();
    let efp = queries.find(|protein| protein.id.ends_with("EFP_CHLAD")).unwrap();
    let efp = Protein::new("--help;$(x)/11-199", efp.sequence);
    let search = Search::new(database, named).unwrap();
    assert_eq!(search.tool(), tool);

    let orphans = ["WCHMWYCPHWMCFWHYMCPWNHCMUW", "XXXXXXXXXXXX"].map(|s| Protein::new("orphan", s));
    let found = search.homologues_of_all(&[&orphans[0], &efp, &orphans[1]]).unwrap();
    let [None, Some(found), None] = &found[..] else { panic!("only the protein has hits") };
    assert_eq!((found.alignment.rows.dim(), &found.alignment.query), ((37, 189), &efp));
    for row in found.alignment.rows.rows() {
        assert!(row.iter().zip(efp.residues()).filter(|(a, b)| a == b).count() > 35, "{row}");
    }
    let kept = tempfile::NamedTempFile::new().unwrap();
    fs::write(&kept, &found.a3m).unwrap();
    assert_eq!(input::alignment_of(kept.path(), &efp).unwrap(), found.alignment);
}

/// A folder with the examples as `db.fasta`, in which `line` has been run.
fn made_by(line: &str) -> tempfile::TempDir {
    let folder = tempfile::Builder::new().prefix(AWKWARD).tempdir().unwrap();
    let mut plain = File::create(folder.path().join("db.fasta")).unwrap();
    std::io::copy(&mut input::open(&example("DB.fasta.gz")).unwrap(), &mut plain).unwrap();
    let mut words = line.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).current_dir(&folder).output();
    assert!(output.unwrap().status.success());
    folder
}

#[test]
#[ignore = "needs Debian's hmmer, ncbi-blast+ and mmseqs2-examples"]
fn a_compressed_fasta_file_is_searched() {
    assert_finds_the_family(&example("DB.fasta.gz"), None, Tool::Jackhmmer);
    assert_finds_the_family(&example("DB.fasta.gz"), Some(Tool::Psiblast), Tool::Psiblast);
}

#[test]
#[ignore = "needs Debian's mmseqs2 and mmseqs2-examples"]
fn mmseqs_searches_a_fasta_file() {
    assert_finds_the_family(&example("DB.fasta.gz"), Some(Tool::Mmseqs), Tool::Mmseqs);
}

#[test]
#[ignore = "needs Debian's mmseqs2 and mmseqs2-examples"]
fn mmseqs_searches_its_own_database() {
    let folder = made_by("mmseqs createdb db.fasta own");
    let database = folder.path().join("own");
    assert_finds_the_family(&database, None, Tool::Mmseqs);
    let error = Search::new(&database, Some(Tool::Jackhmmer)).err().unwrap();
    assert!(format!("{error:#}").contains("made for mmseqs"), "{error:#}");
}

#[test]
#[ignore = "needs Debian's hmmer, ncbi-blast+ and mmseqs2-examples"]
fn a_blast_database_beside_its_fasta_file_serves_both_programs() {
    let made = made_by("true");
    // `makeblastdb` itself cannot work in a folder with a space in its name.
    let plain = tempfile::tempdir().unwrap();
    fs::rename(made.path().join("db.fasta"), plain.path().join("db.fasta")).unwrap();
    let flags = ["-in", "db.fasta", "-dbtype", "prot"];
    assert!(
        Command::new("makeblastdb")
            .args(flags)
            .current_dir(&plain)
            .output()
            .unwrap()
            .status
            .success()
    );
    fs::rename(&plain, &made).unwrap();
    let database = made.path().join("db.fasta");
    assert_finds_the_family(&database, None, Tool::Psiblast);
    assert_finds_the_family(&database, Some(Tool::Jackhmmer), Tool::Jackhmmer);
}

#[test]
fn what_is_no_protein_database_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("genes"), ">a\nATGGCTAGCAAAGGAGAA\n").unwrap();
    fs::write(folder.path().join("table"), "a,b\n1,2\n").unwrap();
    for (file, cause) in [("none", "no such file"), ("genes", "DNA"), ("table", "expected a FASTA")]
    {
        let error = Search::new(&folder.path().join(file), None).err().unwrap();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
}

#[test]
fn a_missing_program_gets_advice_on_installing_it() {
    let sandbox = Sandbox::new();
    sandbox.write("in.fasta", ">a\nMKVLAW\n");
    let mut command =
        sandbox.command("sites in.fasta --database in.fasta --offline -o out".split(' '));
    let said = command.env("PATH", sandbox.path("nowhere")).output().unwrap().stderr;
    assert!(String::from_utf8(said).unwrap().contains("apt install hmmer"));
}
