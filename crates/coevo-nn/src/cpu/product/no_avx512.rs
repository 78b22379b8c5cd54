//! Takes the place of `avx512.rs` where there are no AVX-512 instructions.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::Write;

/// Has no values, so none of its methods can be called.
#[derive(Clone, Copy, Debug)]
pub enum Avx512 {}

impl Avx512 {
    pub fn detect() -> Option<Self> {
        None
    }

    pub fn pack_across(self, _: ArrayView2<f32>, _: ArrayViewMut2<f32>) {
        match self {}
    }

    pub fn pack_pair(self, _: [&[f32]; 2], _: &mut [f32]) {
        match self {}
    }

    pub fn multiply(
        self,
        _: ArrayViewMut2<f32>,
        _: &[ArrayView2<f32>],
        _: ArrayView2<f32>,
        _: Write,
    ) {
        match self {}
    }
}
