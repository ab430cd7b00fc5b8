//! Counts what a run would ask of the driver, from its plans.

use std::collections::HashMap;

use crate::data::program::Mode;
use crate::graph::Graph;
use crate::plan::{Action, Binding, Plan, Work};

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

/// An estimate so far, and the work of each shader in it.
#[derive(Default)]
pub struct Counter {
    pub estimate: Estimate,
    pub programs: HashMap<u128, Work>,
}

impl Counter {
    pub fn add_graph(&mut self, graph: &Graph, tiles: usize) {
        let estimate = &mut self.estimate;
        estimate.multiply_adds = estimate.multiply_adds.saturating_add(graph.multiply_adds());
        estimate.layers += graph.nodes.iter().filter(|node| node.edges().next().is_some()).count();
        estimate.tiles = estimate.tiles.max(tiles);
    }

    pub fn add_plan(&mut self, plan: &Plan) {
        let (estimate, mut constants) = (&mut self.estimate, HashMap::new());
        for pass in plan.passes() {
            *if matches!(pass.mode, Mode::Dispatch(_)) { &mut estimate.dispatches } else { &mut estimate.draws } += 1;
            *self.programs.entry(pass.setup.shader.id).or_default() += plan.work_of(pass);
            let sampled = pass.setup.bindings().filter_map(|binding| match binding {
                Binding::Constant(values, _) | Binding::List(values) => Some((values, 4)),
                Binding::HalfList(values) => Some((values, 2)),
                Binding::Texture(_) => None,
            });
            let blobs = sampled.chain(pass.block.iter().map(|block| (&block.values, 4)));
            constants.extend(blobs.map(|(values, bytes)| (values.id(), bytes * values.len() as u64)));
        }
        estimate.programs = self.programs.len();
        estimate.copies += plan.steps.iter().filter(|step| matches!(step.action, Action::Copy { .. })).count();
        let bytes = plan.textures.iter().map(|spec| spec.bytes()).chain(constants.into_values()).sum();
        estimate.gpu_bytes = estimate.gpu_bytes.max(bytes);
    }
}
