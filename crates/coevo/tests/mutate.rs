//! `coevo mutate`.

mod common;
mod dca_support;

use common::{Sandbox, shared};
use dca_support::{a2m, table};

/// A sandbox that holds a saved model in `out/family`.
fn with_model() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("family.a2m", a2m());
    sandbox.succeed(["dca", "family.a2m", "--save-model", "-o", "out"]);
    sandbox
}

const LISTED: [&str; 6] = ["mutate", "out/family", "--mutants", "list.txt", "-o", "effects.tsv"];

#[test]
fn a_scan_has_every_single_mutant() {
    let scan = with_model().succeed(["mutate", "out/family/model.params"]);
    let names: Vec<_> = scan.lines().map(|line| line.split('\t').next().unwrap()).collect();
    assert_eq!(
        (names.len(), names[0], names[1], names[228]),
        (1 + 12 * 19, "mutant", "M21A", "Y32W")
    );
}

#[test]
fn only_the_epistatic_score_sees_a_compensating_mutation() {
    let sandbox = with_model();
    sandbox.write("list.txt", "D23K\nI30E\nD23K:I30E\nWT\nG20A\n");
    sandbox.succeed(LISTED);
    let rows = table(&sandbox.path("effects.tsv"), ["mutant", "epistatic", "independent"]);
    let excess = |column: usize| {
        let [a, b, both] = [0, 1, 2].map(|row| rows[row][column].parse::<f64>().unwrap());
        both - a - b
    };
    assert!(excess(1) > 3.0 && excess(2).abs() < 1e-5);
    assert_eq!(rows[3..], [["WT", "0.000000", "0.000000"], ["G20A", "NA", "NA"]]);
}

#[test]
fn mistakes_are_refused_with_their_line() {
    let sandbox = with_model();
    for (list, cause) in
        [("A23K", "position 23 is D"), ("D23X", "X is not among"), ("=1+1", "not a")]
    {
        sandbox.write("list.txt", format!("M21A\n{list}\n"));
        let message = sandbox.fail(LISTED);
        assert!(message.contains("list.txt: line 2") && message.contains(cause), "{message}");
        assert!(!sandbox.path("effects.tsv").exists());
    }
    assert!(sandbox.fail(["mutate", "family.a2m"]).contains("not a model"));
    assert!(sandbox.fail(["mutate", "out"]).contains("--save-model"));
}

/// Spearman's correlation. Ties are too few here to need shared ranks.
fn spearman(pairs: &[[f64; 2]]) -> f64 {
    let mut differences = vec![0.0; pairs.len()];
    for (column, sign) in [(0, 1.0), (1, -1.0)] {
        let mut order = Vec::from_iter(0..pairs.len());
        order.sort_by(|&a, &b| pairs[a][column].total_cmp(&pairs[b][column]));
        order.iter().enumerate().for_each(|(rank, &at)| differences[at] += sign * rank as f64);
    }
    let count = pairs.len() as f64;
    1.0 - 6.0 * differences.iter().map(|d| d * d).sum::<f64>() / (count * (count * count - 1.0))
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_tem1_scan_follows_measured_fitness() {
    let (sandbox, measured) = (Sandbox::new(), shared("dca/dms/BLAT_ECOLX_stiffler2015.tsv"));
    sandbox.succeed(args!["dca", shared("dca/dms/BLAT_ECOLX.a2m.gz"), "--save-model", "-o", "out"]);
    sandbox.succeed(args!["mutate", "out/BLAT_ECOLX", "--mutants", measured, "-o", "effects.tsv"]);
    let ours = table(&sandbox.path("effects.tsv"), ["epistatic"]);
    let both = ours.iter().zip(table(&measured, ["fitness_amp2500"]));
    let both: Vec<_> =
        both.filter_map(|([a], [b])| Some([a.parse().ok()?, b.parse().ok()?])).collect();
    assert_eq!(both.len(), 4807);
    assert!(spearman(&both) >= 0.70, "{}", spearman(&both));
}
