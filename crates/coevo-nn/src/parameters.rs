//! A network's trainable matrices: their shapes, values and gradients.

use ndarray::Array2;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::{Backend, Checkpoint, CheckpointError};

/// Stands for one matrix of a [`Layout`].
#[derive(Clone, Copy, Debug)]
pub struct Parameter(pub(crate) usize);

/// How a parameter starts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Init {
    /// Every entry has this value.
    Constant(f32),
    /// Uniform, so that a product with it scales the spread of its input by this gain.
    Random(f32),
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub name: String,
    pub shape: (usize, usize),
    pub init: Init,
}

/// The names and shapes of a network's parameters.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub(crate) entries: Vec<Entry>,
}

impl Layout {
    /// Adds a parameter.
    ///
    /// # Panics
    /// If the name is taken.
    pub fn add(&mut self, name: String, shape: (usize, usize), init: Init) -> Parameter {
        assert!(self.entries.iter().all(|entry| entry.name != name), "two parameters are {name}");
        self.entries.push(Entry { name, shape, init });
        Parameter(self.entries.len() - 1)
    }

    /// The number of trainable values.
    pub fn size(&self) -> usize {
        self.entries.iter().map(|entry| entry.shape.0 * entry.shape.1).sum()
    }

    /// Every parameter with its name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Parameter)> {
        self.entries.iter().enumerate().map(|(at, entry)| (entry.name.as_str(), Parameter(at)))
    }
}

/// The values of a network's parameters, on a device.
pub struct Parameters<B: Backend> {
    pub(crate) layout: Layout,
    pub(crate) values: Vec<B::Tensor>,
}

impl<B: Backend> Clone for Parameters<B> {
    fn clone(&self) -> Self {
        Self { layout: self.layout.clone(), values: self.values.clone() }
    }
}

impl<B: Backend> Parameters<B> {
    /// Starting values, which follow from `seed`.
    pub fn random(backend: &B, layout: &Layout, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let values = layout.entries.iter().map(|entry| {
            let values = Array2::from_shape_simple_fn(entry.shape, || match entry.init {
                Init::Constant(value) => value,
                Init::Random(gain) => {
                    gain * (3.0 / entry.shape.0 as f32).sqrt() * rng.random_range(-1.0..1.0)
                }
            });
            backend.upload(values.view())
        });
        Self { layout: layout.clone(), values: values.collect() }
    }

    /// The values that [`Self::save`] stored.
    ///
    /// # Errors
    /// If a parameter is missing or has another shape.
    pub fn load(backend: &B, layout: &Layout, from: &Checkpoint) -> Result<Self, CheckpointError> {
        let values = layout.entries.iter().map(|entry| {
            from.matrix(&entry.name, entry.shape).map(|values| backend.upload(values))
        });
        Ok(Self { layout: layout.clone(), values: values.collect::<Result<_, _>>()? })
    }

    /// Stores every value under its name.
    pub fn save(&self, backend: &B, to: &mut Checkpoint) {
        for (entry, value) in self.layout.entries.iter().zip(&self.values) {
            to.matrices.insert(entry.name.clone(), backend.download(value));
        }
    }

    /// The names and shapes.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }
}

/// The gradient of a loss with respect to each parameter that it depends on.
pub struct Gradients<B: Backend>(pub(crate) Vec<Option<B::Tensor>>);

impl<B: Backend> Gradients<B> {
    pub(crate) fn none(slots: usize) -> Self {
        Self(vec![None; slots])
    }

    pub(crate) fn add_to(&mut self, backend: &B, slot: usize, mut gradient: B::Tensor) {
        if let Some(earlier) = self.0[slot].take() {
            gradient = backend.combine(1.0, gradient, 1.0, &earlier);
        }
        self.0[slot] = Some(gradient);
    }

    /// The gradient of one parameter.
    pub fn of(&self, parameter: Parameter) -> Option<&B::Tensor> {
        self.0[parameter.0].as_ref()
    }

    /// The gradients of the sum of two losses.
    #[must_use]
    pub fn sum(mut self, backend: &B, other: Self) -> Self {
        for (slot, gradient) in other.0.into_iter().enumerate() {
            if let Some(gradient) = gradient {
                self.add_to(backend, slot, gradient);
            }
        }
        self
    }

    /// The Euclidean norm over all parameters.
    pub fn norm(&self, backend: &B) -> f32 {
        backend.square_sum(&Vec::from_iter(self.0.iter().flatten())).sqrt()
    }
}
