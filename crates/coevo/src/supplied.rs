//! Inputs of the site network that users have from other programs: PSSMs and NetSurfP's tables.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use coevo_io::netsurfp::{self, EIGHT_STATES, Surface};
use coevo_io::{AMINO_ACIDS, Kind, Protein, Source, profile};
use coevo_models::sites::STATES;
pub use coevo_models::sites::Supplied;
use ndarray::{Array2, Axis, concatenate};

use crate::input::{self, Companions};

/// An array for each sequence in a file.
type Arrays = HashMap<Vec<u8>, Array2<f32>>;

/// One file with any number of proteins, or a folder with a file `<id>.*` for each. Within a file,
/// a protein is found by its sequence, since other programs change or drop its id.
pub struct Tables {
    files: Companions,
    read: fn(Source) -> coevo_io::Result<Arrays>,
    /// The file that was read last.
    open: RefCell<(PathBuf, Arrays)>,
}

impl Tables {
    /// The PSI-BLAST or HHM profiles at `path`, for [`Supplied::pssm`].
    pub fn pssms(path: &Path) -> Result<Self> {
        let files = Companions::new(path, &[Kind::Pssm, Kind::Hhm])?;
        let read = |source| {
            let profiles = profile::read(source)?.into_iter();
            Ok(profiles.map(|profile| (key(&profile.protein), profile.scores)).collect())
        };
        Ok(Self { files, read, open: RefCell::default() })
    }

    /// NetSurfP's predictions at `path`, for [`Supplied::structure`].
    pub fn surfaces(path: &Path) -> Result<Self> {
        let read = |source| {
            Ok(netsurfp::read(source)?.iter().map(|it| (key(&it.protein), table(it))).collect())
        };
        Ok(Self { files: Companions::new(path, &[Kind::Table])?, read, open: RefCell::default() })
    }

    /// The array of `protein`, if there is one. A file of one other protein is an error.
    pub fn find(&self, protein: &Protein) -> Result<Option<Array2<f32>>> {
        let Some(path) = self.files.find(protein)? else { return Ok(None) };
        let open = &mut *self.open.borrow_mut();
        if open.0 != path {
            *open = (path.clone(), input::read(&path, self.read)?);
        }
        let found = open.1.get(&key(protein)).cloned();
        ensure!(
            found.is_some() || open.1.len() > 1,
            "{}: it is of another sequence than {}",
            input::name(&path),
            protein.id.escape_debug()
        );
        Ok(found)
    }
}

/// A sequence with X for each rare letter, as those programs write it.
fn key(protein: &Protein) -> Vec<u8> {
    let common = |&letter| if AMINO_ACIDS.contains(&letter) { letter } else { b'X' };
    protein.residues().iter().map(common).collect()
}

fn table(surface: &Surface) -> Array2<f32> {
    let column = |state| EIGHT_STATES.find(char::from(state)).expect("both are DSSP's states");
    let states = surface.q8.select(Axis(1), &STATES.map(column));
    concatenate![Axis(1), states, surface.rsa.view().insert_axis(Axis(1))]
}
