//! Frozen weights, and the rows that meet them, as bytes.
//!
//! A transformer has a few channels far larger than the rest, which would leave the others few of a
//! byte's levels. So both factors first get the same random rotation along the summed dimension.
//! That keeps their product, and spreads each large value over 256 others (QuaRot; Ashkboos et al.
//! 2024). Each row of the input and each column of the weight then has one scale.

use std::mem::swap;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, i32x16, u32x16};
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::lanes::{LANES, ROUND, Vector, load, splat, starts, store};
use super::product::{ByteInstructions, ByteProduct, Format, OFFSET, PANEL, Panels};
use super::{Cpu, Matrix};
use crate::Tensor;

/// The bytes in a vector.
const GROUP: usize = 4 * LANES;

/// A frozen weight matrix. Its stored form is the same for all instructions.
pub struct Quantised {
    instructions: ByteInstructions,
    pub panels: Panels,
    /// What one step of each column's bytes stands for.
    steps: Vec<f32>,
    /// What the offset of the left bytes adds to each column's sums, as the bits of an `i32`.
    excess: Vec<f32>,
}

/// Rows as words of four bytes, and what one step of each row's bytes stands for.
pub struct Rows {
    pub words: Matrix,
    pub steps: Vec<f32>,
}

/// The shape in words of a weight matrix.
fn in_words((inputs, outputs): (usize, usize)) -> (usize, usize) {
    (inputs.next_multiple_of(GROUP) / 4, outputs)
}

impl Quantised {
    /// The bytes that [`Self::freeze`] gives: the steps, the excess of [`OFFSET`], and then the panels.
    pub fn size(shape: (usize, usize)) -> usize {
        4 * (2 * shape.1.next_multiple_of(PANEL) + Panels::size(Format::F32, in_words(shape)))
    }

    pub fn freeze(cpu: &Cpu, weight: ArrayView2<f32>) -> Vec<u8> {
        let Rows { words, mut steps } = cpu.quantise(&Matrix::from(weight.t()), 0);
        let sum = |column| {
            bytemuck::cast_slice::<_, i8>(words.row(column))
                .iter()
                .map(|&byte| i32::from(byte))
                .sum::<i32>()
        };
        let mut excess: Vec<f32> =
            (0..words.rows()).map(|column| bytemuck::cast(OFFSET * sum(column))).collect();
        for vector in [&mut steps, &mut excess] {
            vector.resize(words.rows().next_multiple_of(PANEL), 0.0);
        }
        // As `f32`, words are only moved.
        let panels = Panels::new(Format::F32, words.view().t());
        [&steps, &excess, panels.words()].map(bytemuck::cast_slice::<f32, u8>).concat()
    }

    pub fn from_bytes(
        instructions: ByteInstructions,
        mut bytes: bytes::Bytes,
        shape: (usize, usize),
    ) -> Self {
        let length = 4 * shape.1.next_multiple_of(PANEL);
        let [steps, mut excess] =
            [(); 2].map(|()| bytemuck::pod_collect_to_vec(&bytes.split_to(length)));
        if instructions.offset() == 0 {
            excess.fill(0.0);
        }
        let panels = Panels::from_bytes(Format::F32, bytes, in_words(shape));
        Self { instructions, panels, steps, excess }
    }

    /// The left factor of a product with these weights.
    pub fn input(&self, cpu: &Cpu, x: &Matrix) -> Rows {
        cpu.quantise(x, self.instructions.offset())
    }

    /// Fills `sums`, whose rows are whole vectors, with the product of `left` and one panel.
    pub fn multiply(&self, cpu: &Cpu, sums: &mut Matrix, left: &Rows, panel: usize) {
        let (first, panel) = (panel * PANEL, self.panels.padded_panel(panel));
        self.instructions.multiply(ByteProduct { sums, left: &left.words, panel });
        dispatch!(cpu.level, simd => self.restore(simd, sums.values_mut(), &left.steps, first));
    }

    /// Replaces the whole-number `sums` of the columns from `first` on by the products that they
    /// stand for.
    #[inline(always)]
    fn restore<S: Simd>(&self, simd: S, sums: &mut [f32], row_steps: &[f32], first: usize) {
        let width = sums.len() / row_steps.len();
        for at in starts(width) {
            let excess: i32x16<S> = load(simd, &self.excess, first + at).bitcast();
            let steps = load(simd, &self.steps, first + at);
            for (sums, &row_step) in sums.chunks_exact_mut(width).zip(row_steps) {
                let whole: Vector<S> =
                    (load(simd, sums, at).bitcast::<i32x16<S>>() - excess).to_float();
                store(whole * (steps * row_step), sums, at);
            }
        }
    }
}

impl Cpu {
    fn quantise(&self, x: &Matrix, offset: i32) -> Rows {
        let width = x.columns().next_multiple_of(GROUP);
        let (signs, stages) = (signs(width as u32), width.ilog2().min(8));
        // Each stage lengthens a row by √2.
        let unit = 0.5f32.powf(stages as f32 / 2.0);
        let (mut words, mut steps) = (Matrix::stale(x.rows(), width / 4), vec![0.0; x.rows()]);
        let height = x.piece();
        words.par_bands(height).zip(steps.par_chunks_mut(height)).for_each(
            |((rows, words), steps)| {
                let mut scratch = Matrix::stale(2, width);
                let (mut values, mut spare) = scratch.values_mut().split_at_mut(width);
                for ((row, words), step) in rows.zip(words.chunks_exact_mut(width / 4)).zip(steps) {
                    values[x.columns()..].fill(0.0);
                    dispatch!(self.level, simd => {
                        flip(simd, x.row(row), &signs, values);
                        for _ in 0..stages {
                            butterflies(simd, values, spare);
                            swap(&mut values, &mut spare);
                        }
                        *step = unit * round(simd, values, offset, bytemuck::cast_slice_mut(words));
                    });
                }
            },
        );
        Rows { words, steps }
    }
}

/// Fixed signs that look random. Without them, a row's mean would become one large value.
fn signs(count: u32) -> Vec<f32> {
    let sign = |at: u32| {
        let mixed = at.wrapping_mul(0x9E37_79B9);
        1f32.copysign(f32::from_bits((mixed ^ mixed >> 15).wrapping_mul(0x85EB_CA6B)))
    };
    (0..count).map(sign).collect()
}

#[inline(always)]
fn flip<S: Simd>(simd: S, x: &[f32], signs: &[f32], y: &mut [f32]) {
    for at in starts(x.len()) {
        store(load(simd, x, at) * load(simd, signs, at), y, at);
    }
}

/// One stage of a Walsh–Hadamard transform: the sums of neighbours, and then their differences.
#[inline(always)]
fn butterflies<S: Simd>(simd: S, x: &[f32], y: &mut [f32]) {
    let (sums, differences) = y.split_at_mut(x.len() / 2);
    let targets = sums.as_chunks_mut().0.iter_mut().zip(differences.as_chunks_mut().0);
    for ([low, high], (sum, difference)) in x.as_chunks().0.as_chunks().0.iter().zip(targets) {
        let (even, odd) =
            Vector::load_array_ref(simd, low).deinterleave(Vector::load_array_ref(simd, high));
        (even + odd).store_array(sum);
        (even - odd).store_array(difference);
    }
}

/// Writes `x` as `offset` plus whole steps from −127 to 127, and returns the size of a step.
#[inline(always)]
fn round<S: Simd>(simd: S, x: &[f32], offset: i32, bytes: &mut [u8]) -> f32 {
    let groups: &[[[f32; LANES]; 4]] = x.as_chunks().0.as_chunks().0;
    let mut largest = splat(simd, 1e-20);
    for group in groups {
        let mut of_group = splat(simd, 0.0);
        for x in group {
            of_group = of_group.max(Vector::load_array_ref(simd, x).abs());
        }
        largest = largest.max(of_group);
    }
    let step = largest.reduce_max() / 127.0;
    let (factor, shift) = (splat(simd, 1.0 / step), splat(simd, ROUND + offset as f32));
    for (group, bytes) in groups.iter().zip(bytes.as_chunks_mut::<GROUP>().0) {
        let mut whole = [u32x16::splat(simd, 0); 4];
        for (whole, x) in whole.iter_mut().zip(group) {
            *whole = Vector::load_array_ref(simd, x).mul_add(factor, shift).bitcast();
        }
        whole[0].narrow(whole[1]).narrow(whole[2].narrow(whole[3])).store_array(bytes);
    }
    step
}
