//! Walks a graph, gives each tensor a texture for as long as it is needed, and hands each node to its engine.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use super::glsl::Shaders;
use super::layout::{Layout, Part};
use super::tuned::variant::{Choices, Variant};
use super::tuned::weights::PackedWeights;
use super::{Action, Binding, Cost, Layer, MAX_WORK, Pass, Piece, Plan, Setup, Step, glsl};
use crate::data::caps::Caps;
use crate::data::error::Result;
use crate::data::memory::Region;
use crate::data::op::{Combine, Dims, Op, Resample, strides_of};
use crate::data::options::{Engine, Precision};
use crate::data::program::{Mode, Shader, Uniform};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};
use crate::graph::{Edge, Graph, Node};

/// The invocations of a compute shader's work group, each way.
pub(super) const WORK_GROUP: [usize; 2] = [8, 8];

/// What a plan is made for.
#[derive(Debug, Clone)]
pub struct Settings {
    pub caps: Caps,
    pub engine: Engine,
    pub precision: Precision,
    /// The input is 8-bit samples, which are uploaded as they are.
    pub byte_input: bool,
    pub choices: Choices,
}

/// What does not depend on sizes, and so is kept from one plan to the next.
pub struct Memo {
    pub(super) shaders: Shaders,
    pub(super) weights: HashMap<(u64, Variant), Arc<PackedWeights>>,
}

impl Memo {
    pub fn new(caps: &Caps) -> Result<Self> {
        Ok(Self { shaders: Shaders::new(caps)?, weights: HashMap::new() })
    }

    /// Lets go of weights that `choices` no longer refers to.
    pub fn keep_only(&mut self, choices: &Choices) {
        self.weights.retain(|(layer, variant), _| choices.get(layer) == Some(variant));
    }
}

/// A node's result. The classic engine needs it one channel a texture; everything else needs it packed.
#[derive(Default, Clone)]
pub(super) struct Held {
    pub packed: Option<(Binding, Layout)>,
    /// Batch entry by batch entry.
    pub channels: Vec<usize>,
}

pub struct Planner<'a> {
    pub(super) graph: &'a Graph,
    pub(super) settings: &'a Settings,
    pub(super) memo: &'a mut Memo,
    pub(super) plan: Plan,
    pub(super) held: Vec<Held>,
    free: Vec<usize>,
}

/// The parameters of `target.glsl`.
#[derive(Serialize, Hash, Clone)]
pub(super) struct Stage {
    /// The format that a compute shader writes; `None` for a fragment shader.
    pub image: Option<String>,
    pub local_size: [usize; 2],
    pub targets: usize,
    pub stacked: bool,
}

impl Stage {
    pub fn mode(&self) -> Mode {
        if self.image.is_some() { Mode::Dispatch(self.local_size) } else { Mode::Triangle }
    }
}

/// The parameters of `formula.glsl`.
#[derive(Serialize, Hash, Clone, Default)]
pub(super) struct FormulaText {
    lines: Vec<String>,
    functions: Vec<&'static str>,
    broadcasts: Vec<Broadcast>,
    half: bool,
    spare_lanes: bool,
}

#[derive(Serialize, Hash, Clone)]
struct Broadcast {
    /// The operand is one constant for each channel.
    pixels: bool,
    channels: bool,
}

impl<'a> Planner<'a> {
    pub fn plan(graph: &'a Graph, settings: &'a Settings, memo: &'a mut Memo) -> Result<Plan> {
        let held = vec![Held::default(); graph.nodes.len()];
        let mut planner = Self { graph, settings, memo, plan: Plan::default(), held, free: Vec::new() };
        let formats = storage_formats(graph, settings);
        for ((index, node), released) in graph.nodes.iter().enumerate().zip(graph.releases()) {
            planner.node(index, formats[index]).map_err(|error| error.within(format_args!("layer {:?}", node.name)))?;
            for node in released {
                let Held { packed, channels } = std::mem::take(&mut planner.held[node]);
                planner.free.extend(channels);
                if let Some((Binding::Texture(texture), _)) = packed {
                    planner.release(texture);
                }
            }
        }
        planner.plan.steps = super::barriers::insert(std::mem::take(&mut planner.plan.steps));
        Ok(planner.plan)
    }

    fn node(&mut self, index: usize, format: Format) -> Result<()> {
        let node = &self.graph.nodes[index];
        let (name, operator, multiply_adds) = (node.name.clone(), node.op.name(), node.multiply_adds());
        self.plan.layers.push(Layer { name, operator, dims: node.dims, multiply_adds, result: Vec::new() });
        let result = match &node.op {
            Op::Constant(values) => {
                let layout = self.layout(node.dims, [1, 1], true)?;
                self.held[index].packed = Some((Binding::Constant(values.clone(), layout), layout));
                return Ok(());
            }
            &Op::Input { index: input, strides } => {
                let pieces = match self.classic_input(index) {
                    Some(pieces) => pieces,
                    None => vec![self.packed_result(self.layout(node.dims, [1, 1], false)?, format)],
                };
                let region = Region { strides, origin: node.origin, dims: node.dims };
                pieces.iter().for_each(|piece| self.push(Action::Upload { input, region, to: piece.clone() }));
                pieces
            }
            Op::Conv(conv) if self.settings.engine == Engine::Classic => self.classic(node, conv)?,
            Op::Conv(conv) => vec![self.tuned(node, conv, format)?],
            _ => vec![self.operator(node, format)?],
        };
        for piece in &result {
            match *piece {
                Piece::Packed { texture, layout } => {
                    self.held[index].packed = Some((Binding::Texture(texture), layout));
                    self.download(piece);
                }
                Piece::Channel { texture, .. } => self.held[index].channels.push(texture),
            }
        }
        self.plan.layers[index].result = result;
        Ok(())
    }

    /// Reads a piece of the current layer back, for each output that the layer is.
    pub(super) fn download(&mut self, piece: &Piece) {
        let graph = self.graph;
        let layer = self.plan.layers.len() - 1;
        for (index, output) in graph.outputs.iter().enumerate() {
            if let Some(edge) = output.edge.filter(|edge| edge.node == layer) {
                let origin = [0, 1].map(|axis| graph.nodes[layer].origin[axis] + edge.origin[axis]);
                let region =
                    Region { strides: strides_of(output.whole, output.channels_last), origin, dims: edge.dims };
                self.push(Action::Download { output: index, region, from: piece.clone(), corner: edge.origin });
            }
        }
    }

    pub(super) fn layout(&self, dims: Dims, block: [usize; 2], stacked: bool) -> Result<Layout> {
        Layout::new(dims, block, stacked, &self.settings.caps)
    }

    pub(super) fn packed_result(&mut self, layout: Layout, format: Format) -> Piece {
        Piece::Packed { texture: self.texture(layout.texture(format)), layout }
    }

    /// The smallest free texture that will do, or a new one.
    pub(super) fn texture(&mut self, spec: TextureSpec) -> usize {
        let textures = &mut self.plan.textures;
        let fitting = (0..self.free.len()).rev().filter(|&at| textures[self.free[at]].covers(&spec));
        match fitting.min_by_key(|&at| textures[self.free[at]].bytes()) {
            Some(at) => self.free.swap_remove(at),
            None => {
                textures.push(spec);
                textures.len() - 1
            }
        }
    }

    pub(super) fn release(&mut self, texture: usize) {
        self.free.push(texture);
    }

    pub(super) fn push(&mut self, action: Action) {
        self.plan.steps.push(Step { layer: self.plan.layers.len() - 1, action });
    }

    /// Adds a pass in bands of bounded work, and a check on what it stored in 16 bits.
    pub(super) fn push_pass(&mut self, pass: Pass) -> Result<()> {
        let Area { y, width, height, .. } = pass.area;
        let band = ((MAX_WORK / (pass.cost.work() * width as u64)) as usize).max(1);
        // A pass that discards is cheap, and a band of it with nothing to write would look like a dropped draw.
        let band = if pass.mode == Mode::Partial {
            height
        } else if band > 8 {
            band / 8 * 8
        } else {
            band
        };
        for top in (0..height).step_by(band) {
            let area = Area { y: y + top, height: band.min(height - top), ..pass.area };
            self.push(Action::Pass(Pass { area, ..pass.clone() }));
        }
        let spec = self.plan.textures[pass.target];
        if spec.format.is_half() && pass.mode != Mode::Partial {
            #[derive(Serialize, Hash)]
            struct Parameters {
                packed: bool,
            }
            let shader = self.memo.shaders.get(
                "probe/overflow",
                false,
                &Parameters { packed: spec.kind == TextureKind::Array },
            )?;
            let target = self.texture(TextureSpec { kind: TextureKind::Plain, format: Format::R8, layers: 1, ..spec });
            self.release(target);
            let samplers = vec![("stored".into(), Binding::Texture(pass.target))];
            let uniforms = vec![("layers".into(), Uniform::ivec2([pass.layers.start, pass.layers.end]))];
            self.push_pass(Pass {
                cost: Cost { multiply_adds: 0, fetches: pass.layers.len() },
                ..Pass::new(
                    &Arc::new(Setup { samplers, uniforms, ..Setup::new(shader) }),
                    target,
                    pass.area,
                    Mode::OverflowCheck,
                )
            })?;
        }
        Ok(())
    }

    pub(super) fn stage(&self, format: Format, targets: usize, stacked: bool) -> Stage {
        let image = self.settings.engine.is_compute().then(|| format.qualifier());
        Stage { image, local_size: WORK_GROUP, targets, stacked }
    }

    pub(super) fn formula_text(&self, node: &Node, format: Format) -> FormulaText {
        let (lines, functions) = glsl::statements(&node.formula);
        let broadcast = |edge: &Edge| Broadcast {
            pixels: matches!((&self.graph.nodes[edge.node].op, edge.dims), (Op::Constant(values), [1, c, 1, 1]) if values.len() == c),
            channels: edge.dims[1] == 1,
        };
        let broadcasts = node.operands.iter().map(broadcast).collect();
        FormulaText {
            lines,
            functions,
            broadcasts,
            half: format.is_half(),
            spare_lanes: format.lanes() == 4 && !node.dims[1].is_multiple_of(4),
        }
    }

    /// Lets a shader read `edge` through the sampler `name` and the layout `name_layout`.
    pub(super) fn bind(&mut self, setup: &mut Setup, name: &str, edge: &Edge) -> Result<()> {
        let (binding, layout) = match self.held[edge.node].packed.clone() {
            Some(packed) => packed,
            None => self.pack(edge.node)?,
        };
        setup.samplers.push((name.to_owned().into(), binding));
        setup.uniforms.extend(layout.uniforms(&format!("{name}_layout"), edge.origin, edge.dims));
        Ok(())
    }

    pub(super) fn bind_operands(&mut self, setup: &mut Setup, node: &Node) -> Result<()> {
        node.operands
            .iter()
            .enumerate()
            .try_for_each(|(index, edge)| self.bind(setup, &format!("operand{index}"), edge))
    }
}

impl Setup {
    pub(super) fn new(shader: Arc<Shader>) -> Self {
        Self { shader, samplers: Vec::new(), image: None, uniforms: Vec::new(), kernels: None }
    }

    /// For a shader that includes `target.glsl`.
    pub(super) fn writing(shader: Arc<Shader>, layout: &Layout) -> Self {
        Self { uniforms: layout.uniforms("target", [0, 0], layout.dims).into(), ..Self::new(shader) }
    }
}

impl Pass {
    pub(super) fn new(setup: &Arc<Setup>, target: usize, area: Area, mode: Mode) -> Self {
        Self {
            setup: setup.clone(),
            uniforms: Vec::new(),
            block: None,
            target,
            layers: 0..1,
            area,
            mode,
            cost: Cost::default(),
        }
    }

    pub(super) fn over(setup: &Arc<Setup>, target: usize, part: &Part, mode: Mode, cost: Cost) -> Self {
        Self {
            uniforms: vec![part.uniform()],
            layers: part.layers.clone(),
            cost,
            ..Self::new(setup, target, part.area, mode)
        }
    }
}

impl Settings {
    /// The most exact format that this driver can draw `channels` channels to.
    pub(super) fn exact_format(&self, channels: usize) -> Format {
        match (self.caps.float_targets, channels) {
            (true, 1) => Format::R32F,
            (true, _) => Format::Rgba32F,
            (false, _) => Format::Rgba16F,
        }
    }
}

/// The format in which each node's result is stored.
fn storage_formats(graph: &Graph, settings: &Settings) -> Vec<Format> {
    // Outputs stay exact, and so do sums over an axis and their terms: squares overflow 16 bits all too easily.
    let mut exact = vec![settings.precision == Precision::F32; graph.nodes.len()];
    graph.output_edges().for_each(|edge| exact[edge.node] = true);
    for (index, node) in graph.nodes.iter().enumerate() {
        if let Op::Resample(Resample { combine: Combine::Sum, .. }) = node.op {
            exact[index] = true;
            exact[node.inputs[0].node] |= matches!(graph.nodes[node.inputs[0].node].op, Op::Map);
        }
    }
    let format = |(node, exact): (&Node, bool)| match (&node.op, node.dims[1], settings.byte_input) {
        // ES cannot load an image of single bytes.
        (Op::Input { .. }, 1, true) if settings.engine != Engine::ComputeNaive => Format::R8,
        (Op::Input { .. }, _, true) => Format::Rgba8,
        (Op::Input { .. }, 1, false) => Format::R32F,
        (Op::Input { .. }, _, false) => Format::Rgba32F,
        (_, channels, _) if exact || channels == 1 => settings.exact_format(channels),
        _ => Format::Rgba16F,
    };
    graph.nodes.iter().zip(exact).map(format).collect()
}
