//! `cargo xtask data`, against a server on the loopback interface.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use coevo_io::Source;
use coevo_io::chains::{self, Chain};
use tempfile::TempDir;

const LABELS: &str = "abc";
const LABELS_SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

/// A folder whose `served` is on a server, and whose `data` the command fills.
struct Mirror {
    folder: TempDir,
    url: String,
}

impl Mirror {
    fn new() -> Self {
        let (folder, listener) =
            (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let served = folder.path().join("served");
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let (status, body) =
                    match fs::read(served.join(&request[0].split(' ').nth(1).unwrap()[1..])) {
                        Ok(body) if body.is_empty() => ("403 Forbidden", body),
                        Ok(body) => ("200 OK", body),
                        Err(_) => ("404 Not Found", Vec::new()),
                    };
                write!(stream, "HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n", body.len())
                    .unwrap();
                stream.write_all(&body).unwrap();
            }
        });
        Self { folder, url }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Lists of these rows in `lists`.
    fn list(&self, files: &str, chains: &str) {
        self.write("lists/files.tsv", format!("file\trepository\tcommit\tpath\tsha256\n{files}"));
        self.write("lists/chains.tsv", format!("set\tid\tlength\tdeposited\tcluster\n{chains}"));
    }

    /// Whether the command succeeds, and all that it prints.
    fn fetch(&self, flags: &str) -> (bool, String) {
        let url = &self.url;
        let line = format!("data --data data --github {url}/github --wwpdb {url}/pdb {flags}");
        let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
        command.args(line.split(' ')).current_dir(&self.folder).env("no_proxy", "127.0.0.1");
        let output = command.output().unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    fn chains(&self, set: &str) -> Vec<Chain> {
        let file = File::open(self.path(&format!("data/contacts/{set}.jsonl.gz"))).unwrap();
        chains::read(Source::new(file).unwrap()).map(Result::unwrap).collect()
    }
}

fn unzip(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

/// Straight chains of twelve glycines, each with its name and its distance from the first.
fn entry(chains: &[(&str, f32)]) -> String {
    let columns = "group_PDB type_symbol label_atom_id label_comp_id auth_asym_id auth_seq_id Cartn_x Cartn_y Cartn_z";
    let mut text = "data_test\nloop_\n".to_owned();
    text.extend(columns.split(' ').map(|column| format!("_atom_site.{column}\n")));
    for (name, y) in chains {
        text.extend(
            (1..13).map(|at| format!("ATOM C CA GLY {name} {at} {} {y} 0\n", 3.8 * at as f32)),
        );
    }
    text
}

#[test]
fn a_file_is_kept_only_with_its_checksum_and_is_never_replaced() {
    let mirror = Mirror::new();
    let row = |name| format!("sites/{name}.gz\towner/repo\tc0ffee\tin/{name}\t{LABELS_SHA256}\n");
    mirror.list(&["good", "changed", "gone"].map(row).concat(), "");
    mirror.write("served/github/owner/repo/c0ffee/in/good", LABELS);
    mirror.write("served/github/owner/repo/c0ffee/in/changed", "abd");
    let (succeeded, text) = mirror.fetch("--lists lists");
    assert!(!succeeded && text.contains("2 could not be fetched"), "{text}");
    for name in ["sites/changed.gz", "sites/gone.gz", "sites/msa", "contacts/test_casp15.jsonl.gz"]
    {
        assert!(text.contains(&format!("{name}: missing")), "{text}");
        assert!(!mirror.path("data").join(name).exists());
    }
    assert_eq!(unzip(&mirror.path("data/sites/good.gz")), LABELS.as_bytes());

    mirror.write("served/github/owner/repo/c0ffee/in/changed", LABELS);
    mirror.write("data/sites/gone.gz", "my own");
    let (succeeded, text) = mirror.fetch("--lists lists");
    assert!(succeeded && text.contains("sites/good.gz: already there"), "{text}");
    assert_eq!(unzip(&mirror.path("data/sites/changed.gz")), LABELS.as_bytes());
    assert_eq!(fs::read(mirror.path("data/sites/gone.gz")).unwrap(), b"my own");
}

#[test]
fn structure_sets_are_rebuilt_and_what_is_left_out_is_named() {
    let mirror = Mirror::new();
    let ids = "1ABC_A 1ABC_B hs:1abc__ hs:1abcb_B.2 db55:1ABC_r_C 1ABC_C 2OLD_A";
    let mut chains = String::from_iter(ids.split(' ').map(|id| format!("train\t{id}\t12\t0\t\n")));
    chains += "train\ths:1abca_A\t6\t0\t\n";
    chains += "dimers_test\t1ABC_AB\t12\t1\tfamily\ndimers_test\t1ABC_AA\t12\t1\t\n";
    chains += "refused\t3BAD_A\t12\t0\t\nwithdrawn\t2OLD_A\t12\t0\t\n";
    mirror.list("", &chains);
    let unit = entry(&[("A", 0.0), ("B", 7.5), ("C", -5.0)]);
    mirror.write("served/pdb/structures/divided/mmCIF/ab/1abc.cif.gz", unit);
    let assembly = entry(&[("A", 0.0), ("A-2", 30.0), ("A-3", 6.0)]);
    mirror.write("served/pdb/assemblies/mmCIF/divided/ab/1abc-assembly1.cif.gz", assembly);
    mirror.write("served/pdb/structures/divided/mmCIF/ba/3bad.cif.gz", "");

    let (succeeded, text) = mirror.fetch("--lists lists --only contacts");
    for expected in [
        "with 6 of its 8 chains. It may differ slightly",
        "2OLD_A is left out",
        "hs:1abca_A is left out: it has 12 residues, not 6",
        "refused.jsonl.gz: missing",
        "403",
        "withdrawn.jsonl.gz: missing: only 0 of its 1",
    ] {
        assert!(!succeeded && text.contains(expected), "{expected} is not in {text}");
    }
    assert!(!mirror.path("data/sites").exists());
    let heights = mirror.chains("train").into_iter().map(|chain| chain.cb[0].unwrap()[1]);
    assert_eq!(Vec::from_iter(heights), [0.0, 7.5, 0.0, 7.5, -5.0, -5.0]);
    let dimers = mirror.chains("dimers_test").into_iter().map(|dimer| {
        (
            dimer.cluster.unwrap(),
            dimer.cb2.unwrap()[0].unwrap()[1],
            dimer.inter_heavy8.unwrap().len(),
        )
    });
    assert_eq!(Vec::from_iter(dimers), [("family".into(), 7.5, 12), ("1ABC_AA".into(), 6.0, 34)]);
}

fn shared(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data").join(name)
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_lists_give_the_public_data() {
    let (mirror, list) = (Mirror::new(), include_str!("../data/files.tsv"));
    let rows = Vec::from_iter(list.lines().skip(1).map(|line| Vec::from_iter(line.split('\t'))));
    for row in &rows {
        mirror.write(&format!("served/github/{}", row[1..4].join("/")), unzip(&shared(row[0])));
    }
    let (succeeded, text) = mirror.fetch("--only sites --only secondary-structure");
    assert!(succeeded && text.matches("right checksum").count() == rows.len(), "{text}");
    assert!(text.contains("sites/training-ids.tsv: missing"), "{text}");
}

#[test]
#[ignore = "needs ../shared/data"]
fn real_entries_become_chains_and_dimers() {
    let mirror = Mirror::new();
    for (place, entry) in [("k6", "1k6p"), ("o1", "1o1z")] {
        let bytes = fs::read(shared(&format!("structures/{entry}.cif.gz"))).unwrap();
        mirror.write(&format!("served/pdb/structures/divided/mmCIF/{place}/{entry}.cif.gz"), bytes);
    }
    mirror.list("", "dimers\t1K6P_AB\t99\t0\t\none\t1O1Z_A\t230\t1\t\none\t1O1Z_A\t230\t0\t\n");
    let (succeeded, text) = mirror.fetch("--lists lists");
    assert!(succeeded, "{text}");
    // The flaps of HIV's protease meet at Ile 50.
    assert!(mirror.chains("dimers")[0].inter_heavy8.as_ref().unwrap().contains(&[49, 49]));
    let [deposited, observed] = &mirror.chains("one")[..] else { panic!("{text}") };
    assert!(deposited.seq.len() > observed.seq.len() && deposited.seq.contains(&observed.seq));
    assert!(deposited.cb.iter().flatten().eq(observed.cb.iter().flatten()));
}
