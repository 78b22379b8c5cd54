//! The fused edge update of a pair map `x`, which comes in parts that stand side by side:
//!
//! ```text
//! hidden = leak(x·into_hidden + hidden_bias + first[i] + second[j])
//! y = (x ‖ hidden)·merge + bias
//! ```

use std::array::from_fn;
use std::ops::Range;

use super::{TILE, side_of};
use crate::launch::{Grid, WARP};
use crate::{Device, Matrix};

const PTX: &str = include_str!("../../ptx/edges.ptx");
const WARPS: usize = 4;
const MOST_PARTS: usize = 4;
/// The widest hidden layer that fits in registers.
const WIDEST: usize = 8 * TILE;

/// The weights of an edge update.
#[derive(Clone, Copy)]
pub struct EdgeWeights<'a> {
    /// From the pair map to the hidden layer.
    pub into_hidden: &'a Matrix,
    /// From the pair map and then the hidden layer to the output.
    pub merge: &'a Matrix,
    /// The slope of the leaky ReLU.
    pub slope: f32,
}

/// What the two passes differ in.
enum Pass<'a> {
    /// The hidden bias, `first`, `second` and the bias.
    Forward([&'a Matrix; 4]),
    /// The forward pass's hidden layer.
    Backward(&'a Matrix),
}

impl EdgeWeights<'_> {
    /// Whether the kernel can take these weights, and a map in these `parts`.
    pub fn can_fuse(&self, parts: &[Matrix]) -> bool {
        let aligned = parts.iter().rev().skip(1).all(|part| part.columns.is_multiple_of(4));
        aligned && parts.len() <= MOST_PARTS && self.into_hidden.columns <= WIDEST
    }

    fn merge_of_hidden(&self) -> Matrix {
        assert_eq!(self.merge.rows, self.into_hidden.rows + self.into_hidden.columns);
        self.merge.band(self.into_hidden.rows..self.merge.rows)
    }
}

impl Device {
    /// The hidden layer and the output. The `addends` are the hidden bias, `first`, `second` and
    /// the bias.
    ///
    /// # Panics
    /// Unless [`EdgeWeights::can_fuse`].
    pub fn update_edges(
        &self,
        parts: &[Matrix],
        weights: EdgeWeights,
        addends: [&Matrix; 4],
    ) -> [Matrix; 2] {
        let ((inputs, width), side) = (weights.into_hidden.shape(), side_of(&parts[0]));
        assert!(weights.can_fuse(parts) && parts.iter().all(|part| part.rows == side * side));
        assert_eq!(parts.iter().map(|part| part.columns).sum::<usize>(), inputs);
        let (ends, outputs) = ((side, width), weights.merge.columns);
        assert_eq!(addends.map(Matrix::shape), [(1, width), ends, ends, (1, outputs)]);
        let factors =
            [weights.into_hidden, &weights.merge.band(0..inputs), &weights.merge_of_hidden()];
        self.edge_pass(parts, factors, Pass::Forward(addends), weights.slope)
    }

    /// The gradients of the hidden layer before its activation, and of some `columns` of the map.
    ///
    /// # Panics
    /// Unless [`EdgeWeights::can_fuse`] without parts.
    pub fn update_edges_backward(
        &self,
        weights: EdgeWeights,
        hidden: &Matrix,
        dy: &Matrix,
        columns: Range<usize>,
    ) -> [Matrix; 2] {
        assert!(weights.can_fuse(&[]) && dy.columns == weights.merge.columns);
        assert_eq!(hidden.shape(), (dy.rows, weights.into_hidden.columns));
        let [direct, through] =
            [weights.merge, weights.into_hidden].map(|w| w.band(columns.clone()));
        let factors = [&weights.merge_of_hidden(), &direct, &through];
        self.edge_pass(std::slice::from_ref(dy), factors, Pass::Backward(hidden), weights.slope)
    }

    /// The `factors` lead from the parts to the hidden layer, from the parts to the output, and from
    /// the hidden layer to the output.
    fn edge_pass(
        &self,
        parts: &[Matrix],
        factors: [&Matrix; 3],
        pass: Pass,
        slope: f32,
    ) -> [Matrix; 2] {
        let ([hidden_bias, first, second, bias], signs) = match pass {
            Pass::Forward(addends) => (addends.map(Some), None),
            Pass::Backward(hidden) => ([None; 4], Some(hidden)),
        };
        let (backward, pairs) = (signs.is_some(), parts[0].rows);
        let [width, outputs, _] = factors.map(|w| if backward { w.rows } else { w.columns });
        let (kernel, together) = if width <= TILE {
            ("update_edges_16", 1)
        } else {
            ("update_edges_128", WIDEST / TILE)
        };
        let passes = outputs.div_ceil(together * TILE).max(1);
        let [into_hidden, direct, from_hidden] = from_fn(|at| {
            let tiles = if at == 0 { together } else { together * passes };
            self.weight_fragments(factors[at], 1, tiles, backward)
        });

        let [a, b, c, d] = from_fn(|at| parts.get(at));
        let [a_end, b_end, c_end, d_end]: [usize; MOST_PARTS] =
            from_fn(|at| parts.iter().take(at + 1).map(|part| part.columns).sum());
        let [hidden, y] = [width, outputs].map(|columns| self.matrix(pairs, columns));
        launch!(self, kernel, Grid::new([pairs.div_ceil(WARPS * TILE), passes, 1], WARPS * WARP);
            y, hidden, a, b, c, d, a_end, b_end, c_end, d_end, into_hidden, direct, from_hidden,
            hidden_bias, first, second, bias, signs, side_of(&parts[0]), width, outputs, slope);
        [hidden, y]
    }
}
