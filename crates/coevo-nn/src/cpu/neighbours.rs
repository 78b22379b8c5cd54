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

    fn sample(&self, lists: &Lists, count: usize, seed: u32) -> Lists {
        Lists::means((0..lists.count()).map(|i| {
            let mut members: Vec<_> = lists.list(i).iter().map(|&(j, _)| j as usize).collect();
            if count < members.len() {
                members.select_nth_unstable_by_key(count, |j| {
                    mix(seed ^ (i * lists.count() + j) as u32)
                });
                members.truncate(count);
                members.sort_unstable();
            }
            members
        }))
    }

    fn neighbour_means(&self, x: &Matrix, lists: &Lists) -> Matrix {
        self.gather(x, lists)
    }

    fn neighbour_means_backward(&self, lists: &Lists, dy: &Matrix) -> Matrix {
        self.gather(dy, &lists.transposed(lists.count()))
    }
}

/// MurmurHash3's finaliser. It is one to one, so there are no ties.
fn mix(x: u32) -> u32 {
    let x = (x ^ x >> 16).wrapping_mul(0x85eb_ca6b);
    let x = (x ^ x >> 13).wrapping_mul(0xc2b2_ae35);
    x ^ x >> 16
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Precision;

    #[test]
    fn every_neighbour_is_sampled_as_often_as_any_other() {
        let (cpu, lists) = (Cpu::new(Precision::F32), Lists::means([3..11, 0..1]));
        let mut counts = [0usize; 11];
        for seed in 0..4000 {
            let sampled = cpu.sample(&lists, 2, mix(seed));
            assert_eq!((sampled.list(0).len(), sampled.list(1)), (2, &[(0, 1.0)][..]));
            sampled.list(0).iter().for_each(|&(j, _)| counts[j as usize] += 1);
        }
        assert!(counts[3..].iter().all(|count| count.abs_diff(1000) < 100), "{counts:?}");
    }
}
