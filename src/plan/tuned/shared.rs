//! The compute engine's own variant: a work group stages its input and its weights in shared memory, and one dispatch
//! covers all output groups.

use std::ops::Range;

use serde::Serialize;

use crate::data::op::{Conv, Dims, chunks};
use crate::plan::layout::{Layout, Part};
use crate::plan::variant::{Blocking, SMALL_MAP, Unroll, Variant, Weights, cell, lanes};

/// The 16 KB of shared memory that ES 3.1 promises.
const SHARED_TEXELS: usize = 1024;
/// The 16 MB of a storage buffer that OpenGL 4.3 promises, less room for biases and spare lanes.
const MAX_WEIGHTS: usize = 3 << 20;
/// An invocation has the whole sum, so this bounds a dispatch's work.
const MAX_TERMS: usize = 1 << 13;
/// The kernel is written out whole.
const MAX_TAPS: usize = 25;
/// Each has 64 invocations. A deep one suits a small map, or a stride that makes the tile large.
const LOCAL_SIZES: [[usize; 3]; 3] = [[8, 8, 1], [8, 4, 2], [4, 4, 4]];

/// What a work group keeps in shared memory for one iteration.
#[derive(Serialize, Hash, Clone, Copy)]
pub struct Staging {
    /// The height and width of the input under its cells.
    tile: [usize; 2],
    /// How many pixels and weights each invocation fetches, if it has a full share.
    pixel_fetches: usize,
    weight_fetches: usize,
    input_groups: usize,
    texels: usize,
}

impl Staging {
    pub fn new(conv: &Conv, blocking: Blocking, [width, height, depth]: [usize; 3], input_groups: usize) -> Self {
        let last =
            |axis: usize| conv.source(axis, [height, width][axis] * blocking.cell[axis] - 1, conv.kernel[axis] - 1);
        let tile = [0, 1].map(|axis| (last(axis) - conv.origin[axis]) as usize + 1);
        let weights = input_groups * conv.taps() * blocking.groups * lanes(conv).len();
        let pixel_fetches = (tile[0] * tile[1]).div_ceil(width * height * depth);
        let weight_fetches = weights.div_ceil(width * height);
        let texels = input_groups * tile[0] * tile[1] + depth * weights;
        Self { tile, pixel_fetches, weight_fetches, input_groups, texels }
    }

    /// An invocation's fetches of texels and of weights.
    pub fn fetches(&self) -> [usize; 2] {
        [self.input_groups * self.pixel_fetches, self.weight_fetches]
    }
}

/// With at most so many sums an invocation, unless the layer does not suit it.
pub fn shared_variant(conv: &Conv, dims: Dims, sums: usize) -> Option<Variant> {
    // Each picture of a batch is a dispatch.
    let least_pixels = if dims[0] == 1 { SMALL_MAP } else { 32 * SMALL_MAP };
    let is_bounded = conv.taps() <= MAX_TAPS
        && conv.inputs * conv.taps() <= MAX_TERMS
        && conv.inputs.next_multiple_of(4) * conv.outputs.next_multiple_of(4) * conv.taps() <= MAX_WEIGHTS;
    if conv.groups > 1 || dims[2] * dims[3] < least_pixels || !is_bounded || sums == 0 {
        return None;
    }
    let (inputs, outputs) = (conv.inputs.div_ceil(4), conv.outputs.div_ceil(4));
    // With a stride, pixels share few of the inputs that take registers.
    let sums = if conv.stride == [1, 1] || sums > 8 { sums } else { sums.min(4) };
    let cell = cell(conv, (sums / 2).clamp(1, 4));
    // A dispatch's ranges of groups are all alike, and none may straddle two stacks.
    let divides = |&groups: &usize| outputs.is_multiple_of(groups) && (groups.is_power_of_two() || outputs <= 16);
    let blockings = (1..=sums / cell[0] / cell[1]).filter(divides).flat_map(|groups| {
        let few = |&count: &usize| inputs.is_multiple_of(count) && (count == 1 || count * conv.taps() <= 18);
        [1, 2, 4].into_iter().filter(few).map(move |input_groups| {
            let unroll = Unroll { input_groups, ..Unroll::ONE_GROUP };
            Blocking { cell, groups, taps: MAX_TAPS, weights: Weights::Buffer, unroll }
        })
    });
    let staging =
        |(blocking, local_size): (Blocking, _)| Staging::new(conv, blocking, local_size, blocking.unroll.input_groups);
    // In products of a texel and a 4x4 matrix. Invocations past the edge take as long as any.
    let time = |&(blocking, local_size): &(Blocking, [usize; 3])| {
        let needed = [dims[3].div_ceil(cell[1]), dims[2].div_ceil(cell[0]), outputs / blocking.groups];
        let invocations: usize = (0..3).map(|axis| needed[axis].next_multiple_of(local_size[axis])).product();
        let staging = 4 + 2 * staging((blocking, local_size)).fetches().iter().sum::<usize>();
        let products = conv.taps() * blocking.groups * cell[0] * cell[1];
        invocations * (inputs * products + inputs / blocking.unroll.input_groups * staging)
    };
    let all = blockings.flat_map(|blocking| LOCAL_SIZES.map(|local_size| (blocking, local_size)));
    let best = all.filter(|&shape| staging(shape).texels <= SHARED_TEXELS).min_by_key(time);
    best.map(|(blocking, local_size)| Variant::Shared(blocking, local_size))
}

/// A part for each picture and each so many groups.
pub fn dispatched_parts(layout: &Layout, most_groups: usize) -> Vec<Part> {
    let pictures = |groups: Range<usize>| {
        layout.parts_of(groups).flat_map(|all| {
            chunks(0..layout.rows, layout.cells[0]).map(move |rows| {
                let mut picture = Part { first_row: rows.start, ..all.clone() };
                (picture.area.y, picture.area.height) = (all.area.y + rows.start, rows.len());
                picture
            })
        })
    };
    chunks(0..layout.groups(), most_groups.min(layout.groups_in_a_stack())).flat_map(pictures).collect()
}
