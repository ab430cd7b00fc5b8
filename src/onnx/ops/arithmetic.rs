//! Element-wise operators.

use super::{ANY, Lower, Operator, Role, axis_in, from_axis, lower, map, operator};
use crate::data::error::{Result, ensure};
use crate::data::op::{Binary, Unary};
use crate::data::tensor::ElementType;
use crate::graph::{Builder, Expr, Value};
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
    operator("Elu", 1, |attributes| with_alpha(attributes, 1.0, |x, alpha| selu(x, alpha, 1.0))),
    operator("Erf", 1, |_| unary(Unary::Erf)),
    operator("Exp", 1, |_| unary(Unary::Exp)),
    operator("Floor", 1, |_| unary(Unary::Floor)),
    operator("Gelu", 1, |attributes| {
        let by_tanh = attributes.choice("approximate", &[("none", false), ("tanh", true)])?;
        map(move |x| gelu(x, by_tanh))
    }),
    operator("HardSigmoid", 1, |attributes| {
        let (alpha, beta) = (attributes.float_or("alpha", 0.2)?, attributes.float_or("beta", 0.5)?);
        map(move |x| hard_sigmoid(x, alpha, beta))
    }),
    operator("HardSwish", 1, |_| map(|x| x * hard_sigmoid(x, 1.0 / 6.0, 0.5))),
    operator("LeakyRelu", 1, leaky_relu),
    operator("Log", 1, |_| unary(Unary::Log)),
    operator("Max", ANY, |_| variadic(Binary::Max)),
    operator("Mean", ANY, |_| {
        let sum = variadic(Binary::Add)?;
        lower(move |b, inputs| {
            let sum = sum(b, inputs)?.swap_remove(0);
            b.eval(&sum / inputs.0.len() as f32)
        })
    }),
    operator("Min", ANY, |_| variadic(Binary::Min)),
    operator("Mish", 1, |_| map(|x| x * x.apply(Unary::Softplus).tanh())),
    operator("Mod", 2, modulo),
    operator("Mul", 2, |attributes| binary(attributes, Binary::Mul)).growing(),
    operator("Neg", 1, |_| unary(Unary::Neg)),
    operator("PRelu", 2, prelu).growing(),
    operator("Pow", 2, |attributes| binary(attributes, Binary::Pow)).growing(),
    operator("Reciprocal", 1, |_| map(|x| Expr::from(1.0) / x)),
    operator("Relu", 1, |_| unary(Unary::Relu)),
    operator("Selu", 1, |attributes| {
        let gamma = attributes.float_or("gamma", 1.050_701)?;
        with_alpha(attributes, 1.673_263_2, move |x, alpha| selu(x, alpha, gamma))
    }),
    operator("Sigmoid", 1, |_| unary(Unary::Sigmoid)),
    operator("Softplus", 1, |_| unary(Unary::Softplus)),
    operator("Sqrt", 1, |_| unary(Unary::Sqrt)),
    operator("Sub", 2, |attributes| binary(attributes, Binary::Sub)).growing(),
    operator("Sum", ANY, |_| variadic(Binary::Add)).growing(),
    operator("Tanh", 1, |_| unary(Unary::Tanh)),
];

pub fn unary(op: Unary) -> Result<Lower> {
    map(move |x| x.apply(op))
}

/// An operator of one input and the attribute `alpha`.
pub fn with_alpha(
    attributes: &mut Attributes,
    default: f32,
    function: impl Fn(&Value, f32) -> Expr + Send + Sync + 'static,
) -> Result<Lower> {
    let alpha = attributes.float_or("alpha", default)?;
    map(move |x| function(x, alpha))
}

pub fn leaky_relu(attributes: &mut Attributes) -> Result<Lower> {
    with_alpha(attributes, 0.01, |x, alpha| x.with(Binary::Leaky, alpha))
}

pub fn binary(attributes: &mut Attributes, op: Binary) -> Result<Lower> {
    pair(attributes, move |left, right| left.with(op, right))
}

/// An operator of two inputs that broadcast.
pub fn pair(attributes: &mut Attributes, op: impl Fn(&Value, &Value) -> Expr + Send + Sync + 'static) -> Result<Lower> {
    // Before opset 7, broadcasting was asked for, and could start at any axis.
    let axis = if attributes.opset < 7 { attributes.int("axis")? } else { None };
    let broadcast = attributes.opset < 7 && attributes.flag("broadcast", false)?;
    lower(move |b, inputs| {
        let (left, mut right) = (inputs.get(0)?, inputs.get(1)?.clone());
        if let Some(axis) = axis.filter(|_| broadcast) {
            right = from_axis(b, &right, axis_in(axis, left.rank())?, left.rank())?;
        }
        b.eval(op(left, &right))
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
        if like_c { Ok(rest) } else { b.eval(&rest + y.mask((sign(&rest) * sign(y)).less(0))) }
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

pub fn hard_sigmoid(x: &Value, alpha: f32, beta: f32) -> Expr {
    (x * alpha + beta).clamp(0.0, 1.0)
}

pub fn selu(x: &Value, alpha: f32, gamma: f32) -> Expr {
    (x.relu() + (x.min(0.0).exp() - 1.0) * alpha) * gamma
}

pub fn gelu(x: &Value, by_tanh: bool) -> Expr {
    let factor = std::f32::consts::FRAC_2_PI.sqrt();
    let curve = match by_tanh {
        true => (x * (x * x * (0.044_715 * factor) + factor)).tanh(),
        false => (x * std::f32::consts::FRAC_1_SQRT_2).apply(Unary::Erf),
    };
    x * (curve * 0.5 + 0.5)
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
    Ok(builder.eval(((x - least as f32) * (1.0 / count)).floor() * -count + x)?.with_element(x.element()))
}

/// NaN stays NaN.
pub fn sign(x: &Value) -> Expr {
    x.mask(x.apply(Unary::IsNan)) + Expr::from(0).less(x) - x.less(0)
}
