//! What onnxruntime's optimiser makes of several operators, and the activations that attributes name.

use super::Role::{Data, Known};
use super::arithmetic::{gelu, hard_sigmoid, with_alpha};
use super::functions::{softsign, swish};
use super::layers::{conv, gemm};
use super::normalisation::standardised;
use super::{ANY, Lower, Operator, apply, lower, operator, plus};
use crate::data::error::{Result, bail};
use crate::data::op::{Binary, Unary};
use crate::graph::{Expr, Value};
use crate::onnx::attributes::Attributes;

pub const OPERATORS: &[Operator] = &[
    operator("com.microsoft.BiasGelu", 2, |_| biased_gelu(false)),
    operator("com.microsoft.FastGelu", 2, |_| biased_gelu(true)),
    operator("com.microsoft.FusedConv", ANY, fused_conv).roles(&[Data, Known, Known]).product(),
    operator("com.microsoft.FusedGemm", ANY, fused_gemm).product(),
    operator("com.microsoft.FusedMatMul", 2, fused_matmul).product(),
    operator("com.microsoft.Gelu", 1, |_| biased_gelu(false)),
    operator("com.microsoft.QuickGelu", 1, |attributes| with_alpha(attributes, 1.702, swish)),
    operator("com.microsoft.SkipLayerNormalization", ANY, skip_layer_normalization).outputs(4),
];

pub type Activation = Box<dyn Fn(&Value) -> Expr + Send + Sync>;

/// Takes as many of `alphas` and `betas` as the activation has parameters.
pub fn activation_named(
    name: &str,
    alphas: &mut dyn Iterator<Item = f32>,
    betas: &mut dyn Iterator<Item = f32>,
) -> Result<Activation> {
    let mut of_two = |alpha, beta, function: fn(&Value, f32, f32) -> Expr| -> Activation {
        let (alpha, beta) = (alphas.next().unwrap_or(alpha), betas.next().unwrap_or(beta));
        Box::new(move |x| function(x, alpha, beta))
    };
    Ok(match name.to_ascii_lowercase().as_str() {
        "" => Box::new(|x| x.into()),
        "relu" => Box::new(|x| x.relu()),
        "sigmoid" => Box::new(|x| x.apply(Unary::Sigmoid)),
        "softplus" => Box::new(|x| x.apply(Unary::Softplus)),
        "tanh" => Box::new(|x| x.tanh()),
        "softsign" => Box::new(softsign),
        "leakyrelu" => {
            let slope = alphas.next().unwrap_or(0.01);
            Box::new(move |x| x.with(Binary::Leaky, slope))
        }
        "affine" => of_two(1.0, 0.0, |x, scale, offset| x * scale + offset),
        "hardsigmoid" => of_two(0.2, 0.5, hard_sigmoid),
        "clip" => of_two(f32::MIN, f32::MAX, |x, low, high| x.clamp(low, high)),
        _ => bail!(Unsupported, "the activation {name:?} is not supported"),
    })
}

fn activation(attributes: &mut Attributes, [alpha, beta]: [Option<f32>; 2]) -> Result<Activation> {
    let name = attributes.text("activation")?.unwrap_or_default();
    activation_named(&name, &mut alpha.into_iter(), &mut beta.into_iter())
}

fn biased_gelu(by_tanh: bool) -> Result<Lower> {
    lower(move |b, inputs| {
        let x = plus(b, inputs.get(0)?, inputs.optional(1))?;
        b.eval(gelu(&x, by_tanh))
    })
}

fn fused_conv(attributes: &mut Attributes) -> Result<Lower> {
    let parameters = attributes.floats("activation_params")?.unwrap_or_default();
    let (activation, conv) = (activation(attributes, [0, 1].map(|at| parameters.get(at).copied()))?, conv(attributes)?);
    lower(move |b, inputs| {
        let sums = apply(&conv, b, &[0, 1, 2].map(|slot| inputs.optional(slot)))?;
        let sums = plus(b, &sums, inputs.optional(3))?;
        b.eval(activation(&sums))
    })
}

fn fused_gemm(attributes: &mut Attributes) -> Result<Lower> {
    let parameters = [attributes.float("activation_alpha")?, attributes.float("activation_beta")?];
    let (activation, gemm) = (activation(attributes, parameters)?, gemm(attributes)?);
    lower(move |b, inputs| {
        let sums = gemm(b, inputs)?.swap_remove(0);
        b.eval(activation(&sums))
    })
}

fn fused_matmul(attributes: &mut Attributes) -> Result<Lower> {
    let alpha = attributes.float_or("alpha", 1.0)?;
    let transposed = [attributes.flag("transA", false)?, attributes.flag("transB", false)?];
    let rows_first = [attributes.flag("transBatchA", false)?, attributes.flag("transBatchB", false)?];
    lower(move |b, inputs| {
        let mut factor = |slot: usize| {
            let x = inputs.get(slot)?;
            let mut order: Vec<_> = (0..x.rank()).collect();
            if let Some(last) = x.rank().checked_sub(1).filter(|&last| last > 0) {
                order[..last].rotate_left(usize::from(rows_first[slot]));
                order[last - 1..].rotate_left(usize::from(transposed[slot]));
            }
            b.transpose(x, &order)
        };
        let (left, right) = (factor(0)?, factor(1)?);
        let product = b.matmul(&left, &right)?;
        b.eval(&product * alpha)
    })
}

fn skip_layer_normalization(attributes: &mut Attributes) -> Result<Lower> {
    let epsilon = attributes.float_or("epsilon", 1e-12)?;
    Ok(Box::new(move |b, inputs| {
        let biased = plus(b, inputs.get(0)?, inputs.optional(4))?;
        let sum = b.binary(Binary::Add, &biased, inputs.get(1)?)?;
        let [standard, mean, factor] = standardised(b, &sum, &[super::axis_in(-1, sum.rank())?], epsilon)?;
        Ok(vec![plus(b, &standard * inputs.get(2)?, inputs.optional(3))?, mean, factor, sum])
    }))
}
