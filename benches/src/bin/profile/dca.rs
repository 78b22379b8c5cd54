//! The rows for plmDCA: its stages on a GPU, and a whole fit on either device.

use std::path::Path;

use anyhow::Result;
use coevo::device::Device;
use coevo_benches::kernels::{Sweep, Work};
use coevo_benches::random;
use coevo_cuda::{Matrix, Potts, PottsData, PottsPenalties};
use coevo_nn::Backend;
use plmdca::{Alignment, Alphabet, Plm};
use serde_json::json;

use crate::report::Report;

const STATES: usize = 21;
const MODES: usize = 16;
/// The depth of the random alignment in [`stages`].
const ROWS: usize = 4096;

/// The kernels of one iteration, grouped as the host waits for them, and the reweighting.
pub fn stages<B: Backend>(device: &coevo_cuda::Device, sweep: &mut Sweep<B>) {
    let (sites, side) = (sweep.length, sweep.length * STATES);
    let cell = |value: &f32| (value.to_bits() as usize % STATES) as u8;
    let cells: Vec<_> = random(ROWS, sites).iter().map(cell).collect();
    let cells = Matrix::new(device.upload(&cells), ROWS, sites);
    // A comparison of two cells counts as a product.
    sweep.time("plmDCA reweighting", [ROWS * ROWS * sites, ROWS * sites / 4], || {
        device.count_near_rows(&cells, sites / 5)
    });

    let (small, thin) = (vec![1.0 / STATES as f32; side], vec![1e-3; side * MODES]);
    let (means, scales, modes) = (&small, &small, &thin);
    let data = PottsData { states: STATES, cells, weights: &[1.0; ROWS], means, scales, modes };
    let (mut potts, square) = (Potts::new(device, data), side * side);
    let penalties = PottsPenalties { squares: 1.0, group: 0.0, smoothing: 0.0 };
    // Whichever rows are wanted, each finds its inputs written.
    let _ = (potts.mean_logits(), potts.loss(&small));
    sweep.time("plmDCA couplings", [square, 3 * square / 2], || potts.mean_logits());
    sweep.time("plmDCA loss", [2 * ROWS * square, 2 * square], || potts.loss(&small));
    sweep.time("plmDCA gradient", [MODES * square, 5 * square / 2], || {
        potts.gradient(&small, penalties)
    });
    sweep.time("plmDCA step", [MODES * square, 5 * square / 2], || {
        potts.advance(&thin, [-0.1, 0.0, 0.0]);
    });
}

/// A default fit, reweighting included, to an alignment with one row on each line.
pub fn fit(path: &Path, device: &Device, report: &mut Report) -> Result<()> {
    let text = std::io::read_to_string(coevo::input::open(path)?)?;
    let alignment = Alignment::from_rows(Alphabet::protein(), text.lines())?;
    let plm = Plm::new().device(device.gpu());
    let fit = plm.fit(&alignment)?;
    // The logits and the gradient each add one row of couplings for every cell.
    let (columns, evaluations) = (alignment.columns(), fit.last.evaluations);
    let work =
        Work { products: evaluations * alignment.rows() * columns * columns * STATES, floats: 0 };
    let row = report.time("plmDCA fit", columns, work, &mut || drop(plm.fit(&alignment)));
    row["objective"] = fit.last.objective.into();
    row["evaluations"] = evaluations.into();
    row["on_device"] = fit.on_device.into();
    row["penalties"] = json!([fit.penalties.fields, fit.penalties.couplings]);
    Ok(())
}
