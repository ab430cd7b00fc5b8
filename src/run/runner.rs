//! Runs a graph's schedule on any engine: segment by segment, and tile by tile.

use std::collections::HashSet;
use std::rc::Rc;

use web_time::Instant;

use super::cpu;
use super::engine::GlEngine;
use super::estimate::Counter;
use super::exec::{Compiled, PendingReadback, Watcher};
use super::frames::Frames;
use crate::data::error::{ErrorKind, Result, bail};
use crate::data::memory::{Sink, Source};
use crate::data::op::Dims;
use crate::data::options::Options;
use crate::data::tensor::Tensor;
use crate::data::texture::{Surface, TextureSpec};
use crate::driver::Gl;
use crate::graph::{Graph, Output, Schedule, TileLimits};
use crate::plan::state_spec;

const SMALLEST_TILE_BYTES: u64 = 16 << 10;

/// What is left to collect of a run, unless it was on the `cpu` engine or has been waited for.
pub type Started = Result<Option<PendingReadback>>;

/// Where a graph's first input comes from.
#[derive(Clone, Copy, PartialEq, Default)]
pub enum InputKind {
    #[default]
    Floats,
    Bytes,
    Texture(Surface),
}

pub struct Runner {
    pub graph: Graph,
    input_kind: InputKind,
    schedule: Schedule,
    limits: TileLimits,
    options: Options,
    /// `None` for the `cpu` engine.
    engine: Option<GlEngine>,
    pub frames: Frames,
}

impl Runner {
    pub fn on_cpu(options: &Options) -> Self {
        let (graph, input_kind, schedule, frames) = Default::default();
        Self {
            graph,
            input_kind,
            schedule,
            limits: TileLimits::DEFAULT,
            options: options.clone(),
            engine: None,
            frames,
        }
    }

    pub fn on_gl(gl: &Rc<Gl>, options: &Options) -> Result<Self> {
        let limits = TileLimits { side: gl.caps.texture_size, ..TileLimits::DEFAULT };
        Ok(Self { limits, engine: Some(GlEngine::new(gl, options)?), ..Self::on_cpu(options) })
    }

    pub fn gl(&self) -> Option<&Rc<Gl>> {
        self.engine.as_ref().map(|engine| &engine.executor.gl)
    }

    /// Whether an input's values can make a run start again.
    pub fn uses_winograd(&self) -> bool {
        let transforms =
            |engine: &GlEngine| self.graph.convs().any(|(node, conv)| engine.plans.choices.of(node, conv).transforms());
        self.engine.as_ref().is_some_and(transforms)
    }

    /// Sets the graph that the other methods work on.
    pub fn load(&mut self, graph: Graph, input_kind: InputKind) {
        (self.graph, self.input_kind) = (graph, input_kind);
        let input = if let InputKind::Texture(surface) = input_kind { Some(surface) } else { None };
        self.engine.iter_mut().for_each(|engine| engine.load(&self.graph, input_kind == InputKind::Bytes, input));
        self.reschedule();
    }

    /// Has the graphs from now on read these inputs, from `first` on, where the last run left them on the GPU.
    pub fn recall_state(&mut self, first: usize, dims: Vec<Dims>) {
        self.engine.iter_mut().for_each(|engine| engine.plans.state.inputs = (first, dims.clone()));
    }

    /// Has the loaded graph leave its outputs from `first` on, on the GPU. Says whether it can.
    pub fn keep_state(&mut self, first: usize) -> bool {
        // Verifying needs every input in main memory.
        let Some(engine) = self.engine.as_mut().filter(|_| !self.options.verify) else { return false };
        let (dims, caps) =
            (Vec::from_iter(self.graph.outputs[first..].iter().map(|it| it.whole)), &engine.executor.gl.caps);
        let fits = |spec: TextureSpec| {
            spec.bytes() > 0 && spec.width.max(spec.height) <= caps.texture_size && spec.layers <= caps.array_layers
        };
        if !dims.iter().all(|&dims| caps.float_targets && fits(state_spec(dims))) {
            log::info!("this driver's textures cannot hold the model's state, so it goes through main memory");
            return false;
        }
        engine.plans.state.outputs = (first, dims);
        true
    }

    /// After a run, makes what it left on the GPU the next one's input.
    pub fn advance_state(&mut self) {
        self.engine
            .iter_mut()
            .for_each(|engine| engine.executor.resources.advance_state(engine.plans.state.outputs.1.len()));
    }

    pub fn read_state(&self, slot: usize, dims: Dims) -> Result<Vec<f32>> {
        let Some(engine) = &self.engine else { unreachable!("only a GL engine keeps state") };
        let _entered = engine.executor.gl.enter()?;
        engine.executor.resources.read_state(slot, dims)
    }

    fn reschedule(&mut self) {
        // A host's frame waits for a statistic only where tiles cannot be done without.
        let is_roomy = self.options.tile.is_none() && self.limits.bytes == TileLimits::DEFAULT.bytes;
        let choose =
            if matches!(self.input_kind, InputKind::Texture(_)) && is_roomy { Schedule::in_one } else { Schedule::new };
        self.schedule = choose(&self.graph, self.options.tile, self.limits);
        self.engine.iter_mut().for_each(|engine| engine.plans.forget());
    }

    /// Runs the graph to its end, and returns the values of each output.
    pub fn run(&mut self, sources: &[Source], watcher: &mut Watcher) -> Result<Vec<Vec<f32>>> {
        filled(room_for(&self.graph.outputs)?, |sinks| self.start(sources, sinks, watcher))
    }

    /// Gives the engine all the work. The sinks are whole once what this returns has been collected into them.
    pub fn start(&mut self, sources: &[Source], sinks: &mut [Sink], watcher: &mut Watcher) -> Started {
        let gl = self.gl().cloned();
        let _entered = gl.as_ref().map(|gl| gl.ensure_sound().and_then(|()| gl.enter())).transpose()?;
        self.engine.iter_mut().try_for_each(|engine| engine.begin_run(&self.graph, &self.schedule))?;
        let start = Instant::now();
        let pending = loop {
            match self.start_segments(sources, sinks, watcher) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && self.shrink_tiles() => {
                    log::warn!("{error}; trying again in {} tiles", self.schedule.tile_count());
                }
                outcome => break outcome,
            }
        };
        self.engine.iter_mut().for_each(|engine| engine.end_run(&self.graph, pending.is_ok()));
        log::debug!("ran {} tile(s) on {} in {:.1?}", self.schedule.tile_count(), self.options.engine, start.elapsed());
        pending
    }

    /// What each segment but the last gives is read back, and is a further input of those after it.
    fn start_segments(&mut self, sources: &[Source], sinks: &mut [Sink], watcher: &mut Watcher) -> Started {
        let (last, mut kept) = (self.schedule.segments.len() - 1, Vec::new());
        let own = &sources[..self.schedule.inputs];
        for segment in 0..last {
            let outputs = room_for(&self.schedule.segments[segment].graph.outputs)?;
            kept.extend(filled(outputs, |sinks| {
                self.start_tiles(segment, &Source::followed_by(own, &kept), sinks, watcher)
            })?);
            let done = (own.len()..).zip(&mut kept).filter(|(input, _)| !self.schedule.reads_later(segment, *input));
            done.for_each(|(_, values)| *values = Vec::new());
        }
        self.start_tiles(last, &Source::followed_by(own, &kept), sinks, watcher)
    }

    fn start_tiles(
        &mut self,
        segment: usize,
        sources: &[Source],
        sinks: &mut [Sink],
        watcher: &mut Watcher,
    ) -> Started {
        let (before, mut last) = (self.schedule.tiles().take_while(|tile| tile.segment < segment).count(), None);
        for tile in self.schedule.tiles_of(segment) {
            let Some(engine) = &mut self.engine else {
                cpu::run(&tile.graph(), sources, sinks, &self.options.interrupt)?;
                continue;
            };
            let pending = engine.start_tile(&self.graph, tile, sources, sinks, watcher)?;
            if engine.plans.draws_to_host(tile) {
                self.frames.queue(pending);
            } else if let Some(earlier) = last.replace(pending) {
                // The GPU has this tile's work, so this is the time to unpack the one before.
                earlier.collect(sinks)?;
            }
            self.options.progress.inspect(|tell| tell(before + tile.index + 1, self.schedule.tile_count()));
        }
        Ok(last)
    }

    /// Frees everything, and says whether the graph can be run in smaller tiles than it just was.
    fn shrink_tiles(&mut self) -> bool {
        self.engine.iter_mut().for_each(|engine| engine.executor.release_memory());
        let (before, tiles) = (self.limits, self.schedule.tile_count());
        while self.limits.bytes > SMALLEST_TILE_BYTES {
            self.limits.bytes /= 4;
            self.reschedule();
            if self.schedule.tile_count() > tiles {
                return true;
            }
        }
        self.limits = before;
        self.reschedule();
        false
    }

    /// Draws the graph's result to the host's texture of this name. Its input must be bound already.
    pub fn draw_frame(&mut self, sources: &[Source], name: u32, surface: Surface) -> Result<()> {
        let Some(engine) = &mut self.engine else { unreachable!("only a GL engine binds an input") };
        let earlier = self.frames.check_finished(self.schedule.tile_count());
        let (framebuffer, _attached) = self.frames.attach(&engine.executor.gl, name, surface)?;
        engine.aim_at(&self.graph, framebuffer, surface);
        self.start(sources, &mut [], &mut None).and(earlier)
    }

    pub fn count(&mut self, counter: &mut Counter) -> Result<()> {
        counter.add_graph(&self.graph, self.schedule.tile_count());
        let Some(engine) = &mut self.engine else { return Ok(()) };
        self.schedule.tiles().try_for_each(|tile| engine.plans.get(tile).map(|plan| counter.add_plan(&plan)))
    }

    /// Builds the programs that are not in `seen`.
    pub fn compile(&mut self, seen: &mut HashSet<u128>) -> Result<Vec<Compiled>> {
        let Some(engine) = &mut self.engine else { bail!(Unsupported, "the cpu engine has no shaders to compile") };
        engine.compile(&self.graph, &self.schedule, seen)
    }
}

/// Has `start` write to `outputs`, and waits for it.
fn filled(mut outputs: Vec<Vec<f32>>, start: impl FnOnce(&mut [Sink]) -> Started) -> Result<Vec<Vec<f32>>> {
    let mut sinks: Vec<_> = outputs.iter_mut().map(|values| Sink::F32(values)).collect();
    start(&mut sinks)?.map_or(Ok(()), |pending| pending.collect(&mut sinks))?;
    Ok(outputs)
}

pub fn room_for(outputs: &[Output]) -> Result<Vec<Vec<f32>>> {
    outputs.iter().map(|output| Tensor::zeros(output.shape.clone()).map(Tensor::into_data)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::op::Binary;
    use crate::data::tensor::noise;
    use crate::graph::{Builder, Fusion, Padding, Sliding, Value};

    #[test]
    fn a_network_that_is_cut_into_segments_keeps_its_results() {
        let mut b = Builder::default();
        let (x, weights) = (b.input(0, &[1, 2, 70, 60], false).unwrap(), Value::from_floats(&[2, 2, 3, 3], noise(36)));
        let mut layers = vec![x];
        for index in 0..24 {
            layers.push(b.conv(&layers[index], &weights, None, 1, &Sliding::padded(Padding::SameUpper)).unwrap());
        }
        // One result skips most segments, and one is an output from the middle.
        let sum = b.binary(Binary::Add, &layers[24], &layers[1]).unwrap();
        let (graph, input) = (b.finish(&[sum, layers[11].clone()], Fusion::Any).unwrap(), noise(2 * 70 * 60));
        let gl = crate::driver::open(None, None).unwrap();
        for mut runner in [Runner::on_cpu(&Options::default()), Runner::on_gl(&gl, &Options::default()).unwrap()] {
            let [whole, cut] = [TileLimits::DEFAULT.bytes, 6 << 10].map(|bytes| {
                runner.limits.bytes = bytes;
                runner.load(graph.clone(), InputKind::Floats);
                (runner.run(&[Source::F32(&input)], &mut None).unwrap(), runner.schedule.segments.len())
            });
            assert!(whole.1 == 1 && cut.1 > 2, "{} segments", cut.1);
            assert!(whole.0 == cut.0);
        }
    }
}
