//! Which variant a layer gets by default, and which others are worth timing.

use std::collections::HashMap;

use super::budgeted::{budgeted, winograd_rows};
use super::shared::shared_variant;
use super::weights::weights_key;
use crate::data::caps::Caps;
use crate::data::hash_of;
use crate::data::op::{Conv, Dims, Op};
use crate::data::options::{Engine, Precision};
use crate::data::policy::{Budget, Renderer, Shape};
use crate::graph::{Graph, Node};
use crate::plan::planner::Settings;
use crate::plan::variant::{Staged, Variant, Weights, lanes, most_groups, suits_stages, suits_winograd};
use crate::plan::{software, storage};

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
    pub fn defaults(graph: &Graph, settings: &Settings) -> Self {
        let (engine, caps, all_work) = (settings.engine, &settings.caps, graph.multiply_adds());
        let mut choices = Self::by(graph, |node, conv| {
            let staged =
                software::deep_stages(conv, node.dims, engine, caps).filter(|variant| variant.suits(node, conv));
            staged.unwrap_or_else(|| {
                software::for_slight_work(node, conv, all_work, plain(conv, node.dims, engine, caps))
            })
        });
        let (Renderer::Gpu(budget), Engine::Fragment, Precision::F16) =
            (caps.policy.renderer, engine, settings.precision)
        else {
            return choices;
        };
        for (node, format) in graph.nodes.iter().zip(storage::formats(graph, settings).unwrap_or_default()) {
            if let Op::Conv(conv) = &node.op
                && let Some(variant) = winograd_rows(conv, node.dims, engine, caps, budget)
                && settings.trusts(variant, format)
                && variant.suits(node, conv)
            {
                choices.set(node, conv, variant);
            }
        }
        choices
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
    let mut all = Vec::from_iter(software::deep_stages(conv, dims, engine, caps).into_iter().chain([default]));
    all.extend(match caps.policy.renderer {
        _ if default == Variant::Naive => Vec::new(),
        Renderer::Gpu(budget) => gpu_candidates(conv, dims, engine, caps, budget),
        Renderer::Software | Renderer::Llvmpipe => {
            let shared = shared_variant(conv, dims, 8).filter(|_| engine.is_compute());
            software::candidates(conv, dims, engine, caps, default).into_iter().chain(shared).collect()
        }
    });
    let mut seen = std::collections::HashSet::new();
    all.retain(|&variant| seen.insert(variant));
    all
}

/// The [`candidates`], and on a GPU what each other family would get, since its name may have misled.
pub fn all_candidates(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> Vec<Variant> {
    let mut all = candidates(conv, dims, engine, caps);
    for budget in Budget::all().filter(|_| !caps.policy.is_small && !caps.policy.is_software() && engine.is_tuned()) {
        let variant = budgeted(conv, dims, engine, caps, budget);
        all.extend((!all.contains(&variant)).then_some(variant));
    }
    all
}

/// The neighbours of the default. None has literals, which are no cheaper than a block's weights and slow to compile.
fn gpu_candidates(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps, own: Budget) -> Vec<Variant> {
    let unshared = Budget { shared_sums: 0, ..own };
    let halved = |shape: Shape| Shape { groups: shape.groups.div_ceil(2), ..shape };
    let near = [
        unshared,
        Budget { loops: !own.loops, ..unshared },
        Budget { least_pixels: usize::MAX, ..unshared },
        Budget { spatial: halved(own.spatial), pointwise: halved(own.pointwise), ..unshared },
        Budget { shares_small_maps_only: false, ..own },
    ];
    let mut all: Vec<_> = near.map(|budget| budgeted(conv, dims, engine, caps, budget)).into();
    all.extend(winograd_rows(
        conv,
        dims,
        engine,
        caps,
        Budget { winograd_groups: own.winograd_groups.max(2), ..unshared },
    ));
    if suits_winograd(conv, dims, engine, caps) {
        all.extend((caps.block_bytes > 0).then_some(Variant::winograd(1, Weights::Block { iterations: 2 })));
        let staged = dims[0] * dims[2] * dims[3] >= STAGED_MAP && suits_stages(conv);
        all.extend(staged.then_some(Variant::Staged(Staged { cells: 4, groups: 1, literals: false, split_k: false })));
    }
    all
}
