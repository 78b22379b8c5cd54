//! ESM-2, PCP-GC-LM and CoGANPPIS, their training and their shipped weights.
