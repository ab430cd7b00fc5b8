//! Finds the nodes whose last bits matter, and keeps their arithmetic as exact as ONNX defines it.

use super::{Graph, Node};
use crate::data::op::{Binary, Combine, Formula, Op, Resample, Term};

/// Marks integers wherever they are moved, and all that leads to an integer, a comparison or a position, back to the
/// convolution or the product that made it.
pub fn mark(graph: &mut Graph) {
    let mut sensitive: Vec<bool> = Vec::new();
    for node in &graph.nodes {
        let moved = match node.op {
            Op::Remap(_) | Op::Concat { .. } => &node.inputs[..],
            Op::Fetch { .. } => &node.inputs[..1],
            Op::Input { .. } | Op::Constant(_) | Op::Map | Op::Conv(_) | Op::Resample(_) | Op::MatMul => &[],
        };
        sensitive.push(node.exact || moved.iter().any(|edge| sensitive[edge.node]));
    }
    for (index, node) in graph.nodes.iter_mut().enumerate().rev() {
        node.sensitive |= sensitive[index];
        if let Op::Fetch { .. } = node.op {
            node.inputs[1..].iter().for_each(|edge| sensitive[edge.node] = true);
        }
        if !node.bears_rounding() {
            let inputs = if node.multiply_adds() > 0 && !node.exact { &[] } else { &node.inputs[..] };
            inputs.iter().chain(&node.operands).for_each(|edge| sensitive[edge.node] = true);
        }
    }
}

/// Turns each sensitive mean into a sum and one division: three sevens, each times a third, need not be seven.
pub fn divide_means_last(graph: &mut Graph) {
    let (reads, mut divisors) = (graph.reads(), vec![None; graph.nodes.len()]);
    for (index, node) in graph.nodes.iter_mut().enumerate() {
        let Node { op: Op::Resample(resample), sensitive: true, .. } = node else { continue };
        let Some(count) = count_of_mean(resample) else { continue };
        resample.taps.iter_mut().for_each(|tap| tap.weight = tap.weight.ceil());
        // A mean over several axes takes several steps.
        let input = node.inputs[0].node;
        let earlier = divisors[input].take_if(|_| reads[input] == 1);
        divisors[index] = Some(count * earlier.unwrap_or(1.0));
    }
    for (node, divisor) in graph.nodes.iter_mut().zip(divisors) {
        if let Some(divisor) = divisor.filter(|&divisor| divisor != 1.0) {
            node.formula = Formula(vec![Term::Result, Term::Scalar(divisor), Term::Binary(Binary::Div, 0, 1)]);
        }
    }
}

/// What each sum is divided by, if that is one whole number for all.
fn count_of_mean(resample: &Resample) -> Option<f32> {
    let mut weights = resample.taps.iter().map(|tap| tap.weight).filter(|&weight| weight != 0.0);
    let count = weights.clone().next()?.recip().round();
    let is_mean = resample.combine == Combine::Sum && count >= 1.0 && weights.all(|weight| weight == count.recip());
    is_mean.then_some(count)
}
