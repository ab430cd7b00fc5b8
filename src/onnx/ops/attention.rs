//! Attention, as two matrix products and a softmax.

use super::{ANY, Inputs, Lower, Operator, lower, operator, plus};
use crate::data::error::{Result, bail, ensure};
use crate::data::tensor::ElementType;
use crate::graph::{Builder, Expr, Value, four_axes};
use crate::onnx::attributes::{Attributes, required};

pub const OPERATORS: &[Operator] = &[
    operator("Attention", ANY, attention).outputs(4).product(),
    operator("com.microsoft.Attention", ANY, |attributes| fused_attention(attributes, true)).product(),
    operator("com.microsoft.MultiHeadAttention", ANY, |attributes| fused_attention(attributes, false)).product(),
];

#[derive(Clone, Copy)]
struct Scoring {
    scale: Option<f32>,
    /// Unless this is zero, scores are squeezed to within it.
    cap: f32,
    /// How far before and after its own place a query sees, if not without end.
    reach: [Option<usize>; 2],
}

/// Batch, tokens and channels as batch, heads, tokens and channels.
fn split_heads(b: &mut Builder, x: &Value, heads: Option<usize>) -> Result<Value> {
    let &[batch, tokens, channels] = x.shape() else { return four_axes(x).map(|_| x.clone()) };
    let heads = required(heads, "the number of heads")?;
    ensure!(heads > 0 && channels % heads == 0, Invalid, "{channels} channels do not divide into {heads} heads");
    let split = b.reshape(x, &[batch, tokens, heads, channels / heads])?;
    b.transpose(&split, &[0, 2, 1, 3])
}

fn join_heads(b: &mut Builder, x: &Value) -> Result<Value> {
    let [batch, heads, tokens, channels] = four_axes(x)?;
    b.shuffle(x, x.shape(), &[0, 2, 1, 3], &[batch, tokens, heads * channels])
}

/// Zero where `seen` holds, and else minus infinity.
fn hiding(b: &mut Builder, seen: Expr) -> Result<Value> {
    b.eval(Expr::from(f32::NEG_INFINITY).mask(seen.equal(0)))
}

impl Scoring {
    /// The result, and the scores as they are at first, once capped, with `biases` added, and as shares. `offset` is
    /// the key at the first query's own place.
    fn attend(
        self,
        b: &mut Builder,
        [queries, keys, values]: [&Value; 3],
        mut biases: Vec<Value>,
        offset: &Value,
    ) -> Result<(Value, [Value; 4])> {
        let ([_, heads, asking, channels], [_, key_heads, answering, _]) = (four_axes(queries)?, four_axes(keys)?);
        let shared = (1..=heads).contains(&key_heads) && heads % key_heads == 0 && four_axes(values)?[1] == key_heads;
        ensure!(
            shared,
            Invalid,
            "{heads} heads cannot share the keys {:?} and values {:?}",
            keys.shape(),
            values.shape()
        );
        let mut for_each_head = |x| b.select(x, 1, heads, 0.0, |head| Some(head / (heads / key_heads)));
        let (keys, values) = (for_each_head(keys)?, for_each_head(values)?);
        for (side, reach) in self.reach.into_iter().enumerate().filter_map(|(side, reach)| Some((side, reach?))) {
            let (rows, columns) = (b.numbers_along(asking, 0, 2)?, b.numbers_along(answering, 1, 2)?);
            let distance = (&rows + offset - &columns) * &Value::integer([1.0, -1.0][side]);
            biases.push(hiding(b, distance.less(reach + 1))?);
        }
        let keys = b.transpose_matrices(&keys)?;
        let products = b.matmul(queries, &keys)?;
        let scores = b.eval(&products * self.scale.unwrap_or(1.0 / (channels as f32).sqrt()))?;
        let capped = if self.cap > 0.0 { b.eval((&scores / self.cap).tanh() * self.cap)? } else { scores.clone() };
        let biased = biases.iter().try_fold(capped.clone(), |scores, bias| b.eval(&scores + bias))?;
        let [powers, total, _] = b.lowered_powers(&biased, &[3])?;
        // The total is at least one, except that a query that sees nothing has zero, and gives zeros.
        let total = b.eval(total.max(0.5))?;
        let (mixed, shares) = (b.matmul(&powers, &values)?, b.eval(&powers / &total)?);
        Ok((b.eval(&mixed / &total)?, [scores, capped, biased, shares]))
    }
}

fn attention(attributes: &mut Attributes) -> Result<Lower> {
    attributes.ignore(&["softmax_precision"]); // It is never below 32 bits.
    let heads = [attributes.size("q_num_heads")?, attributes.size("kv_num_heads")?];
    let mut window = |name| attributes.int(name).map(|size| size.and_then(|size| usize::try_from(size).ok()));
    let (before, after) = (window("left_window_size")?, window("right_window_size")?);
    let scoring = Scoring {
        scale: attributes.float("scale")?,
        cap: attributes.float_or("softcap", 0.0)?,
        reach: [before, if attributes.flag("is_causal", false)? { Some(0) } else { after }],
    };
    let shown = attributes.size("qk_matmul_output_mode")?.unwrap_or(0);
    ensure!(shown < 4, Invalid, "qk_matmul_output_mode must be from 0 to 3, but is {shown}");
    Ok(Box::new(move |b, inputs| {
        let queries = split_heads(b, inputs.get(0)?, heads[0])?;
        let mut with_past = |slot: usize| {
            let new = split_heads(b, inputs.get(slot)?, heads[1])?;
            let past = inputs.optional(slot + 3).map(|past| four_axes(past).map(|_| past.clone())).transpose()?;
            b.concat(&Vec::from_iter(past.into_iter().chain([new])), 2)
        };
        let (keys, values) = (with_past(1)?, with_past(2)?);
        let (biases, offset) = masks(b, inputs, queries.shape()[2], keys.shape()[2])?;
        let (result, scores) = scoring.attend(b, [&queries, &keys, &values], biases, &offset)?;
        let result = if inputs.get(0)?.rank() == 3 { join_heads(b, &result)? } else { result };
        Ok(vec![result, keys, values, scores[shown].clone()])
    }))
}

/// What the mask and the counts of valid keys add to the scores, and the key at the first query's own place.
fn masks(b: &mut Builder, inputs: &Inputs, queries: usize, keys: usize) -> Result<(Vec<Value>, Value)> {
    let (mut biases, mut offset) =
        (Vec::new(), Value::integer(inputs.optional(4).map_or(0, |past| past.shape()[2]) as f64));
    if let Some(mask) = inputs.optional(3) {
        let bias = if mask.element() == ElementType::Bool { hiding(b, mask.into())? } else { mask.as_float() };
        biases.push(match bias.shape().last() {
            Some(&given) if given < keys => {
                b.select(&bias, bias.rank() - 1, keys, f32::NEG_INFINITY, |at| (at < given).then_some(at))?
            }
            _ => bias,
        });
    }
    if let Some(valid) = inputs.optional(6) {
        let (valid, numbers) = (b.reshape(valid, &[valid.count(), 1, 1, 1])?, b.numbers_along(keys, 3, 4)?);
        biases.push(hiding(b, numbers.less(&valid))?);
        offset = b.eval(&valid - queries)?;
    }
    Ok((biases, offset))
}

/// onnxruntime's two. With `projects`, the first three inputs are tokens, weights and a bias; else they are queries,
/// keys and values, and the bias follows.
fn fused_attention(attributes: &mut Attributes, projects: bool) -> Result<Lower> {
    attributes.ignore(&["mask_filter_value"]); // It concerns the padding mask, which is refused.
    let (heads, widths) = (attributes.size("num_heads")?, attributes.sizes("qkv_hidden_sizes")?);
    let scoring = Scoring {
        scale: attributes.float("scale")?.filter(|&scale| scale != 0.0),
        cap: 0.0,
        reach: [None, attributes.flag("unidirectional", false)?.then_some(0)],
    };
    lower(move |b, inputs| {
        if let Some(slot) =
            (4 - usize::from(projects)..inputs.0.len()).find(|&slot| slot != 5 && inputs.optional(slot).is_some())
        {
            bail!(
                Unsupported,
                "input {} is not supported. Use the model as it was before onnxruntime optimised it",
                slot + 1
            );
        }
        let parts: Vec<Value> = if projects {
            let product = b.matmul(inputs.get(0)?, inputs.get(1)?)?;
            let all = plus(b, &product, inputs.optional(2))?;
            let width = all.shape().last().map_or(0, |width| width / 3);
            thirds(b, &all, if widths.is_empty() { vec![width; 3] } else { widths.clone() })?
        } else {
            let parts = [inputs.get(0)?, inputs.get(1)?, inputs.get(2)?];
            let widths = parts.map(|part| part.shape().last().copied().unwrap_or(0));
            let biases = inputs.optional(3).map(|bias| thirds(b, bias, widths.into())).transpose()?.unwrap_or_default();
            (0..3).map(|part| plus(b, parts[part], biases.get(part))).collect::<Result<_>>()?
        };
        let parts = parts.iter().map(|part| split_heads(b, part, heads)).collect::<Result<Vec<_>>>()?;
        let biases = inputs.optional(5).into_iter().cloned().collect();
        // A lone query is the newest token, and sees every key.
        let offset = if parts[0].shape()[2] == 1 { parts[1].shape()[2] } else { 0 };
        let (result, _) =
            scoring.attend(b, [&parts[0], &parts[1], &parts[2]], biases, &Value::integer(offset as f64))?;
        join_heads(b, &result)
    })
}

/// Splits the last axis into the parts for queries, keys and values.
fn thirds(b: &mut Builder, x: &Value, widths: Vec<usize>) -> Result<Vec<Value>> {
    ensure!(widths.len() == 3 && x.rank() > 0, Invalid, "{widths:?} does not split {:?}", x.shape());
    b.split(x, x.rank() - 1, &widths)
}
