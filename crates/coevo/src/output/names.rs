//! Which folder each protein gets.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Folder, file};

/// Leaves room for a suffix within the 255 bytes that file systems allow.
const LONGEST_NAME: usize = 160;

/// An id as a folder's name: one path component that is not hidden and needs no quotes in a shell.
pub fn folder_name(id: &str) -> String {
    let keep = |c: char| if c.is_alphanumeric() || "._-+".contains(c) { c } else { '_' };
    let mut name: String = id.chars().map(keep).collect();
    name.truncate(name.floor_char_boundary(LONGEST_NAME));
    if name.is_empty() || name.starts_with(['.', '-', '+']) {
        name.insert(0, '_');
    }
    name
}

/// What a folder holds, sorted by name, without hidden entries such as unfinished results.
pub fn visible_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        paths.extend(
            (!entry.file_name().as_encoded_bytes().starts_with(b".")).then(|| entry.path()),
        );
    }
    paths.sort();
    Ok(paths)
}

/// Hands out the folders under `OUT`, never the same one twice.
pub struct Folders {
    out: PathBuf,
    /// The names given out, each with the last suffix tried for it. They are in lower case, since
    /// some file systems do not tell cases apart.
    taken: HashMap<String, usize>,
}

impl Folders {
    /// The folders under `out`, which is created when the first of them is written.
    pub fn new(out: &Path) -> Self {
        Self { out: out.to_owned(), taken: HashMap::from([(file::INDEX.to_owned(), 1)]) }
    }

    /// The folder for the next protein. If its name has been given out, or holds the results of
    /// another id, it gets `_2`, `_3` and so on.
    pub fn assign(&mut self, id: &str) -> Folder {
        let base = folder_name(id);
        let key = base.to_lowercase();
        let mut suffix = self.taken.get(&key).copied().unwrap_or(0);
        loop {
            suffix += 1;
            let name = if suffix == 1 { base.clone() } else { format!("{base}_{suffix}") };
            let folder = Folder::new(self.out.join(&name), id);
            if !self.taken.contains_key(&name.to_lowercase()) && !folder.belongs_to_another() {
                self.taken.insert(name.to_lowercase(), 1);
                self.taken.insert(key, suffix);
                return folder;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_ids_stay_one_visible_component() {
        let names = ["sp|P1|X", "../../etc", "..", "", "a/1-9", "-rf", "=1+1"].map(folder_name);
        assert_eq!(names, ["sp_P1_X", "_.._.._etc", "_..", "_", "a_1-9", "_-rf", "_1+1"]);
        assert!(folder_name(&"é".repeat(500)).len() <= LONGEST_NAME);
    }

    #[test]
    fn no_folder_is_given_out_twice() {
        let out = tempfile::tempdir().unwrap();
        let mut folders = Folders::new(out.path());
        let names =
            ["a", "a", "a_2", "A", "index.html"].map(|id| folders.assign(id).path().to_owned());
        assert_eq!(names, ["a", "a_2", "a_2_2", "A_3", "index.html_2"].map(|n| out.path().join(n)));
    }
}
