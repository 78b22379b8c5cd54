//! The report: tables and pictures, as Markdown and as HTML.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use coevo_eval::bootstrap::Estimate;
use pulldown_cmark::{Options, Parser, html};
use serde::{Deserialize, Serialize};

use crate::files;

/// The last column of every table, which says where a row comes from.
pub const SOURCE: &str = "Source";

const HEAD: &str = "<!doctype html><meta charset=utf-8><title>coevo: reproduction</title><style>
body { font: 15px/1.5 system-ui, sans-serif; margin: 2em; color: #222 } p, ul { max-width: 50em }
table { border-collapse: collapse; font-size: 13px; margin: 1.5em 0 } img { max-width: 100% }
th, td { text-align: left; padding: .2em .7em; border-bottom: 1px solid #ddd }
td:not(:last-child) { white-space: nowrap }
</style>\n";

/// The text in each named column. A table shows those that it has.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Row(BTreeMap<String, String>);

impl Row {
    /// A row of one cell.
    pub fn of(column: &str, text: impl ToString) -> Self {
        Self::default().with(column, text)
    }

    /// Sets a cell.
    pub fn with(mut self, column: &str, text: impl ToString) -> Self {
        self.0.insert(column.into(), text.to_string());
        self
    }

    /// Sets a cell for each column, to a figure with its interval.
    pub fn estimates(
        self,
        columns: impl IntoIterator<Item = impl AsRef<str>>,
        estimates: impl IntoIterator<Item = Estimate>,
    ) -> Self {
        let text = |Estimate { value, interval }| match interval {
            _ if value.is_nan() => "–".to_owned(),
            Some([low, high]) if low < 0.0 => format!("{value:.3} ({low:.3} to {high:.3})"),
            Some([low, high]) => format!("{value:.3} ({low:.3}–{high:.3})"),
            None => format!("{value:.3}"),
        };
        let cells = columns.into_iter().zip(estimates);
        cells.fold(self, |row, (column, estimate)| row.with(column.as_ref(), text(estimate)))
    }

    /// Sets the cells to the `figures` that a paper prints, which spaces separate.
    pub fn quoting(self, source: &str, columns: &[&str], figures: &str) -> Self {
        let cells = columns.iter().zip(figures.split(' '));
        let row = self.with(SOURCE, format!("quoted from {source}"));
        cells.fold(row, |row, (column, figure)| row.with(column, figure))
    }

    /// Sets every cell that `other` has.
    pub fn join(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }
}

/// A report that is being written.
pub struct Report {
    folder: PathBuf,
    markdown: String,
    /// The name, caption and SVG of those that will follow the present section's tables.
    pictures: Vec<[String; 3]>,
}

impl Report {
    /// A report for `folder` that opens with this Markdown.
    pub fn new(folder: &Path, introduction: &str) -> Self {
        let markdown = format!("# coevo beside its papers\n\n{introduction}\n");
        Self { folder: folder.into(), markdown, pictures: Vec::new() }
    }

    /// Starts a section.
    pub fn section(&mut self, title: &str) {
        self.markdown += &format!("\n## {title}\n");
    }

    /// Adds a paragraph of Markdown.
    pub fn text(&mut self, paragraph: &str) {
        self.markdown += &format!("\n{paragraph}\n");
    }

    /// Adds a table of the columns that label a row, those of its figures, and its source.
    pub fn table(&mut self, labels: &[&str], figures: &[impl AsRef<str>], rows: &[Row]) {
        let figures = figures.iter().map(AsRef::as_ref);
        let columns: Vec<_> = labels.iter().copied().chain(figures).chain([SOURCE]).collect();
        let line = |cell: &dyn Fn(&str) -> String| {
            format!("|{}\n", String::from_iter(columns.iter().map(|c| format!(" {} |", cell(c)))))
        };
        self.markdown += &format!("\n{}{}", line(&escape), line(&|_| "---".into()));
        for row in rows {
            self.markdown += &line(&|column| escape(row.0.get(column).map_or("", String::as_str)));
        }
    }

    /// Adds a picture to the end of the section.
    pub fn picture(&mut self, name: &str, caption: &str, svg: String) {
        let name = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        self.pictures.push([format!("figures/{name}.svg"), escape(caption), svg]);
    }

    /// Ends the section, and writes the report as far as it goes.
    pub fn save(&mut self) -> Result<()> {
        for [name, caption, svg] in std::mem::take(&mut self.pictures) {
            files::write(&self.folder.join(&name), svg)?;
            self.text(&format!("![{caption}]({name})\n\n*{caption}*"));
        }
        let mut page = HEAD.to_owned();
        html::push_html(&mut page, Parser::new_ext(&self.markdown, Options::ENABLE_TABLES));
        files::write(&self.folder.join("report.html"), page)?;
        files::write(&self.folder.join("report.md"), &self.markdown)
    }

    /// The text so far.
    pub fn markdown(&self) -> &str {
        &self.markdown
    }
}

/// Text, such as an id or an error, as one line that Markdown leaves alone.
pub fn escape(text: &str) -> String {
    let keep = |c: char| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' => format!("\\{c}"),
        _ if c.is_control() => " ".into(),
        _ => c.into(),
    };
    text.chars().map(keep).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_in_a_cell_stays_text() {
        let folder = tempfile::tempdir().unwrap();
        let mut report = Report::new(folder.path(), "");
        let estimate = Estimate { value: 0.5, interval: Some([0.25, 0.75]) };
        let row = Row::of("Id", "<b>a|b</b>\n[x](y)").estimates(["P"], [estimate]);
        report.table(&["Id"], &["P"], &[row]);
        report.save().unwrap();
        let page = std::fs::read_to_string(folder.path().join("report.html")).unwrap();
        let cells = "<td>&lt;b&gt;a|b&lt;/b&gt; [x](y)</td><td>0.500 (0.250–0.750)</td><td></td>";
        assert!(page.contains(cells), "{page}");
    }
}
