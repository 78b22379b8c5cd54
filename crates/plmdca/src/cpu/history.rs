//! The optimiser's passes over the parameter vectors.
//!
//! Remembered vectors are bfloat16, which halves their memory and traffic. The point moves by
//! exactly the rounded step, so rounding bends a direction slightly but never moves the minimum.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::buffer::Buffer;
use super::line::{HalfLine, Line, Wide};
use crate::Result;

/// Lines in one task. Sums are formed task by task, so they do not depend on the threads.
const CHUNK: usize = 256;

/// The step and the gradient of each slot, in the order of the optimiser's basis.
pub struct History {
    level: Level,
    vectors: Vec<Buffer<HalfLine>>,
}

impl History {
    pub fn new(level: Level, lines: usize, slots: usize) -> Result<Self> {
        let vectors = (0..2 * slots).map(|_| Buffer::zeroed(lines)).collect::<Result<_>>()?;
        Ok(Self { level, vectors })
    }

    pub fn slots(&self) -> usize {
        self.vectors.len() / 2
    }

    /// See [`crate::lbfgs::Problem::products`].
    pub fn products(&self, gradient: &[Line], count: usize) -> Vec<f64> {
        let parts = gradient.par_chunks(CHUNK).enumerate().map(|(at, gradient)| {
            let stored = self.vectors[..count - 1].iter().map(|vector| &vector[at * CHUNK..]);
            dispatch!(self.level, simd => products(simd, gradient, stored))
        });
        let parts: Vec<_> = parts.collect();
        (0..count).map(|at| parts.iter().map(|part| part[at]).sum()).collect()
    }

    /// See [`crate::lbfgs::Problem::advance`].
    pub fn advance(&mut self, point: &mut [Line], gradient: &[Line], shares: &[f64], slot: usize) {
        let shares: Vec<f32> = shares.iter().map(|&share| share as f32).collect();
        let mut stored: Vec<Vec<_>> = point.chunks(CHUNK).map(|_| Vec::new()).collect();
        for vector in &mut self.vectors {
            stored.iter_mut().zip(vector.chunks_mut(CHUNK)).for_each(|(all, one)| all.push(one));
        }
        let tasks = (point.par_chunks_mut(CHUNK), gradient.par_chunks(CHUNK), stored);
        tasks.into_par_iter().for_each(|(point, gradient, mut stored)| {
            dispatch!(self.level, simd => advance(simd, point, gradient, &mut stored, &shares, slot));
        });
    }

    /// See [`crate::lbfgs::Problem::shift`].
    pub fn shift(&self, point: &mut [Line], slot: usize, multiple: f32) {
        let tasks = point.par_chunks_mut(CHUNK).zip(self.vectors[2 * slot].par_chunks(CHUNK));
        tasks.for_each(|(point, step)| {
            dispatch!(self.level, simd => shift(simd, point, step, multiple));
        });
    }
}

#[simd]
fn products<'a, S: Simd>(
    simd: S,
    gradient: &[Line],
    stored: impl Iterator<Item = &'a [HalfLine]>,
) -> Vec<f64> {
    let stored: Vec<_> = stored.collect();
    let mut sums = vec![Line::ZERO; 1 + stored.len()];
    // Reading all the vectors side by side keeps more of the memory's latency covered.
    for (at, line) in gradient.iter().enumerate() {
        let line = line.load(simd);
        sums[0].add(line * line);
        for (sum, vector) in sums[1..].iter_mut().zip(&stored) {
            sum.add(line * vector[at].load(simd));
        }
    }
    sums.iter().map(|sum| sum.load(simd).sum()).collect()
}

#[simd]
fn advance<S: Simd>(
    simd: S,
    point: &mut [Line],
    gradient: &[Line],
    stored: &mut [&mut [HalfLine]],
    shares: &[f32],
    slot: usize,
) {
    for (at, (point, gradient)) in point.iter_mut().zip(gradient).enumerate() {
        let gradient = gradient.load(simd);
        let mut step = gradient * Wide::splat(simd, shares[0]);
        for (vector, &share) in stored.iter().zip(&shares[1..]) {
            step = vector[at].load(simd).mul_add(Wide::splat(simd, share), step);
        }
        stored[2 * slot][at].store(step);
        stored[2 * slot + 1][at].store(gradient);
        point.add(stored[2 * slot][at].load(simd));
    }
}

#[simd]
fn shift<S: Simd>(simd: S, point: &mut [Line], step: &[HalfLine], multiple: f32) {
    for (point, step) in point.iter_mut().zip(step) {
        point.add(step.load(simd) * Wide::splat(simd, multiple));
    }
}
