//! Benchmarks of the networks' kernels on 256 residues. A throughput in Gelem/s is in GFLOP/s.

use coevo_benches::kernels::{Sweep, Work};
use coevo_nn::{Cpu, Precision};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

fn kernels(criterion: &mut Criterion) {
    let mut cpus = [Precision::F32, Precision::Bf16, Precision::Int8].map(Cpu::new).to_vec();
    cpus.dedup_by_key(|cpu| cpu.precision());
    for cpu in cpus {
        let precision = cpu.precision();
        let mut group = criterion.benchmark_group(format!("{precision:?}").to_lowercase());
        let timer = &mut |name: &str, work: Work, kernel: &mut dyn FnMut()| {
            let throughput = match work.products {
                // Only products depend on the precision.
                0 if precision != Precision::F32 => return,
                0 => Throughput::Bytes(4 * work.floats as u64),
                products => Throughput::Elements(2 * products as u64),
            };
            group.throughput(throughput).bench_function(name, |bencher| bencher.iter(&mut *kernel));
        };
        Sweep { on: &cpu, length: 256, timer }.run();
    }
}

criterion_group!(benches, kernels);
criterion_main!(benches);
