//! Measures where a run's time goes, and how fast the driver could be at best.
//!
//! GL calls return before their work is done, so a clock around them tells nothing. A [`Stopwatch`] waits for the
//! GPU wherever a run passes from one phase or layer to the next.

mod clock;
mod load;
mod tally;

use std::rc::Rc;
use std::time::Duration;

use self::clock::Clock;
use self::load::Work;
use self::tally::Tally;
use crate::api::device::Device;
use crate::api::session::{Session, views};
use crate::data::error::{Result, ensure};
use crate::data::options::Engine;
use crate::data::tensor::Tensor;
use crate::run::exec::AfterStep;

/// Times runs on one device.
///
/// ```
/// use fragconv::timing::Stopwatch;
/// use fragconv::{Device, Model, Session, Tensor};
///
/// let device = Device::open()?;
/// let (mut session, inputs) = (Session::new(&device, &Model::upscaler())?, [Tensor::zeros([1, 1, 24, 32])?]);
/// session.run(&inputs)?; // compiles
/// let timing = Stopwatch::new(&device)?.time(&mut session, &inputs)?;
/// assert_eq!(timing.uploaded_bytes, 24 * 32 * 4);
/// for layer in &timing.layers {
///     println!("{}: {:?}", layer.name, layer.gpu);
/// }
/// # Ok::<(), fragconv::Error>(())
/// ```
#[derive(Debug)]
pub struct Stopwatch {
    device: Device,
    /// The driver has timer queries, and they told the time of a long draw.
    trusts_queries: bool,
}

/// The phases of one run, and the bytes that it moved.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Timing {
    /// Rearranging the inputs and handing them to the driver.
    pub upload: Duration,
    /// Draws, dispatches, clears and copies.
    pub gpu: Duration,
    /// Fetching the outputs and rearranging them.
    pub readback: Duration,
    /// Whether the GPU's times come from timer queries. If not, they are the wall clock's, up to `glFinish`.
    pub timer_queries: bool,
    /// The input values that went to the GPU, in bytes.
    pub uploaded_bytes: u64,
    /// The texels that draws and dispatches covered, in bytes. Partial sums count each time that they are written.
    pub written_bytes: u64,
    /// The texels that were copied from one texture to another, in bytes.
    pub copied_bytes: u64,
    /// The output values that came back, in bytes.
    pub read_back_bytes: u64,
    /// The layers that drew or dispatched, in order. Their times add up to [`gpu`](Self::gpu).
    pub layers: Vec<LayerTiming>,
}

/// One layer's part in a run, with whatever was fused into it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct LayerTiming {
    /// The name in the model's file.
    pub name: String,
    /// The kind of operator that the layer became.
    pub operator: &'static str,
    /// Counted the direct way. Where tiles overlap, the overlap counts for each.
    pub multiply_adds: u64,
    /// Draws and dispatches.
    pub passes: usize,
    /// How long they took.
    pub gpu: Duration,
}

/// The best that a driver managed on shaders that do one thing only.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Ceilings {
    /// Multiply-adds of 32-bit floats a second. Each counts as two floating-point operations.
    pub multiply_adds_per_second: f64,
    /// Bytes read plus bytes written a second, by a shader that copies a float texture.
    pub bytes_per_second: f64,
}

impl Stopwatch {
    /// Finds out whether the driver's timer queries agree with the wall clock, which takes a moment.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn new(device: &Device) -> Result<Self> {
        let _entered = device.gl.enter()?;
        // A copy takes a large area to last, and llvmpipe's queries are right for small ones only.
        let (lap, _) = load::best_of(&device.gl, Work::Copy, false, 2)?;
        log::debug!("a draw of {:.1?} took {:.1?} by timer queries", lap.wall, lap.gpu);
        Ok(Self { device: device.clone(), trusts_queries: lap.clocks_agree() })
    }

    /// Runs the session once and drops the outputs. The waits make that a little slower than [`Session::run`].
    ///
    /// Run the session on inputs of these sizes first. Drivers compile as late as a program's first draw, so a
    /// first run's phases have compiling mixed in.
    ///
    /// # Errors
    /// As [`Session::run`]; also if the session is not on this device, or is on the `cpu` engine.
    pub fn time(&self, session: &mut Session, inputs: &[Tensor]) -> Result<Timing> {
        let gl = &self.device.gl;
        let here = session.runner.gl().is_some_and(|own| Rc::ptr_eq(own, gl));
        ensure!(here, Invalid, "a stopwatch times only sessions that run shaders on its own device");
        let _entered = gl.enter()?;
        let mut tally = Tally::start(Clock::new(gl)?);
        let watcher: &mut AfterStep = &mut |_, plan, step| {
            tally.watch(plan, step);
            Ok(())
        };
        session.submit_watched(&views(inputs), &mut Some(watcher))?.collect()?;
        Ok(tally.finish(self.trusts_queries))
    }

    /// Measures the ceilings of the kind of shader that `engine` uses, in a fraction of a second. Some GPUs give
    /// fragment shaders far less of their hardware than compute shaders.
    ///
    /// # Errors
    /// If the device cannot run the engine, the engine is `cpu`, or the driver fails.
    pub fn ceilings(&self, engine: Engine) -> Result<Ceilings> {
        ensure!(engine != Engine::Cpu, Invalid, "the cpu engine runs no shaders, so a driver sets it no ceilings");
        self.device.supports(engine)?;
        let _entered = self.device.gl.enter()?;
        let rate = |work| load::best_of(&self.device.gl, work, engine.is_compute(), 5).map(|(_, rate)| rate);
        Ok(Ceilings { multiply_adds_per_second: rate(Work::MultiplyAdd)?, bytes_per_second: rate(Work::Copy)? })
    }
}
