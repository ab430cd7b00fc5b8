//! Runs one workload on each engine: first cold, then checked, then warm and in alternation.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use fragconv::selftest::Reference;
use fragconv::timing::{Ceilings, Stopwatch, Timing};
use fragconv::{Device, Engine, Options, Session, Tensor};
use indicatif::ProgressBar;

use super::workload::Workload;
use crate::pages::bench::results::{Failure, Figures, Heat, Row, milliseconds, shader_kind};
use crate::pages::bench::stats::{Quota, Spread, Standing, next_turn};
use crate::support::text::printable;

/// Runs that are split into phases are repeated up to this often, while they fit in this time.
const MAX_PHASE_RUNS: usize = 9;
const PHASE_BUDGET: Duration = Duration::from_millis(400);

pub struct Entry {
    pub engine: Engine,
    pub options: Options,
    /// `None` lets a slow engine off with fewer runs.
    pub quota: Option<Quota>,
}

pub struct Race {
    /// `None` if only the `cpu` engine runs.
    device: Option<Device>,
    entries: Vec<Entry>,
    tolerance: f32,
    /// Made late, as its shader would do some of the driver's starting up for the first engine.
    stopwatch: Option<Stopwatch>,
    ceilings: HashMap<Engine, Option<Ceilings>>,
}

/// An engine that is still in the race.
struct Runner {
    session: Session,
    load_ms: f64,
    first_ms: f64,
    /// Those of the latest run.
    outputs: Vec<Tensor>,
    max_error: f32,
    quota: Quota,
    times: Vec<f64>,
    phases: Vec<Timing>,
}

type Lane = Result<Runner, Failure>;

/// Takes a step in a lane that is still open, and closes it if the step fails.
fn advance(lane: &mut Lane, step: impl FnOnce(&mut Runner) -> Result<(), Failure>) {
    if let Some(failure) = lane.as_mut().ok().and_then(|runner| step(runner).err()) {
        *lane = Err(failure);
    }
}

impl Race {
    pub fn new(device: Option<Device>, entries: Vec<Entry>, tolerance: f32) -> Self {
        Self { device, entries, tolerance, stopwatch: None, ceilings: HashMap::new() }
    }

    /// Fails only if the workload is at fault. An engine's failure is its row's.
    pub fn run(&mut self, workload: &Workload, bar: &ProgressBar) -> Result<Heat> {
        let inputs = &workload.inputs[..];
        let say =
            |engine: Engine, doing: &str| bar.set_message(format!("{}: {engine}, {doing}", printable(&workload.name)));
        let model = (workload.load)()?;
        let multiply_adds = Session::on_cpu(&model).estimate(inputs)?.multiply_adds;

        let mut lanes = Vec::new();
        for entry in &self.entries {
            say(entry.engine, "first run");
            lanes.push(self.first_run(entry, workload));
        }

        say(Engine::Cpu, "working out the right result");
        let reference = Reference::new(&model, inputs, self.tolerance)?;

        if self.stopwatch.is_none() {
            self.stopwatch = self.device.as_ref().map(Stopwatch::new).transpose()?;
        }
        for (entry, lane) in self.entries.iter().zip(&mut lanes) {
            say(entry.engine, "warming up");
            advance(lane, |runner| runner.check(&reference));
            advance(lane, |runner| runner.warm_up(entry, self.stopwatch.as_ref(), inputs));
        }

        let progress = |lane: &Lane| lane.as_ref().map_or(1.0, |runner| runner.quota.progress(&runner.times));
        let take_turns = |lanes: &mut [Lane]| {
            while let Some(turn) = next_turn(lanes.iter().map(progress)) {
                advance(&mut lanes[turn], |runner| {
                    say(self.entries[turn].engine, &format!("run {}", runner.times.len() + 1));
                    runner.timed_run(inputs)
                });
            }
        };
        take_turns(&mut lanes);
        let rivals = self.entries.iter().zip(&mut lanes).filter(|(entry, _)| {
            matches!(entry.engine, Engine::Fragment | Engine::Compute) && entry.quota == Some(Quota::FULL)
        });
        if let [Ok(a), Ok(b)] = &mut rivals.map(|(_, lane)| lane.as_mut()).collect::<Vec<_>>()[..]
            && Spread::of(&a.times).against(&Spread::of(&b.times)) == Standing::Unclear
            && let (Some(for_a), Some(for_b)) = (Quota::more_than(&a.times), Quota::more_than(&b.times))
        {
            (a.quota, b.quota) = (for_a, for_b);
            take_turns(&mut lanes);
        }

        let mut rows = Vec::new();
        for (index, lane) in lanes.into_iter().enumerate() {
            let engine = self.entries[index].engine;
            say(engine, "timing the phases");
            rows.push(Row { engine, result: lane.and_then(|runner| self.finish(engine, runner, &reference, inputs)) });
        }
        let input_shapes = inputs.iter().map(|input| input.shape().to_vec()).collect();
        let (name, about) = (workload.name.clone(), workload.about.clone());
        Ok(Heat { name, about, point: None, input_shapes, multiply_adds, rows })
    }

    fn first_run(&self, entry: &Entry, workload: &Workload) -> Lane {
        let start = Instant::now();
        let model = (workload.load)()?;
        let load_ms = milliseconds(start.elapsed());
        let mut session = match &self.device {
            Some(device) => Session::with_options(device, &model, &entry.options)?,
            None => Session::on_cpu(&model),
        };
        let outputs = session.run(&workload.inputs)?;
        let first_ms = milliseconds(start.elapsed());
        let (times, phases) = Default::default();
        Ok(Runner { session, load_ms, first_ms, outputs, max_error: 0.0, quota: Quota::FULL, times, phases })
    }

    fn finish(
        &mut self,
        engine: Engine,
        mut runner: Runner,
        reference: &Reference,
        inputs: &[Tensor],
    ) -> Result<Figures, Failure> {
        // A warm run reuses textures, so it can be wrong where the first was right.
        runner.check(reference)?;
        let phases = self.stopwatch.as_ref().map(|stopwatch| runner.median_phases(stopwatch, inputs)).transpose()?;
        Ok(Figures {
            warm: Spread::of(&runner.times),
            counts: runner.session.estimate(inputs)?,
            phases: phases.flatten(),
            ceilings: self.ceilings(engine),
            times: runner.times,
            first_ms: runner.first_ms,
            load_ms: runner.load_ms,
            max_error: runner.max_error,
        })
    }

    /// Measured once for each kind of shader.
    fn ceilings(&mut self, engine: Engine) -> Option<Ceilings> {
        let (kind, stopwatch) = (shader_kind(engine)?, self.stopwatch.as_ref()?);
        *self.ceilings.entry(kind).or_insert_with(|| {
            stopwatch.ceilings(kind).inspect_err(|error| log::warn!("{kind} shaders get no ceilings: {error}")).ok()
        })
    }
}

impl Runner {
    fn check(&mut self, reference: &Reference) -> Result<(), Failure> {
        let error =
            reference.check(&self.outputs).map_err(|miss| Failure::Wrong { error: miss.error, allowed: miss.allowed });
        self.max_error = self.max_error.max(error?);
        Ok(())
    }

    /// This run is split into phases, which spares a slow engine another. It counts only for an engine that is too
    /// slow for a second timed run, whose first run must do as its warm-up.
    fn warm_up(&mut self, entry: &Entry, stopwatch: Option<&Stopwatch>, inputs: &[Tensor]) -> Result<(), Failure> {
        if let Some(stopwatch) = stopwatch.filter(|_| entry.engine != Engine::Cpu) {
            self.phases.push(stopwatch.time(&mut self.session, inputs)?);
        }
        let pace = self.phases.first().map_or(self.first_ms, |phases| milliseconds(total(phases)));
        self.quota = entry.quota.unwrap_or(Quota::at_pace(pace));
        if entry.quota.is_none() && !self.phases.is_empty() && self.quota.progress(&[pace]) >= 1.0 {
            self.times.push(pace);
        }
        Ok(())
    }

    fn timed_run(&mut self, inputs: &[Tensor]) -> Result<(), Failure> {
        let start = Instant::now();
        self.outputs = self.session.run(inputs)?;
        self.times.push(milliseconds(start.elapsed()));
        Ok(())
    }

    /// The phases of the run whose total is the median.
    fn median_phases(&mut self, stopwatch: &Stopwatch, inputs: &[Tensor]) -> Result<Option<Timing>, Failure> {
        if self.phases.is_empty() {
            return Ok(None);
        }
        // The warm-up may have had to compile, since llvmpipe does so again for state that other shaders left.
        let pace = Duration::from_secs_f64(Spread::of(&self.times).median / 1e3);
        self.phases.retain(|phases| total(phases) < 2 * pace);
        while self.phases.len() < MAX_PHASE_RUNS && pace * self.phases.len() as u32 <= PHASE_BUDGET {
            self.phases.push(stopwatch.time(&mut self.session, inputs)?);
        }
        self.phases.sort_by_key(total);
        Ok(Some(self.phases.swap_remove((self.phases.len() - 1) / 2)))
    }
}

fn total(phases: &Timing) -> Duration {
    phases.upload + phases.gpu + phases.readback
}
