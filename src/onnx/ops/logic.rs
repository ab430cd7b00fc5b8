//! Comparisons and choices. A truth value is the integer one or zero.

use super::{ANY, Lower, Operator, axis_in, from_axis, lower, operator};
use crate::data::error::{Result, ensure};
use crate::data::op::Binary;
use crate::graph::{Builder, Reduction, Value};
use crate::onnx::attributes::Attributes;

pub const OPERATORS: &[Operator] = &[
    operator("And", 2, |_| test(|b, x, y| b.binary(Binary::Min, x, y))),
    operator("ArgMax", 1, arg_max),
    operator("Equal", 2, |_| test(|b, x, y| b.binary(Binary::Equal, x, y))),
    operator("Greater", 2, |_| test(|b, x, y| b.binary(Binary::Less, y, x))),
    operator("GreaterOrEqual", 2, |_| test(|b, x, y| at_most(b, y, x))),
    operator("Less", 2, |_| test(|b, x, y| b.binary(Binary::Less, x, y))),
    operator("LessOrEqual", 2, |_| test(at_most)),
    operator("Not", 1, |_| lower(|b, inputs| not(b, inputs.get(0)?))),
    operator("Or", 2, |_| test(|b, x, y| b.binary(Binary::Max, x, y))),
    operator("Where", ANY, |_| {
        lower(|b, inputs| {
            let (condition, opposite) = (inputs.get(0)?, not(b, inputs.get(0)?)?);
            let first = b.binary(Binary::Mask, inputs.get(1)?, condition)?;
            let second = b.binary(Binary::Mask, inputs.get(2)?, &opposite)?;
            b.binary(Binary::Add, &first, &second)
        })
    }),
];

fn test(test: fn(&mut Builder, &Value, &Value) -> Result<Value>) -> Result<Lower> {
    lower(move |b, inputs| Ok(test(b, inputs.get(0)?, inputs.get(1)?)?.with_integer(true)))
}

fn not(b: &mut Builder, x: &Value) -> Result<Value> {
    Ok(b.scalar(Binary::Equal, x, 0.0)?.with_integer(true))
}

/// Not the opposite of greater, which would be true of a NaN.
fn at_most(b: &mut Builder, x: &Value, y: &Value) -> Result<Value> {
    let (less, equal) = (b.binary(Binary::Less, x, y)?, b.binary(Binary::Equal, x, y)?);
    b.binary(Binary::Max, &less, &equal)
}

/// Numbers the entries that equal the maximum, so that the wanted one has the highest number.
fn arg_max(attributes: &mut Attributes) -> Result<Lower> {
    let (axis, keep) = (attributes.int("axis")?.unwrap_or(0), attributes.flag("keepdims", true)?);
    let last_wins = attributes.flag("select_last_index", false)?;
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let axis = axis_in(axis, x.rank())?;
        let length = x.shape()[axis];
        ensure!(length > 0, Invalid, "axis {axis} has no values to choose from");
        let (first, step) = if last_wins { (0.0, 1.0) } else { (length as f32 - 1.0, -1.0) };
        let numbers = b.range(first.into(), step.into(), length)?;
        let numbers = from_axis(b, &numbers, axis, x.rank())?;
        let largest = b.reduce(x, &[axis], Reduction::Max)?;
        let is_largest = b.binary(Binary::Equal, x, &largest)?;
        let numbered = b.binary(Binary::Mul, &is_largest, &numbers)?;
        let highest = b.reduce(&numbered, &[axis], Reduction::Max)?;
        let index = b.affine(&highest, step, first)?;
        let shape = [&x.shape()[..axis], if keep { &[1] } else { &[] }, &x.shape()[axis + 1..]].concat();
        Ok(b.reshape(&index, &shape)?.with_integer(true))
    })
}
