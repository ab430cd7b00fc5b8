//! The classic engine: a convolution layer by accumulating passes. Its shape is fixed; speed belongs elsewhere.
//!
//! Each channel is a rectangle texture. A pass draws a quad whose fragment shader (`shaders/classic/classic.glsl`) convolves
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
use crate::data::op::{Conv, Op, chunks};
use crate::data::program::{Mode, Name, Uniform};
use crate::data::texture::Area;
use crate::graph::{Edge, Node};

/// With the accumulator, that is the eight texture units of the hardware this was invented on.
const INPUTS_A_PASS: usize = 7;
/// How many `vec4` uniforms the shader needs besides its weights.
const OTHER_UNIFORMS: usize = 32;

/// One convolution of one batch entry whose input and output each fit a texture.
struct ClassicLayer<'a> {
    node: &'a Node,
    conv: &'a Conv,
    /// A texture for each input channel, and the rectangle of them that is the picture.
    inputs: &'a [usize],
    window: Area,
    area: Area,
    accumulator: usize,
    /// Shared by all output channels: the first input channel and the patch of the kernel that a pass handles.
    setups: std::collections::HashMap<(usize, [usize; 2]), Arc<Setup>>,
}

impl Planner<'_> {
    /// Draws one output channel into `target`.
    fn output_channel(&mut self, layer: &mut ClassicLayer, output: usize, target: usize) -> Result<()> {
        let (conv, accumulator, area) = (layer.conv, layer.accumulator, layer.area);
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
            let (setup, cost) = (self.setup(layer, channels, patch)?, Cost { multiply_adds: taps, fetches: taps + 1 });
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
        let (conv, kernel, window) = (layer.conv, [patch[0].len(), patch[1].len()], layer.window);
        let room = self.settings.caps.uniform_vectors - OTHER_UNIFORMS;
        let parameters = Parameters {
            kernel,
            weight_vectors: (INPUTS_A_PASS * kernel[0] * kernel[1]).div_ceil(4).min(room),
            zero_filled: conv.zero_filled,
            formula: FormulaText::new(self.graph, layer.node, self.channel_spec([1, 1]).format),
        };
        let mut setup = Setup::new(self.shaders.get("classic/classic", false, &parameters)?);
        setup.kernels = Some((channels.clone(), kernel));
        setup.samplers = input_samplers(&layer.inputs[channels.clone()], INPUTS_A_PASS);
        setup.samplers.push(("accumulator".into(), Binding::Texture(layer.accumulator)));
        setup.uniforms = vec![
            ("input_count".into(), Uniform::Int(channels.len() as i32)),
            ("picture_corner".into(), window.corner()),
            ("picture_size".into(), window.size()),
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

    /// The result is left one channel a texture, unless it is too large for that.
    pub fn classic(&mut self, node: &Node, conv: &Conv) -> Result<Vec<Piece>> {
        let (side, size) = (self.settings.caps.texture_size, [node.dims[2], node.dims[3]]);
        let whole = size.iter().chain(&node.inputs[0].dims[2..]).all(|&length| length <= side);
        let mut result = Vec::new();
        if !whole {
            result.push(
                self.packed_result(self.layout(node.dims, [1, 1], false)?, self.settings.exact_format(node.dims[1])),
            );
        }
        let windows = if whole { vec![size.map(|length| 0..length)] } else { windows(conv, size, side)? };
        for (n, window) in (0..node.dims[0]).flat_map(|n| windows.iter().map(move |window| (n, window))) {
            let (conv, read) = conv.cut(window, node.inputs[0].dims);
            let edge = node.inputs[0].narrowed(&read);
            let (inputs, corner) = self.channels_of(&edge, n)?;
            let size = [window[0].len(), window[1].len()];
            let mut layer = ClassicLayer {
                node,
                conv: &conv,
                inputs: &inputs,
                window: Area { y: corner[0], x: corner[1], ..Area::of([edge.dims[2], edge.dims[3]]) },
                area: Area::of(size),
                accumulator: self.texture(self.channel_spec(size)),
                setups: Default::default(),
            };
            let outputs: Vec<_> = (0..conv.outputs).map(|_| self.texture(self.channel_spec(size))).collect();
            for (channel, &texture) in outputs.iter().enumerate() {
                self.output_channel(&mut layer, channel, texture)?;
                if whole {
                    result.push(Piece::Channel { texture, n, channel, size });
                    self.download(&result[result.len() - 1]);
                }
            }
            self.release(layer.accumulator);
            if self.held[edge.node].channels.is_empty() {
                inputs.iter().for_each(|&texture| self.release(texture));
            }
            if let Piece::Packed { texture, layout } = result[0] {
                self.pack_into(
                    (texture, &layout),
                    &outputs,
                    n,
                    Area { y: window[0].start, x: window[1].start, ..Area::of(size) },
                )?;
                outputs.iter().for_each(|&texture| self.release(texture));
            }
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
