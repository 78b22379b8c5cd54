use super::*;
use crate::Protein;
use crate::source::of;

const PDB: &str = "\
SEQRES   1 A    4  ALA GLY MSE SER
MODEL        1
ATOM      1  CA  GLY A  -1       0.000   0.000   0.000  1.00  0.00           C
ATOM      2  HA2 GLY A  -1       0.000   1.000   0.000  1.00  0.00           H
HETATM    3  CA  MSE A   1       3.800   0.000   0.000  1.00  0.00           C
HETATM    4  CB AMSE A   1       3.800   1.500   0.000  0.40  0.00           C
HETATM    5  CB BMSE A   1       3.800  -1.500   0.000  0.60  0.00           C
ATOM      6  CA ASER A   1A      7.600   0.000   0.000  0.50  0.00           C
ATOM      7  CA BTHR A   1A      7.600   0.000   0.000  0.50  0.00           C
HETATM    8 CA    CA A 100       9.000   0.000   0.000  1.00  0.00          CA
ATOM      9  P    DA B   1      20.000   0.000   0.000  1.00  0.00           P
ENDMDL
MODEL        2
ATOM      1  CA  GLY A  -1       9.000   9.000   9.000  1.00  0.00           C
";

const MMCIF: &str = "\
data_test
_struct.title
;loop_
_atom_site.id
;
loop_
_pdbx_poly_seq_scheme.pdb_strand_id _pdbx_poly_seq_scheme.seq_id _pdbx_poly_seq_scheme.mon_id
A 1 ALA A 2 GLY A 3 MSE A 4 SER A 4 THR
loop_
_atom_site.group_PDB _atom_site.type_symbol _atom_site.label_atom_id _atom_site.label_alt_id
_atom_site.label_comp_id _atom_site.auth_asym_id _atom_site.auth_seq_id _atom_site.pdbx_PDB_ins_code
_atom_site.Cartn_x _atom_site.Cartn_y _atom_site.Cartn_z _atom_site.occupancy
_atom_site.pdbx_PDB_model_num
ATOM   C CA . GLY A -1 ? 0 0 0 1 1
HETATM C CA . MSE A 1 ? 3.8 0 0 1 1
HETATM C CB A MSE A 1 ? 3.8 1.5 0 0.4 1
HETATM C 'CB' B MSE A 1 ?
3.8 -1.5 0 0.6 1 # a row may span lines
ATOM   C CA A SER A 1 A 7.6 0 0 0.5 1
ATOM   O \"O5'\" . DA B 1 ? 20 0 0 1 1
ATOM   C CA . GLY A -1 ? 9 9 9 1 2
";

#[test]
fn both_formats_give_the_amino_acids_of_the_first_model() {
    let structure = Structure::read(of(PDB)).unwrap();
    assert_eq!(structure, Structure::read(of(MMCIF)).unwrap());
    let [chain] = &structure.chains[..] else { panic!("{structure:?}") };
    assert_eq!((chain.observed().as_str(), chain.deposited.as_str()), ("GMS", "AGMS"));
    let cb: Vec<_> = chain.residues.iter().map(Residue::cb).collect();
    assert_eq!(cb, [Some([0.0; 3]), Some([3.8, -1.5, 0.0]), None]);
    assert_eq!((chain.residues[0].atoms.len(), chain.residues[2].insertion), (1, Some('A')));
}

#[test]
fn damaged_files_name_the_line() {
    let refusal = |content: &str| Structure::read(of(content)).unwrap_err().to_string();
    assert_eq!(refusal(&PDB.replace("  3.800", "  3,800")), "line 5: `3,800` is not a coordinate");
    assert!(refusal(&PDB.replace("ATOM      6", " ATOM      6")).starts_with("line 8: the record"));
    assert!(refusal(&PDB[..100]).starts_with("line 3: the atom's coordinates are cut short"));
    assert!(refusal(&MMCIF[..MMCIF.len() - 6]).starts_with("line 21: a table ends within a row"));
}

#[test]
fn non_breaking_spaces_are_spaces() {
    let expected = Structure::read(of(PDB)).unwrap();
    let pasted = PDB.replace("SEQRES   1 A    4  ALA ", "SEQRES\u{a0}  1 A\u{a0}   4  ALA\u{a0}");
    let latin1: Vec<u8> = pasted.chars().map(|letter| letter as u8).collect();
    for file in [pasted.into_bytes(), latin1] {
        assert_eq!(Structure::read(of(file)).unwrap(), expected);
    }
}

#[test]
fn b_factors_are_replaced_or_added_and_nothing_else_changes() {
    let rewrite = |file: &str, value: f32| {
        let of_residue =
            |chain: &str, number, insertion: Option<char>| match (chain, number, insertion) {
                ("A", -1, None) => value,
                ("A", 1, Some('A')) => 1.0,
                _ => 0.0,
            };
        String::from_utf8(with_b_factors(&file.as_bytes().into(), of_residue).unwrap()).unwrap()
    };
    let pdb = rewrite(PDB, 0.25);
    let column: Vec<_> = pdb.lines().filter_map(|line| line.get(62..66)).collect();
    assert_eq!(column.join(" "), "0.25 0.25 0.00 0.00 0.00 1.00 1.00 0.00 0.00 0.25");
    assert_eq!(pdb.replace("0.25  ", "0.00  ").replace("0.50  1.00", "0.50  0.00"), PDB);
    let short = PDB.lines().nth(2).unwrap();
    assert_eq!(rewrite(&short[..54], 0.25), format!("{}        0.25\n", &short[..54]));

    let added = rewrite(MMCIF, 0.25);
    assert!(added.contains("model_num\n_atom_site.B_iso_or_equiv\nATOM"));
    assert!(added.contains("0.6 1 0.00 # a row") && added.ends_with("9 9 9 1 2 0.25\n"));
    assert_eq!(rewrite(&added, 0.75), added.replace("0.25", "0.75"));
    assert_eq!(Structure::read(of(added)).unwrap(), Structure::read(of(MMCIF)).unwrap());
}

/// A straight chain of Cα atoms, in which `-` leaves a residue out. Numbers are places in `letters`.
fn chain(letters: &str) -> Chain {
    let residue = |(number, letter)| {
        let atom =
            Atom { name: "CA".into(), position: [3.8 * number as f32, 0.0, 0.0], occupancy: 1.0 };
        Residue { letter, number, insertion: None, atoms: vec![atom] }
    };
    let residues = (0..).zip(letters.bytes()).filter(|&(_, letter)| letter != b'-').map(residue);
    Chain { id: letters.into(), residues: residues.collect(), deposited: String::new() }
}

#[test]
fn residues_beside_a_missing_loop_stay_on_their_side() {
    for observed in ["MKVLAG---SWYDEF", "MKVLA---GSWYDEF", "--VLAGGGGSWYD--", "MKVIAGGGGSWYDEF"] {
        let chain = chain(observed);
        let placed = chain.align(b"MKVLAGGGGSWYDEF").residues;
        for (place, (residue, letter)) in (0..).zip(placed.iter().zip(observed.bytes())) {
            assert_eq!(residue.map(|r| r.number), (letter != b'-').then_some(place), "{observed}");
        }
    }
}

#[test]
fn only_copies_of_the_protein_are_found() {
    let chains =
        ["PQRSTNCHPQRSTNCH", "KVL", "-KVLAGSWYDEF", "HHHHHHMKVLAGSWYDEF"].map(chain).to_vec();
    let structure = Structure { chains };
    let found = structure.find(&Protein::new("p", "MKVLAGSWYDEF")).unwrap();
    assert_eq!(found.iter().map(|found| found.identical).collect::<Vec<_>>(), [12, 11]);
    assert_eq!(found[0].residues[0].unwrap().number, 6);
    let error = structure.find(&Protein::new("other", "IIIIEEEEIIII")).unwrap_err();
    assert_eq!(error.to_string(), "no chain has the sequence of `other`");
}
