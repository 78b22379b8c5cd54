//! The common layers, each handed to its kernel or to cuBLAS.

use std::ops::Range;

use coevo_cuda::{Adam, Matrix, Product};
use ndarray::ArrayView2;

use super::{Cuda, Resident};
use crate::ops::{
    AdamStep, Class, Convolution, Dense, Elementwise, Losses, Norm, Normalise, Over, Pairs, Scan,
    Transposed,
};
use crate::{Storage, Tensor};

/// Each part with the rows of the `weight` that it meets.
fn with_bands<'a>(
    parts: &'a [Matrix],
    weight: &'a Matrix,
) -> impl Iterator<Item = (&'a Matrix, Matrix)> {
    assert_eq!(parts.iter().map(|part| part.columns).sum::<usize>(), weight.rows);
    parts.iter().scan(0, |end, part| {
        *end += part.columns;
        Some((part, weight.band(*end - part.columns..*end)))
    })
}

impl Dense for Cuda {
    fn product(&self, a: &Resident, b: &Resident, transposed: Transposed) -> Resident {
        let (a, b) = (self.floats(a), self.floats(b));
        Resident::from(match transposed {
            Transposed::Neither => self.0.product(&a, &b),
            Transposed::Left => self.0.product(a.t(), &b),
            Transposed::Right => self.0.product(&a, b.t()),
        })
    }

    fn linear(
        &self,
        parts: &[&Resident],
        weight: &Resident,
        bias: Option<&Resident>,
        residual: Option<&Resident>,
    ) -> Resident {
        let y = self.0.matrix(parts[0].rows(), weight.columns());
        for (at, (part, band)) in with_bands(&self.all(parts), &self.floats(weight)).enumerate() {
            self.0.product_into(&y, part, &band, Product { add: at > 0, ..Product::REPLACE });
        }
        self.0.add_bias(&y, self.maybe(bias).as_ref(), self.maybe(residual).as_ref());
        y.into()
    }

    fn linear_input_gradient(
        &self,
        weight: &Resident,
        rows: Range<usize>,
        dy: &Resident,
    ) -> Resident {
        self.0.product(&self.floats(dy), self.floats(weight).band(rows).t()).into()
    }

    fn linear_weight_gradients(&self, parts: &[&Resident], dy: &Resident) -> [Resident; 2] {
        let (inputs, dy) = (parts.iter().map(|part| part.columns()).sum(), self.floats(dy));
        let d_weight = self.0.matrix(inputs, dy.columns);
        for (part, band) in with_bands(&self.all(parts), &d_weight) {
            self.0.product_into(&band, part.t(), &dy, Product::REPLACE);
        }
        [d_weight.into(), self.0.column_sums(&dy).into()]
    }
}

impl Elementwise for Cuda {
    fn combine(&self, a: f32, x: Resident, b: f32, y: &Resident) -> Resident {
        self.0.combine(a, self.take(x), b, &self.floats(y)).into()
    }

    fn multiply(&self, x: Resident, y: &Resident) -> Resident {
        self.0.multiply(self.take(x), &self.floats(y)).into()
    }

    fn leak(&self, x: Resident, sign: Option<&Resident>, slope: f32) -> Resident {
        self.0.leak(self.take(x), self.maybe(sign).as_ref(), slope).into()
    }

    fn gate(&self, x: &Resident) -> Resident {
        self.0.gate(&self.floats(x)).into()
    }

    fn gate_backward(&self, x: &Resident, dy: &Resident) -> Resident {
        self.0.gate_backward(&self.floats(x), &self.floats(dy)).into()
    }

    fn square_sum(&self, all: &[&Resident]) -> f32 {
        self.total(&self.0.square_sums(&self.all(all)))
    }

    fn adam(
        &self,
        value: &mut Resident,
        [means, squares]: &mut [Resident; 2],
        gradient: &Resident,
        AdamStep { rate, decays, gradient_scale, keep }: AdamStep,
    ) {
        // The gradient stands in for a moment, so that the kernel has the only hold on each matrix.
        let state = [&mut *value, means, squares]
            .map(|tensor| self.take(std::mem::replace(tensor, gradient.clone())));
        let step = Adam { rate, decays, gradient_scale, keep, epsilon: AdamStep::EPSILON };
        [*value, *means, *squares] =
            self.0.adam(state, &self.floats(gradient), step).map(Into::into);
    }
}

fn settings(norm: Norm, [scale, shift]: &[Matrix; 2]) -> coevo_cuda::Norm<'_> {
    let Norm { over, epsilon, slope } = norm;
    coevo_cuda::Norm { by_row: over == Over::Row, scale, shift, epsilon, slope }
}

impl Normalise for Cuda {
    fn normalise(&self, x: &Resident, scale: &Resident, shift: &Resident, norm: Norm) -> Resident {
        let affine = [self.floats(scale), self.floats(shift)];
        self.0.normalise(&self.floats(x), settings(norm, &affine)).into()
    }

    fn normalise_backward(
        &self,
        x: &Resident,
        scale: &Resident,
        shift: &Resident,
        norm: Norm,
        dy: Resident,
    ) -> [Resident; 3] {
        let (x, affine) = (self.floats(x), [self.floats(scale), self.floats(shift)]);
        self.0.normalise_backward(&x, settings(norm, &affine), &self.take(dy)).map(Into::into)
    }
}

impl Losses for Cuda {
    fn softmax(&self, logits: Resident) -> Resident {
        self.0.softmax(&self.take(logits)).into()
    }

    fn cross_entropy(&self, logits: &Resident, classes: &[Class]) -> (f32, Resident) {
        let classes = classes.iter().map(|class| (class.index.into(), class.weight));
        let [loss, gradient] = self.0.cross_entropy(&self.floats(logits), classes);
        (self.total(&loss), gradient.into())
    }

    fn logistic_loss(
        &self,
        logits: &Resident,
        yes: ArrayView2<f32>,
        no: ArrayView2<f32>,
    ) -> (f32, Resident) {
        let (yes, no) = (self.take(self.upload(yes)), self.take(self.upload(no)));
        let [loss, gradient] = self.0.logistic_loss(&self.floats(logits), &yes, &no);
        (self.total(&loss), gradient.into())
    }
}

impl Convolution for Cuda {
    fn convolve(
        &self,
        x: &Resident,
        weight: &Resident,
        bias: &Resident,
        dilation: usize,
        residual: Option<&Resident>,
    ) -> Resident {
        let [x, weight, bias] = [x, weight, bias].map(|tensor| self.floats(tensor));
        self.0.convolve(&x, &weight, &bias, dilation, self.maybe(residual).as_ref()).into()
    }

    fn convolve_backward(
        &self,
        x: &Resident,
        weight: &Resident,
        dilation: usize,
        dy: &Resident,
    ) -> [Resident; 3] {
        let [x, weight, dy] = [x, weight, dy].map(|tensor| self.floats(tensor));
        self.0.convolve_backward(&x, &weight, dilation, &dy).map(Into::into)
    }
}

impl Pairs for Cuda {
    fn add_outer(&self, x: Resident, first: &Resident, second: &Resident) -> Resident {
        self.0.add_outer(self.take(x), &self.floats(first), &self.floats(second)).into()
    }

    fn margins(&self, x: &Resident) -> [Resident; 2] {
        self.0.margins(&self.floats(x)).map(Into::into)
    }

    fn symmetrise(&self, x: &Resident) -> Resident {
        self.0.symmetrise(&self.floats(x), 0.5, 0.0).into()
    }

    fn triangle(&self, x: &Resident) -> Resident {
        self.0.triangle(&self.floats(x)).into()
    }

    fn triangle_backward(&self, x: &Resident, dy: &Resident) -> Resident {
        self.0.triangle_backward(&self.floats(x), &self.floats(dy)).into()
    }
}

impl Scan for Cuda {
    fn scan(&self, x: &Resident, weight: &Resident, bias: &Resident) -> [Resident; 2] {
        self.0.scan(&self.floats(x), &self.floats(weight), &self.floats(bias)).map(Into::into)
    }

    fn scan_backward(
        &self,
        x: &Resident,
        taps: usize,
        positions: &Resident,
        dy: &Resident,
    ) -> [Resident; 2] {
        let [x, positions, dy] = [x, positions, dy].map(|tensor| self.floats(tensor));
        [self.0.scan_backward(&x, taps, &positions, &dy).into(), self.0.column_sums(&dy).into()]
    }
}
