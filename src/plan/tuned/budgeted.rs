//! The largest shader for a layer that keeps to a GPU's budget of registers.

use super::shared::shared_variant;
use super::unrolled::texels_read;
use super::weights::block_capacity;
use crate::data::caps::Caps;
use crate::data::op::{Conv, Dims};
use crate::data::options::Engine;
use crate::data::policy::{Budget, Shape};
use crate::plan::variant::{Blocking, Order, Unroll, Variant, Weights, cell, lanes, most_groups};
use crate::plan::variant::{registers, suits_widening, suits_winograd};

/// A layer with fewer weights and fewer pixels than these does not repay a program of its own. Layers with weights in a
/// texture share theirs.
const FEW_WEIGHTS: usize = 3072;
const FEW_PIXELS: usize = 8192;

/// Where registers are too few for shared memory to pay, a compute shader's own addresses leave room for so many sums.
const FEW_COMPUTE_SUMS: usize = 6;

/// A longer shader runs no faster.
const MOST_WINOGRAD_WEIGHTS: usize = 1536;

/// The direct sum that a GPU with this budget gets.
pub fn budgeted(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps, budget: Budget) -> Variant {
    let map = dims[0] * dims[2] * dims[3];
    let prefers_block = budget.shares_small_maps_only && map >= FEW_PIXELS && conv.taps() > 1 && conv.stride == [1, 1];
    if let Some(shared) =
        shared_variant(conv, dims, budget.shared_sums).filter(|_| engine.is_compute() && !prefers_block)
    {
        return shared;
    }
    let (mut sums, held, mut most_sums) = (budget.texture_sums, budget.texture_texels, registers(engine, caps));
    let Shape { groups, pixels, mut texels, weights } =
        if conv.taps() == 1 { budget.pointwise } else { budget.spatial };
    // A compute shader's own addresses take registers.
    let held = if engine.is_compute() { held.min(14) } else { held };
    let groups =
        if engine.is_compute() && budget.shares_small_maps_only { groups.min(FEW_COMPUTE_SUMS) } else { groups };
    // The addresses in a batch take more registers.
    match dims[0] {
        1 => {}
        _ if caps.policy.is_cramped() => most_sums = 1,
        _ => (texels, sums) = ((3 * texels).div_ceil(4), sums.div_ceil(2)),
    }
    // Such a GPU has no registers for a second pixel, whatever its groups leave over.
    let groups = if caps.policy.is_cramped() { groups.min(most_groups(conv)) } else { groups };
    // With one output channel, each weight stands for a fetch, and it spills in a pass of that length.
    let weights = if caps.policy.is_cramped() && conv.outputs == 1 { weights / 2 } else { weights };
    let shape = Shape { groups: groups.min(most_sums), pixels: pixels.min(most_sums / groups).max(1), texels, weights };
    let wide = suits_widening(conv, dims);
    let is_large = map >= budget.least_pixels && (map >= FEW_PIXELS || conv.weights.len() >= FEW_WEIGHTS);
    let fills_draws = |blocking: &Blocking| {
        let Weights::Block { iterations } = blocking.weights else { return false };
        let terms = blocking.taps * iterations.min(conv.inputs_per_group().div_ceil(4));
        let vectors = (terms * blocking.groups * lanes(conv).len()).min(block_capacity(caps));
        // Other layers are bound by memory, wherever their weights are.
        let fetches_bind = conv.taps() > 1 && conv.groups == 1;
        fetches_bind || 4 * vectors * map >= budget.least_draw
    };
    let in_block = (is_large && caps.block_bytes > 0).then(|| with_block(conv, shape, budget.loops, wide));
    let weight_by_weight = budget.weight_by_weight && conv.taps() == 1 && lanes(conv).len() > 1 && dims[0] == 1;
    let sums = most_sums.min(if weight_by_weight { 2 * sums } else { sums });
    let in_texture = || with_texture(conv, dims, [sums, held], wide, weight_by_weight);
    let blocking = in_block.filter(fills_draws).unwrap_or_else(in_texture);
    if wide { Variant::Wide(blocking, Order::ByTap) } else { Variant::Direct(blocking, Order::ByTap) }
}

/// Winograd's F(2, 3) along rows, for a layer whose direct sum would have its weights in a block and be bound by arithmetic.
pub fn winograd_rows(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps, budget: Budget) -> Option<Variant> {
    let in_block = matches!(budgeted(conv, dims, engine, caps, budget).blocking().weights, Weights::Block { .. });
    let most = budget.winograd_groups.min(registers(engine, caps) / 2);
    // With one group, or the addresses of a batch, the transforms cost what they save.
    if !(in_block && suits_winograd(conv, dims, engine, caps)) || most < 2 || conv.outputs <= 4 || dims[0] > 1 {
        return None;
    }
    let groups = group_range(conv, most, 2);
    // Each weight is used once, where a direct sum's two pixels share it. So a pass has more of them.
    let iterations = (3 * budget.spatial.weights).min(MOST_WINOGRAD_WEIGHTS).div_ceil(48 * groups).next_multiple_of(2);
    let (weights, unroll) = (Weights::Block { iterations }, Unroll { taps: 4, input_groups: 1, ..Unroll::ALL });
    Some(Variant::Winograd(Blocking { cell: [1, 2], groups, taps: 12, weights, unroll }))
}

/// How many output groups an invocation sums, of the `most` that it could, if each has up to so many `planes`.
fn group_range(conv: &Conv, most: usize, planes: usize) -> usize {
    let all = conv.outputs.div_ceil(4);
    // Equal ranges share one program. With more than 64 planes, only a power of two never straddles two stacks.
    let groups = if all * planes <= 64 { all.div_ceil(all.div_ceil(most)) } else { 1 << most.ilog2() };
    groups.min(most_groups(conv))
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
fn with_block(conv: &Conv, shape: Shape, loops: bool, wide: bool) -> Blocking {
    let Shape { groups: most, pixels: least_pixels, texels: fetches, weights } = shape;
    let groups = group_range(conv, most, 2 * least_pixels);
    // Sums that the groups leave over go to a few more pixels, whose inputs take registers too.
    let spare = (most * least_pixels / groups).min(2 * least_pixels).min(fetches.saturating_sub(2));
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
    let unroll = Unroll { taps, input_groups, loops, ..Unroll::ALL };
    Blocking { cell, groups, taps: taps_a_pass, weights: Weights::Block { iterations }, unroll }
}

/// Weights in a texture are fetches too, which only pixels share.
fn with_texture(
    conv: &Conv,
    dims: Dims,
    [sums, most_fetches]: [usize; 2],
    wide: bool,
    weight_by_weight: bool,
) -> Blocking {
    let sums = if dims[3] == 1 { 1 } else { sums };
    // The pixels of a 1x1 layer share no input, but groups do.
    let in_twos = conv.taps() == 1 && conv.groups == 1 && conv.outputs.div_ceil(4).is_multiple_of(2) && sums >= 8;
    let groups = if in_twos { 2 } else { 1 };
    // Its iterations hold several inputs for each pixel, which spill on Haswell if there are more pixels.
    let sums = if conv.taps() == 1 { sums.min(4 * groups) } else { sums };
    // A small depthwise kernel has too few rows for a loop.
    let loops = !conv.is_depthwise() || conv.taps() > 9;
    let with_pixels = |pixels: usize| {
        let cell = line(conv, pixels);
        let weights = |patch: [usize; 2]| patch[0] * patch[1] * groups * lanes(conv).len();
        // Where a tap has weights for each lane, they are fetched in their turn.
        let held =
            |patch| texels_read(cell, patch, conv, wide) + weights(if lanes(conv).len() > 1 { [1, 1] } else { patch });
        let (taps, _) = most_taps(conv, |patch| held(patch) <= most_fetches);
        let unroll =
            Unroll { taps, input_groups: if conv.taps() == 1 && sums > 1 { 4 } else { 1 }, loops, weight_by_weight };
        let (_, patch) = unroll.within(1, conv.kernel);
        let fetches = conv.taps() / (patch[0] * patch[1]) * (texels_read(cell, patch, conv, wide) + weights(patch));
        (fetches * (sums / pixels), Blocking { cell, groups, taps: 256, weights: Weights::Texture, unroll })
    };
    // Half as many pixels may leave room for a whole row of the kernel, and so take fewer fetches.
    let (all, half) = (with_pixels(sums / groups), with_pixels((sums / groups).div_ceil(2)));
    if half.0 < all.0 { half.1 } else { all.1 }
}
