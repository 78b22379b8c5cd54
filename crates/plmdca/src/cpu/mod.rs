//! The objective on the processor: tiled, vectorised and threaded.

mod batch;
mod buffer;
mod history;
mod layout;
mod line;
mod softmax;
mod sparse;
#[cfg(test)]
mod tests;
mod tile;
mod variables;

use std::sync::{Mutex, PoisonError};

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, Array3};
use rayon::prelude::*;

use self::batch::{BATCH, Batch, Encoding};
use self::buffer::Buffer;
use self::history::History;
use self::layout::Layout;
use self::line::{LANES, Line};
use self::tile::{Scratch, Tile};
use self::variables::Variables;
use crate::lbfgs::Problem;
use crate::objective::{Objective, Terms};
use crate::weights::Weighted;
use crate::{Alignment, Model, Result};

/// A fit's data and vectors, in main memory.
pub struct CpuProblem<'a> {
    level: Level,
    variables: Variables<'a>,
    batches: Vec<Batch>,
    point: Buffer<Line>,
    gradient: Buffer<Line>,
    history: History,
    /// Working memory that no thread is using.
    idle: Mutex<Vec<Scratch>>,
    /// The terms of the objective at the last evaluation.
    terms: Terms,
    /// The model's fields at the last evaluation, one line for each tile.
    fields: Vec<Line>,
}

/// How many steps the optimiser remembers. Each costs as much memory as the model itself. With the
/// preconditioner a third saves less than it costs, and in a shallow alignment so does a second.
fn slots(rows: usize, sites: usize) -> usize {
    if rows < 2 * sites { 1 } else { 2 }
}

/// The most bytes that a fit on the current thread pool allocates.
pub fn memory_needed(rows: usize, sites: usize, states: usize) -> u64 {
    let layout = Layout { sites, states };
    let vectors = (2 + slots(rows, sites)) * layout.lines();
    let threads = rayon::current_num_threads();
    let scratch = threads.min(layout.tiles()) * (2 * layout.tiles() * LANES + BATCH);
    // A cell is at worst one term in each of two matrices, a state, and a share of their indices.
    let (kept, while_sorting) = (rows * (11 * sites + 96), threads * rows.min(BATCH) * sites * 24);
    (vectors + scratch) as u64 * size_of::<Line>() as u64 + (kept + while_sorting) as u64
}

impl<'a> CpuProblem<'a> {
    /// Prepares a fit that starts from a model, or else from independent sites.
    pub fn new(
        level: Level,
        objective: &'a Objective,
        alignment: &Alignment,
        weighted: &Weighted,
        start: Option<&Model>,
    ) -> Result<Self> {
        let variables = Variables::new(objective);
        let Variables { layout, ref consensus, .. } = variables;
        let mut point = Buffer::zeroed(layout.lines())?;
        variables.start(start, &mut point);
        Ok(Self {
            level,
            batches: Encoding { layout, gaps: objective.gaps, consensus }
                .batches(alignment, weighted),
            variables,
            point,
            gradient: Buffer::zeroed(layout.lines())?,
            history: History::new(level, layout.lines(), slots(alignment.rows(), layout.sites))?,
            idle: Mutex::default(),
            terms: Terms::default(),
            fields: Vec::new(),
        })
    }

    /// The terms of the objective at the last evaluation.
    pub fn terms(&self) -> Terms {
        self.terms
    }

    /// The fields and the couplings at the last evaluation.
    pub fn into_parameters(self) -> (Array2<f32>, Array3<f32>) {
        drop((self.history, self.gradient, self.batches));
        let layout = self.variables.layout;
        let fields = Array2::from_shape_fn((layout.sites, layout.states), |(site, state)| {
            let (tile, lane) = layout.place(site);
            self.fields[tile].0[lane + state]
        });
        (fields, self.variables.couplings(&self.point))
    }
}

impl Problem for CpuProblem<'_> {
    fn slots(&self) -> usize {
        self.history.slots()
    }

    fn evaluate(&mut self) -> Result<f64> {
        let Self { level, variables, batches, point, .. } = self;
        let (couplings, fields) = variables.layout.split_mut(&mut self.gradient);
        let shared: Vec<_> = couplings.iter_mut().map(|block| Mutex::new((block, false))).collect();
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let tiles = fields.par_iter_mut().with_max_len(1).enumerate().map(|(index, fields)| {
            let spare = idle().pop();
            let mut scratch =
                spare.map_or_else(|| Scratch::new(variables.layout.tiles(), batches), Ok)?;
            let tile = Tile { variables, batches, point, index };
            let result =
                dispatch!(*level, simd => tile::evaluate(simd, &tile, &mut scratch, &shared, fields));
            idle().push(scratch);
            Ok(result)
        });
        let terms: Vec<Terms>;
        (terms, self.fields) = tiles.collect::<Result<_>>()?;
        self.terms = terms.into_iter().fold(Terms::default(), Terms::plus);
        Ok(self.terms.total(variables.objective.penalties))
    }

    fn products(&mut self, count: usize) -> Result<Vec<f64>> {
        Ok(self.history.products(&self.gradient, count))
    }

    fn advance(&mut self, combination: &[f64], slot: usize) -> Result<()> {
        self.history.advance(&mut self.point, &self.gradient, combination, slot);
        Ok(())
    }

    fn shift(&mut self, slot: usize, multiple: f64) -> Result<()> {
        self.history.shift(&mut self.point, slot, multiple as f32);
        Ok(())
    }
}
