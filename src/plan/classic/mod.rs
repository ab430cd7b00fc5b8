//! The classic engine: a convolution layer by accumulating passes. Its shape is fixed; speed belongs elsewhere.
//!
//! Each channel is a texture: a rectangle texture, where the driver has those.
//! A pass draws a quad whose fragment shader (`shaders/classic/classic.glsl`) convolves
//! up to seven channels and adds the accumulator. [`Planner::output_channel`] is the whole idea.

pub mod channels;

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use self::channels::input_samplers;
use super::formula::FormulaText;
use super::planner::Planner;
use super::{Action, Binding, Cost, Pass, Piece, Setup};
use crate::data::error::Result;
use crate::data::op::{Conv, Op, Window, chunks};
use crate::data::program::{Mode, Name, Uniform};
use crate::data::texture::Area;
use crate::graph::{Edge, Node};

/// Seven inputs and the accumulator fill eight texture units.
const INPUTS_A_PASS: usize = 7;
/// How many `vec4` uniforms the shader needs besides its weights.
const OTHER_UNIFORMS: usize = 32;

/// One convolution of one batch entry whose input and output each fit a texture.
struct ClassicLayer<'a> {
    node: &'a Node,
    conv: &'a Conv,
    /// A texture for each input channel, and the rectangle of them that is the picture.
    inputs: &'a [usize],
    input_area: Area,
    output_area: Area,
    accumulator: usize,
    /// Shared by all output channels: the first input channel and the patch of the kernel that a pass handles.
    setups: std::collections::HashMap<(usize, [usize; 2]), Arc<Setup>>,
}

impl Planner<'_> {
    /// Plans the steps that draw one output channel into `target`. Up to seven inputs take one pass, and so no copy.
    fn output_channel(&mut self, layer: &mut ClassicLayer, output: usize, target: usize) -> Result<()> {
        let (conv, accumulator, area) = (layer.conv, layer.accumulator, layer.output_area);
        let passes = passes(conv, output, self.settings.caps.uniform_vectors);
        self.push(Action::Clear { texture: accumulator });
        for (index, (channels, patch)) in passes.iter().enumerate() {
            let last = index + 1 == passes.len();
            let mut uniforms = vec![
                ("weights".into(), Uniform::Vec4s(weights(conv, output, channels, patch).into())),
                ("last_pass".into(), Uniform::Int(last.into())),
            ];
            if last {
                uniforms.push(("bias".into(), Uniform::Float(conv.bias[output])));
                uniforms.extend(self.activation_constants(layer.node, output));
            }
            let taps = channels.len() * patch[0].len() * patch[1].len();
            let (setup, bytes) = (self.setup(layer, channels, patch)?, self.plan.textures[target].format.texel_bytes());
            let cost = Cost { multiply_adds: taps, ..Cost::NONE }.fetching(taps + 1, channels.len() + 1, bytes);
            self.push_pass(Pass { uniforms, cost, ..Pass::new(&setup, target, area, Mode::Quad) })?;
            if !last {
                // A draw may not sample the texture it writes, so the running sum is copied out between passes.
                self.push(Action::Copy { from: target, to: accumulator, area });
            }
        }
        Ok(())
    }

    fn setup(
        &mut self,
        layer: &mut ClassicLayer,
        channels: &Range<usize>,
        patch: &[Range<usize>; 2],
    ) -> Result<Arc<Setup>> {
        #[derive(Serialize, Hash)]
        struct Parameters {
            kernel: [usize; 2],
            weight_vectors: usize,
            zero_filled: bool,
            formula: FormulaText,
        }
        let key = (channels.start, [patch[0].start, patch[1].start]);
        if let Some(setup) = layer.setups.get(&key) {
            return Ok(setup.clone());
        }
        let (conv, kernel, picture) = (layer.conv, [patch[0].len(), patch[1].len()], layer.input_area);
        let room = self.settings.caps.uniform_vectors - OTHER_UNIFORMS;
        let parameters = Parameters {
            kernel,
            weight_vectors: (INPUTS_A_PASS * kernel[0] * kernel[1]).div_ceil(4).min(room),
            zero_filled: conv.zero_filled,
            formula: self.formula(layer.node, self.channel_spec([1, 1]).format),
        };
        let mut setup = Setup::new(self.shaders.get("classic/classic", false, &parameters)?);
        setup.kernels = Some((channels.clone(), kernel));
        setup.samplers = input_samplers(&layer.inputs[channels.clone()], INPUTS_A_PASS);
        setup.samplers.push(("accumulator".into(), Binding::Texture(layer.accumulator)));
        setup.uniforms = vec![
            ("input_count".into(), Uniform::Int(channels.len() as i32)),
            ("picture_corner".into(), picture.corner()),
            ("picture_size".into(), picture.size()),
            ("origin".into(), Uniform::Ivec2([1, 0].map(|axis| conv.source(axis, 0, patch[axis].start) as i32))),
            ("stride".into(), Uniform::xy(conv.stride)),
            ("dilation".into(), Uniform::xy(conv.dilation)),
        ];
        Ok(layer.setups.entry(key).or_insert(Arc::new(setup)).clone())
    }

    fn activation_constants(&self, node: &Node, output: usize) -> Vec<(Name, Uniform)> {
        let constant = |(index, edge): (usize, &Edge)| match &self.graph.nodes[edge.node].op {
            Op::Constant(values) => {
                Some((format!("x{index}").into(), Uniform::Vec4s([values[output % values.len()]; 4].into())))
            }
            _ => None,
        };
        node.operands.iter().enumerate().filter_map(constant).collect()
    }

    /// Plans a convolution layer, and says where its result is: one channel a texture, unless it is too large for that.
    pub fn classic(&mut self, node: &Node, conv: &Conv) -> Result<Vec<Piece>> {
        let (side, size) = (self.settings.caps.texture_size, [node.dims[2], node.dims[3]]);
        if size.iter().chain(&node.inputs[0].dims[2..]).any(|&length| length > side) {
            return self.oversized(node, conv).map(|piece| vec![piece]);
        }
        let mut result = Vec::new();
        for n in 0..node.dims[0] {
            self.output_channels(node, conv, n, &size.map(|length| 0..length), |planner, channel, texture| {
                planner.download(result.push_mut(Piece::Channel { texture, n, channel, size }));
            })?;
        }
        Ok(result)
    }

    /// Plans `window` of the output for batch entry `n`, and calls `done` with each channel and its texture.
    fn output_channels(
        &mut self,
        node: &Node,
        conv: &Conv,
        n: usize,
        window: &Window,
        mut done: impl FnMut(&mut Self, usize, usize),
    ) -> Result<()> {
        let (conv, read) = conv.cut(window, node.inputs[0].dims);
        let (edge, size) = (node.inputs[0].narrowed(&read), [window[0].len(), window[1].len()]);
        let (inputs, corner) = self.channels_of(&edge, n)?;
        let mut layer = ClassicLayer {
            node,
            conv: &conv,
            inputs: &inputs,
            input_area: Area { y: corner[0], x: corner[1], ..Area::of([edge.dims[2], edge.dims[3]]) },
            output_area: Area::of(size),
            accumulator: self.texture(self.channel_spec(size)),
            setups: Default::default(),
        };
        for channel in 0..conv.outputs {
            let texture = self.texture(self.channel_spec(size));
            self.output_channel(&mut layer, channel, texture)?;
            done(self, channel, texture);
        }
        self.release(layer.accumulator);
        if self.held[edge.node].channels.is_empty() {
            inputs.iter().for_each(|&texture| self.release(texture));
        }
        Ok(())
    }

    /// A layer that no texture holds is drawn window by window, and each is packed into an array texture.
    fn oversized(&mut self, node: &Node, conv: &Conv) -> Result<Piece> {
        let layout = self.layout(node.dims, [1, 1], false)?;
        let result = self.packed_result(layout, self.settings.exact_format(node.dims[1]));
        let windows = windows(conv, [node.dims[2], node.dims[3]], self.settings.caps.texture_size)?;
        for (n, window @ [rows, columns]) in (0..node.dims[0]).flat_map(|n| windows.iter().map(move |it| (n, it))) {
            let mut channels = Vec::new();
            self.output_channels(node, conv, n, window, |_, _, texture| channels.push(texture))?;
            let area = Area { y: rows.start, x: columns.start, ..Area::of([rows.len(), columns.len()]) };
            self.pack_into((result.texture(), &layout), &channels, n, area)?;
            channels.into_iter().for_each(|texture| self.release(texture));
        }
        Ok(result)
    }
}

/// Splits an output channel's sum into passes: as many channels each as fit the uniforms, up to seven, and a kernel
/// that is too large by itself by rows.
fn passes(conv: &Conv, output: usize, uniform_vectors: usize) -> Vec<(Range<usize>, [Range<usize>; 2])> {
    // Seven loops over this many taps also stay far below the point where a driver may cut them short.
    let room = (4 * (uniform_vectors - OTHER_UNIFORMS)).min(4096);
    let channels = chunks(conv.inputs_of(output), (room / conv.taps()).clamp(1, INPUTS_A_PASS));
    channels.flat_map(|channels| conv.patches(room).into_iter().map(move |patch| (channels.clone(), patch))).collect()
}

/// The pass's kernels one after the other, row by row.
fn weights(conv: &Conv, output: usize, channels: &Range<usize>, [rows, columns]: &[Range<usize>; 2]) -> Vec<f32> {
    let kernels = channels.clone().filter_map(|channel| conv.kernel_between(output, channel));
    let rows = kernels.flat_map(|kernel| &kernel[rows.start * conv.kernel[1]..rows.end * conv.kernel[1]]);
    let mut weights: Vec<_> =
        rows.enumerate().filter(|(tap, _)| columns.contains(&(tap % conv.kernel[1]))).map(|(_, &w)| w).collect();
    weights.resize(weights.len().next_multiple_of(4), 0.0);
    weights
}

/// Rectangles of the output that each read no more than fits a texture.
fn windows(conv: &Conv, size: [usize; 2], side: usize) -> Result<Vec<[Range<usize>; 2]>> {
    let along = |axis: usize| {
        let extent = (conv.kernel[axis] - 1) * conv.dilation[axis] + 1;
        crate::data::error::ensure!(
            extent <= side,
            TooLarge,
            "a kernel that spans {extent} pixels is past this driver's textures of {side}"
        );
        Ok(chunks(0..size[axis], (side - extent) / conv.stride[axis] + 1))
    };
    let (rows, columns) = (along(0)?, along(1)?);
    Ok(rows.flat_map(|rows| columns.clone().map(move |columns| [rows.clone(), columns])).collect())
}
