//! The byte instructions of x86-64.
#![expect(unsafe_code, reason = "the instructions are chosen at run time")]

use std::arch::x86_64::{
    _MM_HINT_T1, _mm_prefetch, _mm256_abs_epi8, _mm256_add_epi32, _mm256_dpbusd_avx_epi32,
    _mm256_madd_epi16, _mm256_maddubs_epi16, _mm256_set1_epi16, _mm256_set1_epi32,
    _mm256_sign_epi8, _mm512_dpbusd_epi32, _mm512_set1_epi32,
};

use super::super::PANEL;
use super::{ByteProduct, OFFSET};
use crate::Tensor;

/// Proof that the processor has a set of instructions.
#[derive(Clone, Copy, Debug)]
pub struct ByteInstructions(Set);

#[derive(Clone, Copy, Debug)]
enum Set {
    Avx512Vnni,
    AvxVnni,
    Avx2,
}

impl ByteInstructions {
    /// Those that this processor has and this build may use, the fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let past_avx2 = cfg!(feature = "avx512");
        let sets = [
            (Set::Avx512Vnni, past_avx2 && is_x86_feature_detected!("avx512vnni")),
            (Set::AvxVnni, past_avx2 && is_x86_feature_detected!("avxvnni")),
            (Set::Avx2, is_x86_feature_detected!("avx2")),
        ];
        sets.into_iter().filter_map(|(set, found)| found.then_some(Self(set)))
    }

    /// What must be added to the bytes of the left factor.
    pub fn offset(self) -> i32 {
        match self.0 {
            Set::Avx512Vnni | Set::AvxVnni => OFFSET,
            Set::Avx2 => 0,
        }
    }

    pub fn multiply(self, product: ByteProduct) {
        // SAFETY: `self` proves the features.
        unsafe {
            match self.0 {
                Set::Avx512Vnni => avx512_vnni(product),
                Set::AvxVnni => avx_vnni(product),
                Set::Avx2 => avx2(product),
            }
        }
    }
}

#[inline(always)]
pub fn prefetch(address: *const i8) {
    // SAFETY: every x86-64 has the instruction, and it is only a hint, whatever the address.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(address) }
}

#[target_feature(enable = "avx512vnni")]
fn avx512_vnni(product: ByteProduct) {
    let add = |sum, left, right| _mm512_dpbusd_epi32(sum, _mm512_set1_epi32(left), right);
    match product.sums.columns() {
        PANEL => product.in_tiles::<_, 6, 4>(add),
        32 => product.in_tiles::<_, 8, 2>(add),
        _ => product.in_tiles::<_, 8, 1>(add),
    }
}

#[target_feature(enable = "avxvnni")]
fn avx_vnni(product: ByteProduct) {
    product.in_tiles::<_, 6, 2>(|sum, left, right| {
        _mm256_dpbusd_avx_epi32(sum, _mm256_set1_epi32(left), right)
    });
}

/// AVX2 adds pairs of products in 16 bits, which an offset would overflow. So the right bytes become
/// unsigned by giving their signs to the left ones.
#[target_feature(enable = "avx2")]
fn avx2(product: ByteProduct) {
    product.in_tiles::<_, 8, 1>(|sum, left, right| {
        let left = _mm256_sign_epi8(_mm256_set1_epi32(left), right);
        let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(right), left);
        _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
    });
}
