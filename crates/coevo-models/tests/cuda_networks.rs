//! Whole networks on the CUDA back end, against the CPU's in `f32` and against transformers.

mod common;

use coevo_models::contacts::{self, BINS, ContactNetwork};
use coevo_models::esm::{Esm, Maps, PairInput};
use coevo_models::sites::{self, FEATURES, Layers, Partner, SiteNetwork};
use coevo_models::{Model, Network};
use coevo_nn::ops::Class;
use coevo_nn::{Backend, Checkpoint, Cpu, Cuda, Graph, Optimiser, Precision, Storage, Var};
use coevo_shim::on_device;
use common::{assert_close, language_model, load_esm, random, sequence};
use ndarray::Array2;

const WIDTH: usize = 24;
const HEADS: usize = 4;

type Results = Vec<(String, Array2<f32>)>;

/// Rounding moves some values across a ReLU's corner, so results are compared as a whole.
#[track_caller]
fn assert_alike(found: &Results, expected: &Results, outputs: f32, gradients: f32) {
    let norm = |x: &Array2<f32>| x.pow2().sum().sqrt();
    let is_gradient = |name: &str| name.starts_with("gradient");
    // Some gradients are zero but for rounding.
    let all = expected.iter().filter(|(name, _)| is_gradient(name)).map(|(_, x)| norm(x));
    let least = 1e-2 * all.fold(1e-3, f32::max);
    assert_eq!(found.len(), expected.len());
    for ((name, found), (_, expected)) in found.iter().zip(expected) {
        let (least, tolerance) =
            if is_gradient(name) { (least, gradients) } else { (1e-3, outputs) };
        let error = norm(&(found - expected)) / norm(expected).max(least);
        assert!(error <= tolerance, "{name} is off by {error}");
    }
}

/// The output in prediction and in training, the loss, every gradient, and the loss after a step.
fn train<B: Backend, N: Network>(
    backend: &B,
    config: N::Config,
    forward: impl Fn(&N, &Graph<B>) -> [Var<B>; 2],
) -> Results {
    let Model { network, mut parameters, .. } =
        Model::<B, N>::random(backend, config, &language_model(WIDTH, HEADS), 1).unwrap();
    let graph = Graph::training(backend, &parameters, 0);
    let [output, loss] = forward(&network, &graph);
    let mut results =
        vec![("output".into(), graph.read(&output)), ("loss".into(), graph.read(&loss))];
    let gradients = graph.backward(&loss);
    for (name, parameter) in parameters.layout().iter() {
        let gradient = gradients.of(parameter).map(|gradient| backend.download(gradient));
        results.extend(gradient.map(|gradient| (format!("gradient of {name}"), gradient)));
    }
    let mut muon = Optimiser::adam(backend, &parameters).muon(true).clip(1.0);
    muon.step(backend, &mut parameters, &gradients, 1e-3);
    let graph = Graph::prediction(backend, &parameters);
    let [output, _] = forward(&network, &graph);
    results.push(("prediction after a step".into(), graph.read(&output)));
    results
}

fn contacts<B: Backend>(backend: &B, config: &contacts::Config, length: usize) -> Results {
    let (pairs, channels) = (length * length, config.pair_input.channels(2, HEADS));
    let (residues, positions) = (sequence(length, 0), Vec::from_iter(0..length));
    let embedding = random((length, config.embedding_width(WIDTH)), 1);
    let map = random((pairs, channels), 2);
    let class =
        |x: &f32| Class { index: (x.abs() * BINS as f32 / 4.0) as u16, weight: 1.0 / pairs as f32 };
    let classes: Vec<_> = map.column(0).iter().map(class).collect();
    let near = random((length, length), 3).mapv(|x| f32::from(x > 0.8));
    let (yes, no) = (&near / pairs as f32, (1.0 - &near) / pairs as f32);
    train(backend, config.clone(), |network: &ContactNetwork, graph| {
        let [embedding, pairs] = [&embedding, &map].map(|x| backend.upload(x.view()));
        let inputs =
            contacts::Inputs { residues: &residues, positions: &positions, embedding, pairs };
        let outputs = network.forward(graph, inputs);
        let edges = graph.logistic_loss(&outputs.edges, yes.view(), no.view());
        let loss = graph.add(graph.cross_entropy(&outputs.bins, &classes), &edges);
        [outputs.bins, loss]
    })
}

fn sites<B: Backend>(backend: &B, config: &sites::Config, length: usize) -> Results {
    let half = random((length, length), 0).mapv(|x| x.powi(8) / 2.0);
    let inputs = sites::Inputs {
        features: random((length, FEATURES), 1),
        embedding: backend.upload(random((length, config.embedding_width(WIDTH)), 2).view()),
        couplings: &half + &half.t(),
    };
    let sites = Vec::from_iter((0..length).map(|at| at % 3 == 0));
    train(backend, config.clone(), |network: &SiteNetwork, graph| {
        let mut logits = network.forward(graph, &inputs, Layers::All).logits;
        let loss = network.loss(graph, &logits, &sites, Partner::Any, 1.0 / length as f32);
        [logits.pop().unwrap(), loss]
    })
}

fn contacts_agree(config: &contacts::Config, lengths: &[usize], gradients: f32) {
    on_device(|| {
        let (cuda, cpu) = (Cuda::open(0).unwrap(), Cpu::new(Precision::F32));
        for &length in lengths {
            let (found, expected) =
                (contacts(&cuda, config, length), contacts(&cpu, config, length));
            assert_alike(&found, &expected, 0.02, gradients);
        }
    });
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn the_contact_network_agrees() {
    contacts_agree(&contacts::Config::default(), &[1, 31, 33], 0.08);
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn the_published_contact_network_agrees() {
    // Instance normalisation magnifies rounding: the CPU's own bf16 gradients are off by 0.22.
    contacts_agree(&contacts::Config::paper(), &[17], 0.22);
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn the_contact_network_agrees_on_a_long_protein() {
    let full = contacts::Config::default();
    let narrow =
        contacts::Config { edge_widths: vec![4], channels: 8, dilations: vec![2], ..full.clone() };
    contacts_agree(if coevo_shim::is_real() { &full } else { &narrow }, &[257], 0.08);
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn the_site_network_agrees() {
    on_device(|| {
        let (cuda, cpu) = (Cuda::open(0).unwrap(), Cpu::new(Precision::F32));
        let two = sites::Config { members: 2, ..Default::default() };
        let cases = [1, 31, 33, 257].map(|length| (two.clone(), length));
        for (config, length) in cases.into_iter().chain([(sites::Config::paper(), 33)]) {
            // The CPU's own bf16 gradients are off by 0.12.
            assert_alike(&sites(&cuda, &config, length), &sites(&cpu, &config, length), 0.02, 0.12);
        }
    });
}

/// The tiny ESM-2. Its files are built in, since these tests travel to machines without them.
fn esm<B: Backend>(backend: &B) -> Esm<B> {
    let config = include_bytes!("../../../testdata/esm2_tiny/model/config.json");
    let weights = include_bytes!("../../../testdata/esm2_tiny/model/model.safetensors");
    load_esm(backend, config, weights)
}

fn features<B: Backend>(backend: &B, input: PairInput) -> Results {
    let sequences = [1, 31, 33, 257].map(|length| sequence(length, 0));
    let all =
        esm(backend).run(backend, &sequences.each_ref().map(Vec::as_slice), Maps::Pairs(input));
    let results = all.into_iter().flat_map(|found| {
        let tensors =
            [found.embedding, found.inner.unwrap(), found.contacts.unwrap(), found.pairs.unwrap()];
        let values =
            tensors.map(|tensor| backend.download(&tensor)).into_iter().chain([found.logits]);
        ["embedding", "inner", "contacts", "pairs", "logits"]
            .map(String::from)
            .into_iter()
            .zip(values)
    });
    results.collect()
}

#[test]
#[ignore = "needs g++ or a GPU"]
fn esm_agrees_with_the_cpu_and_with_transformers() {
    on_device(|| {
        let (cuda, cpu) = (Cuda::open(0).unwrap(), Cpu::new(Precision::F32));
        for input in [PairInput::LastLayer, PairInput::Strongest(3)] {
            assert_alike(&features(&cuda, input), &features(&cpu, input), 0.04, 0.0);
        }

        let reference = include_bytes!("../../../testdata/esm2_tiny/reference.safetensors");
        let Checkpoint { description, matrices } = Checkpoint::from_bytes(reference).unwrap();
        let found = esm(&cuda).run(&cuda, &[description.as_bytes()], Maps::Contacts).remove(0);
        let contacts = cuda.download(&found.contacts.unwrap()).mapv(|x| 1.0 / (1.0 + (-x).exp()));
        // The CPU is held to the same in bf16.
        assert_close(&cuda.download(&found.embedding), &matrices["embedding"], 1e-1);
        assert_close(&found.logits, &matrices["logits"], 1e-1);
        assert_close(&contacts, &matrices["contacts"], 1e-1);
    });
}
