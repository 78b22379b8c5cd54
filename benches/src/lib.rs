//! Benchmarks of coevo's kernels.
