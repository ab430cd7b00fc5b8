//! Splits a convolution into passes, and lays its weights out in the order in which each pass reads them.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};
use std::ops::Range;

use serde::Serialize;

use super::variant::{Method, Variant, Weights};
use crate::data::caps::Caps;
use crate::data::op::{Blob, Conv, Window, chunks};
use crate::plan::glsl;

/// The most multiply-adds of one invocation. It bounds a draw's work, and keeps loops far below the 65,535 turns
/// after which llvmpipe silently ends them.
const MAX_INVOCATION_WORK: usize = 1 << 16;

/// The products for a cell and a channel in F(4x4, 3x3).
pub const POINTS: usize = 36;

/// The points in the order in which they are stored, as indices into the 6x6. The first and the last row need three
/// rows of the input, and each column of the others three or four columns, so neighbours here share most fetches.
pub fn point_order() -> impl Iterator<Item = usize> {
    (0..6).chain((0..6).flat_map(|x| (1..5).map(move |y| 6 * y + x))).chain(30..POINTS)
}

/// Weights that become text only when a shader is rendered.
#[derive(Hash, Default)]
pub struct Literals(Option<(Blob, Range<usize>)>);

impl Literals {
    /// None, unless the variant keeps its weights in the text.
    pub fn of(variant: &Variant, values: &Blob, vectors: &Range<usize>) -> Self {
        Self((variant.weights == Weights::Literal).then(|| (values.clone(), vectors.clone())))
    }
}

impl Serialize for Literals {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let vectors = self.0.iter().flat_map(|(values, range)| &values.as_chunks::<4>().0[range.clone()]);
        serializer.collect_seq(vectors.map(|vector| format!("vec4({})", vector.map(glsl::literal).join(", "))))
    }
}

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

/// The layer with `spread` applied along the rows of each 3x3 kernel, and then down its columns.
fn transformed<const N: usize>(conv: &Conv, spread: impl Fn([f64; 3]) -> [f64; N]) -> Conv {
    let transform = |kernel: &[f32; 9]| {
        let rows = [0, 3, 6].map(|start| spread([0, 1, 2].map(|x| kernel[start + x].into())));
        let columns: [_; N] = std::array::from_fn(|x| spread(rows.map(|row| row[x])));
        (0..N * N).map(move |tap| columns[tap % N][tap / N] as f32)
    };
    let weights: Vec<_> = conv.weights.as_chunks().0.iter().flat_map(transform).collect();
    Conv { weights: Blob::new(weights), kernel: [N, N], ..conv.clone() }
}

/// Three taps as the weights of F(2, 3), for `winograd.glsl`.
fn four_points([a, b, c]: [f64; 3]) -> [f64; 4] {
    [a, (a + b + c) / 2.0, (a - b + c) / 2.0, c]
}

/// Three taps as the weights of F(4, 3): their polynomial at each point of `staged.glsl`, over the product of that
/// point's distances from the others.
fn six_points([a, b, c]: [f64; 3]) -> [f64; 6] {
    let at = |point: f64, distances: f64| (a + point * (b + point * c)) / distances;
    [a, at(FRAC_1_SQRT_2, -1.5), at(-FRAC_1_SQRT_2, -1.5), at(SQRT_2, 6.0), at(-SQRT_2, 6.0), c]
}

impl PackedWeights {
    pub fn new(conv: &Conv, variant: &Variant, caps: &Caps) -> Self {
        match variant.method {
            Method::Staged => Self::by_point(&transformed(conv, six_points), variant),
            Method::Winograd => Self::by_patch(&transformed(conv, four_points), variant, caps),
            _ => Self::by_patch(conv, variant, caps),
        }
    }

    /// One slice for each point, with no bias. The last block of groups is filled up with zeros.
    fn by_point(conv: &Conv, variant: &Variant) -> Self {
        let mut values = Vec::with_capacity(conv.weights.len());
        let taps = conv.patches(1);
        let mut slice = |groups: &Range<usize>, patch: Window| {
            let (start, input_groups) = (values.len() / 4, 0..conv.inputs.div_ceil(4));
            input_groups.clone().for_each(|input_group| push_turn(&mut values, conv, groups, input_group, &patch));
            Slice { patch, input_groups, vectors: start..values.len() / 4 }
        };
        let blocks = chunks(0..conv.outputs.div_ceil(4).next_multiple_of(variant.groups), variant.groups)
            .map(|groups| (groups.clone(), point_order().map(|point| slice(&groups, taps[point].clone())).collect()))
            .collect();
        Self { values: Blob::new(values), blocks, capacity: 0 }
    }

    fn by_patch(conv: &Conv, variant: &Variant, caps: &Caps) -> Self {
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
