//! Products of bf16 values with `f32` sums on AVX-512, which no mature crate has.
#![expect(unsafe_code, reason = "the instructions are chosen at run time and take raw pointers")]

use std::arch::x86_64::{
    __m512, __m512i, _MM_HINT_T1, _mm_prefetch, _mm512_add_ps, _mm512_castsi512_ps,
    _mm512_cvtne2ps_pbh, _mm512_dpbf16_ps, _mm512_loadu_ps, _mm512_mask_storeu_ps,
    _mm512_maskz_loadu_ps, _mm512_permutexvar_epi16, _mm512_set1_ps, _mm512_setzero_ps,
};
use std::array::from_fn;
use std::slice::from_raw_parts_mut;

use bytemuck::cast;
use ndarray::{ArrayView2, ArrayViewMut2};

use super::Write;
use crate::cpu::lanes::{LANES, starts};

/// Proof that the processor has the instructions.
#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("avx512bw");
        found.then_some(Self(()))
    }

    pub fn pack_across(self, values: ArrayView2<f32>, words: ArrayViewMut2<f32>) {
        // SAFETY: `self` proves the features.
        unsafe { pack_across(values, words) }
    }

    pub fn pack_pair(self, rows: [&[f32]; 2], words: &mut [f32]) {
        // SAFETY: `self` proves the features.
        unsafe { pack_pair(rows, words) }
    }

    /// `(lefts₁ ‖ lefts₂ ‖ …)·panel`, for a panel of up to 64 columns.
    pub fn multiply(
        self,
        out: ArrayViewMut2<f32>,
        lefts: &[ArrayView2<f32>],
        panel: ArrayView2<f32>,
        write: Write,
    ) {
        // SAFETY: `self` proves the features.
        unsafe {
            // At most 24 of the 32 registers hold sums.
            match out.ncols().div_ceil(LANES) {
                1 => multiply::<8, 1>(out, lefts, panel, write),
                2 => multiply::<8, 2>(out, lefts, panel, write),
                3 => multiply::<8, 3>(out, lefts, panel, write),
                _ => multiply::<6, 4>(out, lefts, panel, write),
            }
        }
    }
}

/// The mask of the first `count` lanes.
fn first_lanes(count: usize) -> u16 {
    ((1u32 << count.min(LANES)) - 1) as u16
}

/// The values from `at` on, with zeros past the end. Only a short last vector is masked, since
/// masked accesses to main memory were measured to be several times slower on Zen 5.
#[inline]
#[target_feature(enable = "avx512bf16,avx512bw")]
fn load(values: &[f32], at: usize) -> __m512 {
    let rest = values.get(at..).unwrap_or_default();
    match rest.first_chunk::<LANES>() {
        Some(whole) => cast(*whole),
        // An empty slice may point at no page, and a masked load from there is very slow.
        None if rest.is_empty() => _mm512_setzero_ps(),
        // SAFETY: the mask covers only lanes inside `rest`.
        None => unsafe { _mm512_maskz_loadu_ps(first_lanes(rest.len()), rest.as_ptr()) },
    }
}

/// Writes as many lanes as fit from `at` on.
#[inline]
#[target_feature(enable = "avx512bf16,avx512bw")]
fn store(vector: __m512, words: &mut [f32], at: usize) {
    let rest = &mut words[at..];
    match rest.first_chunk_mut::<LANES>() {
        Some(whole) => *whole = cast(vector),
        // SAFETY: the mask covers only lanes inside `rest`.
        None => unsafe {
            _mm512_mask_storeu_ps(rest.as_mut_ptr(), first_lanes(rest.len()), vector)
        },
    }
}

#[target_feature(enable = "avx512bf16,avx512bw")]
fn pack_across(values: ArrayView2<f32>, mut words: ArrayViewMut2<f32>) {
    assert_eq!(words.dim(), (values.nrows(), values.ncols().div_ceil(2)));
    let pack = |values: &[f32], words: &mut [f32]| {
        for at in starts(words.len()) {
            let halves = _mm512_cvtne2ps_pbh(load(values, 2 * at + LANES), load(values, 2 * at));
            store(cast(halves), words, at);
        }
    };
    if let (Some(all), Some(words), 0) =
        (values.as_slice(), words.as_slice_mut(), values.ncols() % 2)
    {
        return pack(all, words);
    }
    for (values, words) in values.outer_iter().zip(words.outer_iter_mut()) {
        pack(values.to_slice().expect("a dense row"), words.into_slice().expect("a dense row"));
    }
}

#[target_feature(enable = "avx512bf16,avx512bw")]
fn pack_pair([low, high]: [&[f32]; 2], words: &mut [f32]) {
    let interleave: __m512i = cast(from_fn::<u16, 32, _>(|at| (at / 2 + at % 2 * LANES) as u16));
    for at in starts(words.len()) {
        let halves = cast(_mm512_cvtne2ps_pbh(load(high, at), load(low, at)));
        store(_mm512_castsi512_ps(_mm512_permutexvar_epi16(interleave, halves)), words, at);
    }
}

/// Goes down `out` in tiles of `ROWS` rows and `VECTORS` registers, each summed in registers.
#[target_feature(enable = "avx512bf16,avx512bw")]
fn multiply<const ROWS: usize, const VECTORS: usize>(
    mut out: ArrayViewMut2<f32>,
    lefts: &[ArrayView2<f32>],
    panel: ArrayView2<f32>,
    write: Write,
) {
    let ((rows, columns), depth) = (out.dim(), lefts[0].ncols());
    assert!(
        lefts
            .iter()
            .all(|left| left.dim() == (rows, depth) && left.strides() == lefts[0].strides())
    );
    assert_eq!(panel.dim(), (lefts.len() * depth, columns));
    assert_eq!(columns.div_ceil(LANES), VECTORS);
    assert!(columns == 1 || (panel.strides()[1] == 1 && out.strides()[1] == 1));
    let (row_step, depth_step) = (lefts[0].strides()[0], lefts[0].strides()[1]);
    let (panel_step, out_step, out) = (panel.strides()[0], out.strides()[0], out.as_mut_ptr());
    let mask = |vector: usize| first_lanes(columns - vector * LANES);

    // Frozen weights come from main memory. The next panel follows this one there, so it is fetched
    // a little at each step, and has arrived when this one is done.
    let mut ahead =
        panel.as_ptr().wrapping_offset(panel.nrows() as isize * panel_step).cast::<i8>();
    let ahead_step = (4 * panel_step.unsigned_abs()).div_ceil(rows.div_ceil(ROWS).max(1));

    for top in (0..rows).step_by(ROWS) {
        // A short last tile repeats the last row, and stores it once.
        let offsets: [isize; ROWS] = from_fn(|row| (top + row).min(rows - 1) as isize * row_step);
        let mut sums = [[_mm512_setzero_ps(); VECTORS]; ROWS];
        let mut right = panel.as_ptr();
        for left in lefts {
            let mut left = left.as_ptr();
            for _ in 0..depth {
                _mm_prefetch::<_MM_HINT_T1>(ahead);
                let mut words = [_mm512_setzero_ps(); VECTORS];
                for (vector, words) in words.iter_mut().enumerate() {
                    // SAFETY: `right` starts a row of the panel, which has `columns` dense values.
                    *words = unsafe {
                        match vector + 1 < VECTORS {
                            true => _mm512_loadu_ps(right.add(vector * LANES)),
                            false => _mm512_maskz_loadu_ps(mask(vector), right.add(vector * LANES)),
                        }
                    };
                }
                for (sums, offset) in sums.iter_mut().zip(offsets) {
                    // SAFETY: `left` starts a column of its view, and the offset is that of a row.
                    let word = _mm512_set1_ps(unsafe { *left.offset(offset) });
                    for (sum, words) in sums.iter_mut().zip(words) {
                        *sum = _mm512_dpbf16_ps(*sum, cast(word), cast(words));
                    }
                }
                left = left.wrapping_offset(depth_step);
                right = right.wrapping_offset(panel_step);
                ahead = ahead.wrapping_add(ahead_step);
            }
        }
        for (row, sums) in sums.into_iter().enumerate().filter(|(row, _)| top + row < rows) {
            // SAFETY: this is a row of `out`, which has `columns` dense values.
            let target =
                unsafe { from_raw_parts_mut(out.offset((top + row) as isize * out_step), columns) };
            for (vector, mut sum) in sums.into_iter().enumerate() {
                if write == Write::Add {
                    sum = _mm512_add_ps(sum, load(target, vector * LANES));
                }
                store(sum, target, vector * LANES);
            }
        }
    }
}
