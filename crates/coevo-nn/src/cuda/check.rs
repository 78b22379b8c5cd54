//! Comparing a GPU with the CPU.

use super::trial::Trial;
use super::{Cuda, CudaError};
use crate::{Cpu, Precision};

/// Items and widths that between them reach every kernel that the shipped networks use.
const SMALL: [(usize, usize); 3] = [(33, 16), (9, 48), (17, 64)];
/// Results whose values are all smaller than this are judged as if one were this large.
const LEAST_SCALE: f32 = 1e-2;

impl Cuda {
    /// Runs every operation on a small problem, here and on the CPU.
    ///
    /// # Errors
    /// If the device fails, or a result differs by more than rounding explains.
    pub fn check(&self) -> Result<(), CudaError> {
        SMALL.into_iter().try_for_each(|(items, width)| self.check_size(items, width))
    }

    /// The same for so many `items`, with about `width` channels in every operation.
    ///
    /// # Errors
    /// As for [`Self::check`].
    pub fn check_size(&self, items: usize, width: usize) -> Result<(), CudaError> {
        let found = Self::guarded(|| Trial::run(self, items, width))?;
        let expected = Trial::run(&Cpu::new(Precision::F32), items, width);
        for (found, expected) in found.iter().zip(&expected) {
            let differs = |how| {
                let name = &found.name;
                Err(CudaError::Disagrees(format!(
                    "{name}, for {items} items of width {width}: {how}"
                )))
            };
            if found.values.dim() != expected.values.dim() {
                return differs(format!("its shape is {:?}", found.values.dim()));
            }
            let scale = expected.values.fold(LEAST_SCALE, |largest, x| largest.max(x.abs()));
            let close = |x: f32, y: f32| (x - y).abs() <= expected.tolerance * scale;
            let mut pairs = found.values.iter().zip(&expected.values).enumerate();
            if let Some((at, (x, y))) = pairs.find(|(_, (x, y))| !close(**x, **y)) {
                return differs(format!("value {at} is {x} rather than {y}"));
            }
        }
        Ok(())
    }
}
