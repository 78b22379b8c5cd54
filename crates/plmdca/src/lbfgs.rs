//! L-BFGS for a convex objective whose vectors it never sees.
//!
//! Every direction is a linear combination of the current gradient and of remembered steps and
//! gradients, so the two-loop recursion can run on their inner products alone. The vectors stay
//! with the [`Problem`], on any device and in any precision, and an iteration passes over them
//! twice.

use std::collections::VecDeque;

use ndarray::{Array1, Array2, s};

use crate::{Error, Result};

/// The first step, as a multiple of the gradient. Correlated columns make a full step overshoot.
const FIRST_STEP: f64 = 0.1;
/// The share of the decrease that the slope promises which a step must deliver.
const SUFFICIENT_DECREASE: f64 = 1e-4;
/// Relative changes of the objective below this are lost in single-precision rounding.
const NOISE: f64 = 1e-6;
/// How often one step may be shortened.
const RETREATS: usize = 12;

/// An objective, scaled so that its curvature is about 1 along every axis, with a current point
/// and slots that each hold a step and the gradient at that step's start.
///
/// Its *basis* is the current gradient, then the step and the gradient of slot 0, of slot 1, and so
/// on through the slots in use.
pub trait Problem {
    /// How many slots there are.
    fn slots(&self) -> usize;

    /// Computes the gradient at the current point, and returns the objective there.
    fn evaluate(&mut self) -> Result<f64>;

    /// The inner products of the current gradient with the first `count` vectors of the basis.
    fn products(&mut self, count: usize) -> Result<Vec<f64>>;

    /// Moves the point by this combination of the basis, and puts that step and the current
    /// gradient in `slot`.
    fn advance(&mut self, combination: &[f64], slot: usize) -> Result<()>;

    /// Moves the point by a multiple of the step in `slot`.
    fn shift(&mut self, slot: usize, multiple: f64) -> Result<()>;
}

/// A step that was taken: `length` times the one in `slot`.
struct Step {
    slot: usize,
    length: f64,
}

/// A minimisation under way. The caller decides when it has gone far enough.
pub struct Lbfgs {
    value: f64,
    /// The inner products of the basis with itself.
    gram: Array2<f64>,
    /// Oldest first.
    steps: VecDeque<Step>,
    evaluations: usize,
}

impl Lbfgs {
    /// Starts at the problem's current point.
    pub fn start(problem: &mut impl Problem) -> Result<Self> {
        let size = 1 + 2 * problem.slots();
        let gram = Array2::zeros((size, size));
        let mut search = Self { value: 0.0, gram, steps: VecDeque::new(), evaluations: 0 };
        search.value = search.evaluate(problem)?;
        if !(search.value + search.gradient_norm()).is_finite() {
            return Err(Error::Numerical("the objective overflows at the start".into()));
        }
        Ok(search)
    }

    /// The objective at the current point.
    pub fn value(&self) -> f64 {
        self.value
    }

    /// The length of the gradient there.
    pub fn gradient_norm(&self) -> f64 {
        self.gram[[0, 0]].sqrt()
    }

    /// How often the objective has been evaluated.
    pub fn evaluations(&self) -> usize {
        self.evaluations
    }

    /// Takes one step. If none lowers the objective, stays and returns `false`, which ends the search.
    pub fn step(&mut self, problem: &mut impl Problem) -> Result<bool> {
        let direction = self.direction();
        let slope = self.gram.row(0).dot(&direction);
        let combination = direction.slice(s![..self.basis()]).to_vec();
        let is_full = self.steps.len() == problem.slots();
        let slot = self.steps.pop_front_if(|_| is_full).map_or(self.steps.len(), |old| old.slot);
        problem.advance(&combination, slot)?;
        self.remember(slot, direction);

        let mut length = 1.0;
        for _ in 0..RETREATS {
            let value = self.evaluate(problem)?;
            let end_slope = self.gram[[0, step_of(slot)]];
            let mut change = value - self.value;
            if change.abs() <= NOISE * self.value.abs() {
                // The slopes are still accurate, and so close to the minimum the line is a parabola.
                change = length * (slope + end_slope) / 2.0;
            }
            if change <= SUFFICIENT_DECREASE * length * slope {
                self.value = value;
                self.steps.back_mut().expect("just remembered").length = length;
                return Ok(true);
            }
            // Where the slope would cross zero, were it linear. `max` also replaces a NaN.
            let shorter = length * f64::max(slope / (slope - end_slope), 0.05).min(0.7);
            problem.shift(slot, shorter - length)?;
            length = shorter;
        }
        problem.shift(slot, -length)?;
        self.value = self.evaluate(problem)?;
        Ok(false)
    }

    /// The number of vectors in the basis.
    fn basis(&self) -> usize {
        1 + 2 * self.steps.len()
    }

    fn evaluate(&mut self, problem: &mut impl Problem) -> Result<f64> {
        let value = problem.evaluate()?;
        self.evaluations += 1;
        for (at, product) in problem.products(self.basis())?.into_iter().enumerate() {
            (self.gram[[0, at]], self.gram[[at, 0]]) = (product, product);
        }
        Ok(value)
    }

    /// Brings the inner products up to date with [`Problem::advance`].
    fn remember(&mut self, slot: usize, step: Array1<f64>) {
        let mut new_basis = Array2::eye(step.len());
        new_basis.row_mut(step_of(slot)).assign(&step);
        new_basis.row_mut(gradient_of(slot)).assign(&self.unit(0));
        self.gram = new_basis.dot(&self.gram).dot(&new_basis.t());
        self.steps.push_back(Step { slot, length: 1.0 });
    }

    fn unit(&self, at: usize) -> Array1<f64> {
        Array1::from_shape_fn(self.gram.nrows(), |other| f64::from(other == at))
    }

    /// The two-loop recursion, on coefficients of the basis.
    fn direction(&self) -> Array1<f64> {
        let dot = |a: &Array1<f64>, b: &Array1<f64>| self.gram.dot(a).dot(b);
        let ends = self.steps.iter().skip(1).map(|next| gradient_of(next.slot)).chain([0]);
        let pairs = self.steps.iter().zip(ends).map(|(step, end)| {
            let s = self.unit(step_of(step.slot)) * step.length;
            let y = self.unit(end) - self.unit(gradient_of(step.slot));
            let curvature = dot(&s, &y);
            (s, y, curvature)
        });
        // Only rounding can make a convex function's curvature negative.
        let pairs: Vec<_> = pairs.filter(|(_, _, curvature)| *curvature > 0.0).collect();

        let mut direction = -self.unit(0);
        let mut shares = Vec::new();
        for (s, y, curvature) in pairs.iter().rev() {
            let share = dot(s, &direction) / curvature;
            direction.scaled_add(-share, y);
            shares.push(share);
        }
        direction *= pairs.last().map_or(FIRST_STEP, |(_, y, curvature)| curvature / dot(y, y));
        for ((s, y, curvature), share) in pairs.iter().zip(shares.iter().rev()) {
            let correction = share - dot(y, &direction) / curvature;
            direction.scaled_add(correction, s);
        }
        direction
    }
}

/// Where a slot's step is in the basis.
fn step_of(slot: usize) -> usize {
    1 + 2 * slot
}

/// Where a slot's gradient is in the basis.
fn gradient_of(slot: usize) -> usize {
    2 + 2 * slot
}

#[cfg(test)]
mod tests {
    use ndarray::ArrayView1;

    use super::*;

    /// Σ cᵢ cosh(xᵢ − i), on plain vectors.
    struct Bowl {
        point: Array1<f64>,
        basis: Array2<f64>,
    }

    impl Problem for Bowl {
        fn slots(&self) -> usize {
            self.basis.nrows() / 2
        }

        fn evaluate(&mut self) -> Result<f64> {
            let mut value = 0.0;
            for (at, x) in self.point.indexed_iter() {
                let (steepness, offset) = (3f64.powi(at as i32), x - at as f64);
                self.basis[[0, at]] = steepness * offset.sinh();
                value += steepness * offset.cosh();
            }
            Ok(value)
        }

        fn products(&mut self, count: usize) -> Result<Vec<f64>> {
            Ok(self.basis.slice(s![..count, ..]).dot(&self.basis.row(0)).to_vec())
        }

        fn advance(&mut self, combination: &[f64], slot: usize) -> Result<()> {
            let used = self.basis.slice(s![..combination.len(), ..]);
            let (step, gradient) =
                (ArrayView1::from(combination).dot(&used), used.row(0).to_owned());
            self.basis.row_mut(step_of(slot)).assign(&step);
            self.basis.row_mut(gradient_of(slot)).assign(&gradient);
            self.shift(slot, 1.0)
        }

        fn shift(&mut self, slot: usize, multiple: f64) -> Result<()> {
            self.point.scaled_add(multiple, &self.basis.row(step_of(slot)));
            Ok(())
        }
    }

    #[test]
    fn finds_the_bottom_of_a_badly_scaled_bowl_after_overshooting() {
        let mut bowl = Bowl { point: Array1::zeros(5), basis: Array2::zeros((7, 5)) };
        let mut search = Lbfgs::start(&mut bowl).unwrap();
        assert!(search.step(&mut bowl).unwrap());
        assert!(search.evaluations() > 2, "the first step should have been shortened");
        while search.gradient_norm() > 1e-7 {
            assert!(search.step(&mut bowl).unwrap() && search.evaluations() < 150);
        }
        assert!(bowl.point.indexed_iter().all(|(at, x)| (x - at as f64).abs() < 1e-6));
    }
}
