//! Products with frozen weights, and the way in to the attention kernels.

use bytes::Bytes;
use fearless_simd::{Simd, dispatch};
use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::attention_maps::Maps;
use super::lanes::{LANES, gelu, load, starts, store};
use super::matrix::as_rows;
use super::product::{PANEL, Panels, Write};
use super::quantised::{Quantised, Rows};
use super::{Cpu, Matrix, Precision};
use crate::Tensor;
use crate::ops::{Finish, Probe, Reduced, Sequences, Transformer};

/// A weight matrix in the layout of the back end that took it up.
pub enum Frozen {
    Floats(Panels),
    Bytes(Quantised),
}

impl Transformer for Cpu {
    type Frozen = Frozen;
    type Maps = Maps;

    fn frozen_layout(&self) -> &'static str {
        match self.precision() {
            Precision::F32 => "cpu-f32-v1",
            Precision::Bf16 => "cpu-bf16-v1",
            Precision::Int8 => "cpu-int8-v1",
        }
    }

    fn freeze(&self, weight: ArrayView2<f32>) -> Vec<u8> {
        match self.bytes {
            Some(_) => Quantised::freeze(self, weight),
            None => bytemuck::cast_slice(Panels::new(self.format, weight).words()).to_vec(),
        }
    }

    fn frozen_size(&self, shape: (usize, usize)) -> usize {
        match self.bytes {
            Some(_) => Quantised::size(shape),
            None => 4 * Panels::size(self.format, shape),
        }
    }

    fn frozen(&self, bytes: Bytes, shape: (usize, usize)) -> Frozen {
        match self.bytes {
            Some(instructions) => Frozen::Bytes(Quantised::from_bytes(instructions, bytes, shape)),
            None => Frozen::Floats(Panels::from_bytes(self.format, bytes, shape)),
        }
    }

    // The weights are far larger than the input, so threads share out panels and each weight is
    // read from memory once.
    fn frozen_linear(
        &self,
        x: &Matrix,
        weight: &Frozen,
        bias: &Matrix,
        finish: Finish<Matrix>,
    ) -> Matrix {
        let (panels, left) = match weight {
            Frozen::Floats(panels) => {
                (panels, Rows { words: self.pack_rows(x), steps: Vec::new() })
            }
            Frozen::Bytes(quantised) => (&quantised.panels, quantised.input(self, x)),
        };
        let mut y = Matrix::stale(x.rows(), panels.columns());
        let mut view = y.view_mut();
        let strips = view.axis_chunks_iter_mut(Axis(1), PANEL).into_par_iter().enumerate();
        strips.for_each(|(at, strip)| {
            // Summing in a dense scratch keeps the strip's far-apart rows from evicting each other.
            let (first, width) = (at * PANEL, strip.ncols());
            let mut sums = Matrix::stale(x.rows(), width.next_multiple_of(LANES));
            match weight {
                Frozen::Floats(_) => {
                    let (out, left) =
                        (sums.view_mut().slice_move(s![.., ..width]), left.words.view());
                    self.format.multiply_panel(out, &[left], panels.panel(at), Write::Replace);
                }
                Frozen::Bytes(quantised) => quantised.multiply(self, &mut sums, &left, at),
            }
            let bias = &bias.values()[first..first + width];
            dispatch!(self.level, simd => finish_strip(simd, strip, &sums, bias, &finish, first));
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

/// Writes the columns from `first` on: their `sums` plus the bias, and then `finish`.
#[inline(always)]
fn finish_strip<S: Simd>(
    simd: S,
    mut strip: ArrayViewMut2<f32>,
    sums: &Matrix,
    bias: &[f32],
    finish: &Finish<Matrix>,
    first: usize,
) {
    for (row, y) in strip.outer_iter_mut().enumerate() {
        let (y, sums) = (y.into_slice().expect("a dense row"), sums.row(row));
        let residual =
            if let Finish::Add(residual) = finish { &residual.row(row)[first..] } else { &[] };
        for at in starts(bias.len()) {
            let sum = load(simd, sums, at) + load(simd, bias, at);
            let value = match finish {
                Finish::Plain => sum,
                Finish::Gelu => gelu(sum),
                Finish::Add(_) => sum + load(simd, residual, at),
            };
            store(value, y, at);
        }
    }
}

impl Cpu {
    /// The words of a left factor that every thread will read.
    fn pack_rows(&self, x: &Matrix) -> Matrix {
        let depth = self.format.words(x.columns());
        let mut words = Matrix::stale(x.rows(), depth);
        words
            .par_pieces()
            .for_each(|(rows, words)| self.format.pack_across(x.band(rows), as_rows(words, depth)));
        words
    }
}
