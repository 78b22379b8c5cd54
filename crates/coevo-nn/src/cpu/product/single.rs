//! Single-precision products, from the `gemm` crate.
#![expect(unsafe_code, reason = "gemm takes raw pointers")]

use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use super::Write;

/// `(lefts₁ ‖ lefts₂ ‖ …)·right`.
pub fn multiply(
    mut out: ArrayViewMut2<f32>,
    lefts: &[ArrayView2<f32>],
    right: ArrayView2<f32>,
    write: Write,
) {
    let (rows, columns) = out.dim();
    let depth = lefts[0].ncols();
    assert_eq!(right.dim(), (lefts.len() * depth, columns));
    for (at, (left, right)) in lefts.iter().zip(right.axis_chunks_iter(Axis(0), depth)).enumerate()
    {
        assert_eq!(left.dim(), (rows, depth));
        let add = at > 0 || write == Write::Add;
        // SAFETY: the three views have the shapes that gemm is told, as asserted, and it is given
        // their own strides. `out` is borrowed mutably, so it overlaps neither factor.
        unsafe {
            gemm::gemm(
                rows,
                columns,
                depth,
                out.as_mut_ptr(),
                out.strides()[1],
                out.strides()[0],
                add,
                left.as_ptr(),
                left.strides()[1],
                left.strides()[0],
                right.as_ptr(),
                right.strides()[1],
                right.strides()[0],
                1.0,
                1.0,
                false,
                false,
                false,
                gemm::Parallelism::None,
            );
        }
    }
}
