//! Matrix products, by cuBLAS.

use crate::{Bf16, Device, Matrix};

/// What the factors of a product can hold.
pub trait Element {
    /// Whether it is [`Bf16`] rather than `f32`.
    const BF16: bool;
}

impl Element for f32 {
    const BF16: bool = false;
}

impl Element for Bf16 {
    const BF16: bool = true;
}

/// A matrix or its transpose.
pub struct Factor<'a, T> {
    matrix: &'a Matrix<T>,
    transposed: bool,
}

impl<'a, T> From<&'a Matrix<T>> for Factor<'a, T> {
    fn from(matrix: &'a Matrix<T>) -> Self {
        Self { matrix, transposed: false }
    }
}

impl<T> Matrix<T> {
    /// The transpose, as a factor of a product.
    pub fn t(&self) -> Factor<'_, T> {
        Factor { matrix: self, transposed: true }
    }
}

/// The options of [`Device::product_into`].
#[derive(Clone, Copy, Debug)]
pub struct Product {
    /// Multiplies the product.
    pub scale: f32,
    /// Whether it is added to the output's values rather than put in their place.
    pub add: bool,
    /// Whether `f32` factors keep 24 significant bits. Otherwise tensor cores round them to 11.
    pub exact: bool,
    /// Each matrix is so many matrices of one shape, one below the other, for as many products.
    pub batches: usize,
}

impl Product {
    /// `out = a·b`.
    pub const REPLACE: Self = Self { scale: 1.0, add: false, exact: false, batches: 1 };
    /// `out += a·b`.
    pub const ADD: Self = Self { add: true, ..Self::REPLACE };
}

/// `C = alpha·op(A)·op(B) + beta·C`, in cuBLAS's column-major terms. Arrays are about A, B and C.
pub(crate) struct Gemm {
    /// m, n and k.
    pub shape: [i32; 3],
    pub transposed: [bool; 2],
    pub addresses: [u64; 3],
    pub leading: [i32; 3],
    pub steps: [i64; 3],
    pub batches: i32,
    pub alpha: f32,
    pub beta: f32,
    pub bf16: bool,
    pub tf32: bool,
}

impl<T> Factor<'_, T> {
    fn shape(&self, batches: usize) -> (usize, usize) {
        assert!(self.matrix.rows.is_multiple_of(batches));
        let (rows, columns) = (self.matrix.rows / batches, self.matrix.columns);
        if self.transposed { (columns, rows) } else { (rows, columns) }
    }
}

impl Device {
    /// `a·b`, on tensor cores.
    pub fn product<'a, T: Element + 'a>(
        &self,
        a: impl Into<Factor<'a, T>>,
        b: impl Into<Factor<'a, T>>,
    ) -> Matrix {
        let (a, b) = (a.into(), b.into());
        let out = self.matrix(a.shape(1).0, b.shape(1).1);
        self.product_into(&out, a, b, Product::REPLACE);
        out
    }

    /// Writes or adds `a·b` to `out`. Sums are always `f32`.
    ///
    /// # Panics
    /// If the shapes do not fit.
    pub fn product_into<'a, T: Element + 'a>(
        &self,
        out: &Matrix,
        a: impl Into<Factor<'a, T>>,
        b: impl Into<Factor<'a, T>>,
        options: Product,
    ) {
        let (a, b, batches) = (a.into(), b.into(), options.batches);
        let ((rows, depth), (_, columns)) = (a.shape(batches), b.shape(batches));
        assert_eq!((b.shape(batches).0, out.shape()), (depth, (batches * rows, columns)));
        let narrow = |size: usize| i32::try_from(size).expect("a side that cuBLAS can count");
        // cuBLAS reads a row-major matrix as its transpose, so it is asked for outᵀ = bᵀ·aᵀ.
        let gemm = Gemm {
            shape: [columns, rows, depth].map(narrow),
            transposed: [b.transposed, a.transposed],
            addresses: [b.matrix.address(), a.matrix.address(), out.address()],
            leading: [b.matrix.columns, a.matrix.columns, columns].map(|size| narrow(size.max(1))),
            steps: [b.matrix.len(), a.matrix.len(), out.len()].map(|len| (len / batches) as i64),
            batches: narrow(batches),
            alpha: options.scale,
            beta: options.add.into(),
            bf16: T::BF16,
            tf32: !T::BF16 && !options.exact,
        };
        self.queue(|state| state.driver.gemm(&gemm));
    }
}
