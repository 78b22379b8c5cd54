//! The unit that every kernel works on: 64 floats, in memory and in registers.

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x16, prelude::*, u32x16};

/// Floats in a [`Line`].
pub const LANES: usize = 64;

/// The bits of an `f32` that a bfloat16 keeps.
pub const UPPER_HALF: u32 = 0xffff_0000;

/// One value for each state of each site of a tile.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [f32; LANES]);

/// A [`Line`] rounded to bfloat16. Each word holds two values that are 16 lanes apart.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct HalfLine([[u32; 16]; 2]);

/// A [`Line`] in registers.
#[derive(Clone, Copy)]
pub struct Wide<S: Simd>(pub [f32x16<S>; 4]);

/// Evaluates an expression for each quarter of a line. A closure might not be inlined, and would
/// then be compiled without the vector instructions.
macro_rules! quarters {
    ($at:ident => $value:expr) => {
        Wide([
            {
                let $at = 0;
                $value
            },
            {
                let $at = 1;
                $value
            },
            {
                let $at = 2;
                $value
            },
            {
                let $at = 3;
                $value
            },
        ])
    };
}

impl Line {
    pub const ZERO: Self = Self([0.0; LANES]);

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Wide<S> {
        quarters!(at => self.quarter(simd, at))
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: Wide<S>) {
        for (quarter, value) in self.0.as_chunks_mut().0.iter_mut().zip(value.0) {
            value.store_array(quarter);
        }
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, value: Wide<S>) {
        self.store(self.load(value.0[0].simd) + value);
    }

    /// Asks for the line to be brought into the cache, on the processors that can be asked.
    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, _simd: S) {
        #[cfg(target_arch = "x86_64")]
        if let Some(sse2) = _simd.level().as_sse2() {
            prefetch(sse2, self);
        }
    }

    #[inline(always)]
    pub fn quarter<S: Simd>(&self, simd: S, at: usize) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0.as_chunks().0[at])
    }

    #[inline(always)]
    pub fn quarter_mut(&mut self, at: usize) -> &mut [f32; 16] {
        &mut self.0.as_chunks_mut().0[at]
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn prefetch(_sse2: Sse2, line: &Line) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        for quarter in line.0.as_chunks::<16>().0 {
            _mm_prefetch::<_MM_HINT_T0>(quarter.as_ptr().cast());
        }
    }
);

impl HalfLine {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Wide<S> {
        let a = u32x16::load_array_ref(simd, &self.0[0]);
        let b = u32x16::load_array_ref(simd, &self.0[1]);
        let bits = [a << 16, a & UPPER_HALF, b << 16, b & UPPER_HALF];
        quarters!(at => bits[at].bitcast())
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: Wide<S>) {
        for (words, [low, high]) in self.0.iter_mut().zip(value.0.as_chunks().0) {
            let (low, high) = (low.to_bits() + 0x8000, high.to_bits() + 0x8000);
            ((low >> 16) | (high & UPPER_HALF)).store_array(words);
        }
    }
}

impl<S: Simd> Wide<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self([f32x16::splat(simd, value); 4])
    }

    /// `self × factor + term`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        quarters!(at => self.0[at].mul_add(factor.0[at], term.0[at]))
    }

    /// The sum of all lanes.
    #[inline(always)]
    pub fn sum(self) -> f64 {
        let [a, b, c, d] = self.0;
        ((a + b) + (c + d)).reduce_sum().into()
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        quarters!(at => self.0[at].abs())
    }
}

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl<S: Simd> $name for Wide<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                quarters!(at => self.0[at].$method(other.0[at]))
            }
        }
    };
}

operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);

/// Transposes a 16 × 16 matrix.
#[inline(always)]
pub fn transpose<S: Simd>(rows: [f32x16<S>; 16]) -> [f32x16<S>; 16] {
    shuffle(shuffle(shuffle(shuffle(rows))))
}

#[inline(always)]
fn shuffle<S: Simd>(rows: [f32x16<S>; 16]) -> [f32x16<S>; 16] {
    let mut shuffled = rows;
    for at in 0..8 {
        (shuffled[2 * at], shuffled[2 * at + 1]) = rows[at].interleave(rows[at + 8]);
    }
    shuffled
}

/// One quarter of each of 16 lines, transposed.
#[inline(always)]
pub fn load_transposed<S: Simd>(simd: S, lines: &[Line; 16], quarter: usize) -> [f32x16<S>; 16] {
    let mut rows = [f32x16::splat(simd, 0.0); 16];
    for (row, line) in rows.iter_mut().zip(lines) {
        *row = line.quarter(simd, quarter);
    }
    transpose(rows)
}

/// Writes vectors to one quarter of each of 16 lines.
#[inline(always)]
pub fn store_quarter<S: Simd>(rows: [f32x16<S>; 16], lines: &mut [Line; 16], quarter: usize) {
    for (row, line) in rows.iter().zip(lines) {
        row.store_array(line.quarter_mut(quarter));
    }
}

/// A 64 × 64 matrix.
pub type Block = [Line; LANES];

/// Writes the transpose of `from` to `to`.
#[fearless_simd_macros::simd]
pub fn transpose_block<S: Simd>(simd: S, from: &Block, to: &mut Block) {
    for (row, from) in from.as_chunks().0.iter().enumerate() {
        for (column, to) in to.as_chunks_mut().0.iter_mut().enumerate() {
            store_quarter(load_transposed(simd, from, column), to, row);
        }
    }
}
