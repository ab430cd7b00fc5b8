//! Runs a graph on a GL engine: tiles it, plans each tile and executes the plans.

mod misfits;
mod sweeps;
mod textures;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use self::misfits::Misfits;
use super::exec::{Backlog, Compiled, Executor, Leaves, Programs, Watcher};
use super::tune::{self, Subject, Tuner};
use super::verify::Oracle;
use crate::data::error::{ErrorKind, Result};
use crate::data::memory::{Sink, Source};
use crate::data::options::{Engine, Optimize, Options, Precision};
use crate::data::program::Mode;
use crate::driver::Gl;
use crate::driver::cache::Cache;
use crate::graph::{Graph, Sweeps, TileLimits, Tiling};
use crate::plan::{Action, Binding, Choices, Memo, Plan, Settings, lower};

/// How much the tensors of one tile may take at once, until the GPU turns out to have less.
pub const TILE_BYTES: u64 = 64 << 20;
const SMALLEST_TILE_BYTES: u64 = 16 << 10;
const TUNING_TIME: Duration = Duration::from_secs(15);
/// Plans are kept for the next run if there are no more tiles than this.
const MAX_KEPT_PLANS: usize = 256;

/// What one run asks of the driver.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The shape of each output.
    pub output_shapes: Vec<Vec<usize>>,
    /// The multiply-adds of the model's convolutions and matrix products, counted the direct way.
    pub multiply_adds: u64,
    /// The layers that are left after folding and fusing.
    pub layers: usize,
    /// How many tiles the work is split into.
    pub tiles: usize,
    /// Draw calls.
    pub draws: usize,
    /// Compute dispatches.
    pub dispatches: usize,
    /// Calls of `glCopyTexSubImage2D`.
    pub copies: usize,
    /// Distinct shader programs.
    pub programs: usize,
    /// The textures and buffers that are held at once, in bytes.
    pub gpu_bytes: u64,
}

impl Estimate {
    pub(crate) fn of(graph: &Graph) -> Self {
        Self {
            output_shapes: graph.outputs.iter().map(|output| output.shape.clone()).collect(),
            multiply_adds: graph.multiply_adds(),
            layers: graph.nodes.iter().filter(|node| node.edges().next().is_some()).count(),
            tiles: 1,
            ..Self::default()
        }
    }
}

pub struct Runner {
    pub executor: Executor,
    options: Options,
    settings: Settings,
    choices: Choices,
    memo: Memo,
    /// What the last tile left, and whether the last of all may leave anything.
    backlog: Option<Backlog>,
    submitting: bool,
    tuner: Tuner,
    misfits: Misfits,
    /// A run with the current choices has succeeded, so a dropped draw is no fault of its shader.
    proven: bool,
    /// Whether the choices for the current graph were measured, and the multiply-adds of all runs so far.
    tuned: bool,
    work_done: u64,
    /// What is left of the time for tuning.
    tuning_time: Duration,
    tile_bytes: u64,
    tiling: Tiling,
    sweeps: Option<Rc<Sweeps>>,
    /// The plans of the first tiles, or of none.
    plans: Vec<Rc<Plan>>,
    /// The host's textures that take the place of sources and sinks.
    connection: Option<textures::Connection>,
    /// The checks of the tiles that were drawn between those, oldest first.
    in_flight: VecDeque<Backlog>,
    /// A layer's input has had an outlier, and the next ones may too.
    met_outlier: bool,
}

impl Runner {
    pub fn new(gl: &Rc<Gl>, options: &Options) -> Result<Self> {
        let _entered = gl.enter()?;
        let caps = gl.caps.clone();
        let precision = if caps.float_targets { options.precision } else { Precision::F16 };
        if !caps.float_targets {
            log::warn!("this driver cannot draw to 32-bit floats, so results and partial sums are stored in f16");
        }
        let cache = if options.no_cache { Cache::default() } else { Cache::open(&(&caps, &gl.version, &gl.vendor)) };
        Ok(Self {
            executor: Executor::new(gl, Programs::new(gl, &cache, options.dump_shaders.clone()))?,
            options: options.clone(),
            memo: Memo::new(&caps),
            settings: Settings { caps, engine: options.engine, precision, byte_input: false },
            choices: Choices::default(),
            backlog: None,
            submitting: false,
            misfits: Misfits::new(cache.clone(), options.engine),
            proven: false,
            tuner: Tuner::new(cache),
            tuned: false,
            work_done: 0,
            tuning_time: options.tuning_time.unwrap_or(TUNING_TIME),
            tile_bytes: TILE_BYTES,
            tiling: Tiling::WHOLE,
            sweeps: None,
            plans: Vec::new(),
            connection: None,
            in_flight: VecDeque::new(),
            met_outlier: false,
        })
    }

    /// Must precede the other methods, which must be given the same graph.
    pub fn set_graph(&mut self, graph: &Graph, byte_input: bool) {
        self.settings.byte_input = byte_input;
        self.connection = None;
        self.choose_defaults(graph);
        self.retile(graph);
    }

    fn choose_defaults(&mut self, graph: &Graph) {
        self.tuned = false;
        self.choose(Choices::defaults(graph, self.settings.engine, &self.settings.caps), graph);
    }

    fn choose(&mut self, choices: Choices, graph: &Graph) {
        (self.choices, self.proven) = (choices, false);
        if !self.allows_winograd() {
            self.choices.drop_winograd(graph, self.settings.engine, &self.settings.caps);
        }
        self.misfits.apply(&mut self.choices, graph, &self.settings);
        self.plans.clear();
    }

    /// Its results must be checked before they are used, and a host uses its texture at once.
    fn allows_winograd(&self) -> bool {
        !self.met_outlier && self.connection.is_none()
    }

    /// Gives smaller shaders to the layers of `plan` that did not fit the driver, or the plain sum to all if one had an
    /// outlier. Says whether anything changed.
    fn step_down(&mut self, plan: &Plan, graph: &Graph) -> bool {
        if self.executor.found_outlier() {
            log::debug!("a layer's input is too uneven for Winograd's method, so all layers get the plain sum");
            self.met_outlier = true;
            self.choose(self.choices.clone(), graph);
            return true;
        }
        let mut layers = std::mem::take(&mut self.executor.misfits);
        layers.retain(|_| !self.proven && matches!(self.settings.engine, Engine::Fragment | Engine::Compute));
        let kinds: BTreeMap<_, _> = layers
            .iter()
            .filter_map(|&layer| Some((plan.layers[layer].variant?.0, &plan.layers[layer].name)))
            .collect();
        let mut stepped = false;
        for (kind, layer) in kinds {
            if self.misfits.step_down(kind) {
                log::debug!("layer {layer:?} does not fit this driver, so it gets smaller shaders");
                stepped = true;
            }
        }
        if stepped {
            self.choose(self.choices.clone(), graph);
        }
        stepped
    }

    /// Replaces the default variants by measured ones, if that was asked for or has become worth its time.
    fn tune(&mut self, graph: &Graph) -> Result<()> {
        let fresh = self.plans.is_empty();
        self.work_done = self.work_done.saturating_add(graph.multiply_adds());
        let minutes = self.work_done as f64 / self.settings.caps.policy.long_job as f64;
        let budget = match self.options.optimize {
            _ if self.tuned || !matches!(self.settings.engine, Engine::Fragment | Engine::Compute) => None,
            Optimize::Throughput => Some(self.tuning_time),
            // A fifth of the job's time. A host that draws frames would see the pause as a stall.
            Optimize::Auto if minutes > 1.0 && self.connection.is_none() => {
                Some(self.tuning_time.min(Duration::from_secs_f64(60.0 * minutes / 5.0)))
            }
            Optimize::Auto => (fresh && self.tuner.knows(graph, &self.settings)).then_some(Duration::ZERO),
            Optimize::Startup => None,
        };
        if let Some(budget) = budget {
            let (start, tile) = (Instant::now(), &self.tiling.middle(graph));
            let allows_winograd = self.allows_winograd();
            let Self { settings, memo, executor, .. } = self;
            let subject = Subject { graph, tile, settings, memo, executor, allows_winograd };
            let choices = self.tuner.choose(subject, budget, &self.options.interrupt)?;
            self.choose(choices, graph);
            // What was only looked up can still be tuned further, once the job has grown long.
            self.tuned = self.options.optimize == Optimize::Throughput || minutes > 1.0;
            self.tuning_time = self.tuning_time.saturating_sub(start.elapsed());
        }
        if self.plans.is_empty() {
            self.memo.weights.retain(|weights, variant| self.choices.uses(weights, variant));
        }
        Ok(())
    }

    fn retile(&mut self, graph: &Graph) {
        let limits = TileLimits { side: self.settings.caps.texture_size, bytes: self.tile_bytes };
        self.tiling = Tiling::choose(graph, self.options.tile, limits);
        self.sweeps = Sweeps::choose(graph, self.options.tile, limits).map(Rc::new);
        self.plans.clear();
    }

    fn plan(&mut self, graph: &Graph, tile: usize) -> Result<Rc<Plan>> {
        if let Some(plan) = self.plans.get(tile) {
            return Ok(plan.clone());
        }
        let plan = lower(&self.tiling.tile(graph, tile), &self.settings, &self.choices, &mut self.memo)?;
        let plan = Rc::new(match &self.connection {
            Some(connection) => {
                crate::plan::connect(plan, connection.surfaces, &self.settings, &mut self.memo.shaders)?
            }
            None => plan,
        });
        if self.plans.len() == tile && self.tiling.count() <= MAX_KEPT_PLANS {
            self.plans.push(plan.clone());
        }
        Ok(plan)
    }

    pub fn run(&mut self, graph: &Graph, sources: &[Source], sinks: &mut [Sink], watcher: &mut Watcher) -> Result<()> {
        self.executor.gl.ensure_sound()?;
        let _entered = self.executor.gl.enter()?;
        self.tune(graph)?;
        let start = Instant::now();
        while let Err(error) = self.run_sweeps(graph, sources, sinks, watcher) {
            if error.kind() != ErrorKind::OutOfMemory || !self.shrink_tiles(graph) {
                if self.misfits.undo() {
                    self.choose_defaults(graph);
                }
                return Err(error);
            }
            log::warn!("{error}; trying again in {} tiles", self.tile_count());
        }
        self.proven = true;
        self.misfits.keep();
        self.executor.trim();
        log::debug!("ran {} tile(s) on {} in {:.1?}", self.tile_count(), self.settings.engine, start.elapsed());
        Ok(())
    }

    /// As [`Runner::run`], but the sinks are whole only once what this returns is stored in them.
    pub fn submit(&mut self, graph: &Graph, sources: &[Source], sinks: &mut [Sink]) -> Result<Option<Backlog>> {
        self.submitting = self.sweeps.is_none();
        let result = self.run(graph, sources, sinks, &mut |_, _, _| Ok(()));
        self.submitting = false;
        result.map(|()| self.backlog.take())
    }

    fn run_tiles(
        &mut self,
        graph: &Graph,
        sources: &[Source],
        sinks: &mut [Sink],
        watcher: &mut Watcher,
    ) -> Result<()> {
        self.backlog = None;
        self.executor.expect_repeats(self.connection.is_some() || !self.plans.is_empty());
        for tile in 0..self.tiling.count() {
            loop {
                let plan = self.plan(graph, tile)?;
                let prepared = self.executor.prepare(&plan);
                if self.step_down(&plan, graph) {
                    continue;
                }
                let result = prepared.and_then(|()| self.run_tile(graph, tile, &plan, (sources, sinks), watcher));
                if !self.step_down(&plan, graph) {
                    break result?;
                }
            }
        }
        Ok(())
    }

    fn run_tile(
        &mut self,
        graph: &Graph,
        tile: usize,
        plan: &Rc<Plan>,
        (sources, sinks): (&[Source], &mut [Sink]),
        watcher: &mut Watcher,
    ) -> Result<()> {
        let oracle = || Oracle::for_storage(self.tiling.tile(graph, tile), sources, self.settings.precision);
        let mut oracle = self.options.verify.then(oracle);
        let more_follows = tile + 1 < self.tiling.count() || self.submitting;
        let leaves = if let Some(connection) = &self.connection {
            if connection.proven { Leaves::Everything } else { Leaves::Nothing }
        } else if !more_follows {
            Leaves::Nothing
        } else if (tile == 0 && !self.proven) || plan.uses_winograd() {
            // The first draws of a shader may call for a smaller one, and an outlier for the plain sum.
            Leaves::Parcels
        } else {
            Leaves::Everything
        };
        self.executor.run_tile(plan, sources, sinks, (&mut self.backlog, leaves), &mut |executor, plan, step| {
            self.options.interrupt.check()?;
            oracle.iter_mut().try_for_each(|oracle| oracle.check(executor, plan, step))?;
            watcher(executor, plan, step)
        })?;
        self.backlog = (leaves != Leaves::Nothing).then(|| self.executor.backlog(plan.clone())).transpose()?;
        self.in_flight.extend(self.backlog.take_if(|_| self.connection.is_some()));
        Ok(())
    }

    /// Frees everything, and says whether the graph can be run in smaller tiles than it just was.
    fn shrink_tiles(&mut self, graph: &Graph) -> bool {
        self.executor.release_memory();
        let (before, tiles) = (self.tile_bytes, self.tile_count());
        while self.tile_bytes > SMALLEST_TILE_BYTES {
            self.tile_bytes /= 4;
            self.retile(graph);
            if self.tile_count() > tiles {
                return true;
            }
        }
        self.tile_bytes = before;
        self.retile(graph);
        false
    }

    /// Builds the programs of every tile's plan, and those that tuning would try.
    pub fn compile(&mut self, graph: &Graph) -> Result<Vec<Compiled>> {
        let gl = self.executor.gl.clone();
        let _entered = gl.enter()?;
        // A cached binary would take no time, and leave the compiler with nothing to say.
        let mut executor =
            Executor::new(&gl, Programs::new(&gl, &Cache::default(), self.options.dump_shaders.clone()))?;
        let (mut seen, mut all) = (HashSet::new(), Vec::new());
        for tile in 0..self.tiling.count() {
            all.extend(executor.compile(&*self.plan(graph, tile)?, &mut seen, &|| true)?);
        }
        if self.options.optimize == Optimize::Throughput
            && matches!(self.settings.engine, Engine::Fragment | Engine::Compute)
        {
            for plan in tune::candidate_plans(graph, &self.settings)? {
                all.extend(executor.compile(&plan, &mut seen, &|| true)?);
            }
        }
        Ok(all)
    }

    fn estimate_tiles(&mut self, graph: &Graph) -> Result<Estimate> {
        let mut estimate = Estimate { tiles: self.tiling.count(), ..Estimate::of(graph) };
        let mut programs = HashSet::new();
        for tile in 0..self.tiling.count() {
            let plan = self.plan(graph, tile)?;
            let mut constants = HashMap::new();
            for pass in plan.passes() {
                *if matches!(pass.mode, Mode::Dispatch(_)) { &mut estimate.dispatches } else { &mut estimate.draws } +=
                    1;
                programs.insert(pass.setup.shader.id);
                let sampled = pass.setup.bindings().filter_map(|binding| match binding {
                    Binding::Constant(values, _) | Binding::List(values) => Some(values),
                    Binding::Texture(_) => None,
                });
                constants.extend(
                    sampled
                        .chain(pass.block.iter().map(|(values, _)| values))
                        .map(|values| (values.id(), 4 * values.len() as u64)),
                );
            }
            estimate.copies += plan.steps.iter().filter(|step| matches!(step.action, Action::Copy { .. })).count();
            let bytes = plan.textures.iter().map(|spec| spec.bytes()).chain(constants.into_values()).sum();
            estimate.gpu_bytes = estimate.gpu_bytes.max(bytes);
        }
        Ok(Estimate { programs: programs.len(), ..estimate })
    }
}
