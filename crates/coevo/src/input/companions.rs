//! Files that go with proteins, such as `--msa FILE|DIR`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use coevo_io::protein::split_range;
use coevo_io::{Kind, Protein};

use super::{is_stdin, name, open, stem};
use crate::output::folder_name;

/// One file for every protein, or a folder with a file `<id>.*` for each.
pub struct Companions {
    path: PathBuf,
    /// For a folder, the files under each id that they could belong to.
    by_id: Option<HashMap<String, Vec<PathBuf>>>,
    kinds: &'static [Kind],
}

impl Companions {
    /// The alignments at `path`.
    pub fn alignments(path: &Path) -> Result<Self> {
        Self::new(path, &[Kind::Fasta, Kind::Stockholm, Kind::Clustal, Kind::Plain])
    }

    /// The structures at `path`.
    pub fn structures(path: &Path) -> Result<Self> {
        Self::new(path, &[Kind::Pdb, Kind::Mmcif])
    }

    /// The files at `path`. In a folder, only files of these kinds are found.
    pub fn new(path: &Path, kinds: &'static [Kind]) -> Result<Self> {
        let listed = || -> Result<_> {
            if is_stdin(path) || !fs::metadata(path)?.is_dir() {
                return Ok(None);
            }
            let mut by_id = HashMap::<String, Vec<PathBuf>>::new();
            for entry in fs::read_dir(path)? {
                let entry = entry?;
                let file = entry.file_name().to_string_lossy().into_owned();
                for (dot, _) in file.match_indices('.') {
                    by_id.entry(file[..dot].to_owned()).or_default().push(entry.path());
                }
            }
            Ok(Some(by_id))
        };
        Ok(Self { by_id: listed().with_context(|| name(path))?, path: path.to_owned(), kinds })
    }

    /// The file for `protein`, or `None` if the folder has none.
    ///
    /// It is looked for under the id, the name of the protein's output folder, the id without its
    /// `/start-end`, and the accession in `sp|accession|name`. Two files that fit are an error.
    pub fn find(&self, protein: &Protein) -> Result<Option<PathBuf>> {
        let Some(by_id) = &self.by_id else { return Ok(Some(self.path.clone())) };
        let bare = split_range(&protein.id).0;
        let accession = bare.split('|').nth(1).unwrap_or(bare);
        for id in [&protein.id, &folder_name(&protein.id), bare, &folder_name(bare), accession] {
            // A file that cannot be opened stays in, so that reading it reports why.
            let fits = |path: &&PathBuf| {
                open(path).map_or(path.is_file(), |s| self.kinds.contains(&s.kind()))
            };
            let mut found: Vec<_> = by_id.get(id).into_iter().flatten().filter(fits).collect();
            // `P1.2.a3m` is the file of `P1.2` before it is one of `P1`.
            if found.iter().any(|path| stem(path) == id) {
                found.retain(|path| stem(path) == id);
            }
            // The protein's own FASTA file often lies beside its alignment.
            if found.len() > 1 && !found.iter().all(|path| is_one_sequence(path)) {
                found.retain(|path| !is_one_sequence(path));
            }
            found.sort();
            match found[..] {
                [] => {}
                [path] => return Ok(Some(path.clone())),
                [a, b, ..] => bail!("both {} and {} could be meant; keep one", name(a), name(b)),
            }
        }
        Ok(None)
    }

    /// As [`Self::find`], for a protein that must have a file.
    pub fn require(&self, protein: &Protein) -> Result<PathBuf> {
        let missing =
            || format!("{} has no file `{}.*`", name(&self.path), folder_name(&protein.id));
        self.find(protein)?.with_context(missing)
    }
}

fn is_one_sequence(path: &Path) -> bool {
    let records = |source| coevo_io::fasta::Reader::new(source).take(2).count();
    open(path).is_ok_and(|source| source.kind() == Kind::Fasta && records(source) == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_searched_by_id() {
        let folder = tempfile::tempdir().unwrap();
        let alignment = ">a\nMKV\n>b\nM-V\n";
        for file in ["P1.a3m", "P1.2.a3m", "P10.a3m", "two.a3m", "two.a2m"] {
            fs::write(folder.path().join(file), alignment).unwrap();
        }
        fs::write(folder.path().join("P1.fasta"), ">P1\nMKV\n").unwrap();
        fs::write(folder.path().join("P1.hhm"), "HHsearch 1.6\n").unwrap();

        let alignments = Companions::alignments(folder.path()).unwrap();
        let find = |id| alignments.find(&Protein::new(id, "MKV"));
        for (id, file) in [("P1", "P1.a3m"), ("P1.2", "P1.2.a3m"), ("sp|P10|X/2-4", "P10.a3m")] {
            assert_eq!(find(id).unwrap(), Some(folder.path().join(file)));
        }
        assert_eq!(find("P").unwrap(), None);
        assert!(find("two").unwrap_err().to_string().contains("keep one"));
    }
}
