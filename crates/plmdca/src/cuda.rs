//! The weights and the objective on an NVIDIA GPU.

use std::iter::zip;

use coevo_cuda::{Device, Matrix, Potts, PottsData, PottsPenalties};
use ndarray::{Array1, Array2};

use crate::engine::{Engine, Evaluation, Setup};
use crate::lbfgs::Shares;
use crate::modes::RANK;
use crate::objective::{GROUP_SMOOTHING, Objective, Terms};
use crate::preconditioner::Thin;
use crate::{Alignment, Alphabet, Error, Plm, Result, Weighting};

/// Whether the device has the memory for a fit.
pub fn has_room(device: &Device, rows: usize, sites: usize, states: usize) -> bool {
    device.free_memory().is_ok_and(|free| Potts::bytes(rows, sites, states) <= free)
}

/// The most bytes of main memory that a fit on a device allocates: the model, thin matrices and cells.
pub fn memory_needed(rows: usize, sites: usize, states: usize) -> u64 {
    let side = sites * states;
    (4 * (side * side / 2 + 24 * RANK * side) + rows * (sites + 32)) as u64
}

/// The weight of each row.
pub fn weights(device: &Device, weighting: &Weighting, alignment: &Alignment) -> Result<Vec<f64>> {
    let counts = match weighting.radius(alignment)? {
        Some(radius) => device.count_near_rows(&upload(device, alignment, |code| code), radius)?,
        None => vec![1; alignment.rows()],
    };
    Ok(weighting.weigh(&counts))
}

fn upload(device: &Device, alignment: &Alignment, cell: impl Fn(u8) -> u8) -> Matrix<u8> {
    let (cells, _) = alignment.codes().mapv(cell).into_raw_vec_and_offset();
    Matrix::new(device.upload(&cells), alignment.rows(), alignment.columns())
}

/// Checks that a device fits a small alignment as the CPU does, which takes milliseconds.
pub fn check_device(device: &Device) -> Result<()> {
    let code =
        |(row, at): (usize, usize)| ((row / 3 * at * at + row * usize::from(at < 2)) % 21) as u8;
    let codes = Array2::from_shape_fn((40, 7), code);
    let alignment = Alignment::new(Alphabet::protein(), codes.view())?;
    let plm = Plm::new().weighting(Weighting::Matches(5)).group_penalty(0.1).max_iterations(3);
    let (expected, found) = (plm.fit(&alignment)?, plm.device(device.clone()).fit(&alignment)?);
    let errors = &found.model.couplings() - &expected.model.couplings();
    let is_close = errors.pow2().sum() <= 1e-3 * expected.model.couplings().pow2().sum();
    if found.on_device && found.weights == expected.weights && is_close {
        Ok(())
    } else {
        Err(Error::Numerical("the GPU does not fit a small alignment as the CPU does".into()))
    }
}

/// A fit's data and vectors, on a device.
pub struct CudaEngine<'a> {
    objective: &'a Objective,
    potts: Potts,
}

impl<'a> CudaEngine<'a> {
    pub fn new(device: &Device, setup: Setup<'a>) -> Self {
        let Setup { alignment, weights, objective, modes, start } = setup;
        let state = |code| objective.gaps.state(code).map_or(u8::MAX, |state| state as u8);
        let data = PottsData {
            states: objective.shape().1,
            cells: upload(device, alignment, state),
            weights: &weights.iter().map(|&weight| weight as f32).collect::<Vec<_>>(),
            means: &objective.means.to_vec(),
            scales: &objective.scales.to_vec(),
            modes: &modes.vectors.flatten().to_vec(),
        };
        let mut potts = Potts::new(device, data);
        start.inspect(|model| potts.set_couplings(&model.couplings().flatten().to_vec()));
        Self { objective, potts }
    }
}

impl Engine for CudaEngine<'_> {
    fn evaluate(&mut self, centred: &Array1<f32>) -> Result<Evaluation> {
        let Objective { penalties, field_gauge, .. } = *self.objective;
        let states = self.objective.shape().1;
        let mut fields = (centred - Array1::from(self.potts.mean_logits()?)).to_vec();
        fields.chunks_mut(states).for_each(|site| field_gauge.fix(site));
        let sums = self.potts.loss(&fields)?;

        let mut slopes: Vec<_> = fields.iter().map(|h| 2.0 * penalties.fields as f32 * h).collect();
        slopes.chunks_mut(states).for_each(|site| field_gauge.pull_back(site));
        zip(&mut slopes, sums.residuals).for_each(|(slope, residual)| *slope += residual);
        let (squares, group) = (penalties.couplings as f32, penalties.group as f32);
        let penalties = PottsPenalties { squares, group, smoothing: GROUP_SMOOTHING };
        let gradient = self.potts.gradient(&slopes, penalties)?;

        let modes = Array2::from_shape_vec((fields.len(), RANK), gradient.modes);
        Ok(Evaluation {
            terms: Terms {
                loss: sums.loss,
                fields: fields.iter().map(|&field| f64::from(field).powi(2)).sum(),
                couplings: gradient.squares,
                group: gradient.norms,
            },
            fields: fields.into(),
            curvatures: Array1::from(sums.sizes) / 2.0,
            gradient: Thin { fields: slopes.into(), modes: modes.expect("a row for each field") },
            products: gradient.products,
        })
    }

    fn advance(&mut self, Shares { new, old, step }: Shares, modes: &Array2<f32>) -> Result<()> {
        self.potts.advance(&modes.flatten().to_vec(), [new, old, step]);
        Ok(())
    }

    fn shift(&mut self, multiple: f64) -> Result<()> {
        self.potts.shift(multiple);
        Ok(())
    }

    fn sharpen(&mut self) {
        self.potts.exact = true;
    }

    fn into_couplings(self: Box<Self>) -> Result<Vec<f32>> {
        Ok(self.potts.couplings()?)
    }
}
