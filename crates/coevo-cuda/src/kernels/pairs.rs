//! Kernels on pair maps, whose row `i·side + j` is about the pair `(i, j)`.

use super::{each_quad, reused, side_of};
use crate::launch::{BLOCK, Grid, WARP};
use crate::{Device, Matrix, Product};

const PTX: &str = include_str!("../../ptx/pairs.ptx");

impl Device {
    /// `x[i, j] + first[i] + second[j]`.
    pub fn add_outer(&self, x: Matrix, first: &Matrix, second: &Matrix) -> Matrix {
        let (side, width, y) = (side_of(&x), x.columns, reused(self, &x));
        assert!(first.shape() == (side, width) && second.shape() == (side, width));
        launch!(self, "add_outer", each_quad(&x); y, x, first, second, side, width);
        y
    }

    /// The sums of `x[i, j]` over `j` and over `i`.
    pub fn margins(&self, x: &Matrix) -> [Matrix; 2] {
        let (side, width) = (side_of(x), x.columns);
        let lines = x.clone().reshaped(side, side * width);
        [self.band_sums(x, side), self.column_sums(&lines).reshaped(side, width)]
    }

    /// `factor·(x[i, j] + x[j, i]) + shift`.
    pub fn symmetrise(&self, x: &Matrix, factor: f32, shift: f32) -> Matrix {
        let y = self.matrix(x.rows, x.columns);
        launch!(self, "symmetrise", each_quad(x); y, x, side_of(x), x.columns, factor, shift);
        y
    }

    /// The transpose, in memory.
    pub fn transpose(&self, x: &Matrix) -> Matrix {
        let (y, squares) = (self.matrix(x.columns, x.rows), |size: usize| size.div_ceil(WARP));
        let grid = Grid::new([squares(x.rows) * squares(x.columns), 1, 1], BLOCK);
        launch!(self, "transpose", grid; y, x, x.rows, x.columns);
        y
    }

    /// The mean over `k` of `a[i, k] ⊙ b[j, k]`, where `a` and `b` are the halves of the channels.
    pub fn triangle(&self, x: &Matrix) -> Matrix {
        let ([a, b], half) = (halves(&self.planes(x)), x.columns / 2);
        let y = self.matrix(a.rows, a.columns);
        self.product_into(&y, &a, b.t(), mean_products(&a));
        self.transpose(&y.reshaped(half, x.rows))
    }

    /// The gradient of [`Self::triangle`].
    pub fn triangle_backward(&self, x: &Matrix, dy: &Matrix) -> Matrix {
        let ([a, b], dy) = (halves(&self.planes(x)), self.planes(dy));
        let dx = self.matrix(2 * a.rows, a.columns);
        let [da, db] = halves(&dx);
        self.product_into(&da, &dy, &b, mean_products(&a));
        self.product_into(&db, dy.t(), &a, mean_products(&a));
        self.transpose(&dx.reshaped(x.columns, x.rows))
    }

    /// The square matrix of each channel, one below the other.
    fn planes(&self, x: &Matrix) -> Matrix {
        self.transpose(x).reshaped(x.columns * side_of(x), side_of(x))
    }
}

fn halves(x: &Matrix) -> [Matrix; 2] {
    [x.band(0..x.rows / 2), x.band(x.rows / 2..x.rows)]
}

/// A product for each of some `planes`, divided by their side.
fn mean_products(planes: &Matrix) -> Product {
    let side = planes.columns;
    Product { scale: 1.0 / side as f32, batches: planes.rows / side, ..Product::REPLACE }
}
