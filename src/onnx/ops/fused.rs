//! What onnxruntime's optimiser makes of several operators, and the activations that attributes name.

use super::Role::{Data, Known};
use super::arithmetic::{gelu, hard_sigmoid};
use super::functions::{softsign, swish};
use super::layers::{conv, gemm};
use super::normalisation::standardised;
use super::{ANY, Lower, Operator, apply, lower, operator, plus};
use crate::data::error::{Result, bail};
use crate::data::op::{Binary, Unary};
use crate::graph::{Builder, Value};
use crate::onnx::attributes::Attributes;

pub const OPERATORS: &[Operator] = &[
    operator("com.microsoft.BiasGelu", 2, |_| biased_gelu(false)),
    operator("com.microsoft.FastGelu", 2, |_| biased_gelu(true)),
    operator("com.microsoft.FusedConv", ANY, fused_conv).roles(&[Data, Known, Known]).product(),
    operator("com.microsoft.FusedGemm", ANY, fused_gemm).product(),
    operator("com.microsoft.FusedMatMul", 2, fused_matmul).product(),
    operator("com.microsoft.Gelu", 1, |_| biased_gelu(false)),
    operator("com.microsoft.QuickGelu", 1, |attributes| {
        let alpha = attributes.float_or("alpha", 1.702)?;
        lower(move |b, inputs| swish(b, inputs.get(0)?, alpha))
    }),
    operator("com.microsoft.SkipLayerNormalization", ANY, skip_layer_normalization).outputs(4),
];

#[derive(Clone, Copy)]
pub enum Activation {
    Identity,
    Unary(Unary),
    Softsign,
    Leaky(f32),
    Affine(f32, f32),
    HardSigmoid(f32, f32),
    Clip(f32, f32),
}

impl Activation {
    /// Takes as many of `alphas` and `betas` as the activation has parameters.
    pub fn named(
        name: &str,
        alphas: &mut dyn Iterator<Item = f32>,
        betas: &mut dyn Iterator<Item = f32>,
    ) -> Result<Self> {
        let mut pair = |alpha, beta| (alphas.next().unwrap_or(alpha), betas.next().unwrap_or(beta));
        Ok(match name.to_ascii_lowercase().as_str() {
            "" => Self::Identity,
            "relu" => Self::Unary(Unary::Relu),
            "sigmoid" => Self::Unary(Unary::Sigmoid),
            "softplus" => Self::Unary(Unary::Softplus),
            "tanh" => Self::Unary(Unary::Tanh),
            "softsign" => Self::Softsign,
            "leakyrelu" => Self::Leaky(alphas.next().unwrap_or(0.01)),
            "affine" => {
                let (alpha, beta) = pair(1.0, 0.0);
                Self::Affine(alpha, beta)
            }
            "hardsigmoid" => {
                let (alpha, beta) = pair(0.2, 0.5);
                Self::HardSigmoid(alpha, beta)
            }
            "clip" => {
                let (low, high) = pair(f32::MIN, f32::MAX);
                Self::Clip(low, high)
            }
            _ => bail!(Unsupported, "the activation {name:?} is not supported"),
        })
    }

    pub fn apply(self, b: &mut Builder, x: &Value) -> Result<Value> {
        match self {
            Self::Identity => Ok(x.clone()),
            Self::Unary(op) => b.unary(op, x),
            Self::Softsign => softsign(b, x),
            Self::Leaky(slope) => b.scalar(Binary::Leaky, x, slope),
            Self::Affine(scale, offset) => b.affine(x, scale, offset),
            Self::HardSigmoid(alpha, beta) => hard_sigmoid(b, x, alpha, beta),
            Self::Clip(low, high) => b.clamp(x, low, high),
        }
    }
}

fn activation(attributes: &mut Attributes, [alpha, beta]: [Option<f32>; 2]) -> Result<Activation> {
    Activation::named(
        &attributes.text("activation")?.unwrap_or_default(),
        &mut alpha.into_iter(),
        &mut beta.into_iter(),
    )
}

fn biased_gelu(by_tanh: bool) -> Result<Lower> {
    lower(move |b, inputs| {
        let x = plus(b, inputs.get(0)?.clone(), inputs.optional(1))?;
        gelu(b, &x, by_tanh)
    })
}

fn fused_conv(attributes: &mut Attributes) -> Result<Lower> {
    let parameters = attributes.floats("activation_params")?.unwrap_or_default();
    let (activation, conv) = (activation(attributes, [0, 1].map(|at| parameters.get(at).copied()))?, conv(attributes)?);
    lower(move |b, inputs| {
        let sums = apply(&conv, b, &[0, 1, 2].map(|slot| inputs.optional(slot)))?;
        let sums = plus(b, sums, inputs.optional(3))?;
        activation.apply(b, &sums)
    })
}

fn fused_gemm(attributes: &mut Attributes) -> Result<Lower> {
    let parameters = [attributes.float("activation_alpha")?, attributes.float("activation_beta")?];
    let (activation, gemm) = (activation(attributes, parameters)?, gemm(attributes)?);
    lower(move |b, inputs| {
        let sums = gemm(b, inputs)?.swap_remove(0);
        activation.apply(b, &sums)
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
        b.scalar(Binary::Mul, &product, alpha)
    })
}

fn skip_layer_normalization(attributes: &mut Attributes) -> Result<Lower> {
    let epsilon = attributes.float_or("epsilon", 1e-12)?;
    Ok(Box::new(move |b, inputs| {
        let biased = plus(b, inputs.get(0)?.clone(), inputs.optional(4))?;
        let sum = b.binary(Binary::Add, &biased, inputs.get(1)?)?;
        let [standard, mean, factor] = standardised(b, &sum, &[super::axis_in(-1, sum.rank())?], epsilon)?;
        let scaled = b.binary(Binary::Mul, &standard, inputs.get(2)?)?;
        Ok(vec![plus(b, scaled, inputs.optional(3))?, mean, factor, sum])
    }))
}
