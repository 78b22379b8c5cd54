//! The sizes of the site sets, as in Table 1 of the CoGANPPIS paper.

use coevo_io::labels::Labelled;

use super::{Experiment, protocol};
use crate::reproduce::lab::Lab;
use crate::reproduce::report::{Report, Row};

const COLUMNS: [&str; 6] = ["Proteins", "Residues", "Sites", "Training", "Validation", "Test"];

pub const SETS: Experiment = Experiment {
    name: "site-sets",
    title: "The site sets (CoGANPPIS, Table 1)",
    parts: &[],
    networks: &[],
    seconds: |_, _| 2.0,
    run,
};

fn residues(proteins: &[Labelled]) -> usize {
    proteins.iter().map(|known| known.sites.len()).sum()
}

fn sizes(proteins: &[Labelled]) -> Row {
    let sites = proteins.iter().flat_map(|known| &known.sites).filter(|&&site| site).count();
    Row::of("Proteins", proteins.len()).with("Residues", residues(proteins)).with("Sites", sites)
}

fn run(lab: &Lab, _: &[&str], report: &mut Report) {
    let quoted = |set, figures| Row::of("Set", set).quoting("the paper", &COLUMNS, figures);
    let mut rows = Vec::new();
    for (title, figures) in [
        ("Dset422", "422 88040 13536 352/75398 21/3593 49/9049"),
        ("Dset448", "448 116500 15810 373/100189 22/4522 53/11789"),
    ] {
        rows.extend(lab.compute(Row::of("Set", title), || {
            let set = title.to_lowercase();
            let mut row = sizes(&lab.sets.labelled(&set)?);
            for (column, part) in COLUMNS[3..].iter().zip(["train", "val", "test"]) {
                let proteins = lab.sets.split(&set, part)?;
                row = row.with(column, format!("{}/{}", proteins.len(), residues(&proteins)));
            }
            Ok([row])
        }));
        rows.push(quoted(title, figures));
    }
    let labels = Row::of("Set", "Our pretraining set");
    rows.extend(lab.compute(labels, || {
        let (_, proteins): (Vec<_>, Vec<_>) = protocol::pretraining_set(lab)?.into_iter().unzip();
        Ok([sizes(&proteins)])
    }));
    rows.push(quoted("Dset4331", "4331 1263453 149342 3594/1042757 216/62890 521/157806"));
    report.text(
        "The parts of a split are given as proteins/residues. The paper's pretraining set, \
         Dset4331, is not available. In its place stand the chains of PPBS and Dset500 that have \
         no homologue in Dset422 or Dset448.",
    );
    report.table(&["Set"], &COLUMNS, &rows);
}
