//! The small layers on which variants are timed.

use crate::data::op::{Blob, Conv, Dims, Formula, Op, strides_of};
use crate::data::policy::Policy;
use crate::graph::{Edge, Graph, Node, Output};
use crate::plan::{SMALL_MAP, Variant, suits_stages};

/// Values from -1 to 1 that are the same in every process.
pub fn noise(count: usize) -> Vec<f32> {
    (0..count).map(|index| xxhash_rust::xxh3::xxh3_64(&index.to_le_bytes()) as i16 as f32 / 32768.0).collect()
}

/// A layer that has the same candidates as `conv`, and the size of its output. Few sizes are told apart, so that a
/// new picture size does not start the tuning again.
pub fn of(conv: &Conv, dims: Dims, policy: &Policy) -> (Conv, Dims) {
    let side = match dims[0] * dims[2] * dims[3] {
        _ if dims[2] * dims[3] < SMALL_MAP => 4,
        ..512 => 16,
        512..2048 => 32,
        _ => policy.sample_side,
    };
    let (inputs, outputs, groups) = match conv.groups {
        // Whether the stages of F(4x4, 3x3) pay depends on the channels.
        1 if conv.kernel == [3, 3] && suits_stages(conv) => {
            let [inputs, outputs] = [conv.inputs, conv.outputs].map(|channels| if channels < 48 { 32 } else { 64 });
            (inputs, outputs, 1)
        }
        // With few taps it takes more inputs for the sum to outweigh the stores, as it does in the real layer.
        1 => (conv.inputs.min((96 / conv.taps()).clamp(12, 64)), conv.outputs.min(32), 1),
        groups => {
            let kept = groups.min(32usize.div_ceil(conv.outputs / groups).max(2));
            (kept * conv.inputs_per_group().min(16), kept * (conv.outputs / groups).min(32), kept)
        }
    };
    // On a small feature map, only many output channels fill a draw, and not every variant draws them together.
    let outputs = if groups == 1 && side <= 32 && conv.outputs > 48 { 128 } else { outputs };
    let (weights, bias) = (noise(outputs * inputs / groups * conv.taps()), noise(outputs));
    let origin = [0, 1].map(|axis| -(((conv.kernel[axis] - 1) * conv.dilation[axis] / 2) as isize));
    // The input of a layer with a long stride is that much larger.
    let [height, width] = conv.stride.map(|stride| side.min((1024 / stride).max(8)));
    (
        Conv {
            weights: Blob::new(weights),
            bias: Blob::new(bias),
            inputs,
            outputs,
            groups,
            origin,
            repeats_edge: false,
            ..conv.clone()
        },
        [1, outputs, height, width],
    )
}

pub fn graph(conv: &Conv, dims: Dims) -> Graph {
    let input = [1, conv.inputs, dims[2] * conv.stride[0].min(8), dims[3] * conv.stride[1].min(8)];
    let node = |op, inputs, dims| Node {
        name: "sample".into(),
        op,
        inputs,
        formula: Formula::default(),
        operands: vec![],
        dims,
        origin: [0, 0],
        untiled: dims,
    };
    let edge = |node, dims| Edge { node, origin: [0, 0], dims };
    Graph {
        nodes: vec![
            node(Op::Input { index: 0, strides: strides_of(input, false) }, vec![], input),
            node(Op::Conv(conv.clone()), vec![edge(0, input)], dims),
        ],
        outputs: vec![Output { shape: dims.into(), edge: Some(edge(1, dims)), whole: dims, channels_last: false }],
    }
}

/// The sample with weights that make many passes of `variant` alike. Passes with equal literals are one program.
pub fn quick_to_compile(conv: &Conv, variant: &Variant) -> Conv {
    if !variant.portion().weights.is_literal() {
        return conv.clone();
    }
    // Each bundle of output channels gets the weights of the first.
    let period = conv.outputs.min(4 * variant.portion().groups);
    let repeat = |values: &[f32]| {
        let first = &values[..values.len() / conv.outputs * period];
        Blob::new(first.iter().copied().cycle().take(values.len()).collect::<Vec<_>>())
    };
    let weights = match variant {
        // The 36 points of a kernel with four equal corners take only five values.
        Variant::Staged(_) => {
            let corners = |kernel: &[f32]| [1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0].map(|tap| tap * kernel[0]);
            repeat(&conv.weights.chunks(9).flat_map(corners).collect::<Vec<_>>())
        }
        _ => repeat(&conv.weights),
    };
    Conv { weights, bias: repeat(&conv.bias), ..conv.clone() }
}
