//! What the tests of the models share.

#![allow(dead_code, reason = "each test file uses some of these")]

use std::fs;
use std::path::Path;

use coevo_models::esm::{Esm, Identity, Published};
use coevo_models::{Model, Network};
use coevo_nn::{Backend, Checkpoint, Cpu, Parameters};
use ndarray::Array2;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// The bytes of a file in the repository's `testdata`.
pub fn testdata(path: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata").join(path)).unwrap()
}

/// An ESM-2 with two layers of width 24 and random weights.
pub fn tiny_esm<B: Backend>(backend: &B) -> Esm<B> {
    let weights = testdata("esm2_tiny/model/model.safetensors");
    load_esm(backend, &testdata("esm2_tiny/model/config.json"), &weights)
}

pub fn load_esm<B: Backend>(backend: &B, config: &[u8], weights: &[u8]) -> Esm<B> {
    let (published, mut packed) = (Published::new(config, &[weights]).unwrap(), Vec::new());
    published.pack(backend, &mut packed).unwrap();
    Esm::new(backend, &published, packed.into()).unwrap()
}

/// A language model that only needs to have sizes.
pub fn language_model(width: usize, heads: usize) -> Identity {
    Identity { layers: 2, width, heads, fingerprint: String::new() }
}

/// Values between −1 and 1.
pub fn random(shape: (usize, usize), seed: u64) -> Array2<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    Array2::from_shape_simple_fn(shape, || rng.random_range(-1.0..1.0))
}

/// Random residues.
pub fn sequence(length: usize, seed: u64) -> Vec<u8> {
    random((1, length), seed)
        .iter()
        .map(|x| b"ACDEFGHIKLMNPQRSTVWY"[(10.0 * x + 10.0) as usize])
        .collect()
}

/// Checks that no value is further off than `tolerance` times the largest expected one.
#[track_caller]
pub fn assert_close(found: &Array2<f32>, expected: &Array2<f32>, tolerance: f32) {
    assert_eq!(found.dim(), expected.dim());
    let largest = expected.iter().fold(0.0f32, |largest, x| largest.max(x.abs()));
    for ((at, found), expected) in found.indexed_iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance * largest, "{at:?}: {found} for {expected}");
    }
}

/// A network's parameters by name, for arithmetic in plain loops and double precision.
pub struct Plain(Checkpoint);

impl Plain {
    /// Gives every parameter of `model` a random part, so that no bias is 0 and no scale 1.
    pub fn shake<N: Network>(cpu: &Cpu, model: &mut Model<Cpu, N>) -> Self {
        let mut values = Checkpoint::default();
        model.parameters.save(cpu, &mut values);
        for (seed, matrix) in values.matrices.values_mut().enumerate() {
            let shape = matrix.dim();
            matrix.scaled_add(0.3 / (shape.0 as f32).sqrt(), &random(shape, seed as u64));
        }
        model.parameters = Parameters::load(cpu, model.parameters.layout(), &values).unwrap();
        Self(values)
    }

    /// The parameters whose names begin with `prefix`, by the rest of their names.
    pub fn under(&self, prefix: &str) -> Self {
        let named = self.0.matrices.iter().filter_map(|(name, matrix)| {
            Some((name.strip_prefix(prefix)?.to_owned(), matrix.clone()))
        });
        Self(Checkpoint { matrices: named.collect(), ..Checkpoint::default() })
    }

    pub fn at(&self, name: &str, row: usize, column: usize) -> f64 {
        self.0.matrices[name][[row, column]].into()
    }

    /// `x` times the matrices of these names, one below the other.
    pub fn times(&self, names: &[String], x: &[f64]) -> Vec<f64> {
        let rows: Vec<_> = names.iter().flat_map(|name| self.0.matrices[name].rows()).collect();
        assert_eq!(rows.len(), x.len(), "{names:?}");
        let output =
            |column: usize| rows.iter().zip(x).map(|(row, x)| f64::from(row[column]) * x).sum();
        (0..rows[0].len()).map(output).collect()
    }

    /// `x·weight`, plus the bias if the layer has one.
    pub fn linear(&self, layer: &str, x: &[f64]) -> Vec<f64> {
        self.plus_bias(layer, self.times(&[format!("{layer}.weight")], x))
    }

    pub fn plus_bias(&self, layer: &str, mut y: Vec<f64>) -> Vec<f64> {
        let bias = self.0.matrices.get(&format!("{layer}.bias"));
        y.iter_mut().zip(bias.into_iter().flatten()).for_each(|(y, &bias)| *y += f64::from(bias));
        y
    }

    /// Scales and shifts standardised values.
    pub fn affine(&self, layer: &str, z: &[f64]) -> Vec<f64> {
        let at = |part: &str, c| self.at(&format!("{layer}.{part}"), 0, c);
        z.iter().enumerate().map(|(c, z)| z * at("scale", c) + at("shift", c)).collect()
    }
}

pub fn standardise(x: &[f64]) -> Vec<f64> {
    let mean = x.iter().sum::<f64>() / x.len() as f64;
    let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / x.len() as f64;
    x.iter().map(|x| (x - mean) / (variance + 1e-5).sqrt()).collect()
}

pub fn leaky(x: &[f64]) -> Vec<f64> {
    x.iter().map(|x| x.max(0.01 * x)).collect()
}

pub fn relu(x: &[f64]) -> Vec<f64> {
    x.iter().map(|x| x.max(0.0)).collect()
}

pub fn add(x: &[f64], y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| x + y).collect()
}

pub fn multiply(x: &[f64], y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| x * y).collect()
}

pub fn mean(vectors: &[Vec<f64>]) -> Vec<f64> {
    (0..vectors[0].len())
        .map(|c| vectors.iter().map(|x| x[c]).sum::<f64>() / vectors.len() as f64)
        .collect()
}

pub fn to_rows(matrix: &Array2<f32>) -> Vec<Vec<f64>> {
    matrix.outer_iter().map(|row| row.iter().map(|&x| x.into()).collect()).collect()
}

pub fn from_rows(rows: &[Vec<f64>]) -> Array2<f32> {
    Array2::from_shape_fn((rows.len(), rows[0].len()), |(row, column)| rows[row][column] as f32)
}
