//! `report.html`, drawn from the files of a protein's folder, and the `index.html` of a batch.
//!
//! Users' text reaches a page only through the templates, which escape it.

mod data;
mod index;

use std::io::{self, Write};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use coevo_io::Point;
use minijinja::{Environment, Value, context};

use self::data::{Data, Map};
pub use self::index::write_index;
use super::summary::{Fit, Run, Summary};
use super::{file, files};

/// Effective sequences per column from which couplings are mostly right, and mostly wrong.
const DEEP: f64 = 5.0;
const SHALLOW: f64 = 1.0;

/// Rows in each table of best pairs.
const LISTED: usize = 15;

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    let pages = [
        ("page.html", include_str!("report/page.html")),
        (file::REPORT, include_str!("report/report.html")),
        (file::INDEX, include_str!("report/index.html")),
    ];
    for (name, source) in pages {
        templates.add_template(name, source).expect("the templates are valid");
    }
    for (name, source) in
        [("style", include_str!("report/style.css")), ("script", include_str!("report/report.js"))]
    {
        templates.add_global(name, Value::from_safe_string(source.into()));
    }
    templates
});

fn render(page: &str, context: Value, writer: impl Write) -> io::Result<()> {
    let template = TEMPLATES.get_template(page).expect("the page exists");
    template.render_captured_to(context, writer).map(drop).map_err(io::Error::other)
}

/// Writes the report into `staging`, if there is anything to draw. Each result is taken from
/// there, or else from `folder`, where an earlier command left it.
pub(super) fn stage(
    staging: &Path,
    folder: &Path,
    summary: &Summary,
    structure: Option<&[Option<Point>]>,
) -> Result<()> {
    let locate = |name: &str| {
        let places = [staging.join(name), folder.join(name)];
        places.into_iter().find(|path| summary.has(name) && path.exists())
    };
    let data = Data::gather(summary, locate, structure);
    if data.is_empty() {
        return Ok(());
    }
    let tables = data.maps().map(|map| best_pairs(&data, map));
    let context = context! {
        id => summary.id.as_str(),
        length => summary.length,
        version => summary.version.as_str(),
        has_map => data.maps().next().is_some(),
        has_structure => structure.is_some(),
        trust => summary.couplings.as_ref().map(trust),
        sites => summary.sites.as_ref().map(|calls| context! {
            count => calls.count,
            threshold => format!("{:.2}", calls.threshold),
            residues => data.called().collect::<Vec<_>>().join(" "),
        }),
        tables => tables.collect::<Vec<_>>(),
        runs => summary.runs.iter().map(describe_run).collect::<Vec<_>>(),
        // `<` cannot then close the script element that holds it.
        data => Value::from_safe_string(serde_json::to_string(&data)?.replace('<', "\\u003c")),
    };
    files::create(&staging.join(file::REPORT), |writer| render(file::REPORT, context, writer))?;
    Ok(())
}

/// How far the couplings can be trusted.
fn trust(fit: &Fit) -> Value {
    let per_column = fit.effective_sequences / fit.columns.max(1) as f64;
    let depth = match per_column {
        DEEP.. => "deep",
        SHALLOW.. => "moderate",
        _ => "shallow",
    };
    context! {
        depth,
        per_column => format!("{per_column:.2}"),
        effective => format!("{:.0}", fit.effective_sequences),
        sequences => fit.sequences,
        columns => fit.columns,
        iterations => fit.iterations,
        converged => fit.converged,
    }
}

fn best_pairs(data: &Data, map: &Map) -> Value {
    let rows = map.informative().take(LISTED).map(|&(i, j, value)| {
        context! {
            first => data.label(i),
            second => data.label(j),
            value => format!("{value:.3}"),
            distance => data.distance(map, i, j).map(|distance| format!("{distance:.1}")),
        }
    });
    context! { kind => map.kind, joins_chains => map.joins_chains(), rows => rows.collect::<Vec<_>>() }
}

fn describe_run(run: &Run) -> Value {
    let settings = run.provenance.settings.as_object().into_iter().flatten();
    let given = settings.filter(|(_, value)| !value.is_null());
    let plain =
        |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    context! {
        command => run.provenance.command.as_str(),
        inputs => run.provenance.inputs.clone(),
        settings => given.map(|(name, value)| format!("{name} {}", plain(value))).collect::<Vec<_>>(),
        files => run.files.keys().cloned().collect::<Vec<_>>(),
    }
}
