//! The largest shader for a layer that keeps to a GPU's budget of registers.

use super::shared::shared_variant;
use super::unrolled::texels_read;
use super::weights::block_capacity;
use crate::data::caps::Caps;
use crate::data::op::{Conv, Dims};
use crate::data::options::Engine;
use crate::data::policy::{Budget, Shape};
use crate::plan::variant::{Blocking, Order, Unroll, Variant, Weights, cell, lanes, most_groups};
use crate::plan::variant::{registers, suits_widening};

/// A layer with fewer weights and fewer pixels than these does not repay a program of its own. Layers with weights in a
/// texture share theirs.
const FEW_WEIGHTS: usize = 3072;
const FEW_PIXELS: usize = 8192;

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
    let is_large = map >= block.least_pixels && (map >= FEW_PIXELS || conv.weights.len() >= FEW_WEIGHTS);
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
