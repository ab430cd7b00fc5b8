//! Element-wise functions that are seldom on a network's main path.

use super::arithmetic::{selu, sign, unary, with_alpha};
use super::{Operator, from_axis, lower, map, operator};
use crate::data::op::Unary;
use crate::graph::{Expr, Value};

pub const OPERATORS: &[Operator] = &[
    operator("Acos", 1, |_| map(|x| ((x * -1.0 + 1.0) / (x + 1.0)).sqrt().apply(Unary::Atan) * 2.0)),
    operator("Acosh", 1, |_| map(|x| area(x, -1.0))),
    operator("Affine", 1, |attributes| {
        let beta = attributes.float_or("beta", 0.0)?;
        with_alpha(attributes, 1.0, move |x, alpha| x * alpha + beta)
    }),
    operator("Asin", 1, |_| map(|x| (x / ((x * -1.0 + 1.0) * (x + 1.0)).sqrt()).apply(Unary::Atan))),
    operator("Asinh", 1, |_| {
        lower(|b, inputs| {
            let size = b.eval(inputs.get(0)?.abs())?;
            b.eval(area(&size, 1.0) * sign(inputs.get(0)?))
        })
    }),
    operator("Atan", 1, |_| unary(Unary::Atan)),
    operator("Atanh", 1, |_| map(|x| ((x + 1.0) / (x * -1.0 + 1.0)).sqrt().log())),
    operator("Celu", 1, |attributes| {
        let alpha = attributes.float_or("alpha", 1.0)?;
        lower(move |b, inputs| {
            let scaled = b.eval(inputs.get(0)? / alpha)?;
            b.eval(selu(&scaled, 1.0, alpha))
        })
    }),
    operator("Cos", 1, |_| unary(Unary::Cos)),
    operator("Cosh", 1, |_| map(cosh)),
    operator("ImageScaler", 1, |attributes| {
        let (scale, bias) = (attributes.float_or("scale", 1.0)?, attributes.floats("bias")?.unwrap_or(vec![0.0]));
        lower(move |b, inputs| {
            let bias = from_axis(b, &Value::from_floats(&[bias.len()], bias.clone()), 1, inputs.get(0)?.rank())?;
            b.eval(inputs.get(0)? * scale + &bias)
        })
    }),
    operator("Round", 1, |_| unary(Unary::Round)),
    operator("Shrink", 1, |attributes| {
        let (bias, threshold) = (attributes.float_or("bias", 0.0)?, attributes.float_or("lambd", 0.5)?);
        lower(move |b, inputs| {
            let x = inputs.get(0)?;
            let shrunk = (sign(x) * -bias + x).mask(Expr::from(threshold).less(x.abs()));
            Ok(b.eval(if x.is_integer() { shrunk.trunc() } else { shrunk })?.with_element(x.element()))
        })
    }),
    operator("Sign", 1, |_| map(sign)),
    operator("Sin", 1, |_| unary(Unary::Sin)),
    // The difference of two powers would lose the digits of small values.
    operator("Sinh", 1, |_| map(|x| x.tanh() * cosh(x))),
    operator("Softsign", 1, |_| map(softsign)),
    operator("Swish", 1, |attributes| with_alpha(attributes, 1.0, swish)),
    operator("Tan", 1, |_| map(|x| x.apply(Unary::Sin) / x.apply(Unary::Cos))),
    operator("ThresholdedRelu", 1, |attributes| {
        with_alpha(attributes, 1.0, |x, alpha| x.mask(Expr::from(alpha).less(x)))
    }),
];

fn area(x: &Value, offset: f32) -> Expr {
    (x + (x * x + offset).sqrt()).log()
}

fn cosh(x: &Value) -> Expr {
    (x.exp() + x.apply(Unary::Neg).exp()) * 0.5
}

pub fn softsign(x: &Value) -> Expr {
    x / (x.abs() + 1.0)
}

pub fn swish(x: &Value, alpha: f32) -> Expr {
    x * (x * alpha).apply(Unary::Sigmoid)
}
