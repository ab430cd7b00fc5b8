//! The `cpu` engine: runs a graph through the oracle, node by node.

use crate::cpu;
use crate::cpu::Operand;
use crate::data::error::Result;
use crate::data::memory::{Region, Sink, Source, Texels};
use crate::data::op::{Op, offset_of, positions, strides_of};
use crate::data::options::Interrupt;
use crate::data::tensor::{allocatable_count, zeroed};
use crate::graph::{Edge, Graph};

/// What `edge` reads, given the `values` of each node.
pub fn operand<'a>(graph: &Graph, values: &'a [Vec<f32>], edge: &Edge) -> Operand<'a, f32> {
    Operand { values: &values[edge.node], whole: graph.nodes[edge.node].dims, origin: edge.origin, dims: edge.dims }
}

/// The values of one node, given those of the nodes that it reads.
pub fn compute(graph: &Graph, index: usize, inputs: &[Source], values: &[Vec<f32>]) -> Result<Vec<f32>> {
    let node = &graph.nodes[index];
    let count = allocatable_count(&node.dims)?;
    let Op::Input { index, strides } = node.op else {
        let read = |edges: &[Edge]| Vec::from_iter(edges.iter().map(|edge| operand(graph, values, edge)));
        return Ok(cpu::evaluate(&node.op, &read(&node.inputs), &node.formula, &read(&node.operands), node.dims));
    };
    let (mut result, region) = (zeroed(count)?, Region { strides, origin: node.origin, dims: node.dims });
    for at @ [n, c, ..] in positions([node.dims[0], node.dims[1], 1, 1]) {
        inputs[index].gather::<1>(&region, n, c..c + 1, &mut result[offset_of(at, node.dims)..]);
    }
    Ok(result)
}

/// Calls `visit` with the index and the values of each node in turn. Later nodes read what it leaves.
pub fn evaluate(
    graph: &Graph,
    inputs: &[Source],
    mut visit: impl FnMut(usize, &mut [f32]) -> Result<()>,
) -> Result<()> {
    let mut values: Vec<Vec<f32>> = Vec::new();
    for (index, released) in graph.releases().into_iter().enumerate() {
        let mut result = compute(graph, index, inputs, &values)?;
        visit(index, &mut result)?;
        values.push(result);
        released.into_iter().for_each(|node| values[node] = Vec::new());
    }
    Ok(())
}

/// Stores a node's values in the sink of each output that it is.
pub fn store(graph: &Graph, index: usize, values: &[f32], sinks: &mut [Sink]) -> Result<()> {
    let node = &graph.nodes[index];
    for (output, sink) in graph.outputs.iter().zip(sinks) {
        let Some(edge) = output.edge.filter(|edge| edge.node == index) else { continue };
        let origin = [0, 1].map(|axis| node.origin[axis] + edge.origin[axis]);
        let region = Region { strides: strides_of(output.whole, output.channels_last), origin, dims: edge.dims };
        for at @ [n, c, ..] in positions([node.dims[0], node.dims[1], 1, 1]) {
            let values = &values[offset_of(at, node.dims)..];
            let texels = Texels { values, lanes: 1, cell: [1, 1], plane: 0, line: node.dims[3], origin: edge.origin };
            sink.scatter(&region, n, c..c + 1, &texels, &mut Vec::new())?;
        }
    }
    Ok(())
}

pub fn run(graph: &Graph, inputs: &[Source], sinks: &mut [Sink], interrupt: &Interrupt) -> Result<()> {
    evaluate(graph, inputs, |index, values| interrupt.check().and_then(|()| store(graph, index, values, sinks)))
}
