//! The tape that chains the operations' backward passes.

use std::cell::{RefCell, RefMut};

use ndarray::{Array2, ArrayView2, array};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::{Backend, Gradients, Parameter, Parameters, Tensor};

/// A value in a forward pass.
pub struct Var<B: Backend> {
    pub(crate) value: B::Tensor,
    /// Where its gradient is summed, if it depends on a parameter that is being trained.
    pub(crate) slot: Option<usize>,
}

impl<B: Backend> Var<B> {
    /// A value that takes no gradient.
    pub fn constant(value: B::Tensor) -> Self {
        Self { value, slot: None }
    }

    /// The value itself.
    pub fn value(&self) -> &B::Tensor {
        &self.value
    }

    /// The value itself, which a kernel may then overwrite.
    pub fn into_value(self) -> B::Tensor {
        self.value
    }
}

impl<B: Backend> Clone for Var<B> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), slot: self.slot }
    }
}

/// Takes the gradient of an operation's output, and gives those of its inputs in order.
type Backward<B, T> = Box<dyn FnOnce(&B, T) -> Vec<Option<T>>>;

struct Step<B: Backend> {
    inputs: Vec<Option<usize>>,
    backward: Backward<B, B::Tensor>,
}

/// One forward pass. Its operations are listed in [`crate::ops`].
///
/// In prediction nothing is recorded, so each value is freed when its last [`Var`] is dropped.
pub struct Graph<'a, B: Backend> {
    pub(crate) backend: &'a B,
    parameters: &'a Parameters<B>,
    /// Step `s` has the slot `parameters.len() + s`.
    steps: RefCell<Vec<Step<B>>>,
    /// Present in training only.
    noise: Option<RefCell<Xoshiro256PlusPlus>>,
}

impl<'a, B: Backend> Graph<'a, B> {
    /// A pass with no gradients, dropout or sampling.
    pub fn prediction(backend: &'a B, parameters: &'a Parameters<B>) -> Self {
        Self { backend, parameters, steps: RefCell::default(), noise: None }
    }

    /// A recorded pass, whose dropout and sampling follow from `seed`.
    pub fn training(backend: &'a B, parameters: &'a Parameters<B>, seed: u64) -> Self {
        let noise = RefCell::new(Xoshiro256PlusPlus::seed_from_u64(seed));
        Self { noise: Some(noise), ..Self::prediction(backend, parameters) }
    }

    /// A pass over the same parameters that takes no gradients, for a part that is not being trained.
    #[must_use]
    pub fn frozen(&self) -> Self {
        Self::prediction(self.backend, self.parameters)
    }

    /// The device.
    pub fn backend(&self) -> &'a B {
        self.backend
    }

    /// The source of random choices in training; `None` in prediction.
    pub fn noise(&self) -> Option<RefMut<'_, Xoshiro256PlusPlus>> {
        self.noise.as_ref().map(RefCell::borrow_mut)
    }

    /// The current value of a parameter.
    pub fn parameter(&self, parameter: Parameter) -> Var<B> {
        let slot = self.noise.is_some().then_some(parameter.0);
        Var { value: self.parameters.values[parameter.0].clone(), slot }
    }

    /// Copies an input to the device.
    pub fn constant(&self, values: ArrayView2<f32>) -> Var<B> {
        Var::constant(self.backend.upload(values))
    }

    /// Copies a value from the device.
    pub fn read(&self, var: &Var<B>) -> Array2<f32> {
        self.backend.download(&var.value)
    }

    /// Notes that `value` was computed from the variables with the slots `inputs`.
    pub(crate) fn record(
        &self,
        value: B::Tensor,
        inputs: impl Into<Vec<Option<usize>>>,
        backward: impl FnOnce(&B, B::Tensor) -> Vec<Option<B::Tensor>> + 'static,
    ) -> Var<B> {
        let inputs = inputs.into();
        if inputs.iter().all(Option::is_none) {
            return Var::constant(value);
        }
        let mut steps = self.steps.borrow_mut();
        let slot = self.parameters.values.len() + steps.len();
        steps.push(Step { inputs, backward: Box::new(backward) });
        Var { value, slot: Some(slot) }
    }

    /// The gradient of a 1×1 `loss` with respect to every parameter.
    pub fn backward(self, loss: &Var<B>) -> Gradients<B> {
        assert_eq!(loss.value.shape(), (1, 1), "a loss is a single number");
        let steps = self.steps.into_inner();
        let mut gradients = Gradients::none(self.parameters.values.len() + steps.len());
        if let Some(slot) = loss.slot {
            gradients.add_to(self.backend, slot, self.backend.upload(array![[1.0]].view()));
        }
        for step in steps.into_iter().rev() {
            let Some(dy) = gradients.0.pop().flatten() else { continue };
            for pair in step.inputs.into_iter().zip((step.backward)(self.backend, dy)) {
                if let (Some(slot), Some(gradient)) = pair {
                    gradients.add_to(self.backend, slot, gradient);
                }
            }
        }
        gradients
    }
}
