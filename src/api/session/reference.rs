//! What a model's outputs should be, and how near is near enough.

use super::{Session, sources, views};
use crate::api::model::Model;
use crate::data::error::Result;
use crate::data::tensor::Tensor;
use crate::graph::{Schedule, TileLimits};
use crate::run::runner::room_for;
use crate::run::verify::{Expected, Oracle, distance};

/// The `cpu` engine's outputs, to hold another engine to.
///
/// Each value may be off by a share of its own terms, and by what the layers before it hand on. So a large value in one
/// place excuses no error in another.
#[derive(Debug, Clone)]
pub struct Reference {
    outputs: Vec<(Vec<usize>, Expected)>,
}

/// The first value that is too far from a [`Reference`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Miss {
    /// Which output, and which of its values in row-major order.
    pub place: [usize; 2],
    /// How far off it is. That is infinite for a NaN in place of a number.
    pub error: f32,
    /// How far off it could have been.
    pub allowed: f32,
}

impl Reference {
    /// Runs `model` on the CPU. `tolerance` is the share of its terms that each step may be off by, and the most that
    /// any value is allowed as a share of its output's largest.
    ///
    /// # Errors
    /// As [`Session::run`].
    pub fn new(model: &Model, inputs: &[Tensor], tolerance: f32) -> Result<Self> {
        let mut session = Session::on_cpu(model);
        let inputs = views(inputs);
        session.build_for(&inputs, &mut None)?;
        let (Some(built), graph) = (&session.built, &session.runner.graph) else { unreachable!("it was just built") };
        let blank = |values: Vec<f32>| Expected { errors: values.clone(), values };
        let mut outputs: Vec<_> = room_for(&graph.outputs)?.into_iter().map(blank).collect();
        for tile in Schedule::in_one(graph, None, TileLimits::DEFAULT).tiles() {
            Oracle::new(tile.graph(), &built.sources(&sources(&inputs)), tolerance).run(inputs.len(), &mut outputs)?;
        }
        let checked = outputs.split_off(built.outputs.len());
        built.checks.iter().zip(&checked).try_for_each(|(check, output)| check.apply(&output.values))?;
        let shapes = built.outputs.iter().map(|output| output.shape.clone());
        Ok(Self { outputs: shapes.zip(outputs.into_iter().map(|output| output.capped(tolerance))).collect() })
    }

    /// The largest error among `outputs`, or the first value that is too far off.
    pub fn check(&self, outputs: &[Tensor]) -> std::result::Result<f32, Miss> {
        let mut largest = 0f32;
        for (index, (shape, expected)) in self.outputs.iter().enumerate() {
            let Some(got) = outputs.get(index).filter(|got| got.shape() == shape).map(Tensor::data) else {
                return Err(Miss { place: [index, 0], error: f32::INFINITY, allowed: 0.0 });
            };
            let error = |at: usize| distance(got[at], expected.values[at]);
            if let Some(at) = expected.misses(got).next() {
                return Err(Miss { place: [index, at], error: error(at), allowed: expected.errors[at] });
            }
            largest = (0..got.len()).map(error).fold(largest, f32::max);
        }
        Ok(largest)
    }
}
