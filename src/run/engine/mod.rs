//! A GL engine: chooses a variant for each convolution, plans a tile, and has the executor carry the plan out. If a
//! shader fails, it does so again with a fallback.

mod fallbacks;
mod plans;

use std::collections::HashSet;
use std::rc::Rc;

use self::fallbacks::Fallbacks;
use self::plans::Plans;
use super::exec::{Compiled, Executor, PendingReadback, Watcher};
use super::tune::{self, Subject, Tuner};
use super::verify::Oracle;
use crate::data::error::{ErrorKind, Result};
use crate::data::memory::{Sink, Source};
use crate::data::options::{Optimize, Options, Precision};
use crate::data::texture::Surface;
use crate::driver::cache::Cache;
use crate::driver::{Framebuffer, Gl};
use crate::graph::{Graph, Schedule, Tile};
use crate::plan::{Choices, Plan, Settings};

/// Its methods must be given the graph that was loaded last.
pub struct GlEngine {
    pub executor: Executor,
    pub plans: Plans,
    tuner: Tuner,
    fallbacks: Fallbacks,
    options: Options,
}

impl GlEngine {
    pub fn new(gl: &Rc<Gl>, options: &Options) -> Result<Self> {
        let _entered = gl.enter()?;
        let precision = if gl.caps.float_targets { options.precision } else { Precision::F16 };
        if !gl.caps.float_targets {
            log::warn!("this driver cannot draw to 32-bit floats, so results and partial sums are stored in f16");
        }
        let cache = if options.no_cache { Cache::default() } else { gl.cache() };
        Ok(Self {
            executor: Executor::new(gl, &cache, options.dump_shaders.clone())?,
            plans: Plans::new(Settings { precision, hosted: gl.is_guest(), ..Settings::new(&gl.caps, options.engine) }),
            fallbacks: Fallbacks::new(cache.clone(), options.engine),
            tuner: Tuner::new(cache, options),
            options: options.clone(),
        })
    }

    pub fn load(&mut self, graph: &Graph, byte_input: bool, host_input: Option<Surface>) {
        (self.plans.settings.byte_input, self.plans.host_input, self.plans.host_output) =
            (byte_input, host_input, None);
        self.executor.resources.host_target = None;
        self.plans.state.outputs.1.clear();
        self.choose_defaults(graph);
    }

    /// Has the result drawn to a host's texture, which is attached to `framebuffer`.
    pub fn aim_at(&mut self, graph: &Graph, framebuffer: Rc<Framebuffer>, surface: Surface) {
        self.executor.resources.host_target = Some(framebuffer);
        if self.plans.host_output.replace(surface) != Some(surface) {
            self.choose(self.plans.choices.clone(), graph);
        }
    }

    /// Gives the GPU one tile's work. If a tuned shader fails, as it is compiled or as it runs, the tile is planned
    /// again with a fallback. The classic engine has none, and goes round once.
    pub fn start_tile(
        &mut self,
        graph: &Graph,
        tile: Tile,
        sources: &[Source],
        sinks: &mut [Sink],
        watcher: &mut Watcher,
    ) -> Result<PendingReadback> {
        loop {
            let plan = self.plans.get(tile)?;
            let prepared = self.executor.prepare(&plan);
            if self.fall_back(graph, false) {
                continue;
            }
            let outcome = prepared.and_then(|()| self.execute(&plan, tile, sources, sinks, watcher));
            let is_numeric = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Numeric);
            if !self.fall_back(graph, is_numeric && plan.uses_winograd()) {
                return outcome.and_then(|()| self.executor.pending_readback());
            }
        }
    }

    /// Executes a plan with the interrupt, any verifying and the caller's watcher after each step.
    fn execute(
        &mut self,
        plan: &Plan,
        tile: Tile,
        from: &[Source],
        to: &mut [Sink],
        watcher: &mut Watcher,
    ) -> Result<()> {
        let oracle = || Oracle::for_storage(tile.graph(), from, self.plans.settings.precision);
        let mut oracle = self.options.verify.then(oracle);
        // Whoever watches a readback expects it to be over after its step.
        self.executor.defers_readback = watcher.is_none();
        self.executor.execute(plan, from, to, &mut |executor, plan, step| {
            self.options.interrupt.check()?;
            oracle.iter_mut().try_for_each(|oracle| oracle.check(executor, plan, step))?;
            watcher.iter_mut().try_for_each(|watcher| watcher(executor, plan, step))
        })?;
        // A fallback must be found before the result is used: at a shader's first draws, and with Winograd's method.
        let is_new = !self.fallbacks.proven && (tile.index == 0 || self.plans.draws_to_host(tile));
        if is_new || plan.uses_winograd() { self.executor.check_draws() } else { Ok(()) }
    }

    /// Says whether a failure has changed the choices. Winograd's method shows an `outlier` by breaking a rule on values.
    fn fall_back(&mut self, graph: &Graph, outlier: bool) -> bool {
        let changed = self.fallbacks.react_to(self.executor.take_failures(), outlier);
        if changed {
            self.choose(self.plans.choices.clone(), graph);
        }
        changed
    }

    /// Replaces the default variants by measured ones, if that was asked for or has become worth its time.
    pub fn begin_run(&mut self, graph: &Graph, schedule: &Schedule) -> Result<()> {
        let (allows_winograd, is_first) = (self.allows_winograd(), self.plans.is_empty());
        let is_frame = self.plans.host_input.is_some();
        let (Plans { settings, memo, .. }, executor) = (&mut self.plans, &mut self.executor);
        if let Some(time) = self.tuner.time_for(graph, settings, is_first, is_frame) {
            let tile = &schedule.typical_tiles().last().unwrap_or_default();
            let choices =
                self.tuner.choose(Subject { graph, tile, settings, memo, executor, allows_winograd }, time)?;
            self.choose(choices, graph);
        }
        if self.plans.is_empty() {
            let Plans { memo, choices, .. } = &mut self.plans;
            memo.weights.retain(|weights, variant| choices.uses(weights, variant));
        }
        self.executor.resources.recurring = is_frame || !self.plans.is_empty();
        Ok(())
    }

    pub fn end_run(&mut self, graph: &Graph, succeeded: bool) {
        if succeeded {
            self.fallbacks.keep();
            self.executor.resources.trim();
        } else if self.fallbacks.undo() {
            self.choose_defaults(graph);
        }
    }

    fn choose_defaults(&mut self, graph: &Graph) {
        self.tuner.is_done = false;
        self.choose(Choices::defaults(graph, &self.plans.settings), graph);
    }

    fn choose(&mut self, mut choices: Choices, graph: &Graph) {
        if !self.allows_winograd() {
            choices.drop_winograd(graph, self.options.engine, &self.plans.settings.caps);
        }
        self.fallbacks.apply(&mut choices, graph, &self.plans.settings);
        (self.plans.choices, self.fallbacks.proven) = (choices, false);
        self.plans.forget();
    }

    /// Its results must be checked before they are used, and a host uses its texture at once.
    fn allows_winograd(&self) -> bool {
        !self.fallbacks.met_outlier && self.plans.host_input.is_none()
    }

    /// Builds the programs of every tile's plan and those that tuning would try, unless they are in `seen`.
    pub fn compile(&mut self, graph: &Graph, schedule: &Schedule, seen: &mut HashSet<u128>) -> Result<Vec<Compiled>> {
        let gl = self.executor.gl.clone();
        let _entered = gl.enter()?;
        // A cached binary would take no time, and leave the compiler with nothing to say.
        let mut executor = Executor::new(&gl, &Cache::default(), self.options.dump_shaders.clone())?;
        let mut all = Vec::new();
        for tile in schedule.tiles() {
            all.extend(executor.compile(&*self.plans.get(tile)?, seen, &|| true)?);
        }
        if self.options.optimize == Optimize::Throughput && self.options.engine.is_tuned() {
            for plan in tune::candidate_plans(graph, &self.plans.settings)? {
                all.extend(executor.compile(&plan, seen, &|| true)?);
            }
        }
        Ok(all)
    }
}
