//! Opening the files that users name.
//!
//! Every function here takes `-` for standard input, and names the file in its errors.

mod companions;
mod known;

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use coevo_io::alignment::Query;
use coevo_io::{Alignment, Protein, Source};

pub use companions::Companions;
pub use known::{ChainCopy, KnownStructure, interface};

/// Extensions that say how a file is compressed, and not what it holds.
const COMPRESSED: [&str; 5] = ["gz", "zst", "xz", "bz2", "bgz"];

/// Whether `path` stands for standard input.
pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// What messages call a path.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

/// A file's name without its folder, its compression and its extension: `a/b.c.a3m.gz` gives `b.c`.
pub fn stem(path: &Path) -> String {
    if is_stdin(path) {
        return "query".into();
    }
    let compressed =
        path.extension().is_some_and(|end| COMPRESSED.iter().any(|known| end == *known));
    let plain = if compressed { path.with_extension("") } else { path.to_owned() };
    plain.file_stem().map_or("query".into(), |stem| stem.to_string_lossy().into_owned())
}

/// Opens a file, compressed or not.
pub fn open(path: &Path) -> Result<Source> {
    let opened = || -> Result<Source> {
        if is_stdin(path) {
            return Ok(Source::new(io::stdin())?);
        }
        ensure!(!path.is_dir(), "this is a folder, not a file");
        Ok(Source::new(File::open(path)?)?)
    };
    opened().with_context(|| name(path))
}

/// Opens a file and hands it to one of `coevo-io`'s readers.
pub fn read<T>(path: &Path, reader: impl FnOnce(Source) -> coevo_io::Result<T>) -> Result<T> {
    reader(open(path)?).with_context(|| name(path))
}

/// The proteins of a FASTA file, a bare sequence, a set of chains or a label file, one at a time.
///
/// A bad record gives an error and the rest still follow. A file without records gives one error.
pub fn proteins(path: &Path) -> Result<impl Iterator<Item = Result<Protein>> + Send + use<>> {
    let mut records = read(path, |source| coevo_io::protein::read(source, &stem(path)))?.peekable();
    let name = name(path);
    records.peek().ok_or_else(|| anyhow!("{name}: it holds no sequences"))?;
    Ok(records.map(move |record| record.with_context(|| name.clone())))
}

/// Reads an alignment. A query without a name is called after the file.
///
/// With [`Query::Of`], an alignment that is not the protein's is refused.
pub fn alignment(path: &Path, query: Query) -> Result<Alignment> {
    let mut alignment = read(path, |source| Alignment::read(source, query))?;
    if alignment.query.id.is_empty() {
        alignment.query.id = stem(path);
    }
    Ok(alignment)
}

/// Reads the alignment of `protein`, with the protein as its query. See [`Query::Of`].
pub fn alignment_of(path: &Path, protein: &Protein) -> Result<Alignment> {
    alignment(path, Query::Of(protein))
}

/// Reads a structure of `protein`. This is what [`crate::prediction::Prediction::structure`] takes.
pub fn structure_of(path: &Path, protein: &Protein) -> Result<KnownStructure> {
    read(path, |source| KnownStructure::read(source, protein))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stems_lose_compression_and_one_extension() {
        let stems = ["a/b.c.a3m.gz", "b.fasta", "b", "-"].map(|path| stem(Path::new(path)));
        assert_eq!(stems, ["b.c", "b", "b", "query"]);
    }
}
