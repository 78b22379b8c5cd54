//! From an alignment to couplings.
