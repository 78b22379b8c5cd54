//! Counting the rows that are nearly the same.

use crate::launch::{BLOCK, Grid};
use crate::{Device, Error, Matrix};

const PTX: &str = include_str!("../../ptx/identity.ptx");
const BITS: usize = 6;
/// The columns in a word, and the rows that are compared with one at a time.
const WORD: usize = 32;
/// The blocks that keep any GPU busy.
const ENOUGH_BLOCKS: usize = 2048;

impl Device {
    /// For each row of codes below 64, the rows that differ from it in at most `radius` columns. It
    /// is one of them.
    ///
    /// # Errors
    /// If the device has failed.
    pub fn count_near_rows(&self, codes: &Matrix<u8>, radius: usize) -> Result<Vec<u32>, Error> {
        let (rows, columns) = codes.shape();
        let (runs, padded) = (columns.div_ceil(WORD), rows.next_multiple_of(WORD));
        let (planes, blocks) = (self.empty::<u32>(runs * BITS * padded), rows.div_ceil(BLOCK));
        let grid = Grid::new([blocks, runs, 1], BLOCK);
        launch!(self, "bit_planes", grid; planes, codes, rows, columns, padded);

        let shares = ENOUGH_BLOCKS.div_ceil(blocks.max(1)).min(padded / WORD);
        let (counts, grid) =
            (self.empty::<u32>(shares * rows), Grid::new([blocks, shares, 1], BLOCK));
        launch!(self, "count_near_rows", grid; counts, planes, rows, runs, padded, radius);
        let counts = self.download(&counts)?;
        Ok((0..rows).map(|row| counts[row..].iter().step_by(rows).sum()).collect())
    }
}
