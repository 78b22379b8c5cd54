//! Rotary self-attention within each sequence of a batch.

use super::attention_maps::Maps;
use super::{Fragment, TILE};
use crate::launch::{BLOCK, Grid, WARP};
use crate::{Bf16, Device, Matrix};

const PTX: &str = include_str!("../../ptx/self_attention.ptx");
// These are the kernels' own.
const WARPS: usize = 4;
const STEP: usize = 2 * TILE;

impl Device {
    /// The attention's output, rounded for the next product. A row of `qkv` is a token's query, key
    /// and value, and a row of `rotary` is a position's cosines and then its sines. If there are
    /// `maps`, one for each sequence and all of one probe, this layer's heads join them.
    ///
    /// # Panics
    /// If a head is wider than 128, which is the width in the largest ESM-2.
    pub fn self_attention(
        &self,
        qkv: &Matrix,
        lengths: &[usize],
        rotary: &Matrix,
        maps: &mut [Maps],
    ) -> Matrix<Bf16> {
        let (size, longest) = (rotary.columns, lengths.iter().copied().max().unwrap_or_default());
        let (heads, steps) = (qkv.columns / 3 / size, longest.div_ceil(STEP));
        assert!(size.is_multiple_of(2) && longest <= rotary.rows);
        assert_eq!(qkv.shape(), (lengths.iter().sum(), 3 * heads * size));
        let (deep, attend, reduce) = match size {
            ..=32 => (32 / TILE, "self_attention_32", "reduce_maps_32"),
            33..=64 => (64 / TILE, "self_attention_64", "reduce_maps_64"),
            65..=128 => (128 / TILE, "self_attention_128", "reduce_maps_128"),
            _ => panic!("the GPU takes attention heads up to 128 wide, not {size}"),
        };

        let (mut table, mut first, mut tiles) = (Vec::new(), 0, 0);
        for (at, &tokens) in lengths.iter().enumerate() {
            let addresses = if maps.is_empty() { [0; 3] } else { maps[at].addresses(tokens) };
            table.push([[first, tokens, tiles].map(|x| x as u64), addresses]);
            first += tokens;
            tiles += tokens.next_multiple_of(STEP) / TILE;
        }
        let table = self.upload(&table);
        let grid = |x, y, threads| Grid::new([x, y, lengths.len()], threads);

        let fragments = self.empty::<Fragment>(3 * heads * tiles * deep);
        launch!(self, "head_fragments", grid(2 * steps, heads, 3 * WARP);
            fragments, qkv, rotary, table, heads, size, tiles, deep);
        let y = self.matrix(qkv.rows, heads * size);
        let logarithms = self.empty::<f32>(heads * tiles * TILE);
        launch!(self, attend, grid(longest.div_ceil(WARPS * TILE), heads, WARPS * WARP);
            y, logarithms, fragments, table, heads, size, tiles);

        if let Some(done) = maps.first().map(|maps| maps.heads_done) {
            let uses = maps[0].uses.slice(done..done + heads);
            let shares = self.empty::<f32>(2 * steps * logarithms.len());
            launch!(self, reduce, grid(steps.div_ceil(WARPS), steps, WARPS * WARP);
                shares, logarithms, fragments, table, uses, heads, tiles);
            launch!(self, "join_margins", grid(longest.div_ceil(BLOCK), heads, BLOCK);
                shares, table, done, tiles, steps);
            maps.iter_mut().for_each(|maps| maps.heads_done += heads);
        }
        y
    }
}
