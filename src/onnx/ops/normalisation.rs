//! Normalisations.

use super::layers::{norm, spatial_axes};
use super::{ANY, Lower, Operator, axes_in, axis_in, from_axis, lower, operator, plus};
use crate::data::error::{Result, ensure};
use crate::graph::{Builder, Expr, Reduction, Value};
use crate::onnx::attributes::{Attributes, required};

pub const OPERATORS: &[Operator] = &[
    operator("BatchNormalization", ANY, batch_normalization),
    operator("GroupNormalization", ANY, group_normalization),
    operator("InstanceNormalization", ANY, instance_normalization),
    operator("LRN", 1, local_response_normalization),
    operator("LayerNormalization", ANY, layer_normalization).outputs(3),
    operator("LpNormalization", 1, lp_normalization),
    operator("MeanVarianceNormalization", 1, mean_variance_normalization),
    operator("RMSNormalization", ANY, rms_normalization),
    operator("SimplifiedLayerNormalization", ANY, rms_normalization),
];

/// Shapes a statistic to broadcast from the channel axis of `x` on.
fn per_channel(b: &mut Builder, values: &Value, x: &Value) -> Result<Value> {
    let channels = x.shape().get(1).copied().unwrap_or(1);
    let fits = values.shape().first() == Some(&channels) && values.rank() < x.rank().max(2);
    ensure!(fits, Invalid, "the input has {channels} channels, but a parameter is {:?}", values.shape());
    from_axis(b, values, 1, x.rank())
}

fn normalising_factor(scale: impl Into<Expr>, variance: &Value, epsilon: f32) -> Expr {
    scale.into() / (variance + epsilon).sqrt()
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
        b.eval((x - &mean) * normalising_factor(&scale, &variance, epsilon) + &bias)
    })
}

/// `x` with a mean of zero and a variance of one over `axes`; the mean that it had; and what it was multiplied by.
pub fn standardised(b: &mut Builder, x: &Value, axes: &[usize], epsilon: f32) -> Result<[Value; 3]> {
    let (mean, variance) = b.moments(x, axes)?;
    let factor = b.eval(normalising_factor(1.0, &variance, epsilon))?;
    Ok([b.eval((x - &mean) * &factor)?, mean, factor])
}

fn instance_normalization(attributes: &mut Attributes) -> Result<Lower> {
    let epsilon = attributes.float_or("epsilon", 1e-5)?;
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let (scale, bias) = (per_channel(b, inputs.get(1)?, x)?, per_channel(b, inputs.get(2)?, x)?);
        let (mean, variance) = b.moments(x, &spatial_axes(x))?;
        b.eval((x - &mean) * normalising_factor(&scale, &variance, epsilon) + &bias)
    })
}

fn group_normalization(attributes: &mut Attributes) -> Result<Lower> {
    attributes.ignore(&["stash_type"]);
    let (groups, epsilon) =
        (required(attributes.size("num_groups")?, "num_groups")?, attributes.float_or("epsilon", 1e-5)?);
    // Before opset 21, the scale and the bias had one value a group.
    let by_group = attributes.opset < 21;
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let channels = x.shape().get(1).copied().unwrap_or(0);
        let divides = (1..=channels).contains(&groups) && channels.is_multiple_of(groups);
        ensure!(divides, Invalid, "{channels} channels do not divide into {groups} groups");
        let members = channels / groups;
        let grouped = b.reshape(x, &[x.shape()[0], groups, members, x.shape()[2..].iter().product()])?;
        let mut parameter = |slot| b.reshape(inputs.get(slot)?, &[groups, if by_group { 1 } else { members }, 1]);
        let (scale, bias) = (parameter(1)?, parameter(2)?);
        let [standard, ..] = standardised(b, &grouped, &[3, 2], epsilon)?;
        let result = b.eval(&standard * &scale + &bias)?;
        b.reshape(&result, x.shape())
    })
}

/// The attributes of a normalisation over the last axes: the first of those, and the epsilon.
fn over_last_axes(attributes: &mut Attributes) -> Result<(i64, f32)> {
    attributes.ignore(&["stash_type"]); // Statistics are never kept in less than 32 bits.
    Ok((attributes.int("axis")?.unwrap_or(-1), attributes.float_or("epsilon", 1e-5)?))
}

/// Innermost first.
fn axes_from(axis: i64, x: &Value) -> Result<Vec<usize>> {
    Ok((axis_in(axis, x.rank())?..x.rank()).rev().collect())
}

fn layer_normalization(attributes: &mut Attributes) -> Result<Lower> {
    let (axis, epsilon) = over_last_axes(attributes)?;
    Ok(Box::new(move |b, inputs| {
        let [standard, mean, factor] = standardised(b, inputs.get(0)?, &axes_from(axis, inputs.get(0)?)?, epsilon)?;
        Ok(vec![plus(b, &standard * inputs.get(1)?, inputs.optional(2))?, mean, factor])
    }))
}

fn rms_normalization(attributes: &mut Attributes) -> Result<Lower> {
    let (axis, epsilon) = over_last_axes(attributes)?;
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let mean = b.reduce(x * x, &axes_from(axis, x)?, Reduction::Mean)?;
        b.eval(x * normalising_factor(1.0, &mean, epsilon) * inputs.get(1)?)
    })
}

fn lp_normalization(attributes: &mut Attributes) -> Result<Lower> {
    let (axis, power) = (attributes.int("axis")?.unwrap_or(-1), attributes.int("p")?.unwrap_or(2) as f32);
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let axis = axis_in(axis, x.rank())?;
        let length = norm(b, x, power, |b, x| b.reduce(x, &[axis], Reduction::Sum))?;
        b.eval((x / &length).mask(&length))
    })
}

fn mean_variance_normalization(attributes: &mut Attributes) -> Result<Lower> {
    let axes = Some(attributes.ints("axes")?.unwrap_or(vec![0, 2, 3])).filter(|axes| !axes.is_empty());
    let epsilon = attributes.float_or("epsilon", 1e-9)?;
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let (mean, variance) = b.moments(x, &axes_in(axes.clone(), x.rank())?)?;
        b.eval((x - &mean) / (variance.sqrt() + epsilon))
    })
}

fn local_response_normalization(attributes: &mut Attributes) -> Result<Lower> {
    let size = required(attributes.size("size")?, "size")?;
    let (alpha, beta) = (attributes.float_or("alpha", 1e-4)?, attributes.float_or("beta", 0.75)?);
    let bias = attributes.float_or("bias", 1.0)?;
    lower(move |b, inputs| {
        let x = inputs.get(0)?;
        let squares = b.eval(x * x)?;
        let sums = b.sum_over_channels(&squares, size)?;
        b.eval(x / (&sums * (alpha / size as f32) + bias).pow(beta))
    })
}
