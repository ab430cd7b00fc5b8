//! Building stops where a size depends on the data, as after `NonZero`.
//!
//! The nodes that lead to the wanted values are then a graph of their own. The caller runs that, hands its outputs to
//! [`Builder::resume`], and applies the model again, which goes on where it stopped. Nodes that have run and are still
//! needed become further inputs, so nothing is computed twice.

use std::collections::BTreeSet;

use super::builder::{Builder, Request};
use super::value::Value;
use super::{Fusion, Graph, Output};
use crate::data::error::{Result, bail};

impl Builder {
    /// Always fails, which stops building. Each of `wanted` has its place in the network's progress. `later` are the
    /// values that may still be read.
    pub fn stop_for<'a>(&mut self, wanted: Vec<(usize, Value)>, later: impl Iterator<Item = &'a Value>) -> Result<()> {
        let (checked, checks) = self.take_checks();
        let results = wanted.iter().map(|(_, value)| value).chain(&checked);
        let outputs = results.map(|value| self.output(value)).collect::<Result<_>>()?;
        let mut graph = Graph { nodes: self.nodes.clone(), outputs };
        let runs = graph.needed();
        let waiting = self.nodes.iter().zip(&runs).filter(|(_, runs)| !**runs).flat_map(|(node, _)| node.edges());
        let carried: BTreeSet<usize> = (later.flat_map(Value::tensors).filter_map(Value::node))
            .chain(waiting.map(|edge| edge.node))
            .filter(|&node| runs[node] && self.nodes[node].edges().next().is_some())
            .collect();
        graph.outputs.extend(carried.iter().map(|&node| Output::of(self.edge_to(node))));
        self.request = Some(Request { graph, wanted, checks, carried });
        bail!(Unsupported with Tensors, "the CPU would have to read values that depend on the picture")
    }

    /// The graph whose outputs building has stopped for, if it has.
    pub fn awaited(&mut self, fusion: Fusion) -> Option<Graph> {
        self.request.as_mut().map(|request| std::mem::take(&mut request.graph).simplified(fusion))
    }

    /// Takes those outputs, and returns the ones that are inputs from now on. They count from `first_input`.
    pub fn resume(&mut self, outputs: Vec<Vec<f32>>, first_input: usize) -> Result<Vec<Vec<f32>>> {
        let Request { wanted, checks, carried, .. } = self.request.take().expect("building has stopped");
        let (mut outputs, stopped) = (outputs.into_iter(), self.progress.last_mut().expect("a network stopped it"));
        for ((place, value), values) in wanted.into_iter().zip(&mut outputs) {
            stopped.read_back[place] = Some(Value::from_floats(&value.shape, values).with_element(value.element));
        }
        checks.iter().zip(&mut outputs).try_for_each(|(check, values)| check.apply(&values))?;
        carried.into_iter().zip(first_input..).for_each(|(node, index)| self.nodes[node].become_input(index));
        self.state.next.clear();
        self.resumed = std::mem::take(&mut self.progress).into();
        Ok(outputs.collect())
    }
}
