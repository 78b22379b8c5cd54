//! plmDCA against mean-field DCA.

use anyhow::Result;
use coevo_eval::contacts::Range;

use super::{Experiment, contacts};
use crate::reproduce::coevo::Call;
use crate::reproduce::lab::Lab;
use crate::reproduce::report::{Report, Row, SOURCE};

pub const METHODS: Experiment = Experiment {
    name: "dca",
    title: "plmDCA against mean-field DCA",
    parts: &["plm", "mean-field"],
    networks: &[],
    seconds: |pace, parts| 30.0 * parts.len() as f64 / pace.lab.models().count() as f64,
    run,
};

fn measure(lab: &Lab, part: &str) -> Result<Row> {
    let (chains, out) = (lab.sets.chains("msa_targets")?, lab.coevo.stages.join("dca").join(part));
    let call = Call::new(if part == "plm" { "dca" } else { "dca --mean-field" }).with("-o", &out);
    let call =
        chains.iter().try_fold(call, |call, c| anyhow::Ok(call.arg(lab.sets.alignment(c)?)))?;
    match lab.coevo.output(&call) {
        Err(error) if error.to_string().contains("--features lapack") => {
            return Ok(Row::of(SOURCE, "skipped: this build has no LAPACK"));
        }
        output => output?,
    };
    let truth = lab.sets.chain_file("msa_targets")?;
    Ok(contacts::row(&lab.coevo.evaluate("contacts", &out, &truth)?))
}

fn run(lab: &Lab, parts: &[&str], report: &mut Report) {
    let mut rows = Vec::new();
    for &part in parts {
        let method = if part == "plm" { "plmDCA" } else { part };
        rows.extend(lab.compute(Row::of("Method", method), || Ok([measure(lab, part)?])));
    }
    report.text(
        "The long-range precision of the couplings alone, on the Pfam, trRosetta and CASP14 \
         families. The CoGANPPIS paper chooses plmDCA as the more accurate, without a figure.",
    );
    report.table(&["Method", "Chains"], &contacts::columns(Range::Long), &rows);
}
