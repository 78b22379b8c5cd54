//! `report.html`, drawn from the files of a protein's folder, and the `index.html` of a batch.
//!
//! Users' text reaches a page only through the templates, which escape it.

mod index;

use std::io::{self, Write};
use std::sync::LazyLock;

use minijinja::{Environment, Value, context};

pub use self::index::write_index;
use super::file;
use super::summary::{Fit, Run, Summary};
use super::views::{Data, Map};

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

/// Writes the report, with links to the other `views`.
pub(super) fn write(
    writer: impl Write,
    summary: &Summary,
    data: &Data,
    views: &[String],
) -> io::Result<()> {
    let tables = data.maps().map(|map| best_pairs(data, map));
    let context = context! {
        id => summary.id.as_str(),
        length => summary.length,
        version => summary.version.as_str(),
        has_map => data.maps().next().is_some(),
        views => views.to_vec(),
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
    render(file::REPORT, context, writer)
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
            touches => data.truth_for(map).is_some_and(|pairs| pairs.binary_search(&(i, j)).is_ok()),
        }
    });
    context! { kind => map.kind, joins_chains => map.joins_chains(), is_judged => data.truth_for(map).is_some(), rows => rows.collect::<Vec<_>>() }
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
