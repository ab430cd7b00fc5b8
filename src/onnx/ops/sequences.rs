//! Lists of tensors. A list is known while the graph is built, so none of this costs a pass but the last join.

use super::Role::{Data, Known, Sequence};
use super::{ANY, Inputs, Lower, Operator, axis_in, lower, operator};
use crate::data::error::{Result, ensure, error};
use crate::graph::Value;
use crate::onnx::attributes::{Attributes, required, sizes};

const MAX_ITEMS: usize = 10_000;

pub const OPERATORS: &[Operator] = &[
    operator("ConcatFromSequence", 1, |attributes| {
        let (axis, is_new) = (required(attributes.int("axis")?, "axis")?, attributes.flag("new_axis", false)?);
        lower(move |b, inputs| {
            let items = items(inputs)?;
            let axis = axis_in(axis, required(items.first(), "the first item")?.rank() + usize::from(is_new))?;
            if is_new { b.stack(items, axis) } else { b.concat(items, axis) }
        })
    })
    .roles(&[Sequence]),
    operator("SequenceAt", 1, |_| {
        lower(|_, inputs| Ok(items(inputs)?[position(inputs, 1, items(inputs)?.len())?].clone()))
    })
    .roles(&[Sequence]),
    operator("SequenceConstruct", ANY, |_| lower(|_, inputs| sequence(inputs.all()?))),
    operator("SequenceEmpty", 0, |attributes| {
        attributes.ignore(&["dtype"]); // Each item has its own.
        lower(|_, _| sequence(Vec::new()))
    }),
    operator("SequenceErase", 1, |_| {
        lower(|_, inputs| {
            let mut items = items(inputs)?.to_vec();
            items.remove(position(inputs, 1, items.len())?);
            sequence(items)
        })
    })
    .roles(&[Sequence]),
    operator("SequenceInsert", 2, |_| {
        lower(|_, inputs| {
            let mut items = items(inputs)?.to_vec();
            items.insert(position(inputs, 2, items.len() + 1)?, inputs.get(1)?.clone());
            sequence(items)
        })
    })
    .roles(&[Sequence, Data, Known]),
    operator("SequenceLength", 1, |_| lower(|_, inputs| Ok(Value::integer(items(inputs)?.len() as f64))))
        .roles(&[super::Role::Unread]),
    operator("SplitToSequence", 1, split),
];

fn check_length(length: usize) -> Result<()> {
    ensure!(length <= MAX_ITEMS, TooLarge, "a sequence of {length} tensors is past the limit of {MAX_ITEMS}");
    Ok(())
}

fn sequence(items: Vec<Value>) -> Result<Value> {
    check_length(items.len()).map(|()| Value::sequence(items))
}

fn items(inputs: &Inputs) -> Result<&[Value]> {
    inputs.get(0)?.items().ok_or_else(|| error!(Invalid, "input 1 must be a sequence"))
}

/// The one of so many `places` that the input at `slot` names, or else the last.
fn position(inputs: &Inputs, slot: usize, places: usize) -> Result<usize> {
    let length = items(inputs)?.len() as f64;
    let given = inputs.optional(slot).map_or(Ok(places as f64 - 1.0), |at| at.number("the position"))?;
    let at = if given < 0.0 { given + length } else { given };
    ensure!((0.0..places as f64).contains(&at), Invalid, "a sequence of {length} has no position {given}");
    Ok(at as usize)
}

fn split(attributes: &mut Attributes) -> Result<Lower> {
    let (axis, keeps_axis) = (attributes.int("axis")?.unwrap_or(0), attributes.flag("keepdims", true)?);
    lower(move |b, inputs| {
        let (x, given) = (inputs.get(0)?, inputs.optional(1));
        let (axis, mut lengths) =
            (axis_in(axis, x.rank())?, sizes(&inputs.integers(1, &None, "the split")?.unwrap_or(vec![1]), "split")?);
        let size = x.shape()[axis];
        if given.is_none_or(|split| split.rank() == 0) {
            let each = lengths[0];
            ensure!(each > 0, Invalid, "the parts cannot have a length of 0");
            check_length(size.div_ceil(each))?;
            lengths = (0..size).step_by(each).map(|start| each.min(size - start)).collect();
        }
        check_length(lengths.len())?;
        let parts = b.split(x, axis, &lengths)?.into_iter();
        sequence(
            parts
                .map(|part| if keeps_axis || given.is_some() { Ok(part) } else { b.entry(&part, axis, 0) })
                .collect::<Result<_>>()?,
        )
    })
}
