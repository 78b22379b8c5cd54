//! Sequences that are longer than the language model can read, in overlapping windows.

use std::ops::Range;

use ndarray::{Array, ArrayViewMut, Axis, Dimension, RemoveAxis, Slice};

use crate::esm::WINDOW;

/// Evenly spaced windows that cover a sequence, each overlapping the next by at least half.
pub fn windows(length: usize) -> impl Iterator<Item = Range<usize>> {
    let slack = length.saturating_sub(WINDOW);
    let steps = slack.div_ceil(WINDOW / 2);
    (0..=steps)
        .map(move |step| slack * step / steps.max(1))
        .map(move |start| start..start + length - slack)
}

/// How much a window's word counts at one of its positions: least at its ends, where the language
/// model lacks context.
fn trust(window: &Range<usize>, position: usize) -> f32 {
    if window.contains(&position) {
        (position - window.start + 1).min(window.end - position) as f32
    } else {
        0.0
    }
}

/// The weighted mean over windows of an array whose first `AXES` axes run over residues.
pub struct Blend<D, const AXES: usize> {
    length: usize,
    sums: Option<Array<f32, D>>,
}

impl<D: Dimension + RemoveAxis, const AXES: usize> Blend<D, AXES> {
    pub fn new(length: usize) -> Self {
        Self { length, sums: None }
    }

    /// Takes in the values of one of the [`windows`].
    pub fn add(&mut self, window: &Range<usize>, mut values: Array<f32, D>) {
        if window.len() == self.length {
            return self.sums = Some(values);
        }
        let mut shape = values.raw_dim();
        (0..AXES).for_each(|axis| shape[axis] = self.length);
        let mut target = self.sums.get_or_insert_with(|| Array::zeros(shape)).view_mut();
        (0..AXES)
            .for_each(|axis| target.slice_axis_inplace(Axis(axis), Slice::from(window.clone())));
        Self::scale(values.view_mut(), |cell| weight(window, cell.map(|at| window.start + at)));
        target += &values;
    }

    /// The means, if any window was added. They are NaN where no window has both residues.
    pub fn finish(self) -> Option<Array<f32, D>> {
        let (mut sums, all): (_, Vec<_>) = (self.sums?, windows(self.length).collect());
        if all.len() > 1 {
            Self::scale(sums.view_mut(), |cell| {
                1.0 / all.iter().map(|window| weight(window, cell)).sum::<f32>()
            });
        }
        Some(sums)
    }

    /// Multiplies the values of each residue or pair by a factor.
    fn scale(mut values: ArrayViewMut<f32, D>, factor: impl Fn([usize; AXES]) -> f32) {
        let (side, width) = (values.len_of(Axis(0)), values.shape()[AXES..].iter().product());
        let cells =
            values.as_slice_mut().expect("the arrays are row-major").chunks_exact_mut(width);
        for (cell, values) in cells.enumerate() {
            let factor = factor(std::array::from_fn(|axis| cell / side.pow(axis as u32) % side));
            values.iter_mut().for_each(|value| *value *= factor);
        }
    }
}

fn weight<const AXES: usize>(window: &Range<usize>, cell: [usize; AXES]) -> f32 {
    cell.into_iter().map(|position| trust(window, position)).product()
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, Ix2};

    use super::*;

    #[test]
    fn windows_cover_every_length_and_overlap_by_half() {
        for length in (1..5000).step_by(7).chain([WINDOW, WINDOW + 1, 40_000]) {
            let all: Vec<_> = windows(length).collect();
            assert_eq!((all[0].start, all[all.len() - 1].end), (0, length));
            assert!(all.iter().all(|window| window.len() == length.min(WINDOW)));
            assert!(
                all.windows(2)
                    .all(|pair| (1..=WINDOW / 2).contains(&(pair[1].start - pair[0].start)))
            );
        }
    }

    #[test]
    fn windows_that_agree_blend_to_that_value_and_uncovered_pairs_are_nan() {
        let (length, value) = (1100, |i: usize, j: usize| (i + 2 * j) as f32);
        let (mut rows, mut pairs) = (Blend::<Ix2, 1>::new(length), Blend::<Ix2, 2>::new(length));
        for window in windows(length) {
            let start = window.start;
            rows.add(&window, Array2::from_shape_fn((WINDOW, 3), |(i, c)| value(start + i, c)));
            pairs.add(
                &window,
                Array2::from_shape_fn((WINDOW, WINDOW), |(i, j)| value(start + i, start + j)),
            );
        }
        assert!(
            rows.finish().unwrap().indexed_iter().all(|((i, c), x)| (x - value(i, c)).abs() < 1e-2)
        );
        for ((i, j), x) in pairs.finish().unwrap().indexed_iter() {
            let covered = i.max(j) < WINDOW || i.min(j) >= length - WINDOW;
            assert!(
                if covered { (x - value(i, j)).abs() < 1e-2 } else { x.is_nan() },
                "({i}, {j}): {x}"
            );
        }
    }
}
