//! `coevo ccmpred`: CCMpred's flags, objective, files and exit codes.

mod files;

use std::ffi::OsString;
use std::io::stdout;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use coevo::device::Choice;
use coevo::input;
use coevo::output::AtomicFile;
use coevo_nn::Precision;
use ndarray::Array2;
use plmdca::{Alignment, Apc, FieldGauge, Gaps, Gauge, Model, Outcome, Plm, Progress, Weighting};

use super::dca::drop_in::{self, log};
use super::dca::text;

/// Run as CCMpred, with its flags and files
#[derive(clap::Parser)]
#[command(bin_name = "coevo ccmpred", no_binary_name = true, arg_required_else_help = true)]
#[command(allow_negative_numbers = true, args_override_self = true)]
struct Args {
    /// One aligned sequence a line, without names
    alignment: PathBuf,
    /// Where the L×L scores go
    matrix: PathBuf,
    /// Threads
    #[arg(short, default_value_t = 1, value_name = "N")]
    threads: usize,
    /// The CUDA device, or -1 for the CPU
    #[arg(short, default_value_t = -1, value_name = "N")]
    device: i32,
    /// The most iterations
    #[arg(short = 'n', default_value_t = 250, value_name = "N")]
    iterations: usize,
    /// Go on at least until -k iterations gain less than this fraction of the objective
    #[arg(short, default_value_t = 0.01, value_name = "X")]
    epsilon: f64,
    /// The iterations that -e looks back over
    #[arg(short = 'k', default_value_t = 5, value_name = "N")]
    window: usize,
    /// Sequences above this identity share a weight; with 1, none do
    #[arg(short = 'w', default_value_t = 0.8, value_name = "X", value_parser = text::parse_fraction)]
    identity: f64,
    /// The penalty on couplings is this times L − 1
    #[arg(short, default_value_t = 0.2, value_name = "X")]
    lambda: f64,
    /// Leave out the average product correction
    #[arg(short = 'A')]
    no_apc: bool,
    /// Rescale the scores to lie between 0 and 1
    #[arg(short = 'R')]
    rescale: bool,
    /// Write the parameters as text
    #[arg(short, value_name = "FILE")]
    raw: Option<PathBuf>,
    /// Start from parameters that -r wrote
    #[arg(short = 'i', value_name = "FILE")]
    start: Option<PathBuf>,
    #[arg(short, hide = true)]
    binary: Option<PathBuf>,
}

/// CCMpred's exit codes.
#[derive(Clone, Copy)]
enum Status {
    Usage = 1,
    Input = 2,
    Matrix = 3,
    Raw = 4,
    Fasta = 100,
}

struct Failure(Status, anyhow::Error);

impl Status {
    fn on(self) -> impl Fn(anyhow::Error) -> Failure {
        move |error| Failure(self, error)
    }
}

pub fn run(words: &[OsString]) -> Result<ExitCode> {
    Ok(match drop_in::parse::<Args>(words.iter().cloned()).map(|args| args.run()) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(Failure(status, error))) => {
            eprintln!("error: {error:#}");
            ExitCode::from(status as u8)
        }
        Err(code) => code,
    })
}

impl Args {
    fn run(&self) -> Result<(), Failure> {
        let refuse = |cause| Err(Failure(Status::Usage, anyhow!("{cause}")));
        if self.binary.is_some() {
            return refuse("-b (MessagePack) is not supported; -r writes the same values as text");
        }
        let device = usize::try_from(self.device).map_or(Choice::Cpu, Choice::Cuda);
        let device = device.open(Precision::default(), drop).map_err(Status::Usage.on())?;
        let alignment = self.read_alignment()?;
        let plm = self.plm(&alignment).map_err(Status::Input.on())?.device(device.gpu());
        let mut matrix = AtomicFile::create(&self.matrix).map_err(Status::Matrix.on())?;
        let raw = drop_in::create(self.raw.as_deref()).map_err(Status::Raw.on())?;

        log!(stdout(), "{} sequences of {} columns", alignment.rows(), alignment.columns());
        let fit = drop_in::fit(plm, &alignment, &self.alignment, self.threads, log_progress);
        let fit = fit.map_err(Status::Usage.on())?;
        if fit.outcome == Outcome::IterationLimit {
            log!(stdout(), "Stopped at the limit of {} iterations", self.iterations);
        }
        log!(stdout(), "Final fx = {:.6}", fit.last.objective);

        let written = files::write_matrix(&mut matrix, self.scores(&fit.model).view());
        written.context("cannot write the matrix").map_err(Status::Matrix.on())?;
        if let Some(mut raw) = raw {
            let written =
                files::write_raw(&mut raw, &fit.model).context("cannot write the raw file");
            written.and_then(|()| raw.commit()).map_err(Status::Raw.on())?;
        }
        matrix.commit().map_err(Status::Matrix.on())
    }

    fn read_alignment(&self) -> Result<Alignment, Failure> {
        let mut status = Status::Input;
        let alignment = input::read(&self.alignment, |source| {
            files::read_alignment(source, || status = Status::Fasta)
        });
        alignment.map_err(status.on())
    }

    fn plm(&self, alignment: &Alignment) -> Result<Plm> {
        let columns = alignment.columns();
        // Strictly more matches than the rounded-up share, which CCMpred takes in single precision.
        let matches = (self.identity as f32 * columns as f32).ceil() as usize + 1;
        let plm = Plm::new()
            .gaps(Gaps::State)
            .field_gauge(FieldGauge::FirstState)
            .weighting(if self.identity < 1.0 {
                Weighting::Matches(matches)
            } else {
                Weighting::Uniform
            })
            .coupling_penalty(self.lambda * (columns - 1) as f64)
            .plateau(self.window, self.epsilon)
            .max_iterations(self.iterations);
        Ok(match &self.start {
            Some(path) => plm.start_from(input::read(path, |from| files::read_raw(from, columns))?),
            None => plm,
        })
    }

    fn scores(&self, model: &Model) -> Array2<f32> {
        let mut scores = model.norms(Gauge::Mean, true);
        if !self.no_apc {
            scores = Apc::WholeMatrix.correct(scores.view());
        }
        let values = plmdca::pairs(model.sites()).map(|pair| scores[pair]);
        let (least, most) = values.fold((f32::MAX, f32::MIN), |(a, b), x| (a.min(x), b.max(x)));
        if self.rescale || !self.no_apc {
            scores -= least;
        }
        if self.rescale && most > least {
            scores /= most - least;
        }
        scores.diag_mut().fill(0.0);
        scores
    }
}

fn log_progress(progress: Progress) {
    match progress {
        Progress::Weighted { effective_sequences } => {
            log!(stdout(), "Beff={effective_sequences:.2}\n\niter\teval\tf(x)");
        }
        Progress::Iteration(at) => {
            log!(stdout(), "{}\t{}\t{:.1}", at.number, at.evaluations, at.objective);
        }
        _ => {}
    }
}
