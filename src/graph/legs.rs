//! Reading values back while a graph is being built, for steps whose size depends on the data.
//!
//! The nodes that lead to such a value run at once, as a *leg*. Those of them that are read again later turn into
//! inputs of the next leg, so nothing is computed twice.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::builder::{Builder, Legs};
use super::value::Value;
use super::{Fusion, Graph, Node, Output};
use crate::data::error::{Result, bail};
use crate::data::op::{Formula, Op, strides_of};

impl Builder {
    pub fn in_legs(legs: Rc<RefCell<dyn Legs>>, fusion: Fusion) -> Self {
        let mut builder = Self::default();
        builder.legs = Some((legs, fusion));
        builder
    }

    /// Turns each of `wanted` into a constant. `later` are the values that may still be read.
    pub fn read_back<'a>(&mut self, wanted: &mut [&mut Value], later: impl Iterator<Item = &'a Value>) -> Result<()> {
        let Some((legs, fusion)) = self.legs.clone() else {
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
        graph.outputs.extend(carried.iter().map(|&node| Output::of(self.edge_to(node))));

        let mut legs = legs.borrow_mut();
        let mut results = legs.run(&graph.simplified(fusion))?.into_iter();
        for (value, values) in wanted.iter_mut().zip(&mut results) {
            **value = Value::from_floats(&value.shape, values).with_element(value.element);
        }
        checks.iter().zip(&mut results).try_for_each(|(check, values)| check.apply(&values))?;
        for (index, values) in carried.into_iter().zip(results) {
            let node = &mut self.nodes[index];
            let op = Op::Input { index: legs.carry(values), strides: strides_of(node.dims, false) };
            *node = Node { op, inputs: vec![], formula: Formula::default(), operands: vec![], ..node.clone() };
        }
        Ok(())
    }
}
