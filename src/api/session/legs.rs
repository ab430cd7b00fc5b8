//! Builds the graph of a model that has steps on the CPU, by running each leg that leads to one.

use std::cell::RefCell;
use std::rc::Rc;

use super::built::{Built, Given};
use super::{List, Session, room_for, run_graph};
use crate::data::error::Result;
use crate::data::memory::{Sink, Source};
use crate::data::options::Options;
use crate::data::tensor::TensorView;
use crate::graph::{Builder, Fusion, Graph, Legs};
use crate::run::runner::{Estimate, Runner};

/// The session's engine, while the builder has it on loan.
struct Loan {
    runner: Option<Runner>,
    options: Options,
    /// The model's inputs, and then what legs carry over.
    inputs: Vec<Vec<f32>>,
    /// One for each leg, if they are wanted.
    estimates: Option<Vec<Estimate>>,
}

impl Legs for Loan {
    fn run(&mut self, graph: &Graph) -> Result<Vec<Vec<f32>>> {
        self.runner.iter_mut().for_each(|runner| runner.set_graph(graph, false));
        if let Some(estimates) = &mut self.estimates {
            estimates.push(estimate(self.runner.as_mut(), graph)?);
        }
        let mut outputs = room_for(&graph.outputs)?;
        let sources: Vec<_> = self.inputs.iter().map(|values| Source::F32(values)).collect();
        let mut sinks: Vec<_> = outputs.iter_mut().map(|values| Sink::F32(values)).collect();
        run_graph(self.runner.as_mut(), &self.options, graph, (&sources, &mut sinks), &mut |_, _, _| Ok(()))?;
        Ok(outputs)
    }

    fn carry(&mut self, values: Vec<f32>) -> usize {
        self.inputs.push(values);
        self.inputs.len() - 1
    }
}

impl Session {
    /// The last leg, and with `estimating` what each earlier one took.
    pub(super) fn build_in_legs(
        &mut self,
        given: List<Given>,
        inputs: &[TensorView],
        estimating: bool,
    ) -> Result<(Built, Vec<Estimate>)> {
        self.built = None;
        let loan = Rc::new(RefCell::new(Loan {
            runner: self.runner.take(),
            options: self.options.clone(),
            inputs: inputs.iter().map(|input| input.data.to_vec()).collect(),
            estimates: estimating.then(Vec::new),
        }));
        let built = Built::new(
            &self.model,
            given,
            Builder::in_legs(loan.clone(), Fusion::of(self.options.engine)),
            Fusion::of(self.options.engine),
        );
        let mut loan = loan.borrow_mut();
        self.runner = loan.runner.take();
        let carried = loan.inputs.split_off(inputs.len());
        Ok((Built { carried, ..built? }, loan.estimates.take().unwrap_or_default()))
    }
}

pub fn estimate(runner: Option<&mut Runner>, graph: &Graph) -> Result<Estimate> {
    runner.map_or_else(|| Ok(Estimate::of(graph)), |runner| runner.estimate(graph))
}

/// What two legs take in all. A program that both use counts twice.
pub fn together(last: Estimate, earlier: &Estimate) -> Estimate {
    Estimate {
        multiply_adds: last.multiply_adds.saturating_add(earlier.multiply_adds),
        layers: last.layers + earlier.layers,
        tiles: last.tiles.max(earlier.tiles),
        draws: last.draws + earlier.draws,
        dispatches: last.dispatches + earlier.dispatches,
        copies: last.copies + earlier.copies,
        programs: last.programs + earlier.programs,
        gpu_bytes: last.gpu_bytes.max(earlier.gpu_bytes),
        ..last
    }
}
