//! What goes with each protein before the networks run: its alignment, its structure and the
//! tables of other programs.

use std::path::PathBuf;

use anyhow::{Context, Result};
use coevo::couplings;
use coevo::input::{self, Companions};
use coevo::output::file;
use coevo::pipeline::Settings;
use coevo::prediction::{Couplings, Prediction};
use coevo::search::{Found, Search, Tool};
use coevo::supplied::{Supplied, Tables};
use coevo_io::{Alignment, Protein};
use plmdca::Plm;
use serde_json::Value;

use crate::cli::batch::Task;
use crate::cli::dca;
use crate::cli::progress::Console;

/// The flags that name alignments and structures.
#[derive(Default, clap::Args)]
pub struct Homologues {
    /// The protein's alignment, or a folder with an <id>.* for each protein that has one
    #[arg(long, value_name = "FILE|DIR")]
    msa: Option<PathBuf>,
    /// Search this FASTA file, or MMseqs2 or BLAST database, for each protein without an alignment
    #[arg(long, value_name = "DB")]
    database: Option<PathBuf>,
    /// The program that searches [default: the first of these that is installed]
    #[arg(long, value_enum, requires = "database", value_name = "PROGRAM")]
    search: Option<Tool>,
    /// A known structure, or a folder of <id>.* files, whose contacts the report then shows
    #[arg(long, value_name = "FILE|DIR")]
    structure: Option<PathBuf>,
}

/// The flags that name other programs' inputs for the site network.
#[derive(Default, clap::Args)]
pub struct Features {
    /// A PSI-BLAST or HHM profile, a table of PSSMs, or a folder of <id>.* profiles
    #[arg(long, value_name = "FILE|DIR")]
    pssm: Option<PathBuf>,
    /// NetSurfP-3.0's CSV, or a folder of <id>.* ones, in place of our secondary structure and RSA
    #[arg(long, value_name = "FILE|DIR")]
    netsurfp: Option<PathBuf>,
}

/// A protein, with what was found for it.
pub struct Input {
    protein: Protein,
    alignment: Option<PathBuf>,
    structure: Option<PathBuf>,
    supplied: Supplied,
}

/// The files and the database that those flags name.
pub struct Sources<'a> {
    alignments: Option<Companions>,
    search: Option<Search>,
    structures: Option<Companions>,
    pssms: Option<Tables>,
    surfaces: Option<Tables>,
    settings: &'a Settings,
    console: &'a Console,
}

impl<'a> Sources<'a> {
    pub fn open(
        Homologues { msa, database, search, structure }: &Homologues,
        Features { pssm, netsurfp }: &Features,
        settings: &'a Settings,
        console: &'a Console,
    ) -> Result<Self> {
        Ok(Self {
            alignments: msa.as_deref().map(Companions::alignments).transpose()?,
            search: database.as_deref().map(|path| Search::new(path, *search)).transpose()?,
            structures: structure.as_deref().map(Companions::structures).transpose()?,
            pssms: pssm.as_deref().map(Tables::pssms).transpose()?,
            surfaces: netsurfp.as_deref().map(Tables::surfaces).transpose()?,
            settings,
            console,
        })
    }

    /// Every setting that results depend on.
    pub fn describe(&self) -> Result<Value> {
        let mut settings = self.settings.describe()?;
        settings["search"] = self.search.as_ref().map(Search::describe).into();
        settings["msa"] = self.alignments.is_some().into();
        settings["pssm"] = self.pssms.is_some().into();
        settings["netsurfp"] = self.surfaces.is_some().into();
        Ok(settings)
    }

    /// Finds what there is for a protein.
    pub fn task(&self, protein: Protein) -> Result<Task<Input>> {
        let [alignment, structure] = [&self.alignments, &self.structures]
            .map(|files| files.as_ref().map_or(Ok(None), |files| files.find(&protein)));
        let [pssm, surface] = [&self.pssms, &self.surfaces]
            .map(|tables| tables.as_ref().map_or(Ok(None), |tables| tables.find(&protein)));
        let (alignment, structure) = (alignment?, structure?);
        let supplied = Supplied { pssm: pssm?, structure: surface? };

        // A table can hold many proteins, so a task depends on its own rows and not on the file.
        let rows = [&supplied.pssm, &supplied.structure].into_iter().flatten().flatten();
        let rows: Vec<_> = rows.flat_map(|value| value.to_le_bytes()).collect();
        let files = alignment.iter().chain(&structure).cloned().collect();
        let input = Input { protein: protein.clone(), alignment, structure, supplied };
        let mut task = Task::for_protein(&protein, files, input);
        task.key += &coevo_models::digest(&rows);
        Ok(task)
    }

    /// Each protein's prediction, with everything that needs no network.
    pub fn start(&self, inputs: Vec<Input>) -> Result<Vec<Result<Prediction>>> {
        let checked = |input: Input| self.settings.check(input.protein.len()).map(|()| input);
        let inputs: Vec<_> = inputs.into_iter().map(checked).collect();
        let unaligned = inputs.iter().flatten().filter(|input| input.alignment.is_none());
        let unaligned: Vec<_> = unaligned.map(|input| &input.protein).collect();
        let search = self.search.as_ref().filter(|_| !unaligned.is_empty());
        let found = search.map(|search| search.homologues_of_all(&unaligned)).transpose()?;
        let mut found = found.into_iter().flatten();
        let mut start = |input: Input| {
            let found = if input.alignment.is_none() { found.next().flatten() } else { None };
            self.start_one(input, found)
        };
        Ok(inputs.into_iter().map(|input| start(input?)).collect())
    }

    fn start_one(&self, input: Input, found: Option<Found>) -> Result<Prediction> {
        let Input { protein, alignment, structure, supplied } = input;
        let structure = structure.map(|path| input::structure_of(&path, &protein)).transpose()?;
        let mut prediction = Prediction { structure, supplied, ..Prediction::new(protein) };
        if let Some(path) = alignment {
            let alignment = input::alignment_of(&path, &prediction.protein)?;
            prediction.couplings =
                Some(self.couplings(&alignment).with_context(|| input::name(&path))?);
        } else if let Some(Found { alignment, a3m }) = found {
            prediction.couplings = Some(self.couplings(&alignment)?);
            prediction.attach(file::ALIGNMENT, move |out| out.write_all(&a3m));
        }
        self.note_missing(&mut prediction);
        Ok(prediction)
    }

    fn couplings(&self, alignment: &Alignment) -> Result<Couplings> {
        let (plm, max_memory) =
            (Plm::new().device(self.settings.device.gpu()), self.settings.max_memory);
        let settings = couplings::Settings { plm, max_memory, ..Default::default() };
        couplings::infer(alignment, &settings, dca::progress_bar(self.console))
    }

    /// Says what was asked for and is not there, on the screen and in `summary.json`.
    fn note_missing(&self, prediction: &mut Prediction) {
        let (alone, Supplied { pssm, structure }) =
            (prediction.couplings.is_none(), &prediction.supplied);
        let cases = [
            (
                alone && self.search.is_some(),
                "no homologue was found, so its sequence alone is used",
            ),
            (
                alone && self.search.is_none() && self.alignments.is_some(),
                "no alignment was found, so its sequence alone is used",
            ),
            (
                self.pssms.is_some() && pssm.is_none(),
                "no PSSM was found, so our own profile is used",
            ),
            (
                self.surfaces.is_some() && structure.is_none(),
                "NetSurfP's table lacks it, so our own secondary structure is used",
            ),
        ];
        let notes: Vec<_> = cases.into_iter().filter(|case| case.0).map(|case| case.1).collect();
        for note in &notes {
            self.console.note(format!("{}: {note}", prediction.protein.id.escape_debug()));
        }
        if !notes.is_empty() {
            prediction.note("missing_inputs", notes);
        }
    }
}
