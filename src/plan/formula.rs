//! A node's element-wise formula as GLSL statements.

use serde::Serialize;

use super::glsl::literal;
use crate::data::op::{Binary, Op, Term, Unary};
use crate::data::texture::Format;
use crate::graph::{Edge, Graph, Node};

/// The parameters of `formula.glsl`.
#[derive(Serialize, Hash, Clone, Default)]
pub struct FormulaText {
    lines: Vec<String>,
    functions: Vec<&'static str>,
    broadcasts: Vec<Broadcast>,
    half: bool,
    reports_overflow: bool,
    pub reports_nan: bool,
    spare_lanes: bool,
}

#[derive(Serialize, Hash, Clone)]
struct Broadcast {
    /// The operand is one constant for each channel.
    pixels: bool,
    channels: bool,
}

impl FormulaText {
    /// For a result that is stored in `format`.
    pub fn new(graph: &Graph, node: &Node, format: Format, reports_overflow: bool) -> Self {
        let (lines, functions) = statements(node);
        let broadcast = |edge: &Edge| Broadcast {
            pixels: matches!((&graph.nodes[edge.node].op, edge.dims), (Op::Constant(values), [1, c, 1, 1]) if values.len() == c),
            channels: edge.dims[1] == 1,
        };
        let broadcasts = node.operands.iter().map(broadcast).collect();
        Self {
            lines,
            functions,
            broadcasts,
            half: format.is_half(),
            reports_overflow: reports_overflow && format.is_half(),
            reports_nan: false,
            spare_lanes: format.lanes() == 4 && !node.dims[1].is_multiple_of(4),
        }
    }
}

/// A node's formula as statements that update `result`, and the names of the helper functions that they call.
pub fn statements(node: &Node) -> (Vec<String>, Vec<&'static str>) {
    let (formula, exact) = (&node.formula, !node.bears_rounding());
    let root = if exact { "exact_root" } else { "sqrt" };
    let (mut lines, mut functions, mut names) = (Vec::new(), Vec::new(), Vec::<String>::new());
    for (index, &term) in formula.0.iter().enumerate() {
        let mut call = |function: &'static str, arguments: &[usize]| {
            functions.push(function);
            format!("{function}({})", arguments.iter().map(|&at| names[at].as_str()).collect::<Vec<_>>().join(", "))
        };
        let expression = match term {
            Term::Result => "result".to_owned(),
            Term::Operand(operand) => format!("x{operand}"),
            Term::Scalar(value) => format!("vec4({})", literal(value)),
            Term::Unary(op, a) => match op {
                Unary::Neg => format!("-{}", names[a]),
                Unary::NonZero => format!("vec4(notEqual({}, vec4(0.0)))", names[a]),
                Unary::Abs => call("abs", &[a]),
                Unary::Exp => call("exp", &[a]),
                Unary::Log => call("log", &[a]),
                Unary::Sqrt => call(root, &[a]),
                Unary::Floor => call("floor", &[a]),
                Unary::Ceil => call("ceil", &[a]),
                Unary::Trunc => call("trunc", &[a]),
                Unary::Round => call("roundEven", &[a]),
                Unary::Sin => call("sine", &[a]),
                Unary::Cos => call("cosine", &[a]),
                Unary::Atan => call("arc_tangent", &[a]),
                Unary::IsNan => format!("vec4({})", call("isnan", &[a])),
                Unary::Relu => call("relu", &[a]),
                Unary::Sigmoid => call("sigmoid", &[a]),
                Unary::Tanh => call("safe_tanh", &[a]),
                Unary::Softplus => call("softplus", &[a]),
                Unary::Erf => call("erf", &[a]),
            },
            Term::Binary(op, a, b) => match op {
                Binary::Add => format!("{} + {}", names[a], names[b]),
                Binary::Sub => format!("{} - {}", names[a], names[b]),
                Binary::Mul => format!("{} * {}", names[a], names[b]),
                Binary::Div if exact => call("exact_quotient", &[a, b]),
                Binary::Div => format!("{} / {}", names[a], names[b]),
                Binary::Pow if formula.0[b] == Term::Scalar(2.0) => format!("{0} * {0}", names[a]),
                Binary::Pow if formula.0[b] == Term::Scalar(0.5) && exact => call(root, &[a]),
                Binary::Pow => call("safe_pow", &[a, b]),
                Binary::Remainder => call("exact_remainder", &[a, b]),
                Binary::Min => call("minimum", &[a, b]),
                Binary::Max => call("maximum", &[a, b]),
                Binary::Leaky => call("leaky", &[a, b]),
                Binary::Equal => format!("vec4({})", call("equal", &[a, b])),
                Binary::Less => format!("vec4({})", call("lessThan", &[a, b])),
                Binary::Mask => call("mask", &[a, b]),
            },
        };
        if index + 1 == formula.0.len() && term != Term::Result {
            lines.push(format!("result = {expression};"));
        } else if matches!(term, Term::Unary(..) | Term::Binary(..)) {
            lines.push(format!("vec4 t{} = {expression};", lines.len()));
            names.push(format!("t{}", lines.len() - 1));
        } else {
            names.push(expression);
        }
    }
    (lines, functions)
}
