//! Element-wise operators.

use super::{ANY, Lower, Operator, Role, axis_in, from_axis, lower, operator};
use crate::data::error::{Result, ensure};
use crate::data::op::{Binary, Unary};
use crate::data::tensor::ElementType;
use crate::graph::{Builder, Value};
use crate::onnx::attributes::{Attributes, required};
use crate::onnx::tensor::element_type;

/// These concern 8-bit floats, which are refused.
const CAST_OPTIONS: &[&str] = &["saturate", "round_mode"];

pub const OPERATORS: &[Operator] = &[
    operator("Abs", 1, |_| unary(Unary::Abs)),
    operator("Add", 2, |attributes| binary(attributes, Binary::Add)).growing(),
    operator("Cast", 1, |attributes| {
        attributes.ignore(CAST_OPTIONS);
        let to = element_type(required(attributes.int("to")?, "to")?)?;
        lower(move |b, inputs| cast(b, inputs.get(0)?, to))
    }),
    operator("CastLike", 1, |attributes| {
        attributes.ignore(CAST_OPTIONS);
        lower(|b, inputs| cast(b, inputs.get(0)?, inputs.get(1)?.element()))
    })
    .roles(&[Role::Data, Role::Unread]),
    operator("Ceil", 1, |_| unary(Unary::Ceil)),
    operator("Clip", ANY, clip),
    operator("Div", 2, |attributes| binary(attributes, Binary::Div)),
    operator("Elu", 1, |attributes| selu(attributes.float_or("alpha", 1.0)?, 1.0)),
    operator("Erf", 1, |_| unary(Unary::Erf)),
    operator("Exp", 1, |_| unary(Unary::Exp)),
    operator("Floor", 1, |_| unary(Unary::Floor)),
    operator("Gelu", 1, |attributes| {
        let by_tanh = attributes.choice("approximate", &[("none", false), ("tanh", true)])?;
        lower(move |b, inputs| gelu(b, inputs.get(0)?, by_tanh))
    }),
    operator("HardSigmoid", 1, |attributes| {
        let (alpha, beta) = (attributes.float_or("alpha", 0.2)?, attributes.float_or("beta", 0.5)?);
        lower(move |b, inputs| hard_sigmoid(b, inputs.get(0)?, alpha, beta))
    }),
    operator("HardSwish", 1, |_| {
        lower(|b, inputs| {
            let gate = hard_sigmoid(b, inputs.get(0)?, 1.0 / 6.0, 0.5)?;
            b.binary(Binary::Mul, inputs.get(0)?, &gate)
        })
    }),
    operator("LeakyRelu", 1, |attributes| {
        let alpha = attributes.float_or("alpha", 0.01)?;
        lower(move |b, inputs| b.scalar(Binary::Leaky, inputs.get(0)?, alpha))
    }),
    operator("Log", 1, |_| unary(Unary::Log)),
    operator("Max", ANY, |_| variadic(Binary::Max)),
    operator("Mean", ANY, |_| {
        let sum = variadic(Binary::Add)?;
        lower(move |b, inputs| {
            let sum = sum(b, inputs)?.swap_remove(0);
            b.scalar(Binary::Div, &sum, inputs.0.len() as f32)
        })
    }),
    operator("Min", ANY, |_| variadic(Binary::Min)),
    operator("Mish", 1, |_| {
        lower(|b, inputs| {
            let soft = b.unary(Unary::Softplus, inputs.get(0)?)?;
            let gate = b.unary(Unary::Tanh, &soft)?;
            b.binary(Binary::Mul, inputs.get(0)?, &gate)
        })
    }),
    operator("Mod", 2, modulo),
    operator("Mul", 2, |attributes| binary(attributes, Binary::Mul)).growing(),
    operator("Neg", 1, |_| unary(Unary::Neg)),
    operator("PRelu", 2, prelu).growing(),
    operator("Pow", 2, |attributes| binary(attributes, Binary::Pow)).growing(),
    operator("Reciprocal", 1, |_| lower(|b, inputs| b.binary(Binary::Div, &Value::scalar(1.0), inputs.get(0)?))),
    operator("Relu", 1, |_| unary(Unary::Relu)),
    operator("Selu", 1, |attributes| {
        selu(attributes.float_or("alpha", 1.673_263_2)?, attributes.float_or("gamma", 1.050_701)?)
    }),
    operator("Sigmoid", 1, |_| unary(Unary::Sigmoid)),
    operator("Softplus", 1, |_| unary(Unary::Softplus)),
    operator("Sqrt", 1, |_| unary(Unary::Sqrt)),
    operator("Sub", 2, |attributes| binary(attributes, Binary::Sub)).growing(),
    operator("Sum", ANY, |_| variadic(Binary::Add)).growing(),
    operator("Tanh", 1, |_| unary(Unary::Tanh)),
];

pub fn unary(op: Unary) -> Result<Lower> {
    lower(move |b, inputs| b.unary(op, inputs.get(0)?))
}

pub fn binary(attributes: &mut Attributes, op: Binary) -> Result<Lower> {
    pair(attributes, move |b, left, right| b.binary(op, left, right))
}

/// An operator of two inputs that broadcast.
pub fn pair(
    attributes: &mut Attributes,
    op: impl Fn(&mut Builder, &Value, &Value) -> Result<Value> + Send + Sync + 'static,
) -> Result<Lower> {
    // Before opset 7, broadcasting was asked for, and could start at any axis.
    let axis = if attributes.opset < 7 { attributes.int("axis")? } else { None };
    let broadcast = attributes.opset < 7 && attributes.flag("broadcast", false)?;
    lower(move |b, inputs| {
        let (left, mut right) = (inputs.get(0)?, inputs.get(1)?.clone());
        if let Some(axis) = axis.filter(|_| broadcast) {
            right = from_axis(b, &right, axis_in(axis, left.rank())?, left.rank())?;
        }
        op(b, left, &right)
    })
}

fn variadic(op: Binary) -> Result<Lower> {
    lower(move |b, inputs| {
        let all = inputs.all()?;
        all[1..].iter().try_fold(all[0].clone(), |result, next| b.binary(op, &result, next))
    })
}

/// The remainder has the sign of the divisor, or with `fmod` that of the dividend.
fn modulo(attributes: &mut Attributes) -> Result<Lower> {
    let like_c = attributes.flag("fmod", false)?;
    lower(move |b, inputs| {
        let (x, y) = (inputs.get(0)?, inputs.get(1)?);
        let rest = b.binary(Binary::Remainder, x, y)?;
        if like_c {
            return Ok(rest);
        }
        let signs = [sign(b, &rest)?, sign(b, y)?];
        let opposed = b.chain(&signs[0], &[(Binary::Mul, &signs[1]), (Binary::Less, &Value::integer(0.0))])?;
        let correction = b.binary(Binary::Mask, y, &opposed)?;
        b.binary(Binary::Add, &rest, &correction)
    })
}

fn prelu(attributes: &mut Attributes) -> Result<Lower> {
    let per_channel = attributes.opset < 7;
    lower(move |b, inputs| {
        let (x, mut slope) = (inputs.get(0)?, inputs.get(1)?.clone());
        if per_channel && slope.rank() == 1 {
            slope = from_axis(b, &slope, 1, x.rank())?;
        }
        let result = b.binary(Binary::Leaky, x, &slope)?;
        ensure!(
            result.count() == x.count(),
            Invalid,
            "the slope {:?} does not fit the input {:?}",
            slope.shape(),
            x.shape()
        );
        b.reshape(&result, x.shape())
    })
}

fn clip(attributes: &mut Attributes) -> Result<Lower> {
    let bounds =
        if attributes.opset < 11 { [attributes.float("min")?, attributes.float("max")?] } else { [None, None] };
    lower(move |b, inputs| {
        let mut result = inputs.get(0)?.clone();
        for (slot, op, attribute) in [(1, Binary::Max, bounds[0]), (2, Binary::Min, bounds[1])] {
            if let Some(bound) = inputs.optional(slot).cloned().or(attribute.map(Value::scalar)) {
                let bound = b.reshape(&bound, &[])?;
                result = b.binary(op, &result, &bound)?;
            }
        }
        Ok(result)
    })
}

pub fn hard_sigmoid(b: &mut Builder, x: &Value, alpha: f32, beta: f32) -> Result<Value> {
    let line = b.affine(x, alpha, beta)?;
    b.clamp(&line, 0.0, 1.0)
}

pub fn selu(alpha: f32, gamma: f32) -> Result<Lower> {
    lower(move |b, inputs| {
        let (above, below) = (b.unary(Unary::Relu, inputs.get(0)?)?, b.scalar(Binary::Min, inputs.get(0)?, 0.0)?);
        let power = b.unary(Unary::Exp, &below)?;
        let lowered = b.scalar(Binary::Sub, &power, 1.0)?;
        let curve = b.scalar(Binary::Mul, &lowered, alpha)?;
        let sum = b.binary(Binary::Add, &above, &curve)?;
        b.scalar(Binary::Mul, &sum, gamma)
    })
}

pub fn gelu(b: &mut Builder, x: &Value, by_tanh: bool) -> Result<Value> {
    let curve = if by_tanh {
        let factor = std::f32::consts::FRAC_2_PI.sqrt();
        let square = b.binary(Binary::Mul, x, x)?;
        let slope = b.affine(&square, 0.044_715 * factor, factor)?;
        let cubic = b.binary(Binary::Mul, x, &slope)?;
        b.unary(Unary::Tanh, &cubic)?
    } else {
        let scaled = b.scalar(Binary::Mul, x, std::f32::consts::FRAC_1_SQRT_2)?;
        b.unary(Unary::Erf, &scaled)?
    };
    let gate = b.affine(&curve, 0.5, 0.5)?;
    b.binary(Binary::Mul, x, &gate)
}

/// All floats are computed alike, so a cast between them changes nothing.
fn cast(b: &mut Builder, x: &Value, to: ElementType) -> Result<Value> {
    let ([least, most], [from_least, from_most]) = (to.bounds(), x.element().bounds());
    let converted = match to {
        ElementType::Bool => b.unary(Unary::NonZero, x)?,
        _ if !to.is_integer() => x.clone(),
        // What becomes of a float outside the type's range is not defined.
        _ if !x.is_integer() => b.unary(Unary::Trunc, x)?,
        _ if (least <= from_least && from_most <= most) || (to.bytes() > 2 && least < 0.0) => x.clone(),
        _ => within_type(b, &x.with_element(to))?,
    };
    Ok(converted.with_element(to))
}

/// Wraps narrow integers around as their type does. Wider ones must stay where shaders are exact.
pub fn within_type(builder: &mut Builder, x: &Value) -> Result<Value> {
    builder.require_exact(&x.with_element(if x.element().bytes() > 2 { x.element() } else { ElementType::I64 }))?;
    let [least, most] = x.element().bounds();
    if x.element().bytes() > 2 || x.element() == ElementType::Bool {
        return Ok(x.clone());
    }
    let count = (most - least + 1.0) as f32;
    let turns = builder.scalars(x, &[(Binary::Sub, least as f32), (Binary::Mul, 1.0 / count)])?;
    let turns = builder.unary(Unary::Floor, &turns)?;
    Ok(builder.chain(&turns, &[(Binary::Mul, &Value::scalar(-count)), (Binary::Add, x)])?.with_element(x.element()))
}

/// NaN stays NaN.
pub fn sign(b: &mut Builder, x: &Value) -> Result<Value> {
    let zero = Value::integer(0.0);
    let (above, below, missing) =
        (b.binary(Binary::Less, &zero, x)?, b.binary(Binary::Less, x, &zero)?, b.unary(Unary::IsNan, x)?);
    b.chain(x, &[(Binary::Mask, &missing), (Binary::Add, &above), (Binary::Sub, &below)])
}
