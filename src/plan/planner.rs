//! What every engine plans with: textures that are reused by lifetime, bindings, and passes of bounded work.

use std::hash::Hash;
use std::sync::Arc;

use serde::Serialize;

use super::formula::FormulaText;
use super::glsl::Shaders;
use super::layout::{Layout, Part};
use super::variant::{Variant, WORK_GROUP};
use super::{Action, Binding, Cost, Download, Pass, Piece, Plan, Setup, Step};
use crate::data::caps::{Caps, Counts};
use crate::data::error::Result;
use crate::data::memory::Region;
use crate::data::op::{Dims, strides_of};
use crate::data::options::{Engine, Precision};
use crate::data::program::{Dispatch, Mode, Name, Shader, Uniform};
use crate::data::texture::{Area, Format, TextureSpec};
use crate::graph::{Edge, Graph, Node};

/// What a plan is made for.
#[derive(Debug, Clone)]
pub struct Settings {
    pub caps: Caps,
    pub engine: Engine,
    pub precision: Precision,
    /// The input is 8-bit samples, which are uploaded as they are.
    pub byte_input: bool,
    /// The context is a host's, whose own occlusion query may keep a draw from being counted.
    pub hosted: bool,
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
    pub(super) shaders: &'a mut Shaders,
    pub(super) plan: Plan,
    pub(super) held: Vec<Held>,
    free: Vec<usize>,
}

/// The parameters of `target.glsl`.
#[derive(Serialize, Hash, Clone)]
pub(super) struct Writer {
    /// The format that a compute shader writes; `None` for a fragment shader.
    pub image: Option<String>,
    pub local_size: [usize; 3],
    pub targets: usize,
    /// The output groups of an invocation.
    pub groups: usize,
    pub stacked: bool,
    /// The target is known to be [natural](Layout::is_natural).
    pub natural: bool,
    /// The fragments of each 2x2 square work as a pair.
    pub split_k: bool,
}

/// What a shader is given. It is gathered first, since the shader must name the format of each image.
#[derive(Default)]
pub(super) struct ShaderInputs {
    pub textures: Vec<(Name, Binding)>,
    pub uniforms: Vec<(Name, Uniform)>,
}

impl Writer {
    pub fn mode(&self) -> Mode {
        if self.image.is_some() {
            Mode::Dispatch(Dispatch { local_size: self.local_size, depth: 1 })
        } else {
            Mode::Triangle
        }
    }
}

impl<'a> Planner<'a> {
    pub fn new(graph: &'a Graph, settings: &'a Settings, shaders: &'a mut Shaders) -> Self {
        let held = vec![Held::default(); graph.nodes.len()];
        Self { graph, settings, shaders, plan: Plan::default(), held, free: Vec::new() }
    }

    /// Plans a readback of a piece of the current layer, for each output that the layer is.
    pub(super) fn download(&mut self, piece: &Piece) {
        let graph = self.graph;
        let layer = self.plan.layers.len() - 1;
        for (index, output) in graph.outputs.iter().enumerate() {
            if let Some(edge) = output.edge.filter(|edge| edge.node == layer && output.rule.is_none()) {
                let origin = [0, 1].map(|axis| graph.nodes[layer].origin[axis] + edge.origin[axis]);
                let region =
                    Region { strides: strides_of(output.whole, output.channels_last), origin, dims: edge.dims };
                self.push(Action::Download(Download {
                    output: index,
                    region,
                    from: piece.clone(),
                    corner: edge.origin,
                }));
            }
        }
    }

    pub(super) fn layout(&self, dims: Dims, cell: [usize; 2], stacked: bool) -> Result<Layout> {
        Layout::new(dims, cell, stacked, &self.settings.caps)
    }

    pub(super) fn packed_result(&mut self, layout: Layout, format: Format) -> Piece {
        Piece::Packed { texture: self.texture(layout.texture(format)), layout }
    }

    /// The free texture that must grow least to hold `spec`, and of those the smallest; or a new one if that takes less.
    pub(super) fn texture(&mut self, spec: TextureSpec) -> usize {
        let textures = &mut self.plan.textures;
        let growth = |(at, &texture): (usize, &usize)| {
            let (free, grown) = (textures[texture], textures[texture].covering(&spec)?);
            Some(((grown.bytes() - free.bytes(), free.bytes()), at, grown))
        };
        let best = self.free.iter().enumerate().rev().filter_map(growth).min_by_key(|&(cost, ..)| cost);
        if let Some((_, at, grown)) = best.filter(|((more, _), ..)| *more < spec.bytes()) {
            textures[self.free[at]] = grown;
            return self.free.swap_remove(at);
        }
        textures.push(spec);
        textures.len() - 1
    }

    pub(super) fn release(&mut self, texture: usize) {
        self.free.push(texture);
    }

    pub(super) fn push(&mut self, action: Action) {
        self.plan.steps.push(Step { layer: self.plan.layers.len() - 1, action });
    }

    /// Adds a pass, and a check on what it stored in 16 bits.
    pub(super) fn push_pass(&mut self, pass: Pass) -> Result<()> {
        self.push_bands(&pass);
        if pass.mode == Mode::Partial { Ok(()) } else { self.check_overflow(pass.target, pass.array_layers, pass.area) }
    }

    /// Adds a pass in the fewest bands of bounded work.
    pub(super) fn push_bands(&mut self, pass: &Pass) {
        let Area { y, height, .. } = pass.area;
        let work = |height| Pass { area: Area { height, ..pass.area }, ..pass.clone() }.work();
        let most = self.settings.caps.policy.most_work;
        // A GPU works on squares of up to eight rows.
        let step = [8, 4, 1].into_iter().find(|&rows| work(rows) <= most).unwrap_or(1);
        // A pass that discards is cheap, and a band of it with nothing to write would look like a dropped draw.
        let steps = if pass.mode == Mode::Partial { height } else { (most / work(step)).max(1) as usize };
        let band = height.div_ceil(height.div_ceil(steps * step)).next_multiple_of(step);
        let is_half = self.plan.textures[pass.target].format.is_half();
        let reports_overflow = pass.reports_overflow || (is_half && self.settings.reports_overflow());
        for top in (0..height).step_by(band) {
            let area = Area { y: y + top, height: band.min(height - top), ..pass.area };
            self.push(Action::Pass(Pass { area, reports_overflow, ..pass.clone() }));
        }
    }

    /// A node's formula, for a result that is stored in `format`.
    pub(super) fn formula(&self, node: &Node, format: Format) -> FormulaText {
        FormulaText::new(self.graph, node, format, self.settings.reports_overflow())
    }

    pub(super) fn writer(&self, format: Format, targets: usize, stacked: bool) -> Writer {
        let image = self.settings.engine.is_compute().then(|| format.qualifier());
        Writer { image, local_size: WORK_GROUP, targets, groups: 1, stacked, natural: false, split_k: false }
    }

    /// A node's result as one packed tensor.
    pub(super) fn packed(&mut self, node: usize) -> Result<(Binding, Layout)> {
        self.held[node].packed.clone().map_or_else(|| self.pack(node), Ok)
    }

    /// Lets a shader read `edge` through the tensor `name` and the layout `name_layout`.
    pub(super) fn bind(&mut self, given: &mut ShaderInputs, name: &str, edge: &Edge) -> Result<()> {
        let (binding, layout) = self.packed(edge.node)?;
        given.textures.push((name.to_owned().into(), binding));
        given.uniforms.extend(layout.uniforms(&format!("{name}_layout"), edge.origin, edge.dims));
        Ok(())
    }

    /// The size of a texel of a node's packed result.
    pub(super) fn texel_bytes(&self, node: usize) -> usize {
        self.held[node].packed.as_ref().map_or(0, |(binding, _)| binding.texel_bytes(&self.plan.textures))
    }

    /// Adds the fetches of a node's formula for so many texels of results. Its operands must be bound.
    pub(super) fn with_operands(&self, cost: Cost, node: &Node, texels: usize) -> Cost {
        node.operands.iter().fold(cost, |cost, edge| {
            let own = if edge.dims[2..] == node.dims[2..] { texels } else { 0 };
            cost.fetching(texels, own, self.texel_bytes(edge.node))
        })
    }

    pub(super) fn bind_operands(&mut self, given: &mut ShaderInputs, node: &Node) -> Result<()> {
        node.operands
            .iter()
            .enumerate()
            .try_for_each(|(index, edge)| self.bind(given, &format!("operand{index}"), edge))
    }

    /// For a template that writes to `layout` in the engine's kind of shader.
    pub(super) fn setup_for(
        &mut self,
        template: &str,
        parameters: &(impl Serialize + Hash),
        layout: &Layout,
        given: ShaderInputs,
    ) -> Result<Arc<Setup>> {
        self.setup_in(self.settings.engine.is_compute(), template, parameters, layout, given)
    }

    /// The same in a `compute` shader, or else a fragment shader.
    pub(super) fn setup_in(
        &mut self,
        compute: bool,
        template: &str,
        parameters: &(impl Serialize + Hash),
        layout: &Layout,
        given: ShaderInputs,
    ) -> Result<Arc<Setup>> {
        let (mut samplers, mut images, mut formats) = (Vec::new(), Vec::new(), Vec::new());
        for (name, binding) in given.textures {
            let spec = match binding {
                Binding::Texture(texture) => Some(self.plan.textures[texture]),
                Binding::Constant(..) => binding.constant_texture(),
                Binding::List(_) | Binding::HalfList(_) => None,
            };
            let as_image = self.settings.caps.policy.is_llvmpipe() || (template == "conv/naive" && name == "source");
            match spec.filter(|_| as_image) {
                Some(spec) => {
                    formats.push((name, spec.format));
                    images.push(binding);
                }
                None => samplers.push((name, binding)),
            }
        }
        let shader = self.shaders.with_images(template, compute, parameters, formats)?;
        let mut setup = Setup { samplers, images, ..Setup::writing(shader, layout) };
        setup.uniforms.extend(given.uniforms);
        Ok(Arc::new(setup))
    }
}

impl Setup {
    pub(super) fn new(shader: Arc<Shader>) -> Self {
        Self { shader, samplers: Vec::new(), images: Vec::new(), uniforms: Vec::new(), kernels: None }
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
            array_layers: 0..1,
            area,
            mode,
            cost: Cost::NONE,
            reports_overflow: false,
        }
    }

    pub(super) fn over(setup: &Arc<Setup>, target: usize, part: &Part, mode: Mode, cost: Cost) -> Self {
        Self {
            uniforms: part.uniforms(),
            array_layers: part.layers.clone(),
            cost,
            ..Self::new(setup, target, part.area, mode)
        }
    }
}

impl Settings {
    pub fn new(caps: &Caps, engine: Engine) -> Self {
        Self { caps: caps.clone(), engine, precision: Precision::F32, byte_input: false, hosted: false }
    }

    /// Whether passes look for overflow themselves. That takes a count of what each draw wrote, and a formula in every
    /// pass that stores 16 bits.
    pub(super) fn reports_overflow(&self) -> bool {
        let is_counted = self.engine.is_compute() || (self.caps.counts == Counts::Exact && !self.hosted);
        is_counted && self.caps.float_targets && self.engine != Engine::Classic
    }

    /// Whether one of Winograd's methods needs no look for outliers before it. A result of F(2, 3) has only its own pixels
    /// in its terms, so it is as if each weight were off by a few millionths of its kernel, which 16 bits hide. But an
    /// infinity becomes NaN, and the pass must be able to report that as an overflow.
    pub(super) fn trusts(&self, variant: Variant, format: Format) -> bool {
        let can_report = format.is_half() || self.reports_overflow();
        matches!(variant, Variant::Winograd(_)) && self.precision == Precision::F16 && can_report
    }

    /// The most exact format that this driver can draw `channels` channels to.
    pub(super) fn exact_format(&self, channels: usize) -> Format {
        match (self.caps.float_targets, channels) {
            (true, 1) => Format::R32F,
            (true, _) => Format::Rgba32F,
            (false, _) => Format::Rgba16F,
        }
    }
}
