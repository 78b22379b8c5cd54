//! Takes the place of `x86.rs` and `arm.rs` on other processors.

use super::ByteProduct;

/// Has no values, so none of its methods can be called.
#[derive(Clone, Copy, Debug)]
pub enum ByteInstructions {}

impl ByteInstructions {
    pub fn available() -> impl Iterator<Item = Self> {
        std::iter::empty()
    }

    pub fn offset(self) -> i32 {
        match self {}
    }

    pub fn multiply(self, _: ByteProduct) {
        match self {}
    }
}

pub fn prefetch(_: *const i8) {}
