//! A graph, an input and the oracle's result.

use std::path::Path;
use std::rc::Rc;

use crate::data::error::{Result, bail};
use crate::data::memory::{Sink, Source};
use crate::data::tensor::noise;
use crate::driver::Gl;
use crate::driver::cache::Cache;
use crate::graph::Graph;
use crate::plan::{Choices, Memo, Plan, Settings, lower};
use crate::run::cpu;
use crate::run::exec::Executor;

pub struct Problem {
    pub graph: Graph,
    input: Vec<f32>,
    expected: Vec<f32>,
}

impl Problem {
    /// For a graph with one input and one output.
    pub fn new(graph: Graph) -> Result<Self> {
        let input = noise(graph.nodes[0].dims.iter().product());
        let mut expected = vec![0.0; graph.outputs[0].whole.iter().product()];
        cpu::run(&graph, &[Source::F32(&input)], &mut [Sink::F32(&mut expected)], &Default::default())?;
        Ok(Self { graph, input, expected })
    }

    /// Runs it with these choices, and returns the plan if the result was right. The shaders are written to `dump`.
    pub fn solve(&self, gl: &Rc<Gl>, settings: &Settings, choices: &Choices, dump: Option<&Path>) -> Result<Plan> {
        let plan = lower(&self.graph, settings, choices, &mut Memo::new(&settings.caps))?;
        let _entered = gl.enter()?;
        let mut executor = Executor::new(gl, &Cache::default(), dump.map(Into::into))?;
        let output = self.run(&mut executor, &plan, &self.input)?;
        compare(&output, &self.expected, settings.caps.float_targets).map(|()| plan)
    }

    /// The context must be entered.
    pub fn run(&self, executor: &mut Executor, plan: &Plan, input: &[f32]) -> Result<Vec<f32>> {
        let mut output = vec![f32::NAN; self.expected.len()];
        executor.prepare(plan)?;
        executor.run(plan, &[Source::F32(input)], &mut [Sink::F32(&mut output)])?;
        Ok(output)
    }
}

/// `exact` says that every value was stored in 32 bits.
pub fn compare(got: &[f32], expected: &[f32], exact: bool) -> Result<()> {
    let peak = expected.iter().fold(1.0, |peak, value| value.abs().max(peak));
    let allowed = if exact { 1e-4 } else { 3e-2 * peak };
    let mut wrong =
        got.iter().zip(expected).enumerate().filter(|(_, (got, want))| got.is_nan() || (*got - *want).abs() >= allowed);
    if let Some((index, (got, want))) = wrong.next() {
        let count = wrong.count() + 1;
        bail!(
            Numeric,
            "{count} of {} values differ from the CPU's; value {index} is {got}, not {want}",
            expected.len()
        );
    }
    Ok(())
}
