//! What an alignment adds to the prediction from one sequence.

use anyhow::Result;
use coevo_eval::contacts::Range;
use coevo_io::chains::Chain;

use super::{Experiment, contacts, sites};
use crate::reproduce::coevo::Predictions;
use crate::reproduce::estimates::{self, Scored};
use crate::reproduce::lab::{Lab, short};
use crate::reproduce::report::{Report, Row, SOURCE};
use crate::reproduce::sets::Aligned;

pub const CONTACTS: Experiment = Experiment {
    name: "contacts-msa",
    title: "Contacts with an alignment",
    parts: &[],
    networks: &["contacts"],
    seconds: |pace, _| pace.maps(7000.0) + 10.0,
    run: for_contacts,
};

pub const SITES: Experiment = Experiment {
    name: "sites-msa",
    title: "Sites with an alignment",
    parts: &[],
    networks: &["sites"],
    seconds: |pace, _| pace.read(37_000.0) + 90.0,
    run: for_sites,
};

fn for_contacts(lab: &Lab, _: &[&str], report: &mut Report) {
    let mut rows = Vec::new();
    for model in lab.models() {
        let labels = |set| Row::of("Families", set).with("Model", short(model));
        rows.extend(lab.compute(labels("CASP14"), || tested(lab, model)));
        rows.extend(lab.compute(labels("Pfam, trRosetta"), || cross_validated(lab, model)));
    }
    report.text(
        "Long-range precision, and its gain at L over the same chains without an alignment. The \
         CASP14 families are for testing only. The others fit the correction by couplings, so \
         their figures are those of the cross-validation in `coevo train`.",
    );
    let [.., whole] = contacts::columns(Range::Long);
    report.table(&["Families", "Model", "Alignment", "Chains"], &[&whole, "Gain"], &rows);
}

fn tested(lab: &Lab, model: &str) -> Result<Vec<Row>> {
    let mut chains = lab.sets.chains("msa_targets")?;
    chains.retain(|chain| chain.src.starts_with("casp"));
    let paths = chains.iter().map(|chain| Ok((chain.seq.as_str(), lab.sets.alignment(chain)?)));
    let whole = lab.coevo.alignments(paths.collect::<Result<Vec<_>>>()?)?;
    let only_row = |chain: &Chain| format!(">query\n{}\n", chain.seq).into_bytes();
    let single = lab.coevo.folder(chains.iter().map(|c| Ok((c.seq.as_str(), only_row(c)))))?;
    let evaluate = |alignments| {
        let call = lab.call("contacts", model, &["contacts"])?.each("--msa", alignments);
        contacts::evaluate(lab, &contacts::predict(lab, call, &chains)?.folder, &chains)
    };
    let without = evaluate(None)?;
    let mut rows = vec![contacts::row(&without).with("Alignment", "none")];
    for (name, alignments) in [("one row", single), ("whole", whole)] {
        let with = evaluate(Some(alignments))?;
        let row = contacts::row(&with).with("Alignment", name);
        rows.push(row.estimates(["Gain"], [contacts::gain(&with, &without)]));
    }
    Ok(rows)
}

fn cross_validated(lab: &Lab, model: &str) -> Result<Vec<Row>> {
    let record = &lab.checkpoint(model, "contacts")?.description["training"]["alignments"];
    let Some(without) = record["without_alignment"].as_f64() else {
        return Ok(vec![Row::of(SOURCE, "not run: these weights saw no alignment")]);
    };
    let row = |name, precision: f64| {
        Row::of("Alignment", name)
            .with("Chains", &record["families"])
            .with("long L", format!("{precision:.3}"))
            .with(SOURCE, "recorded in the checkpoint")
    };
    let depths = [(2, "every 100th row"), (1, "every 12th row"), (0, "whole")];
    let with = depths.into_iter().filter_map(|(at, name)| {
        let precision = record["cross_validated_deepest_first"][at].as_f64()?;
        Some(row(name, precision).with("Gain", format!("{:.3}", precision - without)))
    });
    Ok([row("none", without)].into_iter().chain(with).collect())
}

/// The labelled proteins with an alignment that the weights have not learnt from, and their sites,
/// couplings and attention.
pub fn predict_sites(lab: &Lab, model: &str) -> Result<(Vec<Aligned>, Predictions)> {
    let aligned = lab.sets.aligned_and_unseen()?;
    let paths = aligned.iter().map(|one| (one.known.protein.sequence.as_str(), &one.path));
    let call = lab.call("sites --attention", model, &["sites"])?;
    let call = call.with("--msa", lab.coevo.alignments(paths)?);
    let predictions = sites::predict_with(lab, call, aligned.iter().map(|one| &one.known))?;
    Ok((aligned, predictions))
}

fn for_sites(lab: &Lab, _: &[&str], report: &mut Report) {
    let mut rows = Vec::new();
    for model in lab.models() {
        rows.extend(lab.compute(Row::of("Model", short(model)), || {
            let (aligned, with) = predict_sites(lab, model)?;
            let without = sites::predict(lab, model, aligned.iter().map(|one| &one.known))?;
            let row = |partners: &[&str]| {
                let read = |predictions| -> Result<_> {
                    let each = partners.iter().map(|&partner| {
                        let chosen = aligned.iter().filter(|one| one.partner() == partner);
                        Scored::read(predictions, partner, chosen.map(|one| &one.known))
                    });
                    Ok([each.collect::<Result<Vec<_>>>()?.concat()])
                };
                let (with, without) = (read(&with)?, read(&without)?);
                Ok(Row::of("Partner", partners.join(" and "))
                    .with("Proteins", with[0].len())
                    .estimates(["Without"], estimates::auprc(&without, &[]))
                    .estimates(["With", "Gain"], estimates::auprc(&with, &without)))
            };
            [&["any"][..], &["hetero"], &["any", "hetero"]]
                .map(row)
                .into_iter()
                .collect::<Result<Vec<_>>>()
        }));
    }
    report.text(
        "AUPRC on the proteins of `sites/msa` that are not trainable, less those that are in the \
         training list under another name. Each is scored by the output for its labels' kind of \
         partner. An alignment here is a relative's, projected onto the protein.",
    );
    report.table(&["Model", "Partner", "Proteins"], &["Without", "With", "Gain"], &rows);
}
