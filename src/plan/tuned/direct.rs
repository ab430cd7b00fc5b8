//! The passes of every variant but the staged one.
//!
//! Most layers are one pass for each range of output groups. Where a sum is too long for that, the earlier passes
//! leave it in a scratch texture, and the last adds that, applies the formula and writes the result.

use serde::Serialize;

use super::unrolled::{PassWeights, Unrolled, texels_read};
use super::weights::{PackedWeights, Slice, is_zero_filled};
use crate::data::error::Result;
use crate::data::op::Conv;
use crate::data::program::{Mode, Uniform};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};
use crate::graph::Node;
use crate::plan::formula::FormulaText;
use crate::plan::layout::{Layout, Part};
use crate::plan::planner::{Planner, ShaderInputs, Writer};
use crate::plan::variant::{Blocking, Order, Variant, Weights, lanes, sums_lanes};
use crate::plan::{Binding, Cost, Pass, Piece};

/// The parameters of `conv.glsl` and its kin.
#[derive(Serialize, Hash)]
struct Parameters {
    writer: Writer,
    formula: FormulaText,
    unrolled: Unrolled,
    adds_partial: bool,
    finishes: bool,
    cell: [usize; 2],
    groups: usize,
    stride: [usize; 2],
    dilation: [usize; 2],
    patch: [usize; 2],
    pads_with_zeros: bool,
    /// The cell of the source, if its layout is natural.
    source_cell: Option<[usize; 2]>,
    depthwise: bool,
    sums_lanes: bool,
    zero_filled: bool,
    lanes: &'static [&'static str],
    weights: &'static str,
    /// The `vec4`s of the uniform block.
    capacity: usize,
    tile: Option<[usize; 2]>,
}

/// What all passes of a layer have in common.
struct TunedLayer<'a> {
    node: &'a Node,
    conv: &'a Conv,
    variant: Variant,
    blocking: Blocking,
    weights: &'a PackedWeights,
    layout: Layout,
    /// One draw covers a stack of groups, each of which finds its own weights.
    stacked: bool,
    /// The input with four pixels a texel, if the variant reads that.
    widened: Option<(usize, Layout)>,
}

impl Planner<'_> {
    pub(super) fn direct(
        &mut self,
        node: &Node,
        conv: &Conv,
        variant: Variant,
        weights: &PackedWeights,
        format: Format,
    ) -> Result<Piece> {
        let blocking = variant.blocking();
        let (caps, shared) = (&self.settings.caps, matches!(variant, Variant::Shared(_)));
        let unwrapped = shared.then(|| Layout::unwrapped(node.dims, blocking.cell, caps)).flatten();
        // A work group can only share what its cells read if they lie side by side.
        let variant = if shared && unwrapped.is_none() { Variant::Direct(blocking, Order::ByTap) } else { variant };
        let whole_ranges = conv.outputs.div_ceil(4).is_multiple_of(blocking.groups);
        let stacked = (blocking.weights == Weights::Texture && whole_ranges && unwrapped.is_none())
            && (conv.groups == 1 || conv.is_depthwise());
        let layout = match unwrapped {
            Some(layout) => layout,
            None if matches!(variant, Variant::SplitK(_)) => {
                Layout::in_pairs(node.dims, blocking.cell, blocking.groups, caps)?
            }
            None => Layout::for_groups(node.dims, blocking.cell, blocking.groups, stacked, caps)?,
        };
        let widened =
            matches!(variant, Variant::Wide(..)).then(|| self.widen(&node.inputs[0], conv.repeats_edge)).transpose()?;
        let layer = TunedLayer { node, conv, variant, blocking, weights, layout, stacked, widened };

        let result = self.packed_result(layout, format);
        let parts: Vec<Part> = match stacked {
            true => layout.stacked_parts(blocking.groups).collect(),
            false => weights.group_ranges.iter().flat_map(|(groups, _)| layout.parts_of(groups.clone())).collect(),
        };
        parts.iter().try_for_each(|part| self.sum_part(&layer, part, result.texture()))?;
        widened.into_iter().for_each(|(texture, _)| self.release(texture));
        Ok(result)
    }

    /// All passes for the texels of one part.
    fn sum_part(&mut self, layer: &TunedLayer, part: &Part, result: usize) -> Result<()> {
        let slices = &layer.weights.group_ranges[part.group / layer.blocking.groups].1;
        let scratch_part = Part { layers: 0..part.layers.len(), area: Area { x: 0, y: 0, ..part.area }, ..*part };
        let scratch_spec = TextureSpec {
            kind: TextureKind::Array,
            format: self.settings.exact_format(layer.conv.outputs),
            width: part.area.width,
            height: part.area.height,
            layers: layer.blocking.groups.min(layer.layout.groups()) * layer.layout.phases(),
        };
        // Where floats cannot blend, partial sums go to and fro between two textures.
        let blends = self.settings.caps.float_blending && !self.settings.engine.is_compute();
        let mut partial = None;
        for (index, slice) in slices.iter().enumerate() {
            let finishes = index + 1 == slices.len();
            let blended = partial.filter(|_| blends && !finishes);
            let target = if finishes { result } else { blended.unwrap_or_else(|| self.texture(scratch_spec)) };
            let added = partial.filter(|_| blended.is_none());
            let pass =
                self.conv_pass(layer, slice, (target, if finishes { part } else { &scratch_part }), added, finishes)?;
            self.push_pass(if blended.is_some() { Pass { mode: Mode::Blend, ..pass } } else { pass })?;
            added.into_iter().for_each(|texture| self.release(texture));
            partial = Some(target);
        }
        Ok(())
    }

    fn conv_pass(
        &mut self,
        layer: &TunedLayer,
        slice: &Slice,
        (target, part): (usize, &Part),
        partial: Option<usize>,
        finishes: bool,
    ) -> Result<Pass> {
        let &TunedLayer { node, conv, variant, blocking, weights, ref layout, .. } = layer;
        let (naive, split_k) = (variant == Variant::Naive, matches!(variant, Variant::SplitK(_)));
        let (format, groups) = (self.plan.textures[target].format, slice.weight_order.groups);
        let (patch, iterations) = ([slice.patch[0].len(), slice.patch[1].len()], slice.input_groups.len());
        let writer = Writer {
            natural: layout.is_natural(),
            groups,
            split_k,
            ..self.writer(format, part.layers.len(), layer.stacked)
        };
        let source_layout =
            if let Some((_, layout)) = layer.widened { layout } else { self.packed(node.inputs[0].node)?.1 };
        let unrolled = blocking.weights != Weights::Texture || conv.is_depthwise() || conv.inputs <= 4;
        let in_block = matches!(blocking.weights, Weights::Block { .. });
        let parameters = Parameters {
            writer: if naive { Writer { local_size: [1, 1], ..writer } } else { writer },
            formula: if finishes { FormulaText::new(self.graph, node, format) } else { FormulaText::default() },
            unrolled: Unrolled {
                weights: PassWeights::new(slice, blocking.weights.is_literal().then_some(&weights.values), unrolled),
                cell: blocking.cell,
                patch,
                stride: conv.stride,
                dilation: conv.dilation,
                lanes: lanes(conv),
                wide: layer.widened.is_some(),
                order: variant.order(),
            },
            adds_partial: partial.is_some(),
            finishes,
            cell: blocking.cell,
            groups,
            stride: conv.stride,
            dilation: conv.dilation,
            patch,
            // Whether a larger kernel reaches outside differs from tile to tile, and each answer would be a program.
            pads_with_zeros: !conv.repeats_edge
                && (conv.taps() > 1 || conv.reaches_outside(node.inputs[0].dims, node.dims)),
            source_cell: source_layout.is_natural().then_some(source_layout.cell),
            depthwise: conv.is_depthwise(),
            sums_lanes: sums_lanes(conv),
            zero_filled: is_zero_filled(conv),
            lanes: lanes(conv),
            weights: blocking.weights.name(),
            capacity: if in_block { slice.vectors.len() } else { 0 },
            tile: matches!(variant, Variant::Shared(_)).then(|| blocking.shared_tile(conv)),
        };

        let (template, taps) = match variant {
            Variant::Naive => ("conv/naive", patch),
            Variant::Winograd { .. } => ("conv/winograd", conv.kernel),
            Variant::Shared(_) => ("conv/shared", patch),
            Variant::SplitK(_) => ("software/conv_split_k", patch),
            Variant::Direct(..) | Variant::Wide(..) => ("conv/conv", patch),
            Variant::Staged(_) => unreachable!("it has passes of its own"),
        };
        let mut given = ShaderInputs::default();
        let mut origin = [1, 0].map(|axis| conv.source(axis, 0, slice.patch[axis].start) as i32);
        if let Some((texture, layout)) = layer.widened {
            given.textures.push(("source".into(), Binding::Texture(texture)));
            given.uniforms.extend(layout.uniforms("source_layout", [0, 0], layout.dims));
            origin[0] += 3;
        } else {
            self.bind(&mut given, "source", &node.inputs[0])?;
        }
        given.textures.extend(partial.map(|texture| ("partial".into(), Binding::Texture(texture))));
        given.uniforms.extend([
            ("first_input".into(), Uniform::int(slice.input_groups.start)),
            ("iterations".into(), Uniform::int(iterations)),
            ("origin".into(), Uniform::Ivec2(origin)),
        ]);
        given.uniforms.extend(split_k.then(|| ("taps".into(), Uniform::xy(patch))));
        let (sums, source_bytes) = (part.layers.len(), given.textures[0].1.texel_bytes(&self.plan.textures));
        let texels = texels_read(blocking.cell, taps, conv, layer.widened.is_some());
        let own = texels.min(layout.phases() * conv.stride[0] * conv.stride[1]);
        let mut cost = Cost { multiply_adds: 4 * (slice.vectors.len() - groups) * layout.phases(), ..Cost::NONE }
            .fetching(iterations * texels, iterations * own, source_bytes);
        cost.iterations = if unrolled && !naive { 1 } else { iterations };
        if let Some(texture) = partial {
            cost = cost.fetching(sums, sums, self.plan.textures[texture].format.texel_bytes());
        }
        if blocking.weights == Weights::Texture {
            given.textures.push(("weights".into(), Binding::List(weights.values.clone())));
            given.uniforms.extend([
                ("first_weight".into(), Uniform::int(slice.vectors.start)),
                ("group_weights".into(), Uniform::int(weights.values.len() / 4 / layout.groups())),
            ]);
            cost = cost.fetching(slice.vectors.len(), 0, 16);
        }
        if finishes {
            self.bind_operands(&mut given, node)?;
            cost = self.with_operands(cost, node, sums);
        }

        let setup = self.setup_for(template, &parameters, layout, given)?;
        let block = in_block.then(|| (weights.values.clone(), 4 * slice.vectors.start..4 * slice.vectors.end));
        Ok(Pass { block, ..Pass::over(&setup, target, part, parameters.writer.mode(), cost) })
    }
}
