//! Which variant a layer gets by default, and which others are worth timing.

use std::collections::HashMap;

use super::schedule::texels_read;
use super::variant::{Portion, Staged, Variant, Weights, registers};
use super::weights::{lanes, sums_lanes, weights_key};
use crate::data::caps::Caps;
use crate::data::hash_of;
use crate::data::op::{Conv, Dims};
use crate::data::options::Engine;
use crate::data::policy::{Budget, Order};
use crate::graph::{Graph, Node};

/// Feature maps with fewer pixels have too few cells to fill a draw, so groups are stacked in one.
pub const SMALL_MAP: usize = 32;
/// On a GPU, fewer pixels than this leave it idle in a draw for each few channels.
const BLOCK_MAP: usize = 1024;
/// Literals need a draw for every few channels, which only layers with this many pixels repay.
const LITERAL_MAP: usize = 256;
/// Layers with fewer pixels leave a GPU idle in the stages of F(4x4, 3x3).
const STAGED_MAP: usize = 512;
/// With literals, the second stage is a draw for each point as well.
const STAGED_LITERAL_MAP: usize = 8192;
/// With this many channels, a software renderer gains more by those stages than their programs take to compile.
const DEEP: usize = 48;
/// Fewer pixels than this do not repay four times the weights, which must be transformed and kept.
const FEW_PIXELS: usize = 128;
/// A shorter sum does not repay a team for joining its shares.
const TEAM_TERMS: usize = 8;
/// The most weights in one shader's text. Longer shaders run no faster, and compile disproportionately slowly.
const LITERALS_A_PASS: usize = 8192;
/// The 16 KB of shared memory that ES 3.1 promises.
const SHARED_TEXELS: usize = 1024;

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
            let better = better_than_plain(conv, node.dims, engine, caps).filter(|variant| variant.suits(node, conv));
            better.unwrap_or_else(|| plain(conv, node.dims, engine, caps, caps.policy.budget))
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
                self.set(node, conv, plain(conv, node.dims, engine, caps, caps.policy.budget));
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

/// What replaces the plain default on a software renderer, where fetches bound that.
fn better_than_plain(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> Option<Variant> {
    if caps.policy.budget.is_some() || engine == Engine::ComputeNaive || dims[2] * dims[3] < SMALL_MAP {
        return None;
    }
    let (deep, few_pixels) = (conv.inputs.min(conv.outputs) >= DEEP, dims[0] * dims[2] * dims[3] < FEW_PIXELS);
    if deep && !few_pixels && suits_stages(conv) && suits_winograd(conv, dims, engine, caps) {
        return Some(stages(engine, caps));
    }
    // A team fetches an input for each tap, where a plain cell's pixels share theirs.
    let shares_few = conv.taps() == 1 || conv.stride != [1, 1];
    let long = conv.inputs > 1 && conv.inputs.div_ceil(4) * conv.taps() >= TEAM_TERMS;
    let team = Variant::Team(Portion { cell: [2, 2], groups: 2, taps: 256, weights: Weights::Texture });
    (has_teams(engine, caps) && has_pairs(conv) && shares_few && long && !conv.zero_filled).then_some(team)
}

pub fn has_teams(engine: Engine, caps: &Caps) -> bool {
    caps.policy.teams && !engine.is_compute() && caps.draw_buffers >= 8
}

/// Whether its output groups come in twos that read the same inputs.
fn has_pairs(conv: &Conv) -> bool {
    conv.groups == 1 && conv.outputs.div_ceil(4).is_multiple_of(2)
}

/// For a software renderer, with weights in a texture.
fn stages(engine: Engine, caps: &Caps) -> Variant {
    let cells = registers(engine, caps).min(8) / 2;
    Variant::Staged(Staged { cells, groups: 2, literals: false, team: has_teams(engine, caps) })
}

/// A direct sum that compiles quickly, within `budget` if there is one.
pub fn plain(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps, budget: Option<Budget>) -> Variant {
    let (small, registers) = (dims[2] * dims[3] < SMALL_MAP, registers(engine, caps));
    let wide = !small && conv.inputs == 1 && conv.outputs > 4 && conv.kernel[1] >= 5;
    let direct = if wide { Variant::Wide } else { Variant::Direct };
    match budget {
        _ if engine == Engine::ComputeNaive => Variant::Naive,
        Some(budget) => {
            let in_block = caps.block_bytes > 0 && budget.weights > 0 && dims[0] * dims[2] * dims[3] >= BLOCK_MAP;
            let mut budget =
                Budget { sums: budget.sums.min(registers), pixels: if small { 1 } else { budget.pixels }, ..budget };
            // The addresses in a batch take more registers.
            match dims[0] {
                1 => {}
                _ if caps.policy.is_cramped() => budget.sums = 1,
                _ => budget.fetches = (3 * budget.fetches).div_ceil(4),
            }
            direct(within(conv, budget, in_block, wide), Order::ByTap)
        }
        None if small => direct(Portion { cell: [1, 1], groups: 1, taps: 49, weights: Weights::Texture }, Order::ByTap),
        None => {
            let taps = if lanes(conv).len() == 1 { 81 } else { 100 / lanes(conv).len() };
            // A weight costs less to fetch than an input. So where taps share few inputs, two groups share them.
            let shares_few = !wide && (conv.taps() == 1 || conv.stride != [1, 1]);
            let groups = if shares_few && has_pairs(conv) && registers >= 4 { 2 } else { 1 };
            let cell = cell(conv, registers.min(8) / groups);
            direct(Portion { cell, groups, taps, weights: Weights::Texture }, Order::ByChannel)
        }
    }
}

/// The largest portion that keeps to a budget.
///
/// Weights in a block cost nothing, so sums go to output groups first: each multiplies what a fetch is used for.
/// Weights in a texture are fetches too, which only pixels share.
fn within(conv: &Conv, budget: Budget, in_block: bool, wide: bool) -> Portion {
    let groups = if in_block { most_groups(conv).min(budget.sums) } else { 1 };
    let (cell, tap_weights) = (cell(conv, budget.pixels.min(budget.sums / groups)), groups * lanes(conv).len());
    // The fetches and the uniforms of one turn, if a pass has at most `taps`.
    let turn = |taps: usize| {
        let patch = conv.patches(taps)[0].clone().map(|range| range.len());
        let (texels, weights) = (texels_read(cell, patch, conv, wide), patch[0] * patch[1] * tap_weights);
        if in_block { (texels, weights) } else { (texels + weights, 0) }
    };
    let fits = |&taps: &usize| turn(taps).0 <= budget.fetches && turn(taps).1 <= budget.weights;
    let taps = (2..=conv.taps().min(4 * budget.fetches)).rev().find(fits).unwrap_or(1);
    let (fetches, weights) = turn(taps);
    let turns = (budget.fetches / fetches).min(budget.weights / weights.max(1)).max(1);
    Portion { cell, groups, taps, weights: if in_block { Weights::Block { turns } } else { Weights::Texture } }
}

/// Groups of a grouped layer read different inputs, so an invocation gains nothing from having several.
fn most_groups(conv: &Conv) -> usize {
    if conv.groups > 1 { 1 } else { conv.outputs.div_ceil(4).next_power_of_two() }
}

/// The variants worth timing for a layer whose output has size `dims`. The default is first.
pub fn candidates(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> Vec<Variant> {
    let default = plain(conv, dims, engine, caps, caps.policy.budget);
    let mut all = Vec::from_iter(better_than_plain(conv, dims, engine, caps).into_iter().chain([default]));
    all.extend(match caps.policy.budget {
        _ if default == Variant::Naive => Vec::new(),
        Some(budget) => gpu_candidates(conv, dims, engine, caps, budget),
        None => software_candidates(conv, dims, engine, caps, default),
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
    let mut all: Vec<_> = budgets.map(|budget| plain(conv, dims, engine, caps, Some(budget))).into();
    let portion = Portion { taps: conv.taps().min(25), ..all[0].portion() };
    if dims[2] * dims[3] >= SMALL_MAP && engine.is_compute() && can_share(conv, portion) {
        all.push(Variant::Shared(portion));
    }
    if suits_winograd(conv, dims, engine, caps) {
        all.extend(
            (caps.block_bytes > 0).then_some(Variant::Winograd { groups: 1, weights: Weights::Block { turns: 2 } }),
        );
        let staged = dims[0] * dims[2] * dims[3] >= STAGED_MAP && suits_stages(conv);
        all.extend(staged.then_some(Variant::Staged(Staged { cells: 4, groups: 1, literals: false, team: false })));
    }
    all
}

fn software_candidates(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps, default: Variant) -> Vec<Variant> {
    let (usual, wide) = (default.portion(), matches!(default, Variant::Wide(..)));
    let direct = if wide { Variant::Wide } else { Variant::Direct };
    let (registers, pixels) = (registers(engine, caps), dims[0] * dims[2] * dims[3]);
    let with = |groups: usize, pixels: usize| Portion { groups, cell: cell(conv, pixels), ..usual };
    let mut all = Vec::new();
    if caps.block_bytes > 0 {
        all.push(direct(Portion { weights: Weights::Block { turns: 4 }, ..usual }, Order::ByTap));
    }
    if dims[2] * dims[3] < SMALL_MAP {
        return all;
    }
    let groups = most_groups(conv).min(2).min(registers);
    let broad = with(groups, (registers / groups).min(8));
    all.push(direct(broad, Order::ByTap));
    all.extend((engine.is_compute() && can_share(conv, broad)).then_some(Variant::Shared(broad)));

    let winograd = suits_winograd(conv, dims, engine, caps);
    let (staged, sums) = (winograd && suits_stages(conv), registers.min(8));
    // With channels enough for stages, the direct sum's literals are slow to try, and Winograd's are faster.
    if pixels >= LITERAL_MAP && is_finite(conv) && !staged && (conv.groups == 1 || conv.outputs <= 4) {
        // In a widened input, a second pixel shares each literal at the price of hardly any fetch.
        let groups = most_groups(conv).min(sums / if wide { 2 } else { 1 }).max(1);
        let portion = with(groups, sums / groups);
        // A literal is written once for each pixel of the cell, though its digits only once.
        let room = literal_taps(conv, groups) / (portion.cell[0] * portion.cell[1]).div_ceil(2);
        let taps = conv.taps().min(room);
        let weights = Weights::Literal { turns: (room / taps).max(1) };
        all.push(direct(Portion { taps, weights, ..portion }, default.order()));
    }
    if winograd && pixels >= LITERAL_MAP {
        // It has more weights than the direct sum, so it wins only if they cost nothing to load.
        let groups = (registers / 4).min(most_groups(conv));
        all.push(Variant::Winograd {
            groups,
            weights: Weights::Literal { turns: (literal_taps(conv, groups) / 16).max(1) },
        });
    }
    all.extend(staged.then(|| stages(engine, caps)));
    if staged && pixels >= STAGED_LITERAL_MAP && 4 * sums * conv.inputs <= LITERALS_A_PASS {
        all.push(Variant::Staged(Staged { cells: 1, groups: sums, literals: true, team: false }));
    }
    all
}

/// GLSL cannot spell an infinity, and Winograd's transforms would spread one.
fn is_finite(conv: &Conv) -> bool {
    conv.weights.iter().chain(&*conv.bias).all(|weight| weight.abs() < 1e37)
}

fn can_share(conv: &Conv, portion: Portion) -> bool {
    conv.taps() > 1 && portion.shared_tile(conv).iter().product::<usize>() <= SHARED_TEXELS
}

fn suits_winograd(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> bool {
    let plain = (conv.kernel, conv.stride, conv.dilation, conv.groups) == ([3, 3], [1, 1], [1, 1], 1);
    let (exact, large) = (caps.float_targets && is_finite(conv), dims[2] * dims[3] >= SMALL_MAP);
    plain && exact && large && conv.inputs >= 8 && !sums_lanes(conv) && registers(engine, caps) >= 4
}

/// With fewer channels, spreading and gathering cost more than they save. With more, a band would not fit the smallest
/// textures.
pub fn suits_stages(conv: &Conv) -> bool {
    (32..=512).contains(&conv.inputs) && (32..=1024).contains(&conv.outputs)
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
