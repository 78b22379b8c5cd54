//! plmc's binary parameter format, which EVcouplings reads as `plmc_v2`.

use std::io::{self, ErrorKind, Read, Write};

use ndarray::{Array, Array2, Array3, Dimension, IntoDimension};

use crate::error::require;
use crate::{Alignment, Error, Fit, IndependentSites, Model, Penalties, Result};

/// Values that are converted at a time.
const CHUNK: usize = 1 << 14;

/// What a parameter file says about the alignment and the settings behind its model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Provenance {
    /// The query's symbol at each site.
    pub query: Vec<u8>,
    /// The user's number for each site.
    pub numbers: Vec<i32>,
    /// For each row of the input, one over its weight, or 0 if it was left out.
    pub neighbours: Vec<f32>,
    /// The fraction of columns in which neighbours may differ.
    pub divergence: f32,
    /// The limit on the iterations.
    pub max_iterations: i32,
}

/// A model with its frequencies and its query, as plmc saves them.
///
/// ```
/// use plmdca::{Alignment, Alphabet, ParameterFile, Plm, Provenance};
///
/// let alignment = Alignment::from_rows(Alphabet::rna(), ["GAC", "CAG"])?;
/// let provenance =
///     Provenance { query: b"GAC".into(), numbers: vec![7, 8, 9], ..Provenance::default() };
/// let saved = ParameterFile::new(Plm::new().fit(&alignment)?, &alignment, provenance)?;
/// let mut bytes = Vec::new();
/// saved.write(&mut bytes)?;
/// assert_eq!(ParameterFile::read(&bytes[..])?.model(), saved.model());
/// # Ok::<(), plmdca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ParameterFile {
    model: Model,
    provenance: Provenance,
    /// The rows that were fitted. The rest of `provenance.neighbours` were left out.
    rows: usize,
    penalties: Penalties,
    effective_sequences: f64,
    frequencies: Array2<f32>,
    pair_frequencies: Array3<f32>,
}

impl ParameterFile {
    /// Gathers what the file holds. `alignment` is the one that was fitted.
    pub fn new(fit: Fit, alignment: &Alignment, provenance: Provenance) -> Result<Self> {
        let lengths = [provenance.query.len(), provenance.numbers.len(), alignment.columns()];
        let name = "the query, its numbers and the alignment";
        require(lengths == [fit.model.sites(); 3], name, "as long as the model")?;
        let has_states = alignment.alphabet().states(fit.gaps) == fit.model.states();
        require(has_states, "the alignment", "in the model's alphabet")?;
        Ok(Self {
            rows: alignment.rows().min(provenance.neighbours.len()),
            provenance,
            penalties: fit.penalties,
            effective_sequences: fit.effective_sequences(),
            frequencies: alignment.frequencies(&fit.weights, fit.gaps)?,
            pair_frequencies: alignment.pair_frequencies(&fit.weights, fit.gaps)?,
            model: fit.model,
        })
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Its query, numbering and rows.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// The penalties that it was fitted with.
    pub fn penalties(&self) -> Penalties {
        self.penalties
    }

    /// The sum of the rows' weights.
    pub fn effective_sequences(&self) -> f64 {
        self.effective_sequences
    }

    /// See [`Alignment::frequencies`].
    pub fn frequencies(&self) -> &Array2<f32> {
        &self.frequencies
    }

    /// See [`Alignment::pair_frequencies`].
    pub fn pair_frequencies(&self) -> &Array3<f32> {
        &self.pair_frequencies
    }

    /// The model without couplings for the same frequencies and penalty.
    pub fn independent_sites(&self) -> IndependentSites {
        let frequencies = self.frequencies.view();
        IndependentSites::fit(frequencies, self.effective_sequences, self.penalties.fields)
    }

    /// Writes the file, little-endian.
    pub fn write(&self, mut writer: impl Write) -> io::Result<()> {
        let Self { model, provenance, penalties, .. } = self;
        let left_out = provenance.neighbours.len() - self.rows;
        let sizes = [model.sites(), model.states().len(), self.rows, left_out].map(|n| n as i32);
        let reals =
            [penalties.fields, penalties.couplings, penalties.group, self.effective_sequences];
        write_words(&mut writer, sizes.iter().chain([&provenance.max_iterations]))?;
        write_words(&mut writer, [provenance.divergence].iter().chain(&reals.map(|x| x as f32)))?;
        writer.write_all(model.states().as_bytes())?;
        write_words(&mut writer, &provenance.neighbours)?;
        writer.write_all(&provenance.query)?;
        write_words(&mut writer, &provenance.numbers)?;
        write_words(&mut writer, &self.frequencies)?;
        write_words(&mut writer, model.fields())?;
        write_words(&mut writer, &self.pair_frequencies)?;
        write_words(&mut writer, model.couplings())
    }

    /// Reads a file. Memory grows only as bytes arrive, whatever sizes the header claims.
    pub fn read(mut reader: impl Read) -> Result<Self> {
        Self::read_parts(&mut reader).map_err(|error| match error {
            Error::Io(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                Error::Format("it ends early".into())
            }
            Error::Invalid { .. } => Error::Format(error.to_string()),
            other => other,
        })
    }

    fn read_parts(reader: &mut impl Read) -> Result<Self> {
        let header: Vec<i32> = read_words(reader, 5)?;
        let is_plausible = (2..=1 << 20).contains(&header[0])
            && (2..=128).contains(&header[1])
            && header[2..4].iter().all(|&rows| rows >= 0);
        require(is_plausible, "its first bytes", "the numbers of sites, states and rows")?;
        let [sites, states, rows, left_out] = [0, 1, 2, 3].map(|at| header[at] as usize);
        let settings: Vec<f32> = read_words(reader, 5)?;
        let [fields, couplings, group, effective] = [1, 2, 3, 4].map(|at| f64::from(settings[at]));
        require(effective > 0.0 && effective.is_finite(), "Neff", "above 0")?;

        let symbols = read_bytes(reader, states)?;
        let provenance = Provenance {
            neighbours: read_words(reader, rows + left_out)?,
            query: read_bytes(reader, sites)?,
            numbers: read_words(reader, sites)?,
            divergence: settings[0],
            max_iterations: header[4],
        };
        let is_text = symbols.iter().chain(&provenance.query).all(u8::is_ascii_graphic);
        require(is_text, "its alphabet and query", "ASCII text")?;
        let (singles, pairs) = ((sites, states), (sites * (sites - 1) / 2, states, states));
        let (frequencies, h) = (read_array(reader, singles)?, read_array(reader, singles)?);
        let (pair_frequencies, j) = (read_array(reader, pairs)?, read_array(reader, pairs)?);
        require(reader.read(&mut [0])? == 0, "the couplings", "the end of the file")?;
        Ok(Self {
            model: Model::new(&String::from_utf8_lossy(&symbols), h, j)?,
            provenance,
            rows,
            penalties: Penalties { fields, couplings, group },
            effective_sequences: effective,
            frequencies,
            pair_frequencies,
        })
    }
}

/// Writes values of four bytes each.
fn write_words<'a, T: bytemuck::Pod>(
    writer: &mut impl Write,
    values: impl IntoIterator<Item = &'a T>,
) -> io::Result<()> {
    let mut words = values.into_iter().map(|&value| bytemuck::cast::<T, u32>(value).to_le_bytes());
    loop {
        let chunk: Vec<_> = words.by_ref().take(CHUNK).collect();
        writer.write_all(chunk.as_flattened())?;
        if chunk.len() < CHUNK {
            return Ok(());
        }
    }
}

fn read_words<T: bytemuck::Pod>(reader: &mut impl Read, count: usize) -> io::Result<Vec<T>> {
    let mut values = Vec::new();
    while values.len() < count {
        let bytes = read_bytes(reader, 4 * CHUNK.min(count - values.len()))?;
        let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        values.extend(words.map(bytemuck::cast::<u32, T>));
    }
    Ok(values)
}

fn read_bytes(reader: &mut impl Read, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

fn read_array<D: Dimension>(
    reader: &mut impl Read,
    shape: impl IntoDimension<Dim = D>,
) -> Result<Array<f32, D>> {
    let shape = shape.into_dimension();
    let values: Vec<f32> = read_words(reader, shape.size())?;
    require(values.iter().all(|value| value.is_finite()), "its values", "finite")?;
    Ok(Array::from_shape_vec(shape, values).expect("as many were read"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Plm, testing};

    fn sample() -> Vec<u8> {
        let alignment = testing::family(3, 6, 3, 3);
        let provenance = Provenance {
            query: b"ABA".into(),
            numbers: vec![-1, 0, 5],
            neighbours: vec![1.0, 2.0, 0.0, 2.0, 1.0, 1.0, 1.0],
            divergence: 0.2,
            max_iterations: 9,
        };
        let fit = Plm::new().fit(&alignment).unwrap();
        let mut bytes = Vec::new();
        ParameterFile::new(fit, &alignment, provenance).unwrap().write(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn a_file_has_plmcs_size_and_is_written_back_unchanged() {
        let (bytes, mut again) = (sample(), Vec::new());
        assert_eq!(bytes.len(), 40 + 3 + 4 * 7 + 5 * 3 + 8 * 3 * 3 + 8 * 3 * 9);
        assert_eq!(bytes[..20], *[3i32, 3, 6, 1, 9].map(i32::to_le_bytes).as_flattened());
        ParameterFile::read(&bytes[..]).unwrap().write(&mut again).unwrap();
        assert_eq!(again, bytes);
    }

    #[test]
    fn any_other_length_is_refused() {
        let mut bytes = sample();
        let whole = bytes.len();
        bytes.push(0);
        for length in (0..=bytes.len()).filter(|&length| length != whole) {
            assert!(matches!(ParameterFile::read(&bytes[..length]), Err(Error::Format(_))));
        }
    }

    proptest! {
        #![proptest_config(testing::config(300))]

        #[test]
        fn a_damaged_file_is_refused_or_usable(at in 0..120usize, byte: u8) {
            let mut bytes = sample();
            bytes[at] = byte;
            match ParameterFile::read(&bytes[..]) {
                Ok(file) => {
                    prop_assert!(file.model().single_mutants(&file.provenance().query).is_ok());
                    prop_assert_eq!(file.independent_sites().fields().dim(), (3, 3));
                }
                Err(error) => prop_assert!(matches!(error, Error::Format(_))),
            }
        }
    }
}
