//! True contacts from coordinates, and the precision of predicted ones.
//!
//! Coordinates are one Cβ a residue (Cα for glycine), or `None` where it is unresolved.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use ndarray::{Array2, ArrayView2};

/// A position in space, in ångström.
pub type Point = [f32; 3];

/// Residues closer than this, in ångström, are in contact.
pub const CONTACT_DISTANCE: f32 = 8.0;

/// The distance between two points.
pub fn distance(a: Point, b: Point) -> f32 {
    let (x, y, z) = (a[0] - b[0], a[1] - b[1], a[2] - b[2]);
    (x * x + y * y + z * z).sqrt()
}

/// The L×L distances, NaN where either residue is unresolved.
pub fn distances(cb: &[Option<Point>]) -> Array2<f32> {
    Array2::from_shape_fn((cb.len(), cb.len()), |(i, j)| {
        cb[i].zip(cb[j]).map_or(f32::NAN, |(a, b)| distance(a, b))
    })
}

/// Whether residues `i` and `j` are in contact, if both are resolved.
pub fn in_contact(cb: &[Option<Point>], i: usize, j: usize) -> Option<bool> {
    Some(distance(cb[i]?, cb[j]?) < CONTACT_DISTANCE)
}

/// L×L labels: 1 for a contact, 0 for none, NaN where either residue is unresolved.
pub fn labels(cb: &[Option<Point>]) -> Array2<f32> {
    Array2::from_shape_fn((cb.len(), cb.len()), |(i, j)| {
        in_contact(cb, i, j).map_or(f32::NAN, f32::from)
    })
}

/// The number of resolved residues, which is the L of "precision at L/k".
pub fn resolved(cb: &[Option<Point>]) -> usize {
    cb.iter().flatten().count()
}

/// The pairs of residues, one from each chain, that have heavy atoms within 8 Å of each other.
/// A chain is the heavy atoms of each of its residues.
pub fn touching(first: &[Vec<Point>], second: &[Vec<Point>]) -> Vec<[usize; 2]> {
    touching_within(first, second, CONTACT_DISTANCE)
}

/// As [`touching`], for atoms closer than `reach` ångström. The pairs are sorted.
pub fn touching_within(first: &[Vec<Point>], second: &[Vec<Point>], reach: f32) -> Vec<[usize; 2]> {
    // In a grid of cubes as wide as the reach, an atom's partners are in the 27 around it.
    let cube = |atom: Point| atom.map(|x| i64::from((x / reach).floor() as i32));
    let mut grid = HashMap::<[i64; 3], Vec<(usize, Point)>>::new();
    for (j, atoms) in second.iter().enumerate() {
        atoms.iter().for_each(|&atom| grid.entry(cube(atom)).or_default().push((j, atom)));
    }
    let mut pairs = Vec::new();
    for (i, atoms) in first.iter().enumerate() {
        let cubes: BTreeSet<_> = (atoms.iter().map(|&atom| cube(atom)))
            .flat_map(|[x, y, z]| (0..27).map(move |n| [x + n / 9, y + n / 3 % 3, z + n % 3]))
            .collect();
        let near = cubes.iter().filter_map(|cube| grid.get(&cube.map(|c| c - 1))).flatten();
        let close = near.filter(|&&(_, b)| atoms.iter().any(|&a| distance(a, b) < reach));
        pairs.extend(close.map(|&(j, _)| [i, j]).collect::<BTreeSet<_>>());
    }
    pairs
}

/// How far apart two residues are in the sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Range {
    /// Separations 7 to 11.
    Short,
    /// Separations 12 to 23.
    Medium,
    /// Separations of 24 and more.
    Long,
}

impl Range {
    /// Every range, shortest first.
    pub const ALL: [Self; 3] = [Self::Short, Self::Medium, Self::Long];

    /// The values of j − i in the range.
    pub fn separations(self) -> RangeInclusive<usize> {
        match self {
            Self::Short => 7..=11,
            Self::Medium => 12..=23,
            Self::Long => 24..=usize::MAX,
        }
    }

    /// The range's name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Short => "short",
            Self::Medium => "medium",
            Self::Long => "long",
        }
    }
}

/// The best-scored pairs of one protein, with the truth about each.
#[derive(Clone, Debug)]
pub struct TopPairs {
    /// Whether each of the best pairs is right, best first.
    right: Vec<bool>,
    /// The pairs that could have been chosen, with a score or without.
    candidates: usize,
    length: usize,
}

impl TopPairs {
    /// Ranks the resolved pairs i < j of a range.
    ///
    /// # Panics
    /// If `scores` is not L×L.
    pub fn within_chain(scores: ArrayView2<f32>, cb: &[Option<Point>], range: Range) -> Self {
        assert_eq!(scores.dim(), (cb.len(), cb.len()), "scores must be L×L");
        let (nearest, farthest) = range.separations().into_inner();
        let partners = |i: usize| i + nearest..=i.saturating_add(farthest).min(cb.len() - 1);
        let pairs = (0..cb.len()).flat_map(|i| partners(i).map(move |j| (i, j)));
        let judged = pairs.filter_map(|(i, j)| Some((scores[[i, j]], in_contact(cb, i, j)?)));
        Self::rank(judged, resolved(cb))
    }

    /// Ranks the unordered pairs i ≤ j of a homodimer whose residues are resolved in both chains.
    /// A pair is right if `touching` has it in either order.
    ///
    /// # Panics
    /// If `scores` is not L×L, or `touching` names a residue beyond L.
    pub fn between_chains(
        scores: ArrayView2<f32>,
        [cb, cb2]: [&[Option<Point>]; 2],
        touching: &[[usize; 2]],
    ) -> Self {
        assert_eq!(scores.dim(), (cb.len(), cb2.len()), "scores must be L×L");
        let mut truth = Array2::from_elem(scores.dim(), false);
        touching.iter().for_each(|&[i, j]| truth[[i.min(j), i.max(j)]] = true);
        let known: Vec<_> = (0..cb.len()).filter(|&i| cb[i].and(cb2[i]).is_some()).collect();
        let pairs =
            known.iter().enumerate().flat_map(|(at, &i)| known[at..].iter().map(move |&j| [i, j]));
        Self::rank(pairs.map(|pair| (scores[pair], truth[pair])), known.len())
    }

    fn rank(judged: impl Iterator<Item = (f32, bool)>, length: usize) -> Self {
        let mut pairs: Vec<_> = judged.collect();
        let candidates = pairs.len();
        pairs.retain(|(score, _)| !score.is_nan());
        // The sort is stable, so ties fall by position and never by the truth.
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        Self { right: pairs.into_iter().map(|(_, right)| right).collect(), candidates, length }
    }

    /// The share of the `count` best pairs that are right, or `None` if there is no pair to choose.
    ///
    /// Pairs without a score are never chosen, and a prediction with too few pairs gains nothing:
    /// the places that it leaves empty count as wrong.
    pub fn precision(&self, count: usize) -> Option<f64> {
        let count = count.min(self.candidates);
        let right = self.right.iter().take(count).filter(|&&right| right).count();
        (count > 0).then(|| right as f64 / count as f64)
    }

    /// The precision of the best L/k pairs, rounded down but at least one.
    pub fn precision_at_l_over(&self, k: usize) -> Option<f64> {
        self.precision((self.length / k).max(1))
    }
}

/// The precision at L/k in one range. See [`TopPairs`].
pub fn precision(
    scores: ArrayView2<f32>,
    cb: &[Option<Point>],
    range: Range,
    k: usize,
) -> Option<f64> {
    TopPairs::within_chain(scores, cb, range).precision_at_l_over(k)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two antiparallel strands 7.5 Å apart, in which residue i touches only 39 − i across.
    fn hairpin() -> Vec<Option<Point>> {
        let place = |i: usize| [4.1 * i.min(39 - i) as f32, if i < 20 { 0.0 } else { 7.5 }, 0.0];
        (0..40).map(|i| Some(place(i))).collect()
    }

    #[test]
    fn perfect_scores_find_every_contact_of_a_range() {
        let cb = hairpin();
        let scores = -distances(&cb);
        // Separations 39, 37, … 25 are long, 23 … 13 medium and 11, 9, 7 short.
        let found = Range::ALL.map(|range| precision(scores.view(), &cb, range, 1));
        assert_eq!(found, [Some(3.0 / 40.0), Some(6.0 / 40.0), Some(8.0 / 40.0)]);
        assert_eq!(precision(scores.view(), &cb, Range::Long, 5), Some(1.0));
    }

    #[test]
    fn unresolved_residues_count_neither_as_pairs_nor_in_l() {
        let mut cb = hairpin();
        let scores = -distances(&cb);
        cb[0] = None;
        assert_eq!(precision(scores.view(), &cb, Range::Long, 1), Some(7.0 / 39.0));
        assert!(labels(&cb)[[0, 39]].is_nan() && labels(&cb)[[1, 38]] == 1.0);
    }

    #[test]
    fn predicting_few_pairs_is_no_advantage() {
        let mut scores = Array2::from_elem((40, 40), f32::NAN);
        scores[[0, 39]] = 1.0;
        assert_eq!(precision(scores.view(), &hairpin(), Range::Long, 10), Some(0.25));
    }

    #[test]
    fn a_short_chain_has_no_long_range() {
        let scores = Array2::zeros((10, 10));
        assert_eq!(precision(scores.view(), &hairpin()[..10], Range::Long, 1), None);
    }

    #[test]
    fn any_two_atoms_make_residues_touch() {
        let along = |places: &[f32]| places.iter().map(|&x| [x, 0.0, 0.0]).collect::<Vec<_>>();
        let (first, second) =
            ([along(&[]), along(&[5.0, 0.0])], [along(&[13.5]), along(&[12.5, 20.0])]);
        assert_eq!(touching(&first, &second), [[1, 1]]);
    }

    #[test]
    fn the_grid_finds_what_trying_every_pair_does() {
        let atom = |n: usize| [7, 11, 13].map(|step| (n * n * step % 397) as f32 / 10.0 - 20.0);
        let residues: Vec<_> = (0..120).map(|n| vec![atom(n), atom(n + 120)]).collect();
        let (first, second) = residues.split_at(60);
        let touch = |&[i, j]: &[usize; 2]| {
            first[i].iter().any(|&a| second[j].iter().any(|&b| distance(a, b) < 4.5))
        };
        let expected: Vec<_> = (0..3600).map(|n| [n / 60, n % 60]).filter(touch).collect();
        assert!(expected.len() > 20);
        assert_eq!(touching_within(first, second, 4.5), expected);
    }

    #[test]
    fn homodimer_pairs_are_unordered_and_include_the_diagonal() {
        let scores = ndarray::array![[0.8, 0.9, 1.0], [0.9, 0.1, 1.0], [1.0, 1.0, 1.0]];
        let (all, two) = ([Some([0.0; 3]); 3], [Some([0.0; 3]), Some([0.0; 3]), None]);
        let top = TopPairs::between_chains(scores.view(), [&all, &two], &[[1, 0], [0, 0]]);
        assert_eq!([2, 10].map(|count| top.precision(count)), [Some(1.0), Some(2.0 / 3.0)]);
    }
}
