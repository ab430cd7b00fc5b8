//! Holds each layer of a run to the CPU oracle.

use super::cpu;
use super::exec::Executor;
use crate::data::error::{Result, bail};
use crate::data::memory::Source;
use crate::data::op::positions;
use crate::data::options::Precision;
use crate::graph::Graph;
use crate::plan::{Action, Plan};

pub struct Verifier {
    /// The oracle's values for each node.
    expected: Vec<Vec<f32>>,
    /// How far a value may be off, as a share of its layer's largest.
    tolerance: f32,
}

impl Verifier {
    pub fn new(graph: &Graph, inputs: &[Source], precision: Precision) -> Result<Self> {
        let mut expected = Vec::new();
        cpu::evaluate(graph, inputs, |_, values| {
            expected.push(values.to_vec());
            Ok(())
        })?;
        Ok(Self { expected, tolerance: if precision == Precision::F32 { 1e-3 } else { 3e-2 } })
    }

    /// Compares the layer that `step` completes, if it does.
    pub fn check(&self, executor: &mut Executor, plan: &Plan, step: usize) -> Result<()> {
        let index = plan.steps[step].layer;
        let uploaded = matches!(plan.steps[step].action, Action::Upload { .. });
        if plan.steps.get(step + 1).is_some_and(|next| next.layer == index) || uploaded {
            return Ok(());
        }
        let (layer, expected) = (&plan.layers[index], &self.expected[index]);
        let peak =
            expected.iter().filter(|value| value.is_finite()).fold(0.0, |peak: f32, value| peak.max(value.abs()));
        let agrees = |got: f32, want: f32| {
            got == want || (got.is_nan() && want.is_nan()) || (got - want).abs() <= self.tolerance * peak + 1e-6
        };
        let values = executor.read(&layer.result, layer.dims)?;
        let mut wrong =
            positions(layer.dims).zip(values.iter().zip(expected)).filter(|&(_, (&got, &want))| !agrees(got, want));
        if let Some((at, (got, want))) = wrong.next() {
            let (name, operator, count) = (&layer.name, layer.operator, wrong.count() + 1);
            bail!(
                Numeric,
                "layer {name:?} ({operator}) is the first that differs from the CPU, in {count} of {} values; at {at:?} it gives {got}, not {want}",
                values.len()
            );
        }
        Ok(())
    }
}
