//! The ways in which a tuned engine can run a convolution, as data. Each value has a shader that implements it.

use serde::{Deserialize, Serialize};

use crate::data::caps::Caps;
use crate::data::op::Conv;
use crate::data::options::Engine;
use crate::data::policy::Order;
use crate::graph::Node;
use crate::plan::planner::WORK_GROUP;

/// The products for a cell and a channel in F(4x4, 3x3).
pub const POINTS: usize = 36;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Variant {
    /// The textbook compute shader.
    Naive,
    Direct(Portion, Order),
    /// For one input channel: a pass first puts four neighbouring pixels in each texel.
    Wide(Portion, Order),
    /// For compute shaders: a work group fetches its input once, into shared memory.
    Shared(Portion),
    /// For fragment shaders: two neighbours share their weights.
    Team(Portion),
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
pub struct Portion {
    /// The height and width of its pixels.
    pub cell: [usize; 2],
    /// How many output groups it has for each pixel. They are called a bundle.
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
    pub team: bool,
}

/// Where a shader finds its weights.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Weights {
    /// In its text, for so many input groups a pass. Fastest on some drivers, but every pass is a program to compile.
    Literal { turns: usize },
    /// In a uniform block, for so many input groups a pass. There is no loop: a GPU has a uniform at a constant index
    /// for nothing, and on old ones a varying index makes it a fetch.
    Block { turns: usize },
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
            Self::Team(_) => "team",
            Self::Winograd { .. } => "Winograd",
            Self::Staged(_) => "staged",
        }
    }

    pub fn portion(&self) -> Portion {
        match *self {
            Self::Naive => Portion { cell: [1, 1], groups: 1, taps: 1024, weights: Weights::Texture },
            Self::Direct(portion, _) | Self::Wide(portion, _) | Self::Shared(portion) | Self::Team(portion) => portion,
            Self::Winograd { groups, weights } => Portion { cell: [2, 2], groups, taps: 16, weights },
            Self::Staged(Staged { groups, literals, .. }) => {
                let weights = if literals { Weights::Literal { turns: usize::MAX } } else { Weights::Texture };
                Portion { cell: [4, 4], groups, taps: 1, weights }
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
            Self::Naive | Self::Direct(..) | Self::Wide(..) | Self::Shared(_) | Self::Team(_) => conv.taps(),
        };
        if self.portion().weights.is_literal() { conv.weights.len() / conv.taps() * taps } else { 0 }
    }
}

impl Portion {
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

impl std::fmt::Display for Variant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Portion { cell: [height, width], groups, weights, .. } = self.portion();
        let order = if self.order() == Order::ByChannel { ", by channel" } else { "" };
        write!(
            f,
            "{}, {width}x{height} pixels of {groups} group(s), {} weights{order}",
            self.method(),
            weights.name()
        )?;
        if let Weights::Block { turns } = weights { write!(f, ", {turns} turn(s) a pass") } else { Ok(()) }
    }
}
