//! The reduction of a sequence's attention maps, without its first and last token.

use crate::launch::{BLOCK, Grid, WARP};
use crate::{Buffer, Device, Matrix, Product};

const PTX: &str = include_str!("../../ptx/attention_maps.ptx");

/// What has been kept so far of one sequence's maps `Aₕ`.
pub struct Maps {
    /// For each head of every layer, the bits of its weight, and its channel or −1.
    pub(super) uses: Buffer<[u32; 2]>,
    pub(super) heads_done: usize,
    /// `Σₕ wₕ·Aₕ`.
    weighted: Matrix,
    /// A row for each kept map.
    kept: Matrix,
    /// For each head, the row sums of `Aₕ + Aₕᵀ`.
    margins: Matrix,
}

impl Maps {
    /// What the kernels write to, for a sequence of so many tokens.
    pub(super) fn addresses(&self, tokens: usize) -> [u64; 3] {
        assert_eq!(tokens, self.weighted.rows + 2);
        [&self.weighted, &self.kept, &self.margins].map(|matrix| matrix.address())
    }
}

impl Device {
    /// An empty reduction over `side` tokens, for a regression with these `weights` on the heads of
    /// all layers, and the maps of the `kept` ones.
    pub fn start_maps(&self, weights: &[f32], kept: &[usize], side: usize) -> Maps {
        let mut uses: Vec<_> = weights.iter().map(|weight| [weight.to_bits(), u32::MAX]).collect();
        kept.iter().zip(0..).for_each(|(&head, channel)| uses[head][1] = channel);
        Maps {
            uses: self.upload(&uses),
            heads_done: 0,
            weighted: Matrix::new(self.zeros(side * side), side, side),
            kept: self.matrix(kept.len(), side * side),
            margins: self.matrix(weights.len(), side),
        }
    }

    /// The regression on the symmetrised, product-corrected maps, and a pair map of the kept ones.
    ///
    /// Those are symmetrised, and then product-corrected or else scaled by a `logarithm`, as
    /// `(ln(x + floor) − centre) / spread`. With a `regression_factor`, the regression times that is
    /// one more channel.
    pub fn finish_maps(
        &self,
        maps: Maps,
        intercept: f32,
        logarithm: Option<[f32; 3]>,
        regression_factor: Option<f32>,
    ) -> [Matrix; 2] {
        let Maps { uses, heads_done: heads, weighted, kept, margins } = maps;
        assert_eq!(heads, uses.len(), "every layer has been through");
        let (side, pairs) = (weighted.rows, weighted.len());
        let (corrections, roots) = (self.matrix(heads, side), self.matrix::<f32>(side, kept.rows));
        launch!(self, "product_corrections", Grid::covering(heads * WARP);
            corrections, roots, margins, uses, heads, side, kept.rows);
        // The correction takes most of the sum away, so it needs every bit.
        self.product_into(
            &weighted,
            corrections.t(),
            &margins,
            Product { exact: true, ..Product::ADD },
        );
        let regression = self.symmetrise(&weighted.reshaped(pairs, 1), 1.0, intercept);

        let width = kept.rows + usize::from(regression_factor.is_some());
        let (channels, roots) = (self.matrix(pairs, width), logarithm.is_none().then_some(&roots));
        let [floor, centre, spread] = logarithm.unwrap_or([1.0; 3]);
        launch!(self, "scale_maps", Grid::new([(side * width).div_ceil(BLOCK), side, 1], BLOCK);
            channels, self.transpose(&kept), roots, regression, side, kept.rows, width, floor, centre,
            1.0 / spread, regression_factor.unwrap_or_default());
        [regression.reshaped(side, side), channels]
    }
}
