//! Which results may be stored in 16 bits.

use super::planner::Settings;
use crate::data::error::{Result, bail};
use crate::data::op::{Combine, Op, Resample};
use crate::data::options::{Engine, Precision};
use crate::data::texture::Format;
use crate::graph::{Edge, Graph, Node};

/// The format in which each node's result is stored.
pub fn formats(graph: &Graph, settings: &Settings) -> Result<Vec<Format>> {
    if let Some(node) = graph.nodes.iter().find(|node| needs_float_targets(node) && !settings.caps.float_targets) {
        bail!(
            Unsupported with CpuEngine,
            "layer {:?} leads to integers, positions or comparisons, which need 32-bit floats. This driver draws only \
             to 16-bit ones",
            node.name
        );
    }
    let mut exact: Vec<_> = graph.nodes.iter().map(|node| node.sensitive).collect();
    // Outputs stay exact, and so do sums over an axis and their terms: squares overflow 16 bits all too easily.
    graph.output_edges().for_each(|edge| exact[edge.node] = true);
    for (index, node) in graph.nodes.iter().enumerate() {
        if let Op::Resample(Resample { combine: Combine::Sum | Combine::Variance, .. }) = node.op {
            exact[index] = true;
            exact[node.inputs[0].node] |= matches!(graph.nodes[node.inputs[0].node].op, Op::Map);
        }
    }
    // An image's format is part of a shader's text, so each reader of bytes would be one more program.
    let is_input = |edge: &&Edge| matches!(graph.nodes[edge.node].op, Op::Input { index: 0, .. });
    let readers = graph.nodes.iter().flat_map(Node::edges).filter(is_input).count();
    let in_bytes = settings.byte_input && (readers <= 2 || !settings.caps.policy.is_llvmpipe());
    let format = |(node, exact): (&Node, bool)| match (&node.op, node.dims[1], in_bytes) {
        // ES cannot load an image of single bytes.
        (Op::Input { index: 0, .. }, 1, true) if settings.engine != Engine::ComputeNaive => Format::R8,
        (Op::Input { index: 0, .. }, _, true) => Format::Rgba8,
        (Op::Input { .. }, 1, _) => Format::R32F,
        (Op::Input { .. }, _, _) => Format::Rgba32F,
        (_, channels, _) if exact || channels == 1 || settings.precision == Precision::F32 => {
            settings.exact_format(channels)
        }
        _ => Format::Rgba16F,
    };
    Ok(graph.nodes.iter().zip(exact).map(format).collect())
}

/// What is uploaded keeps its bits on any driver. A convolution may store partial sums on its way to a comparison.
fn needs_float_targets(node: &Node) -> bool {
    let is_drawn = node.edges().next().is_some();
    is_drawn && (node.sensitive || (matches!(node.op, Op::Conv(_)) && node.formula.jumps()))
}
