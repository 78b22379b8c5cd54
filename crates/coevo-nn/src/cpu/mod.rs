//! The CPU back end: rayon for threads, and vector instructions chosen at run time.
//!
//! Work is cut into pieces whose sizes depend only on the operands, and partial sums are added in
//! a fixed order, so no result depends on the number of threads.

mod attention_maps;
mod convolution;
mod dense;
mod elementwise;
mod gather;
mod global_attention;
mod lanes;
mod losses;
mod matrix;
mod neighbours;
mod norm;
mod pairs;
mod pool;
mod product;
mod quantised;
mod scan;
mod self_attention;
mod transformer;
mod triangle;

use fearless_simd::Level;
use ndarray::{Array2, ArrayView2};

use self::matrix::Matrix;
use self::product::{ByteInstructions, Format};
use crate::ops::Edges;
use crate::{Backend, Storage};

/// The precision of the factors of matrix products. Sums and everything else are always `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// 24 significant bits.
    F32,
    /// 8 significant bits, and twice as fast.
    Bf16,
    /// Bytes in products with frozen weights, which is twice as fast again, and bf16 in all others.
    #[default]
    Int8,
}

/// The CPU, with the threads of the current rayon pool.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    level: Level,
    format: Format,
    /// Present if frozen weights are bytes.
    bytes: Option<ByteInstructions>,
}

impl Cpu {
    /// The back end with this precision. `f32` stands in for bf16 on a processor without AVX-512
    /// BF16, and for bytes on one without AVX2 or Arm's dot product.
    pub fn new(precision: Precision) -> Self {
        let bytes = ByteInstructions::available().next().filter(|_| precision == Precision::Int8);
        Self { level: lanes::level(), format: Format::nearest(precision), bytes }
    }

    /// The precision in use.
    pub fn precision(&self) -> Precision {
        match self.format {
            _ if self.bytes.is_some() => Precision::Int8,
            Format::F32 => Precision::F32,
            Format::Bf16(_) => Precision::Bf16,
        }
    }
}

impl Storage for Cpu {
    type Tensor = Matrix;

    fn zeros(&self, rows: usize, columns: usize) -> Matrix {
        Matrix::zeros(rows, columns)
    }

    fn upload(&self, values: ArrayView2<f32>) -> Matrix {
        Matrix::from(values)
    }

    fn download(&self, tensor: &Matrix) -> Array2<f32> {
        tensor.view().to_owned()
    }
}

impl Edges for Cpu {}

impl Backend for Cpu {}
