//! The launchers: one file for each file in `kernels/`, which checks shapes, allocates results
//! and chooses the geometry.

mod sums;
