//! What a protein's folder holds, after one run and after several.

mod common;

use std::fs::{self, File};
use std::io;

use coevo::output::summary::Summary;
use coevo::output::{Folder, Folders, Provenance, write_index};
use coevo::prediction::{Column, Couplings, Distogram, Prediction, Sites};
use coevo_io::Protein;
use common::Sandbox;
use ndarray::{Array1, Array2, Array3, array};
use ndarray_npy::NpzReader;

const NAN: f32 = f32::NAN;

fn protein() -> Protein {
    Protein::new("p/24-27", "MKVL")
}

fn with_couplings(protein: Protein) -> Prediction {
    let scores = array![
        [NAN, NAN, NAN, NAN],
        [NAN, 0.0, -0.5, 2.0],
        [NAN, -0.5, 0.0, 1.0],
        [NAN, 2.0, 1.0, 0.0]
    ];
    let depth = Array1::ones(4);
    let couplings =
        Couplings { probabilities: scores.abs() / 4.0, scores, depth, ..Couplings::default() };
    Prediction { couplings: Some(couplings), ..Prediction::new(protein) }
}

fn with_contacts(protein: Protein) -> Prediction {
    Prediction { contacts: Some(Array2::from_elem((4, 4), 0.625)), ..Prediction::new(protein) }
}

fn with_sites(protein: Protein) -> Prediction {
    let columns = vec![
        ("ss3".into(), Column::Letters("CHHE".into())),
        ("rsa".into(), Column::Numbers(array![1.0, 0.5, NAN, 0.0])),
    ];
    let sites = Sites { probabilities: array![0.25, 0.5, 0.75, 0.0], threshold: 0.5, columns };
    Prediction { sites: Some(sites), ..Prediction::new(protein) }
}

fn run(command: &str) -> Provenance {
    Provenance {
        command: command.into(),
        fingerprint: Some(command.into()),
        ..Provenance::default()
    }
}

fn setup() -> (Sandbox, Folder) {
    let sandbox = Sandbox::new();
    let folder = Folder::new(sandbox.path("out/p"), "p");
    (sandbox, folder)
}

#[test]
fn lists_use_the_users_numbering_and_omit_what_was_not_modelled() {
    let (sandbox, folder) = setup();
    folder.write(&with_couplings(protein()), &run("dca")).unwrap();
    folder.write(&with_sites(protein()), &run("sites")).unwrap();
    let couplings = "i residue_i j residue_j score probability\n25 K 27 L 2.000000 0.500000\n\
                     26 V 27 L 1.000000 0.250000\n25 K 26 V -0.500000 0.125000\n";
    assert_eq!(sandbox.read("out/p/couplings.tsv"), couplings.replace(' ', "\t"));
    let sites = "position residue probability site ss3 rsa\n24 M 0.250000 0 C 1.000000\n\
                 25 K 0.500000 1 H 0.500000\n26 V 0.750000 1 H NA\n27 L 0.000000 0 E 0.000000\n";
    assert_eq!(sandbox.read("out/p/sites.tsv"), sites.replace(' ', "\t"));
}

#[test]
fn paired_chains_are_numbered_apart() {
    let (sandbox, folder) = setup();
    let mut prediction = with_couplings(protein());
    prediction.couplings.as_mut().unwrap().chain_lengths = vec![2, 2];
    folder.write(&prediction, &run("dca")).unwrap();
    let between = sandbox.read("out/p/couplings_interchain.tsv").replace('\t', " ");
    let rows: Vec<_> = between.lines().skip(1).collect();
    assert_eq!(rows, ["25 K 2 L 2.000000 0.500000 A B", "25 K 1 V -0.500000 0.125000 A B"]);
    assert!(sandbox.read("out/p/report.html").contains("<td>A:K25<td>B:L2"));
}

#[test]
fn the_distogram_is_an_archive_with_trrosettas_key() {
    let (sandbox, folder) = setup();
    let bins = Array3::from_shape_fn((4, 4, 37), |(i, j, bin)| (i * 1000 + j * 100 + bin) as f32);
    let distogram = Distogram { probabilities: bins.clone(), expected: Array2::ones((4, 4)) };
    folder
        .write(
            &Prediction { distogram: Some(distogram), ..Prediction::new(protein()) },
            &run("contacts"),
        )
        .unwrap();
    let mut archive =
        NpzReader::new(File::open(sandbox.path("out/p/distogram.npz")).unwrap()).unwrap();
    let read: Array3<f32> = archive.by_name("dist").unwrap();
    assert_eq!(read, bins);
}

#[test]
fn commands_share_a_folder_and_its_report_with_the_users_files() {
    let (sandbox, folder) = setup();
    folder.write(&with_contacts(protein()), &run("contacts")).unwrap();
    sandbox.write("out/p/notes.txt", "mine");
    sandbox.write("out/p/sites.tsv", "also mine");
    folder.write(&with_sites(protein()), &run("sites")).unwrap();

    let files =
        "contacts.npy contacts.rr notes.txt report.html sites.tsv sites.tsv.backup summary.json";
    assert_eq!(sandbox.results("out/p").join(" "), files);
    assert_eq!(sandbox.read("out/p/sites.tsv.backup"), "also mine");
    assert!(folder.is_finished(&run("contacts")) && folder.is_finished(&run("sites")));
    let report = sandbox.read("out/p/report.html");
    assert!(report.contains("[0,1,0.625]") && report.contains("K25 V26"));
    assert_eq!(sandbox.list("out"), ["p"]);
}

#[test]
fn results_of_another_sequence_or_of_the_same_command_are_replaced() {
    let (sandbox, folder) = setup();
    folder.write(&with_couplings(protein()), &run("predict")).unwrap();
    folder.write(&with_contacts(protein()), &run("predict")).unwrap();
    assert_eq!(
        sandbox.results("out/p").join(" "),
        "contacts.npy contacts.rr report.html summary.json"
    );
    assert!(Summary::read(folder.path()).unwrap().couplings.is_none());

    sandbox.write("out/p/notes.txt", "mine");
    folder.write(&with_sites(Protein::new("p/24-27", "MKVW")), &run("sites")).unwrap();
    assert_eq!(sandbox.results("out/p").join(" "), "notes.txt report.html sites.tsv summary.json");
    assert!(!folder.is_finished(&run("predict")));
}

#[test]
fn a_run_is_not_finished_once_a_file_of_it_is_replaced_or_damaged() {
    let (sandbox, folder) = setup();
    let both = Prediction { contacts: with_contacts(protein()).contacts, ..with_sites(protein()) };
    folder.write(&both, &run("predict")).unwrap();
    folder.write(&with_sites(protein()), &run("sites")).unwrap();
    assert!(!folder.is_finished(&run("predict")) && sandbox.path("out/p/contacts.rr").exists());
    sandbox.write("out/p/sites.tsv", "position");
    assert!(!folder.is_finished(&run("sites")));
}

#[test]
fn a_failed_write_changes_nothing() {
    let (sandbox, folder) = setup();
    let mut failing = with_sites(protein());
    failing.attach("model.params", |_| Err(io::ErrorKind::StorageFull.into()));
    assert!(folder.write(&failing, &run("predict")).is_err());
    assert!(sandbox.list("out").is_empty());

    folder.write(&with_contacts(protein()), &run("predict")).unwrap();
    let before = (sandbox.list("out/p"), sandbox.read("out/p/summary.json"));
    assert!(folder.write(&failing, &run("predict")).is_err());
    assert_eq!((sandbox.list("out/p"), sandbox.read("out/p/summary.json")), before);
}

#[test]
fn ids_that_share_a_folder_name_keep_apart_across_calls() {
    let sandbox = Sandbox::new();
    for id in ["a|b", "a/b", "a|b"] {
        let folder = Folders::new(&sandbox.path("out")).assign(id);
        folder.write(&with_sites(Protein::new(id, "MKVL")), &run("sites")).unwrap();
    }
    assert_eq!(sandbox.list("out"), ["a_b", "a_b_2"]);
}

#[test]
fn an_id_stays_text_in_the_pages() {
    let sandbox = Sandbox::new();
    let id = "</script><img/src=x/onerror='a\"b'>{{7*7}}";
    let folder = Folders::new(&sandbox.path("out")).assign(id);
    let provenance = Provenance { inputs: vec![id.into()], ..run("dca") };
    folder.write(&with_couplings(Protein::new(id, "MKVL")), &provenance).unwrap();
    write_index(&sandbox.path("out")).unwrap();
    for page in [folder.path().join("report.html"), sandbox.path("out/index.html")] {
        let html = fs::read_to_string(page).unwrap();
        assert!(html.contains("&lt;img") && html.contains("{{7*7}}") && !html.contains("<img"));
    }
}

#[test]
fn the_users_own_index_page_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.write("out/index.html", "<h1>My lab</h1>");
    write_index(&sandbox.path("out")).unwrap();
    assert_eq!(sandbox.read("out/index.html"), "<h1>My lab</h1>");
}
