//! Which variant a layer gets by default, and which others are worth timing.

use std::collections::HashMap;

use super::shared::shared_variant;
use super::unrolled::texels_read;
use super::weights::{block_capacity, weights_key};
use crate::data::caps::Caps;
use crate::data::hash_of;
use crate::data::op::{Conv, Dims};
use crate::data::options::Engine;
use crate::data::policy::{BlockBudget, Budget, Policy, Renderer, Shape};
use crate::graph::{Graph, Node};
use crate::plan::software;
use crate::plan::variant::{Blocking, Order, Staged, Unroll, Variant, Weights, cell, lanes, most_groups};
use crate::plan::variant::{registers, suits_stages, suits_widening, suits_winograd};

/// A layer of fewer multiply-adds does not repay a program of its own. Layers with weights in a texture share theirs.
const BLOCK_WORK: usize = 1 << 22;
/// Layers with fewer pixels leave a GPU idle in the stages of F(4x4, 3x3).
const STAGED_MAP: usize = 512;

/// The variant of each convolution, by its weights and the size of its map, whatever tile it is cut to.
#[derive(Debug, Clone, Default)]
pub struct Choices(HashMap<(u64, Dims, bool), Variant>);

/// Layers can share their weights, and only some of them bear rounding.
fn key(node: &Node, conv: &Conv) -> (u64, Dims, bool) {
    (weights_key(conv), node.untiled, node.bears_rounding())
}

impl Choices {
    pub fn defaults(graph: &Graph, engine: Engine, caps: &Caps) -> Self {
        Self::by(graph, |node, conv| {
            let better =
                software::better_than_plain(conv, node.dims, engine, caps).filter(|variant| variant.suits(node, conv));
            better.unwrap_or_else(|| plain(conv, node.dims, engine, caps))
        })
    }

    pub fn by(graph: &Graph, mut choose: impl FnMut(&Node, &Conv) -> Variant) -> Self {
        Self(graph.convs().map(|(node, conv)| (key(node, conv), choose(node, conv))).collect())
    }

    pub fn of(&self, node: &Node, conv: &Conv) -> Variant {
        self.0[&key(node, conv)]
    }

    pub fn set(&mut self, node: &Node, conv: &Conv, variant: Variant) {
        self.0.insert(key(node, conv), variant);
    }

    /// Gives the plain default to each layer that has one of Winograd's methods.
    pub fn drop_winograd(&mut self, graph: &Graph, engine: Engine, caps: &Caps) {
        for (node, conv) in graph.convs() {
            if self.of(node, conv).transforms() {
                self.set(node, conv, plain(conv, node.dims, engine, caps));
            }
        }
    }

    /// Whether some layer with these weights runs as `variant`.
    pub fn uses(&self, weights: u64, variant: Variant) -> bool {
        self.0.iter().any(|(&(key, ..), &chosen)| (key, chosen) == (weights, variant))
    }
}

/// The same for all layers whose shaders are alike.
pub fn kind_of(conv: &Conv) -> u64 {
    hash_of(&(conv.kernel, conv.stride, conv.dilation, lanes(conv), most_groups(conv).min(8)))
}

/// A direct sum that compiles quickly.
pub fn plain(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> Variant {
    match caps.policy.renderer {
        _ if engine == Engine::ComputeNaive => Variant::Naive,
        Renderer::Gpu(budget) => budgeted(conv, dims, engine, caps, budget),
        Renderer::Software | Renderer::Llvmpipe => software::plain(conv, dims, engine, caps),
    }
}

/// The direct sum that a GPU with this budget gets.
pub fn budgeted(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps, budget: Budget) -> Variant {
    if let Some(shared) = shared_variant(conv, dims, budget.shared).filter(|_| engine.is_compute()) {
        return shared;
    }
    let (Budget { block, texture: [mut sums, held], .. }, mut most_sums) = (budget, registers(engine, caps));
    let [groups, pixels, mut fetches, weights] = if conv.taps() == 1 { block.pointwise } else { block.spatial };
    // A compute shader's own addresses take registers.
    let held = if engine.is_compute() { held.min(14) } else { held };
    // The addresses in a batch take more registers.
    match dims[0] {
        1 => {}
        _ if caps.policy.is_cramped() => most_sums = 1,
        _ => (fetches, sums) = ((3 * fetches).div_ceil(4), sums.div_ceil(2)),
    }
    // Such a GPU has no registers for a second pixel, whatever its groups leave over.
    let groups = if caps.policy.is_cramped() { groups.min(most_groups(conv)) } else { groups };
    let shape = [groups.min(most_sums), pixels.min(most_sums / groups).max(1), fetches, weights];
    let (wide, map) = (suits_widening(conv, dims), dims[0] * dims[2] * dims[3]);
    let is_large = map >= block.least_pixels && map * conv.weights.len() >= BLOCK_WORK;
    let fills_draws = |blocking: &Blocking| {
        let Weights::Block { iterations } = blocking.weights else { return false };
        let terms = blocking.taps * iterations.min(conv.inputs_per_group().div_ceil(4));
        let vectors = (terms * blocking.groups * lanes(conv).len()).min(block_capacity(caps));
        // Other layers are bound by memory, wherever their weights are.
        let fetches_bind = conv.taps() > 1 && conv.groups == 1;
        fetches_bind || 4 * vectors * map >= block.least_draw
    };
    let in_block =
        (is_large && caps.block_bytes > 0 && weights > 0).then(|| with_block(conv, shape, block.loops, wide));
    let blocking =
        in_block.filter(fills_draws).unwrap_or_else(|| with_texture(conv, dims, [sums.min(most_sums), held], wide));
    if wide { Variant::Wide(blocking, Order::ByTap) } else { Variant::Direct(blocking, Order::ByTap) }
}

/// The cell whose pixels share the most inputs if an iteration has only a part of the kernel.
fn line(conv: &Conv, pixels: usize) -> [usize; 2] {
    if conv.kernel[1] == 1 && conv.kernel[0] > 1 { [pixels, 1] } else { [1, pixels] }
}

/// The most taps that `fit`, in whole rows or as a part of one.
fn most_taps(conv: &Conv, fits: impl Fn([usize; 2]) -> bool) -> (usize, [usize; 2]) {
    let patch = |taps: usize| (taps, conv.patches(taps)[0].clone().map(|range| range.len()));
    (2..=conv.taps().min(128)).rev().map(patch).find(|&(_, patch)| fits(patch)).unwrap_or((1, [1, 1]))
}

/// Weights in a block cost no fetch, so sums go to output groups first: each multiplies what a fetch is used for.
fn with_block(conv: &Conv, [most, least_pixels, fetches, weights]: Shape, loops: bool, wide: bool) -> Blocking {
    let all = conv.outputs.div_ceil(4);
    // Equal ranges share one program. With more than 64 planes, only a power of two never straddles two stacks.
    let groups = if all * 2 * least_pixels <= 64 { all.div_ceil(all.div_ceil(most)) } else { 1 << most.ilog2() };
    let groups = groups.min(most_groups(conv));
    // Sums that the groups leave over go to a few more pixels, whose inputs take registers too.
    let spare = (most * least_pixels / groups).min(2 * least_pixels).min(fetches / 2);
    let pixels = 1 << spare.max(least_pixels).ilog2();
    let whole_kernel = Some(cell(conv, pixels)).filter(|&cell| texels_read(cell, conv.kernel, conv, wide) <= fetches);
    let cell = whole_kernel.unwrap_or(line(conv, pixels));
    let needs =
        |patch: [usize; 2]| [texels_read(cell, patch, conv, wide), patch[0] * patch[1] * groups * lanes(conv).len()];
    let (taps, patch) = most_taps(conv, |patch| needs(patch)[0] <= fetches && needs(patch)[1] <= weights);
    let input_groups = (fetches / needs(patch)[0]).min(weights / needs(patch)[1]).clamp(1, 4);
    let (taps_a_pass, iterations) = if loops {
        (conv.taps(), usize::MAX)
    } else {
        let (taps, patch) = most_taps(conv, |patch| needs(patch)[1] <= weights);
        (taps, (weights / needs(patch)[1]).max(1))
    };
    let unroll = Unroll { taps, input_groups, loops };
    Blocking { cell, groups, taps: taps_a_pass, weights: Weights::Block { iterations }, unroll }
}

/// Weights in a texture are fetches too, which only pixels share.
fn with_texture(conv: &Conv, dims: Dims, [sums, most_fetches]: [usize; 2], wide: bool) -> Blocking {
    let sums = if dims[3] == 1 { 1 } else { sums };
    // The pixels of a 1x1 layer share no input, but groups do.
    let in_twos = conv.taps() == 1 && conv.groups == 1 && conv.outputs.div_ceil(4).is_multiple_of(2) && sums >= 8;
    let groups = if in_twos { 2 } else { 1 };
    // A small depthwise kernel has too few rows for a loop.
    let loops = !conv.is_depthwise() || conv.taps() > 9;
    let with_pixels = |pixels: usize| {
        let cell = line(conv, pixels);
        let weights = |patch: [usize; 2]| patch[0] * patch[1] * groups * lanes(conv).len();
        // Where a tap has weights for each lane, they are fetched in their turn.
        let held =
            |patch| texels_read(cell, patch, conv, wide) + weights(if lanes(conv).len() > 1 { [1, 1] } else { patch });
        let (taps, _) = most_taps(conv, |patch| held(patch) <= most_fetches);
        let unroll = Unroll { taps, input_groups: if conv.taps() == 1 && sums > 1 { 4 } else { 1 }, loops };
        let (_, patch) = unroll.within(1, conv.kernel);
        let fetches = conv.taps() / (patch[0] * patch[1]) * (texels_read(cell, patch, conv, wide) + weights(patch));
        (fetches * (sums / pixels), Blocking { cell, groups, taps: 256, weights: Weights::Texture, unroll })
    };
    // Half as many pixels may leave room for a whole row of the kernel, and so take fewer fetches.
    let (all, half) = (with_pixels(sums / groups), with_pixels((sums / groups).div_ceil(2)));
    if half.0 < all.0 { half.1 } else { all.1 }
}

/// The variants worth timing for a layer whose output has size `dims`. The default is first.
pub fn candidates(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> Vec<Variant> {
    let default = plain(conv, dims, engine, caps);
    let mut all = Vec::from_iter(software::better_than_plain(conv, dims, engine, caps).into_iter().chain([default]));
    all.extend(match caps.policy.renderer {
        _ if default == Variant::Naive => Vec::new(),
        Renderer::Gpu(budget) => gpu_candidates(conv, dims, engine, caps, budget),
        Renderer::Software | Renderer::Llvmpipe => software::candidates(conv, dims, engine, caps, default),
    });
    let mut seen = std::collections::HashSet::new();
    all.retain(|&variant| seen.insert(variant));
    all
}

/// The [`candidates`], and on a GPU what each other family would get, since its name may have misled. Not so on a small
/// GPU, whose compiler can take minutes over a shader that does not fit.
pub fn all_candidates(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> Vec<Variant> {
    let mut all = candidates(conv, dims, engine, caps);
    for budget in Budget::all().filter(|_| caps.policy.most_work == Policy::GPU.most_work && engine.is_tuned()) {
        let variant = budgeted(conv, dims, engine, caps, budget);
        all.extend((!all.contains(&variant)).then_some(variant));
    }
    all
}

/// The neighbours of the default. None has literals, which are no cheaper than a block's weights and slow to compile.
fn gpu_candidates(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps, own: Budget) -> Vec<Variant> {
    let with = |block| Budget { block, shared: 0, ..own };
    let near = [
        own.block,
        BlockBudget { loops: !own.block.loops, ..own.block },
        BlockBudget { least_pixels: usize::MAX, ..own.block },
    ];
    let mut all: Vec<_> = near.map(|block| budgeted(conv, dims, engine, caps, with(block))).into();
    if suits_winograd(conv, dims, engine, caps) {
        all.extend(
            (caps.block_bytes > 0)
                .then_some(Variant::Winograd { groups: 1, weights: Weights::Block { iterations: 2 } }),
        );
        let staged = dims[0] * dims[2] * dims[3] >= STAGED_MAP && suits_stages(conv);
        all.extend(staged.then_some(Variant::Staged(Staged { cells: 4, groups: 1, literals: false, split_k: false })));
    }
    all
}
