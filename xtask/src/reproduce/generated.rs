//! The small, seeded data of `--quick`, laid out like the public data.
//!
//! Every protein is a hairpin whose hydrophobic residues are its sites. Files keep the public
//! names, though they are not compressed.

use std::path::Path;

use anyhow::Result;
use coevo_eval::contacts::{distances, labels, touching};
use coevo_io::chains::Chain;
use coevo_io::labels::Labelled;
use coevo_io::{AMINO_ACIDS, Point, Protein};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Args;
use super::sets::{label_lines, ppbs_parts};
use crate::{files, shell};

/// What a report of these data opens with.
pub const WARNING: &str = "**A test of the machinery. The data are generated and the language model \
    is random, so no computed figure means anything, whatever the text says.**\n\n";

/// Changes that make a network's configuration small.
pub fn sizes(network: &str) -> &'static str {
    match network {
        "sites" => r#"{"members": 2, "hidden": [16], "filters": 2, "structure_width": 8}"#,
        _ => r#"{"node_widths": [8, 8], "edge_widths": [8], "channels": 8, "dilations": [1]}"#,
    }
}

/// Writes the data into `out`, and returns the flags of a run on them.
pub fn prepare(args: Args, out: &Path) -> Result<Args> {
    let data = out.join("data");
    let mut generator = Generator { folder: &data, random: Xoshiro256PlusPlus::seed_from_u64(0) };
    generator.contact_sets()?;
    generator.site_sets()?;
    Ok(Args {
        data,
        model: vec![shell::root().join("testdata/esm2_tiny/model").display().to_string()],
        train: true,
        epochs: Some(1.0),
        seeds: 2,
        records: Some(out.join("recorded.jsonl")),
        ..args
    })
}

struct Generator<'a> {
    folder: &'a Path,
    random: Xoshiro256PlusPlus,
}

impl Generator<'_> {
    fn write(&self, name: &str, content: String) -> Result<()> {
        files::write(&self.folder.join(name), content)
    }

    fn letters(&mut self, length: usize) -> String {
        (0..length).map(|_| char::from(AMINO_ACIDS[self.random.random_range(0..20)])).collect()
    }

    fn sequence(&mut self) -> String {
        let length = self.random.random_range(28..34);
        self.letters(length)
    }

    /// An alignment in which the residues that face each other across the hairpin are the same.
    fn alignment(&mut self, query: &str) -> String {
        let rows = (0..60).map(|_| {
            let mut row = self.letters(query.len()).into_bytes();
            (0..8).for_each(|at| row[query.len() - 1 - at] = row[at]);
            String::from_utf8_lossy(&row).into_owned() + "\n"
        });
        format!("{query}\n{}", String::from_iter(rows))
    }

    fn chain(&mut self, id: String) -> Chain {
        let seq = self.sequence();
        let length = seq.len();
        let hairpin = |z: f32| {
            let y = |at: usize| if at < length / 2 { 0.0 } else { 7.5 };
            Vec::from_iter((0..length).map(|at| [3.5 * at.min(length - 1 - at) as f32, y(at), z]))
        };
        let atoms = |z| Vec::from_iter(hairpin(z).into_iter().map(|point: Point| vec![point]));
        Chain {
            cb: hairpin(0.0).into_iter().map(Some).collect(),
            cb2: Some(hairpin(7.0).into_iter().map(Some).collect()),
            inter_heavy8: Some(touching(&atoms(0.0), &atoms(7.0))),
            ss8: Some(seq.chars().map(|letter| if letter < 'M' { 'E' } else { 'C' }).collect()),
            rsa: Some(seq.bytes().map(|letter| Some(f32::from(letter - b'A') / 25.0)).collect()),
            spot15: Some(true),
            id,
            seq,
            ..Chain::default()
        }
    }

    fn chains(&mut self, set: &str, count: usize) -> Result<Vec<Chain>> {
        let chains = Vec::from_iter((0..count).map(|at| self.chain(format!("{set}_{at}"))));
        self.write(&format!("contacts/{set}.jsonl.gz"), files::chain_lines(&chains))?;
        Ok(chains)
    }

    fn contact_sets(&mut self) -> Result<()> {
        for set in ["train", "dimers_train"] {
            self.chains(set, 40)?;
        }
        let tests = "test_cameo2022 test_casp13 test_casp15 test_spot2018_subset dimers_test";
        for set in tests.split(' ').chain(["dimers_test_casp14"]) {
            self.chains(set, 3)?;
        }
        let mut released = self.chains("test_casp14", 3)?;
        for chain in &mut released {
            let map = labels(&chain.cb) - distances(&chain.cb) / 1000.0;
            chain.prob = Some(map.rows().into_iter().map(|row| row.to_vec()).collect());
        }
        self.write("contacts/ref_spot_contact_lm_casp14.jsonl.gz", files::chain_lines(&released))?;

        let mut families = Vec::new();
        for (at, src) in ["pfam", "pfam", "casp14", "casp14"].into_iter().enumerate() {
            let chain = Chain { src: src.into(), ..self.chain(format!("family{at}")) };
            let rows = self.alignment(&chain.seq);
            self.write(&format!("contacts/msa/{}.aln.gz", chain.id), rows)?;
            families.push(chain);
        }
        self.write("contacts/msa_targets.jsonl.gz", files::chain_lines(&families))?;

        let rows = (0..3).map(|_| self.chain(String::new())).map(|Chain { seq, ss8, .. }| {
            format!("{seq},{}\n", ss8.unwrap_or_default().replace('C', "L"))
        });
        let table = format!("input,expected\n{}", String::from_iter(rows));
        self.write("secondary-structure/cb513_ss8.csv.gz", table)
    }

    fn labelled(&mut self, file: &str, count: usize) -> Result<Vec<Labelled>> {
        let set = file.split(['/', '.']).nth(1).unwrap_or(file);
        let proteins = Vec::from_iter((0..count).map(|at| {
            let protein = Protein::new(format!("{set}_{at}"), self.sequence());
            Labelled {
                sites: protein.sequence.chars().map(|l| "FILVWY".contains(l)).collect(),
                protein,
            }
        }));
        self.write(&format!("sites/{file}.gz"), label_lines(&proteins))?;
        Ok(proteins)
    }

    fn site_sets(&mut self) -> Result<()> {
        let mut listed = "set\tid\tpartner\tclear_of_dset422\n".to_owned();
        let mut list = |set: &str, partner: &str, proteins: Vec<Labelled>| {
            let line = |known: Labelled| format!("{set}\t{}\t{partner}\tyes\n", known.protein.id);
            listed.extend(proteins.into_iter().map(line));
        };
        for part in ppbs_parts() {
            let file = part.replace("ppbs_", "ppbs/labels_") + ".txt";
            list("ppbs", "any", self.labelled(&file, 3)?);
        }
        list("dset500", "any", self.labelled("labels/dset500.txt", 10)?);
        list("train335", "hetero", self.labelled("labels/train335.fa", 30)?);
        self.write("sites/training-ids.tsv", listed)?;

        let thirds = [186, 72, 164].map(|size| self.labelled(&format!("labels/dset{size}.txt"), 3));
        let dset422 = thirds.into_iter().collect::<Result<Vec<_>>>()?.concat();
        let dset448 = self.labelled("labels/dset448.txt", 9)?;
        for (set, proteins) in [("dset422", &dset422), ("dset448", &dset448)] {
            for (part, proteins) in ["train", "val", "test"].iter().zip(proteins.chunks(3)) {
                let records = proteins.iter().map(|k| format!(">listed\n{}\n", k.protein.sequence));
                self.write(&format!("sites/split/{set}_{part}_seq.txt.gz"), records.collect())?;
            }
        }
        let letters = String::from_iter(AMINO_ACIDS.map(|letter| format!("\t{}", letter as char)));
        let profiles = residue_table(&letters, &dset422, |letter, _| {
            String::from_iter(AMINO_ACIDS.map(|other| if other == letter { "\t5" } else { "\t-1" }))
        });
        self.write("sites/pssm/dset422_pssm.tsv.gz", profiles)?;

        let mut aligned =
            Vec::from_iter(dset448[..3].iter().map(|known| ("dset448", known.clone())));
        for set in ["test60", "test315"] {
            let proteins = self.labelled(&format!("labels/{set}.fa"), 3)?;
            let cells = |letter: u8, is_site: bool| format!("\t{}\t{letter}", u8::from(is_site));
            let released = residue_table("\tlabel\tAlphabet", &proteins, cells);
            self.write(&format!("sites/published/{set}.tsv.gz"), released)?;
            aligned.push((set, proteins[0].clone()));
        }
        let mut index = "file\tlabel_set\tlabel_id\trows\tlength\tfamily\ttrainable\n".to_owned();
        for (set, Labelled { protein: Protein { id, sequence, .. }, .. }) in aligned {
            let rows = self.alignment(&sequence);
            self.write(&format!("sites/msa/{id}.aln"), rows)?;
            index += &format!("{id}.aln\t{set}\t{id}\t61\t{}\t{id}\tno\n", sequence.len());
        }
        self.write("sites/msa/INDEX.tsv", index)
    }
}

/// A table with a row for each residue, whose further `cells` follow from its letter and label.
fn residue_table(columns: &str, proteins: &[Labelled], cells: fn(u8, bool) -> String) -> String {
    let mut table = format!("id\tpos\taa{columns}\n");
    for Labelled { protein, sites } in proteins {
        for ((at, &letter), &is_site) in (1..).zip(protein.residues()).zip(sites) {
            table +=
                &format!("{}\t{at}\t{}{}\n", protein.id, letter as char, cells(letter, is_site));
        }
    }
    table
}
