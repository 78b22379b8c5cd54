//! Benchmarks of the networks' kernels. A throughput in Gelem/s is in GFLOP/s.

use coevo_benches::random;
use coevo_nn::ops::{
    AttentionInputs, Class, Convolution, Dense, Finish, Gather, GlobalAttention, Lists, Losses,
    MapScale, Norm, Normalise, Over, Pairs, Probe, Scan, Sequences, Transformer,
};
use coevo_nn::{Cpu, Precision, Storage};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

/// The residues of the protein.
const LENGTH: usize = 256;
const PAIRS: usize = LENGTH * LENGTH;
/// The channels of its pair map.
const CHANNELS: usize = 48;

/// Times kernels on one back end.
struct Bench<'a> {
    criterion: &'a mut Criterion,
    cpu: Cpu,
}

impl Bench<'_> {
    fn tensor(&self, rows: usize, columns: usize) -> <Cpu as Storage>::Tensor {
        self.cpu.upload(random(rows, columns).view())
    }

    fn time<T>(&mut self, name: &str, work: Throughput, kernel: impl Fn(&Cpu) -> T) {
        let mut group =
            self.criterion.benchmark_group(format!("{:?}", self.cpu.precision()).to_lowercase());
        group.throughput(work).bench_function(name, |bencher| bencher.iter(|| kernel(&self.cpu)));
    }
}

/// The work of so many multiplications, each with an addition.
fn products(count: usize) -> Throughput {
    Throughput::Elements(2 * count as u64)
}

/// The work of reading or writing so many floats.
fn floats(count: usize) -> Throughput {
    Throughput::Bytes(4 * count as u64)
}

fn transformer(bench: &mut Bench) {
    let (tokens, width, heads) = (LENGTH + 2, 1280, 20);
    for (name, inputs, outputs) in [("expand", width, 4 * width), ("contract", 4 * width, width)] {
        let packed = bench.cpu.freeze(random(outputs, inputs).t());
        let weight = bench.cpu.frozen(packed.into(), (inputs, outputs));
        let (x, bias) = (bench.tensor(tokens, inputs), bench.tensor(1, outputs));
        let kernel = |cpu: &Cpu| cpu.frozen_linear(&x, &weight, &bias, Finish::Gelu);
        bench.time(name, products(tokens * inputs * outputs), kernel);
    }
    let (qkv, rotary) = (bench.tensor(tokens, 3 * width), bench.tensor(tokens, width / heads));
    let sequences = Sequences { lengths: &[tokens], heads, rotary: &rotary };
    let work = || products(2 * tokens * tokens * width);
    bench.time("self-attention", work(), |cpu| cpu.self_attention(&qkv, &sequences, None));
    let scale = MapScale::ProductCorrected;
    let probe = Probe {
        weights: vec![1.0; heads],
        intercept: 0.0,
        kept: vec![0, 1],
        scale,
        regression_channel: None,
    };
    bench.time("self-attention, probed", work(), |cpu| {
        cpu.self_attention(&qkv, &sequences, Some((&probe, &mut [cpu.start_maps(&probe, tokens)])))
    });
}

fn pair_products(bench: &mut Bench) {
    let (x, bias) = (bench.tensor(PAIRS, CHANNELS), bench.tensor(1, CHANNELS));
    let (weight, size) = (bench.tensor(9 * CHANNELS, CHANNELS), PAIRS * CHANNELS * CHANNELS);
    bench.time("convolution", products(9 * size), |cpu| cpu.convolve(&x, &weight, &bias, 2, None));
    bench.time("convolution backward", products(18 * size), |cpu| {
        cpu.convolve_backward(&x, &weight, 2, &x)
    });
    let weight = bench.tensor(CHANNELS, CHANNELS);
    bench.time("linear", products(size), |cpu| cpu.linear(&[&x], &weight, Some(&bias), None));
    bench.time("linear backward", products(2 * size), |cpu| {
        (
            cpu.linear_input_gradient(&weight, 0..CHANNELS, &x),
            cpu.linear_weight_gradients(&[&x], &x),
        )
    });
}

fn global_attention(bench: &mut Bench) {
    let width = 64;
    let [items, key_scores, pair_weight, pair_readout, prior_readout, prior] =
        [(LENGTH, width), (LENGTH, 1), (width, width), (width, 1), (1, 1), (LENGTH, LENGTH)]
            .map(|(rows, columns)| bench.tensor(rows, columns));
    let inputs = AttentionInputs { items, key_scores, pair_weight, pair_readout, prior_readout };
    let size = PAIRS / 2 * width * width;
    bench.time("global attention", products(size), |cpu| {
        cpu.global_attention(&inputs, &prior, 0.01)
    });
    let weights = bench.cpu.global_attention(&inputs, &prior, 0.01).weights;
    bench.time("global attention backward", products(3 * size), |cpu| {
        cpu.global_attention_backward(&inputs, &prior, 0.01, &weights, &inputs.items)
    });
}

/// The kernels that have no bf16 products.
fn single_precision(bench: &mut Bench) {
    let (x, vector, size) =
        (bench.tensor(PAIRS, CHANNELS), bench.tensor(1, CHANNELS), PAIRS * CHANNELS);
    for (name, over) in [("layer norm", Over::Row), ("instance norm", Over::Column)] {
        let norm = Norm { over, epsilon: 1e-5, slope: 0.01 };
        bench.time(name, floats(2 * size), |cpu| cpu.normalise(&x, &vector, &vector, norm));
        bench.time(&format!("{name} backward"), floats(3 * size), |cpu| {
            cpu.normalise_backward(&x, &vector, &vector, norm, x.clone())
        });
    }
    bench.time("symmetrise", floats(3 * size), |cpu| cpu.symmetrise(&x));
    let classes = vec![Class { index: 3, weight: 1.0 }; PAIRS];
    bench.time("cross-entropy", floats(2 * size), |cpu| cpu.cross_entropy(&x, &classes));

    let (halves, dy) = (bench.tensor(PAIRS, 32), bench.tensor(PAIRS, 16));
    bench.time("triangle", products(16 * PAIRS * LENGTH), |cpu| cpu.triangle(&halves));
    bench.time("triangle backward", products(32 * PAIRS * LENGTH), |cpu| {
        cpu.triangle_backward(&halves, &dy)
    });
    let (nodes, lists) = (
        bench.tensor(LENGTH, 128),
        Lists::means((0..LENGTH).map(|i| (0..50).map(move |j| (i + 5 * j) % LENGTH))),
    );
    bench.time("message passing", products(LENGTH * 50 * 128), |cpu| cpu.gather(&nodes, &lists));
    let (columns, filters, bias) =
        (bench.tensor(LENGTH, LENGTH), bench.tensor(15, 16), bench.tensor(1, 16));
    bench.time("scan", products(PAIRS * 15 * 16), |cpu| cpu.scan(&columns, &filters, &bias));
}

fn kernels(criterion: &mut Criterion) {
    let mut precisions = [Precision::F32, Precision::Bf16, Precision::Int8]
        .map(|wanted| Cpu::new(wanted).precision())
        .to_vec();
    precisions.dedup();
    for precision in precisions {
        let bench = &mut Bench { criterion, cpu: Cpu::new(precision) };
        transformer(bench);
        if precision != Precision::Int8 {
            pair_products(bench);
            global_attention(bench);
        }
    }
    single_precision(&mut Bench { criterion, cpu: Cpu::new(Precision::F32) });
}

criterion_group!(benches, kernels);
criterion_main!(benches);
