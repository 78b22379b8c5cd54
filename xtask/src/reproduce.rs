//! From the public data to a report that sets the papers' figures beside ours.

mod checkpoint;
mod coevo;
mod estimates;
mod experiments;
mod generated;
mod lab;
mod pace;
mod plot;
mod records;
mod report;
mod sets;

use std::path::{PathBuf, absolute};
use std::time::Instant;

use anyhow::{Result, ensure};

use self::experiments::Choice;
use self::lab::Lab;
use self::pace::Pace;
use self::report::Report;
use crate::shell;

/// Regenerate the results of both papers, as a report
#[derive(clap::Args)]
#[command(after_help = experiments::list())]
pub struct Args {
    /// The folder of public data, which `cargo xtask data` can fetch
    #[arg(long, value_name = "DIR", default_value = "../shared/data")]
    data: PathBuf,
    /// The folder for the report and the finished stages [default: target/reproduce]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Only this table, or this part of it. May be repeated
    #[arg(long, value_name = "TABLE[:PART]", value_delimiter = ',')]
    only: Vec<Choice>,
    /// The language model: 650m, 35m or a folder. May be repeated
    #[arg(long, value_name = "SIZE|DIR", default_values = ["650m", "35m"])]
    model: Vec<String>,
    /// A checkpoint in place of the shipped or retrained one of its network. May be repeated
    #[arg(long, value_name = "FILE")]
    weights: Vec<PathBuf>,
    /// Train every network that the tables need from scratch, and record the results
    #[arg(long)]
    train: bool,
    /// Train on at most this many proteins of each set, in place of each experiment's budget
    #[arg(long, value_name = "N", requires = "train")]
    limit: Option<usize>,
    /// Train for this many epochs, in place of each experiment's budget
    #[arg(long, value_name = "N", requires = "train")]
    epochs: Option<f64>,
    /// The seeds over which CoGANPPIS's protocol is repeated
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    seeds: u8,
    /// The file in which --train records its results [default: xtask/recorded.jsonl]
    #[arg(long, value_name = "FILE")]
    records: Option<PathBuf>,
    /// Run every stage, training too, on small generated data with a tiny language model
    #[arg(long, conflicts_with_all = ["data", "model", "train", "seeds", "records"])]
    quick: bool,
    /// Use this binary, and build none
    #[arg(long, value_name = "PATH")]
    coevo: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let default = shell::target().join(if args.quick { "reproduce-quick" } else { "reproduce" });
    let out = absolute(args.out.clone().unwrap_or(default))?;
    let args = if args.quick { generated::prepare(args, &out)? } else { args };
    let chosen = experiments::chosen(&args.only);
    let networks = chosen.iter().flat_map(|(experiment, parts)| experiment.networks_of(parts));
    let lab = Lab::new(args, networks.collect(), &out)?;

    if !lab.args.quick {
        let tables = &Vec::from_iter(chosen.iter().map(|(experiment, _)| experiment.name));
        let seconds = lab.models().map(|model| {
            let pace = Pace { lab: &lab, model, tables };
            let each = chosen.iter().map(|(experiment, parts)| (experiment.seconds)(&pace, parts));
            pace.retraining() + each.sum::<f64>()
        });
        let minutes = (seconds.sum::<f64>() / 60.0).ceil();
        eprintln!("With no stage finished, this takes about {minutes} min on 2 cores.");
    }

    let mut report = Report::new(&out, &lab.introduction());
    for (experiment, parts) in chosen {
        let start = Instant::now();
        report.section(experiment.title);
        (experiment.run)(&lab, &parts, &mut report);
        report.save()?;
        eprintln!("{}: {:.0} s", experiment.name, start.elapsed().as_secs_f64());
    }
    println!("{}", report.markdown());
    eprintln!("The report is in {}", out.join("report.html").display());
    let failures = lab.failures.get();
    ensure!(failures == 0, "{failures} of its rows failed, and say why");
    Ok(())
}
