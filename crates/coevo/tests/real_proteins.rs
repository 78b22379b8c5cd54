//! The shipped weights and ESM-2 35M, on real proteins.

mod common;

use std::ffi::OsString;
use std::fs;
use std::sync::Arc;

use coevo::language_model::LanguageModel;
use coevo_models::esm::Maps;
use coevo_nn::{Checkpoint, Cpu, Precision, Storage};
use common::{Sandbox, shared, testdata};

/// The mean long-range P@L of some results.
fn long_range_precision(sandbox: &Sandbox, arguments: &[OsString]) -> f64 {
    let scores = sandbox.json(args!["eval", "contacts", "--json"].iter().chain(arguments));
    scores["precision"]["long"]["L"]["value"].as_f64().unwrap_or_else(|| panic!("{scores}"))
}

#[test]
#[ignore = "needs ESM-2 35M from huggingface.co"]
fn esm_agrees_with_transformers() {
    let reference = fs::read(testdata("esm2_35m/reference.safetensors")).unwrap();
    let (reference, cpu) = (Checkpoint::from_bytes(&reference).unwrap(), Cpu::new(Precision::F32));
    let esm = "35m"
        .parse::<LanguageModel>()
        .unwrap()
        .load(&cpu, false, &(Arc::new(|_| {}) as _))
        .unwrap();
    let found = esm.run(&cpu, &[reference.description.as_bytes()], Maps::Contacts).remove(0);
    let contacts = cpu.download(&found.contacts.unwrap()).mapv(|x| 1.0 / (1.0 + (-x).exp()));
    for (name, found) in [
        ("embedding", cpu.download(&found.embedding)),
        ("logits", found.logits),
        ("contacts", contacts),
    ] {
        let largest =
            |values: &ndarray::Array2<f32>| values.fold(0.0f32, |largest, x| largest.max(x.abs()));
        let error =
            largest(&(found - &reference.matrices[name])) / largest(&reference.matrices[name]);
        println!("{name}: {error:e}");
        assert!(error < 1e-4, "{name}: {error}");
    }
}

#[test]
#[ignore = "needs ../shared/data, and ESM-2 35M from huggingface.co"]
fn dhfr_gets_couplings_contacts_and_sites() {
    let sandbox = Sandbox::new();
    let alignment = shared("dca/cases/medium_DHFR.orig.a2m.gz");
    sandbox.succeed(args![
        "predict",
        testdata("dhfr.fasta"),
        "--msa",
        alignment,
        "--model",
        "35m",
        "-o",
        "out"
    ]);
    let structure = shared("dca/cases/medium_DHFR.pdb.gz");
    let [couplings, contacts] = ["couplings", "contacts"]
        .map(|scores| long_range_precision(&sandbox, &args!["out", structure, "--scores", scores]));
    assert!(couplings >= 0.55 && contacts > couplings, "{couplings} and {contacts}");
    assert_eq!(sandbox.read("out/DYR_ECOLI/sites.tsv").lines().count(), 1 + 159);
}

#[test]
#[ignore = "needs ../shared/data, and ESM-2 35M from huggingface.co"]
fn the_contact_network_beats_the_language_models_own_head() {
    let (sandbox, chains) = (Sandbox::new(), shared("contacts/test_cameo2022.jsonl.gz"));
    let precision = |out: &str, flags: &[&str]| {
        let words = args!["contacts", chains, "--model", "35m", "--shard", "1/6", "-o", out];
        sandbox.succeed(words.into_iter().chain(flags.iter().map(OsString::from)));
        long_range_precision(&sandbox, &args![out, chains, "--allow-missing"])
    };
    let (network, head) = (precision("network", &[]), precision("head", &["--esm-head"]));
    assert!(network > head + 0.05, "{network} against {head}");
}

#[test]
#[ignore = "needs ../shared/data, and ESM-2 35M from huggingface.co"]
fn the_homodimer_network_is_far_above_chance() {
    let (sandbox, dimers) = (Sandbox::new(), shared("contacts/dimers_test.jsonl.gz"));
    let flags = args!["--homodimer", "--model", "35m", "--shard", "1/2", "-o", "out"];
    sandbox.succeed(args!["contacts", dimers].into_iter().chain(flags));
    let flags = args!["--scores", "homodimer", "--allow-missing", "--json"];
    let scores = sandbox.json(args!["eval", "contacts", "out", dimers].iter().chain(&flags));
    assert!(scores["precision"]["interchain"]["10"]["value"].as_f64().unwrap() > 0.15, "{scores}");
}

#[test]
#[ignore = "needs ../shared/data, and ESM-2 35M from huggingface.co"]
fn the_site_network_is_far_above_chance() {
    let (sandbox, labels) = (Sandbox::new(), shared("sites/labels/dset448.txt.gz"));
    sandbox.succeed(args!["sites", labels, "--model", "35m", "-o", "out"]);
    let scores = sandbox.json(args!["eval", "sites", "out", labels, "--json"]);
    assert!(
        scores["methods"]["probability"]["average_precision"]["value"].as_f64().unwrap() >= 0.30,
        "{scores}"
    );
}
