//! Operators whose results have a size that depends on the data.

use super::{Kind, Lower, Operator, axis_in, lower, operator};
use crate::cpu::suppress::{Extent, Suppression};
use crate::data::error::{Result, bail, ensure};
use crate::data::tensor::{element_count, strides};
use crate::graph::{Builder, Value};
use crate::onnx::attributes::Attributes;

pub const OPERATORS: &[Operator] = &[
    operator("Compress", 1, compress),
    Operator { kind: Kind::Sizing, ..operator("NonMaxSuppression", 0, suppression) },
    Operator { kind: Kind::Sizing, ..operator("NonZero", 0, |_| lower(|b, inputs| non_zero(b, inputs.get(0)?))) },
];

/// The offsets of the values that are not zero.
fn chosen(x: &Value) -> Result<Vec<usize>> {
    Ok(x.numbers("the input")?.iter().enumerate().filter(|&(_, &value)| value != 0.0).map(|(at, _)| at).collect())
}

fn non_zero(b: &mut Builder, x: &Value) -> Result<Value> {
    let (offsets, lengths) = (chosen(x)?, if x.rank() == 0 { &[1] } else { x.shape() });
    let shape = [lengths.len(), offsets.len()];
    b.reserve_constant(element_count(&shape)?)?;
    let axes = lengths.iter().zip(strides(lengths));
    Ok(Value::from_indices(
        &shape,
        axes.flat_map(|(length, stride)| offsets.iter().map(move |at| at / stride % length)),
    ))
}

fn compress(attributes: &mut Attributes) -> Result<Lower> {
    let axis = attributes.int("axis")?;
    lower(move |b, inputs| {
        let (x, kept) = (inputs.get(0)?, chosen(inputs.get(1)?)?);
        let x = if axis.is_some() { x.clone() } else { b.reshape(x, &[x.count()])? };
        b.gather(&x, axis_in(axis.unwrap_or(0), x.rank())?, &Value::from_indices(&[kept.len()], kept))
    })
}

fn suppression(attributes: &mut Attributes) -> Result<Lower> {
    let from_centre = attributes.flag("center_point_box", false)?;
    let extent = move |numbers: &[f32; 4]| -> Extent {
        [0, 1].map(|axis| match (numbers[axis], numbers[2 + axis]) {
            (centre, size) if from_centre => [centre - size / 2.0, centre + size / 2.0],
            (first, second) => [first.min(second), first.max(second)],
        })
    };
    lower(move |b, inputs| {
        let (boxes, scores) = (inputs.get(0)?, inputs.get(1)?);
        let (classes, count) = match (boxes.shape(), scores.shape()) {
            (&[batch, count, 4], &[scored, classes, each]) if (batch, count) == (scored, each) => (classes, count),
            _ => bail!(Invalid, "the boxes {:?} do not fit the scores {:?}", boxes.shape(), scores.shape()),
        };
        let given = |slot, what| {
            inputs.optional(slot).filter(|value| value.count() > 0).map(|value| value.number(what)).transpose()
        };
        let rule = Suppression {
            most: given(2, "the number of boxes")?.unwrap_or(0.0) as usize,
            overlap: given(3, "the overlap")?.unwrap_or(0.0) as f32,
            least_score: given(4, "the least score")?.map(|score| score as f32),
        };
        ensure!((0.0..=1.0).contains(&rule.overlap), Invalid, "the overlap {} is not from 0 to 1", rule.overlap);
        let extents: Vec<_> = boxes.floats("the boxes")?.as_chunks().0.iter().map(extent).collect();
        let mut rows = Vec::new();
        for (list, scores) in scores.floats("the scores")?.chunks(count.max(1)).enumerate() {
            let kept = rule.keep(&extents[list / classes * count..][..count], scores);
            rows.extend(kept.into_iter().flat_map(|index| [list / classes, list % classes, index]));
        }
        let shape = [rows.len() / 3, 3];
        b.reserve_constant(element_count(&shape)?)?;
        Ok(Value::from_indices(&shape, rows))
    })
}
