//! Products of a sparse matrix of ±1 with lines. Most of a fit's time is spent here.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::line::{HalfLine, Line, UPPER_HALF, Wide};

/// Source lines that are worked through together, so that they stay in the second-level cache.
pub const SEGMENT: usize = 2048;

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

/// One segment of a source in bfloat16, which is quicker to read. Each line is divided by what its
/// number adds to a term's sign, so that a whole term can serve as the factor.
pub type Rounded = [HalfLine; SEGMENT];

/// Adds `matrix × source` to `target`, roughly if there is room to round the source.
#[simd]
pub fn add_product<S: Simd>(
    simd: S,
    matrix: &SignedMatrix,
    source: &[Line],
    mut rounded: Option<&mut Rounded>,
    target: &mut [Line],
) {
    for (segment, source) in matrix.segments.iter().zip(source.chunks(SEGMENT)) {
        if let Some(rounded) = &mut rounded {
            for ((number, line), rounded) in (0..).zip(source).zip(rounded.iter_mut()) {
                let size = f32::from_bits(1f32.to_bits() | number);
                rounded.store(line.load(simd) * Wide::splat(simd, size.recip()));
            }
            segment.add_product(simd, &**rounded, target);
        } else {
            segment.add_product(simd, source, target);
        }
    }
}

impl Segment {
    #[inline(always)]
    fn add_product<S: Simd>(&self, simd: S, source: &(impl Source + ?Sized), target: &mut [Line]) {
        let mut rest = self.terms.as_slice();
        for (at, &(to, len)) in self.sums.iter().enumerate() {
            // Sums are not in the order of their lines, so the processor cannot foresee those.
            if let Some(&(soon, _)) = self.sums.get(at + 4) {
                target[soon as usize].prefetch(simd);
            }
            let terms;
            (terms, rest) = rest.split_at(len as usize);
            // Two sums take turns, so that neither waits for its last addition.
            let (mut even, mut odd) = (Wide::splat(simd, 0.0), Wide::splat(simd, 0.0));
            let (pairs, last) = terms.as_chunks();
            for &[a, b] in pairs {
                (even, odd) = (source.add(simd, a, even), source.add(simd, b, odd));
            }
            if let &[last] = last {
                even = source.add(simd, last, even);
            }
            target[to as usize].add(even + odd);
        }
    }
}

/// The lines that a segment's terms refer to.
trait Source {
    /// `sum` plus a term.
    fn add<S: Simd>(&self, simd: S, term: u32, sum: Wide<S>) -> Wide<S>;
}

impl Source for [Line] {
    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, term: u32, sum: Wide<S>) -> Wide<S> {
        let sign = Wide::splat(simd, f32::from_bits(term & UPPER_HALF));
        self[term as usize % SEGMENT].load(simd).mul_add(sign, sum)
    }
}

impl Source for Rounded {
    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, term: u32, sum: Wide<S>) -> Wide<S> {
        let sign = Wide::splat(simd, f32::from_bits(term));
        self[term as usize % SEGMENT].load(simd).mul_add(sign, sum)
    }
}
