//! Fast pseudo-likelihood direct coupling analysis: Potts models from sequence alignments.
