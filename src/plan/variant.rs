//! The ways in which a tuned engine can run a convolution, as data. Each value has a shader that implements it.

use serde::{Deserialize, Serialize};

use crate::data::caps::Caps;
use crate::data::op::{Conv, Dims};
use crate::data::options::Engine;
use crate::graph::Node;

/// The products for a cell and a channel in F(4x4, 3x3).
pub const POINTS: usize = 36;
/// The invocations of a compute shader's work group, each way.
pub const WORK_GROUP: [usize; 2] = [8, 8];
/// Feature maps with fewer pixels have too few cells to fill a draw, so groups are stacked in one.
pub const SMALL_MAP: usize = 32;
/// The 16 KB of shared memory that ES 3.1 promises.
const SHARED_TEXELS: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Variant {
    /// The textbook compute shader.
    Naive,
    Direct(Blocking, Order),
    /// For one input channel: a pass first puts four neighbouring pixels in each texel.
    Wide(Blocking, Order),
    /// For compute shaders: a work group fetches its input once, into shared memory.
    Shared(Blocking),
    /// For fragment shaders: two neighbours share their weights.
    SplitK(Blocking),
    /// F(2x2, 3x3), in one pass.
    Winograd {
        groups: usize,
        weights: Weights,
    },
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
    /// In a uniform block, for so many input groups a pass. There is no loop: a GPU has a uniform at a constant index
    /// for nothing, and on old ones a varying index makes it a fetch.
    Block { iterations: usize },
    /// In a texture, which lets one draw cover every group.
    Texture,
}

impl Weights {
    pub fn name(self) -> &'static str {
        match self {
            Self::Literal { .. } => "literal",
            Self::Block { .. } => "block",
            Self::Texture => "texture",
        }
    }

    pub fn is_literal(self) -> bool {
        matches!(self, Self::Literal { .. })
    }
}

impl Variant {
    pub fn method(&self) -> &'static str {
        match self {
            Self::Naive => "naive",
            Self::Direct(..) => "direct",
            Self::Wide(..) => "wide",
            Self::Shared(_) => "shared",
            Self::SplitK(_) => "split-K",
            Self::Winograd { .. } => "Winograd",
            Self::Staged(_) => "staged",
        }
    }

    pub fn blocking(&self) -> Blocking {
        match *self {
            Self::Naive => Blocking { cell: [1, 1], groups: 1, taps: 1024, weights: Weights::Texture },
            Self::Direct(blocking, _) | Self::Wide(blocking, _) | Self::Shared(blocking) | Self::SplitK(blocking) => {
                blocking
            }
            Self::Winograd { groups, weights } => Blocking { cell: [2, 2], groups, taps: 16, weights },
            Self::Staged(Staged { groups, literals, .. }) => {
                let weights = if literals { Weights::Literal { iterations: usize::MAX } } else { Weights::Texture };
                Blocking { cell: [4, 4], groups, taps: 1, weights }
            }
        }
    }

    /// Whether it is one of Winograd's.
    pub fn transforms(&self) -> bool {
        matches!(self, Self::Winograd { .. } | Self::Staged(_))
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
            Self::Winograd { .. } => 16,
            Self::Staged(_) => POINTS,
            Self::Naive | Self::Direct(..) | Self::Wide(..) | Self::Shared(_) | Self::SplitK(_) => conv.taps(),
        };
        if self.blocking().weights.is_literal() { conv.weights.len() / conv.taps() * taps } else { 0 }
    }
}

impl Blocking {
    /// The height and width of the input that a work group reads.
    pub fn shared_tile(&self, conv: &Conv) -> [usize; 2] {
        let last = |axis: usize| conv.source(axis, WORK_GROUP[axis] * self.cell[axis] - 1, conv.kernel[axis] - 1);
        [0, 1].map(|axis| (last(axis) - conv.origin[axis]) as usize + 1)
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

/// GLSL cannot spell an infinity, and Winograd's transforms would spread one.
pub fn is_finite(conv: &Conv) -> bool {
    conv.weights.iter().chain(&*conv.bias).all(|weight| weight.abs() < 1e37)
}

pub fn can_share(conv: &Conv, blocking: Blocking) -> bool {
    conv.taps() > 1 && blocking.shared_tile(conv).iter().product::<usize>() <= SHARED_TEXELS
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
        let Blocking { cell: [height, width], groups, weights, .. } = self.blocking();
        let order = if self.order() == Order::ByChannel { ", by channel" } else { "" };
        write!(
            f,
            "{}, {width}x{height} pixels of {groups} group(s), {} weights{order}",
            self.method(),
            weights.name()
        )?;
        if let Weights::Block { iterations } = weights {
            write!(f, ", {iterations} iteration(s) a pass")
        } else {
            Ok(())
        }
    }
}
