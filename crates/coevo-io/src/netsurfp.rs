//! NetSurfP-3.0's predictions of accessibility and secondary structure.

use ndarray::{Array1, Array2};

use crate::residues::ResidueTable;
use crate::{Protein, Result, Source};

/// The three states, in the order of [`Surface::q3`].
pub const THREE_STATES: &str = "HEC";
/// The eight states, in the order of [`Surface::q8`].
pub const EIGHT_STATES: &str = "GHIBESTC";

/// The predictions for one protein. A cell that the file leaves empty is NaN.
#[derive(Clone, Debug, PartialEq)]
pub struct Surface {
    /// The protein. Its id is empty in BioLib's layout.
    pub protein: Protein,
    /// Relative accessibility.
    pub rsa: Array1<f32>,
    /// Accessible area in Å², which BioLib's layout lacks.
    pub asa: Option<Array1<f32>>,
    /// L×3 probabilities of [`THREE_STATES`].
    pub q3: Array2<f32>,
    /// L×8 probabilities of [`EIGHT_STATES`].
    pub q8: Array2<f32>,
}

/// Reads the CSV of the web server or of BioLib, also after R or a spreadsheet has saved it.
pub fn read(source: Source) -> Result<Vec<Surface>> {
    from_table(&ResidueTable::read(source)?)
}

/// As [`read`], for a table that has been read.
pub fn from_table(residues: &ResidueTable) -> Result<Vec<Surface>> {
    let table = &residues.table;
    let columns = |states: &str| -> Result<Vec<usize>> {
        let names = |state| {
            [format!("p[q{}_{state}]", states.len()), format!("q{}({state})", states.len())]
        };
        states
            .chars()
            .map(names)
            .map(|[server, biolib]| table.require_any(&[&server, &biolib]))
            .collect()
    };
    let (q3, q8, [rsa]) = (columns(THREE_STATES)?, columns(EIGHT_STATES)?, table.require(["rsa"])?);
    let surfaces = residues.proteins().map(|rows| {
        let column = |column| rows.array(&[column]).map(Array2::into_flat);
        Ok(Surface {
            protein: rows.protein.clone(),
            rsa: column(rsa)?,
            asa: table.find(&["asa"]).map(column).transpose()?,
            q3: rows.array(&q3)?,
            q8: rows.array(&q8)?,
        })
    });
    surfaces.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::of;

    #[test]
    fn columns_are_found_by_name_in_either_layout() {
        let header =
            ",residue,q8(g),q8(h),q8(i),q8(b),q8(e),q8(s),q8(t),q8(c),q3(c),q3(e),q3(h),rsa";
        let biolib = format!("{header}\n0,M,0,1,0,0,0,0,0,0,0.1,0.2,0.7,0.5\n");
        let server = biolib.replace("(", "_").replace(")", "]").replace(",q", ", p[q");
        for content in [biolib, server] {
            let surface = read(of(content)).unwrap().remove(0);
            assert_eq!(surface.q3, ndarray::array![[0.7, 0.2, 0.1]]);
            assert_eq!((surface.rsa[0], surface.q8[[0, 1]], surface.asa), (0.5, 1.0, None));
        }
    }
}
