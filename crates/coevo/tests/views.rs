//! The figures, the viewers' files and the copy of the user's structure.

mod common;

use std::fs;
use std::process::Command;

use coevo::input;
use coevo::output::{Folder, Provenance};
use coevo::prediction::{Prediction, Sites};
use coevo_io::Protein;
use common::Sandbox;
use ndarray::{Array1, Array2};

const SEQUENCE: &str = "MKVLAGSWYDEF";
const NAMES: &str = "MET LYS VAL LEU ALA GLY SER TRP TYR ASP GLU PHE";
/// How the structure numbers the residues. The first is unresolved.
const NUMBERS: [&str; 11] = ["-1 ", "0 ", "1 ", "1A", "2 ", "3 ", "4 ", "5 ", "6 ", "7 ", "8 "];
const HOSTILE: &str = "</text><b>'\"&\\n=1+1\u{1};quit/101-112";

/// Two hairpins, one above the other. The second chain's name would end a string.
fn dimer() -> String {
    let mut file = String::new();
    for (chain, z) in [('A', 0.0), ('"', 7.0)] {
        for (at, (name, number)) in (1..).zip(NAMES.split(' ').skip(1).zip(NUMBERS)) {
            let (x, y) = (3.8 * f64::from(at.min(11 - at)), if at < 6 { 0.0 } else { 3.8 });
            for atom in ["CA", "CB"].into_iter().take(if name == "GLY" { 1 } else { 2 }) {
                let y = if atom == "CB" { 1.4 * y - 0.8 } else { y };
                file += &format!(
                    "ATOM      1  {atom}  {name} {chain}{number:>5}   {x:8.3}{y:8.3}{z:8.3}  1.00 55.55           C\n"
                );
            }
        }
    }
    file
}

fn pairs(listed: &[[usize; 2]]) -> Option<Array2<f32>> {
    Some(Array2::from_shape_fn((12, 12), |(i, j)| {
        f32::from(listed.contains(&[i.min(j), i.max(j)]))
    }))
}

fn write(sandbox: &Sandbox, command: &str, prediction: Prediction) {
    let run = Provenance { command: command.into(), ..Provenance::default() };
    Folder::new(sandbox.path("my out/p"), HOSTILE).write(&prediction, &run).unwrap();
}

/// A folder in which `contacts` has run, with or without the structure, and then `sites` without.
fn predicted(with_structure: bool) -> Sandbox {
    let (sandbox, protein) = (Sandbox::new(), Protein::new(HOSTILE, SEQUENCE));
    let structure = input::structure_of(&sandbox.write("dimer.pdb", dimer()), &protein).unwrap();
    let contacts = Prediction {
        contacts: pairs(&[[1, 10], [4, 11], [0, 9]]),
        homodimer: pairs(&[[2, 2]]),
        structure: with_structure.then_some(structure),
        ..Prediction::new(protein.clone())
    };
    write(&sandbox, "contacts", contacts);
    let probabilities = Array1::from_shape_fn(12, |at| at as f32 / 20.0);
    let sites = Some(Sites { probabilities, threshold: 0.5, columns: Vec::new() });
    write(&sandbox, "sites", Prediction { sites, ..Prediction::new(protein) });
    sandbox
}

#[test]
fn a_structure_is_kept_and_gets_the_sites_of_a_later_run() {
    let sandbox = predicted(true);
    let copy = sandbox.read("my out/p/structure.pdb");
    let factors = copy.lines().filter(|line| line.contains(" CA ")).map(|line| &line[62..66]);
    let chain = "0.05 0.10 0.15 0.20 0.25 0.30 0.35 0.40 0.45 0.50 0.55";
    assert_eq!(factors.collect::<Vec<_>>().join(" "), format!("{chain} {chain}"));
    let report = sandbox.read("my out/p/report.html");
    assert!(report.contains(r#""truth":[[1,2]"#) && report.contains(r#""interface":[[1,1]"#));

    write(
        &sandbox,
        "contacts",
        Prediction {
            contacts: pairs(&[]),
            ..Prediction::new(Protein::new(HOSTILE, "MKVLAGSWYDEW"))
        },
    );
    let files = "contacts.npy contacts.rr figure.png figure.svg report.html summary.json view.pml";
    assert_eq!(sandbox.list("my out/p").join(" "), files);
}

#[test]
fn chimerax_is_told_the_structures_numbers_or_else_the_users() {
    let bonds = |sandbox: &Sandbox| {
        sandbox.read("my out/p/contacts.pb").lines().skip(2).collect::<Vec<_>>().join(", ")
    };
    let sandbox = predicted(true);
    assert_eq!(bonds(&sandbox), "/A:-1@CA /A:7@CA #0060b0, /A:1A@CA /A:8@CA #e02020");
    assert!(sandbox.read("my out/p/sites.defattr").contains("\n\t/A:1A\t0.200\n"));

    let sandbox = predicted(false);
    assert!(bonds(&sandbox).starts_with(":101@CA :110@CA #0060b0, :102@CA :111@CA"));
    assert!(sandbox.read("my out/p/sites.defattr").ends_with("\n\t:112\t0.550\n"));
}

#[test]
fn a_script_that_the_user_has_edited_is_set_aside() {
    let sandbox = predicted(false);
    sandbox.write("my out/p/view.pml", "bg_color white");
    write(&sandbox, "embed", Prediction::new(Protein::new(HOSTILE, SEQUENCE)));
    assert_eq!(sandbox.read("my out/p/view.pml.backup"), "bg_color white");
    assert_eq!(sandbox.list("my out/p").iter().filter(|name| name.contains("backup")).count(), 1);
}

#[test]
fn the_figures_put_a_contact_in_its_place_and_keep_the_id_as_text() {
    let sandbox = predicted(false);
    let svg = sandbox.read("my out/p/figure.svg");
    assert!(svg.contains("&lt;b&gt;") && !svg.contains("<b>") && !svg.contains('\u{1}'));
    assert!(!sandbox.read("my out/p/view.pml").contains("quit"));

    let png = fs::read(sandbox.path("my out/p/figure.png")).unwrap();
    let chunk = |name: &[u8]| &png[png.windows(4).position(|at| at == name).unwrap() + 4..];
    let width = u32::from_be_bytes(*chunk(b"IHDR").first_chunk().unwrap()) as usize;
    let lines = fdeflate::decompress_to_vec(chunk(b"IDAT")).unwrap();
    let colour = |row: usize, column: usize| {
        let [x, y] = [(84, column), (44, row)].map(|(margin, at)| margin + at * 640 / 12 + 10);
        let above = lines.chunks(width + 1).take(y + 1);
        let index = above.fold(0u8, |sum, line| sum.wrapping_add(line[1 + x]));
        &chunk(b"PLTE")[3 * usize::from(index)..][..3]
    };
    assert_eq!(
        [colour(1, 10), colour(10, 1), colour(2, 10)],
        [[0, 0x60, 0xb0], [0, 0x60, 0xb0], [255; 3]]
    );
}

#[test]
fn the_figure_of_a_very_long_protein_is_no_larger_than_its_pixels_need() {
    for length in [1, 40_000] {
        let probabilities = Array1::from_shape_fn(length, |at| (at % 7) as f32 / 7.0);
        let sites = Some(Sites { probabilities, threshold: 0.5, columns: Vec::new() });
        let (sandbox, protein) = (Sandbox::new(), Protein::new("p", "M".repeat(length)));
        write(&sandbox, "sites", Prediction { sites, ..Prediction::new(protein) });
        assert!(sandbox.read("my out/p/figure.svg").len() < 30_000);
    }
}

#[test]
#[ignore = "needs Debian's pymol"]
fn pymol_runs_the_script() {
    let pymol = |sandbox: &Sandbox, model: &[&str]| {
        let ask = "print('=>', *cmd.get_names('all'), cmd.count_atoms('?sites and name CA'), \
                   cmd.count_atoms('b > 0.19 and b < 0.21 and resi 1A+105'))";
        let mut command = Command::new("/usr/bin/python3");
        command.args(["-m", "pymol", "-cqk"]).args(model).args(["my out/p/view.pml", "-d", ask]);
        let output = command.current_dir(sandbox.path("")).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() && !said.contains("Error"), "{said}");
        said.lines().find_map(|line| line.strip_prefix("=> ")).expect(&said).to_owned()
    };
    assert_eq!(pymol(&predicted(true), &[]), "structure sites contacts contacts_far homodimer 4 4");

    let sandbox = predicted(false);
    assert_eq!(pymol(&sandbox, &[]), "0 0");
    let renumber =
        |model: String, (at, number)| model.replace(&format!("A{number:>5}"), &format!("A{at:4} "));
    sandbox.write("own.pdb", (102..).zip(NUMBERS).fold(dimer(), renumber));
    assert_eq!(pymol(&sandbox, &["own.pdb"]), "own sites contacts 2 2");
}
