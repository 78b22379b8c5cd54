//! Prints the median seconds of one training step on one protein, for `cargo xtask bench`. It first
//! writes the step's parameters, inputs, outputs and gradients in f32, for
//! `benches/peers/training_step.py` to check and time.
//!
//! `training_step contacts|sites auto|bf16|f32 RUNS FILE`

use anyhow::{Result, bail};
use coevo_benches::{median_seconds, precision, random};
use coevo_models::contacts::{self, BINS, ContactNetwork};
use coevo_models::esm::Identity;
use coevo_models::sites::{self, FEATURES, Layers, Partner, SiteNetwork};
use coevo_models::{Model, Network};
use coevo_nn::ops::Class;
use coevo_nn::{Checkpoint, Cpu, Graph, Optimiser, Precision, Storage, Stored, Var};

/// The width of ESM-2 650M.
const WIDTH: usize = 1280;
const CROP: usize = 128;
const PROTEIN: usize = 256;

struct Request<'a> {
    precision: Precision,
    runs: usize,
    file: &'a str,
}

fn main() -> Result<()> {
    let words: Vec<_> = std::env::args().collect();
    let [_, network, name, runs, file] = &words[..] else {
        bail!("expected NETWORK auto|bf16|f32 RUNS FILE")
    };
    let request = Request { precision: precision(name), runs: runs.parse()?, file };
    if network == "contacts" { contacts(&request) } else { sites(&request) }
}

/// Without sampling or dropout, the two programs compute the same function.
fn contacts(request: &Request) -> Result<()> {
    let config =
        contacts::Config { sampled_neighbours: CROP, embedding_dropout: 0.0, ..Default::default() };
    let (embedding, pairs) = (random(CROP, config.embedding_width(WIDTH)), random(CROP * CROP, 64));
    let (positions, weight) = (Vec::from_iter(0..CROP), 1.0 / (CROP * CROP) as f32);
    let classes: Vec<_> =
        (0..CROP * CROP).map(|pair| Class { index: (pair % BINS) as u16, weight }).collect();
    let near = random(CROP, CROP).mapv(|x| f32::from(x > 0.8));
    let (yes, no) = (&near * weight, (1.0 - &near) * weight);
    let inputs = [("embedding", &embedding), ("pairs", &pairs), ("near", &near)];
    step::<ContactNetwork>(request, config, &inputs, |network, graph| {
        let [embedding, pairs] = [&embedding, &pairs].map(|x| graph.backend().upload(x.view()));
        let inputs =
            contacts::Inputs { residues: &[b'A'; CROP], positions: &positions, embedding, pairs };
        let outputs = network.forward(graph, inputs);
        let edges = graph.logistic_loss(&outputs.edges, yes.view(), no.view());
        let loss = graph.add(graph.cross_entropy(&outputs.bins, &classes), &edges);
        [outputs.bins, loss]
    })
}

fn sites(request: &Request) -> Result<()> {
    let config = sites::Config { dropout: 0.0, embedding_dropout: 0.0, ..Default::default() };
    let embedding = random(PROTEIN, config.embedding_width(WIDTH));
    let features = random(PROTEIN, FEATURES);
    let half = random(PROTEIN, PROTEIN).mapv(|x| x.powi(8) / 2.0);
    let (couplings, sites) =
        (&half + &half.t(), Vec::from_iter((0..PROTEIN).map(|at| at % 5 == 0)));
    let inputs = [("embedding", &embedding), ("features", &features), ("couplings", &couplings)];
    step::<SiteNetwork>(request, config, &inputs, |network, graph| {
        let embedding = graph.backend().upload(embedding.view());
        let inputs =
            sites::Inputs { features: features.clone(), embedding, couplings: couplings.clone() };
        let mut logits = network.forward(graph, &inputs, Layers::All).logits;
        let loss = network.loss(graph, &logits, &sites, Partner::Any, 1.0 / PROTEIN as f32);
        [logits.pop().expect("there is a member"), loss]
    })
}

/// `forward` gives the network's output and its loss.
fn step<N: Network>(
    request: &Request,
    config: N::Config,
    inputs: &[(&str, &ndarray::Array2<f32>)],
    forward: impl Fn(&N, &Graph<Cpu>) -> [Var<Cpu>; 2] + Sync,
) -> Result<()> {
    let (exact, cpu) = (Cpu::new(Precision::F32), Cpu::new(request.precision));
    let language_model =
        Identity { layers: 33, width: WIDTH, heads: 20, fingerprint: String::new() };
    let mut model = Model::<_, N>::random(&exact, config, &language_model, 0)?;

    let mut file =
        Checkpoint { description: serde_json::to_string(&model.config)?, ..Default::default() };
    model.parameters.save(&exact, &mut file);
    file.matrices
        .extend(inputs.iter().map(|(name, values)| (format!("input:{name}"), (*values).clone())));
    let graph = Graph::training(&exact, &model.parameters, 0);
    let [output, loss] = forward(&model.network, &graph);
    file.matrices.insert("result:output".to_owned(), graph.read(&output));
    let gradients = graph.backward(&loss);
    for (name, parameter) in model.parameters.layout().iter() {
        let gradient = gradients.of(parameter).map(|gradient| exact.download(gradient));
        file.matrices.extend(gradient.map(|gradient| (format!("gradient:{name}"), gradient)));
    }
    std::fs::write(request.file, file.to_bytes(Stored::F32))?;

    let mut adam = Optimiser::adam(&cpu, &model.parameters);
    let seconds = median_seconds(request.runs, || {
        let graph = Graph::training(&cpu, &model.parameters, 0);
        let [_, loss] = forward(&model.network, &graph);
        let gradients = graph.backward(&loss);
        adam.step(&cpu, &mut model.parameters, &gradients, 1e-4);
    });
    println!("{seconds}");
    Ok(())
}
