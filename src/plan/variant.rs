//! The ways in which a tuned engine can run a convolution, as data. Each value has a shader that implements it.

use serde::{Deserialize, Serialize};

use crate::data::caps::Caps;
use crate::data::op::{Conv, Dims};
use crate::data::options::Engine;
use crate::graph::Node;

/// The products for a cell and a channel in F(4x4, 3x3).
pub const POINTS: usize = 36;
/// The width, height and depth of a compute shader's work group, unless it shares memory.
pub const WORK_GROUP: [usize; 3] = [8, 8, 1];
/// Feature maps with fewer pixels have too few cells to fill a draw, so groups are stacked in one.
pub const SMALL_MAP: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Variant {
    /// The textbook compute shader.
    Naive,
    Direct(Blocking, Order),
    /// For one input channel: a pass first puts four neighbouring pixels in each texel.
    Wide(Blocking, Order),
    /// For compute shaders: a work group of this size fetches its input and its weights once, into shared memory.
    Shared(Blocking, [usize; 3]),
    /// F(2x2, 3x3); or F(2, 3) along each row of the kernel, if the cell is one row.
    Winograd(Blocking),
    /// F(4x4, 3x3), in three stages.
    Staged(Staged),
}

/// What one invocation sums in one pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blocking {
    /// The height and width of its pixels.
    pub cell: [usize; 2],
    /// How many output groups it has for each pixel.
    pub groups: usize,
    /// The most taps of the kernel.
    pub taps: usize,
    pub weights: Weights,
    pub unroll: Unroll,
}

/// The most that one iteration of a shader sums: a part of the kernel, or all of it for some input groups.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unroll {
    pub taps: usize,
    pub input_groups: usize,
    /// Whether the iterations are those of a loop. If not, each is written out, with constant indices for its weights.
    pub loops: bool,
    /// Whether each weight is used up before the next is fetched, which leaves registers for more sums.
    pub weight_by_weight: bool,
}

impl Unroll {
    pub const ONE_GROUP: Self = Self { taps: usize::MAX, input_groups: 1, loops: true, weight_by_weight: false };
    pub const ALL: Self = Self { input_groups: usize::MAX, loops: false, ..Self::ONE_GROUP };

    /// The input groups, rows and columns of one iteration, which divide those of the pass.
    pub fn within(self, input_groups: usize, [rows, columns]: [usize; 2]) -> (usize, [usize; 2]) {
        let divisor = |count: usize, most: usize| (1..=most.min(count)).rev().find(|&it| count.is_multiple_of(it));
        let part = [divisor(rows, self.taps / columns), divisor(columns, self.taps)].map(|it| it.unwrap_or(1));
        (divisor(input_groups, self.input_groups).filter(|_| part == [rows, columns]).unwrap_or(1), part)
    }
}

/// What one invocation of the second stage sums.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Staged {
    pub cells: usize,
    pub groups: usize,
    /// Its weights are in its text, and not in a texture.
    pub literals: bool,
    /// Two neighbours share their weights.
    pub split_k: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Order {
    /// Each input texel is used up soon after it is fetched.
    ByTap,
    /// A CPU has sixteen registers, too few for all the sums. So everything is fetched first, and then a few channels
    /// at a time go through all taps, with their sums in registers throughout.
    ByChannel,
}

/// Where a shader finds its weights.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Weights {
    /// In its text, for so many input groups a pass. Fastest on some drivers, but every pass is a program to compile.
    Literal { iterations: usize },
    /// In a uniform block, for so many input groups a pass. They cost no fetch, but a draw has only a few output groups.
    Block { iterations: usize },
    /// In a texture, which lets one draw cover every group.
    Texture,
    /// In a storage buffer.
    Buffer,
}

impl Weights {
    pub fn name(self) -> &'static str {
        match self {
            Self::Literal { .. } => "literal",
            Self::Block { .. } => "block",
            Self::Texture => "texture",
            Self::Buffer => "buffer",
        }
    }

    pub fn is_literal(self) -> bool {
        matches!(self, Self::Literal { .. })
    }
}

impl Variant {
    /// F(2x2, 3x3).
    pub fn winograd(groups: usize, weights: Weights) -> Self {
        Self::Winograd(Blocking { cell: [2, 2], groups, taps: 16, weights, unroll: Unroll::ALL })
    }

    pub fn method(&self) -> &'static str {
        match self {
            Self::Naive => "naive",
            Self::Direct(..) => "direct",
            Self::Wide(..) => "wide",
            Self::Shared(..) => "shared",
            Self::Winograd(_) => "Winograd",
            Self::Staged(_) => "staged",
        }
    }

    pub fn blocking(&self) -> Blocking {
        match *self {
            Self::Naive => {
                Blocking { cell: [1, 1], groups: 1, taps: 1024, weights: Weights::Texture, unroll: Unroll::ONE_GROUP }
            }
            Self::Direct(blocking, _)
            | Self::Wide(blocking, _)
            | Self::Shared(blocking, _)
            | Self::Winograd(blocking) => blocking,
            Self::Staged(Staged { groups, literals, .. }) => {
                let weights = if literals { Weights::Literal { iterations: usize::MAX } } else { Weights::Texture };
                Blocking { cell: [4, 4], groups, taps: 1, weights, unroll: Unroll::ALL }
            }
        }
    }

    /// Whether it is one of Winograd's.
    pub fn transforms(&self) -> bool {
        matches!(self, Self::Winograd(_) | Self::Staged(_))
    }

    /// Transforms round, so sums of integers would no longer be exact. They also round every result as if it had all
    /// its cell's terms, which is wrong for one that has few or none.
    pub fn suits(&self, node: &Node, conv: &Conv) -> bool {
        let last = |axis: usize| conv.source(axis, node.dims[2 + axis] - 1, 0);
        let sees_input =
            |axis: usize| conv.source(axis, 0, 2) >= 0 && last(axis) < node.inputs[0].dims[2 + axis] as isize;
        !self.transforms() || (node.bears_rounding() && (conv.repeats_edge || (0..2).all(sees_input)) && is_dense(conv))
    }

    pub fn order(&self) -> Order {
        if let Self::Direct(_, order) | Self::Wide(_, order) = *self { order } else { Order::ByTap }
    }

    /// How many numbers of a layer go into the text of shaders.
    pub fn literals(&self, conv: &Conv) -> usize {
        let taps = match self {
            Self::Winograd(_) => 16,
            Self::Staged(_) => POINTS,
            Self::Naive | Self::Direct(..) | Self::Wide(..) | Self::Shared(..) => conv.taps(),
        };
        if self.blocking().weights.is_literal() { conv.weights.len() / conv.taps() * taps } else { 0 }
    }
}

/// Whether the weights of each output are zero, or spread out as over at least a kernel's taps.
fn is_dense(conv: &Conv) -> bool {
    conv.weights.chunks(conv.weights.len() / conv.outputs).all(|weights| {
        let [sizes, squares] = weights
            .iter()
            .fold([0.0; 2], |[a, b], &weight| [a + f64::from(weight).abs(), b + f64::from(weight).powi(2)]);
        sizes * sizes >= 9.0 * squares
    })
}

/// How many texels one invocation can sum and store.
pub fn registers(engine: Engine, caps: &Caps) -> usize {
    if engine.is_compute() { 16 } else { 1 << caps.draw_buffers.min(16).ilog2() }
}

/// A layer with one output channel sums four input channels side by side, and adds those four sums at the end.
pub fn sums_lanes(conv: &Conv) -> bool {
    conv.outputs == 1 && conv.inputs > 1
}

/// What each weight vector of a tap multiplies: one lane of the input texel, or all of it lane by lane.
pub fn lanes(conv: &Conv) -> &'static [&'static str] {
    if conv.is_depthwise() || sums_lanes(conv) { &["xyzw"] } else { &["x", "y", "z", "w"][..conv.inputs.min(4)] }
}

/// Groups of a grouped layer read different inputs, so an invocation gains nothing from having several.
pub fn most_groups(conv: &Conv) -> usize {
    if conv.groups > 1 { 1 } else { conv.outputs.div_ceil(4).next_power_of_two() }
}

/// For a layer in groups that fall into whole texels: the input groups and the output groups of each.
pub fn texels_per_group(conv: &Conv) -> Option<[usize; 2]> {
    let channels = [conv.inputs_per_group(), conv.outputs / conv.groups];
    let is_whole = conv.groups > 1 && channels.iter().all(|count| count.is_multiple_of(4));
    (is_whole || conv.is_depthwise()).then(|| channels.map(|count| count.div_ceil(4)))
}

/// GLSL cannot spell an infinity, and Winograd's transforms would spread one.
pub fn is_finite(conv: &Conv) -> bool {
    conv.weights.iter().chain(&*conv.bias).all(|weight| weight.abs() < 1e37)
}

pub fn suits_winograd(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> bool {
    let plain = (conv.kernel, conv.stride, conv.dilation, conv.groups) == ([3, 3], [1, 1], [1, 1], 1);
    let (exact, large) = (caps.float_targets && is_finite(conv), dims[2] * dims[3] >= SMALL_MAP);
    plain && exact && large && conv.inputs >= 8 && !sums_lanes(conv) && registers(engine, caps) >= 4
}

/// With fewer channels, spreading and gathering cost more than they save. With more, a band would not fit the smallest
/// textures.
pub fn suits_stages(conv: &Conv) -> bool {
    (32..=512).contains(&conv.inputs) && (32..=1024).contains(&conv.outputs)
}

/// A cell of `pixels` pixels, shaped so that they share as many inputs as they can.
pub fn cell(conv: &Conv, pixels: usize) -> [usize; 2] {
    match conv.kernel {
        [1, (2..)] => [1, pixels],
        [(2..), 1] => [pixels, 1],
        _ if pixels >= 4 => [2, pixels / 2],
        _ => [1, pixels],
    }
}

/// Whether a layer gains by [`Variant::Wide`].
pub fn suits_widening(conv: &Conv, dims: Dims) -> bool {
    dims[2] * dims[3] >= SMALL_MAP && conv.inputs == 1 && conv.outputs > 4 && conv.kernel[1] >= 5
}

impl std::fmt::Display for Variant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Blocking { cell: [height, width], groups, weights, unroll, .. } = self.blocking();
        let order = if self.order() == Order::ByChannel { ", by channel" } else { "" };
        write!(
            f,
            "{}, {width}x{height} pixels of {groups} group(s), {} weights{order}",
            self.method(),
            weights.name()
        )?;
        match (self, weights, unroll) {
            (Self::Shared(_, [x, y, z]), ..) => write!(f, ", work groups of {x}x{y}x{z}"),
            (_, Weights::Block { iterations }, Unroll { loops: false, .. }) => {
                write!(f, ", {iterations} input group(s) a pass")
            }
            (_, _, Unroll { taps, .. }) if taps < usize::MAX => write!(f, ", {taps} tap(s) an iteration"),
            _ => Ok(()),
        }
    }
}
