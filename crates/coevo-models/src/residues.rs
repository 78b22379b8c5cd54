//! The amino acids.

use ndarray::Array2;

/// The twenty amino acids, in the order of every L×20 array.
pub const AMINO_ACIDS: &[u8; 20] = b"ACDEFGHIKLMNPQRSTVWY";

/// How common each is (Robinson and Robinson 1991), which is what PSI-BLAST's log-odds are against.
pub const BACKGROUND: [f32; 20] = [
    0.078, 0.019, 0.054, 0.063, 0.039, 0.074, 0.022, 0.051, 0.057, 0.090, 0.022, 0.045, 0.052,
    0.043, 0.051, 0.071, 0.058, 0.064, 0.013, 0.032,
];

/// The place of a residue among [`AMINO_ACIDS`].
pub fn index(residue: u8) -> Option<usize> {
    AMINO_ACIDS.iter().position(|&letter| letter == residue.to_ascii_uppercase())
}

/// One row of `width` for each residue. Any other letter takes column 20, if there is one.
pub fn one_hot(residues: &[u8], width: usize) -> Array2<f32> {
    let columns: Vec<_> = residues.iter().map(|&residue| index(residue).unwrap_or(20)).collect();
    Array2::from_shape_fn((residues.len(), width), |(row, column)| {
        f32::from(columns[row] == column)
    })
}

/// The largest accessible area of a residue, in Å²: the theoretical values of Tien et al. (2013),
/// and about their mean for any other letter.
pub fn largest_area(residue: u8) -> f32 {
    const AREAS: [u16; 20] = [
        129, 167, 193, 223, 240, 104, 224, 197, 236, 201, 224, 195, 159, 225, 274, 155, 172, 174,
        285, 263,
    ];
    index(residue).map_or(200.0, |index| f32::from(AREAS[index]))
}
