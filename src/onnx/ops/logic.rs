//! Comparisons and choices. A truth value is the integer one or zero.

use super::arithmetic::{binary, pair};
use super::{ANY, Lower, Operator, axis_in, lower, map, operator, reduced_shape};
use crate::data::error::{Result, ensure};
use crate::data::op::{Binary, Unary};
use crate::graph::{Expr, Value};
use crate::onnx::attributes::Attributes;

pub const OPERATORS: &[Operator] = &[
    operator("And", 2, |attributes| binary(attributes, Binary::Min)),
    operator("ArgMax", 1, |attributes| arg_extreme(attributes, true)),
    operator("ArgMin", 1, |attributes| arg_extreme(attributes, false)),
    operator("Equal", 2, |attributes| pair(attributes, |x, y| x.equal(y))),
    operator("Greater", 2, |attributes| pair(attributes, |x, y| y.less(x))),
    operator("GreaterOrEqual", 2, |attributes| pair(attributes, |x, y| at_most(y, x))),
    operator("Hardmax", 1, hardmax),
    operator("IsInf", 1, |attributes| {
        let (negative, positive) =
            (attributes.flag("detect_negative", true)?, attributes.flag("detect_positive", true)?);
        map(move |x| {
            Expr::from(f32::MAX).less(match (negative, positive) {
                (true, true) => x.abs(),
                (true, false) => x.apply(Unary::Neg),
                (false, true) => x.into(),
                (false, false) => x.min(0.0),
            })
        })
    }),
    operator("IsNaN", 1, |_| map(|x| Expr::Truth(x.apply(Unary::IsNan).into()))),
    operator("Less", 2, |attributes| pair(attributes, |x, y| x.less(y))),
    operator("LessOrEqual", 2, |attributes| pair(attributes, at_most)),
    operator("Not", 1, |_| map(|x| x.equal(0))),
    operator("Or", 2, |attributes| binary(attributes, Binary::Max)),
    operator("Trilu", 1, triangle),
    operator("Where", ANY, |_| lower(|b, inputs| b.eval(inputs.get(0)?.choose(inputs.get(1)?, inputs.get(2)?)))),
    operator("Xor", 2, |attributes| pair(attributes, |x, y| x.equal(y).equal(0))),
];

/// Not the opposite of greater, which would be true of a NaN.
fn at_most(x: &Value, y: &Value) -> Expr {
    x.less(y).max(x.equal(y))
}

fn arg_extreme(attributes: &mut Attributes, largest: bool) -> Result<Lower> {
    let (axis, keep) = (attributes.int("axis")?.unwrap_or(0), attributes.flag("keepdims", true)?);
    let last_wins = attributes.flag("select_last_index", false)?;
    lower(move |b, inputs| {
        let x = if largest { inputs.get(0)?.clone() } else { b.unary(Unary::Neg, inputs.get(0)?)? };
        let axis = axis_in(axis, x.rank())?;
        let index = b.arg_max(&x, axis, last_wins)?;
        b.reshape(&index, &reduced_shape(&x, &[axis], keep))
    })
}

fn hardmax(attributes: &mut Attributes) -> Result<Lower> {
    // Before opset 13, all axes from the given one on counted as one.
    let to_the_end = attributes.opset < 13;
    let axis = attributes.int("axis")?.unwrap_or(if to_the_end { 1 } else { -1 });
    lower(move |b, inputs| {
        let (mut x, shape) = (inputs.get(0)?.clone(), inputs.get(0)?.shape());
        let axis = axis_in(axis, x.rank())?;
        if to_the_end {
            x = b.reshape(&x, &[&shape[..axis], &[shape[axis..].iter().product()]].concat())?;
        }
        let (index, numbers) = (b.arg_max(&x, axis, false)?, b.numbers_along(x.shape()[axis], axis, x.rank())?);
        let chosen = b.eval(index.equal(&numbers))?.as_float();
        b.reshape(&chosen, shape)
    })
}

fn triangle(attributes: &mut Attributes) -> Result<Lower> {
    let upper = attributes.flag("upper", true)?;
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        ensure!(x.rank() >= 2, Invalid, "{:?} is not a matrix", x.shape());
        let diagonal = inputs.optional(1).map_or(Ok(0.0), |diagonal| diagonal.number("the diagonal"))?;
        let rows = b.numbers_along(x.shape()[x.rank() - 2], 0, 2)?;
        let (rows, columns) =
            (b.binary(Binary::Add, &rows, &Value::integer(diagonal))?, b.numbers_along(x.shape()[x.rank() - 1], 1, 2)?);
        b.eval(x.mask(if upper { at_most(&rows, &columns) } else { at_most(&columns, &rows) }))
    })
}
