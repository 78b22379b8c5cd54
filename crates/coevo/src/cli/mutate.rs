//! `coevo mutate`.

mod list;

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use coevo::input;
use coevo::output::write_atomically;
use plmdca::{IndependentSites, Model, ParameterFile};
use rayon::prelude::*;

use self::list::{Mutant, Substitution};
use super::dca::MODEL_FILE;
use super::progress::Console;

const EXAMPLES: &str = "\
Examples:
  coevo dca family.a2m --gaps ignore --save-model -o out
  coevo mutate out/family > scan.tsv
  echo E104K,G238S | coevo mutate out/family --mutants -";

/// Score mutations with a saved Potts model; below 0 is worse than the wild type
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A folder from `coevo dca --save-model`, or a file in plmc's parameter format
    model: PathBuf,
    /// One mutant a line, such as A42G or A42G,K73R, or a table with a `mutant` column
    /// [default: every single mutant]
    #[arg(long, value_name = "FILE")]
    mutants: Option<PathBuf>,
    /// Write the table here [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(args: Args, console: &Console) -> Result<ExitCode> {
    let mut path = args.model;
    if path.is_dir() {
        let folder = input::name(&path);
        path.push(MODEL_FILE);
        ensure!(path.exists(), "{folder} holds no {MODEL_FILE}; run `coevo dca --save-model`");
    }
    let file = ParameterFile::read(input::open(&path)?).with_context(|| input::name(&path))?;
    let scorer = Scorer::new(&file).with_context(|| input::name(&path))?;
    let mutants = match &args.mutants {
        Some(path) => input::read(path, |source| list::read(source, |one| scorer.check(one)))?,
        None => scorer.single_mutants(),
    };

    let effects: Vec<_> = mutants.par_iter().map(|mutant| scorer.effects(mutant)).collect();
    let unscored = effects.iter().filter(|effects| effects.is_none()).count();
    if unscored > 0 {
        console.note(format!("{unscored} mutants are NA: the model lacks one of their positions"));
    }
    let write = |writer: &mut dyn Write| {
        writeln!(writer, "mutant\tepistatic\tindependent")?;
        for (mutant, effects) in mutants.iter().zip(&effects) {
            match effects {
                Some((full, independent)) => {
                    writeln!(writer, "{mutant}\t{full:.6}\t{independent:.6}")
                }
                None => writeln!(writer, "{mutant}\tNA\tNA"),
            }?;
        }
        writer.flush()
    };
    match &args.out {
        Some(path) => write_atomically(path, |file| write(file))?,
        None => write(&mut BufWriter::new(io::stdout().lock()))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A model, addressed in the user's numbering.
struct Scorer<'a> {
    model: &'a Model,
    independent: IndependentSites,
    wild_type: &'a [u8],
    numbers: &'a [i32],
    /// The site of each number at which the wild type has a letter of the model.
    sites: HashMap<i32, usize>,
}

impl<'a> Scorer<'a> {
    fn new(file: &'a ParameterFile) -> Result<Self> {
        let (model, provenance) = (file.model(), file.provenance());
        let (wild_type, numbers) = (&provenance.query, &provenance.numbers);
        let has_letter =
            |&site: &usize| is_letter(wild_type[site]) && model.state(wild_type[site]).is_some();
        let sites: HashMap<_, _> =
            (0..model.sites()).filter(has_letter).map(|site| (numbers[site], site)).collect();
        ensure!(!sites.is_empty(), "the model has no wild type; fit it with a focus sequence (-f)");
        Ok(Self { model, independent: file.independent_sites(), wild_type, numbers, sites })
    }

    /// Every change of one letter to another, position by position.
    fn single_mutants(&self) -> Vec<Mutant> {
        let sites = self.numbers.iter().zip(self.wild_type);
        let sites = sites.filter(|(number, _)| self.sites.contains_key(number));
        let mutants = sites.flat_map(|(&number, &from)| {
            let others = self.model.states().bytes().filter(move |&to| is_letter(to) && to != from);
            others.map(move |to| Mutant(vec![Substitution { from, number, to }]))
        });
        mutants.collect()
    }

    /// What is wrong with a substitution, if anything. A position outside the model is not wrong.
    fn check(&self, Substitution { from, number, to }: Substitution) -> Result<(), String> {
        let wild = self.sites.get(&number).map_or(from, |&site| self.wild_type[site]);
        if !wild.eq_ignore_ascii_case(&from) {
            let [wild, from] = [wild, from].map(char::from);
            Err(format!("position {number} is {wild} in the model's wild type, not {from}"))
        } else if self.model.state(to).is_none() {
            Err(format!(
                "{} is not among the model's states, {}",
                char::from(to),
                self.model.states()
            ))
        } else {
            Ok(())
        }
    }

    /// The change in energy with the couplings and without, if the model has all the positions.
    fn effects(&self, mutant: &Mutant) -> Option<(f64, f64)> {
        let (mut changes, mut independent) = (Vec::new(), 0.0);
        for &Substitution { from, number, to } in &mutant.0 {
            let site = *self.sites.get(&number)?;
            changes.push((site, to));
            independent +=
                self.independent.effect(site, self.model.state(from)?, self.model.state(to)?);
        }
        Some((self.model.mutation_effect(self.wild_type, &changes).ok()?, independent))
    }
}

fn is_letter(symbol: u8) -> bool {
    symbol.is_ascii_alphanumeric()
}
