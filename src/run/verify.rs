//! Holds results to the CPU oracle, each value by the size of its own terms.

use super::cpu;
use super::exec::Executor;
use crate::cpu::rounding::{self, Inexact};
use crate::data::error::{Result, bail};
use crate::data::memory::{Sink, Source};
use crate::data::op::{Op, positions};
use crate::data::options::Precision;
use crate::graph::{Edge, Graph};
use crate::plan::Plan;

/// The right values of a tensor, and how far each may be off.
#[derive(Debug, Clone, Default)]
pub struct Expected {
    pub values: Vec<f32>,
    pub errors: Vec<f32>,
}

impl Expected {
    /// Allows no value more than the share `tolerance` of the largest, however its terms cancel.
    pub fn capped(mut self, tolerance: f32) -> Self {
        let peak = self.values.iter().filter(|value| value.is_finite()).fold(0.1, |peak, value| value.abs().max(peak));
        self.errors.iter_mut().for_each(|error| *error = error.min(tolerance * peak));
        self
    }

    /// The index of each value of `got` that is too far off.
    pub fn misses(&self, got: &[f32]) -> impl Iterator<Item = usize> {
        (0..self.values.len()).filter(|&at| distance(got[at], self.values[at]) > self.errors[at])
    }
}

/// Never NaN, which would slip through a maximum and every comparison.
pub fn distance(got: f32, want: f32) -> f32 {
    match (got.is_nan(), want.is_nan()) {
        (true, true) => 0.0,
        (false, false) if got == want => 0.0,
        (false, false) => (got - want).abs(),
        _ => f32::INFINITY,
    }
}

/// A graph's nodes so far, each with its errors.
pub struct Oracle<'a> {
    graph: Graph,
    inputs: &'a [Source<'a>],
    tolerance: f32,
    releases: Vec<Vec<usize>>,
    values: Vec<Vec<f32>>,
    errors: Vec<Vec<f32>>,
}

impl<'a> Oracle<'a> {
    /// Each step may be off by the share `tolerance` of its terms.
    pub fn new(graph: Graph, inputs: &'a [Source<'a>], tolerance: f32) -> Self {
        Self { releases: graph.releases(), graph, inputs, tolerance, values: Vec::new(), errors: Vec::new() }
    }

    /// For [`Oracle::check`].
    pub fn for_storage(graph: Graph, inputs: &'a [Source<'a>], precision: Precision) -> Self {
        Self::new(graph, inputs, if precision == Precision::F32 { 1e-3 } else { 3e-2 })
    }

    fn next(&self) -> Result<Expected> {
        let (graph, index) = (&self.graph, self.values.len());
        let (node, values) = (&graph.nodes[index], cpu::compute(graph, index, self.inputs, &self.values)?);
        let inexact = |edge: &Edge| Inexact {
            values: cpu::operand(graph, &self.values, edge),
            errors: cpu::operand(graph, &self.errors, edge),
        };
        let [inputs, operands] = [&node.inputs, &node.operands].map(|edges| Vec::from_iter(edges.iter().map(inexact)));
        let unit = (self.tolerance.into(), node.bears_rounding());
        let errors = rounding::errors((&node.op, &inputs), (&node.formula, &operands), node.dims, unit);
        Ok(Expected { values, errors })
    }

    fn push(&mut self, Expected { values, errors }: Expected) {
        self.values.push(values);
        self.errors.push(errors);
        for &node in &self.releases[self.values.len() - 1] {
            (self.values[node], self.errors[node]) = (Vec::new(), Vec::new());
        }
    }

    /// Stores this graph's part of each output, with the errors of all the layers before it. The inputs from
    /// `computed` on are results of earlier graphs, whose terms are no longer known.
    pub fn run(mut self, computed: usize, outputs: &mut [Expected]) -> Result<()> {
        let sinks = outputs.iter_mut().map(|output| (Sink::F32(&mut output.values), Sink::F32(&mut output.errors)));
        let (mut values, mut errors): (Vec<_>, Vec<_>) = sinks.unzip();
        for index in 0..self.graph.nodes.len() {
            let mut next = self.next()?;
            if matches!(self.graph.nodes[index].op, Op::Input { index, .. } if index >= computed) {
                next.errors.fill(f32::INFINITY);
                next = next.capped(self.tolerance);
            }
            cpu::store(&self.graph, index, &next.values, &mut values)?;
            cpu::store(&self.graph, index, &next.errors, &mut errors)?;
            self.push(next);
        }
        Ok(())
    }

    /// Compares the layer that `step` completes, if it does, with what the CPU makes of the GPU's own earlier layers.
    pub fn check(&mut self, executor: &mut Executor, plan: &Plan, step: usize) -> Result<()> {
        let index = plan.steps[step].layer;
        if plan.steps.get(step + 1).is_some_and(|next| next.layer == index) {
            return Ok(());
        }
        // Constants have no steps, and uploads cannot be read back on every driver.
        while self.values.len() <= index && self.graph.nodes[self.values.len()].edges().next().is_none() {
            self.push(self.next()?);
        }
        if self.values.len() > index {
            return Ok(());
        }
        // After an outlier, the run starts again with the plain sum.
        if plan.layers[index].variant.is_some_and(|(_, variant)| variant.transforms()) {
            executor.check_draws()?;
        }
        let (layer, mut expected) = (&plan.layers[index], self.next()?);
        // Whatever a step does, its result is then stored.
        let stored = |(error, value): (&mut f32, &f32)| *error = error.max(self.tolerance * value.abs().min(f32::MAX));
        if !self.graph.nodes[index].sensitive {
            expected.errors.iter_mut().zip(&expected.values).for_each(stored);
        }
        if !self.graph.nodes[index].formula.jumps() {
            expected = expected.capped(self.tolerance);
        }
        let values = executor.read(&layer.result, layer.dims)?;
        if let [first, ref others @ ..] = expected.misses(&values).collect::<Vec<_>>()[..] {
            let (name, operator, count) = (&layer.name, layer.operator, others.len() + 1);
            let (at, got, want) =
                (positions(layer.dims).nth(first).unwrap_or_default(), values[first], expected.values[first]);
            bail!(
                Numeric,
                "layer {name:?} ({operator}) is the first that differs from the CPU, in {count} of {} values; at {at:?} it gives {got}, not {want}",
                values.len()
            );
        }
        expected.errors.fill(0.0);
        self.push(Expected { values, ..expected });
        Ok(())
    }
}
