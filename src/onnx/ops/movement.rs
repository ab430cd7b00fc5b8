//! Operators that move values.

use super::{ANY, Lower, Operator, axes_in, axis_in, lower, operator};
use crate::data::error::{Result, ensure};
use crate::graph::{PadMode, four_axes};
use crate::onnx::attributes::{Attributes, required, sizes};

pub const OPERATORS: &[Operator] = &[
    operator("Concat", ANY, |attributes| {
        let axis = required(attributes.int("axis")?, "axis")?;
        lower(move |b, inputs| b.concat(&inputs.all()?, axis_in(axis, inputs.get(0)?.rank())?))
    }),
    operator("Crop", 1, crop),
    operator("DepthToSpace", 1, |attributes| {
        let (factor, channel_first) = shuffle_of(attributes)?;
        lower(move |b, inputs| b.depth_to_space(inputs.get(0)?, [factor; 2], channel_first))
    }),
    operator("Expand", 1, |_| {
        lower(|b, inputs| b.expand(inputs.get(0)?, &sizes(&inputs.get(1)?.integers("the shape")?, "shape")?))
    }),
    operator("Pad", 1, pad),
    operator("Slice", 1, slice),
    operator("SpaceToDepth", 1, |attributes| {
        let (factor, channel_first) = shuffle_of(attributes)?;
        lower(move |b, inputs| b.space_to_depth(inputs.get(0)?, factor, channel_first))
    }),
    operator("Split", 1, split).outputs(ANY),
    operator("Tile", 1, tile),
    operator("Transpose", 1, |attributes| {
        let order = attributes.sizes("perm")?;
        lower(move |b, inputs| {
            let reversed: Vec<_> = (0..inputs.get(0)?.rank()).rev().collect();
            b.transpose(inputs.get(0)?, if order.is_empty() { &reversed } else { &order })
        })
    }),
];

fn shuffle_of(attributes: &mut Attributes) -> Result<(usize, bool)> {
    Ok((
        required(attributes.size("blocksize")?, "blocksize")?,
        attributes.choice("mode", &[("DCR", false), ("CRD", true)])?,
    ))
}

/// `border` is what goes at the left, top, right and bottom. A `scale` gives the height and width instead.
fn crop(attributes: &mut Attributes) -> Result<Lower> {
    let (border, sizes) = (attributes.sizes("border")?, attributes.sizes("scale")?);
    ensure!(border.len() == 4 && [0, 2].contains(&sizes.len()), Invalid, "the border needs 4 numbers, and the scale 2");
    lower(move |b, inputs| {
        let lengths = four_axes(inputs.get(0)?)?;
        (0..2).try_fold(inputs.get(0)?.clone(), |x, axis| {
            let (start, length) = (border[1 - axis], lengths[2 + axis]);
            let end =
                sizes.get(axis).map_or(length.saturating_sub(border[3 - axis]), |size| start.saturating_add(*size));
            ensure!(start <= end && end <= length, Invalid, "{start} to {end} is not part of {length} pixels");
            b.slice(&x, 2 + axis, start..end)
        })
    })
}

fn pad(attributes: &mut Attributes) -> Result<Lower> {
    let modes = [
        ("constant", None),
        ("reflect", Some(PadMode::Reflect)),
        ("edge", Some(PadMode::Edge)),
        ("wrap", Some(PadMode::Wrap)),
    ];
    let (mode, listed, fill) =
        (attributes.choice("mode", &modes)?, attributes.ints("pads")?, attributes.float_or("value", 0.0)?);
    lower(move |b, inputs| {
        let mut result = inputs.get(0)?.clone();
        let pads = required(inputs.integers(1, &listed, "the pads")?, "pads")?;
        let given_fill = inputs.optional(2).map(|value| value.floats("the padding value")).transpose()?;
        let mode =
            mode.unwrap_or(PadMode::Constant(given_fill.and_then(|values| values.first().copied()).unwrap_or(fill)));
        let axes = axes_in(inputs.integers(3, &None, "the axes")?, result.rank())?;
        ensure!(
            pads.len() == 2 * axes.len(),
            Invalid,
            "{} axes need {} pads, not {}",
            axes.len(),
            2 * axes.len(),
            pads.len()
        );
        for (index, &axis) in axes.iter().enumerate() {
            result = b.pad(&result, axis, [pads[index], pads[axes.len() + index]], mode)?;
        }
        Ok(result)
    })
}

fn slice(attributes: &mut Attributes) -> Result<Lower> {
    let listed = [attributes.ints("starts")?, attributes.ints("ends")?, attributes.ints("axes")?];
    lower(move |b, inputs| {
        let mut result = inputs.get(0)?.clone();
        let starts = required(inputs.integers(1, &listed[0], "the starts")?, "starts")?;
        let ends = required(inputs.integers(2, &listed[1], "the ends")?, "ends")?;
        let axes = inputs.integers(3, &listed[2], "the axes")?.unwrap_or_else(|| (0..starts.len() as i64).collect());
        let axes = axes_in(Some(axes), result.rank())?;
        let steps = inputs.integers(4, &None, "the steps")?.unwrap_or_else(|| vec![1; starts.len()]);
        let lengths = [starts.len(), ends.len(), axes.len(), steps.len()];
        ensure!(
            lengths == [starts.len(); 4],
            Invalid,
            "the starts, ends, axes and steps differ in number: {lengths:?}"
        );
        for (index, &axis) in axes.iter().enumerate() {
            let (size, step) = (result.shape()[axis] as i64, steps[index]);
            ensure!(step != 0, Invalid, "a step must not be zero");
            let bound = |at: i64, least: i64, most: i64| (if at < 0 { at + size } else { at }).max(least).min(most);
            let (start, span) = match (starts[index], ends[index]) {
                (start, end) if step > 0 => (bound(start, 0, size), bound(end, 0, size) - bound(start, 0, size)),
                (start, end) => (bound(start, 0, size - 1), bound(start, 0, size - 1) - bound(end, -1, size - 1)),
            };
            b.quotients.push(span as f64 / step as f64);
            let length = (span.max(0) as u64).div_ceil(step.unsigned_abs()) as usize;
            result = b.select(&result, axis, length, 0.0, |at| Some((start + at as i64 * step) as usize))?;
        }
        Ok(result)
    })
}

fn split(attributes: &mut Attributes) -> Result<Lower> {
    let (axis, listed, parts) = (attributes.int("axis")?.unwrap_or(0), attributes.ints("split")?, attributes.outputs);
    let declared = attributes.size("num_outputs")?.unwrap_or(parts);
    ensure!(declared == parts, Invalid, "num_outputs is {declared}, but the node has {parts} outputs");
    Ok(Box::new(move |b, inputs| {
        let x = inputs.get(0)?;
        let axis = axis_in(axis, x.rank())?;
        let (size, even) = (x.shape()[axis], x.shape()[axis].div_ceil(parts));
        b.note_quotient(size, parts);
        let lengths = match inputs.integers(1, &listed, "the split")?.filter(|lengths| !lengths.is_empty()) {
            Some(lengths) => sizes(&lengths, "split")?,
            None => (0..parts).map(|part| size.saturating_sub(part * even).min(even)).collect(),
        };
        ensure!(lengths.len() == parts, Invalid, "{lengths:?} does not split {size} entries into {parts} outputs");
        b.split(x, axis, &lengths)
    }))
}

fn tile(_: &mut Attributes) -> Result<Lower> {
    lower(|b, inputs| {
        let (x, repeats) = (inputs.get(0)?, sizes(&inputs.get(1)?.integers("the repeats")?, "repeats")?);
        ensure!(repeats.len() == x.rank(), Invalid, "{} axes need as many repeats, not {}", x.rank(), repeats.len());
        x.shape().iter().zip(repeats).enumerate().try_fold(x.clone(), |result, (axis, (&size, repeats))| {
            b.select(&result, axis, size.saturating_mul(repeats), 0.0, |at| Some(at % size))
        })
    })
}
