//! The variants for a software renderer. A CPU spills whatever is done, so it gains from the most sums that can be stored.

use crate::data::caps::Caps;
use crate::data::op::{Conv, Dims, Op};
use crate::data::options::Engine;
use crate::graph::Node;
use crate::plan::variant::{Blocking, Order, SMALL_MAP, Staged, Unroll, Variant, Weights, cell, is_finite, lanes};
use crate::plan::variant::{most_groups, registers, suits_stages, suits_widening, suits_winograd};

/// Literals need a draw for every few channels, which only layers with this many pixels repay.
const LITERAL_MAP: usize = 256;
/// With literals, the second stage is a draw for each point as well.
const STAGED_LITERAL_MAP: usize = 8192;
/// With this many channels, it gains more by those stages than their programs take to compile.
const DEEP: usize = 48;
/// Fewer pixels than this do not repay four times the weights, which must be transformed and kept.
const FEW_PIXELS: usize = 128;
/// Fewer multiply-adds take about a hundredth of a second.
const SLIGHT_WORK: u64 = 1 << 27;
/// The most weights in one shader's text. Longer shaders run no faster, and compile disproportionately slowly.
const LITERALS_A_PASS: usize = 8192;

/// A direct sum that compiles quickly.
pub fn plain(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> Variant {
    if dims[2] * dims[3] < SMALL_MAP {
        return Variant::Direct(
            Blocking { cell: [1, 1], groups: 1, taps: 49, weights: Weights::Texture, unroll: Unroll::ONE_GROUP },
            Order::ByTap,
        );
    }
    let (wide, registers) = (suits_widening(conv, dims), registers(engine, caps));
    let taps = if lanes(conv).len() == 1 { 81 } else { 100 / lanes(conv).len() };
    // A weight costs less to fetch than an input. So where taps share few inputs, two groups share them.
    let shares_few = !wide && (conv.taps() == 1 || conv.stride != [1, 1]);
    let in_twos = conv.groups == 1 && conv.outputs.div_ceil(4).is_multiple_of(2);
    let groups = if shares_few && in_twos && registers >= 4 { 2 } else { 1 };
    let blocking = Blocking {
        cell: cell(conv, registers.min(8) / groups),
        groups,
        taps,
        weights: Weights::Texture,
        unroll: Unroll::ONE_GROUP,
    };
    if wide { Variant::Wide(blocking, Order::ByChannel) } else { Variant::Direct(blocking, Order::ByChannel) }
}

/// A shorter shader for a thin layer that is a small part of a small job, and so takes longer to compile than to run.
pub fn for_slight_work(node: &Node, conv: &Conv, all_work: u64, plain: Variant) -> Variant {
    let is_slight = node.multiply_adds() < SLIGHT_WORK.min(all_work / 25);
    match plain {
        Variant::Direct(blocking, Order::ByChannel) | Variant::Wide(blocking, Order::ByChannel)
            if is_slight && conv.inputs.min(conv.outputs) <= 4 =>
        {
            let pixels = (blocking.cell[0] * blocking.cell[1]).min(if conv.taps() == 1 { 1 } else { 4 });
            Variant::Direct(Blocking { cell: cell(conv, pixels), ..blocking }, Order::ByChannel)
        }
        _ => plain,
    }
}

/// Winograd's stages, for a layer that is so deep that they replace the plain default.
pub fn deep_stages(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps) -> Option<Variant> {
    let is_deep = conv.inputs.min(conv.outputs) >= DEEP && dims[0] * dims[2] * dims[3] >= FEW_PIXELS;
    let suits = engine.is_tuned() && suits_stages(conv) && suits_winograd(conv, dims, engine, caps);
    (caps.policy.is_software() && is_deep && suits).then(|| stages(engine, caps))
}

/// Whether a node is a matrix product with rows, columns and terms enough for split-K.
pub fn splits_product(node: &Node, engine: Engine, caps: &Caps) -> bool {
    let large = || node.untiled[1] > 4 && node.untiled[3] > 4 && node.inputs[0].dims[3] > 12;
    matches!(node.op, Op::MatMul) && can_split_k(engine, caps) && large()
}

fn can_split_k(engine: Engine, caps: &Caps) -> bool {
    caps.policy.is_llvmpipe() && !engine.is_compute() && caps.draw_buffers >= 8
}

/// With weights in a texture.
fn stages(engine: Engine, caps: &Caps) -> Variant {
    let cells = registers(engine, caps).min(8) / 2;
    Variant::Staged(Staged { cells, groups: 2, literals: false, split_k: can_split_k(engine, caps) })
}

/// Those worth timing beside the plain `default`.
pub fn candidates(conv: &Conv, dims: Dims, engine: Engine, caps: &Caps, default: Variant) -> Vec<Variant> {
    let (usual, wide) = (default.blocking(), matches!(default, Variant::Wide(..)));
    let direct = if wide { Variant::Wide } else { Variant::Direct };
    let (registers, pixels) = (registers(engine, caps), dims[0] * dims[2] * dims[3]);
    let with = |groups: usize, pixels: usize| Blocking { groups, cell: cell(conv, pixels), ..usual };
    let mut all = Vec::new();
    if caps.block_bytes > 0 {
        all.push(direct(
            Blocking { weights: Weights::Block { iterations: 4 }, unroll: Unroll::ALL, ..usual },
            Order::ByTap,
        ));
    }
    if dims[2] * dims[3] < SMALL_MAP {
        return all;
    }
    let groups = most_groups(conv).min(2).min(registers);
    let broad = with(groups, (registers / groups).min(8));
    all.push(direct(broad, Order::ByTap));

    let winograd = suits_winograd(conv, dims, engine, caps);
    let (staged, sums) = (winograd && suits_stages(conv), registers.min(8));
    // With channels enough for stages, the direct sum's literals are slow to try, and Winograd's are faster.
    if pixels >= LITERAL_MAP && is_finite(conv) && !staged && (conv.groups == 1 || conv.outputs <= 4) {
        // In a widened input, a second pixel shares each literal at the price of hardly any fetch.
        let groups = most_groups(conv).min(sums / if wide { 2 } else { 1 }).max(1);
        let blocking = with(groups, sums / groups);
        // A literal is written once for each pixel of the cell, though its digits only once.
        let room = literal_taps(conv, groups) / (blocking.cell[0] * blocking.cell[1]).div_ceil(2);
        let taps = conv.taps().min(room);
        let weights = Weights::Literal { iterations: (room / taps).max(1) };
        all.push(direct(Blocking { taps, weights, unroll: Unroll::ALL, ..blocking }, default.order()));
    }
    if winograd && pixels >= LITERAL_MAP {
        // It has more weights than the direct sum, so it wins only if they cost nothing to load.
        let groups = (registers / 4).min(most_groups(conv));
        all.push(Variant::winograd(groups, Weights::Literal { iterations: (literal_taps(conv, groups) / 16).max(1) }));
    }
    all.extend(staged.then(|| stages(engine, caps)));
    if staged && pixels >= STAGED_LITERAL_MAP && 4 * sums * conv.inputs <= LITERALS_A_PASS {
        all.push(Variant::Staged(Staged { cells: 1, groups: sums, literals: true, split_k: false }));
    }
    all
}

/// How many taps' weights fit in one shader's text, if it sums `groups` output groups.
fn literal_taps(conv: &Conv, groups: usize) -> usize {
    LITERALS_A_PASS / (4 * lanes(conv).len() * groups.min(conv.outputs.div_ceil(4)))
}
