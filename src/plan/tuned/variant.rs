//! The ways in which a tuned engine can run a convolution, as data.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::weights::{POINTS, lanes, sums_lanes};
use crate::data::caps::Caps;
use crate::data::hash_of;
use crate::data::op::{Conv, Dims};
use crate::data::options::Engine;
use crate::graph::Graph;
use crate::plan::planner::WORK_GROUP;

/// Feature maps with fewer pixels have too few cells to fill a draw, so groups are stacked in one.
pub const SMALL_MAP: usize = 32;
/// Literals need a draw for every few channels, which only layers with this many pixels repay.
const LITERAL_MAP: usize = 256;
/// Layers with fewer pixels leave the stages of F(4x4, 3x3) mostly empty.
const STAGED_MAP: usize = 512;
/// With literals, the second stage is a draw for each point as well.
const STAGED_LITERAL_MAP: usize = 8192;
/// The most weights in one shader's text. Longer shaders run no faster, and compile disproportionately slowly.
const LITERALS_A_PASS: usize = 8192;
/// The 16 KB of shared memory that ES 3.1 promises.
const SHARED_TEXELS: usize = 1024;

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
#[serde(rename_all = "lowercase")]
pub enum Method {
    Direct,
    /// For one input channel: a pass first puts four neighbouring pixels in each texel.
    Wide,
    /// For 3x3 kernels and cells of 2x2.
    Winograd,
    /// Winograd with cells of 4x4, in three stages.
    Staged,
    /// For compute shaders: a work group fetches its input once, into shared memory.
    Shared,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    pub method: Method,
    /// The height and width of the pixels that one invocation computes.
    pub block: [usize; 2],
    /// How many output groups it computes.
    pub groups: usize,
    /// How many cells it multiplies in the second stage of a staged layer. Elsewhere it is one.
    pub cells: usize,
    pub weights: Weights,
    /// How many input groups one pass sums, written out one by one. Zero means a loop over as many as fit.
    pub unrolled: usize,
    /// The most taps of the kernel in one pass.
    pub taps: usize,
    /// Products go channel by channel, which suits a CPU's few registers, and not tap by tap.
    pub by_channel: bool,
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
        graph.convs().map(|(node, conv)| (Self::key(conv), Self::default_for(conv, node.dims, engine, caps))).collect()
    }

    /// A sound variant that compiles quickly.
    fn default_for(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> Self {
        let blend = caps.float_blending && !engine.is_compute();
        let plain = Self {
            method: Method::Direct,
            block: [1, 1],
            groups: 1,
            cells: 1,
            weights: Weights::Texture,
            unrolled: 0,
            taps: 49,
            by_channel: false,
            blend,
        };
        if engine == Engine::ComputeNaive {
            return Self { taps: 1024, ..plain };
        }
        if dims[2] * dims[3] < SMALL_MAP {
            return plain;
        }
        // A GPU broadcasts a uniform at no cost. Software renderers load it for each fragment, and compile that slowly.
        let weights = if caps.block_bytes > 0 && !caps.software { Weights::Block } else { Weights::Texture };
        let method =
            if conv.inputs == 1 && conv.outputs > 4 && conv.kernel[1] >= 5 { Method::Wide } else { Method::Direct };
        let taps = if lanes(conv).len() == 1 { 81 } else { 100 / lanes(conv).len() };
        let block = cell(conv, registers(engine, caps).min(8));
        Self { method, block, weights, taps, by_channel: caps.software, ..plain }
    }

    /// The variants worth timing for a layer whose output has size `dims`. The default is first.
    pub fn candidates(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> Vec<Self> {
        let default = Self::default_for(conv, dims, engine, caps);
        let (registers, small) = (registers(engine, caps), dims[2] * dims[3] < SMALL_MAP);
        // Groups of a grouped layer read different inputs, so an invocation gains nothing from having several.
        let most_groups = if conv.groups > 1 { 1 } else { conv.outputs.div_ceil(4).next_power_of_two() };
        let with = |groups: usize, pixels: usize| Self { groups, block: cell(conv, pixels), ..default };
        let finite = conv.weights.iter().chain(&*conv.bias).all(|weight| weight.abs() < 1e37);
        let pixels = dims[0] * dims[2] * dims[3];
        let winograd = if finite && !small && caps.float_targets {
            default.winograd_candidates(conv, pixels, registers)
        } else {
            Vec::new()
        };

        let mut all = vec![default, Self { weights: Weights::Texture, ..default }];
        if !small {
            let groups = most_groups.min(2).min(registers);
            let broad = Self { by_channel: false, ..with(groups, (registers / groups).min(8)) };
            let shared = Self { method: Method::Shared, ..broad };
            let fits = shared.shared_tile(conv).iter().product::<usize>() <= SHARED_TEXELS;
            all.push(broad);
            all.extend((engine.is_compute() && conv.taps() > 1 && fits).then_some(shared));
        }
        if caps.block_bytes > 0 {
            all.push(Self { weights: Weights::Block, by_channel: false, ..default });
        }
        // With channels enough for stages, the direct sum's literals are slow to try, and Winograd's are faster.
        let staged = winograd.iter().any(|variant| variant.method == Method::Staged);
        if !small && pixels >= LITERAL_MAP && finite && !staged && (conv.groups == 1 || conv.outputs <= 4) {
            // In a widened input, a second pixel shares each literal at the price of hardly any fetch.
            let least_pixels = if default.method == Method::Wide { 2 } else { 1 };
            let groups = most_groups.min(registers.min(8) / least_pixels).max(1);
            all.push(with(groups, registers.min(8) / groups).with_literals(conv));
        }
        all.extend(winograd);
        let mut seen = Vec::new();
        all.retain(|variant| {
            !seen.contains(variant) && {
                seen.push(*variant);
                true
            }
        });
        all
    }

    /// The forms of Winograd's method that suit a layer whose default this is.
    fn winograd_candidates(self, conv: &Conv, pixels: usize, registers: usize) -> Vec<Self> {
        let plain = (conv.kernel, conv.stride, conv.dilation, conv.groups) == ([3, 3], [1, 1], [1, 1], 1);
        if !plain || conv.inputs < 8 || sums_lanes(conv) || registers < 4 {
            return Vec::new();
        }
        let groups = (registers / 4).min(conv.outputs.div_ceil(4).next_power_of_two());
        let in_one_pass = Self { method: Method::Winograd, block: [2, 2], groups, taps: 16, by_channel: false, ..self };
        let staged = Self { method: Method::Staged, block: [4, 4], ..in_one_pass };
        let (suits_stages, sums) = (pixels >= STAGED_MAP && Self::has_channels_for_stages(conv), registers.min(8));
        [
            // It has more weights to load than the direct sum, so it never wins if each is a fetch.
            (self.weights == Weights::Block).then_some(in_one_pass),
            (pixels >= LITERAL_MAP).then(|| in_one_pass.with_literals(conv)),
            suits_stages.then_some(Self { groups: registers / sums, cells: sums, weights: Weights::Texture, ..staged }),
            (suits_stages && pixels >= STAGED_LITERAL_MAP && 4 * sums * conv.inputs <= LITERALS_A_PASS)
                .then_some(Self { groups: sums, weights: Weights::Literal, ..staged }),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// With fewer channels, spreading and gathering cost more than they save. With more, a band's points would be
    /// higher than the smallest textures.
    pub fn has_channels_for_stages(conv: &Conv) -> bool {
        (32..=512).contains(&conv.inputs) && conv.outputs >= 32
    }

    /// How many numbers of a layer go into the text of shaders.
    pub fn literals(&self, conv: &Conv) -> usize {
        let taps = match (self.weights, self.method) {
            (Weights::Texture | Weights::Block, _) => 0,
            (_, Method::Winograd) => 16,
            (_, Method::Staged) => POINTS,
            _ => conv.taps(),
        };
        conv.weights.len() / conv.taps() * taps
    }

    /// The height and width of the input that a work group reads.
    pub fn shared_tile(&self, conv: &Conv) -> [usize; 2] {
        let last = |axis: usize| conv.source(axis, WORK_GROUP[axis] * self.block[axis] - 1, conv.kernel[axis] - 1);
        [0, 1].map(|axis| (last(axis) - conv.origin[axis]) as usize + 1)
    }

    fn with_literals(self, conv: &Conv) -> Self {
        let a_tap = 4 * lanes(conv).len() * self.groups.min(conv.outputs.div_ceil(4));
        // A literal is written once for each pixel of the cell, though its digits only once.
        let room = LITERALS_A_PASS
            / a_tap
            / (self.block[0] * self.block[1]).div_ceil(if self.method == Method::Winograd { 4 } else { 2 });
        let taps = if self.method == Method::Winograd { self.taps } else { conv.taps().min(room) };
        Self { weights: Weights::Literal, taps, unrolled: (room / taps).max(1), ..self }
    }
}

/// How many texels one invocation can sum and store.
pub fn registers(engine: Engine, caps: &Caps) -> usize {
    if engine.is_compute() { 16 } else { 1 << caps.draw_buffers.min(16).ilog2() }
}

/// A cell of `pixels` pixels, shaped so that they share as many inputs as they can.
fn cell(conv: &Conv, pixels: usize) -> [usize; 2] {
    match conv.kernel {
        [1, (2..)] => [1, pixels],
        [(2..), 1] => [pixels, 1],
        _ if pixels >= 4 => [2, pixels / 2],
        _ => [1, pixels],
    }
}

impl std::fmt::Display for Variant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { method, block: [height, width], groups, weights, by_channel, .. } = self;
        let order = if *by_channel { ", by channel" } else { "" };
        write!(f, "{method:?}, {width}x{height} pixels of {groups} group(s), {weights:?} weights{order}")
    }
}
