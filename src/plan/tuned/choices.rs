//! Which variant a layer gets by default, and which others are worth timing.

use std::collections::HashMap;

use super::variant::{Portion, Staged, Variant, Weights, registers};
use super::weights::{lanes, sums_lanes, weights_key};
use crate::data::caps::Caps;
use crate::data::op::{Conv, Dims};
use crate::data::options::Engine;
use crate::data::policy::Order;
use crate::graph::{Graph, Node};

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

/// The variant of each convolution, by its weights and the size of its map, whatever tile it is cut to.
#[derive(Debug, Clone, Default)]
pub struct Choices(HashMap<(u64, Dims), Variant>);

impl Choices {
    pub fn defaults(graph: &Graph, engine: Engine, caps: &Caps) -> Self {
        Self::by(graph, |node, conv| default_for(conv, node.dims, engine, caps))
    }

    pub fn by(graph: &Graph, mut choose: impl FnMut(&Node, &Conv) -> Variant) -> Self {
        Self(graph.convs().map(|(node, conv)| ((weights_key(conv), node.untiled), choose(node, conv))).collect())
    }

    pub fn of(&self, node: &Node, conv: &Conv) -> Variant {
        self.0[&(weights_key(conv), node.untiled)]
    }

    pub fn set(&mut self, node: &Node, conv: &Conv, variant: Variant) {
        self.0.insert((weights_key(conv), node.untiled), variant);
    }

    /// Whether some layer with these weights runs as `variant`.
    pub fn uses(&self, weights: u64, variant: Variant) -> bool {
        self.0.iter().any(|(&(key, _), &chosen)| (key, chosen) == (weights, variant))
    }
}

/// A sound variant that compiles quickly.
fn default_for(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> Variant {
    if engine == Engine::ComputeNaive {
        return Variant::Naive;
    }
    if dims[2] * dims[3] < SMALL_MAP {
        return Variant::Direct(Portion { cell: [1, 1], groups: 1, taps: 49, weights: Weights::Texture }, Order::ByTap);
    }
    let weights = if caps.block_bytes > 0 && caps.policy.weights_in_blocks { Weights::Block } else { Weights::Texture };
    let taps = if lanes(conv).len() == 1 { 81 } else { 100 / lanes(conv).len() };
    let portion = Portion { cell: cell(conv, registers(engine, caps).min(8)), groups: 1, taps, weights };
    let wide = conv.inputs == 1 && conv.outputs > 4 && conv.kernel[1] >= 5;
    (if wide { Variant::Wide } else { Variant::Direct })(portion, caps.policy.order)
}

/// The variants worth timing for a layer whose output has size `dims`. The default is first.
pub fn candidates(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> Vec<Variant> {
    let default = default_for(conv, dims, engine, caps);
    let (Variant::Direct(usual, order) | Variant::Wide(usual, order)) = default else { return vec![default] };
    let wide = matches!(default, Variant::Wide(..));
    let direct = if wide { Variant::Wide } else { Variant::Direct };
    let (registers, small) = (registers(engine, caps), dims[2] * dims[3] < SMALL_MAP);
    // Groups of a grouped layer read different inputs, so an invocation gains nothing from having several.
    let most_groups = if conv.groups > 1 { 1 } else { conv.outputs.div_ceil(4).next_power_of_two() };
    let with = |groups: usize, pixels: usize| Portion { groups, cell: cell(conv, pixels), ..usual };
    let finite = conv.weights.iter().chain(&*conv.bias).all(|weight| weight.abs() < 1e37);
    let pixels = dims[0] * dims[2] * dims[3];
    let winograd = match finite && !small && caps.float_targets {
        true => winograd_candidates(conv, usual.weights, pixels, registers),
        false => Vec::new(),
    };

    let mut all = vec![default, direct(Portion { weights: Weights::Texture, ..usual }, order)];
    if !small {
        let groups = most_groups.min(2).min(registers);
        let broad = with(groups, (registers / groups).min(8));
        let fits = broad.shared_tile(conv).iter().product::<usize>() <= SHARED_TEXELS;
        all.push(direct(broad, Order::ByTap));
        all.extend((engine.is_compute() && conv.taps() > 1 && fits).then_some(Variant::Shared(broad)));
    }
    if caps.block_bytes > 0 {
        all.push(direct(Portion { weights: Weights::Block, ..usual }, Order::ByTap));
    }
    // With channels enough for stages, the direct sum's literals are slow to try, and Winograd's are faster.
    let staged = winograd.iter().any(|variant| matches!(variant, Variant::Staged(_)));
    if !small && pixels >= LITERAL_MAP && finite && !staged && (conv.groups == 1 || conv.outputs <= 4) {
        // In a widened input, a second pixel shares each literal at the price of hardly any fetch.
        let groups = most_groups.min(registers.min(8) / if wide { 2 } else { 1 }).max(1);
        let portion = with(groups, registers.min(8) / groups);
        // A literal is written once for each pixel of the cell, though its digits only once.
        let room = literal_taps(conv, groups) / (portion.cell[0] * portion.cell[1]).div_ceil(2);
        let taps = conv.taps().min(room);
        all.push(direct(Portion { taps, weights: Weights::Literal { turns: (room / taps).max(1) }, ..portion }, order));
    }
    all.extend(winograd);
    let mut seen = std::collections::HashSet::new();
    all.retain(|&variant| seen.insert(variant));
    all
}

/// The forms of Winograd's method that suit a layer whose weights are in `usual` by default.
fn winograd_candidates(conv: &Conv, usual: Weights, pixels: usize, registers: usize) -> Vec<Variant> {
    let plain = (conv.kernel, conv.stride, conv.dilation, conv.groups) == ([3, 3], [1, 1], [1, 1], 1);
    if !plain || conv.inputs < 8 || sums_lanes(conv) || registers < 4 {
        return Vec::new();
    }
    let groups = (registers / 4).min(conv.outputs.div_ceil(4).next_power_of_two());
    let literals = Weights::Literal { turns: (literal_taps(conv, groups) / 16).max(1) };
    let (staged, sums) = (pixels >= STAGED_MAP && suits_stages(conv), registers.min(8));
    [
        // It has more weights to load than the direct sum, so it never wins if each is a fetch.
        (usual == Weights::Block).then_some(Variant::Winograd { groups, weights: usual }),
        (pixels >= LITERAL_MAP).then_some(Variant::Winograd { groups, weights: literals }),
        staged.then_some(Variant::Staged(Staged { cells: sums, groups: registers / sums, literals: false })),
        (staged && pixels >= STAGED_LITERAL_MAP && 4 * sums * conv.inputs <= LITERALS_A_PASS)
            .then_some(Variant::Staged(Staged { cells: 1, groups: sums, literals: true })),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// With fewer channels, spreading and gathering cost more than they save. With more, a band's points would be
/// higher than the smallest textures.
pub fn suits_stages(conv: &Conv) -> bool {
    (32..=512).contains(&conv.inputs) && conv.outputs >= 32
}

/// How many taps' weights fit in one shader's text, if it sums `groups` output groups.
fn literal_taps(conv: &Conv, groups: usize) -> usize {
    LITERALS_A_PASS / (4 * lanes(conv).len() * groups.min(conv.outputs.div_ceil(4)))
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
