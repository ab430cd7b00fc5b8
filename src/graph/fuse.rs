//! Merges nodes, because on a GPU a pass costs far more than the arithmetic in it.

use super::view::View;
use super::{Edge, Graph, Node};
use crate::data::op::{Binary, Blob, Conv, Formula, Op, Term};
use crate::data::options::Engine;

/// With an operator's own inputs and tables, this stays within the sixteen texture units that every driver has.
const MAX_OPERANDS: usize = 6;
const MAX_TERMS: usize = 96;

/// What a convolution can take on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fusion {
    Any,
    /// Only zero padding, and formulas whose operands are one constant a channel: the classic engine has its texture
    /// units spoken for.
    Activations,
}

impl Fusion {
    pub fn of(engine: Engine) -> Self {
        if engine == Engine::Classic { Self::Activations } else { Self::Any }
    }
}

/// Leaves merged nodes in place, with no readers.
pub fn fuse(graph: &mut Graph, fusion: Fusion) {
    let mut reads = graph.reads();
    for index in 0..graph.nodes.len() {
        let (earlier, rest) = graph.nodes.split_at_mut(index);
        let node = &mut rest[0];
        if let Some(&Edge { node: input, .. }) = node.inputs.first().filter(|edge| reads[edge.node] == 1)
            && let Some(merged) = composed(node, input, earlier).or_else(|| divided_after(node, &earlier[input]))
        {
            replace(node, &earlier[input], merged, &mut reads);
        }
        loop {
            // A node that has other readers must still be stored, so merging it would only compute it twice.
            let only_reader = |edge: &&Edge| {
                reads[edge.node] == node.edges().filter(|other| other.node == edge.node).count()
                    && !node.inputs.iter().any(|input| input.node == edge.node)
            };
            let mut candidates = node.operands.iter().filter(only_reader).filter(|edge| edge.dims == node.dims);
            let merged = candidates.find_map(|edge| {
                let merged = scaled_conv(node, edge.node, earlier).or_else(|| absorbed(node, edge.node, earlier))?;
                let allowed = fusion == Fusion::Any
                    || !matches!(merged.op, Op::Conv(_))
                    || merged.operands.iter().all(|edge| per_channel(edge, earlier).is_some());
                allowed.then_some((edge.node, merged))
            });
            let Some((gone, merged)) = merged else { break };
            replace(node, &earlier[gone], Node { exact: node.exact, sensitive: node.sensitive, ..merged }, &mut reads);
        }
        absorb_padding(node, earlier, &mut reads, fusion);
    }
}

fn replace(node: &mut Node, producer: &Node, merged: Node, reads: &mut [usize]) {
    node.edges().chain(producer.edges()).for_each(|edge| reads[edge.node] -= 1);
    merged.edges().for_each(|edge| reads[edge.node] += 1);
    *node = merged;
}

/// Two rearrangements are one, if the formula between them treats every value alike. Attention scales its heads so.
fn composed(node: &Node, producer: usize, nodes: &[Node]) -> Option<Node> {
    let first = &nodes[producer];
    let (Op::Remap(inner), Op::Remap(outer), []) = (&first.op, &node.op, &first.operands[..]) else { return None };
    let (source, moves) = (first.inputs[0], View::of(outer, &node.inputs[0]));
    if moves.has_fill() || !node.formula.is_identity() {
        return None;
    }
    let remap = View::of(inner, &source).then(&moves.tables, 0.0)?.to_remap(source.dims).ok()?;
    let (inputs, formula, exact) = (vec![source], first.formula.clone(), first.exact || node.exact);
    // One that carries cannot be cut into tiles.
    (inner.carries || !remap.carries).then(|| Node { op: Op::Remap(remap), inputs, formula, exact, ..node.clone() })
}

/// A matrix whose rows each have one divisor, as after a softmax, is divided once it is multiplied.
fn divided_after(node: &Node, producer: &Node) -> Option<Node> {
    let quotient = |dividend, divisor| Formula(vec![dividend, Term::Operand(divisor), Term::Binary(Binary::Div, 0, 1)]);
    let (Op::MatMul, Op::Map, &[rows, divisors]) = (&node.op, &producer.op, &producer.operands[..]) else {
        return None;
    };
    let by_row =
        producer.formula == quotient(Term::Operand(0), 1) && rows.dims == producer.dims && divisors.dims[3] == 1;
    let (inputs, formula) = (vec![rows, node.inputs[1]], quotient(Term::Result, 0));
    (by_row && node.formula.is_identity()).then(|| Node { inputs, formula, operands: vec![divisors], ..node.clone() })
}

/// A convolution pads by itself, in one way: with zeros, or by repeating the edge.
fn absorb_padding(node: &mut Node, nodes: &[Node], reads: &mut [usize], fusion: Fusion) {
    let Op::Conv(conv) = &mut node.op else { return };
    let producer = &nodes[node.inputs[0].node];
    let Op::Remap(remap) = &producer.op else { return };
    let undecided = fusion == Fusion::Any && !conv.reaches_outside(producer.dims, node.dims);
    let mut ways = [false, true].into_iter().filter(|&repeats_edge| undecided || repeats_edge == conv.repeats_edge);
    if producer.formula.is_identity()
        && let Some((margins, repeats_edge)) =
            ways.find_map(|way| Some((remap.as_padding(producer.inputs[0].dims, way)?, way)))
    {
        conv.repeats_edge = repeats_edge;
        conv.origin = [0, 1].map(|axis| conv.origin[axis] - margins[axis] as isize);
        reads[node.inputs[0].node] -= 1;
        node.inputs[0] = producer.inputs[0];
        reads[node.inputs[0].node] += 1;
    }
}

/// The values of an operand that is one constant for each channel, or one for all.
fn per_channel<'a>(edge: &Edge, nodes: &'a [Node]) -> Option<&'a Blob> {
    match (&nodes[edge.node].op, edge.dims) {
        (Op::Constant(values), [1, _, 1, 1]) => Some(values),
        _ => None,
    }
}

/// Folds a scale or an offset per channel into the convolution before it. Batch normalisation is one of each.
fn scaled_conv(node: &Node, producer: usize, nodes: &[Node]) -> Option<Node> {
    // Scaled weights round differently.
    let may_fold = nodes[producer].formula.is_identity() && !node.sensitive;
    let (Op::Map, Op::Conv(conv), true) = (&node.op, &nodes[producer].op, may_fold) else { return None };
    let [first, second, Term::Binary(op, 0, 1)] = node.formula.0[..] else { return None };
    let is_conv = |term| matches!(term, Term::Operand(index) if node.operands[index].node == producer);
    let other = match op {
        Binary::Add | Binary::Sub | Binary::Mul | Binary::Div if is_conv(first) => second,
        Binary::Add | Binary::Mul if is_conv(second) => first,
        _ => return None,
    };
    let amounts = match other {
        Term::Scalar(value) => vec![value],
        Term::Operand(index) => per_channel(&node.operands[index], nodes)?.to_vec(),
        _ => return None,
    };
    let apply = |value: f32, channel: usize| match (op, amounts[channel % amounts.len()]) {
        (Binary::Add, amount) => value + amount,
        (Binary::Sub, amount) => value - amount,
        (Binary::Mul, amount) => value * amount,
        (_, amount) => value / amount,
    };
    let changed = |values: &Blob| {
        let channels = values.chunks(values.len() / conv.outputs).enumerate();
        let values: Vec<_> =
            channels.flat_map(|(channel, values)| values.iter().map(move |&value| apply(value, channel))).collect();
        values.iter().all(|value| value.is_finite()).then(|| Blob::new(values))
    };
    let weights = if matches!(op, Binary::Mul | Binary::Div) { changed(&conv.weights)? } else { conv.weights.clone() };
    Some(Node { op: Op::Conv(Conv { weights, bias: changed(&conv.bias)?, ..conv.clone() }), ..nodes[producer].clone() })
}

/// One node that does the work of `producer` and then that of `node`.
fn absorbed(node: &Node, producer: usize, nodes: &[Node]) -> Option<Node> {
    let first = &nodes[producer];
    let base = match (&first.op, &node.op) {
        (Op::Input { .. } | Op::Constant(_), _) => return None,
        (Op::Map, _) => node,
        (_, Op::Map) => first,
        _ => return None,
    };
    let (mut formula, mut operands) = (Formula(Vec::new()), Vec::new());
    let mut read = |formula: &mut Formula, edge: Edge| {
        let index = operands.iter().position(|&known| known == edge).unwrap_or_else(|| {
            operands.push(edge);
            operands.len() - 1
        });
        formula.push(Term::Operand(index))
    };
    let produced = formula.append(&first.formula, |formula, index| read(formula, first.operands[index]));
    formula.append(&node.formula, |formula, index| match node.operands[index] {
        edge if edge.node == producer => produced,
        edge => read(formula, edge),
    });
    (operands.len() <= MAX_OPERANDS && formula.0.len() <= MAX_TERMS).then(|| Node { formula, operands, ..base.clone() })
}
