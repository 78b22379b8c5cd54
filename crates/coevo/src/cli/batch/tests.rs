use anyhow::anyhow;
use ndarray::Array2;
use tempfile::TempDir;

use super::*;

/// A folder with the proteins `a` to `e`, of 2, 2, 5, 1 and 1 residues, and a file they all read.
struct Fixture {
    folder: TempDir,
    proteins: Vec<Protein>,
    options: Options,
    settings: Value,
}

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("msa"), "first").unwrap();
        let proteins = [("a", "MK"), ("b", "VL"), ("c", "MKVLA"), ("d", "W"), ("e", "Y")];
        Self {
            proteins: proteins.map(|(id, sequence)| Protein::new(id, sequence)).to_vec(),
            options: Options { out: folder.path().join("out"), shard: None, force: false },
            settings: json!({ "model": 1 }),
            folder,
        }
    }

    /// Runs a batch in which a protein fails if it is `X`, and cannot be read if it is empty.
    /// Returns the ids of each group that was computed, and whether the batch succeeded.
    fn run(&self) -> (String, bool) {
        let (options, console) = (&self.options, &Console::new(true));
        let settings = self.settings.clone();
        let batch =
            Batch { command: "embed", settings, group_size: 4, total: None, options, console };
        let tasks = self.proteins.iter().map(|protein| {
            ensure!(!protein.is_empty(), "a bad record");
            Ok(Task::for_protein(protein, vec![self.folder.path().join("msa")], protein.clone()))
        });
        let embed = |protein: Protein| match protein.sequence.as_str() {
            "X" => Err(anyhow!("a bad protein")),
            _ => Ok(Prediction {
                embedding: Some(Array2::ones((protein.len(), 2))),
                ..Prediction::new(protein)
            }),
        };
        let mut groups = Vec::new();
        let code = batch.run(tasks, |group: Vec<Protein>| {
            groups.push(group.iter().map(|protein| protein.id.as_str()).collect::<String>());
            Ok(group.into_iter().map(embed).collect())
        });
        (groups.join(" "), code.unwrap() == ExitCode::SUCCESS)
    }

    fn written(&self) -> String {
        let entries = coevo::output::visible_entries(&self.options.out).unwrap();
        let names: Vec<_> =
            entries.iter().map(|path| path.file_name().unwrap().to_str().unwrap()).collect();
        names.join(" ")
    }
}

#[test]
fn short_proteins_are_grouped() {
    assert_eq!(Fixture::new().run(), ("ab c de".into(), true));
}

#[test]
fn failures_spare_the_rest() {
    let mut fixture = Fixture::new();
    fixture.proteins[0].sequence.clear();
    fixture.proteins[3].sequence = "X".into();
    assert_eq!(fixture.run(), ("b c de".into(), false));
    assert_eq!(fixture.written(), "b c e index.html");
}

#[test]
fn a_rerun_computes_only_what_has_changed() {
    let mut fixture = Fixture::new();
    let everything = fixture.run();
    assert_eq!(fixture.run(), (String::new(), true));

    fixture.proteins[1].sequence = "VI".into();
    fs::remove_file(fixture.options.out.join("d/embedding.npy")).unwrap();
    assert_eq!(fixture.run().0, "bd");

    fixture.settings["model"] = json!(2);
    assert_eq!(fixture.run(), everything);
    fs::write(fixture.folder.path().join("msa"), "other").unwrap();
    assert_eq!(fixture.run(), everything);
    fixture.options.force = true;
    assert_eq!(fixture.run(), everything);
}

#[test]
fn shards_split_the_work_and_agree_on_duplicates() {
    let mut fixture = Fixture::new();
    fixture.proteins[1].id = "a".into();
    for (shard, groups) in [("2/2", "ad"), ("1/2", "a c e")] {
        fixture.options.shard = Some(shard.parse().unwrap());
        assert_eq!(fixture.run().0, groups);
    }
    assert_eq!(fixture.written(), "a a_2 c d e index.html");
    fixture.options.shard = None;
    assert_eq!(fixture.run().0, "");
    assert!(["0/2", "3/2", "1"].iter().all(|shard| shard.parse::<Shard>().is_err()));
}
