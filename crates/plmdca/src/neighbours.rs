//! Compares rows with each other, to count their neighbours and to find each one's nearest.
//!
//! Rows are cut into bit planes, so that one instruction compares 32 columns of 16 rows.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u32x16};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use crate::{Alignment, Result};

/// Rows that are compared with one row at a time.
const GROUP: usize = 64;
/// Columns in a word.
const WORD: usize = 32;
/// Rows between two reports of progress.
const ROUND: usize = 256 * GROUP;
/// How many groups back to look for a near row when there are no neighbours to count.
const WINDOW: usize = 128;

/// What the comparison found, for each row.
#[derive(Debug, PartialEq)]
pub struct Neighbours {
    /// The rows within the radius, itself included.
    pub counts: Vec<u32>,
    /// The nearest earlier row.
    pub nearest: Vec<Option<usize>>,
}

/// Finds the rows that differ in at most `radius` columns. Without a radius, all counts are 1 and
/// the time is linear in the rows. `report` gets the fraction of the work that is done.
pub fn survey(
    level: Level,
    alignment: &Alignment,
    radius: Option<usize>,
    report: &mut dyn FnMut(f64) -> Result<()>,
) -> Result<Neighbours> {
    match alignment.alphabet().symbols().len() {
        ..=8 => Planes::<3>::new(alignment).survey(level, radius, report),
        9..=32 => Planes::<5>::new(alignment).survey(level, radius, report),
        _ => Planes::<6>::new(alignment).survey(level, radius, report),
    }
}

/// One word for each row of a group.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Words([u32; GROUP]);

/// An alignment whose codes have `BITS` bits.
struct Planes<const BITS: usize> {
    /// By group, then by run of 32 columns, then by bit of the code.
    planes: Vec<[Words; BITS]>,
    runs: usize,
    rows: usize,
}

/// The nearest earlier row so far. The first of equally near rows wins.
#[derive(Clone, Copy)]
struct Nearest {
    distance: u32,
    row: Option<usize>,
}

impl<const BITS: usize> Planes<BITS> {
    fn new(alignment: &Alignment) -> Self {
        let (rows, runs) = (alignment.rows(), alignment.columns().div_ceil(WORD));
        let mut planes = vec![[Words([0; GROUP]); BITS]; rows.div_ceil(GROUP) * runs];
        planes.par_chunks_mut(runs).enumerate().for_each(|(group, planes)| {
            for (lane, row) in (group * GROUP..rows).take(GROUP).enumerate() {
                for (run, codes) in planes.iter_mut().zip(alignment.row(row).chunks(WORD)) {
                    for (bit, words) in run.iter_mut().enumerate() {
                        let push = |word, code: &u8| word << 1 | u32::from(code >> bit & 1);
                        words.0[lane] = codes.iter().fold(0, push);
                    }
                }
            }
        });
        Self { planes, runs, rows }
    }

    fn group(&self, group: usize) -> &[[Words; BITS]] {
        &self.planes[group * self.runs..][..self.runs]
    }

    fn survey(
        &self,
        level: Level,
        radius: Option<usize>,
        report: &mut dyn FnMut(f64) -> Result<()>,
    ) -> Result<Neighbours> {
        let within = radius.map_or(0, |radius| radius as u32 + 1);
        let mut counts = vec![1; self.rows];
        let mut nearest = vec![Nearest { distance: u32::MAX, row: None }; self.rows];
        for (round, nearest) in nearest.chunks_mut(ROUND).enumerate() {
            let end = round * ROUND + nearest.len();
            let zeros = || vec![0; end.next_multiple_of(GROUP)];
            let groups = nearest.par_chunks_mut(GROUP).enumerate();
            let found = groups.fold(zeros, |mut counts, (at, nearest)| {
                let group = round * ROUND / GROUP + at;
                let first = if radius.is_some() { 0 } else { group.saturating_sub(WINDOW) };
                let others = first..group + 1;
                dispatch!(level, simd => compare(simd, self, others, within, &mut counts, nearest));
                counts
            });
            add(&mut counts, &found.reduce(zeros, |mut a, b| (add(&mut a, &b), a).1));
            report((end as f64 / self.rows as f64).powi(2))?;
        }
        Ok(Neighbours { counts, nearest: nearest.iter().map(|nearest| nearest.row).collect() })
    }
}

fn add(sums: &mut [u32], terms: &[u32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// Compares each row of the last of `groups` with every earlier row in `groups`. A pair at a
/// distance below `within` is counted for both of its rows.
#[simd]
fn compare<S: Simd, const BITS: usize>(
    simd: S,
    planes: &Planes<BITS>,
    groups: Range<usize>,
    within: u32,
    counts: &mut [u32],
    nearest: &mut [Nearest],
) {
    let own = groups.end - 1;
    let (zero, one) = (u32x16::splat(simd, 0), u32x16::splat(simd, 1));
    for other in groups {
        'rows: for (lane, nearest) in nearest.iter_mut().enumerate() {
            // Rows this far away or further are neither neighbours nor the nearest.
            let hopeless = within.max(nearest.distance);
            let mut distances = [zero; GROUP / 16];
            let runs = planes.group(own).iter().zip(planes.group(other));
            for (done, (ours, theirs)) in runs.enumerate() {
                for (part, distance) in distances.iter_mut().enumerate() {
                    let mut differing = zero;
                    for (ours, theirs) in ours.iter().zip(theirs) {
                        differing |=
                            u32x16::from_slice(simd, &theirs.0[part * 16..][..16]) ^ ours.0[lane];
                    }
                    *distance += differing.count_ones();
                }
                if done % 2 == 1 || done + 1 == planes.runs {
                    let [a, b, c, d] = distances;
                    if a.min(b).min(c.min(d)).simd_ge(hopeless).all_true() {
                        continue 'rows;
                    }
                }
            }

            let row = own * GROUP + lane;
            for (part, distance) in distances.into_iter().enumerate() {
                let first = other * GROUP + part * 16;
                let is_earlier =
                    u32x16::from_fn(simd, |at| (first + at) as u32).simd_lt(row as u32);
                let distance = is_earlier.select(distance, !zero);
                let is_neighbour = distance.simd_lt(within);
                let theirs = &mut counts[first..][..16];
                (u32x16::from_slice(simd, theirs) + is_neighbour.select(one, zero))
                    .store_slice(theirs);
                counts[row] += is_neighbour.to_bitmask().count_ones();
                if distance.simd_lt(nearest.distance).any_true() {
                    let least = distance.reduce_min();
                    let at = distance.simd_eq(least).to_bitmask().trailing_zeros() as usize;
                    *nearest = Nearest { distance: least, row: Some(first + at) };
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing;

    fn plain_survey(alignment: &Alignment, radius: usize) -> Neighbours {
        let rows = 0..alignment.rows();
        let distance =
            |a, b| alignment.row(a).iter().zip(alignment.row(b)).filter(|(a, b)| a != b).count();
        let count = |a| rows.clone().filter(|&b| distance(a, b) <= radius).count() as u32;
        Neighbours {
            counts: rows.clone().map(count).collect(),
            nearest: rows.clone().map(|a| (0..a).min_by_key(|&b| distance(a, b))).collect(),
        }
    }

    proptest! {
        #![proptest_config(testing::config(40))]

        #[test]
        fn agrees_with_comparing_every_pair(
            seed: u64, rows in 1..200usize, columns in 2..140usize, symbols in 3..=64usize,
            fraction in 0.0..1.0,
        ) {
            let alignment = testing::family(seed, rows, columns, symbols);
            let radius = (fraction * columns as f64) as usize;
            let expected = plain_survey(&alignment, radius);
            for level in testing::levels() {
                let found = survey(level, &alignment, Some(radius), &mut |_| Ok(())).unwrap();
                prop_assert_eq!(&found, &expected);
            }
        }
    }

    #[test]
    fn counts_carry_over_between_rounds() {
        let alignment = testing::family(1, ROUND + 70, 3, 4);
        let found = survey(Level::new(), &alignment, Some(0), &mut |_| Ok(())).unwrap();
        for row in [0, ROUND - 1, ROUND + 69] {
            let same = (0..alignment.rows()).filter(|&at| alignment.row(at) == alignment.row(row));
            assert_eq!(found.counts[row] as usize, same.count());
        }
    }
}
