//! The site network against a loop-by-loop transcription of the CoGANPPIS paper.

mod common;

use coevo_models::Model;
use coevo_models::sites::{Config, FEATURES, Inputs, Layers, Partner, SiteNetwork, consensus};
use coevo_nn::{Cpu, Graph, Precision, Storage};
use common::*;

const LENGTH: usize = 23;

type Vectors = Vec<Vec<f64>>;

/// Eq. 2 to 4: the attention of residue `i`.
fn attention(weights: &Plain, h: &Vectors, dca: &Vectors, i: usize) -> Vec<f64> {
    let p = mean(h);
    let q1 = ["protein_readout.weight", "pair_readout", "coupling_readout"]
        .map(|part| format!("attention.{part}"));
    let pi = |j: usize| {
        let protein = weights.linear("attention.protein", &multiply(&p, &h[j]));
        let pair = weights.times(&["attention.pair".to_owned()], &multiply(&h[i], &h[j]));
        weights.times(&q1, &leaky(&[protein, pair, vec![dca[i][j]]].concat()))[0]
    };
    let powers: Vec<_> = (0..LENGTH).map(|j| pi(j).exp()).collect();
    powers.iter().map(|power| power / powers.iter().sum::<f64>()).collect()
}

/// Eq. 6 and 7, with each filter's response pooled by its maximum.
fn coevolution(weights: &Plain, config: &Config, dca: &Vectors, i: usize) -> Vec<f64> {
    let normalised = standardise(&dca.concat());
    let column = |j: usize| if j < LENGTH { normalised[j * LENGTH + i] } else { 0.0 };
    let pooled = config.kernels.iter().enumerate().flat_map(|(k, &size)| {
        let response = |centre: usize| {
            let seen: Vec<_> =
                (centre..centre + size).map(|at| column(at.wrapping_sub(size / 2))).collect();
            relu(&weights.linear(&format!("couplings{k}"), &seen))
        };
        let responses: Vectors = (0..LENGTH).map(response).collect();
        (0..config.filters)
            .map(move |filter| responses.iter().map(|r| r[filter]).fold(0.0, f64::max))
    });
    pooled.collect()
}

/// Eq. 1, 5, 8 and 9: the logits of residue `i`.
fn logits(
    weights: &Plain,
    config: &Config,
    h: &Vectors,
    dca: &Vectors,
    shortcut: &[f64],
    i: usize,
) -> Vec<f64> {
    let zeros = vec![0.0; h[0].len()];
    let local: Vec<_> =
        (i..i + 7).flat_map(|at| h.get(at.wrapping_sub(3)).unwrap_or(&zeros)).copied().collect();
    let alpha = attention(weights, h, dca, i);
    let attended =
        (0..zeros.len()).map(|c| (0..LENGTH).map(|j| alpha[j] * h[j][c]).sum()).collect();
    let global = [attended, h[i].clone()].concat();
    let mut x = [&local, &global, &coevolution(weights, config, dca, i), shortcut].concat();
    for layer in 0..3 {
        x = relu(&weights.linear(&format!("hidden{layer}"), &x));
    }
    weights.linear("exit", &x)
}

/// One of the default configuration's context layers, on the shortcut `x`.
fn context(weights: &Plain, name: &str, x: &Vectors, features: &Vectors, dca: &Vectors) -> Vectors {
    let message = |(x, features): (&Vec<f64>, &Vec<f64>)| {
        let mapped = weights.linear(&format!("{name}.message"), &[&x[..], features].concat());
        leaky(&weights.affine(&format!("{name}.norm"), &standardise(&mapped)))
    };
    let messages: Vectors = x.iter().zip(features).map(message).collect();
    let zeros = vec![0.0; messages[0].len()];
    let update = |i: usize| {
        let along = (i..i + 9).flat_map(|at| messages.get(at.wrapping_sub(4)).unwrap_or(&zeros));
        let total = 0.5 + dca[i].iter().sum::<f64>();
        let around = (0..zeros.len())
            .map(|c| (0..LENGTH).map(|j| dca[i][j] / total * messages[j][c]).sum::<f64>());
        let heard: Vec<_> = along.copied().chain(around).chain(mean(&messages)).collect();
        add(&x[i], &weights.linear(&format!("{name}.merge"), &heard))
    };
    (0..LENGTH).map(update).collect()
}

/// One member's logits and attention.
fn member(
    weights: &Plain,
    config: &Config,
    [features, embeddings, dca]: &[Vectors; 3],
) -> [Vectors; 2] {
    // The default configuration's additions are two projections of the embedding, and the context.
    let project = |name: &str, x: &[f64]| {
        weights.affine(&format!("{name}.norm"), &standardise(&weights.linear(name, x)))
    };
    let mut h = features.clone();
    if config.projection.is_some() {
        h = h
            .iter()
            .zip(embeddings)
            .map(|(h, e)| project("projection", &[&h[..], e].concat()))
            .collect();
    }
    let shortcut = |i: usize| {
        config.shortcut.map(|_| leaky(&project("shortcut", &embeddings[i]))).unwrap_or_default()
    };
    let mut shortcut: Vectors = (0..LENGTH).map(shortcut).collect();
    for at in 0..config.context_layers {
        shortcut = context(weights, &format!("context{at}"), &shortcut, features, dca);
    }
    [
        (0..LENGTH).map(|i| logits(weights, config, &h, dca, &shortcut[i], i)).collect(),
        (0..LENGTH).map(|i| attention(weights, &h, dca, i)).collect(),
    ]
}

fn check(config: Config) {
    let config = Config { hidden: vec![70, 30, 8], site_weight: 4.0, ..config };
    let cpu = Cpu::new(Precision::F32);
    let mut model =
        Model::<_, SiteNetwork>::random(&cpu, config.clone(), &language_model(10, 3), 0).unwrap();
    let weights = Plain::shake(&cpu, &mut model);
    let features = random((LENGTH, FEATURES), 0);
    let embedding = random((LENGTH, config.embedding_width(10)), 1);
    let half = random((LENGTH, LENGTH), 2).mapv(|x| x.powi(4) / 2.0);
    let couplings = &half + &half.t();

    let inputs = [&features, &embedding, &couplings].map(to_rows);
    let members = ["", "member1."][..config.members].iter();
    let members =
        Vec::from_iter(members.map(|name| member(&weights.under(name), &config, &inputs)));
    let [expected, alpha] = [0, 1].map(|part| {
        let each = members.iter().map(|member| from_rows(&member[part]) / members.len() as f32);
        each.reduce(|sum, next| sum + next).unwrap()
    });
    // Eq. 10 and 16.
    let sites: Vec<_> = (0..LENGTH).map(|i| i % 3 == 0).collect();
    let term = |(logits, &site): (&Vec<f64>, &bool)| {
        let (y, y_hat) = (f64::from(site), 1.0 / (1.0 + (-logits[1]).exp()));
        4.0 * y * y_hat.ln() + (1.0 - y) * (1.0 - y_hat).ln()
    };
    let terms = members.iter().flat_map(|[logits, _]| logits.iter().zip(&sites).map(term));
    let loss = -terms.sum::<f64>() / (LENGTH * members.len()) as f64;

    let graph = Graph::prediction(&cpu, &model.parameters);
    let inputs = Inputs { features, embedding: cpu.upload(embedding.view()), couplings };
    let found = model.network.forward(&graph, &inputs, Layers::All);
    let lost =
        model.network.loss(&graph, &found.logits, &sites, Partner::Hetero, 1.0 / LENGTH as f32);
    assert_close(&graph.read(&lost), &from_rows(&[vec![loss]]), 2e-5);
    assert_close(&cpu.download(&consensus(&cpu, found.logits)), &expected, 2e-5);
    assert_close(&cpu.download(&consensus(&cpu, found.attention)), &alpha, 2e-5);
}

#[test]
fn the_paper_configuration_follows_its_equations() {
    check(Config::paper());
}

#[test]
fn the_default_configuration_follows_them_with_its_additions() {
    check(Config { members: 2, context_layers: 2, ..Config::default() });
}
