//! Carries plans out on a device, keeping programs and textures from one run to the next.

mod compile;
mod draw_checks;
mod programs;
mod readback;
mod resources;
mod test_draw;
mod upload;

use std::path::PathBuf;
use std::rc::Rc;

pub use self::compile::Compiled;
pub use self::draw_checks::Failures;
pub use self::programs::Programs;
pub use self::readback::PendingReadback;
use self::readback::Readbacks;
use self::resources::Resources;
pub use self::test_draw::TestDraw;
use self::upload::Uploader;
use crate::data::error::{ErrorKind, Result};
use crate::data::memory::{Sink, Source};
use crate::data::program::{Mode, Uniform};
use crate::driver::cache::Cache;
use crate::driver::{Geometry, Gl, tells_of_spills};
use crate::plan::{Action, Layer, Pass, Plan};

/// Called after each step with that step's index. It can read textures back through the executor.
pub type AfterStep<'a> = dyn FnMut(&mut Executor, &Plan, usize) -> Result<()> + 'a;
/// One of those from outside, such as a stopwatch, if there is one.
pub type Watcher<'a, 'b> = Option<&'a mut AfterStep<'b>>;

/// All its methods must be called while the context is entered.
pub struct Executor {
    pub gl: Rc<Gl>,
    programs: Programs,
    pub resources: Resources,
    geometry: Geometry,
    uploader: Uploader,
    readbacks: Readbacks,
    /// A download only asks for its texels, where the driver can deliver them later.
    pub defers_readback: bool,
    /// The work since the last flush.
    unflushed: u64,
}

impl Executor {
    /// Does each step of the plan that was prepared last. GL calls return before their work is done, and so does this.
    pub fn execute(
        &mut self,
        plan: &Plan,
        inputs: &[Source],
        outputs: &mut [Sink],
        after: &mut AfterStep,
    ) -> Result<()> {
        self.readbacks.current.reset();
        for (index, step) in plan.steps.iter().enumerate() {
            match &step.action {
                Action::Upload { input, region, to } => {
                    self.uploader.upload(inputs[*input], region, to, self.resources.texture(to.texture()));
                }
                Action::Clear { texture } => self.resources.framebuffer(*texture, 0..1)?.clear(),
                Action::Pass(pass) => self.pass(pass, &plan.layers[step.layer])?,
                Action::Copy { from, to, area } => {
                    self.resources.framebuffer(*from, 0..1)?.bind();
                    self.resources.texture(*to).copy_from_framebuffer(*area);
                }
                Action::Barrier => self.gl.barrier(),
                Action::Download(download) => self.download(download, outputs, self.defers_readback)?,
            }
            after(self, plan, index)?;
        }
        self.gl.check("running the model")
    }

    /// Binds a pass's program, uniforms, textures and target, and then draws or dispatches it.
    fn pass(&mut self, pass: &Pass, layer: &Layer) -> Result<()> {
        self.pace(pass)?;
        let program = self.programs.get(&pass.setup.shader)?;
        program.bind();
        (0..).zip(&pass.setup.samplers).for_each(|(unit, (name, _))| program.set(name, &Uniform::Int(unit)));
        pass.setup.uniforms.iter().chain(&pass.uniforms).for_each(|(name, value)| program.set(name, value));
        let checks = &mut self.readbacks.current.checks;
        if let Mode::Dispatch(dispatch) = pass.mode {
            program.set("area_corner", &pass.area.corner());
            program.set("area_size", &pass.area.size());
            program.set("depth", &Uniform::int(dispatch.depth));
            program.set("first_layer", &Uniform::int(pass.array_layers.start));
            self.resources.texture(pass.target).bind_image(0, true);
            self.resources.bind_inputs(pass);
            checks.dispatch(pass, layer, |serial| {
                program.set("serial", &Uniform::int(serial));
                self.gl.dispatch(pass.area.work_groups(dispatch));
            })
        } else {
            self.resources.framebuffer(pass.target, pass.array_layers.clone())?.bind();
            checks.draw(pass, layer, self.resources.target(pass), || {
                self.resources.bind_inputs(pass);
                self.geometry.draw(pass.area, pass.mode);
            })
        }
    }

    /// Keeps the work that is queued before `pass` within bounds.
    fn pace(&mut self, pass: &Pass) -> Result<()> {
        // Drivers batch draws, and a watchdog times the batch.
        self.unflushed += pass.work();
        if self.unflushed > self.gl.caps.policy.most_work {
            self.gl.end_batch();
            self.unflushed = pass.work();
        }
        // Between a host's textures nothing else waits for the GPU, so neither must this.
        let is_due = self.readbacks.current.checks.is_full() && self.resources.host_target.is_none();
        if is_due { self.check_draws() } else { Ok(()) }
    }

    /// The text of each shader is written to the folder `dump`.
    pub fn new(gl: &Rc<Gl>, cache: &Cache, dump: Option<PathBuf>) -> Result<Self> {
        Ok(Self {
            gl: gl.clone(),
            programs: Programs::new(gl, cache, dump),
            resources: Resources::new(gl),
            geometry: Geometry::new(gl)?,
            uploader: Uploader::new(gl)?,
            readbacks: Readbacks::new(gl),
            defers_readback: false,
            unflushed: 0,
        })
    }

    pub fn uncached(gl: &Rc<Gl>) -> Result<Self> {
        Self::new(gl, &Cache::default(), None)
    }

    /// Compiles, allocates and uploads whatever `plan` needs and is not there yet.
    pub fn prepare(&mut self, plan: &Plan) -> Result<()> {
        self.resources.assign_for(plan)?;
        // Many drivers compile on other threads, for as long as nobody asks how it went.
        plan.passes().try_for_each(|pass| self.programs.start(&pass.setup.shader))?;
        for step in &plan.steps {
            let (Action::Pass(pass), layer) = (&step.action, &plan.layers[step.layer]) else { continue };
            let ready = self.programs.get(&pass.setup.shader).and_then(|_| self.resources.upload_constants(pass));
            let refused = ready.as_ref().is_err_and(|error| error.kind() == ErrorKind::Compile);
            if self.programs.said.drain(..).any(|message| tells_of_spills(&message)) || refused {
                self.readbacks.current.checks.failures.extend(layer.kind().zip(Some(layer.name.clone())));
            }
            ready.map_err(|error| error.within(format_args!("layer {:?}", layer.name)))?;
        }
        Ok(())
    }

    /// Executes a plan, and waits for it.
    pub fn run(&mut self, plan: &Plan, inputs: &[Source], outputs: &mut [Sink]) -> Result<()> {
        self.execute(plan, inputs, outputs, &mut |_, _, _| Ok(())).and_then(|()| self.check_draws())
    }

    /// Waits for the draws so far, and fails if one was dropped or found a fault.
    pub fn check_draws(&mut self) -> Result<()> {
        self.readbacks.current.checks.verify()
    }

    pub fn take_failures(&mut self) -> Failures {
        std::mem::take(&mut self.readbacks.current.checks.failures)
    }

    /// Frees every texture and buffer.
    pub fn release_memory(&mut self) {
        self.resources.release();
        self.readbacks = Readbacks::new(&self.gl);
    }
}
