//! Constants, and operators that only concern shapes. None of them costs a pass.

use std::sync::Arc;

use super::{Lower, Operator, Role, axes_in, axis_in, lower, map, operator};
use crate::data::error::{Result, bail, ensure};
use crate::data::tensor::{MAX_AXIS, element_count};
use crate::graph::{Constant, Value};
use crate::onnx::attributes::{Attributes, required, sizes};
use crate::onnx::tensor::element_type;

pub const OPERATORS: &[Operator] = &[
    operator("Constant", 0, constant),
    operator("ConstantOfShape", 0, |attributes| {
        let fill = attributes.tensor("value")?;
        lower(move |b, inputs| {
            let fill = b.reshape(&fill.clone().unwrap_or(Value::scalar(0.0)), &[])?;
            b.expand(&fill, &sizes(&inputs.get(0)?.integers("the shape")?, "shape")?)
        })
    }),
    operator("Dropout", 2, dropout).outputs(2),
    operator("EyeLike", 1, |attributes| {
        let (diagonal, element) =
            (attributes.int("k")?.unwrap_or(0), attributes.int("dtype")?.map(element_type).transpose()?);
        lower(move |b, inputs| {
            let x = inputs.get(0)?;
            let &[rows, columns] = x.shape() else { bail!(Invalid, "{:?} is not a matrix", x.shape()) };
            let (rows, columns) = (b.numbers_along(rows, 0, 2)?, b.range(-(diagonal as f64), 1.0, columns)?);
            Ok(b.eval(rows.equal(&columns))?.with_element(element.unwrap_or(x.element())))
        })
    })
    .roles(&[Role::Unread]),
    operator("Flatten", 1, |attributes| {
        let axis = attributes.int("axis")?.unwrap_or(1);
        lower(move |b, inputs| {
            let x = inputs.get(0)?;
            let (outer, inner) =
                x.shape().split_at(if axis == x.rank() as i64 { x.rank() } else { axis_in(axis, x.rank())? });
            b.reshape(x, &[outer.iter().product(), inner.iter().product()])
        })
    }),
    operator("Identity", 1, |_| lower(|_, inputs| inputs.get(0).cloned())).roles(&[Role::Sequence]),
    operator("Range", 0, range),
    operator("Reshape", 1, reshape),
    operator("Shape", 1, |attributes| {
        let (start, end) = (attributes.int("start")?.unwrap_or(0), attributes.int("end")?.unwrap_or(i64::MAX));
        lower(move |_, inputs| {
            let shape = inputs.get(0)?.shape();
            let bound =
                |at: i64| (if at < 0 { at + shape.len() as i64 } else { at }).clamp(0, shape.len() as i64) as usize;
            let lengths = shape.get(bound(start)..bound(end)).unwrap_or_default();
            Ok(Value::from_indices(&[lengths.len()], lengths.iter().copied()))
        })
    })
    .roles(&[Role::Unread]),
    operator("Size", 1, |_| map(|x| x.count().into())).roles(&[Role::Unread]),
    operator("Squeeze", 1, squeeze),
    operator("Unsqueeze", 1, unsqueeze),
];

fn constant(attributes: &mut Attributes) -> Result<Lower> {
    let integers = |shape: &[usize], values: &[i64]| {
        Value::constant(shape, Constant::Integers(Arc::new(values.iter().map(|&value| value as f64).collect())))
    };
    let stored = (attributes.tensor("value")?)
        .or(attributes.float("value_float")?.map(Value::scalar))
        .or(attributes.floats("value_floats")?.map(|values| Value::from_floats(&[values.len()], values)))
        .or(attributes.int("value_int")?.map(|value| integers(&[], &[value])))
        .or(attributes.ints("value_ints")?.map(|values| integers(&[values.len()], &values)));
    lower(move |_, _| required(stored.clone(), "value"))
}

fn dropout(attributes: &mut Attributes) -> Result<Lower> {
    attributes.ignore(&["ratio", "seed", "is_test"]);
    let has_mask = attributes.outputs > 1;
    Ok(Box::new(move |b, inputs| {
        let x = inputs.get(0)?;
        let training = inputs.optional(2).map(|mode| mode.integers("the training mode")).transpose()?;
        ensure!(
            training.is_none_or(|mode| mode == [0]),
            Unsupported,
            "training mode is not supported; export for inference"
        );
        let mut outputs = vec![x.clone()];
        if has_mask {
            // Nothing is dropped. Any number to the power of zero is one, and unlike a constant costs nothing unread.
            outputs.push(b.eval(x.pow(0.0))?.as_bool());
        }
        Ok(outputs)
    }))
}

fn range(attributes: &mut Attributes) -> Result<Lower> {
    attributes.ignore(&["stash_type"]); // The CPU counts in 64 bits.
    lower(|b, inputs| {
        let number = |slot, what| inputs.get(slot)?.number(what);
        let (start, limit, step) = (number(0, "the start")?, number(1, "the limit")?, number(2, "the step")?);
        let count = ((limit - start) / step).ceil();
        ensure!(count.is_finite(), Invalid, "steps of {step} do not lead from {start} to {limit}");
        ensure!(count <= MAX_AXIS as f64, TooLarge, "{count} numbers are past the limit of {MAX_AXIS} along one axis");
        Ok(b.range(start, step, count as usize)?.with_element(inputs.get(0)?.element()))
    })
}

fn reshape(attributes: &mut Attributes) -> Result<Lower> {
    let zero_is_zero = attributes.flag("allowzero", false)?;
    lower(move |b, inputs| {
        let (x, wanted) = (inputs.get(0)?, inputs.get(1)?.integers("the shape")?);
        let free = wanted.iter().position(|&length| length == -1);
        let length = |(axis, &length): (usize, &i64)| match (length, x.shape().get(axis)) {
            (0, Some(&same)) if !zero_is_zero => Ok(same),
            (-1, _) if free == Some(axis) => Ok(1),
            (0.., _) => Ok(usize::try_from(length).unwrap_or(usize::MAX)),
            _ => bail!(Invalid, "{wanted:?} is not a shape"),
        };
        let mut shape = wanted.iter().enumerate().map(length).collect::<Result<Vec<_>>>()?;
        if let Some(axis) = free {
            let rest = element_count(&shape)?;
            b.note_quotient(x.count(), rest);
            ensure!(rest > 0 && x.count() % rest == 0, Invalid, "{:?} cannot be reshaped to {wanted:?}", x.shape());
            shape[axis] = x.count() / rest;
        }
        b.reshape(x, &shape)
    })
}

fn squeeze(attributes: &mut Attributes) -> Result<Lower> {
    let listed = attributes.ints("axes")?;
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let listed = inputs.integers(1, &listed, "the axes")?.filter(|axes| !axes.is_empty());
        let all = listed.is_none();
        let mut axes = axes_in(listed, x.rank())?;
        ensure!(
            all || axes.iter().all(|&axis| x.shape()[axis] == 1),
            Invalid,
            "the axes {axes:?} of {:?} are not of length one",
            x.shape()
        );
        axes.retain(|&axis| x.shape()[axis] == 1);
        b.reshape(x, &(0..x.rank()).filter(|axis| !axes.contains(axis)).map(|axis| x.shape()[axis]).collect::<Vec<_>>())
    })
}

fn unsqueeze(attributes: &mut Attributes) -> Result<Lower> {
    let listed = attributes.ints("axes")?;
    lower(move |b, inputs| {
        let (x, listed) = (inputs.get(0)?, required(inputs.integers(1, &listed, "the axes")?, "axes")?);
        let rank = x.rank() + listed.len();
        element_count(&vec![1; rank])?;
        let mut axes = axes_in(Some(listed), rank)?;
        axes.sort_unstable();
        let mut shape = x.shape().to_vec();
        axes.into_iter().for_each(|axis| shape.insert(axis, 1));
        b.reshape(x, &shape)
    })
}
