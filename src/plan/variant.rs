//! The ways in which a tuned engine can run a convolution, as data.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::caps::Caps;
use crate::glsl::hash_of;
use crate::graph::{Graph, Node};
use crate::op::{Conv, Op};
use crate::options::Engine;

/// Where a shader finds its weights.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Weights {
    /// In its text. Fastest on some drivers, but every pass is a program to compile.
    Literal,
    /// In a uniform block.
    Block,
    /// In a texture, which lets one draw cover every group.
    Texture,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    /// The height and width of the pixels that one invocation computes.
    pub block: [usize; 2],
    /// How many output groups it computes.
    pub groups: usize,
    pub weights: Weights,
    /// How many input groups one pass sums, written out one by one. Zero means a loop over as many as fit.
    pub unrolled: usize,
    /// The most taps of the kernel in one pass.
    pub taps: usize,
    /// Partial sums are added by blending, not passed to and fro between two textures.
    pub blend: bool,
}

/// The variant of each convolution, by [`Variant::key`].
pub type Choices = HashMap<u64, Variant>;

impl Variant {
    /// Identifies a layer whatever tile it is cut to.
    pub fn key(conv: &Conv) -> u64 {
        hash_of(&Conv { origin: [0, 0], ..conv.clone() })
    }

    /// The default variant for each convolution of a graph.
    pub fn defaults(graph: &Graph, engine: Engine, caps: &Caps) -> Choices {
        let choice = |node: &Node| match &node.op {
            Op::Conv(conv) => Some((Self::key(conv), Self::default_for(node, conv, engine, caps))),
            _ => None,
        };
        graph.nodes.iter().filter_map(choice).collect()
    }

    /// A sound variant that compiles quickly.
    fn default_for(node: &Node, conv: &Conv, engine: Engine, caps: &Caps) -> Self {
        let plain = Self { block: [1, 1], groups: 1, weights: Weights::Texture, unrolled: 0, taps: 49, blend: false };
        if engine == Engine::ComputeNaive {
            return Self { taps: 1024, ..plain };
        }
        let blend = caps.float_blending && !engine.is_compute();
        if node.dims[2] * node.dims[3] < 32 {
            return Self { blend, ..plain };
        }
        let block = if caps.draw_buffers >= 8 || engine.is_compute() { [2, 4] } else { [2, 2] };
        let weights = if caps.block_bytes > 0 { Weights::Block } else { Weights::Texture };
        let lanes = if conv.is_depthwise() { 1 } else { conv.inputs.min(4) };
        Self { block, weights, taps: 36 / lanes, blend, ..plain }
    }
}
