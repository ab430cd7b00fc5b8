//! Watches a real run, one step at a time. `fragconv explain` and `fragconv view` are built on this.
//!
//! ```
//! use fragconv::trace::StepKind;
//! use fragconv::{Conv, Device, Engine, Model, Options, Session, Tensor};
//!
//! let layer = Model::conv(Conv::new(Tensor::zeros([1, 16, 3, 3])?));
//! let mut session = Session::with_options(&Device::open()?, &layer, &Options::new().engine(Engine::Classic))?;
//! let (mut inputs_a_pass, mut copies) = (Vec::new(), 0);
//! session.trace(&[Tensor::zeros([1, 16, 8, 8])?], |step| {
//!     inputs_a_pass.extend(step.accumulation()?.map(|pass| pass.terms.len()));
//!     copies += usize::from(step.kind() == StepKind::Copy);
//!     Ok::<(), fragconv::Error>(())
//! })?;
//! assert_eq!((inputs_a_pass, copies), (vec![7, 7, 2], 2));
//! # Ok::<(), fragconv::Error>(())
//! ```

mod accumulation;
mod calls;
mod web;

use std::fmt;

pub use self::accumulation::{Accumulation, Term};
#[doc(hidden)]
pub use self::web::WebPlan;
use crate::api::session::{Session, views};
use crate::data::error::{Error, Result, ensure, error};
use crate::data::program::{Dispatch, Mode};
use crate::data::tensor::Tensor;
use crate::plan::{Action, Plan};
use crate::run::exec::{AfterStep, Executor};

impl Session {
    /// As [`Session::run`], calling `watch` after each step. An error from `watch` ends the run and is returned.
    ///
    /// `watch` must leave the OpenGL context alone, and so must not run another session.
    ///
    /// # Errors
    /// Also on the `cpu` engine, which has no steps, and if the run needs more than one tile.
    pub fn trace<E: From<Error>>(
        &mut self,
        inputs: &[Tensor],
        mut watch: impl FnMut(&mut Step) -> Result<(), E>,
    ) -> Result<Vec<Tensor>, E> {
        self.check_traceable(inputs)?;
        let (mut steps, mut stopped, has_segments) = (0, None, self.model().cpu_nodes().next().is_some());
        let watcher: &mut AfterStep = &mut |executor, plan, index| {
            // A run starts again, in tiles, when the GPU's memory runs out.
            ensure!(index == steps, TooLarge, "the GPU has too little memory to watch this run; use a smaller input");
            steps = if has_segments && index + 1 == plan.steps.len() { 0 } else { index + 1 };
            stopped = watch(&mut Step { executor, plan, index }).err();
            stopped.as_ref().map_or(Ok(()), |_| Err(error!(Invalid, "the watcher ended the run")))
        };
        let outputs = self.submit_watched(&views(inputs), &mut Some(watcher)).and_then(|pending| pending.collect());
        stopped.map_or_else(|| Ok(outputs?), Err)
    }

    fn check_traceable(&mut self, inputs: &[Tensor]) -> Result<()> {
        ensure!(
            self.runner.gl().is_some(),
            Unsupported,
            "the cpu engine has no passes to watch; choose another engine"
        );
        let tiles = self.estimate(inputs)?.tiles;
        ensure!(
            tiles == 1,
            TooLarge with NoTiles,
            "only a run in one piece can be watched, and this one takes {tiles} tiles; use a smaller input"
        );
        // A run that meets an outlier starts again, and the next ones do not.
        if self.runner.uses_winograd() { self.run(inputs).map(drop) } else { Ok(()) }
    }
}

/// What a [`Step`] does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StepKind {
    /// Sends an input to the GPU.
    Upload,
    /// Fills a texture with zeros.
    Clear,
    /// Runs a shader, in a draw or a dispatch.
    Pass,
    /// Copies the framebuffer into a texture.
    Copy,
    /// Waits for a compute shader's stores.
    Barrier,
    /// Reads an output back.
    Download,
}

/// A layer as it runs, after folding and fusing.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layer {
    /// The name of the model's node that it came from.
    pub name: String,
    /// What it does, in a word for people, such as `convolution`.
    pub operation: &'static str,
    /// The batch, channels, height and width of its result.
    pub shape: [usize; 4],
}

/// What the engine has just asked of the driver. It prints as a short phrase.
pub struct Step<'a> {
    executor: &'a mut Executor,
    plan: &'a Plan,
    index: usize,
}

impl<'a> Step<'a> {
    fn action(&self) -> &'a Action {
        &self.plan.steps[self.index].action
    }

    fn planned_layer(&self) -> &'a crate::plan::Layer {
        &self.plan.layers[self.plan.steps[self.index].layer]
    }

    /// What it does.
    pub fn kind(&self) -> StepKind {
        match self.action() {
            Action::Upload { .. } => StepKind::Upload,
            Action::Clear { .. } => StepKind::Clear,
            Action::Pass(_) => StepKind::Pass,
            Action::Copy { .. } => StepKind::Copy,
            Action::Barrier => StepKind::Barrier,
            Action::Download(_) => StepKind::Download,
        }
    }

    /// The layer that it works on.
    pub fn layer(&self) -> Layer {
        let layer = self.planned_layer();
        let operation = match layer.operator {
            "conv" => "convolution",
            "map" => "arithmetic",
            "remap" => "rearrangement",
            "resample" => "resampling",
            "concat" => "concatenation",
            "matmul" => "matrix product",
            other => other,
        };
        Layer { name: layer.name.to_string(), operation, shape: layer.dims }
    }

    /// Reads the layer's result back, if this is its last step.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn layer_result(&mut self) -> Result<Option<Tensor>> {
        let steps = &self.plan.steps[self.index..];
        if steps.get(1).is_some_and(|next| next.layer == steps[0].layer) {
            return Ok(None);
        }
        let layer = self.planned_layer();
        Tensor::new(layer.dims, self.executor.read(&layer.result, layer.dims)?).map(Some)
    }

    /// The GLSL that a pass ran.
    pub fn shader(&self) -> Option<&str> {
        match self.action() {
            Action::Pass(pass) => Some(&pass.setup.shader.text),
            _ => None,
        }
    }

    /// Its GL calls, a line each, for people to read. Error checks are left out, and a pass lists all its uniforms,
    /// although the engine sends only those that have changed.
    pub fn calls(&self) -> Vec<String> {
        calls::of(self.plan, self.action(), &self.executor.gl.caps)
    }

    /// How many texels its shader fetches, counting those outside the picture.
    pub fn fetches(&self) -> u64 {
        match self.action() {
            Action::Pass(pass) => pass.cost.fetches as u64 * pass.invocations(),
            _ => 0,
        }
    }

    /// How many bytes of textures it fetches, writes and copies on the GPU, before any cache helps.
    pub fn bytes(&self) -> u64 {
        let texel = |texture: usize| self.plan.textures[texture].format.texel_bytes() as u64;
        match *self.action() {
            Action::Pass(ref pass) => {
                let work = self.plan.work_of(pass);
                work.fetched_bytes + work.written_bytes + work.blended_bytes
            }
            Action::Copy { from, to, area } => area.texels() as u64 * (texel(from) + texel(to)),
            Action::Clear { texture } => self.plan.textures[texture].bytes(),
            Action::Upload { .. } | Action::Barrier | Action::Download(_) => 0,
        }
    }
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Action::Pass(pass) = self.action() else {
            return f.write_str(&format!("{:?}", self.kind()).to_lowercase());
        };
        let (shader, width, height) = (&pass.setup.shader.name, pass.area.width, pass.area.height);
        match (pass.mode, pass.array_layers.len()) {
            (Mode::Dispatch(Dispatch { local_size: [x, y, z], depth }), _) => {
                let [depth, z] =
                    [depth, z].map(|count| if depth.max(z) > 1 { format!("x{count}") } else { String::new() });
                write!(f, "{shader} shader, {width}x{height}{depth} invocations in groups of {x}x{y}{z}")
            }
            (_, 1) => write!(f, "{shader} shader, {width}x{height} fragments"),
            (_, targets) => write!(f, "{shader} shader, {width}x{height} fragments into {targets} targets"),
        }
    }
}

impl fmt::Debug for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Step({}: {self})", self.index)
    }
}
