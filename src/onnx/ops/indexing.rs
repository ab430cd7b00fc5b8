//! Operators that read or write at given indices.

use super::Role::{Data, Index, Known};
use super::layers::sliding;
use super::{Lower, Operator, axis_in, lower, operator};
use crate::data::error::{Result, ensure};
use crate::data::op::{Binary, Unary};
use crate::data::tensor::{element_count, strides};
use crate::graph::{Builder, Value};
use crate::onnx::attributes::{Attributes, sizes};

pub const OPERATORS: &[Operator] = &[
    operator("Col2Im", 1, |attributes| {
        let sliding = sliding(attributes)?;
        lower(move |b, inputs| {
            let list = |slot, what| sizes(&inputs.get(slot)?.integers(what)?, what);
            b.fold_windows(inputs.get(0)?, &list(1, "the picture's size")?, &list(2, "the window's size")?, &sliding)
        })
    }),
    operator("Gather", 2, |attributes| along_axis(attributes, Builder::gather)).roles(&[Data, Index]),
    operator("GatherElements", 2, |attributes| along_axis(attributes, Builder::gather_elements)).roles(&[Data, Index]),
    operator("GatherND", 2, |attributes| {
        let shared = attributes.size("batch_dims")?.unwrap_or(0);
        lower(move |b, inputs| b.gather_positions(inputs.get(0)?, inputs.get(1)?, shared))
    })
    .roles(&[Data, Index]),
    operator("MaxUnpool", 1, unpool),
    operator("OneHot", 3, one_hot).roles(&[Data, Known]),
    operator("Scatter", 3, scatter_elements).roles(&[Data, Known]),
    operator("ScatterElements", 3, scatter_elements).roles(&[Data, Known]),
    operator("ScatterND", 3, scatter_positions).roles(&[Data, Known]),
    operator("TopK", 1, top).outputs(2),
];

fn along_axis(
    attributes: &mut Attributes,
    read: fn(&mut Builder, &Value, usize, &Value) -> Result<Value>,
) -> Result<Lower> {
    let axis = attributes.int("axis")?.unwrap_or(0);
    lower(move |b, inputs| read(b, inputs.get(0)?, axis_in(axis, inputs.get(0)?.rank())?, inputs.get(1)?))
}

fn one_hot(attributes: &mut Attributes) -> Result<Lower> {
    let axis = attributes.int("axis")?.unwrap_or(-1);
    lower(move |b, inputs| {
        let (indices, depth) = (inputs.get(0)?, inputs.get(1)?.number("the depth")? as usize);
        let (mut shape, values) = (indices.shape().to_vec(), b.reshape(inputs.get(2)?, &[2])?);
        let axis = axis_in(axis, shape.len() + 1)?;
        shape.insert(axis, 1);
        let (numbers, indices) = (b.numbers_along(depth, axis, shape.len())?, b.reshape(indices, &shape)?);
        let indices = b.unary(Unary::Trunc, &indices)?.as_index();
        let indices = b.wrap_negative(&indices, depth)?;
        let (hot, off, on) = (b.eval(indices.equal(&numbers))?, b.entry(&values, 0, 0)?, b.entry(&values, 0, 1)?);
        b.eval(hot.choose(&on, &off))
    })
}

fn top(attributes: &mut Attributes) -> Result<Lower> {
    attributes.ignore(&["sorted"]); // The result always is.
    let (axis, largest) = (attributes.int("axis")?.unwrap_or(-1), attributes.flag("largest", true)?);
    let listed = attributes.int("k")?.map(|count| vec![count]);
    Ok(Box::new(move |b, inputs| {
        let count = sizes(&inputs.integers(1, &listed, "k")?.unwrap_or_default(), "k")?;
        ensure!(count.len() == 1, Invalid, "k must be one number");
        Ok(b.top(inputs.get(0)?, axis_in(axis, inputs.get(0)?.rank())?, count[0], largest)?.into())
    }))
}

fn reduction(attributes: &mut Attributes) -> Result<Option<Binary>> {
    let ops = [("add", Binary::Add), ("mul", Binary::Mul), ("max", Binary::Max), ("min", Binary::Min)];
    attributes.choice("reduction", &[&[("none", None)], &ops.map(|(name, op)| (name, Some(op)))[..]].concat())
}

/// Scatters the rows of `updates` among those of `x`, where a row is `inner` values.
fn scatter_rows(
    b: &mut Builder,
    (x, updates): (&Value, &Value),
    (targets, inner): (&[Option<usize>], usize),
    op: Option<Binary>,
) -> Result<Value> {
    let rows = b.reshape(x, &[1, 1, x.count() / inner.max(1), inner])?;
    let updates = b.reshape(updates, &[1, 1, targets.len(), inner])?;
    let result = b.scatter(&rows, 2, (&updates, targets), op)?;
    if result.is_integer() && matches!(op, Some(Binary::Add | Binary::Mul)) {
        b.require_exact(&result)?;
    }
    b.reshape(&result, x.shape())
}

fn check_fit(fits: bool, inputs: [&Value; 3]) -> Result<()> {
    let [x, indices, updates] = inputs.map(Value::shape);
    ensure!(fits, Invalid, "the indices {indices:?} do not fit {x:?} and {updates:?}");
    Ok(())
}

fn as_targets(offsets: &Value) -> Result<Vec<Option<usize>>> {
    Ok(offsets.numbers("the indices")?.iter().map(|&offset| Some(offset as usize)).collect())
}

fn scatter_elements(attributes: &mut Attributes) -> Result<Lower> {
    let (axis, op) = (attributes.int("axis")?.unwrap_or(0), reduction(attributes)?);
    lower(move |b, inputs| {
        let (x, indices, updates) = (inputs.get(0)?, inputs.get(1)?, inputs.get(2)?);
        let axis = axis_in(axis, x.rank())?;
        let within = |other: usize| other == axis || indices.shape()[other] <= x.shape()[other];
        let fits = indices.shape() == updates.shape() && indices.rank() == x.rank() && (0..x.rank()).all(within);
        check_fit(fits, [x, indices, updates])?;
        let mut offsets = Value::integer(0.0);
        for (other, stride) in strides(x.shape()).into_iter().enumerate() {
            let coordinates = match other == axis {
                true => b.index_from_start(indices, x.shape()[axis])?,
                false => b.numbers_along(indices.shape()[other], other, x.rank())?,
            };
            offsets = b.eval(&coordinates * stride + &offsets)?;
        }
        scatter_rows(b, (x, updates), (&as_targets(&offsets)?, 1), op)
    })
}

fn scatter_positions(attributes: &mut Attributes) -> Result<Lower> {
    let op = reduction(attributes)?;
    lower(move |b, inputs| {
        let (x, indices, updates) = (inputs.get(0)?, inputs.get(1)?, inputs.get(2)?);
        let (&depth, outer) = indices.shape().split_last().unwrap_or((&0, &[]));
        let fits = (1..=x.rank()).contains(&depth) && updates.shape() == [outer, &x.shape()[depth..]].concat();
        check_fit(fits, [x, indices, updates])?;
        let offsets = b.offsets(indices, &x.shape()[..depth])?;
        scatter_rows(b, (x, updates), (&as_targets(&offsets)?, x.shape()[depth..].iter().product()), op)
    })
}

fn unpool(attributes: &mut Attributes) -> Result<Lower> {
    let (kernel, steps, pads) =
        (attributes.sizes("kernel_shape")?, attributes.sizes("strides")?, attributes.sizes("pads")?);
    lower(move |b, inputs| {
        let (x, indices, rank) = (inputs.get(0)?, inputs.get(1)?, kernel.len() + 2);
        let fits = x.rank() == rank && indices.shape() == x.shape();
        ensure!(fits, Invalid, "the kernel {kernel:?} or the indices {:?} do not fit {:?}", indices.shape(), x.shape());
        let pad = |at: usize| pads.get(at).copied().unwrap_or(0);
        // What the pool's window covered along an axis, for its result `at`.
        let window = |axis: usize, at: usize| match axis.checked_sub(2) {
            None => at..at + 1,
            Some(axis) => {
                let start = at.saturating_mul(steps.get(axis).copied().unwrap_or(1));
                start.saturating_sub(pad(axis))..start.saturating_add(kernel[axis]).saturating_sub(pad(axis))
            }
        };
        let after = |axis: usize| axis.checked_sub(2).map_or(0, |axis| pad(kernel.len() + axis));
        let end = |axis: usize| x.shape()[axis].checked_sub(1).map_or(0, |last| window(axis, last).end);
        let least: Vec<_> = (0..rank).map(|axis| end(axis).saturating_sub(after(axis))).collect();
        let wanted =
            inputs.integers(2, &None, "the shape")?.map_or(Ok(least.clone()), |shape| sizes(&shape, "shape"))?;
        ensure!(wanted.len() == rank, Invalid, "the shape {wanted:?} does not have {rank} axes");
        let offsets = b.index_from_start(indices, element_count(&wanted)?)?;
        let targets = as_targets(&offsets)?;

        // ONNX has counted the indices both in the wanted shape and in the least one. Only one reading puts each
        // in its own window, unless the two agree.
        let came_from = |shape: &[usize]| {
            let (own, other) = (strides(x.shape()), strides(shape));
            targets.iter().flatten().enumerate().all(|(at, target)| {
                (0..rank).all(|axis| {
                    let coordinate = target / other[axis].max(1) % shape[axis].max(1);
                    window(axis, at / own[axis] % x.shape()[axis]).contains(&coordinate)
                })
            })
        };
        let holds =
            |shape: &[usize]| element_count(shape).is_ok_and(|count| targets.iter().flatten().all(|&at| at < count));
        let shape = if !came_from(&wanted) && holds(&least) && came_from(&least) { &least } else { &wanted };
        let zeros = b.expand(&Value::scalar(0.0), shape)?;
        let spread = scatter_rows(b, (&zeros, x), (&targets, 1), None)?;
        (0..rank).try_fold(spread, |spread, axis| {
            b.select(&spread, axis, wanted[axis], 0.0, |at| (at < shape[axis]).then_some(at))
        })
    })
}
