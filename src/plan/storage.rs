//! Which results may be stored in 16 bits.

use super::planner::Settings;
use crate::data::error::{Result, bail};
use crate::data::op::{Combine, Op, Resample};
use crate::data::options::{Engine, Precision};
use crate::data::texture::Format;
use crate::graph::{Graph, Node};

/// The format in which each node's result is stored.
pub fn formats(graph: &Graph, settings: &Settings) -> Result<Vec<Format>> {
    let is_drawn = |node: &&Node| node.edges().next().is_some();
    if let Some(node) = graph.nodes.iter().filter(is_drawn).find(|node| node.exact && !settings.caps.float_targets) {
        bail!(Unsupported, "layer {:?} makes integers, and this driver cannot draw to 32-bit floats", node.name);
    }
    let mut exact = keep_all_bits(graph);
    // Outputs stay exact, and so do sums over an axis and their terms: squares overflow 16 bits all too easily.
    graph.output_edges().for_each(|edge| exact[edge.node] = true);
    for (index, node) in graph.nodes.iter().enumerate() {
        if let Op::Resample(Resample { combine: Combine::Sum | Combine::Variance, .. }) = node.op {
            exact[index] = true;
            exact[node.inputs[0].node] |= matches!(graph.nodes[node.inputs[0].node].op, Op::Map);
        }
    }
    let format = |(node, exact): (&Node, bool)| match (&node.op, node.dims[1], settings.byte_input) {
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

/// The nodes whose last bits matter: integers wherever they are moved, and all that leads to an integer, a comparison
/// or a position, back to the convolution or the product that made it.
fn keep_all_bits(graph: &Graph) -> Vec<bool> {
    let mut exact: Vec<bool> = Vec::new();
    for node in &graph.nodes {
        let moved = match node.op {
            Op::Remap(_) | Op::Concat { .. } => &node.inputs[..],
            Op::Fetch { .. } => &node.inputs[..1],
            Op::Input { .. } | Op::Constant(_) | Op::Map | Op::Conv(_) | Op::Resample(_) | Op::MatMul => &[],
        };
        exact.push(node.exact || moved.iter().any(|edge| exact[edge.node]));
    }
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        if let Op::Fetch { .. } = node.op {
            node.inputs[1..].iter().for_each(|edge| exact[edge.node] = true);
        }
        if exact[index] || node.formula.jumps() {
            let inputs = if node.multiply_adds() > 0 && !node.exact { &[] } else { &node.inputs[..] };
            inputs.iter().chain(&node.operands).for_each(|edge| exact[edge.node] = true);
        }
    }
    exact
}
