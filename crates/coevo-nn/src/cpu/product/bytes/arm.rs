//! The byte instructions of 64-bit Arm.
#![expect(
    unsafe_code,
    reason = "the instruction is chosen at run time, and has no stable intrinsic"
)]

use std::arch::aarch64::{int32x4_t, vdupq_n_s32};
use std::arch::{asm, is_aarch64_feature_detected};

use super::ByteProduct;

/// Proof that the processor has the dot product of Armv8.2.
#[derive(Clone, Copy, Debug)]
pub struct ByteInstructions(());

impl ByteInstructions {
    pub fn available() -> impl Iterator<Item = Self> {
        is_aarch64_feature_detected!("dotprod").then_some(Self(())).into_iter()
    }

    /// What must be added to the bytes of the left factor.
    pub fn offset(self) -> i32 {
        0
    }

    pub fn multiply(self, product: ByteProduct) {
        // SAFETY: `self` proves the feature.
        unsafe { dot_product(product) }
    }
}

/// Left to the processor.
pub fn prefetch(_: *const i8) {}

#[target_feature(enable = "dotprod")]
fn dot_product(product: ByteProduct) {
    product.in_tiles::<_, 5, 4>(|mut sum: int32x4_t, left, right| {
        // SAFETY: the instruction touches only these registers.
        unsafe {
            asm!(
                "sdot {sum:v}.4s, {left:v}.16b, {right:v}.16b",
                sum = inout(vreg) sum,
                left = in(vreg) vdupq_n_s32(left),
                right = in(vreg) right,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sum
    });
}
