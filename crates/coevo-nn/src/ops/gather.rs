//! Weighted sums over lists of rows: message passing, pooling, windows and look-up tables.

use crate::{Backend, Graph, Storage, Tensor, Var};

/// For each row of an output, the rows of an input that it sums, with their weights.
#[derive(Clone, Debug)]
pub struct Lists {
    /// List `r` is `entries[starts[r]..starts[r + 1]]`.
    pub(crate) starts: Vec<usize>,
    pub(crate) entries: Vec<(u32, f32)>,
}

impl Lists {
    /// Lists that average their members. An empty one gives zeros.
    pub fn means(lists: impl IntoIterator<Item = impl IntoIterator<Item = usize>>) -> Self {
        let (mut starts, mut entries) = (vec![0], Vec::new());
        for list in lists {
            let start = entries.len();
            entries.extend(list.into_iter().map(|row| (row as u32, 0.0)));
            let weight = 1.0 / (entries.len() - start) as f32;
            entries[start..].iter_mut().for_each(|entry| entry.1 = weight);
            starts.push(entries.len());
        }
        Self { starts, entries }
    }

    /// The number of lists.
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The members of one list, with their weights.
    pub fn list(&self, row: usize) -> &[(u32, f32)] {
        &self.entries[self.starts[row]..self.starts[row + 1]]
    }

    /// For each of an input's `rows`, the lists that it is in. The backward pass gathers over
    /// these, so that no two threads add to one row.
    pub(crate) fn transposed(&self, rows: usize) -> Self {
        let mut starts = vec![0; rows + 1];
        for &(row, _) in &self.entries {
            starts[row as usize + 1] += 1;
        }
        for row in 0..rows {
            starts[row + 1] += starts[row];
        }
        let (mut next, mut entries) = (starts.clone(), self.entries.clone());
        for list in 0..self.count() {
            for &(row, weight) in self.list(list) {
                entries[next[row as usize]] = (list as u32, weight);
                next[row as usize] += 1;
            }
        }
        Self { starts, entries }
    }
}

/// The kernel for weighted sums of rows.
pub trait Gather: Storage {
    /// One row for each list: the weighted sum of its members' rows in `x`.
    fn gather(&self, x: &Self::Tensor, lists: &Lists) -> Self::Tensor;
}

impl<B: Backend> Graph<'_, B> {
    /// One row for each list: the weighted sum of its members' rows in `x`.
    pub fn gather(&self, x: &Var<B>, lists: Lists) -> Var<B> {
        let rows = x.value.rows();
        self.record(self.backend.gather(&x.value, &lists), [x.slot], move |backend, dy| {
            vec![Some(backend.gather(&dy, &lists.transposed(rows)))]
        })
    }
}
