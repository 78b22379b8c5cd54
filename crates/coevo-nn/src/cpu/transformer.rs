//! Products with frozen weights, and the way in to the attention kernels.

use bytes::Bytes;
use fearless_simd::dispatch;
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

use super::attention_maps::Maps;
use super::lanes::{gelu, load, starts, store};
use super::matrix::as_rows;
use super::product::{Format, PANEL, Panels, Write};
use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::{Finish, Probe, Reduced, Sequences, Transformer};

impl Transformer for Cpu {
    type Frozen = Panels;
    type Maps = Maps;

    fn frozen_layout(&self) -> &'static str {
        match self.format {
            Format::F32 => "cpu-f32-v1",
            Format::Bf16(_) => "cpu-bf16-v1",
        }
    }

    fn freeze(&self, weight: ArrayView2<f32>) -> Vec<u8> {
        bytemuck::cast_slice(Panels::new(self.format, weight).words()).to_vec()
    }

    fn frozen_size(&self, shape: (usize, usize)) -> usize {
        4 * Panels::size(self.format, shape)
    }

    fn frozen(&self, bytes: Bytes, shape: (usize, usize)) -> Panels {
        Panels::from_bytes(self.format, bytes, shape)
    }

    // The weights are far larger than the input, so threads share out panels and each weight is
    // read from memory once.
    fn frozen_linear(
        &self,
        x: &Matrix,
        weight: &Panels,
        bias: &Matrix,
        finish: Finish<Matrix>,
    ) -> Matrix {
        let depth = self.format.words(x.columns());
        let mut left = Matrix::stale(x.rows(), depth);
        left.par_pieces().for_each(|(rows, words)| {
            self.format.pack_across(x.band(rows), as_rows(words, depth));
        });

        let mut y = Matrix::stale(x.rows(), weight.columns());
        let mut view = y.view_mut();
        let strips = view.axis_chunks_iter_mut(Axis(1), PANEL).into_par_iter().enumerate();
        strips.for_each(|(panel, mut strip)| {
            // Summing in a dense scratch keeps the strip's far-apart rows from evicting each other.
            let (first, width) = (panel * PANEL, strip.ncols());
            let mut sums = Matrix::stale(x.rows(), width);
            self.format.multiply_panel(sums.view_mut(), &[left.view()], weight.panel(panel), Write::Replace);
            let (bias, sums) = (&bias.values()[first..], sums.values().chunks_exact(width));
            dispatch!(self.level, simd => {
                for (row, (y, sums)) in strip.outer_iter_mut().zip(sums).enumerate() {
                    let y = y.into_slice().expect("a dense row");
                    for at in starts(width) {
                        let sum = load(simd, sums, at) + load(simd, bias, at);
                        let value = match finish {
                            Finish::Plain => sum,
                            Finish::Gelu => gelu(sum),
                            Finish::Add(residual) => sum + load(simd, residual.row(row), first + at),
                        };
                        store(value, y, at);
                    }
                }
            });
        });
        y
    }

    fn start_maps(&self, probe: &Probe, tokens: usize) -> Maps {
        Maps::new(probe, tokens - 2)
    }

    fn self_attention(
        &self,
        qkv: &Matrix,
        sequences: &Sequences<Matrix>,
        probing: Option<(&Probe, &mut [Maps])>,
    ) -> Matrix {
        self.attend(qkv, sequences, probing)
    }

    fn finish_maps(&self, probe: &Probe, maps: Maps) -> Reduced<Matrix> {
        maps.finish(self, probe)
    }
}
