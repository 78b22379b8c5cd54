//! The files that show a folder's results: the report, the figures and those for viewers.
//!
//! They belong to no command. Each run draws them again from everything that the folder will hold.

mod data;
mod drawing;
mod figure;
mod png;
mod svg;
mod viewers;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::Result;

pub(super) use self::data::{Data, Map};
use super::summary::Summary;
use super::{file, files, report};
use crate::input::KnownStructure;

/// Writes the views into `staging`, and returns their names and digests. Each result is taken from
/// there, or else from `folder`, where an earlier command left it.
pub(super) fn stage(
    staging: &Path,
    folder: &Path,
    summary: &Summary,
    structure: Option<&KnownStructure>,
) -> Result<BTreeMap<String, String>> {
    let locate = |name: &str| {
        let places = [staging.join(name), folder.join(name)];
        places.into_iter().find(|path| summary.has(name) && path.exists())
    };
    let data = Data::gather(summary, locate, structure);
    if data.is_empty() {
        return Ok(BTreeMap::new());
    }
    let drawing = figure::draw(&summary.id, &data);
    let mut views = vec![
        (file::FIGURE_PNG.to_owned(), png::encode(&drawing)?),
        (file::FIGURE_SVG.to_owned(), svg::encode(&drawing)?),
    ];
    views.extend(viewers::files(&data)?);
    let (names, mut page): (Vec<_>, _) =
        (views.iter().map(|view| view.0.clone()).collect(), Vec::new());
    report::write(&mut page, summary, &data, &names)?;
    views.push((file::REPORT.into(), page));
    let write = |(name, content): (String, Vec<u8>)| {
        files::create(&staging.join(&name), |writer| writer.write_all(&content))?;
        Ok((name, coevo_models::digest(&content)))
    };
    views.into_iter().map(write).collect()
}
