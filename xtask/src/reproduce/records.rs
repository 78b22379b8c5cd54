//! The results of earlier training runs: a file with one record a line.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::report::Row;
use crate::files;

/// What one part of a table came to, for one language model.
#[derive(Deserialize, Serialize)]
pub struct Record {
    /// `table:part`.
    pub name: String,
    /// The language model.
    pub model: String,
    /// The commit of the checkout that ran it.
    pub commit: String,
    /// How much was trained, in words.
    pub budget: String,
    /// The figures.
    pub rows: Vec<Row>,
}

fn read(path: &Path) -> Result<Vec<Record>> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text.with_context(|| path.display().to_string())?,
    };
    let records = serde_json::Deserializer::from_str(&text).into_iter();
    records.collect::<Result<_, _>>().with_context(|| path.display().to_string())
}

/// The record of this name and language model, if there is one.
pub fn find(path: &Path, name: &str, model: &str) -> Result<Option<Record>> {
    Ok(read(path)?.into_iter().find(|record| record.name == name && record.model == model))
}

/// Adds a record, in place of any of its name and language model.
pub fn keep(path: &Path, record: Record) -> Result<()> {
    let key = |record: &Record| (record.name.clone(), record.model.clone());
    let mut records = read(path)?;
    records.retain(|old| key(old) != key(&record));
    records.push(record);
    records.sort_by_key(key);
    let lines = records.iter().map(|record| Ok(serde_json::to_string(record)? + "\n"));
    files::write(path, lines.collect::<Result<String>>()?)
}
