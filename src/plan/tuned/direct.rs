//! The passes of every variant but the staged one.
//!
//! Most layers are one pass for each range of output groups. Where a sum is too long for that, the earlier passes
//! leave it in a scratch texture, and the last adds that, applies the formula and writes the result.

use serde::Serialize;

use super::shared::{Staging, dispatched_parts};
use super::unrolled::{PassWeights, Unrolled, texels_read};
use super::weights::{PackedWeights, Slice, UNUSED_VECTORS, block_capacity, is_zero_filled};
use crate::data::error::Result;
use crate::data::op::{Conv, chunks};
use crate::data::program::{Dispatch, Mode, Uniform};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};
use crate::graph::Node;
use crate::plan::formula::FormulaText;
use crate::plan::layout::{Layout, Part};
use crate::plan::planner::{Planner, ShaderInputs, Writer};
use crate::plan::variant::{Blocking, Order, Variant, Weights, lanes, sums_lanes, texels_per_group};
use crate::plan::{Binding, Block, Cost, Pass, Piece};

/// More addresses than these would take the registers of sums.
const MAX_BORDER_LINES: usize = 9;
/// Where addresses are kept, a loop's body has all steps of a kernel of up to so many taps.
const MAX_WRITTEN_TAPS: usize = 9;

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
    /// The rows and columns of the kernel that the pass sums, and that one iteration does.
    patch: [usize; 2],
    iteration_patch: [usize; 2],
    /// How many steps are written out, within the loop if there is one.
    copies: usize,
    /// Tests that never fail keep a GPU's compiler from holding more fetches than there are registers for.
    guards: bool,
    /// The weights of a tap are not fetched before its turn.
    guards_taps: bool,
    guards_weights: bool,
    /// A term names all its weights before its products. If not, each is used up before the next.
    weights_first: bool,
    pads_with_zeros: bool,
    natural_source: bool,
    /// How many rows and columns an invocation reads, if their addresses are worked out once and zeros come from the
    /// texture's border.
    border_lines: Option<[usize; 2]>,
    /// For a layer that has programs of its own anyway: the source's cell, and whether that is one stack.
    source_cell_bits: Option<[u32; 2]>,
    layered_source: bool,
    texels_per_group: Option<[usize; 2]>,
    sums_lanes: bool,
    zero_filled: bool,
    lanes: &'static [&'static str],
    weights: &'static str,
    /// The `vec4`s of the uniform block.
    capacity: usize,
    staging: Option<Staging>,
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
        let (caps, mut blocking, mut variant) = (&self.settings.caps, variant.blocking(), variant);
        let shared = matches!(variant, Variant::Shared(..));
        let unwrapped = shared.then(|| Layout::unwrapped(node.dims, blocking.cell, caps)).flatten();
        // A work group can only share what its cells read if they lie side by side.
        if shared && unwrapped.is_none() {
            blocking.weights = Weights::Texture;
            variant = Variant::Direct(blocking, Order::ByTap);
        }
        let whole_ranges = conv.outputs.div_ceil(4).is_multiple_of(blocking.groups);
        let stacked = (blocking.weights == Weights::Texture && whole_ranges)
            && (conv.groups == 1 || texels_per_group(conv).is_some());
        let layout = unwrapped
            .map_or_else(|| Layout::for_groups(node.dims, blocking.cell, blocking.groups, stacked, caps), Ok)?;
        let widened =
            matches!(variant, Variant::Wide(..)).then(|| self.widen(&node.inputs[0], conv.repeats_edge)).transpose()?;
        let layer = TunedLayer { node, conv, variant, blocking, weights, layout, stacked, widened };

        let result = self.packed_result(layout, format);
        let parts: Vec<Part> = if stacked {
            layout.stacked_parts(blocking.groups).collect()
        } else if let Variant::Shared(_, [_, height, depth]) = variant {
            // A row of work groups must stay within the bound on a dispatch's work.
            let row = 2 * conv.inputs.max(16) * conv.taps() * 4 * layout.phases() * layout.width.max(8) * height;
            let ranges = (self.settings.caps.policy.most_work / (row * blocking.groups) as u64).max(depth as u64);
            dispatched_parts(&layout, blocking.groups << ranges.min(1 << 16).ilog2())
        } else {
            weights.group_ranges.iter().flat_map(|(groups, _)| layout.parts_of(groups.clone())).collect()
        };
        parts.iter().try_for_each(|part| self.sum_part(&layer, part, result.texture()))?;
        // One look at many groups saves draws.
        let stacks = chunks(0..layout.groups(), layout.groups_in_a_stack()).flat_map(|groups| layout.parts_of(groups));
        for part in if stacked { parts } else { stacks.collect() } {
            self.check_overflow(result.texture(), part.layers, part.area)?;
        }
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
            match blended {
                _ if finishes => self.push_bands(&pass),
                Some(_) => self.push_pass(Pass { mode: Mode::Blend, ..pass })?,
                None => self.push_pass(pass)?,
            }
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
        let (format, groups) = (self.plan.textures[target].format, slice.weight_order.groups);
        let (patch, input_groups) = (slice.patch.clone().map(|range| range.len()), slice.input_groups.len());
        let (unrolled_groups, iteration_patch) = blocking.unroll.within(input_groups, patch);
        let iteration_taps = iteration_patch[0] * iteration_patch[1];
        let iterations = input_groups / unrolled_groups * (patch[0] * patch[1] / iteration_taps);
        // Such a shader finds its addresses once, before the loop.
        assert!(variant.order() == Order::ByTap || iteration_patch == patch, "an iteration by channel has all taps");
        // Other layers can share a loop, so it stays unless none of this kind would go round twice.
        let loops = blocking.unroll.loops && (iterations > 1 || (conv.inputs > 4 && !conv.is_depthwise()));

        let (template, local_size) = match variant {
            Variant::Naive => ("conv/naive", Some([1; 3])),
            Variant::Winograd(Blocking { cell: [1, _], .. }) => ("conv/winograd_rows", None),
            Variant::Winograd(_) => ("conv/winograd", None),
            Variant::Shared(_, local_size) => ("conv/shared", Some(local_size)),
            Variant::Direct(..) | Variant::Wide(..) => ("conv/conv", None),
            Variant::Staged(_) => unreachable!("it has passes of its own"),
        };
        let source_layout =
            if let Some((_, layout)) = layer.widened { layout } else { self.packed(node.inputs[0].node)?.1 };
        let sums = groups * layout.phases();
        let natural = layout.is_natural() && source_layout.is_natural();
        let mut writer = Writer { natural, groups, ..self.writer(format, sums, layer.stacked) };
        writer.local_size = local_size.unwrap_or(writer.local_size);
        let in_block = matches!(blocking.weights, Weights::Block { .. });
        let literals = blocking.weights.is_literal().then_some(&weights.values);
        // Whether a larger kernel reaches outside differs from tile to tile, and each answer would be a program.
        let pads_with_zeros =
            !conv.repeats_edge && (conv.taps() > 1 || conv.reaches_outside(node.inputs[0].dims, node.dims));
        let (caps, taps) = (&self.settings.caps, [0, 1].map(|axis| patch[axis].min(conv.kernel[axis])));
        let lines = [0, 1]
            .map(|axis| (conv.source(axis, blocking.cell[axis] - 1, taps[axis] - 1) - conv.origin[axis]) as usize + 1);
        let layered_source = natural && in_block && source_layout.groups() <= source_layout.groups_in_a_stack();
        let keeps_addresses = match variant {
            Variant::Winograd(_) => blocking.cell[0] == 1,
            Variant::Direct(..) => caps.policy.keeps_addresses(),
            _ => false,
        };
        // ES has no borders.
        let samples_border = keeps_addresses && natural && in_block && pads_with_zeros && !caps.level.es;
        let copies = match loops {
            true if keeps_addresses && conv.taps() <= MAX_WRITTEN_TAPS => patch[0] * patch[1] / iteration_taps,
            true => 1,
            false => iterations,
        };
        let mut formula = if finishes { self.formula(node, format) } else { FormulaText::default() };
        formula.reports_nan = finishes && self.settings.trusts(variant, format);
        let reports_overflow = formula.reports_nan && self.settings.reports_overflow();
        let parameters = Parameters {
            formula,
            unrolled: Unrolled {
                weights: PassWeights::new(slice, literals, [unrolled_groups, iteration_taps], loops),
                cell: blocking.cell,
                patch: iteration_patch,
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
            iteration_patch,
            guards_taps: matches!(blocking.weights, Weights::Texture | Weights::Buffer)
                && unrolled_groups * iteration_taps > 1
                && lanes(conv).len() > 1,
            guards_weights: blocking.unroll.weight_by_weight,
            guards: !caps.policy.is_software(),
            weights_first: variant.order() == Order::ByChannel || layout.phases() >= 8,
            copies,
            pads_with_zeros,
            natural_source: natural,
            border_lines: (samples_border && lines[0] + lines[1] <= MAX_BORDER_LINES).then_some(lines),
            source_cell_bits: (natural && in_block).then_some(source_layout.cell.map(usize::ilog2)),
            layered_source,
            texels_per_group: texels_per_group(conv),
            sums_lanes: sums_lanes(conv),
            zero_filled: is_zero_filled(conv),
            lanes: lanes(conv),
            weights: blocking.weights.name(),
            capacity: match blocking.weights {
                Weights::Block { .. } if loops => block_capacity(&self.settings.caps),
                Weights::Block { .. } => slice.vectors.len(),
                Weights::Literal { .. } | Weights::Texture | Weights::Buffer => 0,
            },
            staging: (blocking.weights == Weights::Buffer)
                .then(|| Staging::new(conv, blocking, writer.local_size, unrolled_groups)),
            writer,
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
        // The shader finds where the inputs of such a layer's output group start.
        let skipped = texels_per_group(conv).map_or(0, |_| conv.inputs_of(4 * part.group).start / 4);
        given.uniforms.extend([
            ("first_input".into(), Uniform::int(slice.input_groups.start - skipped)),
            ("iterations".into(), Uniform::int(if loops { iterations / copies } else { iterations })),
            ("origin".into(), Uniform::Ivec2(origin)),
        ]);
        if matches!(blocking.weights, Weights::Texture | Weights::Buffer) {
            given.uniforms.extend([
                ("first_weight".into(), Uniform::int(slice.vectors.start)),
                ("range_weights".into(), Uniform::int(weights.values.len() / 4 / weights.group_ranges.len())),
            ]);
        }
        if blocking.weights == Weights::Texture {
            let in_halves = format.is_half() && weights.suits_halves && !self.settings.caps.policy.is_software();
            let list = if in_halves { Binding::HalfList } else { Binding::List };
            given.textures.push(("weights".into(), list(weights.values.clone())));
        }

        let bytes = |name: &str| {
            let binding = given.textures.iter().find(|(known, _)| known == name);
            binding.map_or(0, |(_, binding)| binding.texel_bytes(&self.plan.textures))
        };
        let fetched_patch =
            if variant.transforms() { iteration_patch.map(|taps| taps.min(3)) } else { iteration_patch };
        let texels = texels_read(blocking.cell, fetched_patch, conv, layer.widened.is_some());
        let own = input_groups * texels.min(layout.phases() * conv.stride[0] * conv.stride[1]);
        let mut cost = Cost { multiply_adds: 4 * (slice.vectors.len() - groups) * layout.phases(), ..Cost::NONE };
        cost.iterations = iterations / copies;
        cost = match parameters.staging.map(|staging| staging.fetches()) {
            Some([texels, weights]) => (cost.fetching(iterations * weights + groups, 0, 16)).fetching(
                iterations * texels,
                own.div_ceil(parameters.writer.local_size[2]),
                bytes("source"),
            ),
            None => cost.fetching(iterations * unrolled_groups * texels, own, bytes("source")),
        };
        if blocking.weights == Weights::Texture {
            cost = cost.fetching(slice.vectors.len(), 0, bytes("weights"));
        }
        if partial.is_some() {
            cost = cost.fetching(sums, sums, bytes("partial"));
        }
        if finishes {
            self.bind_operands(&mut given, node)?;
            cost = self.with_operands(cost, node, sums);
        }

        let setup = self.setup_for(template, &parameters, layout, given)?;
        let mode = match parameters.writer.mode() {
            Mode::Dispatch(dispatch) => Mode::Dispatch(Dispatch { depth: part.layers.len() / sums, ..dispatch }),
            mode => mode,
        };
        let bound = match blocking.weights {
            Weights::Block { .. } => {
                Some(4 * (slice.vectors.start - UNUSED_VECTORS)..4 * (slice.vectors.start + parameters.capacity))
            }
            Weights::Buffer => Some(0..weights.values.len()),
            Weights::Literal { .. } | Weights::Texture => None,
        };
        let block = bound.map(|floats| Block {
            values: weights.values.clone(),
            floats,
            is_storage: parameters.staging.is_some(),
        });
        Ok(Pass { block, reports_overflow, ..Pass::over(&setup, target, part, mode, cost) })
    }
}
