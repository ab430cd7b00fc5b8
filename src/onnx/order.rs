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

/// The names that a node reads: its inputs, and what its subgraphs take from outside.
pub fn reads(node: &proto::Node) -> Vec<&str> {
    let mut names: Vec<&str> = node.input.iter().map(String::as_str).collect();
    for graph in node.attribute.iter().filter_map(|attribute| attribute.g.as_deref()) {
        let made = graph.node.iter().flat_map(|node| &node.output);
        let given =
            graph.input.iter().map(|input| &input.name).chain(graph.initializer.iter().map(|tensor| &tensor.name));
        let own: HashSet<&str> = made.chain(given).map(String::as_str).collect();
        let read = graph.node.iter().flat_map(reads).chain(graph.output.iter().map(|output| output.name.as_str()));
        names.extend(read.filter(|name| !own.contains(name)));
    }
    names
}

/// The nodes that `outputs` depend on, each after those that it reads. `given` says which names need no node, and
/// `taken` which of those no node may define again.
pub fn needed_nodes<'a>(
    nodes: &'a [proto::Node],
    outputs: &[&str],
    given: impl Fn(&str) -> bool,
    taken: impl Fn(&str) -> bool,
) -> Result<Vec<&'a proto::Node>> {
    let inputs: Vec<_> = nodes.iter().map(reads).collect();
    let mut producers = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        for name in node.output.iter().filter(|name| !name.is_empty()) {
            let fresh = producers.insert(name.as_str(), index).is_none() && !taken(name);
            ensure!(fresh, Invalid, "the value {name:?} is defined twice");
        }
    }
    let producer = |name: &str| match producers.get(name) {
        None if !name.is_empty() && !given(name) => {
            bail!(Invalid, "the value {name:?} is used, but nothing defines it")
        }
        found => Ok(found.copied()),
    };

    // Depth first, on a stack of our own, since a chain of nodes can be longer than the call stack.
    let (mut visits, mut order) = (vec![Visit::New; nodes.len()], Vec::new());
    for output in outputs {
        let mut stack =
            Vec::from_iter(producer(output)?.filter(|&node| visits[node] == Visit::New).map(|node| (node, 0)));
        while let Some((index, slot)) = stack.pop() {
            let node = &nodes[index];
            let Some(input) = inputs[index].get(slot) else {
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
