//! Global attention, for proteins of any lengths in one launch.

use super::{Fragment, TILE};
use crate::launch::{Grid, WARP};
use crate::{Buffer, Device, Matrix, Product};

const PTX: &str = include_str!("../../ptx/global_attention.ptx");
// These are the kernels' own.
const WARPS: usize = 4;
const CHUNK: usize = 64;
const PADDING: usize = 2 * TILE;
const UNITS: usize = 2 * TILE;
const JOINERS: usize = 1024;

/// The operands of the attention `α = softmaxⱼ(π)` within each protein, with
/// `πᵢⱼ = key_scoresⱼ + leak((hᵢ ⊙ hⱼ)·W)·q + r·priorᵢⱼ`.
#[derive(Clone, Copy)]
pub struct GlobalAttention<'a> {
    /// The items in each protein.
    pub lengths: &'a [usize],
    /// `h` and the key scores, with one protein below the other, and then `W`, `q` and `r`.
    pub inputs: &'a [Matrix; 5],
    /// The square prior of each protein, one after the other.
    pub prior: &'a Buffer<f32>,
    /// The slope of the leaky ReLU.
    pub slope: f32,
}

/// The sizes of a launch.
struct Plan {
    /// For each protein its first item, its length, its first tile and its first pair.
    proteins: Vec<[usize; 4]>,
    /// The same on the device, if there are several.
    table: Option<Buffer<[u64; 4]>>,
    count: usize,
    width: usize,
    tiles: usize,
    longest: usize,
}

impl Device {
    /// `Σⱼ αᵢⱼ·hⱼ`, and `α` in the layout of the prior.
    pub fn global_attention(&self, attention: GlobalAttention) -> (Matrix, Buffer<f32>) {
        let GlobalAttention {
            inputs: [items, keys, weight, readout, factor], prior, slope, ..
        } = attention;
        let plan = self.plan(attention);
        let (Plan { count, width, longest, .. }, table) = (&plan, plan.table.as_ref());
        let [fragments] = self.item_fragments(items, &plan);
        let (output, weights) = (self.matrix(*count, *width), self.empty(prior.len()));
        let kernel = if *width <= CHUNK { "global_attention" } else { "global_attention_wide" };
        launch!(self, kernel, plan.grid(*longest, width.div_ceil(CHUNK));
            output, weights, items, fragments, keys, weight, readout, factor, prior, table, count,
            width, slope);
        (output, weights)
    }

    /// The gradient of each input, given the `weights` of the forward pass.
    pub fn global_attention_backward(
        &self,
        attention: GlobalAttention,
        weights: &Buffer<f32>,
        dy: &Matrix,
    ) -> [Matrix; 5] {
        let GlobalAttention {
            inputs: inputs @ [items, _, weight, readout, _], prior, slope, ..
        } = attention;
        assert!(weights.len() == prior.len() && dy.shape() == items.shape());
        let plan = self.plan(attention);
        let (&Plan { count, width, longest, .. }, table) = (&plan, plan.table.as_ref());
        let gradients = inputs.each_ref().map(|x| self.matrix(x.rows, x.columns));
        let [d_items, d_keys, d_weight, d_readout, d_factor] = &gradients;

        let (d_scores, factor_shares) = (self.empty(prior.len()), self.empty::<f32>(count));
        for [square, dy, items] in plan.each_protein(&d_scores, [dy, items]) {
            self.product_into(&square, &dy, items.t(), Product::REPLACE);
        }
        launch!(self, "score_gradients", plan.grid(longest.div_ceil(WARPS), 1);
            d_scores, factor_shares, weights, prior, table, count);

        let [plain, turned] = self.item_fragments(items, &plan);
        let (groups, blocks) = (width.div_ceil(UNITS), plan.tiles * TILE / WARPS);
        let [item_shares, shares] =
            [groups * items.len(), blocks * weight.len()].map(|len| self.empty::<f32>(len));
        let kernel = if width <= CHUNK {
            "global_attention_backward"
        } else {
            "global_attention_backward_wide"
        };
        let grid =
            plan.grid(longest.next_multiple_of(PADDING) / WARPS, groups * width.div_ceil(CHUNK));
        launch!(self, kernel, grid;
            item_shares, d_keys, shares, items, plain, turned, weight, readout, d_scores, table,
            count, width, slope);
        launch!(self, "join_attention_gradients", Grid::new([width, 1, 1], JOINERS);
            d_items, d_weight, d_readout, d_factor, item_shares, shares, factor_shares, weight,
            readout, count, width, blocks);

        for [square, dy, d_items] in plan.each_protein(weights, [dy, d_items]) {
            self.product_into(&d_items, square.t(), &dy, Product::ADD);
        }
        gradients
    }

    fn plan(&self, attention: GlobalAttention) -> Plan {
        let (mut proteins, mut count, mut tiles, mut pairs) = (Vec::new(), 0, 0, 0);
        for &length in attention.lengths {
            proteins.push([count, length, tiles, pairs]);
            count += length;
            tiles += length.next_multiple_of(PADDING) / TILE;
            pairs += length * length;
        }
        let width = attention.inputs[0].columns;
        let shapes = [(count, width), (count, 1), (width, width), (width, 1), (1, 1)];
        assert_eq!(attention.inputs.each_ref().map(Matrix::shape), shapes);
        assert_eq!(attention.prior.len(), pairs);
        let words = || Vec::from_iter(proteins.iter().map(|protein| protein.map(|x| x as u64)));
        let table = (proteins.len() > 1).then(|| self.upload(&words()));
        let longest = attention.lengths.iter().copied().max().unwrap_or_default();
        Plan { proteins, table, count, width, tiles, longest }
    }

    /// The fragments of the items and, if two are asked for, of their transpose.
    fn item_fragments<const N: usize>(&self, items: &Matrix, plan: &Plan) -> [Buffer<Fragment>; N] {
        let chunks = plan.width.div_ceil(CHUNK);
        let out = [(); N].map(|()| self.empty(plan.tiles * chunks * CHUNK / TILE));
        launch!(self, "item_fragments", plan.grid(plan.longest.next_multiple_of(PADDING) / TILE, chunks);
            out[0], out.get(1), items, plan.table.as_ref(), plan.count, plan.width);
        out
    }
}

impl Plan {
    fn grid(&self, first: usize, second: usize) -> Grid {
        Grid::new([first, second, self.proteins.len()], WARPS * WARP)
    }

    /// Each protein's square, and its rows of two matrices.
    fn each_protein(
        &self,
        squares: &Buffer<f32>,
        [a, b]: [&Matrix; 2],
    ) -> impl Iterator<Item = [Matrix; 3]> {
        self.proteins.iter().map(move |&[first, length, _, pair]| {
            let square = Matrix::new(squares.slice(pair..pair + length * length), length, length);
            [square, a.band(first..first + length), b.band(first..first + length)]
        })
    }
}
