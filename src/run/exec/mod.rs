//! Runs plans on a device, keeping programs and textures from one run to the next.

mod backlog;
mod compile;
mod programs;
mod receipts;
mod store;
mod transfer;
mod witness;

use std::cell::RefCell;
use std::rc::Rc;

pub use self::backlog::Backlog;
use self::backlog::Batch;
pub use self::compile::Compiled;
pub use self::programs::Programs;
use self::store::Store;
use self::transfer::{Destination, Tray};
pub use self::witness::Witness;
use crate::data::error::{ErrorKind, Result};
use crate::data::memory::{Sink, Source};
use crate::data::program::{Mode, Uniform};
use crate::driver::{Framebuffer, Geometry, Gl, tells_of_spills};
use crate::plan::{Action, Pass, Plan};

/// Called after each step with that step's index. It can read textures back through the executor.
pub type Watcher<'a> = dyn FnMut(&mut Executor, &Plan, usize) -> Result<()> + 'a;

/// All its methods must be called while the context is entered.
pub struct Executor {
    pub gl: Rc<Gl>,
    pub programs: Programs,
    store: Store,
    batch: Batch,
    spare_batches: Rc<RefCell<Vec<Batch>>>,
    geometry: Geometry,
    /// The layers whose shaders the driver refused, spilled or did not draw, until someone takes them.
    pub misfits: Vec<usize>,
    upwards: Tray,
    downwards: Tray,
}

/// What a run leaves for [`Executor::backlog`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leaves {
    Nothing,
    /// The unpacking of its results.
    Parcels,
    /// That and its receipts, so that it never waits for the GPU.
    Everything,
}

impl Executor {
    pub fn new(gl: &Rc<Gl>, programs: Programs) -> Result<Self> {
        let geometry = Geometry::new(gl)?;
        Ok(Self {
            gl: gl.clone(),
            programs,
            store: Store::new(gl),
            batch: Batch::new(gl),
            spare_batches: Rc::default(),
            geometry,
            misfits: Vec::new(),
            upwards: Tray::new(gl)?,
            downwards: Tray::default(),
        })
    }

    /// Compiles, allocates and uploads whatever `plan` needs and is not there yet.
    pub fn prepare(&mut self, plan: &Plan) -> Result<()> {
        self.store.assign(&plan.textures)?;
        // Many drivers compile on other threads, for as long as nobody asks how it went.
        plan.passes().try_for_each(|pass| self.programs.start(&pass.setup.shader))?;
        for step in &plan.steps {
            if let Action::Pass(pass) = &step.action {
                let ready =
                    self.programs.get(&pass.setup.shader).map(drop).and_then(|()| self.store.upload_constants(pass));
                let refused = ready.as_ref().is_err_and(|error| error.kind() == ErrorKind::Compile);
                if self.programs.said.drain(..).any(|message| tells_of_spills(&message)) || refused {
                    self.misfits.push(step.layer);
                }
                ready.map_err(|error| error.within(format_args!("layer {:?}", plan.layers[step.layer].name)))?;
            }
        }
        Ok(())
    }

    /// Runs the plan that was prepared last.
    pub fn run(&mut self, plan: &Plan, inputs: &[Source], outputs: &mut [Sink], watcher: &mut Watcher) -> Result<()> {
        self.run_tile(plan, inputs, outputs, (&mut None, Leaves::Nothing), watcher)
    }

    /// The same for one of several plans with the same outputs, of which the one before may have left `earlier`.
    pub fn run_tile(
        &mut self,
        plan: &Plan,
        inputs: &[Source],
        outputs: &mut [Sink],
        (earlier, leaves): (&mut Option<Backlog>, Leaves),
        watcher: &mut Watcher,
    ) -> Result<()> {
        self.batch.receipts.forget();
        self.batch.parcels.clear();
        let mut unflushed = 0;
        for (index, step) in plan.steps.iter().enumerate() {
            match &step.action {
                Action::Upload { input, region, to } => self.upload(inputs[*input], region, to),
                Action::Pass(pass) => {
                    // Drivers batch draws, and a watchdog times the batch.
                    if unflushed + pass.work() > self.gl.caps.policy.most_work {
                        self.gl.flush();
                        unflushed = 0;
                    }
                    unflushed += pass.work();
                    self.pass(pass, step.layer)?;
                    // Between a host's textures nothing else waits for the GPU, so neither must this.
                    if self.batch.receipts.is_full() && self.store.host_target.is_none() {
                        self.settle(plan)?;
                    }
                }
                Action::Clear { texture } => self.store.framebuffer(*texture, 0..1)?.clear(),
                Action::Copy { from, to, area } => {
                    self.store.framebuffer(*from, 0..1)?.bind();
                    self.store.texture(*to).copy_from_framebuffer(*area);
                }
                Action::Barrier => self.gl.barrier(),
                Action::Download { output, region, from, corner } => {
                    // The GPU has all its work, and reading may wait for that. So this is the time for the tile before.
                    if let Some(earlier) = earlier.take() {
                        self.gl.flush();
                        earlier.store(outputs)?;
                    }
                    let to = match leaves {
                        Leaves::Nothing => Destination::Sink(&mut outputs[*output]),
                        Leaves::Parcels | Leaves::Everything => Destination::Waiting(*output),
                    };
                    let stored = self.download(from, *corner, region, to);
                    // A draw that went wrong explains a bad value better than the value does.
                    stored.map_err(|error| self.settle(plan).err().unwrap_or(error))?;
                }
            }
            watcher(self, plan, index)?;
        }
        earlier.take().map_or(Ok(()), |earlier| earlier.store(outputs))?;
        if leaves == Leaves::Everything {
            return self.gl.check("running the model");
        }
        self.settle(plan)
    }

    fn pass(&mut self, pass: &Pass, layer: usize) -> Result<()> {
        let program = self.programs.get(&pass.setup.shader)?;
        program.bind();
        (0..).zip(&pass.setup.samplers).for_each(|(unit, (name, _))| program.set(name, &Uniform::Int(unit)));
        let bind_textures = |store: &Store| {
            (1..).zip(&pass.setup.images).for_each(|(unit, binding)| store.bound(binding).bind_image(unit, false));
            pass.setup.samplers.iter().enumerate().for_each(|(unit, (_, binding))| store.bound(binding).bind(unit));
        };
        pass.setup.uniforms.iter().chain(&pass.uniforms).for_each(|(name, value)| program.set(name, value));
        if let Some((values, range)) = &pass.block {
            self.store.block(values).bind(range.clone());
        }
        if let Mode::Dispatch(group_size) = pass.mode {
            let area = pass.area;
            program.set("area_corner", &area.corner());
            program.set("area_size", &area.size());
            program.set("first_layer", &Uniform::Int(pass.layers.start as i32));
            self.store.texture(pass.target).bind_image(0, true);
            bind_textures(&self.store);
            self.batch.receipts.dispatch(|| self.gl.dispatch(area, group_size))
        } else {
            self.store.framebuffer(pass.target, pass.layers.clone())?.bind();
            let (framebuffer, target) = self.store.target(pass);
            // Writing a mark takes a texture unit, so the draw binds its own afterwards.
            self.batch.receipts.draw(pass, layer, framebuffer, target, || {
                bind_textures(&self.store);
                self.geometry.draw(pass.area, pass.mode);
            })
        }
    }

    /// Gives the plans that follow a host's texture to draw to, or none.
    pub fn aim_at(&mut self, host_target: Option<Rc<Framebuffer>>) {
        self.store.host_target = host_target;
    }

    /// Says whether the plans that follow will come again, so that textures should grow to suit them all.
    pub fn expect_repeats(&mut self, recurring: bool) {
        self.store.recurring = recurring;
    }

    /// Frees the constants that no plan has needed since the last call.
    pub fn trim(&mut self) {
        self.store.trim();
    }

    /// Frees every texture and buffer.
    pub fn release_memory(&mut self) {
        let host_target = self.store.host_target.take();
        self.store = Store::new(&self.gl);
        self.store.host_target = host_target;
        self.batch.trays.clear();
        self.spare_batches.borrow_mut().clear();
    }
}
