//! The objective on the processor: tiled, vectorised and threaded.

mod batch;
mod buffer;
mod layout;
mod line;
mod passes;
mod softmax;
mod sparse;
#[cfg(test)]
mod tests;
mod tile;
mod variables;

use std::sync::{Mutex, PoisonError};

use fearless_simd::{Level, dispatch};
use ndarray::{Array1, Array2};
use rayon::prelude::*;

use self::batch::{BATCH, Batch, Encoding};
use self::buffer::Buffer;
use self::layout::Layout;
use self::line::{LANES, Line};
use self::passes::{Panel, Past, panels};
use self::sparse::SEGMENT;
use self::tile::{Report, Scratch, Tile};
use self::variables::Variables;
use crate::Result;
use crate::engine::{Engine, Evaluation, Setup};
use crate::lbfgs::Shares;
use crate::modes::RANK;
use crate::objective::Terms;
use crate::preconditioner::Thin;

/// A fit's data and vectors, in main memory.
pub struct CpuEngine<'a> {
    level: Level,
    is_rough: bool,
    variables: Variables<'a>,
    modes: Vec<Panel>,
    batches: Vec<Batch>,
    point: Buffer<Line>,
    gradient: Buffer<Line>,
    past: Buffer<Past>,
    /// Working memory that no thread is using.
    idle: Mutex<Vec<Scratch>>,
}

/// The most bytes that a fit on the current thread pool allocates.
pub fn memory_needed(rows: usize, sites: usize, states: usize) -> u64 {
    let layout = Layout { sites, states };
    let vectors = 3 * layout.lines();
    let threads = rayon::current_num_threads();
    let scratch = threads.min(layout.tiles()) * (2 * layout.tiles() * LANES + BATCH + SEGMENT);
    let thin = 24 * RANK * layout.tiles();
    // A cell is at worst one term in each of two matrices, a state, and a share of their indices.
    let (kept, while_sorting) = (rows * (11 * sites + 96), threads * rows.min(BATCH) * sites * 24);
    (vectors + scratch + thin) as u64 * size_of::<Line>() as u64 + (kept + while_sorting) as u64
}

impl<'a> CpuEngine<'a> {
    /// `nearest` has an earlier row that is near each row.
    pub fn new(level: Level, setup: Setup<'a>, nearest: &[Option<usize>]) -> Result<Self> {
        let Setup { alignment, weights, objective, modes, start } = setup;
        let variables = Variables::new(objective);
        let Variables { layout, ref consensus, .. } = variables;
        let mut point = Buffer::zeroed(layout.lines())?;
        start.inspect(|model| variables.start(model, &mut point));
        Ok(Self {
            level,
            is_rough: true,
            modes: panels(layout, &modes.vectors),
            batches: Encoding { layout, gaps: objective.gaps, consensus }
                .batches(alignment, weights, nearest),
            variables,
            point,
            gradient: Buffer::zeroed(layout.lines())?,
            past: Buffer::zeroed(layout.lines())?,
            idle: Mutex::default(),
        })
    }

    /// Computes the couplings' gradient, tile by tile.
    fn evaluate_tiles(&mut self, centred: &Array1<f32>) -> Result<Vec<Report>> {
        let Self { level, is_rough, variables, batches, point, gradient, .. } = self;
        let (layout, point) = (variables.layout, point.as_chunks().0);
        let blocks = gradient.as_chunks_mut().0.iter_mut();
        let shared: Vec<_> = blocks.map(|block| Mutex::new((block, false))).collect();
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let tiles = layout.spread(centred).into_par_iter().with_max_len(1).enumerate();
        let reports = tiles.map(|(index, centred)| {
            let spare = idle().pop();
            let mut scratch =
                spare.map_or_else(|| Scratch::new(layout.tiles(), batches, *is_rough), Ok)?;
            let tile = Tile { variables, batches, point, centred, index };
            let report =
                dispatch!(*level, simd => tile::evaluate(simd, &tile, &mut scratch, &shared));
            idle().push(scratch);
            Ok(report)
        });
        reports.collect()
    }

    /// The gradient times the modes, and its inner products.
    fn measure(&self) -> (Array2<f32>, [f64; 3]) {
        let (layout, modes) = (self.variables.layout, &self.modes);
        let (gradient, past) = (self.gradient.as_chunks().0, self.past.as_chunks().0);
        let parts = (0..layout.tiles()).into_par_iter().with_max_len(1).map(|tile| {
            dispatch!(self.level, simd => passes::measure(simd, layout, tile, gradient, past, modes))
        });
        let (panels, products): (Vec<_>, Vec<_>) = parts.unzip();
        let row = |(tile, lane): (usize, usize)| panels[tile].each_ref().map(|line| line.0[lane]);
        let rows: Vec<_> = layout.lanes().map(row).collect();
        (rows.into(), [0, 1, 2].map(|at| products.iter().map(|part| part[at]).sum()))
    }
}

impl Engine for CpuEngine<'_> {
    fn evaluate(&mut self, centred: &Array1<f32>) -> Result<Evaluation> {
        let reports = self.evaluate_tiles(centred)?;
        let (modes, products) = self.measure();
        let gather = |line: fn(&Report) -> &Line| {
            self.variables.layout.lanes().map(|(tile, lane)| line(&reports[tile]).0[lane]).collect()
        };
        Ok(Evaluation {
            terms: reports.iter().map(|report| report.terms).fold(Terms::default(), Terms::plus),
            fields: gather(|report| &report.fields),
            curvatures: gather(|report| &report.curvatures),
            gradient: Thin { fields: gather(|report| &report.field_gradient), modes },
            products,
        })
    }

    fn advance(&mut self, shares: Shares, modes: &Array2<f32>) -> Result<()> {
        let (level, layout) = (self.level, self.variables.layout);
        let (u, v) = (&self.modes, &panels(layout, modes));
        let blocks = (
            layout.tile_pairs().collect::<Vec<_>>(),
            self.gradient.par_chunks(LANES),
            self.past.par_chunks_mut(LANES),
            self.point.par_chunks_mut(LANES),
        );
        blocks.into_par_iter().for_each(|(tiles, gradient, past, point)| {
            let outer = dispatch!(level, simd => passes::outer(simd, layout, tiles, u, v));
            dispatch!(level, simd => passes::advance(simd, shares, &outer, gradient, past, point));
        });
        Ok(())
    }

    fn shift(&mut self, multiple: f64) -> Result<()> {
        let blocks = self.past.par_chunks(LANES).zip(self.point.par_chunks_mut(LANES));
        blocks.for_each(|(past, point)| {
            dispatch!(self.level, simd => passes::shift(simd, multiple as f32, past, point));
        });
        Ok(())
    }

    fn sharpen(&mut self) {
        (self.is_rough, self.idle) = (false, Mutex::default());
    }

    fn into_couplings(self: Box<Self>) -> Result<Vec<f32>> {
        drop((self.past, self.gradient, self.batches));
        Ok(self.variables.couplings(&self.point))
    }
}
