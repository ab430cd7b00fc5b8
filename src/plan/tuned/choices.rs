//! Which variant a layer gets by default, and which others are worth timing.

use std::collections::HashMap;

use super::unrolled::texels_read;
use super::weights::weights_key;
use crate::data::caps::Caps;
use crate::data::hash_of;
use crate::data::op::{Conv, Dims};
use crate::data::options::Engine;
use crate::data::policy::{Budget, Renderer};
use crate::graph::{Graph, Node};
use crate::plan::software;
use crate::plan::variant::{Blocking, Order, SMALL_MAP, Staged, Variant, Weights, can_share, cell, lanes, most_groups};
use crate::plan::variant::{registers, suits_stages, suits_widening, suits_winograd};

/// On a GPU, fewer pixels than this leave it idle in a draw for each few channels.
const BLOCK_MAP: usize = 1024;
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
pub fn budgeted(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps, mut budget: Budget) -> Variant {
    let in_block = caps.block_bytes > 0 && budget.weights > 0 && dims[0] * dims[2] * dims[3] >= BLOCK_MAP;
    budget.sums = budget.sums.min(registers(engine, caps));
    budget.pixels = if dims[2] * dims[3] < SMALL_MAP { 1 } else { budget.pixels };
    // The addresses in a batch take more registers.
    match dims[0] {
        1 => {}
        _ if caps.policy.is_cramped() => budget.sums = 1,
        _ => budget.fetches = (3 * budget.fetches).div_ceil(4),
    }
    let wide = suits_widening(conv, dims);
    let direct = if wide { Variant::Wide } else { Variant::Direct };
    direct(within(conv, budget, in_block, wide), Order::ByTap)
}

/// The largest blocking that keeps to a budget.
///
/// Weights in a block cost nothing, so sums go to output groups first: each multiplies what a fetch is used for.
/// Weights in a texture are fetches too, which only pixels share.
fn within(conv: &Conv, budget: Budget, in_block: bool, wide: bool) -> Blocking {
    let groups = if in_block { most_groups(conv).min(budget.sums) } else { 1 };
    let (cell, tap_weights) = (cell(conv, budget.pixels.min(budget.sums / groups)), groups * lanes(conv).len());
    // The fetches and the uniforms of one iteration, if a pass has at most `taps`.
    let iteration = |taps: usize| {
        let patch = conv.patches(taps)[0].clone().map(|range| range.len());
        let (texels, weights) = (texels_read(cell, patch, conv, wide), patch[0] * patch[1] * tap_weights);
        if in_block { (texels, weights) } else { (texels + weights, 0) }
    };
    let fits = |&taps: &usize| iteration(taps).0 <= budget.fetches && iteration(taps).1 <= budget.weights;
    let taps = (2..=conv.taps().min(4 * budget.fetches)).rev().find(fits).unwrap_or(1);
    let (fetches, weights) = iteration(taps);
    let iterations = (budget.fetches / fetches).min(budget.weights / weights.max(1)).max(1);
    Blocking { cell, groups, taps, weights: if in_block { Weights::Block { iterations } } else { Weights::Texture } }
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

/// The neighbours of the default. None has literals, which are no cheaper than a block's weights and slow to compile.
fn gpu_candidates(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps, budget: Budget) -> Vec<Variant> {
    let Budget { sums, pixels, fetches, weights } = budget;
    let budgets = [
        Budget { sums: 2 * sums, pixels: 2 * pixels, fetches: 2 * fetches, weights: 2 * weights },
        Budget { sums: sums.div_ceil(2), weights: weights / 2, ..budget },
        Budget { sums: 4, pixels: 4, fetches: 3 * fetches, weights: 0 },
    ];
    let mut all: Vec<_> = budgets.map(|budget| budgeted(conv, dims, engine, caps, budget)).into();
    let blocking = Blocking { taps: conv.taps().min(25), ..all[0].blocking() };
    if dims[2] * dims[3] >= SMALL_MAP && engine.is_compute() && can_share(conv, blocking) {
        all.push(Variant::Shared(blocking));
    }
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
