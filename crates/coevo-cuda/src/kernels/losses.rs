//! Softmax and the losses. Each loss comes as a 1×1 matrix, with its gradient.

use super::each_row;
use crate::launch::Grid;
use crate::{Device, Matrix};

const PTX: &str = include_str!("../../ptx/losses.ptx");

impl Device {
    /// The softmax of each row.
    pub fn softmax(&self, logits: &Matrix) -> Matrix {
        let (rows, width) = logits.shape();
        let (y, (grid, lanes)) = (self.matrix(rows, width), each_row(rows, width));
        launch!(self, "softmax", grid; y, logits, rows, width, lanes);
        y
    }

    /// `−Σ weight·ln softmax(row)[index]`, given an index and a weight for each row.
    pub fn cross_entropy(
        &self,
        logits: &Matrix,
        classes: impl Iterator<Item = (usize, f32)>,
    ) -> [Matrix; 2] {
        let (rows, width) = logits.shape();
        let classes: Vec<_> =
            classes.map(|(index, weight)| [index as u32, weight.to_bits()]).collect();
        assert!(classes.len() == rows && classes.iter().all(|class| class[0] < width as u32));
        let (losses, gradient) = (self.matrix(rows, 1), self.matrix(rows, width));
        let (classes, (grid, lanes)) = (self.upload(&classes), each_row(rows, width));
        launch!(self, "cross_entropy", grid; losses, gradient, logits, classes, rows, width, lanes);
        [self.column_sums(&losses), gradient]
    }

    /// `−Σ yes·ln σ(x) + no·ln(1 − σ(x))`.
    pub fn logistic_loss(&self, logits: &Matrix, yes: &Matrix, no: &Matrix) -> [Matrix; 2] {
        assert!(yes.shape() == logits.shape() && no.shape() == logits.shape());
        let count = logits.len();
        let (losses, gradient) = (self.matrix(count, 1), self.matrix(yes.rows, yes.columns));
        launch!(self, "logistic_loss", Grid::covering(count); losses, gradient, logits, yes, no, count);
        [self.column_sums(&losses), gradient]
    }
}
