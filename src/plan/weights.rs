//! Splits a convolution into passes, and lays its weights out in the order in which each pass reads them.

use std::ops::Range;

use super::variant::{Method, Variant, Weights};
use crate::caps::Caps;
use crate::op::{Blob, Conv, Window, chunks};

/// The most multiply-adds of one invocation. It bounds a draw's work, and keeps loops far below the 65,535 turns
/// after which llvmpipe silently ends them.
const MAX_INVOCATION_WORK: usize = 1 << 16;

/// One pass's share of the sum for some output groups.
#[derive(Debug)]
pub struct Slice {
    pub patch: Window,
    pub input_groups: Range<usize>,
    /// Its `vec4`s in the blob: a bias for each output group, then by input group, tap, output group and lane.
    pub vectors: Range<usize>,
}

#[derive(Debug)]
pub struct PackedWeights {
    pub values: Blob,
    /// The output groups that an invocation computes together, and the passes that sum them.
    pub blocks: Vec<(Range<usize>, Vec<Slice>)>,
    /// The `vec4`s that a shader's uniform block declares.
    pub capacity: usize,
}

/// A layer with one output channel sums four input channels side by side, and adds those four sums at the end.
pub fn sums_lanes(conv: &Conv) -> bool {
    conv.outputs == 1 && conv.inputs > 1
}

/// What each weight vector of a tap multiplies: one lane of the input texel, or all of it lane by lane.
pub fn lanes(conv: &Conv) -> &'static [&'static str] {
    if conv.is_depthwise() || sums_lanes(conv) { &["xyzw"] } else { &["x", "y", "z", "w"][..conv.inputs.min(4)] }
}

/// The layer with each 3x3 kernel turned into the 4x4 weights that `winograd.glsl` multiplies by.
fn winograd_weights(conv: &Conv) -> Conv {
    let spread = |[a, b, c]: [f64; 3]| [a, (a + b + c) / 2.0, (a - b + c) / 2.0, c];
    let transform = |kernel: &[f32; 9]| {
        let rows = [0, 3, 6].map(|start| spread([0, 1, 2].map(|x| kernel[start + x].into())));
        let columns = [0, 1, 2, 3].map(|x| spread(rows.map(|row| row[x])));
        (0..16).map(move |tap| columns[tap % 4][tap / 4] as f32)
    };
    let weights: Vec<_> = conv.weights.as_chunks().0.iter().flat_map(transform).collect();
    Conv { weights: Blob::new(weights), kernel: [4, 4], ..conv.clone() }
}

impl PackedWeights {
    pub fn new(conv: &Conv, variant: &Variant, caps: &Caps) -> Self {
        let conv = &if variant.method == Method::Winograd { winograd_weights(conv) } else { conv.clone() };
        let in_block = variant.weights == Weights::Block;
        let capacity = if in_block { caps.block_bytes.min(1 << 16) / 16 } else { usize::MAX };
        let alignment = if in_block { caps.block_alignment.next_multiple_of(16) / 4 } else { 4 };
        let tap_vectors = variant.groups * lanes(conv).len();
        let patches = conv.patches(variant.taps.min((capacity - variant.groups) / tap_vectors));
        let turn_vectors = tap_vectors * patches[0][0].len() * patches[0][1].len();
        let turn_work = 16 * variant.groups * variant.block[0] * variant.block[1] * turn_vectors / tap_vectors;
        let most = ((capacity - variant.groups) / turn_vectors).min(MAX_INVOCATION_WORK / turn_work).max(1);
        let span = if variant.unrolled > 0 { variant.unrolled.min(most) } else { most };

        let mut values = Vec::with_capacity(conv.weights.len());
        let mut blocks = Vec::new();
        for groups in chunks(0..conv.outputs.div_ceil(4), variant.groups) {
            let last_output = conv.outputs.min(4 * groups.end) - 1;
            let read = conv.inputs_of(4 * groups.start).start / 4..conv.inputs_of(last_output).end.div_ceil(4);
            let mut slices = Vec::new();
            for patch in &patches {
                for input_groups in chunks(read.clone(), read.len().div_ceil(read.len().div_ceil(span))) {
                    values.resize(values.len().next_multiple_of(alignment), 0.0);
                    let start = values.len() / 4;
                    let bias = |output| conv.bias.get(output).copied().filter(|_| slices.is_empty()).unwrap_or(0.0);
                    values.extend((4 * groups.start..4 * groups.end).map(bias));
                    input_groups
                        .clone()
                        .for_each(|input_group| push_turn(&mut values, conv, &groups, input_group, patch));
                    slices.push(Slice { patch: patch.clone(), input_groups, vectors: start..values.len() / 4 });
                }
            }
            blocks.push((groups, slices));
        }
        if in_block {
            // The range that is bound must be as long as the block is declared, even for the last pass.
            values.resize(values.len() + 4 * capacity, 0.0);
        }
        Self { values: Blob::new(values), blocks, capacity }
    }
}

/// Appends the weights between one input group and some output groups. Channels that do not meet get zeros.
fn push_turn(values: &mut Vec<f32>, conv: &Conv, groups: &Range<usize>, input_group: usize, [rows, columns]: &Window) {
    let (lanes, taps, start) = (lanes(conv).len(), rows.len() * columns.len(), values.len());
    values.resize(start + 4 * taps * groups.len() * lanes, 0.0);
    for (index, output) in (4 * groups.start..4 * groups.end).enumerate() {
        for lane in 0..lanes {
            let (output, input) = match conv.is_depthwise() {
                true => (output, output),
                false if sums_lanes(conv) => (0, 4 * input_group + index),
                false => (output, 4 * input_group + lane),
            };
            let Some(kernel) = conv.kernel_between(output, input) else { continue };
            let weights = rows.clone().flat_map(|row| &kernel[row * conv.kernel[1]..][columns.clone()]);
            for (tap, &weight) in weights.enumerate() {
                values[start + 4 * ((tap * groups.len() + index / 4) * lanes + lane) + index % 4] = weight;
            }
        }
    }
}
