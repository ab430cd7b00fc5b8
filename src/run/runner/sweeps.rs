//! Runs a graph with statistics of the whole picture as several graphs, each tile by tile.

use std::rc::Rc;

use super::{Estimate, Runner};
use crate::data::error::Result;
use crate::data::memory::{Sink, Source};
use crate::graph::{Graph, Sweep, Sweeps};
use crate::run::exec::Watcher;

impl Runner {
    /// The sweeps that stand in for the current graph. A host's textures are connected to one graph only.
    fn sweeps(&self) -> Option<Rc<Sweeps>> {
        self.sweeps.clone().filter(|_| self.connection.is_none())
    }

    pub(super) fn tile_count(&self) -> usize {
        self.sweeps().map_or(self.tiling.count(), |sweeps| sweeps.tiles())
    }

    pub(super) fn run_sweeps(
        &mut self,
        graph: &Graph,
        sources: &[Source],
        sinks: &mut [Sink],
        watcher: &mut Watcher,
    ) -> Result<()> {
        let Some(sweeps) = self.sweeps() else { return self.run_tiles(graph, sources, sinks, watcher) };
        sweeps.run(sources, sinks, |sweep, sources, sinks| {
            self.in_sweep(sweep, |runner| runner.run_tiles(&sweep.graph, sources, sinks, watcher))
        })
    }

    pub fn estimate(&mut self, graph: &Graph) -> Result<Estimate> {
        let Some(sweeps) = self.sweeps() else { return self.estimate_tiles(graph) };
        let mut total = Estimate { tiles: sweeps.tiles(), ..Estimate::of(graph) };
        for sweep in &sweeps.all {
            let one = self.in_sweep(sweep, |runner| runner.estimate_tiles(&sweep.graph))?;
            total.draws += one.draws;
            total.dispatches += one.dispatches;
            total.copies += one.copies;
            total.programs = total.programs.max(one.programs);
            total.gpu_bytes = total.gpu_bytes.max(one.gpu_bytes);
        }
        Ok(total)
    }

    fn in_sweep<T>(&mut self, sweep: &Sweep, work: impl FnOnce(&mut Self) -> T) -> T {
        let whole = std::mem::replace(&mut self.tiling, sweep.tiling);
        self.plans.clear();
        let result = work(self);
        self.plans.clear();
        self.tiling = whole;
        result
    }
}
