//! The `cpu` engine: runs a graph through the oracle, node by node.

use crate::cpu;
use crate::cpu::Operand;
use crate::data::error::Result;
use crate::data::memory::{Region, Sink, Source, Texels};
use crate::data::op::{Op, offset_of, positions, strides_of};
use crate::data::options::Interrupt;
use crate::data::tensor::{allocatable_count, zeroed};
use crate::graph::{Edge, Graph};

/// Calls `visit` with the index and the values of each node in turn. Later nodes read what it leaves.
pub fn evaluate(
    graph: &Graph,
    inputs: &[Source],
    mut visit: impl FnMut(usize, &mut [f32]) -> Result<()>,
) -> Result<()> {
    let mut values: Vec<Vec<f32>> = Vec::new();
    for ((index, node), released) in graph.nodes.iter().enumerate().zip(graph.releases()) {
        let count = allocatable_count(&node.dims)?;
        let mut result = if let Op::Input { index, strides } = node.op {
            let (mut result, region) = (zeroed(count)?, Region { strides, origin: node.origin, dims: node.dims });
            for at @ [n, c, ..] in positions([node.dims[0], node.dims[1], 1, 1]) {
                inputs[index].gather::<1>(&region, n, c..c + 1, &mut result[offset_of(at, node.dims)..]);
            }
            result
        } else {
            let read = |edges: &[Edge]| -> Vec<_> {
                let operand = |edge: &Edge| Operand {
                    values: &values[edge.node],
                    whole: graph.nodes[edge.node].dims,
                    origin: edge.origin,
                    dims: edge.dims,
                };
                edges.iter().map(operand).collect()
            };
            cpu::evaluate(&node.op, &read(&node.inputs), &node.formula, &read(&node.operands), node.dims)
        };
        visit(index, &mut result)?;
        values.push(result);
        released.into_iter().for_each(|node| values[node] = Vec::new());
    }
    Ok(())
}

pub fn run(graph: &Graph, inputs: &[Source], sinks: &mut [Sink], interrupt: &Interrupt) -> Result<()> {
    evaluate(graph, inputs, |index, values| {
        interrupt.check()?;
        let node = &graph.nodes[index];
        for (output, sink) in graph.outputs.iter().zip(&mut *sinks) {
            let Some(edge) = output.edge.filter(|edge| edge.node == index) else { continue };
            let origin = [0, 1].map(|axis| node.origin[axis] + edge.origin[axis]);
            let region = Region { strides: strides_of(output.whole, output.channels_last), origin, dims: edge.dims };
            for at @ [n, c, ..] in positions([node.dims[0], node.dims[1], 1, 1]) {
                let values = &values[offset_of(at, node.dims)..];
                sink.scatter(
                    &region,
                    n,
                    c..c + 1,
                    &Texels { values, lanes: 1, cell: [1, 1], plane: 0, line: node.dims[3], origin: edge.origin },
                    &mut Vec::new(),
                )?;
            }
        }
        Ok(())
    })
}
