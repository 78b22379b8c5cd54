//! The pseudo-likelihood of a Potts model, its gradient, and an optimiser's steps.
//!
//! Logits are the rows' one-hot indicators times the couplings, and the gradient is the transposed
//! product. Tensor cores do those dense products sooner than a GPU can follow sparse ones.

use std::iter::zip;

use super::sums::column_grid;
use crate::launch::{BLOCK, Grid};
use crate::{Buffer, Device, Error, Matrix, Product};

const PTX: &str = include_str!("../../ptx/potts.ptx");
const TILE: usize = 32;
/// The sites in a block of `potts_residuals`.
const SITES: usize = 64;
const EXACT: Product = Product { exact: true, ..Product::REPLACE };
const EXACT_ADD: Product = Product { exact: true, ..Product::ADD };

/// What a fit knows beforehand. An *indicator* is a state of a site, and they go site by site.
pub struct PottsData<'a> {
    /// The states of a site, at most 64.
    pub states: usize,
    /// Rows × sites. A cell that is no state is neither predicted nor seen.
    pub cells: Matrix<u8>,
    /// One for each row.
    pub weights: &'a [f32],
    /// The mean of each indicator, at which the fields are centred.
    pub means: &'a [f32],
    /// A coupling is its variable times this for both of its indicators.
    pub scales: &'a [f32],
    /// U, a thin matrix with a row for each indicator.
    pub modes: &'a [f32],
}

/// The penalties on the couplings J of each pair: `squares` ‖J‖² + `group` √(‖J‖² + `smoothing`).
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the formula has them")]
pub struct PottsPenalties {
    pub squares: f32,
    pub group: f32,
    pub smoothing: f32,
}

/// Sums over all rows.
pub struct PottsLoss {
    /// The weighted negative log pseudo-likelihood.
    pub loss: f64,
    /// For each indicator, the loss's slope along its logit.
    pub residuals: Vec<f32>,
    /// The same, of each row's term's size.
    pub sizes: Vec<f32>,
}

/// What the host needs to know of a gradient G.
pub struct PottsGradient {
    /// G U, with G as a symmetric matrix.
    pub modes: Vec<f32>,
    /// Its inner products with itself, with the gradient before the last step, and with that step.
    pub products: [f64; 3],
    /// Σ ‖J‖².
    pub squares: f64,
    /// Σ √(‖J‖² + smoothing), if it is penalised.
    pub norms: f64,
}

/// A fit's data and vectors, on the device. An evaluation is [`Self::mean_logits`], [`Self::loss`] and
/// [`Self::gradient`], in that order. Methods that return a `Result` fail if the device has.
pub struct Potts {
    /// Whether the large products keep 24 significant bits, rather than the 11 of tensor cores.
    pub exact: bool,
    device: Device,
    states: usize,
    cells: Matrix<u8>,
    weights: Buffer<f32>,
    means: Matrix,
    scales: Matrix,
    modes: Matrix,
    point: Matrix,
    /// The last step and the gradient where it began, as pairs of bf16.
    past: Buffer<u32>,
    /// The couplings, until the gradient takes their place.
    square: Matrix,
    /// The sums of residuals, until the thin part of a step takes their place.
    sums: Matrix,
}

/// The most rows that are evaluated together.
fn batch(side: usize) -> usize {
    ((1 << 28) / side).clamp(1, 1 << 14)
}

/// Uploads a matrix of so many rows, with zeros after them up to a whole tile.
fn padded(device: &Device, values: &[f32], rows: usize) -> Matrix {
    let (side, columns) = (rows.next_multiple_of(TILE), values.len() / rows);
    let mut values = values.to_vec();
    values.resize(side * columns, 0.0);
    Matrix::new(device.upload(&values), side, columns)
}

impl Potts {
    /// The most bytes that a fit allocates on the device.
    pub fn bytes(rows: usize, sites: usize, states: usize) -> usize {
        let side = (sites * states).next_multiple_of(TILE);
        // Four squares stay. Besides them there is a batch, or the couplings on their way in or out.
        let passing = (rows.min(batch(side)) * (2 * side + sites)).max(side * side / 2);
        4 * (4 * side * side + passing) + rows * (2 * sites + 32) + (64 << 20)
    }

    /// A fit whose couplings are zero, and whose products are not [`Self::exact`].
    ///
    /// # Panics
    /// If the shapes do not fit.
    pub fn new(device: &Device, data: PottsData) -> Self {
        let PottsData { states, cells, weights, means, scales, modes } = data;
        let indicators = cells.columns * states;
        assert_eq!(
            (weights.len(), means.len(), scales.len()),
            (cells.rows, indicators, indicators)
        );
        assert!(states <= 64 && modes.len().is_multiple_of(indicators));
        let side = indicators.next_multiple_of(TILE);
        let [means, scales, modes] = [means, scales, modes].map(|x| padded(device, x, indicators));
        Self {
            exact: false,
            device: device.clone(),
            states,
            cells,
            weights: device.upload(weights),
            means,
            scales,
            modes,
            point: Matrix::new(device.zeros(side * side), side, side),
            past: device.zeros(side * side),
            square: device.matrix(side, side),
            sums: device.matrix(side, side),
        }
    }

    /// Sites, states, and the side of a square.
    fn shape(&self) -> (usize, usize, usize) {
        (self.cells.columns, self.states, self.point.rows)
    }

    /// A block for each tile of a square.
    fn tiles(&self) -> Grid {
        Grid::new([self.point.rows / TILE, self.point.rows / TILE, 1], BLOCK)
    }

    /// The number of couplings.
    fn len(&self) -> usize {
        let (sites, states, _) = self.shape();
        sites * (sites - 1) / 2 * states * states
    }

    fn exchange(&self, couplings: &Buffer<f32>, inwards: bool) {
        let (Self { device, point, scales, .. }, (sites, states, side)) = (self, self.shape());
        assert_eq!(couplings.len(), self.len());
        let grid =
            Grid::new([sites, sites, 1], (states * states).next_multiple_of(TILE).min(BLOCK));
        launch!(device, "potts_exchange", grid; point, couplings, scales, states, side, inwards);
    }

    /// Moves the point to these couplings: states × states for each site and each later one.
    pub fn set_couplings(&mut self, couplings: &[f32]) {
        self.exchange(&self.device.upload(couplings), true);
    }

    /// The couplings at the point, in the same order.
    pub fn couplings(&self) -> Result<Vec<f32>, Error> {
        let couplings = self.device.empty(self.len());
        self.exchange(&couplings, false);
        self.device.download(&couplings)
    }

    /// The rows of a matrix that are not padding.
    fn unpadded(&self, matrix: &Matrix) -> Result<Vec<f32>, Error> {
        self.device.download(&matrix.band(0..self.cells.columns * self.states))
    }

    /// What the couplings add to each indicator's logit in a row of means.
    pub fn mean_logits(&mut self) -> Result<Vec<f32>, Error> {
        let Self { device, point, scales, square, exact, .. } = &*self;
        launch!(device, "potts_couplings", self.tiles(); square, point, scales, point.rows, exact);
        let logits = device.matrix(point.rows, 1);
        device.product_into(&logits, square, &self.means, EXACT);
        self.unpadded(&logits)
    }

    /// Evaluates every conditional, with a field for each indicator.
    pub fn loss(&mut self, fields: &[f32]) -> Result<PottsLoss, Error> {
        let (Self { device, exact, .. }, (sites, states, side)) = (&*self, self.shape());
        assert_eq!(fields.len(), sites * states);
        let (fields, mut loss, mut sums) = (device.upload(fields), 0.0, vec![0.0; 2 * side]);
        for first in (0..self.cells.rows).step_by(batch(side)) {
            let rows = batch(side).min(self.cells.rows - first);
            let cells = self.cells.band(first..first + rows);
            let weights = self.weights.slice(first..first + rows);
            let [x, logits, losses] = [side, side, sites].map(|width| device.matrix(rows, width));
            let options = Product { exact: *exact, ..Product::REPLACE };

            let grid = Grid::new([rows, side.div_ceil(BLOCK), 1], BLOCK);
            launch!(device, "potts_indicators", grid; x, cells, sites, states, side);
            device.product_into(&logits, &x, &self.square, options);
            let grid = Grid::new([rows, sites.div_ceil(SITES), 1], SITES);
            let grid = Grid { shared: SITES * (states | 1) * size_of::<f32>(), ..grid };
            launch!(device, "potts_residuals", grid;
                logits, losses, fields, cells, weights, sites, states, side, exact);
            device.product_into(&self.sums, x.t(), &logits, Product { add: first > 0, ..options });

            let grid = column_grid(2, rows, side);
            let totals = device.matrix(2 * grid.blocks[1], side);
            launch!(device, "potts_totals", grid; totals, logits, rows, side);
            let totals = device.download(&device.join_shares(totals, 2))?;
            zip(&mut sums, totals).for_each(|(sum, total)| *sum += total);
            loss += self.sum(&losses)?;
        }
        let [residuals, sizes] = [0, side].map(|at| sums[at..][..sites * states].to_vec());
        Ok(PottsLoss { loss, residuals, sizes })
    }

    fn sum(&self, matrix: &Matrix) -> Result<f64, Error> {
        Ok(self.device.download(&self.device.column_sums(matrix))?.into_iter().map(f64::from).sum())
    }

    /// Completes the gradient of the variables, given that of the centred fields.
    pub fn gradient(
        &mut self,
        fields: &[f32],
        penalties: PottsPenalties,
    ) -> Result<PottsGradient, Error> {
        let Self { device, point, past, scales, means, modes, square, sums, .. } = &*self;
        let ((sites, states, side), PottsPenalties { squares, group, smoothing }) =
            (self.shape(), penalties);
        assert_eq!(fields.len(), sites * states);
        let norms: Option<Matrix> = (group > 0.0).then(|| device.matrix(sites, sites));
        if let Some(norms) = &norms {
            let grid = Grid::new([sites, sites.div_ceil(BLOCK), 1], BLOCK);
            launch!(device, "potts_norms", grid; norms, point, scales, sites, states, side, smoothing);
        }
        let (partial, fields) = (device.matrix((side / TILE).pow(2), 4), device.upload(fields));
        launch!(device, "potts_gradient", self.tiles(); square, partial, sums, point, past, scales,
            means, fields, norms.as_ref(), sites, states, side, squares, group);

        let along = device.matrix(side, modes.columns);
        device.product_into(&along, square, modes, EXACT);
        device.product_into(&along, square.t(), modes, EXACT_ADD);
        let totals = device.download(&device.column_sums(&partial))?;
        Ok(PottsGradient {
            modes: self.unpadded(&along)?,
            products: [0, 1, 2].map(|at| totals[at].into()),
            squares: totals[3].into(),
            norms: norms.map_or(Ok(0.0), |norms| self.sum(&norms))?,
        })
    }

    /// Takes a step of V Uᵀ + U Vᵀ, where V is `thin`, plus these shares of the gradient, of the
    /// gradient before the last step, and of that step.
    pub fn advance(&mut self, thin: &[f32], [new, old, step]: [f64; 3]) {
        let Self { device, point, past, modes, square, sums, .. } = &*self;
        let (sites, states, side) = self.shape();
        let thin = padded(device, thin, sites * states);
        device.product_into(sums, &thin, modes.t(), EXACT);
        device.product_into(sums, modes, thin.t(), EXACT_ADD);
        let grid = Grid::new([side, side.div_ceil(BLOCK), 1], BLOCK);
        launch!(device, "potts_advance", grid;
            point, past, square, sums, sites, states, side, new, old, step);
    }

    /// Moves the point by a multiple of the last step.
    pub fn shift(&mut self, multiple: f64) {
        let Self { device, point, past, .. } = &*self;
        let count = point.len();
        launch!(device, "potts_shift", Grid::covering(count); point, past, count, multiple);
    }
}
