use super::Element;
use crate::data::op::{Binary, Formula, Term, Unary};

/// The value of `formula` for one element, with each step rounded to `T`. `terms` is scratch space.
pub fn evaluate<T: Element>(
    formula: &Formula,
    result: f64,
    operand: impl Fn(usize) -> f64,
    terms: &mut Vec<f64>,
) -> f64 {
    terms.clear();
    for &term in &formula.0 {
        let value = match term {
            Term::Result => result,
            Term::Operand(index) => operand(index),
            Term::Scalar(value) => value.into(),
            Term::Unary(op, a) => unary(op, terms[a]),
            Term::Binary(op, a, b) => binary(op, terms[a], terms[b]),
        };
        terms.push(T::from_f64(value).into());
    }
    terms[terms.len() - 1]
}

pub fn unary(op: Unary, x: f64) -> f64 {
    match op {
        Unary::Abs => x.abs(),
        Unary::Neg => -x,
        Unary::Exp => x.exp(),
        Unary::Log => x.ln(),
        Unary::Sqrt => x.sqrt(),
        Unary::Floor => x.floor(),
        Unary::Ceil => x.ceil(),
        Unary::Trunc => x.trunc(),
        Unary::Round => x.round_ties_even(),
        Unary::Sin => x.sin(),
        Unary::Cos => x.cos(),
        Unary::Atan => x.atan(),
        Unary::IsNan => f64::from(x.is_nan()),
        Unary::Relu => max(x, 0.0),
        Unary::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Unary::Tanh => x.tanh(),
        Unary::Softplus => max(x, 0.0) + (-x.abs()).exp().ln_1p(),
        Unary::Erf => libm::erf(x),
        Unary::NonZero => f64::from(x != 0.0),
    }
}

pub fn binary(op: Binary, a: f64, b: f64) -> f64 {
    match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Remainder => a % b,
        Binary::Pow => a.powf(b),
        Binary::Min => -max(-a, -b),
        Binary::Max => max(a, b),
        Binary::Leaky if a < 0.0 => a * b,
        Binary::Leaky => a,
        Binary::Equal => f64::from(a == b),
        Binary::Less => f64::from(a < b),
        Binary::Mask if b == 0.0 => 0.0,
        Binary::Mask => a,
    }
}

/// Unlike `f64::max`, passes a NaN on, as ONNX does.
pub fn max(a: f64, b: f64) -> f64 {
    if a < b || b.is_nan() { b } else { a }
}
