//! The reduction of a sequence's attention maps, layer by layer.
//!
//! The regression is `Σₕ wₕ·APC(Aₕ + Aₕᵀ)`. With `mₕ` the row sums of `Aₕ + Aₕᵀ`, that is
//! `W + Wᵀ − Σₕ wₕ·mₕ·mₕᵀ / Σmₕ` for `W = Σₕ wₕ·Aₕ`. So one matrix and a vector for each head are
//! all that it needs.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use ndarray::{Array2, Axis, s};
use rayon::prelude::*;

use super::lanes::{LANES, accumulate, ln, load, splat, starts, store};
use super::matrix::{as_rows, cut};
use super::product::{Format, Write};
use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::{MapScale, Pairs, Probe, Reduced};

/// What has been kept so far of a sequence with `side` inner tokens.
pub struct Maps {
    side: usize,
    /// For each query, its row of `W` and then of each kept map, all padded to whole vectors.
    planes: Matrix,
    /// `mₕ` for each head so far.
    margins: Vec<f32>,
}

/// One task's share of one layer.
pub struct Band<'a> {
    probe: &'a Probe,
    first_head: usize,
    side: usize,
    /// Its queries that are inner tokens, counted from the first of those.
    queries: Range<usize>,
    /// The row of its scores that holds the first of them.
    skipped: usize,
    planes: &'a mut [f32],
    margins: Matrix,
}

impl Maps {
    pub(super) fn new(probe: &Probe, side: usize) -> Self {
        let planes = Matrix::zeros(side, (1 + probe.kept.len()) * side.next_multiple_of(LANES));
        Self { side, planes, margins: Vec::new() }
    }

    /// The shares of tasks that each take some consecutive `tokens` as queries.
    pub(super) fn bands<'a>(
        &'a mut self,
        probe: &'a Probe,
        heads: usize,
        tokens: impl Iterator<Item = Range<usize>>,
    ) -> Vec<Band<'a>> {
        let (side, pitch) = (self.side, self.planes.columns());
        let first_head = self.margins.len() / side.next_multiple_of(LANES);
        let mut rest = self.planes.values_mut();
        let band = |tokens: Range<usize>| {
            let inner = |token: usize| token.saturating_sub(1).min(side);
            let queries = inner(tokens.start)..inner(tokens.end);
            let planes = rest.split_off_mut(..queries.len() * pitch).expect("a row for each query");
            let margins = Matrix::zeros(heads, side.next_multiple_of(LANES));
            Band {
                probe,
                first_head,
                side,
                queries,
                skipped: usize::from(tokens.start == 0),
                planes,
                margins,
            }
        };
        tokens.map(band).collect()
    }

    pub(super) fn end_layer(&mut self, margins: Vec<Matrix>) {
        self.margins.extend(Matrix::sum(margins).values());
    }

    pub(super) fn finish(mut self, cpu: &Cpu, probe: &Probe) -> Reduced<Matrix> {
        let (side, padded) = (self.side, self.side.next_multiple_of(LANES));
        let margins = as_rows(&mut self.margins, padded).slice_move(s![.., ..side]);
        let shares = &margins / &margins.sum_axis(Axis(1)).insert_axis(Axis(1));
        let weights = ndarray::aview1(&probe.weights).insert_axis(Axis(1));

        let mut half = Matrix::from(self.planes.view().slice(s![.., ..side]));
        let corrections = &shares * &weights * -0.5;
        Format::F32.product(half.view_mut(), corrections.t(), margins.view(), Write::Add);
        let regression = Matrix::from((&half.view() + &half.view().t() + probe.intercept).view());

        let width = probe.kept.len() + usize::from(probe.regression_channel.is_some());
        if width == 0 {
            return Reduced { regression, channels: None };
        }
        let mut channels = cpu.symmetrise(&channels_last(self.planes, side, width));
        let of_kept = |sums: ndarray::ArrayView2<f32>| {
            Array2::from_shape_fn((side, probe.kept.len()), |(i, c)| sums[[probe.kept[c], i]])
        };
        let (margins, shares) = (of_kept(margins.view()), of_kept(shares.view()));
        channels.par_bands(side).enumerate().for_each(|(i, (_, line))| {
            match probe.scale {
                MapScale::Logarithm { floor, centre, spread } => {
                    dispatch!(cpu.level, simd => for at in starts(line.len()) {
                        let logarithm = ln(load(simd, line, at).mul_add(2.0, floor));
                        store((logarithm - centre) * (1.0 / spread), line, at);
                    });
                }
                MapScale::ProductCorrected => {
                    let mut kept = as_rows(line, width).slice_move(s![.., ..probe.kept.len()]);
                    kept.zip_mut_with(&(&margins * &shares.row(i)), |x, product| {
                        *x = 2.0 * *x - product
                    });
                }
            }
            if let Some(factor) = probe.regression_channel {
                for (pair, regression) in line.chunks_exact_mut(width).zip(regression.row(i)) {
                    pair[width - 1] = factor * regression;
                }
            }
        });
        Reduced { regression, channels: Some(channels) }
    }
}

/// The kept maps as a pair map of `width` channels, of which any beyond them are zero.
fn channels_last(planes: Matrix, side: usize, width: usize) -> Matrix {
    let padded = side.next_multiple_of(LANES);
    let mut map = Matrix::stale(side * side, width);
    map.par_bands(side).enumerate().for_each(|(i, (_, line))| {
        for keys in cut(0..side, LANES) {
            let pairs = &mut line[keys.start * width..keys.end * width];
            pairs.fill(0.0);
            for (channel, plane) in planes.row(i).chunks_exact(padded).skip(1).enumerate() {
                for (pair, value) in pairs.chunks_exact_mut(width).zip(&plane[keys.clone()]) {
                    pair[channel] = *value;
                }
            }
        }
    });
    map
}

impl Band<'_> {
    /// Takes in one of the layer's heads, whose map is `powers` with each row times its inverse sum.
    pub(super) fn add_head(
        &mut self,
        cpu: &Cpu,
        head: usize,
        powers: &mut Matrix,
        inverses: &[f32],
    ) {
        let (probe, padded, stride) = (self.probe, self.margins.columns(), powers.columns());
        let weight = probe.weights[self.first_head + head];
        let channel = probe.kept.iter().position(|&kept| kept == self.first_head + head);
        if weight == 0.0 && channel.is_none() {
            // The head adds nothing, and any margins but zeros keep its share of the total finite.
            return self.margins.values_mut()[head * padded] = 1.0;
        }
        // With the last token's column cleared, whole vectors can be read from the second on.
        powers.view_mut().column_mut(self.side + 1).fill(0.0);
        let margins = &mut self.margins.values_mut()[head * padded..][..padded];
        let rows = powers.values().chunks_exact(stride).zip(inverses).skip(self.skipped);
        let planes = self.planes.chunks_exact_mut((1 + probe.kept.len()) * padded);
        dispatch!(cpu.level, simd => {
            for ((i, planes), (powers, &inverse)) in self.queries.clone().zip(planes).zip(rows) {
                let mut sum = splat(simd, 0.0);
                for at in starts(padded) {
                    let attention = load(simd, powers, at + 1) * inverse;
                    sum += attention;
                    accumulate(attention, margins, at);
                    accumulate(attention * weight, planes, at);
                    if let Some(channel) = channel {
                        store(attention, planes, (1 + channel) * padded + at);
                    }
                }
                margins[i] += sum.reduce_sum();
            }
        });
    }

    pub(super) fn into_margins(self) -> Matrix {
        self.margins
    }
}
