//! Benchmarks of plmDCA.

fn main() {}
