//! Times one candidate against the default, on a sample.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::Duration;

use web_time::Instant;

use super::sample::Sample;
use crate::data::error::{Result, ensure};
use crate::data::memory::{Sink, Source};
use crate::data::options::Precision;
use crate::data::tensor::noise;
use crate::driver::Gl;
use crate::plan::{Action, Plan, Settings, Variant};
use crate::run::exec::Executor;

/// The two are timed in so many rounds, with those past the fewest only while there is time.
const ROUNDS: RangeInclusive<usize> = 3..=15;
const TIME_FOR_ROUNDS: Duration = Duration::from_millis(200);

pub struct Track<'a> {
    settings: &'a Settings,
    /// The default's, which keeps its programs from race to race.
    usual: Executor,
    /// How long this driver last took to compile a byte of GLSL.
    pace: Option<Duration>,
}

fn text_bytes(plan: &Plan) -> u32 {
    let shaders: HashMap<_, _> =
        plan.passes().map(|pass| (pass.setup.shader.id, pass.setup.shader.text.len() as u32)).collect();
    shaders.values().sum()
}

impl<'a> Track<'a> {
    pub fn new(gl: &Rc<Gl>, settings: &'a Settings) -> Result<Self> {
        Ok(Self { settings, usual: Executor::uncached(gl)?, pace: None })
    }

    /// The candidate's time as a share of the default's, or no time if it fails or disagrees with the default.
    /// `None` if compiling it is expected to take longer than is `left`.
    pub fn race(&mut self, sample: &Sample, variant: Variant, left: Duration) -> Result<Option<Option<f32>>> {
        if left.is_zero() {
            return Ok(None);
        }
        let (conv, start) = (sample.quick_to_compile(variant), Instant::now());
        let mut usual = sample.plan(&conv, sample.candidates[0], self.settings)?;
        let expected = first_run(&mut self.usual, &mut usual, sample)?;
        let pace = *self.pace.get_or_insert_with(|| start.elapsed() / text_bytes(&usual));
        let plan = sample.plan(&conv, variant, self.settings);
        if plan.as_ref().is_ok_and(|plan| start.elapsed() + pace * text_bytes(plan) > left) {
            return Ok(None);
        }

        let tolerance = if self.settings.precision == Precision::F32 { 1e-5 } else { 1e-2 }
            * (conv.weights.len() / conv.outputs) as f32;
        let attempt = |mut plan: Plan| {
            let (mut executor, start) = (Executor::uncached(&self.usual.gl)?, Instant::now());
            let output = first_run(&mut executor, &mut plan, sample)?;
            self.pace = Some(start.elapsed() / text_bytes(&plan));
            ensure!(
                output.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance),
                Numeric,
                "it gives another result"
            );
            // In alternation, so that a busy moment does not fall on one alone.
            let (start, mut shares) = (Instant::now(), Vec::new());
            while shares.len() < *ROUNDS.start() || (shares.len() < *ROUNDS.end() && start.elapsed() < TIME_FOR_ROUNDS)
            {
                shares.push(time(&mut executor, &plan)?.div_duration_f32(time(&mut self.usual, &usual)?));
            }
            // The median, since one lucky run would decide a minimum.
            shares.sort_by(f32::total_cmp);
            Ok(shares[shares.len() / 2])
        };
        let share =
            plan.and_then(attempt).inspect(|share| log::debug!("{share:.2} of the default's time for {variant}"));
        Ok(Some(share.inspect_err(|error| log::debug!("{variant} is left out: {error}")).ok()))
    }
}

/// Returns the result, and leaves only the drawing in the plan: the input stays in its texture.
fn first_run(executor: &mut Executor, plan: &mut Plan, sample: &Sample) -> Result<Vec<f32>> {
    let (input, mut output) = (noise(plan.layers[0].dims.iter().product()), vec![0.0; sample.dims.iter().product()]);
    executor.prepare(plan)?;
    executor.run(plan, &[Source::F32(&input)], &mut [Sink::F32(&mut output)])?;
    plan.steps.retain(|step| !matches!(step.action, Action::Upload { .. } | Action::Download(_)));
    Ok(output)
}

fn time(executor: &mut Executor, plan: &Plan) -> Result<Duration> {
    let start = Instant::now();
    executor.run(plan, &[], &mut [])?;
    executor.gl.finish();
    Ok(start.elapsed())
}
