//! Choosing neighbours.

use super::{Cpu, Matrix};
use crate::Tensor;
use crate::ops::{Gather, Lists, Neighbourhoods, Selection};

impl Neighbourhoods for Cpu {
    type Selected = Lists;

    fn select(&self, scores: &Matrix, Selection { positions, best, reach }: Selection) -> Lists {
        assert_eq!(scores.shape(), (positions.len(), positions.len()));
        Lists::means((0..positions.len()).map(|i| {
            let scores = scores.row(i);
            let mut others: Vec<_> = (0..positions.len()).filter(|&j| j != i).collect();
            if best < others.len() {
                let best_first =
                    |&a: &usize, &b: &usize| scores[b].total_cmp(&scores[a]).then(a.cmp(&b));
                others.select_nth_unstable_by(best, best_first);
            }
            let near = |j: usize| positions[i].abs_diff(positions[j]) < reach;
            let chosen = others.into_iter().enumerate().filter(|&(rank, j)| rank < best || near(j));
            let mut chosen: Vec<_> = chosen.map(|(_, j)| j).collect();
            chosen.sort_unstable();
            chosen
        }))
    }

    fn members(&self, lists: &Lists) -> Vec<Vec<usize>> {
        let rows = |list| lists.list(list).iter().map(|&(row, _)| row as usize).collect();
        (0..lists.count()).map(rows).collect()
    }

    fn neighbour_means(&self, x: &Matrix, lists: &Lists) -> Matrix {
        self.gather(x, lists)
    }
}
