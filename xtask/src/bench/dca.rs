//! plmDCA beside CCMpred and plmc: whole processes, their time and their peak memory.

mod cases;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs};

use anyhow::Result;

use self::cases::{Case, Group};
use super::measure::{Cost, measure_for};

/// `coevo dca` beside CCMpred's default run and plmc's 100 iterations
#[derive(clap::Args)]
pub struct Args {
    /// Groups (cases, families, shapes, limits), or cases by name, such as small or wide
    #[arg(default_value = "cases")]
    cases: Vec<String>,
    /// CCMpred's binary
    #[arg(long, value_name = "PATH")]
    ccmpred: Option<PathBuf>,
    /// plmc's binary
    #[arg(long, value_name = "PATH")]
    plmc: Option<PathBuf>,
    /// Threads for every program
    #[arg(long, default_value_t = 2)]
    threads: usize,
    /// Runs of coevo, whose median counts. The peers and the `limits` run once
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Stop a peer once it has taken this many times as long as coevo. Its ratio is then a lower bound
    #[arg(long, value_name = "RATIO", default_value_t = f64::INFINITY, hide_default_value = true)]
    patience: f64,
}

pub fn run(args: Args, coevo: &Path, data: &Path) -> Result<()> {
    let chosen: Vec<_> = args.cases.iter().map(|name| cases::named(name)).collect::<Result<_>>()?;
    println!("| Case | L × N | coevo | CCMpred | ratio | plmc | ratio |");
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    for cases in chosen {
        let ratios = cases.iter().map(|case| compare(&args, case, coevo, data));
        let ratios: Vec<_> = ratios.collect::<Result<_>>()?;
        let [ccmpred, plmc] = [0, 1].map(|peer| {
            let all = ratios.iter().map(|both| both[peer]).collect::<Option<Vec<_>>>();
            all.map_or(String::new(), |all| geometric_mean(&all).to_string())
        });
        if ratios.len() > 1 && cases[0].group != Group::Limits {
            println!("| geometric mean | | | | {ccmpred} | | {plmc} |");
        }
    }
    Ok(())
}

/// Prints a case's row, and returns how many times longer CCMpred and plmc took.
fn compare(args: &Args, case: &Case, coevo: &Path, data: &Path) -> Result<[Option<Ratio>; 2]> {
    let (folder, rows) = (tempfile::tempdir()?, case.rows(data)?);
    let (length, threads) = (rows[0].len(), args.threads.to_string());
    let records = rows.iter().enumerate().map(|(at, row)| format!(">{at}\n{row}\n"));
    fs::write(folder.path().join("in.fasta"), records.collect::<String>())?;
    fs::write(folder.path().join("in.aln"), rows.join("\n") + "\n")?;
    let time = |program: &Path, line: String, patience| {
        let mut command = Command::new(std::path::absolute(program)?);
        measure_for(patience, command.args(line.split(' ')).current_dir(&folder))
    };

    let is_limit = case.group == Group::Limits;
    let runs = (0..if is_limit { 1 } else { args.runs }).map(|run| {
        time(coevo, format!("dca in.aln -o out{run} --threads {threads}"), f64::INFINITY)
    });
    let mut runs: Vec<_> = runs.collect::<Result<_>>()?;
    runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let ours = runs[runs.len() / 2];

    let peer = |program: &Option<PathBuf>, line| {
        let run = |program: &PathBuf| time(program, line, args.patience * ours.seconds);
        program.as_ref().filter(|_| !is_limit).map(run).transpose()
    };
    let penalty = (length - 1) as f64 / 5.0;
    let peers = [
        peer(&args.ccmpred, format!("-t {threads} in.aln out.mat"))?,
        peer(&args.plmc, format!("-n {threads} -m 100 -le {penalty} -c out.txt in.fasta"))?,
    ];
    let ratio =
        |peer: Cost| Ratio { times: peer.seconds / ours.seconds, is_bound: peer.is_stopped };
    let show = |cost: Cost| {
        if cost.is_stopped {
            format!("stopped at {:.0} s", cost.seconds)
        } else {
            format!("{:.2} s, {:.0} MB", cost.seconds, cost.megabytes)
        }
    };
    let [ccmpred, plmc] = peers
        .map(|peer| peer.map_or(" |".into(), |peer| format!("{} | {}", show(peer), ratio(peer))));
    println!("| {} | {length} × {} | {} | {ccmpred} | {plmc} |", case.name, rows.len(), show(ours));
    Ok(peers.map(|peer| peer.map(ratio)))
}

/// How many times as long as coevo a peer took.
#[derive(Clone, Copy)]
struct Ratio {
    times: f64,
    /// Whether it would have taken longer still.
    is_bound: bool,
}

fn geometric_mean(ratios: &[Ratio]) -> Ratio {
    let mean = ratios.iter().map(|ratio| ratio.times.ln()).sum::<f64>() / ratios.len() as f64;
    Ratio { times: mean.exp(), is_bound: ratios.iter().any(|ratio| ratio.is_bound) }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:.0}×", if self.is_bound { "over " } else { "" }, self.times.floor())
    }
}
