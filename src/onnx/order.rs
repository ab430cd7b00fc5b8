//! Puts nodes in an order in which they can run. ONNX asks files to be sorted, but edited ones often are not.

use std::collections::{HashMap, HashSet};

use super::{name_of, proto};
use crate::data::error::{Result, bail, ensure};

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Done,
}

/// The nodes that the outputs depend on, each after those that it reads.
pub fn needed_nodes(graph: &proto::Graph) -> Result<Vec<&proto::Node>> {
    let given: HashSet<&str> = graph
        .input
        .iter()
        .map(|input| &*input.name)
        .chain(graph.initializer.iter().map(|tensor| &*tensor.name))
        .collect();
    let mut producers = HashMap::new();
    for (index, node) in graph.node.iter().enumerate() {
        for name in node.output.iter().filter(|name| !name.is_empty()) {
            let fresh = producers.insert(name.as_str(), index).is_none() && !given.contains(name.as_str());
            ensure!(fresh, Invalid, "the value {name:?} is defined twice");
        }
    }
    let producer = |name: &str| match producers.get(name) {
        None if !name.is_empty() && !given.contains(name) => {
            bail!(Invalid, "the value {name:?} is used, but nothing defines it")
        }
        found => Ok(found.copied()),
    };

    // Depth first, on a stack of our own, since a chain of nodes can be longer than the call stack.
    let (mut visits, mut order) = (vec![Visit::New; graph.node.len()], Vec::new());
    for output in &graph.output {
        let mut stack =
            Vec::from_iter(producer(&output.name)?.filter(|&node| visits[node] == Visit::New).map(|node| (node, 0)));
        while let Some((index, slot)) = stack.pop() {
            let node = &graph.node[index];
            let Some(input) = node.input.get(slot) else {
                visits[index] = Visit::Done;
                order.push(node);
                continue;
            };
            visits[index] = Visit::Open;
            stack.push((index, slot + 1));
            match producer(input)?.map(|next| (next, visits[next])) {
                Some((next, Visit::New)) => stack.push((next, 0)),
                Some((_, Visit::Open)) => bail!(Invalid, "the graph has a cycle through node {:?}", name_of(node)),
                _ => {}
            }
        }
    }
    Ok(order)
}
