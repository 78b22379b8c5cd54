//! Matrices in a device's memory.

use std::ops::{Deref, Range};

use bytemuck::Pod;

use crate::{Buffer, Device};

/// The bits of a bf16 value: the upper half of an `f32`'s.
pub type Bf16 = u16;

/// A row-major matrix. Clones and bands share its values.
#[derive(Clone)]
pub struct Matrix<T = f32> {
    values: Buffer<T>,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
}

impl<T> Deref for Matrix<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.values
    }
}

impl<T> Matrix<T> {
    /// Gives values a shape.
    ///
    /// # Panics
    /// If there are more or fewer of them.
    pub fn new(values: Buffer<T>, rows: usize, columns: usize) -> Self {
        assert_eq!(values.len(), rows * columns, "the values of a {rows}×{columns} matrix");
        Self { values, rows, columns }
    }

    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    /// The same values in the same order, in another shape.
    #[must_use]
    pub fn reshaped(self, rows: usize, columns: usize) -> Self {
        Self::new(self.values, rows, columns)
    }

    /// Some of the rows.
    #[must_use]
    pub fn band(&self, rows: Range<usize>) -> Self {
        let values = self.values.slice(rows.start * self.columns..rows.end * self.columns);
        Self::new(values, rows.len(), self.columns)
    }
}

impl Device {
    /// A matrix whose values are undefined.
    pub fn matrix<T: Pod>(&self, rows: usize, columns: usize) -> Matrix<T> {
        Matrix::new(self.empty(rows * columns), rows, columns)
    }
}
