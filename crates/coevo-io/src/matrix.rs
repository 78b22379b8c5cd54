//! Arrays: NumPy's files, and matrices as text.

use std::io::{self, Read, Seek, Write};

use ndarray::{Array2, ArrayView, Dimension};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{NpzWriter, ReadNpyError, ReadNpyExt, WriteNpyError, WriteNpyExt};

use crate::{Error, Kind, Result, Source};

/// Reads a matrix from a `.npy` file of float32 or float64, or from text with one row a line.
pub fn read(source: Source) -> Result<Array2<f32>> {
    match source.kind() {
        Kind::Npy => read_npy(source),
        Kind::Matrix => read_text(source),
        other => Err(other.is_not("a matrix")),
    }
}

fn read_npy(mut source: Source) -> Result<Array2<f32>> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    // A matrix has a dictionary and a shape. Parsing deeper headers takes exponential time.
    if npy_header(&bytes).filter(|byte| b"{([".contains(byte)).count() > 2 {
        return Err(Error::content("its header is not that of a matrix of float32 or float64"));
    }
    // The reader would reserve memory for whatever shape the header claims.
    let shape = Header::from_reader(&mut &bytes[..]).map_or(Vec::new(), |header| header.shape);
    if shape.iter().fold(1, |cells, &size| size.max(1).saturating_mul(cells)) > bytes.len() {
        return Err(Error::content(format!("it is too short for its shape {shape:?}")));
    }
    let matrix = match Array2::<f32>::read_npy(&bytes[..]) {
        Err(ReadNpyError::WrongDescriptor(_)) => {
            Array2::<f64>::read_npy(&bytes[..]).map(|matrix| matrix.mapv(|value| value as f32))
        }
        other => other,
    };
    matrix.map_err(|error| Error::content(format!("not a matrix of float32 or float64: {error}")))
}

/// The text of the header. Its length stands at byte 8, in two bytes in version 1 and later in four.
fn npy_header(bytes: &[u8]) -> impl Iterator<Item = &u8> {
    let start = if bytes.get(6) == Some(&1) { 10 } else { 12 };
    let digits = bytes.iter().take(start).skip(8).rev();
    bytes.iter().skip(start).take(digits.fold(0, |length, &byte| length << 8 | usize::from(byte)))
}

/// The numbers of a row of text.
pub(crate) fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| b" \t,".contains(byte)).filter(|field| !field.is_empty())
}

fn read_text(mut source: Source) -> Result<Array2<f32>> {
    let (mut values, mut rows, mut width) = (Vec::new(), 0, None);
    while source.advance_to_text()? {
        if source.trimmed().starts_with(b"#") {
            continue;
        }
        let before = values.len();
        for field in fields(source.line()) {
            values.push(source.parse(field, "a number")?);
        }
        let found = values.len() - before;
        let first = *width.get_or_insert(found);
        if found != first {
            return Err(source.error(format!("this row has {found} numbers, the first {first}")));
        }
        rows += 1;
    }
    Ok(Array2::from_shape_vec((rows, width.unwrap_or(0)), values).expect("rows are equally long"))
}

/// Writes a `.npy` file.
pub fn write_npy<D: Dimension>(writer: impl Write, array: ArrayView<f32, D>) -> io::Result<()> {
    array.as_standard_layout().write_npy(writer).map_err(|error| match error {
        WriteNpyError::Io(error) => error,
        other => io::Error::other(other),
    })
}

/// Writes a `.npz` file that holds `array` under `key`. It is not compressed: probabilities shrink
/// little, and deflating them takes longer than predicting them.
pub fn write_npz<D: Dimension>(
    writer: impl Write + Seek,
    key: &str,
    array: ArrayView<f32, D>,
) -> io::Result<()> {
    let mut archive = NpzWriter::new(writer);
    archive.add_array(key, &array.as_standard_layout()).map_err(io::Error::other)?;
    archive.finish().map(drop).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::source::of;

    #[test]
    fn text_and_npy_give_the_same_matrix() {
        let matrix = array![[0.0, 0.5], [0.25, 0.0]];
        let (mut single, mut double) = (Vec::new(), Vec::new());
        write_npy(&mut single, matrix.view()).unwrap();
        matrix.mapv(f64::from).write_npy(&mut double).unwrap();
        for bytes in [single, double, b"0\t5e-1\t\n.25\t0\t\n#>META> {}".to_vec()] {
            assert_eq!(read(of(bytes)).unwrap(), matrix);
        }
    }

    #[test]
    fn a_shape_that_the_file_cannot_hold_is_refused() {
        let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1000000, 1000000)}\n";
        let file = [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat();
        assert!(read(of(file)).unwrap_err().to_string().contains("too short"));
    }

    #[test]
    fn brackets_are_refused_when_they_nest_in_the_header_and_not_among_the_values() {
        let header = "{'d':{".repeat(30);
        for start in [&b"\x93NUMPY\x01\0\xb4\0"[..], b"\x93NUMPY\x02\0\xb4\0\0\0"] {
            let error = read(of([start, header.as_bytes()].concat())).unwrap_err();
            assert!(error.to_string().contains("its header"), "{error}");
        }
        let (matrix, mut file) = (array![[f32::from_le_bytes(*b"{{([")]], Vec::new());
        write_npy(&mut file, matrix.view()).unwrap();
        assert_eq!(read(of(file)).unwrap(), matrix);
    }

    #[test]
    fn a_ragged_matrix_is_refused() {
        let error = read(of("0 1\n1\n")).unwrap_err();
        assert_eq!(error.to_string(), "line 2: this row has 1 numbers, the first 2");
    }
}
