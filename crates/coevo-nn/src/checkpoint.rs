//! Named matrices and a description, as a safetensors file.

use std::collections::{BTreeMap, HashMap};

use half::f16;
use ndarray::{Array2, ArrayView2};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

/// The key of the description in the file's metadata. There is only one key, because safetensors
/// writes several in an order that changes from run to run.
const DESCRIPTION: &str = "coevo";

/// Why bytes are not the checkpoint that was expected.
#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    /// The container is broken.
    #[error("not a whole safetensors file ({0})")]
    Container(SafeTensorError),
    /// Another program wrote the file.
    #[error("a safetensors file, but not a coevo checkpoint")]
    Foreign,
    /// An entry is not a matrix of finite `f32` or `f16`.
    #[error("`{0}` is not a matrix of finite 16- or 32-bit floats")]
    NotAMatrix(String),
    /// A matrix is absent or has another shape.
    #[error("it has no {rows}×{columns} matrix `{name}`")]
    Missing {
        /// The name of the matrix.
        name: String,
        /// The rows that it should have.
        rows: usize,
        /// The columns that it should have.
        columns: usize,
    },
}

/// The type of the numbers in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    /// Exact, for a run that will be resumed.
    F32,
    /// Half the size, for finished weights.
    F16,
}

/// Named matrices and a description of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checkpoint {
    /// Whatever the owner needs to make sense of the matrices.
    pub description: String,
    /// The matrices.
    pub matrices: BTreeMap<String, Array2<f32>>,
}

impl Checkpoint {
    /// Reads a file's bytes.
    ///
    /// # Errors
    /// If they were not written by [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, CheckpointError> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(CheckpointError::Container)?;
        let description = header.metadata().as_ref().and_then(|entries| entries.get(DESCRIPTION));
        let description = description.ok_or(CheckpointError::Foreign)?.clone();
        let file = SafeTensors::deserialize(bytes).map_err(CheckpointError::Container)?;
        let matrices = file.iter().map(|(name, view)| match decode(&view) {
            Some(matrix) => Ok((name.to_owned(), matrix)),
            None => Err(CheckpointError::NotAMatrix(name.to_owned())),
        });
        Ok(Self { description, matrices: matrices.collect::<Result<_, _>>()? })
    }

    /// The bytes of a file.
    pub fn to_bytes(&self, stored: Stored) -> Vec<u8> {
        let encode = |matrix: &Array2<f32>| -> (Dtype, Vec<u8>) {
            let values = matrix.iter();
            match stored {
                Stored::F32 => (Dtype::F32, values.flat_map(|x| x.to_le_bytes()).collect()),
                Stored::F16 => {
                    (Dtype::F16, values.flat_map(|&x| f16::from_f32(x).to_le_bytes()).collect())
                }
            }
        };
        let encoded: Vec<_> = self.matrices.values().map(encode).collect();
        let views = self.matrices.iter().zip(&encoded).map(|((name, matrix), (dtype, bytes))| {
            let view = TensorView::new(*dtype, matrix.shape().to_vec(), bytes);
            (name, view.expect("the bytes were made from this shape"))
        });
        let metadata = HashMap::from([(DESCRIPTION.to_owned(), self.description.clone())]);
        safetensors::serialize(views, Some(metadata)).expect("the header is small")
    }

    /// The matrix of this name and shape.
    ///
    /// # Errors
    /// If there is none.
    pub fn matrix(
        &self,
        name: &str,
        (rows, columns): (usize, usize),
    ) -> Result<ArrayView2<'_, f32>, CheckpointError> {
        let found = self.matrices.get(name).filter(|matrix| matrix.dim() == (rows, columns));
        let missing = || CheckpointError::Missing { name: name.to_owned(), rows, columns };
        found.map(|matrix| matrix.view()).ok_or_else(missing)
    }
}

fn decode(view: &TensorView) -> Option<Array2<f32>> {
    let &[rows, columns] = view.shape() else { return None };
    let values = floats(view).filter(|values| values.iter().all(|x| x.is_finite()))?;
    Array2::from_shape_vec((rows, columns), values).ok()
}

/// The values of a safetensors entry, if they are floats of 16 or 32 bits.
pub fn floats(view: &TensorView) -> Option<Vec<f32>> {
    let halves = view.data().as_chunks().0.iter();
    Some(match view.dtype() {
        Dtype::F32 => view.data().as_chunks().0.iter().map(|&x| f32::from_le_bytes(x)).collect(),
        Dtype::F16 => halves.map(|&x| f16::from_le_bytes(x).to_f32()).collect(),
        Dtype::BF16 => halves.map(|&x| half::bf16::from_le_bytes(x).to_f32()).collect(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    fn sample() -> Checkpoint {
        let matrices =
            BTreeMap::from([("w".to_owned(), array![[0.5, -2.0, 0.1], [1.0, 0.0, 3.0]])]);
        Checkpoint { description: "{}".to_owned(), matrices }
    }

    #[test]
    fn round_trips_exactly_in_f32_and_closely_in_f16() {
        let read = |stored| Checkpoint::from_bytes(&sample().to_bytes(stored)).unwrap();
        assert_eq!(read(Stored::F32), sample());
        let error = &read(Stored::F16).matrices["w"] - &sample().matrices["w"];
        assert!(error.iter().all(|x| x.abs() < 1e-4));
    }

    #[test]
    fn every_truncation_is_an_error() {
        let bytes = sample().to_bytes(Stored::F32);
        assert!((0..bytes.len()).all(|end| Checkpoint::from_bytes(&bytes[..end]).is_err()));
    }

    #[test]
    fn a_wrong_shape_is_named() {
        let error = sample().matrix("w", (3, 2)).unwrap_err();
        assert_eq!(error.to_string(), "it has no 3×2 matrix `w`");
    }
}
