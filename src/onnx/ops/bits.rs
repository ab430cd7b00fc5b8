//! Bitwise operators. Shaders hold integers as floats, so these take them apart by arithmetic.

use super::{Lower, Operator, lower, operator};
use crate::data::error::{Result, ensure};
use crate::data::tensor::{ElementType, MAX_AXIS};
use crate::graph::{Builder, Constant, Expr, Reduction, Value};
use crate::onnx::attributes::{Attributes, required};

pub const OPERATORS: &[Operator] = &[
    operator("BitShift", 2, shift),
    operator("BitwiseAnd", 2, |_| lower(|b, inputs| and(b, inputs.get(0)?, inputs.get(1)?))),
    operator("BitwiseNot", 1, |_| {
        lower(|b, inputs| {
            let (x, [least, most]) = (inputs.get(0)?, inputs.get(0)?.element().bounds());
            Ok(b.eval(&Value::integer(if least < 0.0 { -1.0 } else { most }) - x)?.with_element(x.element()))
        })
    }),
    operator("BitwiseOr", 2, |_| sum_less_common(1)),
    operator("BitwiseXor", 2, |_| sum_less_common(2)),
];

/// A sum counts the bits that both have twice.
fn sum_less_common(times: usize) -> Result<Lower> {
    lower(move |b, inputs| {
        let (x, y) = (inputs.get(0)?, inputs.get(1)?);
        let common = and(b, x, y)?;
        b.eval((0..times).fold(Expr::from(x), |rest, _| rest - &common) + y)
    })
}

/// `x` and `y` at the shape that they broadcast to.
fn alike(b: &mut Builder, x: &Value, y: &Value) -> Result<[Value; 2]> {
    ensure!(x.is_integer() && y.is_integer(), Invalid, "its inputs must be integers");
    Ok([b.expand(x, y.shape())?, b.expand(y, x.shape())?])
}

/// `op` of two constants, which may have more bits than a shader holds.
fn folded(b: &mut Builder, [x, y]: &[Value; 2], op: impl Fn(i128, i128) -> i128) -> Result<Value> {
    b.reserve_constant(x.count())?;
    let values =
        x.numbers("")?.iter().zip(&*y.numbers("")?).map(|(&x, &y)| op(x as i128, y as i128) as f64).collect::<Vec<_>>();
    Ok(Value::constant(x.shape(), Constant::Integers(values.into())).with_element(x.element()))
}

fn powers_of_two(count: usize, sign: i32) -> Vec<f32> {
    (0..count as i32).map(|bit| 2_f32.powi(sign * bit)).collect()
}

/// `x` less the whole multiples of `count`, a power of two.
fn remainder(x: &Value, count: f32) -> Expr {
    (x * (1.0 / count)).floor() * -count + x
}

fn and(b: &mut Builder, x: &Value, y: &Value) -> Result<Value> {
    let both = alike(b, x, y)?;
    if x.is_constant() && y.is_constant() {
        return folded(b, &both, |x, y| x & y);
    }
    // Each bit gets a channel. In two's complement, the last counts negatively.
    let (element, shape) = (x.element(), both[0].shape());
    let count = (8 * element.bytes()).min(MAX_AXIS.ilog2() as usize + 1);
    let mut weights = powers_of_two(count, 1);
    weights[count - 1] *= if element.bounds()[0] < 0.0 { -1.0 } else { 1.0 };
    let columns = shape.last().copied().unwrap_or(1).max(1);
    let mut product = Value::from_floats(&[count, 1, 1], weights);
    for side in &both {
        let side = b.reshape(side, &[1, 1, side.count() / columns, columns])?;
        if side.is_constant() {
            b.require_exact_in_shaders(&side)?;
        }
        let shifted =
            b.eval((&side.as_float() * &Value::from_floats(&[count, 1, 1], powers_of_two(count, -1))).floor())?;
        product = b.eval(remainder(&shifted, 2.0) * &product)?;
    }
    let sum = b.reduce(&product, &[1], Reduction::Sum)?;
    Ok(b.reshape(&sum, shape)?.with_element(element))
}

fn shift(attributes: &mut Attributes) -> Result<Lower> {
    let directions = [("", None), ("LEFT", Some(1)), ("RIGHT", Some(-1))];
    let sign = required(attributes.choice("direction", &directions)?, "direction")?;
    lower(move |b, inputs| {
        let (x, amount) = (inputs.get(0)?, inputs.get(1)?);
        let (both, bits) = (alike(b, x, amount)?, 8 * x.element().bytes());
        ensure!(
            x.element().bounds()[0] == 0.0 && x.element() != ElementType::Bool,
            Invalid,
            "it shifts unsigned integers only"
        );
        if x.is_constant() && amount.is_constant() {
            return folded(b, &both, |x, amount| match amount.clamp(0, bits as i128) {
                amount if sign > 0 => x << amount & ((1 << bits) - 1),
                amount => x >> amount,
            });
        }
        // A shader's own power is not exact.
        let amount = b.eval(amount.min(bits))?;
        let factor = b.gather(&Value::from_floats(&[bits + 1], powers_of_two(bits + 1, sign)), 0, &amount)?;
        let moved = b.eval(x * &factor)?;
        let whole = if sign > 0 { remainder(&moved, 2_f32.powi(bits as i32)) } else { moved.floor() };
        let whole = b.eval(whole)?.with_element(x.element());
        b.require_exact(&whole).map(|()| whole)
    })
}
