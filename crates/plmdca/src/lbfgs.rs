//! L-BFGS for a convex objective whose vectors it never sees.
//!
//! It remembers one step: with the preconditioner, more save no evaluations. Every direction is then
//! a combination of three vectors, whose shares follow from their inner products alone. The vectors
//! stay with the [`Problem`], on any device and in any precision.

use crate::{Error, Result};

/// The first step, as a multiple of the preconditioned gradient.
const FIRST_STEP: f64 = 0.45;
/// The share of the decrease that the slope promises which a step must deliver.
const SUFFICIENT_DECREASE: f64 = 1e-4;
/// Relative changes of the objective below this are lost in single-precision rounding.
const NOISE: f64 = 1e-6;
/// How often one step may be shortened.
const RETREATS: usize = 12;

/// An objective with a preconditioner M, a current point, the last step s, and the gradient g₀ where
/// that step began. At first s and g₀ are zero.
pub trait Problem {
    /// Computes the gradient g at the current point. M may change with it.
    fn evaluate(&mut self) -> Result<Probe>;

    /// Replaces s by this combination and g₀ by g, and moves the point by the new s.
    fn advance(&mut self, shares: Shares) -> Result<()>;

    /// Moves the point by a multiple of s.
    fn shift(&mut self, multiple: f64) -> Result<()>;
}

/// What is known at a point.
#[derive(Clone, Copy)]
pub struct Probe {
    pub value: f64,
    /// g · s.
    pub slope: f64,
    /// g · M g.
    pub new: f64,
    /// g · M g₀.
    pub mixed: f64,
    /// g₀ · M g₀.
    pub old: f64,
}

/// A direction: so much of M g, of M g₀ and of s.
#[derive(Clone, Copy)]
pub struct Shares {
    pub new: f64,
    pub old: f64,
    pub step: f64,
}

/// A minimisation under way. The caller decides when it has gone far enough.
pub struct Lbfgs {
    here: Probe,
    /// g₀ · s.
    first_slope: f64,
    /// The multiple of s that the point moved by.
    length: f64,
    evaluations: usize,
}

impl Lbfgs {
    /// Starts at the problem's current point.
    pub fn start(problem: &mut impl Problem) -> Result<Self> {
        let here = problem.evaluate()?;
        if !(here.value + here.new).is_finite() {
            return Err(Error::Numerical("the objective overflows at the start".into()));
        }
        Ok(Self { here, first_slope: 0.0, length: 0.0, evaluations: 1 })
    }

    /// Forgets the last step and the last value, for a problem that has changed slightly.
    pub fn restart(&mut self, problem: &mut impl Problem) -> Result<()> {
        self.first_slope = self.evaluate(problem)?.slope;
        Ok(())
    }

    /// The objective at the current point.
    pub fn value(&self) -> f64 {
        self.here.value
    }

    /// The length of the gradient there, as the preconditioner measures it.
    pub fn gradient_norm(&self) -> f64 {
        self.here.new.abs().sqrt()
    }

    /// How often the objective has been evaluated.
    pub fn evaluations(&self) -> usize {
        self.evaluations
    }

    /// Takes one step. If none lowers the objective, stays and returns `false`, which ends the search.
    pub fn step(&mut self, problem: &mut impl Problem) -> Result<bool> {
        let (start, shares) = (self.here, self.direction());
        let slope = shares.new * start.new + shares.old * start.mixed + shares.step * start.slope;
        problem.advance(shares)?;
        (self.first_slope, self.length) = (slope, 1.0);

        for _ in 0..RETREATS {
            let (end, length) = (self.evaluate(problem)?, self.length);
            let mut change = end.value - start.value;
            if change.abs() <= NOISE * start.value.abs() {
                // The slopes are still accurate, and so close to the minimum the line is a parabola.
                change = length * (slope + end.slope) / 2.0;
            }
            if change <= SUFFICIENT_DECREASE * length * slope {
                return Ok(true);
            }
            // Where the slope would cross zero, were it linear. `max` also replaces a NaN.
            self.length *= f64::max(slope / (slope - end.slope), 0.05).min(0.7);
            problem.shift(self.length - length)?;
        }
        problem.shift(-self.length)?;
        self.evaluate(problem)?;
        Ok(false)
    }

    fn evaluate(&mut self, problem: &mut impl Problem) -> Result<Probe> {
        self.here = problem.evaluate()?;
        self.evaluations += 1;
        Ok(self.here)
    }

    /// The two-loop recursion, for the one change of gradient y = g − g₀.
    fn direction(&self) -> Shares {
        let Probe { slope, new, mixed, old, .. } = self.here;
        // These are y · s and y · M y. After a step, only rounding can keep them from being positive.
        let (rise, change) = (slope - self.first_slope, new - 2.0 * mixed + old);
        if rise <= 0.0 || change <= 0.0 {
            return Shares { new: -FIRST_STEP, old: 0.0, step: 0.0 };
        }
        // The lowest point on the line was this share of the way back, with the gradient g − back × y.
        let back = slope / rise;
        let scale = self.length * rise / change;
        let conjugate = scale * (new - mixed - back * change) / rise;
        Shares {
            new: scale * (back - 1.0),
            old: -scale * back,
            step: conjugate - back * self.length,
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;

    use super::*;

    /// Σ cᵢ cosh(xᵢ − i), on plain vectors.
    struct Bowl {
        point: Array1<f64>,
        new: Array1<f64>,
        old: Array1<f64>,
        step: Array1<f64>,
    }

    impl Problem for Bowl {
        fn evaluate(&mut self) -> Result<Probe> {
            let mut value = 0.0;
            for (at, x) in self.point.indexed_iter() {
                let (steepness, offset) = (2f64.powi(at as i32), x - at as f64);
                self.new[at] = steepness * offset.sinh();
                value += steepness * offset.cosh();
            }
            let Self { new, old, step, .. } = &*self;
            let (slope, mixed) = (new.dot(step), new.dot(old));
            Ok(Probe { value, slope, new: new.dot(new), mixed, old: old.dot(old) })
        }

        fn advance(&mut self, shares: Shares) -> Result<()> {
            self.step = shares.new * &self.new + shares.old * &self.old + shares.step * &self.step;
            self.old.assign(&self.new);
            self.shift(1.0)
        }

        fn shift(&mut self, multiple: f64) -> Result<()> {
            self.point.scaled_add(multiple, &self.step);
            Ok(())
        }
    }

    #[test]
    fn finds_the_bottom_of_a_badly_scaled_bowl_after_overshooting() {
        let zeros = || Array1::zeros(5);
        let mut bowl = Bowl { point: zeros(), new: zeros(), old: zeros(), step: zeros() };
        let mut search = Lbfgs::start(&mut bowl).unwrap();
        assert!(search.step(&mut bowl).unwrap());
        assert!(search.evaluations() > 2, "the first step should have been shortened");
        while search.gradient_norm() > 1e-7 {
            assert!(search.step(&mut bowl).unwrap() && search.evaluations() < 150);
        }
        assert!(bowl.point.indexed_iter().all(|(at, x)| (x - at as f64).abs() < 1e-6));
    }
}
