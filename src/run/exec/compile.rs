//! Builds a plan's programs to hear what the driver's compiler makes of them.

use std::collections::HashSet;
use std::time::Duration;

use web_time::Instant;

use super::Executor;
use crate::data::error::{ErrorKind, Result};
use crate::driver::tells_of_spills;
use crate::plan::{Action, Plan, Work};

/// One program, as this driver built it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Compiled {
    /// The name of the first layer that has it.
    pub layer: String,
    /// What kind of shader it is, and for a convolution its variant, in words for people.
    pub shader: String,
    /// The multiply-adds of one invocation, with any lanes that are spare.
    pub multiply_adds: usize,
    /// The texels that one invocation fetches.
    pub fetches: usize,
    /// What all its passes do in one run of the model.
    pub run: Work,
    pub(crate) id: u128,
    /// How long it took to build and to draw once. Many drivers do much of their compiling at the first draw.
    pub time: Duration,
    /// What the driver said meanwhile. Mesa's compilers for GPUs give their figures.
    pub messages: Vec<String>,
    /// Whether it said that it ran out of registers.
    pub spills: bool,
    /// Why the driver refused it, if it did.
    pub refusal: Option<String>,
}

impl Executor {
    /// Builds each program of `plan` that is not in `seen`, and draws one row with it, whatever comes of that.
    /// It asks before each whether to `go_on`.
    pub fn compile(
        &mut self,
        plan: &Plan,
        seen: &mut HashSet<u128>,
        go_on: &dyn Fn() -> bool,
    ) -> Result<Vec<Compiled>> {
        self.resources.assign(&plan.textures)?;
        let (gl, mut all) = (self.gl.clone(), Vec::new());
        for step in &plan.steps {
            let (Action::Pass(pass), layer) = (&step.action, &plan.layers[step.layer]) else { continue };
            if !go_on() || !seen.insert(pass.setup.shader.id) {
                continue;
            }
            self.resources.upload_constants(pass)?;
            let (start, mut row) = (Instant::now(), pass.clone());
            row.area.height = 1;
            let refusal = match self.programs.get(&pass.setup.shader) {
                Err(error) if error.kind() == ErrorKind::Compile => Some(error.to_string()),
                built => built.map(|_| None)?,
            };
            let mut messages = std::mem::take(&mut self.programs.said);
            if refusal.is_none() {
                let waived = std::mem::replace(&mut self.readbacks.current.checks.waived, true);
                let (drawn, said) = gl.listening(|| self.pass(&row, layer).map(|()| gl.finish()));
                self.readbacks.current.checks.waived = waived;
                drawn?;
                messages.extend(said);
            }
            let variant = layer.variant.map(|(_, variant)| format!(": {variant}")).unwrap_or_default();
            all.push(Compiled {
                layer: layer.name.to_string(),
                shader: format!("{}{variant}", pass.setup.shader.name),
                multiply_adds: pass.cost.multiply_adds,
                fetches: pass.cost.fetches,
                run: Work::default(),
                id: pass.setup.shader.id,
                time: start.elapsed(),
                spills: messages.iter().any(|message| tells_of_spills(message)),
                messages,
                refusal,
            });
        }
        gl.check("compiling").map(|()| all)
    }
}
