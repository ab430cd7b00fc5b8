//! Shows what the driver's compiler makes of a model.

use super::{Session, views};
use crate::data::error::{Result, bail};
use crate::data::tensor::Tensor;
use crate::run::exec::Compiled;

impl Session {
    /// Builds every program that a run on these inputs would start with, without the cache, and draws a little with
    /// each. No result is looked at, so this works even on a driver that draws nothing. Under
    /// [`Optimize::Throughput`](crate::Optimize::Throughput) it also builds the candidates that tuning would try.
    ///
    /// # Errors
    /// If the tensors do not fit the model, the session is on the `cpu` engine, or the driver fails. A shader that
    /// the driver refuses is no error, but is marked.
    pub fn compile(&mut self, inputs: &[Tensor]) -> Result<Vec<Compiled>> {
        self.build_for(&views(inputs))?;
        let (Some(built), Some(runner)) = (&self.built, &mut self.runner) else {
            bail!(Unsupported, "the cpu engine has no shaders to compile")
        };
        runner.compile(&built.graph)
    }
}
