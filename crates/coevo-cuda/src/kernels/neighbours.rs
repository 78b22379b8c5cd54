//! Message passing: choosing neighbours, and weighted sums over lists of rows.

use crate::launch::{Grid, WARP};
use crate::{Buffer, Device, Matrix};

const PTX: &str = include_str!("../../ptx/neighbours.ptx");

/// Lists of rows with weights, on a device.
pub struct Lists {
    /// A row, and the bits of its weight.
    entries: Buffer<[u32; 2]>,
    starts: Buffer<u32>,
    ends: Buffer<u32>,
    /// The rows that a matrix needs to have them all.
    rows: usize,
    typical_length: usize,
}

impl Device {
    /// Copies lists to the device. List `r` is `entries[starts[r]..starts[r + 1]]`.
    pub fn lists(&self, starts: &[usize], entries: &[(u32, f32)]) -> Lists {
        let narrow = |&start: &usize| i32::try_from(start).expect("fewer entries").cast_unsigned();
        let (count, bounds) =
            (starts.len() - 1, self.upload(&Vec::from_iter(starts.iter().map(narrow))));
        let words: Vec<_> = entries.iter().map(|&(row, weight)| [row, weight.to_bits()]).collect();
        Lists {
            entries: self.upload(&words),
            starts: bounds.slice(0..count),
            ends: bounds.slice(1..count + 1),
            rows: entries.iter().map(|entry| entry.0 as usize + 1).max().unwrap_or_default(),
            typical_length: entries.len() / count.max(1),
        }
    }

    /// For each item, a list that averages the `best` others in its row of `scores`, and those whose
    /// position is less than `reach` away. Ties go to the earlier.
    pub fn select_neighbours(
        &self,
        scores: &Matrix,
        positions: &[usize],
        best: usize,
        reach: usize,
    ) -> Lists {
        let items = positions.len();
        assert_eq!(scores.shape(), (items, items));
        let narrow = |&position: &usize| i32::try_from(position).expect("a smaller position");
        let positions = self.upload(&Vec::from_iter(positions.iter().map(narrow)));
        let (best, reach) = (best.min(items), reach.min(i32::MAX as usize));
        let (new, grid) = self.empty_neighbours(items, best + reach);
        launch!(self, "select_neighbours", grid;
            new.entries, new.starts, new.ends, scores, positions, items, best, reach);
        new
    }

    /// Lists that average up to `count` of the neighbours in each of the `old`, by a hash of the `seed`.
    pub fn sample_neighbours(&self, old: &Lists, count: usize, seed: u32) -> Lists {
        let (items, count) = (old.starts.len(), count.min(old.rows));
        let (new, grid) = self.empty_neighbours(items, count);
        launch!(self, "sample_neighbours", grid;
            new.entries, new.starts, new.ends, old.entries, old.starts, old.ends, items, count,
            seed as usize);
        new
    }

    /// For each item, those that have it among their `old` neighbours, with the same weights.
    pub fn reverse_neighbours(&self, old: &Lists) -> Lists {
        let (new, grid) = self.empty_neighbours(old.starts.len(), old.typical_length);
        launch!(self, "reverse_neighbours", grid;
            new.entries, new.starts, new.ends, old.entries, old.starts, old.ends, new.rows);
        new
    }

    /// Room for any neighbours of so many `items`, and a warp for each.
    fn empty_neighbours(&self, items: usize, typical_length: usize) -> (Lists, Grid) {
        assert!(i32::try_from(items * items).is_ok(), "the kernels count pairs in an int");
        let (entries, starts, ends) =
            (self.empty(items * items), self.empty(items), self.empty(items));
        (Lists { entries, starts, ends, rows: items, typical_length }, Grid::covering(items * WARP))
    }

    /// One row for each list: the weighted sum of its members' rows in `x`.
    pub fn gather(&self, x: &Matrix, lists: &Lists) -> Matrix {
        assert!(lists.rows <= x.rows);
        let y = self.matrix(lists.starts.len(), x.columns);
        let lanes = (lists.typical_length / 16).next_power_of_two().min(WARP);
        launch!(self, "gather", Grid::covering(y.rows * y.columns.div_ceil(4) * lanes);
            y, x, lists.entries, lists.starts, lists.ends, y.rows, y.columns, lanes);
        y
    }
}
