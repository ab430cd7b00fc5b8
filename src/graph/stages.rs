//! Reading values back while a graph is being built, for steps whose size depends on the data.
//!
//! The nodes that lead to such a value run at once, as a *stage*. Those of them that are read again later turn into
//! inputs of the next stage, so nothing is computed twice.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::builder::Builder;
use super::value::Value;
use super::{Fusion, Graph, Node, Output};
use crate::data::error::{Result, bail};
use crate::data::op::{Formula, Op, strides_of};

/// Runs stages on the session's engine.
pub trait Stages {
    /// The values of each of the graph's outputs.
    fn run(&mut self, graph: &Graph) -> Result<Vec<Vec<f32>>>;

    /// Makes `values` a further input of all later stages, and returns its index.
    fn carry(&mut self, values: Vec<f32>) -> usize;
}

pub(super) type Staging = (Rc<RefCell<dyn Stages>>, Fusion);

impl Builder {
    pub fn in_stages(stages: Rc<RefCell<dyn Stages>>, fusion: Fusion) -> Self {
        let mut builder = Self::default();
        builder.staging = Some((stages, fusion));
        builder
    }

    /// Turns each of `wanted` into a constant. `later` are the values that may still be read.
    pub fn read_back<'a>(&mut self, wanted: &mut [&mut Value], later: impl Iterator<Item = &'a Value>) -> Result<()> {
        let Some((stages, fusion)) = self.staging.clone() else {
            bail!(Unsupported with Tensors, "the CPU would have to read values that depend on the picture")
        };
        let (checked, checks) = self.take_checks();
        let results = wanted.iter().map(|value| &**value).chain(&checked);
        let outputs = results.map(|value| self.output(value)).collect::<Result<_>>()?;
        let mut graph = Graph { nodes: self.nodes.clone(), outputs };
        let runs = graph.needed();
        let waiting = self.nodes.iter().zip(&runs).filter(|(_, runs)| !**runs).flat_map(|(node, _)| node.edges());
        let carried: BTreeSet<usize> = (later.filter_map(Value::node).chain(waiting.map(|edge| edge.node)))
            .filter(|&node| runs[node] && self.nodes[node].edges().next().is_some())
            .collect();
        graph.outputs.extend(carried.iter().map(|&node| {
            let edge = self.edge_to(node);
            Output { shape: edge.dims.into(), edge: Some(edge), whole: edge.dims, channels_last: false }
        }));

        let mut stages = stages.borrow_mut();
        let mut results = stages.run(&graph.simplified(fusion))?.into_iter();
        for (value, values) in wanted.iter_mut().zip(&mut results) {
            **value = Value::from_floats(&value.shape, values).with_element(value.element);
        }
        checks.iter().zip(&mut results).try_for_each(|(check, values)| check.apply(&values))?;
        for (index, values) in carried.into_iter().zip(results) {
            let node = &mut self.nodes[index];
            let op = Op::Input { index: stages.carry(values), strides: strides_of(node.dims, false) };
            *node = Node { op, inputs: vec![], formula: Formula::default(), operands: vec![], ..node.clone() };
        }
        Ok(())
    }
}
