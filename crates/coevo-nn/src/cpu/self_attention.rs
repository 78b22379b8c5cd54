//! Rotary self-attention. A task takes a few queries through every head, so a whole attention map
//! never exists, and no two tasks write to the same rows of anything.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use ndarray::{ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::attention_maps::{Band, Maps};
use super::lanes::{LANES, exponentiate, load, starts, store};
use super::matrix::{as_rows, cut};
use super::product::{Left, Panels, Write};
use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::{Probe, Sequences};

/// One head of one sequence, ready to multiply.
struct Head {
    queries: Left,
    keys: Panels,
    values: Panels,
}

/// The queries in one task. More of them make each pass over a long sequence's keys worth more.
fn band_height(tokens: usize) -> usize {
    if tokens > 512 { 48 } else { 24 }
}

impl Cpu {
    pub(super) fn attend(
        &self,
        qkv: &Matrix,
        sequences: &Sequences<Matrix>,
        probing: Option<(&Probe, &mut [Maps])>,
    ) -> Matrix {
        let width = qkv.columns() / 3;
        assert_eq!(sequences.lengths.iter().sum::<usize>(), qkv.rows());
        assert_eq!(sequences.rotary.columns() * sequences.heads, width);
        let (probe, maps) = probing.unzip();
        let mut maps = maps.into_iter().flatten();

        let mut y = Matrix::stale(qkv.rows(), width);
        let (mut rest, mut start, mut tasks) = (y.values_mut(), 0, Vec::new());
        for &tokens in sequences.lengths {
            let out = rest.split_off_mut(..tokens * width).expect("the lengths add up");
            tasks.push((start..start + tokens, out, probe.zip(maps.next())));
            start += tokens;
        }
        tasks.into_par_iter().for_each(|(rows, out, mut probing)| {
            let (tokens, height) = (rows.len(), band_height(rows.len()));
            let heads: Vec<_> = (0..sequences.heads)
                .into_par_iter()
                .map(|head| self.prepare_head(qkv, rows.clone(), head, sequences.rotary))
                .collect();
            let mut bands = match &mut probing {
                Some((probe, maps)) => maps.bands(probe, heads.len(), cut(0..tokens, height)),
                None => Vec::new(),
            };
            let mut probes = bands.iter_mut();
            let outs = cut(0..tokens, height).zip(out.chunks_mut(height * width));
            let tasks: Vec<_> = outs.map(|(queries, out)| (queries, out, probes.next())).collect();
            tasks.into_par_iter().for_each(|(queries, out, band)| {
                self.attend_band(&heads, queries, as_rows(out, width), band);
            });
            let margins = bands.into_iter().map(Band::into_margins).collect();
            if let Some((_, maps)) = probing {
                maps.end_layer(margins);
            }
        });
        y
    }

    fn prepare_head(&self, qkv: &Matrix, rows: Range<usize>, head: usize, rotary: &Matrix) -> Head {
        let (size, width) = (rotary.columns(), qkv.columns() / 3);
        let rotate = |first: usize, factor: f32| {
            // A vector of room lets whole vectors be stored: the next store mends each overrun.
            let (mut rotated, half) = (Matrix::stale(rows.len() + LANES, size), size / 2);
            let (out, qkv, angles) = (rotated.values_mut(), qkv.values(), rotary.values());
            dispatch!(self.level, simd => for (position, row) in rows.clone().enumerate() {
                let (x, turn) = (row * 3 * width + first, position * size);
                for (offset, partner, sign) in [(0, half, -factor), (half, 0, factor)] {
                    for at in starts(half) {
                        let cosine = load(simd, angles, turn + at) * factor;
                        let sine = load(simd, angles, turn + half + at) * sign;
                        let turned = load(simd, qkv, x + partner + at) * sine;
                        store(load(simd, qkv, x + offset + at).mul_add(cosine, turned), out, turn + offset + at);
                    }
                }
            });
            rotated
        };
        let (first, all) = (head * size, 0..rows.len());
        let values =
            qkv.band(rows.clone()).slice_move(s![.., 2 * width + first..2 * width + first + size]);
        Head {
            queries: Left::new(
                self.format,
                rotate(first, (size as f32).sqrt().recip()).band(all.clone()),
            ),
            keys: Panels::new(self.format, rotate(width + first, 1.0).band(all).t()),
            values: Panels::new(self.format, values),
        }
    }

    fn attend_band(
        &self,
        heads: &[Head],
        queries: Range<usize>,
        mut out: ArrayViewMut2<f32>,
        mut band: Option<&mut Band>,
    ) {
        let (tokens, size) = (heads[0].keys.columns(), heads[0].values.columns());
        // Rows are whole vectors long, with one to spare for a probe that starts at the second token.
        let (used, stride) =
            (tokens.next_multiple_of(LANES), tokens.next_multiple_of(LANES) + LANES);
        let mut scores = Matrix::zeros(queries.len(), stride);
        let mut mixed = Matrix::stale(queries.len(), size);
        let mut inverses = vec![0.0; queries.len()];

        for (at, (head, mut out)) in
            heads.iter().zip(out.axis_chunks_iter_mut(Axis(1), size)).enumerate()
        {
            let left = head.queries.view().slice_move(s![queries.clone(), ..]);
            scores.view_mut().slice_move(s![.., tokens..used]).fill(f32::MIN);
            let inside = scores.view_mut().slice_move(s![.., ..tokens]);
            self.format.multiply(inside, &[left], &head.keys, Write::Replace);
            let rows = scores.values_mut().chunks_exact_mut(stride).zip(&mut inverses);
            dispatch!(self.level, simd => for (row, inverse) in rows {
                *inverse = 1.0 / exponentiate(simd, &mut row[..used]);
            });

            let left = Left::new(self.format, scores.view().slice(s![.., ..tokens]));
            self.format.multiply(mixed.view_mut(), &[left.view()], &head.values, Write::Replace);
            let rows = out.outer_iter_mut().zip(mixed.values().chunks_exact(size)).zip(&inverses);
            dispatch!(self.level, _ => for ((out, mixed), inverse) in rows {
                for (out, mixed) in out.into_slice().expect("a dense row").iter_mut().zip(mixed) {
                    *out = mixed * inverse;
                }
            });
            if let Some(band) = &mut band {
                band.add_head(self, at, &mut scores, &inverses);
            }
        }
    }
}
