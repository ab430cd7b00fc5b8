//! Splits a convolution into passes, and lays its weights out in the order in which each pass reads them.

use std::collections::HashMap;
use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};
use std::ops::Range;

use crate::data::caps::Caps;
use crate::data::hash_of;
use crate::data::op::{Blob, Conv, Window, chunks};
use crate::plan::variant::{Blocking, POINTS, Variant, Weights, lanes, sums_lanes, texels_per_group};

/// The most multiply-adds of one invocation. It bounds a draw's work, and keeps loops far below the 65,535 iterations
/// after which llvmpipe silently ends them.
const MAX_INVOCATION_WORK: usize = 1 << 16;

/// What `weights.glsl` leaves unused at the start of a uniform block.
pub const UNUSED_VECTORS: usize = 64;

/// The points in the order in which they are stored, as indices into the 6x6. The first and the last row need three
/// rows of the input, and each column of the others three or four columns, so neighbours here share most fetches.
pub fn point_order() -> impl Iterator<Item = usize> {
    (0..6).chain((0..6).flat_map(|x| (1..5).map(move |y| 6 * y + x))).chain(30..POINTS)
}

/// The order of one pass's weight vectors: any biases, then by iteration, tap, output group and lane. The packer writes
/// by it and the shaders read by it.
#[derive(Debug, Clone, Copy, Hash)]
pub struct WeightOrder {
    /// One for each output group, or none.
    pub biases: usize,
    pub taps: usize,
    pub groups: usize,
    pub lanes: usize,
}

impl WeightOrder {
    pub fn iteration_weights(&self) -> usize {
        self.taps * self.groups * self.lanes
    }

    pub fn index(&self, iteration: usize, tap: usize, group: usize, lane: usize) -> usize {
        self.biases + iteration * self.iteration_weights() + (tap * self.groups + group) * self.lanes + lane
    }
}

/// Identifies a layer's weights, whatever its size and whatever tile it is cut to.
pub fn weights_key(conv: &Conv) -> u64 {
    hash_of(&Conv { origin: [0, 0], ..conv.clone() })
}

/// Packs each layer's weights once.
#[derive(Default)]
pub struct WeightStore(HashMap<(u64, Variant), PackedWeights>);

impl WeightStore {
    pub fn packed(&mut self, conv: &Conv, variant: Variant, caps: &Caps) -> &PackedWeights {
        self.0.entry((weights_key(conv), variant)).or_insert_with(|| PackedWeights::new(conv, variant, caps))
    }

    pub fn retain(&mut self, mut keep: impl FnMut(u64, Variant) -> bool) {
        self.0.retain(|&(key, variant), _| keep(key, variant));
    }
}

/// One pass's share of the sum for some output groups.
#[derive(Debug)]
pub struct Slice {
    pub patch: Window,
    pub input_groups: Range<usize>,
    /// Its `vec4`s in the blob, and their order.
    pub vectors: Range<usize>,
    pub weight_order: WeightOrder,
}

#[derive(Debug)]
pub struct PackedWeights {
    pub values: Blob,
    /// The output groups that an invocation computes together, and the passes that sum them.
    pub group_ranges: Vec<(Range<usize>, Vec<Slice>)>,
    pub suits_halves: bool,
}

/// Whether some of the packed weights are zeros that stand for no term, as between groups that share a texel.
pub fn is_zero_filled(conv: &Conv) -> bool {
    conv.zero_filled || (conv.groups > 1 && texels_per_group(conv).is_none())
}

/// Whether 16 bits keep the leading digits of each output's larger weights.
fn suits_halves(conv: &Conv) -> bool {
    let largest = |weights: &[f32]| weights.iter().map(|weight| weight.abs()).max_by(f32::total_cmp).unwrap_or(0.0);
    let fits = |largest: f32| largest == 0.0 || (1.0 / 1024.0..65504.0).contains(&largest);
    largest(&conv.bias) < 65504.0 && conv.weights.chunks(conv.weights.len() / conv.outputs).map(largest).all(fits)
}

/// How many vectors a uniform block can hold after its unused ones.
pub fn block_capacity(caps: &Caps) -> usize {
    caps.block_bytes.min(1 << 16) / 16 - UNUSED_VECTORS
}

/// A 3x3 kernel with `spread` applied along its rows, and then down its columns.
fn transformed<const N: usize>(kernel: &[f32; 9], spread: impl Fn([f64; 3]) -> [f64; N]) -> [[f32; N]; N] {
    let rows = [0, 3, 6].map(|start| spread([0, 1, 2].map(|x| kernel[start + x].into())));
    let columns: [_; N] = std::array::from_fn(|x| spread(rows.map(|row| row[x])));
    std::array::from_fn(|y| columns.map(|column| column[y] as f32))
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
    fn new(conv: &Conv, variant: Variant, caps: &Caps) -> Self {
        let blocking = variant.blocking();
        match variant {
            Variant::Staged(_) => Self::by_point(conv, blocking.groups),
            Variant::Winograd(Blocking { cell: [1, _], .. }) => {
                let rows = conv.weights.as_chunks().0.iter().flat_map(|row| four_points(row.map(f64::from)));
                let weights = Blob::new(rows.map(|weight| weight as f32).collect::<Vec<_>>());
                Self::by_patch(&Conv { weights, kernel: [3, 4], ..conv.clone() }, blocking, caps)
            }
            Variant::Winograd(_) => {
                let kernels: Vec<_> =
                    conv.weights.as_chunks().0.iter().map(|it| transformed(it, four_points)).collect();
                let weights = Blob::new(kernels.into_flattened().into_flattened());
                Self::by_patch(&Conv { weights, kernel: [4, 4], ..conv.clone() }, blocking, caps)
            }
            Variant::Naive | Variant::Direct(..) | Variant::Wide(..) | Variant::Shared(..) => {
                Self::by_patch(conv, blocking, caps)
            }
        }
    }

    /// One slice for each point, with no bias. The last range is filled up with zeros.
    fn by_point(conv: &Conv, groups: usize) -> Self {
        let (weight_order, iterations) =
            (WeightOrder { biases: 0, taps: 1, groups, lanes: 4 }, conv.inputs.div_ceil(4));
        let (length, count) = (iterations * weight_order.iteration_weights(), conv.outputs.div_ceil(4 * groups));
        let start = |group_range: usize, place: usize| (group_range * POINTS + place) * length;
        let (mut values, order) = (vec![0.0; 4 * start(count, 0)], Vec::from_iter(point_order()));
        for (index, kernel) in conv.weights.as_chunks().0.iter().enumerate() {
            let (output, input, points) = (index / conv.inputs, index % conv.inputs, transformed(kernel, six_points));
            let (group_range, vector) =
                (output / 4 / groups, weight_order.index(input / 4, 0, output / 4 % groups, input % 4));
            for (place, &point) in order.iter().enumerate() {
                values[4 * (start(group_range, place) + vector) + output % 4] = points.as_flattened()[point];
            }
        }
        let slice = |start| Slice {
            patch: [0..1, 0..1],
            input_groups: 0..iterations,
            vectors: start..start + length,
            weight_order,
        };
        let slices = |group_range| (0..POINTS).map(|place| slice(start(group_range, place))).collect();
        let group_ranges = (0..count)
            .map(|group_range| (group_range * groups..(group_range + 1) * groups, slices(group_range)))
            .collect();
        Self { values: Blob::new(values), group_ranges, suits_halves: false }
    }

    fn by_patch(conv: &Conv, Blocking { cell, groups, taps, weights, unroll }: Blocking, caps: &Caps) -> Self {
        let in_block = matches!(weights, Weights::Block { .. });
        let capacity = if in_block { block_capacity(caps) } else { usize::MAX };
        let alignment = if in_block { caps.block_alignment.next_multiple_of(16) / 4 } else { 4 };
        let tap_vectors = groups * lanes(conv).len();
        let patches = conv.patches(taps.min((capacity - groups) / tap_vectors));
        let iteration_vectors = tap_vectors * patches[0][0].len() * patches[0][1].len();
        let iteration_work = 16 * groups * cell[0] * cell[1] * iteration_vectors / tap_vectors;
        let most = ((capacity - groups) / iteration_vectors).min(MAX_INVOCATION_WORK / iteration_work).max(1);
        let span = match weights {
            Weights::Literal { iterations } | Weights::Block { iterations } => iterations.min(most),
            Weights::Texture => most,
            Weights::Buffer => usize::MAX,
        };

        let mut values = vec![0.0; if in_block { 4 * UNUSED_VECTORS } else { 0 }];
        let mut group_ranges = Vec::new();
        for group_range in chunks(0..conv.outputs.div_ceil(4), groups) {
            let last_output = conv.outputs.min(4 * group_range.end) - 1;
            let read = conv.inputs_of(4 * group_range.start).start / 4..conv.inputs_of(last_output).end.div_ceil(4);
            let bias = |output| conv.bias.get(output).copied().unwrap_or(0.0);
            let (mut bias, mut slices): (Vec<_>, _) =
                ((4 * group_range.start..4 * group_range.end).map(bias).collect(), Vec::new());
            for patch in &patches {
                for input_groups in chunks(read.clone(), read.len().div_ceil(read.len().div_ceil(span))) {
                    values.resize(values.len().next_multiple_of(alignment), 0.0);
                    slices.push(push_slice(&mut values, conv, &bias, &group_range, input_groups, patch));
                    bias.fill(0.0);
                }
            }
            group_ranges.push((group_range, slices));
        }
        if in_block && unroll.loops {
            // A loop's shader declares a whole block, so that layers can share it, and as much must be bound.
            values.resize(values.len() + 4 * capacity, 0.0);
        }
        Self { values: Blob::new(values), group_ranges, suits_halves: suits_halves(conv) }
    }
}

/// Appends the weights between some input groups and a range of output groups. Channels that do not meet get zeros.
fn push_slice(
    values: &mut Vec<f32>,
    conv: &Conv,
    bias: &[f32],
    group_range: &Range<usize>,
    input_groups: Range<usize>,
    patch: &Window,
) -> Slice {
    let ([rows, columns], start) = (patch, values.len() / 4);
    let weight_order = WeightOrder {
        biases: bias.len() / 4,
        taps: rows.len() * columns.len(),
        groups: group_range.len(),
        lanes: lanes(conv).len(),
    };
    let vectors = start..start + weight_order.index(input_groups.len(), 0, 0, 0);
    values.extend(bias);
    values.resize(4 * vectors.end, 0.0);
    for (iteration, input_group) in input_groups.clone().enumerate() {
        for (index, output) in (4 * group_range.start..4 * group_range.end).enumerate() {
            for lane in 0..weight_order.lanes {
                let (output, input) = match conv.is_depthwise() {
                    true => (output, output),
                    false if sums_lanes(conv) => (0, 4 * input_group + index),
                    false => (output, 4 * input_group + lane),
                };
                let Some(kernel) = conv.kernel_between(output, input) else { continue };
                let weights = rows.clone().flat_map(|row| &kernel[row * conv.kernel[1]..][columns.clone()]);
                for (tap, &weight) in weights.enumerate() {
                    values[4 * (start + weight_order.index(iteration, tap, index / 4, lane)) + index % 4] = weight;
                }
            }
        }
    }
    Slice { patch: patch.clone(), input_groups, vectors, weight_order }
}
