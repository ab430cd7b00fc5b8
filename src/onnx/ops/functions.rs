//! Element-wise functions that are seldom on a network's main path.

use super::arithmetic::{selu, sign, unary};
use super::{Operator, apply, from_axis, lower, map, operator};
use crate::data::error::Result;
use crate::data::op::Binary::{Add, Div, Mask, Mul};
use crate::data::op::Unary;
use crate::graph::{Builder, Value};

pub const OPERATORS: &[Operator] = &[
    operator("Acos", 1, |_| {
        map(|b, x| {
            let (below, above) = (b.affine(x, -1.0, 1.0)?, b.scalar(Add, x, 1.0)?);
            let ratio = b.binary(Div, &below, &above)?;
            let half = each(b, &ratio, &[Unary::Sqrt, Unary::Atan])?;
            b.scalar(Mul, &half, 2.0)
        })
    }),
    operator("Acosh", 1, |_| map(|b, x| area(b, x, -1.0))),
    operator("Affine", 1, |attributes| {
        let (alpha, beta) = (attributes.float_or("alpha", 1.0)?, attributes.float_or("beta", 0.0)?);
        lower(move |b, inputs| b.affine(inputs.get(0)?, alpha, beta))
    }),
    operator("Asin", 1, |_| {
        map(|b, x| {
            let (below, above) = (b.affine(x, -1.0, 1.0)?, b.scalar(Add, x, 1.0)?);
            let square = b.binary(Mul, &below, &above)?;
            let cosine = b.unary(Unary::Sqrt, &square)?;
            let tangent = b.binary(Div, x, &cosine)?;
            b.unary(Unary::Atan, &tangent)
        })
    }),
    operator("Asinh", 1, |_| {
        map(|b, x| {
            let (size, sign) = (b.unary(Unary::Abs, x)?, sign(b, x)?);
            let area = area(b, &size, 1.0)?;
            b.binary(Mul, &area, &sign)
        })
    }),
    operator("Atan", 1, |_| unary(Unary::Atan)),
    operator("Atanh", 1, |_| {
        map(|b, x| {
            let below = b.affine(x, -1.0, 1.0)?;
            let ratio = b.chain(x, &[(Add, &Value::scalar(1.0)), (Div, &below)])?;
            each(b, &ratio, &[Unary::Sqrt, Unary::Log])
        })
    }),
    operator("Celu", 1, |attributes| {
        let alpha = attributes.float_or("alpha", 1.0)?;
        let unit = selu(1.0, alpha)?;
        lower(move |b, inputs| {
            let scaled = b.scalar(Div, inputs.get(0)?, alpha)?;
            apply(&unit, b, &[Some(&scaled)])
        })
    }),
    operator("Cos", 1, |_| unary(Unary::Cos)),
    operator("Cosh", 1, |_| map(cosh)),
    operator("ImageScaler", 1, |attributes| {
        let (scale, bias) = (attributes.float_or("scale", 1.0)?, attributes.floats("bias")?.unwrap_or(vec![0.0]));
        lower(move |b, inputs| {
            let bias = from_axis(b, &Value::from_floats(&[bias.len()], bias.clone()), 1, inputs.get(0)?.rank())?;
            b.chain(inputs.get(0)?, &[(Mul, &Value::scalar(scale)), (Add, &bias)])
        })
    }),
    operator("Round", 1, |_| unary(Unary::Round)),
    operator("Shrink", 1, |attributes| {
        let (bias, threshold) = (attributes.float_or("bias", 0.0)?, attributes.float_or("lambd", 0.5)?);
        lower(move |b, inputs| {
            let x = inputs.get(0)?;
            let (size, sign) = (b.unary(Unary::Abs, x)?, sign(b, x)?);
            let outside = b.less(&Value::scalar(threshold), &size)?;
            let shrunk = b.chain(&sign, &[(Mul, &Value::scalar(-bias)), (Add, x), (Mask, &outside)])?;
            if x.is_integer() { Ok(b.unary(Unary::Trunc, &shrunk)?.with_element(x.element())) } else { Ok(shrunk) }
        })
    }),
    operator("Sign", 1, |_| map(sign)),
    operator("Sin", 1, |_| unary(Unary::Sin)),
    operator("Sinh", 1, |_| {
        map(|b, x| {
            // The difference of two powers would lose the digits of small values.
            let (tanh, cosh) = (b.unary(Unary::Tanh, x)?, cosh(b, x)?);
            b.binary(Mul, &tanh, &cosh)
        })
    }),
    operator("Softsign", 1, |_| map(softsign)),
    operator("Swish", 1, |attributes| {
        let alpha = attributes.float_or("alpha", 1.0)?;
        lower(move |b, inputs| swish(b, inputs.get(0)?, alpha))
    }),
    operator("Tan", 1, |_| {
        map(|b, x| {
            let (sine, cosine) = (b.unary(Unary::Sin, x)?, b.unary(Unary::Cos, x)?);
            b.binary(Div, &sine, &cosine)
        })
    }),
    operator("ThresholdedRelu", 1, |attributes| {
        let alpha = attributes.float_or("alpha", 1.0)?;
        lower(move |b, inputs| {
            let above = b.less(&Value::scalar(alpha), inputs.get(0)?)?;
            b.binary(Mask, inputs.get(0)?, &above)
        })
    }),
];

fn each(b: &mut Builder, x: &Value, ops: &[Unary]) -> Result<Value> {
    ops.iter().try_fold(x.clone(), |x, &op| b.unary(op, &x))
}

/// `log(x + sqrt(x * x + offset))`.
fn area(b: &mut Builder, x: &Value, offset: f32) -> Result<Value> {
    let square = b.chain(x, &[(Mul, x), (Add, &Value::scalar(offset))])?;
    let root = b.unary(Unary::Sqrt, &square)?;
    let sum = b.binary(Add, x, &root)?;
    b.unary(Unary::Log, &sum)
}

fn cosh(b: &mut Builder, x: &Value) -> Result<Value> {
    let (rising, falling) = (b.unary(Unary::Exp, x)?, each(b, x, &[Unary::Neg, Unary::Exp])?);
    b.chain(&rising, &[(Add, &falling), (Mul, &Value::scalar(0.5))])
}

pub fn softsign(b: &mut Builder, x: &Value) -> Result<Value> {
    let size = b.unary(Unary::Abs, x)?;
    let divisor = b.scalar(Add, &size, 1.0)?;
    b.binary(Div, x, &divisor)
}

pub fn swish(b: &mut Builder, x: &Value, alpha: f32) -> Result<Value> {
    let scaled = b.scalar(Mul, x, alpha)?;
    let gate = b.unary(Unary::Sigmoid, &scaled)?;
    b.binary(Mul, x, &gate)
}
