//! Convolutions, products, pooling and reductions.

use super::{ANY, Lower, Operator, axes_in, axis_in, lower, operator, reduced_shape};
use crate::data::error::{Result, ensure};
use crate::data::op::Combine;
use crate::graph::{Builder, Divisor, Expr, Padding, Pool, Reduction, Sliding, Value};
use crate::onnx::attributes::Attributes;

/// An operation over some axes.
type Over = fn(&mut Builder, &Value, &[usize]) -> Result<Value>;

pub const OPERATORS: &[Operator] = &[
    operator("AveragePool", 1, average_pool),
    operator("Conv", 1, conv).product(),
    operator("ConvTranspose", 1, conv_transpose).product(),
    operator("CumSum", 1, running_sum).growing(),
    operator("Gemm", ANY, gemm).product().growing(),
    operator("GlobalAveragePool", 1, |_| global_pool(Reduction::Mean)),
    operator("GlobalLpPool", 1, |attributes| {
        let power = attributes.int("p")?.unwrap_or(2) as f32;
        lower(move |b, inputs| norm(b, inputs.get(0)?, power, |b, x| b.reduce(x, &spatial_axes(x), Reduction::Sum)))
    }),
    operator("GlobalMaxPool", 1, |_| global_pool(Reduction::Max)),
    operator("LogSoftmax", 1, |attributes| softmax(attributes, Builder::log_softmax)),
    operator("LpPool", 1, |attributes| {
        let (power, pool) = (attributes.int("p")?.unwrap_or(2) as f32, pool(attributes, Combine::Sum, Divisor::One)?);
        lower(move |b, inputs| norm(b, inputs.get(0)?, power, |b, x| b.pool(x, &pool)))
    }),
    operator("MatMul", 2, |_| lower(|b, inputs| b.matmul(inputs.get(0)?, inputs.get(1)?))).product().growing(),
    operator("MaxPool", 1, max_pool).outputs(2),
    operator("ReduceL1", 1, |attributes| {
        reduce(attributes, |b, x, axes| norm(b, x, 1.0, |b, x| b.reduce(x, axes, Reduction::Sum)))
    })
    .growing(),
    operator("ReduceL2", 1, |attributes| reduce(attributes, |b, x, axes| b.reduce(x, axes, Reduction::Length))),
    operator("ReduceLogSum", 1, |attributes| {
        reduce(attributes, |b, x, axes| {
            let sum = b.reduce(&x.as_float(), axes, Reduction::Sum)?;
            b.eval(sum.log())
        })
    }),
    operator("ReduceLogSumExp", 1, |attributes| {
        reduce(attributes, |b, x, axes| {
            let [_, total, largest] = b.lowered_powers(&x.as_float(), axes)?;
            b.eval(total.log() + &largest)
        })
    }),
    operator("ReduceMax", 1, |attributes| reduce(attributes, |b, x, axes| b.reduce(x, axes, Reduction::Max))),
    operator("ReduceMean", 1, |attributes| reduce(attributes, |b, x, axes| b.reduce(x, axes, Reduction::Mean))),
    operator("ReduceMin", 1, |attributes| reduce(attributes, |b, x, axes| b.reduce(x, axes, Reduction::Min))),
    operator("ReduceProd", 1, |attributes| reduce(attributes, |b, x, axes| b.reduce(x, axes, Reduction::Product)))
        .growing(),
    operator("ReduceSum", 1, |attributes| reduce(attributes, |b, x, axes| b.reduce(x, axes, Reduction::Sum))).growing(),
    operator("ReduceSumSquare", 1, |attributes| reduce(attributes, |b, x, axes| b.reduce(x * x, axes, Reduction::Sum)))
        .growing(),
    operator("Softmax", 1, |attributes| softmax(attributes, Builder::softmax)),
];

pub fn sliding(attributes: &mut Attributes) -> Result<Sliding> {
    let explicit = Padding::Explicit(attributes.sizes("pads")?);
    let choices = [
        ("NOTSET", explicit),
        ("VALID", Padding::Explicit(vec![])),
        ("SAME_UPPER", Padding::SameUpper),
        ("SAME_LOWER", Padding::SameLower),
    ];
    Ok(Sliding {
        padding: attributes.choice("auto_pad", &choices)?,
        strides: attributes.sizes("strides")?,
        dilations: attributes.sizes("dilations")?,
    })
}

pub fn check_kernel(declared: &[usize], weights: &Value) -> Result<()> {
    let agrees = declared.is_empty() || weights.shape().get(2..) == Some(declared);
    ensure!(agrees, Invalid, "kernel_shape is {declared:?}, but the weights are {:?}", weights.shape());
    Ok(())
}

pub fn conv(attributes: &mut Attributes) -> Result<Lower> {
    let (sliding, kernel) = (sliding(attributes)?, attributes.sizes("kernel_shape")?);
    let groups = attributes.size("group")?.unwrap_or(1);
    lower(move |b, inputs| {
        check_kernel(&kernel, inputs.get(1)?)?;
        b.conv(inputs.get(0)?, inputs.get(1)?, inputs.optional(2), groups, &sliding)
    })
}

fn conv_transpose(attributes: &mut Attributes) -> Result<Lower> {
    let (sliding, kernel) = (sliding(attributes)?, attributes.sizes("kernel_shape")?);
    let groups = attributes.size("group")?.unwrap_or(1);
    let (extra, wanted) = (attributes.sizes("output_padding")?, attributes.sizes("output_shape")?);
    lower(move |b, inputs| {
        check_kernel(&kernel, inputs.get(1)?)?;
        b.conv_transpose(inputs.get(0)?, (inputs.get(1)?, inputs.optional(2)), groups, &sliding, &extra, &wanted)
    })
}

pub fn gemm(attributes: &mut Attributes) -> Result<Lower> {
    attributes.ignore(&["broadcast"]); // Broadcasting is always allowed.
    let (alpha, beta) = (attributes.float_or("alpha", 1.0)?, attributes.float_or("beta", 1.0)?);
    let transposed = [attributes.flag("transA", false)?, attributes.flag("transB", false)?];
    lower(move |b, inputs| {
        let (mut left, right) = (inputs.get(0)?.clone(), inputs.get(1)?);
        ensure!(right.rank() == 2, Invalid, "the second input must be a matrix, but is {:?}", right.shape());
        if transposed[0] && left.rank() > 1 {
            left = b.transpose_matrices(&left)?;
        }
        let scaled = |x: &Value, by: f32| if by == 1.0 { Expr::from(x) } else { x * by };
        let product = if transposed[1] { b.linear(&left, right)? } else { b.matmul(&left, right)? };
        let addend = inputs.optional(2).filter(|_| beta != 0.0);
        b.eval(addend.into_iter().fold(scaled(&product, alpha), |product, addend| product + scaled(addend, beta)))
    })
}

fn pool(attributes: &mut Attributes, combine: Combine, divisor: Divisor) -> Result<Pool> {
    let (kernel, ceil) = (attributes.sizes("kernel_shape")?, attributes.flag("ceil_mode", false)?);
    Ok(Pool { combine, kernel, sliding: sliding(attributes)?, ceil, divisor })
}

pub fn average_pool(attributes: &mut Attributes) -> Result<Lower> {
    let divisor = if attributes.flag("count_include_pad", false)? { Divisor::Padded } else { Divisor::Inside };
    let pool = pool(attributes, Combine::Sum, divisor)?;
    lower(move |b, inputs| b.pool(inputs.get(0)?, &pool))
}

fn max_pool(attributes: &mut Attributes) -> Result<Lower> {
    let (pool, has_indices) = (pool(attributes, Combine::Max, Divisor::One)?, attributes.outputs > 1);
    let by_column = attributes.flag("storage_order", false)?;
    Ok(Box::new(move |b, inputs| {
        let largest = b.pool(inputs.get(0)?, &pool)?;
        let indices = has_indices.then(|| b.pool_indices(inputs.get(0)?, &largest, &pool, by_column)).transpose()?;
        Ok([largest].into_iter().chain(indices).collect())
    }))
}

/// The root of what `sum` makes of the sizes to this power.
pub fn norm(
    b: &mut Builder,
    x: &Value,
    power: f32,
    sum: impl Fn(&mut Builder, &Value) -> Result<Value>,
) -> Result<Value> {
    ensure!(power >= 1.0, Invalid, "p must be at least 1, but is {power}");
    let terms = b.eval(if power == 1.0 { x.abs() } else { x.abs().pow(power) })?;
    let total = sum(b, &terms)?;
    if power == 1.0 { Ok(total) } else { b.eval(if power == 2.0 { total.sqrt() } else { total.pow(1.0 / power) }) }
}

fn running_sum(attributes: &mut Attributes) -> Result<Lower> {
    let (skipped, reverse) = (usize::from(attributes.flag("exclusive", false)?), attributes.flag("reverse", false)?);
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let axis = axis_in(inputs.get(1)?.number("the axis")? as i64, x.rank())?;
        let length = x.shape()[axis];
        let turned = |at: usize| if reverse { length - 1 - at } else { at };
        let terms = b.select(x, axis, length, 0.0, |at| at.checked_sub(skipped).map(turned))?;
        let sums = b.running_sum(&terms, axis)?;
        b.select(&sums, axis, length, 0.0, |at| Some(turned(at)))
    })
}

/// Innermost first, so that the largest step reads whole rows.
pub fn spatial_axes(x: &Value) -> Vec<usize> {
    (2..x.rank()).rev().collect()
}

pub fn global_pool(reduction: Reduction) -> Result<Lower> {
    lower(move |b, inputs| b.reduce(inputs.get(0)?, &spatial_axes(inputs.get(0)?), reduction))
}

fn reduce(attributes: &mut Attributes, over: Over) -> Result<Lower> {
    let (listed, keep) = (attributes.ints("axes")?, attributes.flag("keepdims", true)?);
    let none_means_none = attributes.flag("noop_with_empty_axes", false)?;
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let listed = inputs.integers(1, &listed, "the axes")?.filter(|axes| !axes.is_empty());
        let axes = axes_in(listed.or(none_means_none.then(Vec::new)), x.rank())?;
        let reduced = over(b, x, &axes)?;
        b.reshape(&reduced, &reduced_shape(x, &axes, keep))
    })
}

pub fn softmax(attributes: &mut Attributes, over: Over) -> Result<Lower> {
    // Before opset 13, all axes from the given one on counted as one.
    let to_the_end = attributes.opset < 13;
    let axis = attributes.int("axis")?.unwrap_or(if to_the_end { 1 } else { -1 });
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let first = axis_in(axis, x.rank())?;
        over(b, x, &(first..if to_the_end { x.rank() } else { first + 1 }).collect::<Vec<_>>())
    })
}
