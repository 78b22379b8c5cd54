//! Products of a sparse matrix of ±1 with lines. Most of a fit's time is spent here.

use fearless_simd::{prelude::*, u32x16};
use fearless_simd_macros::simd;

use super::line::{Line, UPPER_HALF, Wide};

/// Source lines that are worked through together, so that they stay in the second-level cache.
const SEGMENT: usize = 1024;

/// One entry: line `to` of the product gains or loses line `from` of the source.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub to: u32,
    pub from: u32,
    pub is_negative: bool,
}

impl Term {
    /// The same entry in the transposed matrix.
    pub fn transposed(self) -> Self {
        Self { to: self.from, from: self.to, ..self }
    }
}

/// A matrix whose entries are 0, 1 and −1.
pub struct SignedMatrix {
    segments: Vec<Segment>,
}

struct Segment {
    /// A line of the product, and how many of `terms` go into it.
    sums: Vec<(u32, u32)>,
    /// The upper half is ±1 as a float, and the lower half a line of the segment.
    terms: Vec<u32>,
}

impl SignedMatrix {
    /// A matrix that makes `targets` lines from `sources` lines.
    pub fn new(targets: usize, sources: usize, terms: impl Iterator<Item = Term> + Clone) -> Self {
        // A counting sort. `places` first holds the length of each sum, then where it continues.
        let mut places = vec![vec![0; targets]; sources.div_ceil(SEGMENT)];
        for term in terms.clone() {
            places[term.from as usize / SEGMENT][term.to as usize] += 1;
        }
        let lay_out = |places: &mut Vec<u32>| {
            let mut sums: Vec<_> = (0..).zip(places.clone()).filter(|&(_, len)| len > 0).collect();
            // Among sums of equal length, the processor foresees where each ends.
            sums.chunks_mut(256).for_each(|sums| sums.sort_by_key(|&(_, len)| len));
            let mut end = 0;
            for &(to, len) in &sums {
                places[to as usize] = end;
                end += len;
            }
            Segment { sums, terms: vec![0; end as usize] }
        };
        let mut segments: Vec<_> = places.iter_mut().map(lay_out).collect();
        for term in terms {
            let (segment, line) = (term.from as usize / SEGMENT, term.from % SEGMENT as u32);
            let sign: f32 = if term.is_negative { -1.0 } else { 1.0 };
            let place = &mut places[segment][term.to as usize];
            segments[segment].terms[*place as usize] = sign.to_bits() | line;
            *place += 1;
        }
        Self { segments }
    }
}

/// Adds `matrix × source` to `target`.
#[simd]
pub fn add_product<S: Simd>(simd: S, matrix: &SignedMatrix, source: &[Line], target: &mut [Line]) {
    for (segment, source) in matrix.segments.iter().zip(source.chunks(SEGMENT)) {
        let mut rest = segment.terms.as_slice();
        for &(to, len) in &segment.sums {
            let terms;
            (terms, rest) = rest.split_at(len as usize);
            let mut sum = Wide::splat(simd, 0.0);
            for &term in terms {
                let sign = (u32x16::splat(simd, term) & UPPER_HALF).bitcast();
                sum = source[usize::from(term as u16)].load(simd).mul_add(Wide([sign; 4]), sum);
            }
            target[to as usize].add(sum);
        }
    }
}
