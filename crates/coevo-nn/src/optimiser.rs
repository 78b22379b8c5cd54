//! Adam, and Muon for the matrices of hidden layers.

use crate::ops::{AdamStep, Transposed};
use crate::{Backend, Checkpoint, CheckpointError, Gradients, Init, Parameters, Tensor};

/// Decay rates of the means of the gradient and of its square.
const DECAYS: (f32, f32) = (0.9, 0.99);
/// Muon leaves matrices to Adam when they are narrower than this, as a layer of outputs is.
const NARROWEST: usize = 16;
/// The root mean square of a typical Adam update, which Muon's is scaled to (Liu et al. 2025).
const ADAM_SPREAD: f32 = 0.2;

/// The state of gradient descent on a set of [`Parameters`].
pub struct Optimiser<B: Backend> {
    /// For each parameter, running means of its gradient and of the squared gradient.
    moments: Vec<[B::Tensor; 2]>,
    steps: u32,
    muon: bool,
    weight_decay: f32,
    largest_norm: f32,
}

impl<B: Backend> Optimiser<B> {
    /// Adam (Kingma and Ba 2015).
    pub fn adam(backend: &B, parameters: &Parameters<B>) -> Self {
        let zeros =
            |value: &B::Tensor| [(); 2].map(|()| backend.zeros(value.rows(), value.columns()));
        let moments = parameters.values.iter().map(zeros).collect();
        Self { moments, steps: 0, muon: false, weight_decay: 0.0, largest_norm: f32::INFINITY }
    }

    /// Whether weight matrices step along their orthogonalised momentum instead (Muon; Jordan et
    /// al. 2024).
    #[must_use]
    pub fn muon(self, muon: bool) -> Self {
        Self { muon, ..self }
    }

    /// Shrinks weight matrices by this multiple of the learning rate at each step.
    #[must_use]
    pub fn weight_decay(self, weight_decay: f32) -> Self {
        Self { weight_decay, ..self }
    }

    /// Scales down a gradient whose norm is larger than this.
    #[must_use]
    pub fn clip(self, largest_norm: f32) -> Self {
        Self { largest_norm, ..self }
    }

    /// The steps taken so far.
    pub fn steps(&self) -> u32 {
        self.steps
    }

    /// Moves every parameter that has a gradient.
    pub fn step(
        &mut self,
        backend: &B,
        parameters: &mut Parameters<B>,
        gradients: &Gradients<B>,
        rate: f32,
    ) {
        self.steps += 1;
        let gradient_scale = (self.largest_norm / gradients.norm(backend)).min(1.0);
        let warmed = |decay: f32| 1.0 - decay.powf(self.steps as f32);
        let adam_rate = rate * warmed(DECAYS.1).sqrt() / warmed(DECAYS.0);

        for (at, gradient) in gradients.0.iter().enumerate() {
            let Some(gradient) = gradient else { continue };
            let (value, moments) = (&mut parameters.values[at], &mut self.moments[at]);
            let is_weight = matches!(parameters.layout.entries[at].init, Init::Random(_));
            let keep = if is_weight { 1.0 - rate * self.weight_decay } else { 1.0 };
            let (rows, columns) = value.shape();
            if self.muon && is_weight && rows.min(columns) >= NARROWEST {
                let fresh = (1.0 - DECAYS.0) * gradient_scale;
                moments[0] = backend.combine(DECAYS.0, moments[0].clone(), fresh, gradient);
                let nesterov = backend.combine(DECAYS.0, moments[0].clone(), fresh, gradient);
                let length = rate * ADAM_SPREAD * (rows.max(columns) as f32).sqrt();
                *value = backend.combine(-length, orthogonalise(backend, nesterov), keep, value);
            } else {
                let step = AdamStep { rate: adam_rate, decays: DECAYS, gradient_scale, keep };
                backend.adam(value, moments, gradient, step);
            }
        }
    }

    /// Stores the state beside the parameters' values.
    pub fn save(&self, backend: &B, parameters: &Parameters<B>, to: &mut Checkpoint) {
        for (entry, moments) in parameters.layout.entries.iter().zip(&self.moments) {
            for (order, moment) in moments.iter().enumerate() {
                to.matrices.insert(moment_name(&entry.name, order), backend.download(moment));
            }
        }
    }

    /// Goes on from the state that [`Self::save`] stored after `steps` steps.
    ///
    /// # Errors
    /// If the state is missing or is another network's.
    pub fn resume(
        &mut self,
        backend: &B,
        parameters: &Parameters<B>,
        from: &Checkpoint,
        steps: u32,
    ) -> Result<(), CheckpointError> {
        for (entry, moments) in parameters.layout.entries.iter().zip(&mut self.moments) {
            for (order, moment) in moments.iter_mut().enumerate() {
                *moment =
                    backend.upload(from.matrix(&moment_name(&entry.name, order), entry.shape)?);
            }
        }
        self.steps = steps;
        Ok(())
    }
}

fn moment_name(parameter: &str, order: usize) -> String {
    format!("{parameter}.moment{}", order + 1)
}

/// Brings every singular value near 1, by five quintic Newton–Schulz steps.
fn orthogonalise<B: Backend>(backend: &B, x: B::Tensor) -> B::Tensor {
    let (a, b, c) = (3.4445, -4.7750, 2.0315);
    let tall = x.rows() >= x.columns();
    let scale = 1.0 / (backend.square_sum(&[&x]).sqrt() + 1e-12);
    let mut x = backend.combine(scale, x.clone(), 0.0, &x);
    for _ in 0..5 {
        let gram = backend.product(&x, &x, if tall { Transposed::Left } else { Transposed::Right });
        let square = backend.product(&gram, &gram, Transposed::Neither);
        let mix = backend.combine(c, square, b, &gram);
        let (left, right) = if tall { (&x, &mix) } else { (&mix, &x) };
        x = backend.combine(1.0, backend.product(left, right, Transposed::Neither), a, &x);
    }
    x
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::{Cpu, Layout, Precision, Storage};

    #[test]
    fn adams_first_step_has_the_length_of_the_rate() {
        let cpu = Cpu::new(Precision::F32);
        let mut layout = Layout::default();
        layout.add("x".to_owned(), (1, 2), Init::Constant(1.0));
        let mut parameters = Parameters::random(&cpu, &layout, 0);
        let gradients = Gradients(vec![Some(cpu.upload(array![[30.0, -0.2]].view()))]);
        Optimiser::adam(&cpu, &parameters).step(&cpu, &mut parameters, &gradients, 0.1);
        let error = cpu.download(&parameters.values[0]) - array![[0.9, 1.1]];
        assert!(error.iter().all(|x| x.abs() < 1e-5), "{error}");
    }

    #[test]
    fn orthogonalising_evens_out_singular_values() {
        let cpu = Cpu::new(Precision::F32);
        let tall = array![[9.0, 0.0], [0.0, -0.3], [0.0, 0.0]];
        for x in [tall.view(), tall.t()] {
            let y = cpu.download(&orthogonalise(&cpu, cpu.upload(x)));
            assert!((y[[0, 0]] - 1.0).abs() < 0.35 && (y[[1, 1]] + 1.0).abs() < 0.35, "{y}");
        }
    }
}
