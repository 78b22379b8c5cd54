//! Timing, the ceilings, and the table.

use std::time::Instant;

use coevo::device::Device;
use coevo_benches::kernels::Work;
use coevo_benches::{median, random};
use coevo_nn::Backend;
use coevo_nn::ops::Finish;
use serde_json::{Value, json};

use crate::nvtx::Nvtx;

/// A kernel is queued over and over for about so long, and then awaited once.
const BURST: f64 = 0.02;
const BURSTS: usize = 5;

pub struct Report<'a> {
    device: &'a Device,
    nvtx: Nvtx,
    /// The most bytes and operations in a second.
    ceilings: [f64; 2],
    rows: Vec<Value>,
}

impl<'a> Report<'a> {
    /// Measures the ceilings: a sum of two arrays that no cache holds, and a large matrix product.
    pub fn new<B: Backend>(on: &B, device: &'a Device) -> Self {
        let mut report = Self { device, nvtx: Nvtx::find(), ceilings: [0.0; 2], rows: Vec::new() };
        let rows = match device {
            Device::Cpu => 512,
            Device::Cuda(cuda) => 64 * cuda.device().processors(),
        };
        let (mut sum, other) = (Some(on.zeros(8192, 8192)), on.zeros(8192, 8192));
        let streaming =
            report.seconds(&mut || sum = sum.take().map(|x| on.combine(1.0, x, 1.0, &other)));

        let (side, bias) = (8 * rows.min(1024), on.zeros(1, 8 * rows.min(1024)));
        let weight = on.frozen(on.freeze(random(side, side).t()).into(), (side, side));
        // What a GELU gives needs no rounding for the next product.
        let x =
            on.frozen_linear(&on.upload(random(rows, side).view()), &weight, &bias, Finish::Gelu);
        let product =
            report.seconds(&mut || drop(on.frozen_linear(&x, &weight, &bias, Finish::Plain)));

        let (bytes, operations) = (3.0 * 4.0 * 8192.0 * 8192.0, (2 * rows * side * side) as f64);
        report.ceilings = [bytes / streaming, operations / product];
        let [bytes, operations] = report.ceilings.map(|rate| rate / 1e9);
        println!("{device}: ceilings of {bytes:.0} GB/s and {operations:.0} GFLOP/s\n");
        println!("| {:<32} |    L |           µs |    GB/s |  GFLOP/s | Of ceiling |", "Kernel");
        println!("| {:-<32} | ---: | -----------: | ------: | -------: | ---------: |", "");
        report
    }

    /// The median over some bursts, after a run that is not counted.
    fn seconds(&self, kernel: &mut dyn FnMut()) -> f64 {
        let mut burst = |runs: usize| {
            let start = Instant::now();
            (0..runs).for_each(|_| kernel());
            if let Device::Cuda(cuda) = self.device {
                cuda.device().synchronise().unwrap_or_else(|error| panic!("{error}"));
            }
            start.elapsed().as_secs_f64() / runs as f64
        };
        burst(1);
        let runs = (BURST / burst(1)).ceil() as usize;
        median((0..BURSTS).map(|_| burst(runs)).collect())
    }

    /// Times a kernel and prints its row. The row's JSON is returned, to take more fields.
    pub fn time(
        &mut self,
        name: &str,
        length: usize,
        work: Work,
        kernel: &mut dyn FnMut(),
    ) -> &mut Value {
        let seconds = self.nvtx.range(&format!("{name} {length}"), || self.seconds(kernel));
        let rates = [4 * work.floats, 2 * work.products].map(|amount| amount as f64 / seconds);
        let share = f64::max(rates[0] / self.ceilings[0], rates[1] / self.ceilings[1]);
        let [bytes, operations] = rates.map(|rate| rate / 1e9);
        println!(
            "| {name:<32} | {length:>4} | {:>12.1} | {bytes:>7.1} | {operations:>8.1} | {:>9.1}% |",
            1e6 * seconds,
            100.0 * share
        );
        self.rows.push_mut(json!({
            "kernel": name,
            "length": length,
            "seconds": seconds,
            "gb_per_second": bytes,
            "gflop_per_second": operations,
            "share_of_ceiling": share,
        }))
    }

    pub fn to_json(&self) -> Value {
        let [bytes, operations] = self.ceilings.map(|rate| rate / 1e9);
        json!({
            "device": self.device.to_string(),
            "ceilings": { "gb_per_second": bytes, "gflop_per_second": operations },
            "rows": self.rows,
        })
    }
}
