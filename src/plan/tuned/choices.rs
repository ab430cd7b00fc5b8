//! Which variant a layer gets by default, and which others are worth timing.

use std::collections::HashMap;

use super::budgeted::budgeted;
use super::shared::shared_variant;
use super::weights::weights_key;
use crate::data::caps::Caps;
use crate::data::hash_of;
use crate::data::op::{Conv, Dims};
use crate::data::options::Engine;
use crate::data::policy::{BlockBudget, Budget, Policy, Renderer};
use crate::graph::{Graph, Node};
use crate::plan::software;
use crate::plan::variant::{Staged, Variant, Weights, lanes, most_groups, suits_stages, suits_winograd};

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

/// The variants worth timing for a layer whose output has size `dims`. The default is first.
pub fn candidates(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> Vec<Variant> {
    let default = plain(conv, dims, engine, caps);
    let mut all = Vec::from_iter(software::better_than_plain(conv, dims, engine, caps).into_iter().chain([default]));
    all.extend(match caps.policy.renderer {
        _ if default == Variant::Naive => Vec::new(),
        Renderer::Gpu(budget) => gpu_candidates(conv, dims, engine, caps, budget),
        Renderer::Software | Renderer::Llvmpipe => software::candidates(conv, dims, engine, caps, default),
    });
    all.extend(shared_variant(conv, dims, 8).filter(|_| engine == Engine::Compute && caps.policy.is_software()));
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
