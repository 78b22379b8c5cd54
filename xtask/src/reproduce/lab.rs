//! What every experiment works with: the data, the binary, the weights and the budget.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, ensure};

use super::checkpoint::{Checkpoint, shipped};
use super::coevo::{Call, Coevo};
use super::records::{self, Record};
use super::report::{Row, SOURCE, escape};
use super::sets::{Missing, Sets};
use super::{Args, generated};
use crate::shell;

/// How much a network is trained.
#[derive(Clone, Copy)]
pub struct Budget {
    /// The most proteins from each set.
    pub limit: Option<usize>,
    /// The passes over them.
    pub epochs: f64,
}

impl Budget {
    /// The flags that say so.
    pub fn flags(self) -> String {
        let limit = self.limit.map_or(String::new(), |limit| format!("--limit {limit} "));
        format!("{limit}--epochs {}", self.epochs)
    }

    /// How many of a set's proteins are used.
    pub fn of(self, proteins: usize) -> f64 {
        proteins.min(self.limit.unwrap_or(proteins)) as f64
    }
}

/// One run of `cargo xtask reproduce`.
pub struct Lab {
    /// Its flags, with every path absolute.
    pub args: Args,
    /// The binary.
    pub coevo: Coevo,
    /// The data.
    pub sets: Sets,
    /// How many rows have failed.
    pub failures: Cell<usize>,
    /// The networks that the chosen tables evaluate.
    networks: BTreeSet<&'static str>,
    /// The checkpoints of `--weights`, with their networks.
    given: Vec<(String, PathBuf)>,
    records: PathBuf,
    commit: String,
}

impl Lab {
    /// Checks the flags, and builds the binary unless one is given.
    pub fn new(mut args: Args, networks: BTreeSet<&'static str>, out: &Path) -> Result<Self> {
        let data = args.data.display();
        ensure!(args.data.is_dir(), "{data} is no folder; `cargo xtask data` fetches the data");
        args.data = absolute(&args.data)?;
        ensure!(args.weights.is_empty() || args.model.len() == 1, "--weights needs one --model");
        for model in args.model.iter_mut().filter(|model| Path::new(model).is_dir()) {
            *model = absolute(&model)?.display().to_string();
        }
        let given = args.weights.iter().map(|path| {
            let description = Checkpoint::read(path)?.description;
            Ok((description["network"].as_str().unwrap_or_default().into(), absolute(path)?))
        });
        let given = given.collect::<Result<_>>()?;
        let program = match &args.coevo {
            Some(path) => path.canonicalize().with_context(|| path.display().to_string())?,
            None => {
                let (profile, folder) =
                    if args.quick { ("dev", "debug") } else { ("release", "release") };
                shell::run(&mut shell::command(&format!("cargo build --profile {profile}")))?;
                shell::target().join(folder).join("coevo")
            }
        };
        let stages = out.join("stages");
        let records = args.records.clone().unwrap_or(shell::root().join("xtask/recorded.jsonl"));
        Ok(Self {
            coevo: Coevo { program, cache: args.quick.then(|| stages.join("cache")), stages },
            sets: Sets::new(&args.data),
            failures: Cell::default(),
            networks,
            given,
            records: absolute(records)?,
            commit: commit().unwrap_or("unknown".into()),
            args,
        })
    }

    /// The first paragraphs of the report.
    pub fn introduction(&self) -> String {
        let own = if self.args.train { "retrained from scratch" } else { "the shipped ones" };
        let given = self.args.weights.iter().map(|path| escape(&path.display().to_string()));
        let given = String::from_iter(given.map(|path| format!("{path}, and else ")));
        let warning = if self.args.quick { generated::WARNING } else { "" };
        format!(
            "{warning}Made at commit {}. The weights are {given}{own}. In brackets is a 95% \
             interval from 1,000 resamples of whole proteins. The last column says whether a row \
             was computed in this run, recorded by an earlier `--train`, or quoted.",
            self.commit
        )
    }

    /// The language models.
    pub fn models(&self) -> impl Iterator<Item = &str> {
        self.args.model.iter().map(String::as_str)
    }

    /// An experiment's budget, with what the flags change.
    pub fn budget(&self, Budget { limit, epochs }: Budget) -> Budget {
        Budget { limit: self.args.limit.or(limit), epochs: self.args.epochs.unwrap_or(epochs) }
    }

    /// The flags that change the budget of `coevo train`'s own recipe.
    pub fn recipe(&self) -> String {
        let limit = self.args.limit.map(|limit| format!("--limit {limit}"));
        let epochs = self.args.epochs.map(|epochs| format!("--epochs {epochs}"));
        Vec::from_iter(limit.into_iter().chain(epochs)).join(" ")
    }

    /// The flags that choose a configuration. `--quick` shrinks it.
    pub fn configuration(&self, network: &str, name: &str) -> Result<Call> {
        let small = self.args.quick.then(|| self.coevo.file(generated::sizes(network)));
        Ok(Call::new("--config").arg(name).each("--config", small.transpose()?))
    }

    /// The checkpoint of `--weights` for a network.
    pub fn given(&self, network: &str) -> Option<PathBuf> {
        self.given.iter().find(|(name, _)| name == network).map(|(_, path)| path.clone())
    }

    /// The checkpoint that is evaluated, unless it is the shipped one.
    pub fn weights(&self, model: &str, network: &str) -> Result<Option<PathBuf>> {
        match self.given(network) {
            None if self.args.train => self.retrain(model, network).map(Some),
            given => Ok(given),
        }
    }

    /// The header of the checkpoint that is evaluated.
    pub fn checkpoint(&self, model: &str, network: &str) -> Result<Checkpoint> {
        Checkpoint::read(&self.weights(model, network)?.unwrap_or(shipped(model, network)))
    }

    /// Trains a network by the recipe of the shipped weights.
    pub fn retrain(&self, model: &str, network: &str) -> Result<PathBuf> {
        let train = |flags: Call| {
            self.coevo.train(
                network,
                &self.args.data,
                flags.with("--model", model).words(&self.recipe()),
            )
        };
        self.sets.chain_file(if network == "homodimer" { "dimers_train" } else { "train" })?;
        match network {
            "homodimer" => train(Call::new("--from").arg(self.retrain(model, "contacts")?)),
            _ => train(self.configuration(network, "default")?),
        }
    }

    /// Whether this run retrains a network.
    pub fn retrains(&self, network: &str) -> bool {
        self.args.train && self.networks.contains(network) && self.given(network).is_none()
    }

    /// Whether a network's weights can be had without any training that the tables do not need.
    pub fn has(&self, network: &str) -> bool {
        !self.args.train || self.networks.contains(network)
    }

    /// A command that predicts with the evaluated weights of these networks.
    pub fn call(&self, line: &str, model: &str, networks: &[&str]) -> Result<Call> {
        let weights = networks.iter().map(|network| self.weights(model, network));
        let weights = weights.collect::<Result<Vec<_>>>()?.into_iter().flatten();
        Ok(Call::new(line).with("--model", model).each("--weights", weights))
    }

    /// The rows that `work` makes, each with the cells of `labels`; or one that says why not.
    pub fn compute<R: IntoIterator<Item = Row>>(
        &self,
        labels: Row,
        work: impl FnOnce() -> Result<R>,
    ) -> Vec<Row> {
        let labels = labels.with(SOURCE, "computed");
        let error = match work() {
            Ok(rows) => return rows.into_iter().map(|row| labels.clone().join(row)).collect(),
            Err(error) => error,
        };
        let reason = error.downcast_ref::<Missing>().map_or_else(
            || {
                self.failures.update(|count| count + 1);
                format!("failed: {error:#}")
            },
            Missing::to_string,
        );
        eprintln!("{reason}");
        vec![labels.with(SOURCE, reason)]
    }

    /// The rows of a part of a table that needs training: computed and recorded if `--train` was
    /// given and the part is `chosen`, and else as they were last recorded.
    pub fn record(
        &self,
        (table, part, chosen): (&str, &str, &[&str]),
        model: &str,
        budget: &str,
        labels: Row,
        work: impl FnOnce() -> Result<Vec<Row>>,
    ) -> Vec<Row> {
        let (name, model) = (format!("{table}:{part}"), short(model).to_owned());
        self.compute(labels.with("Model", &model), || {
            let (rows, source) = if self.args.train && chosen.contains(&part) {
                let (commit, budget, rows) = (self.commit.clone(), budget.to_owned(), work()?);
                let source = format!("computed; {budget}");
                let record = Record { name, model, commit, budget, rows: rows.clone() };
                records::keep(&self.records, record)?;
                (rows, source)
            } else {
                match records::find(&self.records, &name, &model)? {
                    Some(old) => (old.rows, format!("recorded at {}; {}", old.commit, old.budget)),
                    None => (vec![Row::default()], "not run".into()),
                }
            };
            Ok(Vec::from_iter(rows.into_iter().map(|row| row.with(SOURCE, &source))))
        })
    }
}

/// A language model's name in the report.
pub fn short(model: &str) -> &str {
    Path::new(model).file_name().and_then(|name| name.to_str()).unwrap_or(model)
}

/// The checkout's commit, marked if the crates have changed since.
fn commit() -> Option<String> {
    let git = |line| {
        let output = shell::command(line).output().ok().filter(|output| output.status.success())?;
        String::from_utf8(output.stdout).ok()
    };
    let is_changed = !git("git status --porcelain crates")?.is_empty();
    Some(git("git rev-parse --short HEAD")?.trim().to_owned() + if is_changed { "+" } else { "" })
}
