//! Convolutions on packed tensors: the fragment and compute engines, and the naive compute shader beside them.
//!
//! Most layers are one pass for each block of output groups. Where a sum is too long for that, the earlier passes
//! leave it in a scratch texture, and the last adds that, applies the formula and writes the result.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;

use super::variant::{Method, Variant, Weights};
use super::weights::{Literals, PackedWeights, Slice, lanes, sums_lanes};
use crate::data::error::Result;
use crate::data::op::Conv;
use crate::data::options::Engine;
use crate::data::program::{Mode, Uniform};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};
use crate::graph::Node;
use crate::plan::layout::{Layout, Part};
use crate::plan::planner::{FormulaText, Planner, Stage};
use crate::plan::{Binding, Cost, Pass, Piece, Setup};

/// The parameters of `conv.glsl` and `naive.glsl`.
#[derive(Serialize, Hash)]
struct Parameters {
    stage: Stage,
    formula: FormulaText,
    adds_partial: bool,
    finishes: bool,
    block: [usize; 2],
    groups: usize,
    stride: [usize; 2],
    dilation: [usize; 2],
    patch: [usize; 2],
    repeats_edge: bool,
    depthwise: bool,
    sums_lanes: bool,
    lanes: &'static [&'static str],
    unrolled: usize,
    turn_weights: usize,
    sums: Vec<Sum>,
    taps: Vec<TapReads>,
    weights: Weights,
    capacity: usize,
    literals: Literals,
    source_image: String,
    tile: Option<[usize; 2]>,
}

/// One register of an invocation: a pixel of its cell, for one output group.
#[derive(Serialize, Hash)]
struct Sum {
    group: usize,
    y: usize,
    x: usize,
}

/// The input texel that each pixel of the cell reads under one tap, and those of them not yet fetched.
#[derive(Serialize, Hash)]
struct TapReads {
    /// Row, column and, in a widened input, the lane.
    reads: Vec<[usize; 3]>,
    fetches: Vec<[usize; 2]>,
}

/// What all passes of a layer have in common.
struct Job<'a> {
    node: &'a Node,
    conv: &'a Conv,
    variant: Variant,
    weights: Arc<PackedWeights>,
    layout: Layout,
    /// One draw covers a stack of groups, each of which finds its own weights.
    stacked: bool,
    /// The input with four pixels a texel, if the variant reads that.
    widened: Option<(usize, Layout)>,
}

impl Planner<'_> {
    pub fn tuned(&mut self, node: &Node, conv: &Conv, format: Format) -> Result<Piece> {
        let (key, caps) = (Variant::key(conv), &self.settings.caps);
        let variant = self.settings.choices[&key];
        let pack = || Arc::new(PackedWeights::new(conv, &variant, caps));
        let weights = self.memo.weights.entry((key, variant)).or_insert_with(pack).clone();
        if variant.method == Method::Staged {
            return self.staged(node, conv, variant, &weights, format);
        }
        let unfolded = (variant.method == Method::Shared).then(|| Layout::unfolded(node.dims, variant.block, caps));
        // A work group can only share what its cells read if they lie side by side.
        let variant = if unfolded == Some(None) { Variant { method: Method::Direct, ..variant } } else { variant };
        let stacked = (variant.weights == Weights::Texture && variant.groups == 1 && variant.method != Method::Shared)
            && (conv.groups == 1 || conv.is_depthwise());
        let layout = unfolded.flatten().map_or_else(|| self.layout(node.dims, variant.block, stacked), Ok)?;
        let widened =
            (variant.method == Method::Wide).then(|| self.widen(&node.inputs[0], conv.repeats_edge)).transpose()?;
        let job = Job { node, conv, variant, weights, layout, stacked, widened };

        let result = self.packed_result(layout, format);
        let parts: Vec<Part> = match stacked {
            true => layout.stacked_parts().collect(),
            false => job.weights.blocks.iter().flat_map(|(groups, _)| layout.parts_of(groups.clone())).collect(),
        };
        parts.iter().try_for_each(|part| self.sum_part(&job, part, result.texture()))?;
        widened.into_iter().for_each(|(texture, _)| self.release(texture));
        Ok(result)
    }

    /// All passes for the texels of one part.
    fn sum_part(&mut self, job: &Job, part: &Part, result: usize) -> Result<()> {
        let slices = &job.weights.blocks[part.group / job.variant.groups].1;
        let scratch_part = Part { layers: 0..part.layers.len(), area: Area { y: 0, ..part.area }, ..*part };
        let scratch_spec = TextureSpec {
            kind: TextureKind::Array,
            format: self.settings.exact_format(job.conv.outputs),
            width: part.area.width,
            height: part.area.height,
            layers: job.variant.groups.min(job.layout.groups()) * job.layout.phases(),
        };
        let mut partial = None;
        for (index, slice) in slices.iter().enumerate() {
            let finishes = index + 1 == slices.len();
            let blended = partial.filter(|_| job.variant.blend && !finishes);
            let target = if finishes { result } else { blended.unwrap_or_else(|| self.texture(scratch_spec)) };
            let added = partial.filter(|_| blended.is_none());
            let pass =
                self.conv_pass(job, slice, (target, if finishes { part } else { &scratch_part }), added, finishes)?;
            self.push_pass(if blended.is_some() { Pass { mode: Mode::Blend, ..pass } } else { pass })?;
            added.into_iter().for_each(|texture| self.release(texture));
            partial = Some(target);
        }
        Ok(())
    }

    fn conv_pass(
        &mut self,
        job: &Job,
        slice: &Slice,
        (target, part): (usize, &Part),
        partial: Option<usize>,
        finishes: bool,
    ) -> Result<Pass> {
        let Job { node, conv, variant, weights, layout, .. } = job;
        let naive = self.settings.engine == Engine::ComputeNaive;
        let source = self.held[node.inputs[0].node].packed.as_ref().and_then(|(binding, _)| match binding {
            &Binding::Texture(texture) if naive => Some(texture),
            _ => None,
        });
        let (format, groups) = (self.plan.textures[target].format, part.layers.len() / layout.phases());
        let (patch, turns) = ([slice.patch[0].len(), slice.patch[1].len()], slice.input_groups.len());
        let stage = self.stage(format, part.layers.len(), job.stacked);
        let pixels = || (0..variant.block[0]).flat_map(|y| (0..variant.block[1]).map(move |x| [y, x]));
        let unrolled = variant.unrolled > 0 || conv.is_depthwise() || conv.inputs <= 4;
        let parameters = Parameters {
            stage: if naive { Stage { local_size: [1, 1], ..stage } } else { stage },
            formula: if finishes { self.formula_text(node, format) } else { FormulaText::default() },
            adds_partial: partial.is_some(),
            finishes,
            block: variant.block,
            groups,
            stride: conv.stride,
            dilation: conv.dilation,
            patch,
            repeats_edge: conv.repeats_edge,
            depthwise: conv.is_depthwise(),
            sums_lanes: sums_lanes(conv),
            lanes: lanes(conv),
            unrolled: if unrolled { turns } else { 0 },
            turn_weights: (slice.vectors.len() - groups) / turns,
            sums: (0..groups).flat_map(|group| pixels().map(move |[y, x]| Sum { group, y, x })).collect(),
            taps: tap_reads(conv, variant.method, patch, &pixels().collect::<Vec<_>>()),
            weights: variant.weights,
            capacity: if unrolled { slice.vectors.len() } else { weights.capacity },
            literals: Literals::of(variant, &weights.values, &slice.vectors),
            tile: (variant.method == Method::Shared).then(|| variant.shared_tile(conv)),
            source_image: source.map(|texture| self.plan.textures[texture].format.qualifier()).unwrap_or_default(),
        };

        let template = match variant.method {
            _ if naive => "conv/naive",
            Method::Winograd => "conv/winograd",
            Method::Shared => "conv/shared",
            _ if variant.by_channel => "conv/by_channel",
            _ => "conv/conv",
        };
        let shader = self.memo.shaders.get(template, parameters.stage.image.is_some(), &parameters)?;
        let mut setup = Setup { image: source, ..Setup::writing(shader, layout) };
        let mut origin = [1, 0].map(|axis| conv.source(axis, 0, slice.patch[axis].start) as i32);
        if let Some((texture, layout)) = job.widened {
            setup.samplers.push(("source".into(), Binding::Texture(texture)));
            setup.uniforms.extend(layout.uniforms("source_layout", [0, 0], layout.dims));
            origin[0] += 3;
        } else {
            self.bind(&mut setup, "source", &node.inputs[0])?;
        }
        setup.samplers.retain(|_| !naive);
        setup.samplers.extend(partial.map(|texture| ("partial".into(), Binding::Texture(texture))));
        if variant.weights == Weights::Texture {
            setup.samplers.push(("weights".into(), Binding::List(weights.values.clone())));
        }
        if finishes {
            self.bind_operands(&mut setup, node)?;
        }
        let group_stride = weights.values.len() / 4 / weights.blocks.len();
        setup.uniforms.extend([
            ("span".into(), Uniform::ivec4([slice.input_groups.start, turns, slice.vectors.start, group_stride])),
            ("origin".into(), Uniform::Ivec2(origin)),
        ]);

        let fetched_weights = if variant.weights == Weights::Texture { slice.vectors.len() } else { 0 };
        let fetches = turns * parameters.taps.iter().map(|tap| tap.fetches.len()).sum::<usize>() + fetched_weights;
        let cost = Cost { multiply_adds: 4 * (slice.vectors.len() - groups) * layout.phases(), fetches };
        let floats = 4 * slice.vectors.start
            ..4 * slice.vectors.start.saturating_add(parameters.capacity).min(weights.values.len() / 4);
        let block = (variant.weights == Weights::Block).then(|| (weights.values.clone(), floats));
        Ok(Pass { block, ..Pass::over(&Arc::new(setup), target, part, parameters.stage.mode(), cost) })
    }
}

/// Neighbouring pixels of a cell read many of the same input pixels, and each of those is fetched once.
fn tap_reads(conv: &Conv, method: Method, patch: [usize; 2], pixels: &[[usize; 2]]) -> Vec<TapReads> {
    let pixels_a_texel = if method == Method::Wide { 4 } else { 1 };
    let mut fetched = HashSet::new();
    let reads_of = |tap: [usize; 2]| {
        let read = |pixel: &[usize; 2]| {
            let [y, x] = [0, 1].map(|axis| pixel[axis] * conv.stride[axis] + tap[axis] * conv.dilation[axis]);
            [y, x - x % pixels_a_texel, x % pixels_a_texel]
        };
        let reads: Vec<_> = pixels.iter().map(read).collect();
        let fetches = reads.iter().map(|&[y, x, _]| [y, x]).filter(|&texel| fetched.insert(texel)).collect();
        TapReads { reads, fetches }
    };
    let [rows, columns] = if method == Method::Winograd { conv.kernel } else { patch };
    (0..rows).flat_map(|y| (0..columns).map(move |x| [y, x])).map(reads_of).collect()
}
