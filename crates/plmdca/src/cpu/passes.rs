//! The optimiser's two passes over the couplings: one to measure a gradient, and one to take a step.

use std::iter::zip;

use bytemuck::{Pod, Zeroable};
use fearless_simd::Simd;
use fearless_simd_macros::simd;
use ndarray::Array2;

use super::layout::Layout;
use super::line::{Block, HalfLine, LANES, Line, Wide, transpose_block};
use crate::lbfgs::Shares;
use crate::modes::RANK;

/// A line of the last step, and of the gradient where it began.
///
/// They are bfloat16, which halves their memory and traffic. The point moves by exactly the rounded
/// step, so rounding bends a direction slightly but never moves the minimum.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Past {
    step: HalfLine,
    gradient: HalfLine,
}

/// One tile's rows of a thin matrix, with a line for each mode.
pub type Panel = [Line; RANK];

/// Cuts a thin matrix into tiles.
pub fn panels(layout: Layout, matrix: &Array2<f32>) -> Vec<Panel> {
    let mut panels = vec![[Line::ZERO; RANK]; layout.tiles()];
    for ((tile, lane), row) in zip(layout.lanes(), matrix.outer_iter()) {
        zip(&mut panels[tile], row).for_each(|(line, &value)| line.0[lane] = value);
    }
    panels
}

/// One tile's rows of the gradient times the modes, and its share of the
/// [`products`](crate::engine::Evaluation::products).
#[simd]
pub fn measure<S: Simd>(
    simd: S,
    layout: Layout,
    tile: usize,
    gradient: &[Block],
    past: &[[Past; LANES]],
    modes: &[Panel],
) -> (Panel, [f64; 3]) {
    let (mut panel, mut products) = ([Line::ZERO; RANK], [0.0; 3]);
    let mut turned = [Line::ZERO; LANES];
    for (other, modes) in modes.iter().enumerate() {
        let at = layout.block(tile, other);
        if other <= tile {
            let [mut square, mut mixed, mut slope] = [Wide::splat(simd, 0.0); 3];
            for (line, past) in zip(&gradient[at], &past[at]) {
                let line = line.load(simd);
                square = line.mul_add(line, square);
                mixed = line.mul_add(past.gradient.load(simd), mixed);
                slope = line.mul_add(past.step.load(simd), slope);
            }
            let sums = [square.sum(), mixed.sum(), slope.sum()];
            zip(&mut products, sums).for_each(|(product, sum)| *product += sum);
            add_product(simd, |mode, line| modes[mode].0[line], &gradient[at], &mut panel);
        }
        if other >= tile {
            transpose_block(simd, &gradient[at], &mut turned);
            add_product(simd, |mode, line| modes[mode].0[line], &turned, &mut panel);
        }
    }
    (panel, products)
}

/// The block of V Uᵀ + U Vᵀ for two tiles.
#[simd]
pub fn outer<S: Simd>(
    simd: S,
    layout: Layout,
    (a, b): (usize, usize),
    u: &[Panel],
    v: &[Panel],
) -> Block {
    let mut block = [Line::ZERO; LANES];
    for (lines, lanes) in [(&v[a], &u[b]), (&u[a], &v[b])] {
        add_product(simd, |line, mode| lines[mode].0[line], lanes, &mut block);
    }
    if a == b {
        layout.trim(a, &mut block);
    }
    block
}

/// [`Engine::advance`](crate::engine::Engine::advance) for one block.
#[simd]
pub fn advance<S: Simd>(
    simd: S,
    shares: Shares,
    outer: &Block,
    gradient: &[Line],
    past: &mut [Past],
    point: &mut [Line],
) {
    for ((outer, gradient), (past, point)) in zip(zip(outer, gradient), zip(past, point)) {
        let (mut step, gradient) = (outer.load(simd), gradient.load(simd));
        step = gradient.mul_add(Wide::splat(simd, shares.new as f32), step);
        step = past.gradient.load(simd).mul_add(Wide::splat(simd, shares.old as f32), step);
        step = past.step.load(simd).mul_add(Wide::splat(simd, shares.step as f32), step);
        past.step.store(step);
        past.gradient.store(gradient);
        point.add(past.step.load(simd));
    }
}

/// Moves some lines of the point by a multiple of the last step.
#[simd]
pub fn shift<S: Simd>(simd: S, multiple: f32, past: &[Past], point: &mut [Line]) {
    for (past, point) in zip(past, point) {
        point.add(past.step.load(simd) * Wide::splat(simd, multiple));
    }
}

/// Adds `factor(to, from)` times each line of `source` to each line of `target`.
#[inline(always)]
fn add_product<S: Simd, const FROM: usize, const TO: usize>(
    simd: S,
    factor: impl Fn(usize, usize) -> f32,
    source: &[Line; FROM],
    target: &mut [Line; TO],
) {
    for (to, [a, b]) in zip((0..TO).step_by(2), target.as_chunks_mut().0) {
        let mut sums = (a.load(simd), b.load(simd));
        for (from, line) in source.iter().enumerate() {
            let line = line.load(simd);
            sums.0 = line.mul_add(Wide::splat(simd, factor(to, from)), sums.0);
            sums.1 = line.mul_add(Wide::splat(simd, factor(to + 1, from)), sums.1);
        }
        a.store(sums.0);
        b.store(sums.1);
    }
}
