//! Shows what a run would ask of the driver, and what the driver's compiler makes of it.

use std::collections::HashSet;

use super::{Session, sources, views};
use crate::data::error::Result;
use crate::data::tensor::Tensor;
use crate::run::estimate::{Counter, Estimate};
use crate::run::exec::Compiled;
use crate::run::runner::{InputKind, Runner};

impl Session {
    /// What [`Session::run`] would ask of the driver for tensors of these shapes, without running anything. Only a
    /// model that has [`Model::cpu_nodes`](crate::Model::cpu_nodes) runs, as far as the last.
    ///
    /// # Errors
    /// If the tensors do not fit the model.
    pub fn estimate(&mut self, inputs: &[Tensor]) -> Result<Estimate> {
        let mut counter = Counter::default();
        let output_shapes = self.for_each_graph(inputs, |runner| runner.count(&mut counter))?;
        Ok(Estimate { output_shapes, ..counter.estimate })
    }

    /// Builds every program that a run on these inputs would start with, without the cache, and draws a little with
    /// each. No result is looked at, so this works even on a driver that draws nothing. Under
    /// [`Optimize::Throughput`](crate::Optimize::Throughput) it also builds the candidates that tuning would try.
    ///
    /// # Errors
    /// If the tensors do not fit the model, the session is on the `cpu` engine, or the driver fails. A shader that
    /// the driver refuses is no error, but is marked.
    #[doc(hidden)]
    pub fn compile(&mut self, inputs: &[Tensor]) -> Result<Vec<Compiled>> {
        let (mut seen, mut all, mut counter) = (HashSet::new(), Vec::new(), Counter::default());
        self.for_each_graph(inputs, |runner| {
            all.extend(runner.compile(&mut seen)?);
            runner.count(&mut counter)
        })?;
        all.iter_mut().for_each(|program| program.run = counter.programs.remove(&program.id).unwrap_or_default());
        Ok(all)
    }

    /// Lets `visit` see the runner with each graph that a run is made of, and returns the shapes of the outputs.
    fn for_each_graph(
        &mut self,
        inputs: &[Tensor],
        mut visit: impl FnMut(&mut Runner) -> Result<()>,
    ) -> Result<Vec<Vec<usize>>> {
        let (inputs, mut cpu) = (views(inputs), Runner::on_cpu(&self.options));
        let built = self.build(self.describe(&inputs)?, &sources(&inputs), &mut |runner, sources| {
            visit(runner)?;
            if runner.gl().is_none_or(|gl| gl.ensure_sound().is_ok()) {
                return runner.run(sources, &mut None);
            }
            log::info!("this driver draws nothing, so the CPU finds the sizes that depend on the data");
            cpu.load(runner.graph.clone(), InputKind::Floats);
            cpu.run(sources, &mut None)
        })?;
        let shapes = built.outputs.iter().map(|output| output.shape.clone()).collect();
        visit(&mut self.runner).map(|()| shapes)
    }
}
