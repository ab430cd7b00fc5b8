//! What was measured, as the terminal, JSON and HTML reports all see it.

use std::time::Duration;

use clap::ValueEnum;
use fragconv::timing::{Ceilings, Timing};
use fragconv::{DeviceInfo, Engine, ErrorKind, Estimate, Optimize, Precision};

use super::stats::Spread;
use crate::support::errors::told;

pub struct Report {
    /// `None` if only the `cpu` engine ran.
    pub driver: Option<DeviceInfo>,
    pub cpu: String,
    pub optimize: Optimize,
    pub precision: Precision,
    pub per_layer: bool,
    /// Each with a row for the same engines, in the same order.
    pub heats: Vec<Heat>,
}

/// One workload on every engine.
pub struct Heat {
    pub name: String,
    pub about: String,
    /// Where in a sweep this is.
    pub point: Option<(Axis, usize)>,
    pub input_shapes: Vec<Vec<usize>>,
    pub multiply_adds: u64,
    pub rows: Vec<Row>,
}

/// What a sweep varies.
#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Axis {
    Size,
    Channels,
    Kernel,
}

impl Axis {
    pub fn name(self) -> &'static str {
        match self {
            Self::Size => "size",
            Self::Channels => "channels",
            Self::Kernel => "kernel",
        }
    }

    pub fn default_values(self) -> Vec<usize> {
        match self {
            Self::Size => vec![16, 32, 64, 128, 256, 512],
            Self::Channels => vec![1, 2, 4, 8, 16, 32, 64],
            Self::Kernel => vec![1, 3, 5, 7, 9, 11],
        }
    }
}

pub struct Row {
    pub engine: Engine,
    pub result: Result<Figures, Failure>,
}

/// Why a row has no figures.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Failed(String),
    #[error("the output is off by {error:.1e}, where {allowed:.1e} is allowed")]
    Wrong { error: f32, allowed: f32 },
}

pub struct Figures {
    /// The timed runs, in milliseconds and in order.
    pub times: Vec<f64>,
    pub warm: Spread,
    pub first_ms: f64,
    /// The part of the first run that went on reading the model.
    pub load_ms: f64,
    pub max_error: f32,
    pub counts: Estimate,
    /// `None` for the `cpu` engine, as are the ceilings.
    pub phases: Option<Timing>,
    pub ceilings: Option<Ceilings>,
}

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

/// Two operations for each multiply-add.
pub fn gflops(multiply_adds: u64, ms: f64) -> f64 {
    2.0 * multiply_adds as f64 / ms / 1e6
}

pub fn ceiling_gflops(ceilings: &Ceilings) -> f64 {
    2.0 * ceilings.multiply_adds_per_second / 1e9
}

impl Report {
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.heats.iter().flat_map(|heat| &heat.rows)
    }

    pub fn engines(&self) -> Vec<Engine> {
        self.heats.iter().take(1).flat_map(|heat| &heat.rows).map(|row| row.engine).collect()
    }

    pub fn is_software(&self) -> bool {
        self.driver.as_ref().is_some_and(|driver| driver.software)
    }

    /// The ceilings of each kind of shader that ran.
    pub fn ceilings(&self) -> Vec<(Engine, Ceilings)> {
        let of = |kind| {
            let mut rows = self.rows().filter(|row| shader_kind(row.engine) == Some(kind));
            Some((kind, rows.find_map(|row| row.result.as_ref().ok()?.ceilings)?))
        };
        [Engine::Fragment, Engine::Compute].into_iter().filter_map(of).collect()
    }

    /// How the GPU's part of a run was timed, if there was one.
    pub fn timer(&self) -> Option<&'static str> {
        let phases = self.rows().filter_map(|row| row.result.as_ref().ok()?.phases.as_ref());
        let by_queries: Vec<_> = phases.map(|phases| phases.timer_queries).collect();
        match (by_queries.contains(&true), by_queries.contains(&false)) {
            (true, false) => Some("timer queries, which agree with the clock"),
            (true, true) => Some("timer queries where they agree with the clock, and glFinish elsewhere"),
            (false, true) => Some("glFinish and the clock, as timer queries are missing or disagree with it"),
            (false, false) => None,
        }
    }
}

/// The tuned engine that runs the same kind of shader as `engine`.
pub fn shader_kind(engine: Engine) -> Option<Engine> {
    match engine {
        Engine::Cpu => None,
        Engine::Compute | Engine::ComputeNaive => Some(Engine::Compute),
        _ => Some(Engine::Fragment),
    }
}

impl Heat {
    /// A short name: the workload's, or its place in a sweep.
    pub fn label(&self) -> String {
        self.point.map_or_else(|| self.name.clone(), |(axis, value)| format!("{} {value}", axis.name()))
    }

    pub fn timed(&self) -> impl Iterator<Item = (Engine, &Figures)> {
        self.rows.iter().filter_map(|row| Some((row.engine, row.result.as_ref().ok()?)))
    }

    pub fn warm(&self, engine: Engine) -> Option<Spread> {
        self.timed().find(|&(timed, _)| timed == engine).map(|(_, figures)| figures.warm)
    }

    /// The times of the engine with the lowest median.
    pub fn best(&self) -> Option<Spread> {
        self.timed().map(|(_, figures)| figures.warm).min_by(|a, b| a.median.total_cmp(&b.median))
    }

    /// The fastest engine and those that tie with it.
    pub fn leaders(&self) -> Vec<Engine> {
        let leads = |figures: &Figures| self.best().is_some_and(|best| best.ties(&figures.warm));
        self.timed().filter(|(_, figures)| leads(figures)).map(|(engine, _)| engine).collect()
    }

    /// The rate of the GPU's work alone, as a share of the multiply-add ceiling.
    pub fn share_of_ceiling(&self, figures: &Figures) -> Option<f64> {
        let gpu = figures.phases.as_ref().map(|phases| phases.gpu).filter(|gpu| !gpu.is_zero())?;
        Some(gflops(self.multiply_adds, milliseconds(gpu)) / ceiling_gflops(&figures.ceilings?))
    }
}

impl Row {
    pub fn status(&self) -> &'static str {
        match self.result {
            Ok(_) => "ok",
            Err(Failure::Unavailable(_)) => "unavailable",
            Err(Failure::Failed(_)) => "failed",
            Err(Failure::Wrong { .. }) => "wrong",
        }
    }

    /// An engine that the driver lacks is no fault.
    pub fn is_fault(&self) -> bool {
        matches!(self.result, Err(Failure::Failed(_) | Failure::Wrong { .. }))
    }
}

impl Figures {
    /// What the first run took beyond loading and a warm run. Timing the compiler's calls would miss most of it,
    /// since drivers put off compiling until a program's first draw.
    pub fn compile_ms(&self) -> f64 {
        (self.first_ms - self.load_ms - self.warm.median).max(0.0)
    }
}

impl From<fragconv::Error> for Failure {
    fn from(error: fragconv::Error) -> Self {
        match error.kind() {
            ErrorKind::Unsupported => Self::Unavailable(told(error)),
            _ => Self::Failed(told(error)),
        }
    }
}
