//! The operators other than convolution, which all GL engines share. An invocation computes one texel, but
//! in a matrix product several.

use serde::Serialize;

use super::formula::FormulaText;
use super::layout::Layout;
use super::planner::{Planner, Settings, ShaderInputs, Writer};
use super::variant::registers;
use super::{Binding, Cost, Pass, Piece, software};
use crate::data::error::Result;
use crate::data::op::{Blob, Combine, Op, Remap};
use crate::data::policy::Renderer;
use crate::data::program::Uniform;
use crate::data::texture::Format;
use crate::graph::{Edge, Node};

/// Only a map with so many pixels repays a program of its own for simpler addresses.
const LARGE_MAP: usize = 1 << 16;

#[derive(Serialize, Hash)]
struct Parameters {
    writer: Writer,
    formula: FormulaText,
    sources: usize,
    /// The channels of a texel come from different texels, so each is computed by itself.
    by_lane: bool,
    lanes: usize,
    /// They are the iterations of a loop, since four side by side would not fit the GPU's registers.
    loops_over_lanes: bool,
    axis: usize,
    carries: bool,
    /// Some places get a constant.
    fills: bool,
    combine: Combine,
    /// A product's second matrix is read as a list.
    listed: bool,
    /// For each of its matrices, whether each four columns lie equally far apart, so that one address serves them.
    strided: [bool; 2],
    /// The axes along which a fetch is given coordinates, and whether those differ from channel to channel.
    computed: Vec<(usize, bool)>,
}

impl Planner<'_> {
    pub(super) fn operator(&mut self, node: &Node, format: Format) -> Result<Piece> {
        self.operator_from(&format!("ops/{}", node.op.name()), node, format, false)
    }

    /// A one-channel tensor with four neighbouring pixels in each texel. The caller releases the texture.
    pub(super) fn widen(&mut self, edge: &Edge, repeats_edge: bool) -> Result<(usize, Layout)> {
        let dims = [edge.dims[0], 4, edge.dims[2], edge.dims[3] + 3];
        let (formula, operands) = Default::default();
        let node =
            Node { op: Op::Map, inputs: vec![*edge], formula, operands, dims, ..self.graph.nodes[edge.node].clone() };
        let texture = self.operator_from("conv/widen", &node, self.settings.exact_format(4), !repeats_edge)?.texture();
        Ok((texture, self.layout(dims, [1, 1], true)?))
    }

    /// As many as there are sums and targets for, since all share the fetches of their rows. The four terms at hand
    /// take registers too.
    fn product_columns(&self, node: &Node) -> usize {
        let caps = &self.settings.caps;
        let most = match caps.policy.renderer {
            _ if caps.policy.is_cramped() => 1,
            Renderer::Gpu(budget) => budget.texture_sums.min(4),
            Renderer::Software | Renderer::Llvmpipe => 8,
        };
        most.min(registers(self.settings.engine, caps)).min(node.untiled[3].next_power_of_two())
    }

    /// Whether a concatenation's groups can be copied four at a time. On a GPU, addresses are most of its work.
    fn joins_in_fours(&self, node: &Node) -> bool {
        let Settings { caps, engine, .. } = self.settings;
        let has_room = !caps.policy.is_software() && !caps.policy.is_cramped() && registers(*engine, caps) >= 4;
        has_room && node.operands.is_empty() && node.inputs.iter().all(|edge| edge.dims[1].is_multiple_of(16))
    }

    pub(super) fn operator_from(&mut self, template: &str, node: &Node, format: Format, fills: bool) -> Result<Piece> {
        let split_k = software::splits_product(node, self.settings.engine, &self.settings.caps);
        let (template, columns, groups) = match node.op {
            _ if split_k => ("software/matmul_split_k", 4, 2),
            Op::MatMul => (template, self.product_columns(node), 1),
            Op::Concat { axis: 1 } if self.joins_in_fours(node) => ("ops/concat_groups", 1, 4),
            _ => (template, 1, 1),
        };
        let mut parameters = Parameters {
            writer: Writer { groups, split_k, ..self.writer(format, columns * groups, true) },
            formula: self.formula(node, format),
            sources: node.inputs.len(),
            by_lane: false,
            lanes: node.dims[1].min(4),
            loops_over_lanes: false,
            axis: 0,
            carries: false,
            fills,
            combine: Combine::Sum,
            listed: false,
            strided: [false; 2],
            computed: Vec::new(),
        };
        let (mut lists, mut uniforms) = (Vec::new(), Vec::new());
        match &node.op {
            Op::Remap(remap) => {
                parameters.by_lane = !remap.keeps_texels();
                parameters.carries = remap.carries;
                parameters.fills = remap.shares.iter().flatten().any(Option::is_none);
                let (list, starts) = list_of_shares(remap);
                lists.push(("shares".into(), Binding::List(list)));
                uniforms.push(("starts".into(), Uniform::ivec4(starts)));
                let first =
                    |axis: usize| Uniform::Ivec4(remap.shares[axis][0].map_or([-1; 4], |it| it.map(|at| at as i32)));
                uniforms.extend([("first_batch".into(), first(0)), ("first_channel".into(), first(1))]);
            }
            Op::Resample(resample) => {
                (parameters.axis, parameters.by_lane) = (resample.axis, resample.axis == 1);
                parameters.combine = resample.combine;
                let list: Vec<_> =
                    resample.taps.iter().flat_map(|tap| [tap.index as f32, tap.weight, 0.0, 0.0]).collect();
                lists.push(("taps".into(), Binding::List(Blob::new(list))));
                uniforms.push(("width".into(), Uniform::Int(resample.width as i32)));
            }
            &Op::Concat { axis } => {
                parameters.axis = axis;
                parameters.by_lane = axis == 1 && node.inputs.iter().rev().skip(1).any(|edge| edge.dims[1] % 4 != 0);
            }
            &Op::Fetch { axes } => {
                let by_channel = node.inputs[1..].iter().map(|edge| edge.dims[1] > 1);
                parameters.computed = (0..4).filter(|&axis| axes[axis]).zip(by_channel).collect();
                parameters.by_lane = axes[1] || parameters.computed.iter().any(|&(_, by_channel)| by_channel);
            }
            Op::MatMul => {
                let (Edge { origin, dims, .. }, matrix) = (node.inputs[1], &self.graph.nodes[node.inputs[1].node]);
                // A constant needs no rearranging if it falls into whole texels as it is.
                if let (Op::Constant(values), 1) = (&matrix.op, dims[0])
                    && [columns, origin[1], dims[1], matrix.dims[3]].iter().all(|length| length.is_multiple_of(4))
                {
                    (parameters.listed, parameters.sources) = (true, 1);
                    lists.push(("matrix".into(), Binding::List(values.clone())));
                    uniforms.push(("listing".into(), Uniform::xy([matrix.dims[3] / 4, origin[1] / 4])));
                }
                for index in 0..if columns == 4 && !split_k { parameters.sources } else { 1 } {
                    let Edge { node, origin, dims } = node.inputs[index];
                    let whole = origin[1].is_multiple_of(4) && dims[3].is_multiple_of(4);
                    if let Some(step) = self.packed(node)?.1.step_in_fours().filter(|_| whole) {
                        parameters.strided[index] = true;
                        uniforms.push((format!("stride{index}").into(), Uniform::Ivec2(step)));
                    }
                }
            }
            Op::Map => {}
            Op::Input { .. } | Op::Constant(_) | Op::Conv(_) => unreachable!("these have planners of their own"),
        }
        parameters.loops_over_lanes =
            parameters.by_lane && (parameters.carries || self.settings.caps.policy.is_cramped());

        let layout = if split_k {
            Layout::in_pairs(node.dims, [1, columns], groups, &self.settings.caps)
        } else {
            Layout::for_groups(node.dims, [1, columns], groups, true, &self.settings.caps)
        }?;
        parameters.writer.natural = layout.is_natural() && node.untiled[2] * node.untiled[3] >= LARGE_MAP;
        let mut given = ShaderInputs { textures: lists, uniforms };
        for (index, edge) in node.inputs[..parameters.sources].iter().enumerate() {
            self.bind(&mut given, &format!("source{index}"), edge)?;
        }
        self.bind_operands(&mut given, node)?;
        let cost = self.with_operands(self.cost_of(node, &parameters), node, columns * groups);
        let (setup, result) =
            (self.setup_for(template, &parameters, &layout, given)?, self.packed_result(layout, format));
        for part in layout.stacked_parts(groups) {
            self.push_pass(Pass::over(&setup, result.texture(), &part, parameters.writer.mode(), cost))?;
        }
        Ok(result)
    }

    /// Without the formula's fetches.
    fn cost_of(&self, node: &Node, parameters: &Parameters) -> Cost {
        let (sums, lanes) = (parameters.writer.targets, if parameters.by_lane { parameters.lanes } else { 1 });
        let (mut multiply_adds, mut iterations) = (4 * sums * node.formula.0.len(), 1);
        // The fetches from lists and from the first source, and those of the second that no neighbour repeats.
        let [entries, texels, own] = match &node.op {
            Op::Remap(_) => [lanes * (2 + node.dims[..2].iter().filter(|&&length| length > 1).count()), lanes, 1],
            Op::Resample(resample) => {
                iterations = resample.width;
                let taps = lanes * resample.width * if resample.combine == Combine::Variance { 2 } else { 1 };
                [taps, taps, node.inputs[0].dims[resample.axis].div_ceil(node.dims[resample.axis]).min(taps)]
            }
            Op::Concat { .. } => [0, lanes * sums, sums],
            Op::Fetch { .. } => [0, lanes * node.inputs.len(), node.inputs.len()],
            Op::MatMul => {
                iterations = node.inputs[0].dims[3].div_ceil(4);
                multiply_adds += 16 * sums * iterations;
                [sums * iterations, 4 * iterations, 4 * iterations]
            }
            // A map has an input only to widen it, or to read all its groups.
            _ => node.inputs.first().map_or([0; 3], |edge| {
                iterations = edge.dims[1].div_ceil(4);
                [0, if node.dims[3] > edge.dims[3] { 4 } else { iterations }, iterations]
            }),
        };
        iterations *= if parameters.loops_over_lanes { lanes } else { 1 };
        let texel_bytes = node.inputs.first().map_or(0, |edge| self.texel_bytes(edge.node));
        Cost { multiply_adds, iterations, ..Cost::NONE }.fetching(entries, 0, 16).fetching(texels, own, texel_bytes)
    }
}

/// The fill value, then each axis's shares; and where each axis starts.
fn list_of_shares(remap: &Remap) -> (Blob, [usize; 4]) {
    let mut list = vec![remap.fill; 4];
    let starts = [0, 1, 2, 3].map(|axis| {
        let start = list.len() / 4;
        list.extend(
            remap.shares[axis].iter().flat_map(|share| share.map_or([-1.0; 4], |share| share.map(|at| at as f32))),
        );
        start
    });
    (Blob::new(list), starts)
}
