//! Results on standard output.

use std::io::{self, Write};

use anyhow::Result;
use coevo_eval::bootstrap::Estimate;
use serde_json::Value;

use super::catalogue::Coverage;

/// A value with its interval, or a dash if it is undefined.
pub fn estimate(Estimate { value, interval }: Estimate) -> String {
    match interval {
        _ if value.is_nan() => "-".into(),
        Some([low, high]) => format!("{value:.4} ({low:.3}–{high:.3})"),
        None => format!("{value:.4}"),
    }
}

/// Prints a title, rows in aligned columns, and notes under them.
pub fn table(title: &str, rows: &[Vec<String>], notes: &[String]) -> Result<()> {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let mut out = io::stdout().lock();
    writeln!(out, "{title}\n")?;
    for row in rows {
        let cells: Vec<_> =
            row.iter().enumerate().map(|(at, cell)| format!("{cell:0$}", width(at))).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    if !notes.is_empty() {
        writeln!(out, "\n{}", notes.join("\n"))?;
    }
    Ok(())
}

/// Prints an object, together with what the evaluation left out.
pub fn json(mut body: Value, coverage: &Coverage) -> Result<()> {
    body["missing"] = coverage.missing.clone().into();
    body["without_truth"] = coverage.without_truth.clone().into();
    Ok(writeln!(io::stdout(), "{body:#}")?)
}
