//! Operations on each value alone.

use ndarray::Array2;
use rand::RngExt;

use crate::{Backend, Graph, Storage, Tensor, Var};

/// The constants of one Adam update.
#[derive(Clone, Copy, Debug)]
pub struct AdamStep {
    /// The learning rate, with the correction for the moments' start at zero folded in.
    pub rate: f32,
    /// Decay rates of the two moments.
    pub decays: (f32, f32),
    /// Multiplies the gradient first.
    pub gradient_scale: f32,
    /// Multiplies the parameter first.
    pub keep: f32,
}

impl AdamStep {
    /// Keeps the step finite where there has been no gradient.
    pub(crate) const EPSILON: f32 = 1e-8;
}

/// Kernels on each value alone.
pub trait Elementwise: Storage {
    /// `a·x + b·y`.
    fn combine(&self, a: f32, x: Self::Tensor, b: f32, y: &Self::Tensor) -> Self::Tensor;

    /// `x ⊙ y`.
    fn multiply(&self, x: Self::Tensor, y: &Self::Tensor) -> Self::Tensor;

    /// `x` where `sign` (or else `x` itself) is positive, and `slope·x` elsewhere. This is the leaky
    /// ReLU, and with the ReLU's output as `sign`, its backward pass.
    fn leak(&self, x: Self::Tensor, sign: Option<&Self::Tensor>, slope: f32) -> Self::Tensor;

    /// The left half of each row times the sigmoid of its right half.
    fn gate(&self, x: &Self::Tensor) -> Self::Tensor;

    /// The gradient of [`Self::gate`].
    fn gate_backward(&self, x: &Self::Tensor, dy: &Self::Tensor) -> Self::Tensor;

    /// The sum of all squared values in some tensors.
    fn square_sum(&self, all: &[&Self::Tensor]) -> f32;

    /// Updates a parameter and its two moments.
    fn adam(
        &self,
        value: &mut Self::Tensor,
        moments: &mut [Self::Tensor; 2],
        gradient: &Self::Tensor,
        step: AdamStep,
    );
}

impl<B: Backend> Graph<'_, B> {
    /// `x + y`.
    pub fn add(&self, x: Var<B>, y: &Var<B>) -> Var<B> {
        let sum = self.backend.combine(1.0, x.value, 1.0, &y.value);
        self.record(sum, [x.slot, y.slot], |_, dy| vec![Some(dy.clone()), Some(dy)])
    }

    /// `x ⊙ y`.
    pub fn multiply(&self, x: &Var<B>, y: &Var<B>) -> Var<B> {
        let product = self.backend.multiply(x.value.clone(), &y.value);
        let (x, y) = (x.clone(), y.clone());
        self.record(product, [x.slot, y.slot], move |backend, dy| {
            let dx = x.slot.map(|_| backend.multiply(y.value, &dy));
            vec![dx, y.slot.map(|_| backend.multiply(dy, &x.value))]
        })
    }

    /// `x` where it is positive and `slope·x` elsewhere. A slope of 0 is the plain ReLU.
    pub fn leaky_relu(&self, x: Var<B>, slope: f32) -> Var<B> {
        let y = self.backend.leak(x.value, None, slope);
        self.record(y.clone(), [x.slot], move |backend, dy| {
            vec![Some(backend.leak(dy, Some(&y), slope))]
        })
    }

    /// A gated linear unit: the left half of each row times the sigmoid of its right half.
    pub fn gate(&self, x: Var<B>) -> Var<B> {
        self.record(self.backend.gate(&x.value), [x.slot], move |backend, dy| {
            vec![Some(backend.gate_backward(&x.value, &dy))]
        })
    }

    /// In training, zeroes each value with the probability `rate` and scales up the others.
    pub fn dropout(&self, x: Var<B>, rate: f32) -> Var<B> {
        let rows = x.value.rows();
        self.drop_out(x, rate, rows)
    }

    /// As [`Self::dropout`], but a column is kept or zeroed as a whole.
    pub fn column_dropout(&self, x: Var<B>, rate: f32) -> Var<B> {
        self.drop_out(x, rate, 1)
    }

    /// Draws so many `rows` of a mask: one for each row of `x`, or one for all.
    fn drop_out(&self, x: Var<B>, rate: f32, rows: usize) -> Var<B> {
        let Some(mut noise) = self.noise().filter(|_| rate > 0.0) else { return x };
        let (cutoff, kept) = ((rate * 2f32.powi(32)) as u32, 1.0 / (1.0 - rate));
        let draw = || f32::from(noise.random::<u32>() >= cutoff) * kept;
        let mask = Array2::from_shape_simple_fn((rows, x.value.columns()), draw);
        self.multiply(&x, &self.constant(mask.broadcast(x.value.shape()).expect("as wide as x")))
    }

    /// The same values in rows of `columns`.
    pub fn reshape(&self, x: Var<B>, columns: usize) -> Var<B> {
        let before = x.value.columns();
        self.record(x.value.reshaped(columns), [x.slot], move |_, dy| {
            vec![Some(dy.reshaped(before))]
        })
    }
}
