//! `coevo plmc`: plmc's flags, objective, files and log.

mod alignment;

use std::ffi::OsString;
use std::io::{self, Write, stderr};
use std::num::ParseIntError;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use coevo::{couplings, input};
use coevo_io::ranked::push_decimal;
use plmdca::{
    Alphabet, Apc, Gaps, Gauge, Model, Outcome, ParameterFile, Plm, Progress, Provenance, Weighting,
};

use self::alignment::{Reading, Rules};
use super::dca::drop_in::{self, log};
use super::dca::text;

/// Tighter than plmc's own rule, which stops at a gradient of 0.001 of the parameters' length.
const TOLERANCE: f64 = 1e-12;

/// plmc's flags that have two letters after one dash, with their long forms.
const TWO_LETTER_FLAGS: [(&str, &str); 4] =
    [("-lh", "--lambdah"), ("-le", "--lambdae"), ("-lg", "--lambdag"), ("-ee", "--estimatele")];

/// Run as plmc, with its flags and files
#[derive(clap::Parser)]
#[command(bin_name = "coevo plmc", no_binary_name = true, arg_required_else_help = true)]
#[command(allow_negative_numbers = true, args_override_self = true)]
struct Args {
    /// Aligned FASTA or A2M
    alignment: PathBuf,
    /// Write the scores of all pairs
    #[arg(short, long, value_name = "FILE")]
    couplings: Option<PathBuf>,
    /// Write the parameters
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Model only the upper-case columns of the first sequence whose name starts with ID
    #[arg(short, long, value_name = "ID")]
    focus: Option<String>,
    /// The gap and then the letters [default: -ACDEFGHIKLMNPQRSTVWY]
    #[arg(short, long, allow_hyphen_values = true)]
    alphabet: Option<String>,
    /// Treat gaps as missing data
    #[arg(short, long, visible_alias = "gapreduce")]
    gapignore: bool,
    /// The most iterations; 0 or max for no limit
    #[arg(short, long, default_value = "0", value_name = "N", value_parser = count_or_max)]
    maxiter: usize,
    /// The divergence within which sequences share a weight; outside 0 to 1, none do
    #[arg(short, long, default_value_t = 0.2)]
    theta: f64,
    /// A factor on all weights
    #[arg(short, long, default_value_t = 1.0)]
    scale: f64,
    /// Take one weight for each sequence from a file, ignoring -t and -s
    #[arg(short, long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Write the weights
    #[arg(long, value_name = "FILE")]
    save_weights: Option<PathBuf>,
    /// The L2 penalty on fields; also -lh
    #[arg(long, default_value_t = 0.01, value_name = "X")]
    lambdah: f64,
    /// The L2 penalty on couplings; also -le
    #[arg(long, default_value_t = 100.0, value_name = "X")]
    lambdae: f64,
    /// The group penalty on couplings; also -lg
    #[arg(long, default_value_t = 0.0, value_name = "X")]
    lambdag: f64,
    /// Threads, or max
    #[arg(short, long, default_value = "max", value_name = "N", value_parser = count_or_max)]
    ncores: usize,
    #[arg(long, hide = true)]
    fast: bool,
    #[arg(long, hide = true)]
    estimatele: bool,
}

fn count_or_max(text: &str) -> Result<usize, ParseIntError> {
    if text == "max" { Ok(0) } else { text.parse() }
}

pub fn run(words: &[OsString]) -> Result<ExitCode> {
    let lengthen = |word: &OsString| {
        let known = TWO_LETTER_FLAGS.iter().find(|(short, _)| word == short);
        known.map_or_else(|| word.clone(), |(_, long)| long.into())
    };
    match drop_in::parse::<Args>(words.iter().map(lengthen)) {
        Ok(args) => args.run().map(|()| ExitCode::SUCCESS),
        Err(code) => Ok(code),
    }
}

impl Args {
    fn run(&self) -> Result<()> {
        ensure!(!self.fast, "--fast is not supported; leave it out, and the fit is exact");
        ensure!(!self.estimatele, "-ee (a penalty for each pair) is not supported");
        let [couplings_file, parameters_file, weights_file] =
            [&self.couplings, &self.output, &self.save_weights]
                .map(|x| drop_in::create(x.as_deref()));
        let mut files = [couplings_file?, parameters_file?, weights_file?];

        let gaps = if self.gapignore { Gaps::Ignore } else { Gaps::State };
        let alphabet = self.alphabet.as_deref().map(Alphabet::new).transpose()?;
        let rules = Rules { alphabet, focus: self.focus.as_deref(), gaps };
        let reading = input::read(&self.alignment, |source| rules.read(source))?;
        reading.log.iter().for_each(|line| log!(stderr(), "{line}"));

        let plm = self.plm(&reading)?.gaps(gaps);
        let fit =
            drop_in::fit(plm, &reading.alignment, &self.alignment, self.ncores, self.logger())?;
        let ending = match fit.outcome {
            Outcome::Converged => "Minimization success",
            Outcome::IterationLimit => "MAXIMUMITERATION",
            Outcome::Stalled => "ROUNDING_ERROR",
        };
        log!(stderr(), "Gradient optimization: {ending}");

        let weights = couplings::weights_of_all_rows(&fit.weights, &reading.kept, reading.records);
        let [couplings_file, parameters_file, weights_file] = &mut files;
        if let Some(file) = couplings_file {
            write_couplings(file, &fit.model, &reading).context("cannot write the couplings")?;
        }
        if let Some(file) = weights_file {
            text::write_weights(file, &weights).context("cannot write the weights")?;
        }
        if let Some(file) = parameters_file {
            let gap = reading.alignment.alphabet().symbols().as_bytes()[0];
            let provenance = Provenance {
                query: reading.focus.unwrap_or_else(|| vec![gap; reading.numbers.len()]),
                numbers: reading.numbers,
                neighbours: couplings::neighbours(&weights),
                divergence: self.theta as f32,
                max_iterations: self.maxiter.try_into().unwrap_or(i32::MAX),
            };
            let parameters = ParameterFile::new(fit, &reading.alignment, provenance)?;
            parameters.write(file).context("cannot write the parameters")?;
        }
        files.into_iter().flatten().try_for_each(|file| file.commit())
    }

    fn plm(&self, reading: &Reading) -> Result<Plm> {
        let (weighting, scale) = if let Some(path) = &self.weights {
            let (all, records) = (input::read(path, text::read_weights)?, reading.records);
            let (name, found) = (input::name(path), all.len());
            ensure!(found == records, "{name}: there are {found} weights for {records} sequences");
            (Weighting::Supplied(reading.kept.iter().map(|&row| all[row]).collect()), 1.0)
        } else if (0.0..=1.0).contains(&self.theta) {
            let matches = (1.0 - self.theta) * reading.alignment.columns() as f64;
            (Weighting::Matches(matches.ceil() as usize), self.scale)
        } else {
            (Weighting::Uniform, self.scale)
        };
        Ok(Plm::new()
            .weighting(weighting)
            .weight_scale(scale)
            .field_penalty(self.lambdah)
            .coupling_penalty(self.lambdae)
            .group_penalty(self.lambdag)
            .tolerance(TOLERANCE)
            .max_iterations(if self.maxiter == 0 { usize::MAX } else { self.maxiter }))
    }

    /// Prints the lines that EVcouplings looks for. Unlike plmc it never leaves out the first.
    fn logger(&self) -> impl FnMut(Progress) {
        let basis = match &self.weights {
            None if (0.0..=1.0).contains(&self.theta) => {
                let identity = 100.0 * (1.0 - self.theta);
                format!("{identity:.0}% identical neighborhood = {:.3} samples", self.scale)
            }
            None => "no reweighting".into(),
            Some(_) => "weights from a file".into(),
        };
        let start = Instant::now();
        move |progress| match progress {
            Progress::Weighted { effective_sequences } => {
                log!(stderr(), "Effective number of samples: {effective_sequences:.1}\t({basis})");
                log!(stderr(), "iter\ttime\tcond\tfx\t-loglk\t||h||\t||e||");
            }
            Progress::Iteration(at) => log!(
                stderr(),
                "{}\t{:.1}\t{:.2}\t{:.1}\t{:.1}\t{:.1}\t{:.1}",
                at.number,
                start.elapsed().as_secs_f64(),
                at.gradient_norm / at.field_norm.hypot(at.coupling_norm).max(1.0),
                at.objective,
                at.loss.abs(),
                at.field_norm,
                at.coupling_norm,
            ),
            _ => {}
        }
    }
}

fn write_couplings(writer: &mut impl Write, model: &Model, reading: &Reading) -> io::Result<()> {
    let scores = Apc::OffDiagonal.correct(model.norms(Gauge::Fitted, false).view());
    let letter = |site: usize| reading.focus.as_ref().map_or('-', |focus| char::from(focus[site]));
    let mut line = Vec::new();
    for (i, j) in plmdca::pairs(model.sites()) {
        line.clear();
        let (number_i, number_j) = (reading.numbers[i], reading.numbers[j]);
        write!(line, "{number_i} {} {number_j} {} 0 ", letter(i), letter(j))?;
        push_decimal(&mut line, scores[[i, j]]);
        line.push(b'\n');
        writer.write_all(&line)?;
    }
    Ok(())
}
