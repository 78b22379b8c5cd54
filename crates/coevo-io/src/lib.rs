//! Sequences, alignments, structures and contact files, to and from byte streams.
