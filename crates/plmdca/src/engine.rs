//! The division of labour between the host and whatever holds the couplings.

use ndarray::{Array1, Array2};

use crate::lbfgs::{Probe, Problem, Shares};
use crate::modes::Modes;
use crate::objective::{Objective, Terms};
use crate::preconditioner::{Preconditioner, Thin};
use crate::{Alignment, Model, Result};

/// What an engine is made from.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub alignment: &'a Alignment,
    pub weights: &'a [f64],
    pub objective: &'a Objective,
    pub modes: &'a Modes,
    /// Without a model, a fit starts from independent sites.
    pub start: Option<&'a Model>,
}

/// Keeps the alignment and the scaled couplings of a [`Problem`]'s vectors, and does all work on them.
///
/// At first its products are *rough*: their factors are rounded to 8 bits or more, which is quicker
/// and blurs the objective by some millionths.
pub trait Engine {
    /// Computes the gradient at the current couplings and these centred fields.
    fn evaluate(&mut self, centred: &Array1<f32>) -> Result<Evaluation>;

    /// Replaces s by this combination of g, g₀ and s plus V Uᵀ + U Vᵀ, where V is `modes`. Then
    /// replaces g₀ by g, and moves the point by the new s.
    fn advance(&mut self, shares: Shares, modes: &Array2<f32>) -> Result<()>;

    /// Moves the point by a multiple of s.
    fn shift(&mut self, multiple: f64) -> Result<()>;

    /// Ends the rough products.
    fn sharpen(&mut self);

    /// The model's couplings, pair by pair as in a [`Model`].
    fn into_couplings(self: Box<Self>) -> Result<Vec<f32>>;
}

/// What an engine reports about a point. Vectors have one value for each indicator.
pub struct Evaluation {
    pub terms: Terms,
    /// The model's fields.
    pub fields: Array1<f32>,
    /// Half the sum of the residuals' sizes, which estimates the loss's curvature along each field.
    pub curvatures: Array1<f32>,
    pub gradient: Thin,
    /// g · g, g · g₀ and g · s, over the couplings.
    pub products: [f64; 3],
}

/// An engine, completed with the fields and the preconditioner.
pub struct Preconditioned<'a> {
    engine: Box<dyn Engine + 'a>,
    is_rough: bool,
    objective: &'a Objective,
    preconditioner: Preconditioner<'a>,
    /// The fields' part of the point, and of s.
    centred: Array1<f32>,
    step: Array1<f32>,
    new: Gradient,
    old: Gradient,
    /// The terms of the objective at the last evaluation.
    pub terms: Terms,
    /// The model's fields there.
    fields: Array1<f32>,
}

/// What the host knows of a gradient.
#[derive(Clone)]
struct Gradient {
    thin: Thin,
    /// The same of M g.
    damped: Thin,
    /// g · g, over the couplings.
    square: f64,
}

impl<'a> Preconditioned<'a> {
    pub fn new(
        engine: Box<dyn Engine + 'a>,
        Setup { objective, modes, start, .. }: Setup<'a>,
    ) -> Self {
        let centred = objective.centred_fields(start);
        let thin = Thin::zeros(centred.len());
        let zero = Gradient { damped: thin.clone(), thin, square: 0.0 };
        Self {
            engine,
            is_rough: true,
            objective,
            preconditioner: Preconditioner::new(objective, modes),
            step: Array1::zeros(centred.len()),
            fields: Array1::zeros(centred.len()),
            centred,
            new: zero.clone(),
            old: zero,
            terms: Terms::default(),
        }
    }

    /// Ends the engine's rough products, and says whether they had not ended before.
    pub fn sharpen(&mut self) -> bool {
        std::mem::take(&mut self.is_rough).then(|| self.engine.sharpen()).is_some()
    }

    /// The model at the last evaluation, with these names for its states.
    pub fn into_model(self, names: &str) -> Result<Model> {
        let (sites, states) = self.objective.shape();
        let fields = self.fields.into_shape_with_order((sites, states));
        let couplings = Array1::from(self.engine.into_couplings()?).into_shape_with_order((
            sites * (sites - 1) / 2,
            states,
            states,
        ));
        Model::new(names, fields.expect("one for each state"), couplings.expect("and each pair"))
    }
}

impl Problem for Preconditioned<'_> {
    fn evaluate(&mut self) -> Result<Probe> {
        let Evaluation { terms, fields, curvatures, gradient: thin, products } =
            self.engine.evaluate(&self.centred)?;
        let ([square, mixed, slope], damping) = (products, self.preconditioner.at(&curvatures));
        let damped;
        (damped, self.old.damped) =
            rayon::join(|| damping.step(&thin), || damping.step(&self.old.thin));
        (self.terms, self.fields, self.new) = (terms, fields, Gradient { thin, damped, square });

        let Self { new, old, step, .. } = self;
        Ok(Probe {
            value: terms.total(self.objective.penalties),
            slope: slope + f64::from(new.thin.fields.dot(step)),
            new: new.square + new.damped.dot(&new.thin),
            mixed: mixed + old.damped.dot(&new.thin),
            old: old.square + old.damped.dot(&old.thin),
        })
    }

    fn advance(&mut self, shares: Shares) -> Result<()> {
        let (new, old) = (&self.new.damped, &self.old.damped);
        let [a, b, c] = [shares.new, shares.old, shares.step].map(|share| share as f32);
        self.engine.advance(shares, &(a * &new.modes + b * &old.modes))?;
        self.step = a * &new.fields + b * &old.fields + c * &self.step;
        self.centred += &self.step;
        std::mem::swap(&mut self.old, &mut self.new);
        Ok(())
    }

    fn shift(&mut self, multiple: f64) -> Result<()> {
        self.centred.scaled_add(multiple as f32, &self.step);
        self.engine.shift(multiple)
    }
}
