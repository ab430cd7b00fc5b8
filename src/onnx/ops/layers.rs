//! Convolutions, products, pooling, reductions and normalisations.

use super::{ANY, Lower, Operator, axes_in, axis_in, from_axis, lower, operator};
use crate::data::error::{Result, ensure};
use crate::data::op::{Binary, Combine, Unary};
use crate::graph::{Builder, Padding, Pool, Reduction, Sliding, Value};
use crate::onnx::attributes::{Attributes, required};

pub const OPERATORS: &[Operator] = &[
    operator("AveragePool", 1, |attributes| pool(attributes, Combine::Sum)),
    operator("BatchNormalization", ANY, batch_normalization),
    operator("Conv", 1, conv),
    operator("ConvTranspose", 1, conv_transpose),
    operator("Gemm", ANY, gemm),
    operator("GlobalAveragePool", 1, |_| global_pool(Reduction::Mean)),
    operator("GlobalMaxPool", 1, |_| global_pool(Reduction::Max)),
    operator("InstanceNormalization", ANY, instance_normalization),
    operator("LRN", 1, local_response_normalization),
    operator("LayerNormalization", ANY, layer_normalization),
    operator("LogSoftmax", 1, |attributes| softmax(attributes, Builder::log_softmax)),
    operator("MatMul", 2, |_| lower(|b, inputs| b.matmul(inputs.get(0)?, inputs.get(1)?))),
    operator("MaxPool", 1, |attributes| pool(attributes, Combine::Max)),
    operator("ReduceL2", 1, |attributes| reduce(attributes, Reduction::Length)),
    operator("ReduceMax", 1, |attributes| reduce(attributes, Reduction::Max)),
    operator("ReduceMean", 1, |attributes| reduce(attributes, Reduction::Mean)),
    operator("ReduceMin", 1, |attributes| reduce(attributes, Reduction::Min)),
    operator("ReduceProd", 1, |attributes| reduce(attributes, Reduction::Product)),
    operator("ReduceSum", 1, |attributes| reduce(attributes, Reduction::Sum)),
    operator("Softmax", 1, |attributes| softmax(attributes, Builder::softmax)),
];

fn sliding(attributes: &mut Attributes) -> Result<Sliding> {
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

fn check_kernel(declared: &[usize], weights: &Value) -> Result<()> {
    let agrees = declared.is_empty() || weights.shape().get(2..) == Some(declared);
    ensure!(agrees, Invalid, "kernel_shape is {declared:?}, but the weights are {:?}", weights.shape());
    Ok(())
}

fn conv(attributes: &mut Attributes) -> Result<Lower> {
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

fn gemm(attributes: &mut Attributes) -> Result<Lower> {
    attributes.ignore(&["broadcast"]); // Broadcasting is always allowed.
    let (alpha, beta) = (attributes.float_or("alpha", 1.0)?, attributes.float_or("beta", 1.0)?);
    let transposed = [attributes.flag("transA", false)?, attributes.flag("transB", false)?];
    lower(move |b, inputs| {
        let (mut left, right) = (inputs.get(0)?.clone(), inputs.get(1)?);
        ensure!(right.rank() == 2, Invalid, "the second input must be a matrix, but is {:?}", right.shape());
        if transposed[0] && left.rank() > 1 {
            left = b.transpose_matrices(&left)?;
        }
        let scaled =
            |b: &mut Builder, x: &Value, by: f32| if by == 1.0 { Ok(x.clone()) } else { b.scalar(Binary::Mul, x, by) };
        let product = if transposed[1] { b.linear(&left, right)? } else { b.matmul(&left, right)? };
        let product = scaled(b, &product, alpha)?;
        let Some(addend) = inputs.optional(2).filter(|_| beta != 0.0) else { return Ok(product) };
        let addend = scaled(b, addend, beta)?;
        b.binary(Binary::Add, &product, &addend)
    })
}

fn pool(attributes: &mut Attributes, combine: Combine) -> Result<Lower> {
    attributes.ignore(&["storage_order"]); // It concerns the indices, which are refused.
    let pool = Pool {
        combine,
        kernel: attributes.sizes("kernel_shape")?,
        sliding: sliding(attributes)?,
        ceil: attributes.flag("ceil_mode", false)?,
        count_padding: combine == Combine::Sum && attributes.flag("count_include_pad", false)?,
    };
    lower(move |b, inputs| b.pool(inputs.get(0)?, &pool))
}

/// Innermost first, so that the largest step reads whole rows.
fn spatial_axes(x: &Value) -> Vec<usize> {
    (2..x.rank()).rev().collect()
}

fn global_pool(reduction: Reduction) -> Result<Lower> {
    lower(move |b, inputs| b.reduce(inputs.get(0)?, &spatial_axes(inputs.get(0)?), reduction))
}

fn reduce(attributes: &mut Attributes, reduction: Reduction) -> Result<Lower> {
    let (listed, keep) = (attributes.ints("axes")?, attributes.flag("keepdims", true)?);
    let none_means_none = attributes.flag("noop_with_empty_axes", false)?;
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let listed = inputs.integers(1, &listed, "the axes")?.filter(|axes| !axes.is_empty());
        let axes = axes_in(listed.or(none_means_none.then(Vec::new)), x.rank())?;
        let reduced = b.reduce(x, &axes, reduction)?;
        let kept = (0..x.rank()).filter(|axis| keep || !axes.contains(axis));
        b.reshape(&reduced, &kept.map(|axis| reduced.shape()[axis]).collect::<Vec<_>>())
    })
}

fn softmax(attributes: &mut Attributes, over: fn(&mut Builder, &Value, &[usize]) -> Result<Value>) -> Result<Lower> {
    // Before opset 13, all axes from the given one on counted as one.
    let to_the_end = attributes.opset < 13;
    let axis = attributes.int("axis")?.unwrap_or(if to_the_end { 1 } else { -1 });
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let first = axis_in(axis, x.rank())?;
        over(b, x, &(first..if to_the_end { x.rank() } else { first + 1 }).collect::<Vec<_>>())
    })
}

/// Shapes a statistic to broadcast from the channel axis of `x` on.
fn per_channel(b: &mut Builder, values: &Value, x: &Value) -> Result<Value> {
    let channels = x.shape().get(1).copied().unwrap_or(1);
    let fits = values.shape().first() == Some(&channels) && values.rank() < x.rank().max(2);
    ensure!(fits, Invalid, "the input has {channels} channels, but a parameter is {:?}", values.shape());
    from_axis(b, values, 1, x.rank())
}

/// `scale / sqrt(variance + epsilon)`.
fn normalising_factor(b: &mut Builder, scale: &Value, variance: &Value, epsilon: f32) -> Result<Value> {
    let raised = b.scalar(Binary::Add, variance, epsilon)?;
    let deviation = b.unary(Unary::Sqrt, &raised)?;
    b.binary(Binary::Div, scale, &deviation)
}

fn batch_normalization(attributes: &mut Attributes) -> Result<Lower> {
    // The shape of the statistics says what `spatial` does, and old exporters set `is_test` at random.
    attributes.ignore(&["momentum", "spatial", "is_test"]);
    ensure!(
        !attributes.flag("training_mode", false)?,
        Unsupported,
        "training mode is not supported; export for inference"
    );
    let epsilon = attributes.float_or("epsilon", 1e-5)?;
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let mut statistic = |slot| per_channel(b, inputs.get(slot)?, x);
        let (scale, bias, mean, variance) = (statistic(1)?, statistic(2)?, statistic(3)?, statistic(4)?);
        let factor = normalising_factor(b, &scale, &variance, epsilon)?;
        let centred = b.binary(Binary::Sub, x, &mean)?;
        let scaled = b.binary(Binary::Mul, &centred, &factor)?;
        b.binary(Binary::Add, &scaled, &bias)
    })
}

fn instance_normalization(attributes: &mut Attributes) -> Result<Lower> {
    let epsilon = attributes.float_or("epsilon", 1e-5)?;
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let (scale, bias) = (per_channel(b, inputs.get(1)?, x)?, per_channel(b, inputs.get(2)?, x)?);
        let scaled = normalised(b, x, &spatial_axes(x), &scale, epsilon)?;
        b.binary(Binary::Add, &scaled, &bias)
    })
}

fn layer_normalization(attributes: &mut Attributes) -> Result<Lower> {
    attributes.ignore(&["stash_type"]); // Statistics are never kept in less than 32 bits.
    let (axis, epsilon) = (attributes.int("axis")?.unwrap_or(-1), attributes.float_or("epsilon", 1e-5)?);
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let axes: Vec<_> = (axis_in(axis, x.rank())?..x.rank()).rev().collect();
        let scaled = normalised(b, x, &axes, inputs.get(1)?, epsilon)?;
        inputs.optional(2).into_iter().try_fold(scaled, |scaled, bias| b.binary(Binary::Add, &scaled, bias))
    })
}

/// `x` with a mean of zero and a standard deviation of `scale` over `axes`.
fn normalised(b: &mut Builder, x: &Value, axes: &[usize], scale: &Value, epsilon: f32) -> Result<Value> {
    let (centred, variance) = b.centre(x, axes)?;
    let factor = normalising_factor(b, scale, &variance, epsilon)?;
    b.binary(Binary::Mul, &centred, &factor)
}

fn local_response_normalization(attributes: &mut Attributes) -> Result<Lower> {
    let size = required(attributes.size("size")?, "size")?;
    let (alpha, beta) = (attributes.float_or("alpha", 1e-4)?, attributes.float_or("beta", 0.75)?);
    let bias = attributes.float_or("bias", 1.0)?;
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let squares = b.binary(Binary::Mul, x, x)?;
        let sums = b.sum_over_channels(&squares, size)?;
        let base = b.affine(&sums, alpha / size as f32, bias)?;
        let divisor = b.scalar(Binary::Pow, &base, beta)?;
        b.binary(Binary::Div, x, &divisor)
    })
}
