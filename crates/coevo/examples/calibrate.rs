//! Chooses and checks the defaults of `coevo dca` on families with known structure: compares gap
//! treatments and gauges, and fits the coefficients of `coevo::couplings::probability`.
//!
//!     cargo run --release --example calibrate -- DATA/contacts [FOLDER]
//!
//! FOLDER holds CCMpred's `<id>.mat` for comparison. The CASP families are never used. The others,
//! sorted by id, go alternately to the half that choices are made on and to the held-out half.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use coevo::couplings::probability::{DISTANT, Family, TERMS};
use coevo::couplings::{self, Settings};
use coevo::input;
use coevo_eval::contacts::{Range, TopPairs, in_contact};
use coevo_io::chains::Chain;
use ndarray::{Array1, Array2, Axis, aview1};
use plmdca::{Apc, Gaps, Gauge, Plm};

/// The half of the families that choices are made on is 0.
const HELD_OUT: usize = 1;

/// For each method and half, every family's long-range precision at L/5, L/2 and L.
type Precisions = BTreeMap<(String, usize), Vec<[f64; 3]>>;

/// A resolved pair of residues.
struct Pair {
    terms: [f32; TERMS],
    is_contact: bool,
    is_distant: bool,
    half: usize,
}

fn main() -> Result<()> {
    let mut args = std::env::args_os().skip(1).map(PathBuf::from);
    let (data, ccmpred) = (args.next().context("name the `contacts` folder")?, args.next());
    let read_chains = |source| coevo_io::chains::read(source).collect();
    let mut chains: Vec<Chain> = input::read(&data.join("msa_targets.jsonl.gz"), read_chains)?;
    chains.retain(|chain| !chain.src.starts_with("casp"));
    chains.sort_by(|a, b| a.id.cmp(&b.id));

    let (mut precisions, mut pairs) = (Precisions::new(), Vec::new());
    for (at, chain) in chains.iter().enumerate() {
        let mut record = |method: String, scores: Array2<f32>| {
            let top = TopPairs::within_chain(scores.view(), &chain.cb, Range::Long);
            let values = [5, 2, 1].map(|k| top.precision_at_l_over(k).unwrap_or(f64::NAN));
            eprintln!("{}/{}\t{}\t{method}\t{values:.4?}", at + 1, chains.len(), chain.id);
            precisions.entry((method, at % 2)).or_default().push(values);
        };
        pairs.extend(fit_family(&data, chain, at % 2, &mut record)?);
        if let Some(folder) = &ccmpred {
            let path = folder.join(format!("{}.mat", chain.id));
            record("CCMpred".into(), input::read(&path, coevo_io::matrix::read)?);
        }
    }

    println!("method\thalf\tfamilies\tL/5\tL/2\tL");
    for ((method, half), values) in precisions {
        let (half, count) = (if half == HELD_OUT { "held out" } else { "choice" }, values.len());
        let mean = Array2::from(values).sum_axis(Axis(0)) / count as f64;
        println!("{method}\t{half}\t{count}\t{:.4}\t{:.4}\t{:.4}", mean[0], mean[1], mean[2]);
    }
    print_reliability(&pairs, &regress(pairs.iter().filter(|pair| pair.half != HELD_OUT)));
    println!("\ncoefficients from all families:\n{:.4}", regress(pairs.iter()));
    Ok(())
}

/// Records the scores of every setting, and returns the pairs under the default.
fn fit_family(
    data: &Path,
    chain: &Chain,
    half: usize,
    record: &mut impl FnMut(String, Array2<f32>),
) -> Result<Vec<Pair>> {
    let path = data.join(format!("msa/{}.aln.gz", chain.id));
    let alignment = input::alignment(&path, Default::default())?;
    let mut pairs = Vec::new();
    for gaps in [Gaps::State, Gaps::Ignore] {
        let settings = Settings { plm: Plm::new().gaps(gaps), ..Settings::default() };
        let analysis = couplings::analyse(&alignment, &settings, |_| {})?;
        let (found, model) = (analysis.couplings, analysis.fit.context("no model")?.model);
        for gauge in [Gauge::ZeroSum, Gauge::Fitted] {
            let scores = Apc::default().correct(model.norms(gauge, gaps == Gaps::State).view());
            record(format!("{gaps:?}, {gauge:?}"), scores);
        }
        if gaps == Gaps::default() {
            let family = Family::new(found.scores.view(), found.effective_sequences, &[]);
            pairs.extend(plmdca::pairs(chain.cb.len()).filter_map(|(i, j)| {
                let (is_contact, is_distant) = (in_contact(&chain.cb, i, j)?, j - i >= DISTANT);
                Some(Pair { terms: family.terms(i, j), is_contact, is_distant, half })
            }));
        }
    }
    Ok(pairs)
}

impl Pair {
    fn probability(&self, coefficients: &Array1<f64>) -> f64 {
        1.0 / (1.0 + (-aview1(&self.terms.map(f64::from)).dot(coefficients)).exp())
    }
}

/// Logistic regression by Newton's method, with a slight ridge since neighbours always touch.
fn regress<'a>(pairs: impl Iterator<Item = &'a Pair> + Clone) -> Array1<f64> {
    const RIDGE: f64 = 0.1;
    let mut coefficients = Array1::zeros(TERMS);
    for _ in 0..20 {
        let (mut gradient, mut hessian) = (RIDGE * &coefficients, RIDGE * Array2::eye(TERMS));
        for pair in pairs.clone() {
            let (terms, p) = (pair.terms.map(f64::from), pair.probability(&coefficients));
            gradient.scaled_add(p - f64::from(pair.is_contact), &aview1(&terms));
            for (mut row, term) in hessian.outer_iter_mut().zip(terms) {
                row.scaled_add(p * (1.0 - p) * term, &aview1(&terms));
            }
        }
        coefficients -= &solve(hessian, gradient);
    }
    coefficients
}

/// Gauss–Jordan elimination, for a positive definite matrix.
fn solve(mut matrix: Array2<f64>, mut vector: Array1<f64>) -> Array1<f64> {
    for pivot in 0..TERMS {
        let row = matrix.row(pivot).to_owned();
        for other in (0..TERMS).filter(|&other| other != pivot) {
            let factor = matrix[[other, pivot]] / row[pivot];
            matrix.row_mut(other).scaled_add(-factor, &row);
            vector[other] -= factor * vector[pivot];
        }
    }
    vector / matrix.diag()
}

/// How often held-out distant pairs are contacts, by the probability that they were given.
fn print_reliability(pairs: &[Pair], coefficients: &Array1<f64>) {
    println!("\nprobability\theld-out pairs\tmean probability\tcontacts");
    for bounds in [0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0].windows(2) {
        let (mut count, mut predicted, mut found) = (0.0, 0.0, 0.0);
        for pair in pairs.iter().filter(|pair| pair.half == HELD_OUT && pair.is_distant) {
            let probability = pair.probability(coefficients);
            if bounds[0] < probability && probability <= bounds[1] {
                count += 1.0;
                predicted += probability;
                found += f64::from(pair.is_contact);
            }
        }
        println!("{bounds:?}\t{count}\t{:.3}\t{:.3}", predicted / count, found / count);
    }
}
