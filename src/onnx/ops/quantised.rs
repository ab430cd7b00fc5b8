//! Quantised operators. Shaders hold their integers as floats, so each is a float operator between a step that
//! dequantises and one that quantises.

use super::Role::{Data, Known};
use super::arithmetic::{binary, leaky_relu, unary};
use super::layers::{average_pool, conv, global_pool, softmax};
use super::{ANY, Inputs, Lower, Operator, apply, axis_in, from_axis, lower, operator, plus};
use crate::data::error::{Result, ensure};
use crate::data::op::{Binary, Unary};
use crate::data::tensor::{ElementType, MAX_AXIS};
use crate::graph::{Builder, Reduction, Value};
use crate::onnx::attributes::{Attributes, required};
use crate::onnx::tensor::element_type;

pub const OPERATORS: &[Operator] = &[
    operator("ConvInteger", 3, integer_conv).roles(&[Data, Known]).product(),
    operator("DequantizeLinear", ANY, dequantise_linear),
    operator("DynamicQuantizeLinear", 1, |_| Ok(Box::new(|b, inputs| Ok(dynamic(b, inputs.get(0)?)?.into()))))
        .outputs(3),
    operator("MatMulInteger", ANY, |_| {
        lower(|b, inputs| {
            let (sums, weights) = integer_product(b, [0, 2, 1, 3].map(|slot| inputs.optional(slot)))?;
            exact_sums(b, &sums, inputs.get(0)?, &weights, weights.rank().saturating_sub(1))
        })
    })
    .product(),
    operator("QLinearConv", 8, quantised_conv).roles(&[Data, Data, Data, Known, Data, Known]).product(),
    operator("QLinearMatMul", ANY, |_| {
        lower(|b, inputs| {
            let product = scaled_product(b, [0, 1, 2, 3, 4, 5].map(|slot| inputs.optional(slot)))?;
            requantise(b, &product, inputs, 6, inputs.get(0)?)
        })
    })
    .product(),
    operator("QuantizeLinear", ANY, quantise_linear),
    operator("com.microsoft.DequantizeLinear", ANY, dequantise_linear),
    operator("com.microsoft.DynamicQuantizeMatMul", ANY, |_| {
        lower(|b, inputs| {
            let [x, scale, zero] = dynamic(b, inputs.get(0)?)?;
            let [weights, scales, zeros] = [1, 2, 3].map(|slot| inputs.optional(slot));
            let product = scaled_product(b, [Some(&x), Some(&scale), Some(&zero), weights, scales, zeros])?;
            plus(b, &product, inputs.optional(4))
        })
    })
    .product(),
    operator("com.microsoft.MatMulIntegerToFloat", ANY, |_| {
        lower(|b, inputs| {
            // onnxruntime's optimiser may have swapped the scales. Only that of A can be a column, or B's a row.
            let is_row = |scale: &Value| scale.shape().last().is_some_and(|&columns| columns > 1);
            let is_column = |scale: &Value| scale.count() > 1 && !is_row(scale);
            let [left, right] = if is_row(inputs.get(2)?) || is_column(inputs.get(3)?) { [3, 2] } else { [2, 3] };
            let product = scaled_product(b, [0, left, 4, 1, right, 5].map(|slot| inputs.optional(slot)))?;
            plus(b, &product, inputs.optional(6))
        })
    })
    .product(),
    operator("com.microsoft.QGemm", ANY, quantised_gemm).product(),
    operator("com.microsoft.QLinearAdd", ANY, |attributes| around(binary(attributes, Binary::Add)?, 2)),
    operator("com.microsoft.QLinearAveragePool", ANY, |attributes| {
        channels_first(average_pool(attributes)?, attributes)
    }),
    operator("com.microsoft.QLinearConcat", ANY, quantised_concat),
    operator("com.microsoft.QLinearGlobalAveragePool", ANY, |attributes| {
        channels_first(global_pool(Reduction::Mean)?, attributes)
    }),
    operator("com.microsoft.QLinearLeakyRelu", ANY, |attributes| around(leaky_relu(attributes)?, 1)),
    operator("com.microsoft.QLinearMul", ANY, |attributes| around(binary(attributes, Binary::Mul)?, 2)),
    operator("com.microsoft.QLinearSigmoid", ANY, |_| around(unary(Unary::Sigmoid)?, 1)),
    operator("com.microsoft.QLinearSoftmax", ANY, |attributes| {
        attributes.opset = required(attributes.int("opset")?, "opset")?;
        around(softmax(attributes, Builder::softmax)?, 1)
    }),
    operator("com.microsoft.QLinearWhere", ANY, |_| {
        lower(|b, inputs| {
            let (chosen, other) = (real(b, inputs, 1)?, real(b, inputs, 4)?);
            let result = b.eval(inputs.get(0)?.choose(&chosen, &other))?;
            requantise(b, &result, inputs, 7, inputs.get(1)?)
        })
    }),
    operator("com.microsoft.QuantizeLinear", ANY, quantise_linear),
];

/// A scale or a zero point for `x`. Each layer has its own, and as a literal it would need a program of its own too.
fn parameter(b: &mut Builder, value: &Value, x: &Value) -> Result<Value> {
    if x.is_constant() { Ok(value.as_float()) } else { b.uploaded(&value.as_float()) }
}

/// The integers less their zero point, as floats.
fn centred(b: &mut Builder, x: &Value, zero: Option<&Value>) -> Result<Value> {
    let is_zero = |zero: &&Value| zero.numbers("").is_ok_and(|values| values.iter().all(|&value| value == 0.0));
    let Some(zero) = zero.filter(|zero| !is_zero(zero)) else { return Ok(x.as_float()) };
    let zero = parameter(b, zero, x)?;
    b.binary(Binary::Sub, &x.as_float(), &zero)
}

fn scaled(b: &mut Builder, x: &Value, scale: &Value) -> Result<Value> {
    let scale = parameter(b, scale, x)?;
    b.binary(Binary::Mul, x, &scale)
}

/// The real values of the input at `slot`, which its scale and its zero point follow.
fn real(b: &mut Builder, inputs: &Inputs, slot: usize) -> Result<Value> {
    let centred = centred(b, inputs.get(slot)?, inputs.optional(slot + 2))?;
    scaled(b, &centred, inputs.get(slot + 1)?)
}

fn quantise(b: &mut Builder, x: &Value, scale: &Value, zero: Option<&Value>, to: ElementType) -> Result<Value> {
    ensure!(to.is_integer(), Unsupported, "quantising to floats is not supported");
    let (scale, [least, most]) = (parameter(b, scale, x)?, to.bounds());
    let zero = zero.map(|zero| parameter(b, zero, x)).transpose()?;
    let steps = plus(b, (&x.as_float() / &scale).round(), zero.as_ref())?;
    Ok(b.eval(steps.clamp(least as f32, most as f32))?.with_element(to))
}

/// Quantises `x` by the scale at `slot` and the zero point after it. Without that, the type is that of `like`.
fn requantise(b: &mut Builder, x: &Value, inputs: &Inputs, slot: usize, like: &Value) -> Result<Value> {
    let zero = inputs.optional(slot + 1);
    quantise(b, x, inputs.get(slot)?, zero, zero.unwrap_or(like).element())
}

/// Runs a float operator on `count` quantised inputs.
fn around(float: Lower, count: usize) -> Result<Lower> {
    lower(move |b, inputs| {
        let reals = (0..count).map(|index| real(b, inputs, 3 * index).map(Some)).collect::<Result<_>>()?;
        let result = float(b, &Inputs(reals))?.swap_remove(0);
        requantise(b, &result, inputs, 3 * count, inputs.get(0)?)
    })
}

fn channels_first(pool: Lower, attributes: &mut Attributes) -> Result<Lower> {
    let reason = "onnxruntime made this layout for one processor. Save the model at its basic level of optimisation";
    ensure!(!attributes.flag("channels_last", false)?, Unsupported, "channels_last is not supported: {reason}");
    around(pool, 1)
}

/// How a scale and a zero point are spread over a tensor: one in all, one along an axis, or one for each stretch of it.
struct Spread {
    axis: i64,
    stretch: usize,
}

impl Spread {
    fn read(attributes: &mut Attributes) -> Result<Self> {
        attributes.ignore(&["saturate", "precision"]); // They concern floats of fewer bits than shaders have.
        Ok(Self { axis: attributes.int("axis")?.unwrap_or(1), stretch: attributes.size("block_size")?.unwrap_or(0) })
    }

    /// The first input's scale and zero point, shaped to broadcast.
    fn parameters(&self, b: &mut Builder, inputs: &Inputs) -> Result<(Value, Option<Value>)> {
        let x = inputs.get(0)?;
        let mut shaped = |given: &Value| {
            if given.count() == 1 {
                return b.reshape(given, &[]);
            }
            let axis = axis_in(self.axis, x.rank())?;
            let (length, mut expected) = (x.shape()[axis], x.shape().to_vec());
            expected[axis] = length.div_ceil(self.stretch.max(1));
            let expected = if self.stretch == 0 { &expected[axis..=axis] } else { &expected[..] };
            ensure!(
                given.shape() == expected,
                Invalid,
                "the scale or zero point must be {expected:?}, not {:?}",
                given.shape()
            );
            match self.stretch {
                0 => from_axis(b, given, axis, x.rank()),
                stretch => b.select(given, axis, length, 0.0, |at| Some(at / stretch)),
            }
        };
        Ok((shaped(inputs.get(1)?)?, inputs.optional(2).map(shaped).transpose()?))
    }
}

fn quantise_linear(attributes: &mut Attributes) -> Result<Lower> {
    let asked = attributes.int("output_dtype")?.filter(|&code| code != 0).map(element_type).transpose()?;
    let spread = Spread::read(attributes)?;
    lower(move |b, inputs| {
        let (scale, zero) = spread.parameters(b, inputs)?;
        let to = zero.as_ref().map(Value::element).or(asked).unwrap_or(ElementType::U8);
        quantise(b, inputs.get(0)?, &scale, zero.as_ref(), to)
    })
}

fn dequantise_linear(attributes: &mut Attributes) -> Result<Lower> {
    attributes.ignore(&["output_dtype"]); // All floats are computed alike.
    let spread = Spread::read(attributes)?;
    lower(move |b, inputs| {
        let (scale, zero) = spread.parameters(b, inputs)?;
        let centred = centred(b, inputs.get(0)?, zero.as_ref())?;
        scaled(b, &centred, &scale)
    })
}

/// `x` in bytes that span its range and zero; their scale; and their zero point.
fn dynamic(b: &mut Builder, x: &Value) -> Result<[Value; 3]> {
    let axes: Vec<_> = (0..x.rank()).rev().collect();
    let negated = b.unary(Unary::Neg, x)?;
    let mut reach = |x: &Value| {
        let largest = b.reduce(x, &axes, Reduction::Max)?;
        let largest = b.reshape(&largest, &[])?;
        b.unary(Unary::Relu, &largest)
    };
    let (above, below) = (reach(x)?, reach(&negated)?);
    let span = b.binary(Binary::Add, &above, &below)?;
    // A tensor of zeros gets a scale of one.
    let scale = b.eval(&span / 255.0 + span.equal(0))?;
    let zero = quantise(b, &below, &scale, None, ElementType::U8)?;
    Ok([quantise(b, x, &scale, Some(&zero), ElementType::U8)?, scale, zero])
}

/// `x` as it is after being quantised for its own range.
pub fn rounded_to_bytes(b: &mut Builder, x: &Value) -> Result<Value> {
    let [bytes, scale, zero] = dynamic(b, x)?;
    real(b, &Inputs(vec![Some(bytes), Some(scale), Some(zero)]), 0)
}

/// A parameter of a product's left side, where a list has one entry a row.
fn by_row(b: &mut Builder, given: &Value) -> Result<Value> {
    if given.rank() == 1 && given.count() > 1 { b.reshape(given, &[given.count(), 1]) } else { Ok(given.clone()) }
}

/// The product of two matrices, each given with its zero point; and the right one as it was multiplied.
fn integer_product(
    b: &mut Builder,
    [left, left_zero, right, right_zero]: [Option<&Value>; 4],
) -> Result<(Value, Value)> {
    let left_zero = left_zero.map(|zero| by_row(b, zero)).transpose()?;
    let left = centred(b, required(left, "A")?, left_zero.as_ref())?;
    let right = centred(b, required(right, "B")?, right_zero)?;
    Ok((b.matmul(&left, &right)?, right))
}

/// The real product of two matrices, each given with its scale and its zero point.
fn scaled_product(b: &mut Builder, parts: [Option<&Value>; 6]) -> Result<Value> {
    let (sums, _) = integer_product(b, [parts[0], parts[2], parts[3], parts[5]])?;
    let by_row = by_row(b, required(parts[1], "the scale of A")?)?;
    let scale = b.binary(Binary::Mul, &by_row, required(parts[4], "the scale of B")?)?;
    scaled(b, &sums, &scale)
}

/// Sums of products of `x` and `weights`, whose `axis` tells the sums apart, as 32-bit integers. They are checked
/// unless the weights show that they cannot be too large.
fn exact_sums(b: &mut Builder, sums: &Value, x: &Value, weights: &Value, axis: usize) -> Result<Value> {
    let ([least, most], mut totals) = (x.element().bounds(), vec![0.0; weights.shape()[axis]]);
    let (inner, count) = (weights.shape()[axis + 1..].iter().product::<usize>(), totals.len());
    let bounded = weights.floats("").is_ok_and(|weights| {
        weights.iter().enumerate().for_each(|(at, weight)| totals[at / inner % count] += f64::from(weight.abs()));
        totals.iter().all(|total| total * (most - least) < MAX_AXIS as f64)
    });
    let sums = sums.with_element(ElementType::I32);
    if !bounded || weights.rank() == 1 {
        b.require_exact(&sums)?;
    }
    Ok(sums)
}

/// The sums of a convolution, given the slots of its input and its weights, each with that of its zero point; and
/// the weights as they were multiplied.
fn centred_conv(
    b: &mut Builder,
    conv: &Lower,
    inputs: &Inputs,
    slots: [usize; 4],
    bias: Option<&Value>,
) -> Result<(Value, Value)> {
    let x = centred(b, inputs.get(slots[0])?, inputs.optional(slots[1]))?;
    let weights = inputs.get(slots[2])?;
    let zero = inputs.optional(slots[3]).map(|zero| from_axis(b, zero, 0, weights.rank())).transpose()?;
    let weights = centred(b, weights, zero.as_ref())?;
    Ok((apply(conv, b, &[Some(&x), Some(&weights), bias])?, weights))
}

fn integer_conv(attributes: &mut Attributes) -> Result<Lower> {
    let conv = conv(attributes)?;
    lower(move |b, inputs| {
        let (sums, weights) = centred_conv(b, &conv, inputs, [0, 2, 1, 3], None)?;
        exact_sums(b, &sums, inputs.get(0)?, &weights, 0)
    })
}

fn quantised_conv(attributes: &mut Attributes) -> Result<Lower> {
    let conv = conv(attributes)?;
    lower(move |b, inputs| {
        let (sums, _) = centred_conv(b, &conv, inputs, [0, 2, 3, 5], inputs.optional(8))?;
        let by_channel = from_axis(b, inputs.get(4)?, 1, sums.rank())?;
        let scale = b.binary(Binary::Mul, inputs.get(1)?, &by_channel)?;
        let real = scaled(b, &sums, &scale)?;
        requantise(b, &real, inputs, 6, inputs.get(0)?)
    })
}

fn quantised_gemm(attributes: &mut Attributes) -> Result<Lower> {
    let alpha = attributes.float_or("alpha", 1.0)?;
    let transposed = [attributes.flag("transA", false)?, attributes.flag("transB", false)?];
    lower(move |b, inputs| {
        let mut factor =
            |side: usize| b.transpose(inputs.get(3 * side)?, if transposed[side] { &[1, 0] } else { &[0, 1] });
        let (left, right) = (factor(0)?, factor(1)?);
        let (sums, _) = integer_product(b, [Some(&left), inputs.optional(2), Some(&right), inputs.optional(5)])?;
        let sums = plus(b, &sums, inputs.optional(6).map(Value::as_float).as_ref())?;
        let scale = b.eval(inputs.get(1)? * inputs.get(4)? * alpha)?;
        let real = scaled(b, &sums, &scale)?;
        if inputs.optional(7).is_some() { requantise(b, &real, inputs, 7, &left) } else { Ok(real) }
    })
}

fn quantised_concat(attributes: &mut Attributes) -> Result<Lower> {
    let axis = required(attributes.int("axis")?, "axis")?;
    lower(move |b, inputs| {
        let parts = (2..inputs.0.len()).step_by(3).map(|slot| real(b, inputs, slot)).collect::<Result<Vec<_>>>()?;
        let joined = b.concat(&parts, axis_in(axis, inputs.get(2)?.rank())?)?;
        requantise(b, &joined, inputs, 0, inputs.get(2)?)
    })
}
