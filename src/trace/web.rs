//! A plan for ES 3.0, spelled out so that a browser can carry it out without knowing anything of layouts.

use serde::Serialize;
use serde_json::{Value, json};

use crate::api::model::Model;
use crate::data::caps::Caps;
use crate::data::error::{Result, ensure};
use crate::data::memory::Region;
use crate::data::op::{Op, strides_of};
use crate::data::options::{Engine, Profile};
use crate::data::program::{Mode, Shader, Uniform};
use crate::data::texture::{Area, TextureKind, TextureSpec};
use crate::graph::{Builder, Fusion, Graph};
use crate::plan::{Action, Binding, Choices, Download, Memo, Pass, Piece, Plan, Settings, lower};

/// More would make a page too large to open, or a browser too slow to follow an edit.
const MAX_WEIGHTS: usize = 250_000;
const MAX_MULTIPLY_ADDS: u64 = 2_000_000_000;

/// An engine's steps and shaders for WebGL 2, as `fragconv explain --live` embeds them. Making one needs no device.
///
/// It can be serialised, in a form that suits the player of the same release and may change.
#[derive(Debug, Serialize)]
pub struct WebPlan {
    textures: Vec<Value>,
    shaders: Vec<Value>,
    layers: Vec<String>,
    /// Lists of numbers, for textures that never change and for uniform blocks.
    constants: Vec<Vec<f32>>,
    steps: Vec<Value>,
}

impl WebPlan {
    /// Plans a model that has one input, for a tensor of this shape. Only its first output is computed.
    ///
    /// # Errors
    /// If the engine does not draw, the shape does not fit, or the model has over 250,000 weights or takes over two
    /// billion multiply-adds.
    pub fn new(model: &Model, shape: &[usize], engine: Engine) -> Result<Self> {
        let draws = matches!(engine, Engine::Classic | Engine::Fragment);
        ensure!(draws, Unsupported with FragmentEngine, "WebGL 2 can only draw, so it cannot run the {engine} engine");
        let (graph, caps) = (graph_of(model, shape, engine)?, Caps::weakest(Profile::Es30));
        let (choices, mut memo) = (Choices::defaults(&graph, &Settings::new(&caps, engine)), Memo::new(&caps));
        let plan = lower(&graph, &Settings::new(&caps, engine), &choices, &mut memo)?;
        Ok(Spelling::of(&plan))
    }
}

fn graph_of(model: &Model, shape: &[usize], engine: Engine) -> Result<Graph> {
    let inputs = model.inputs().len();
    ensure!(inputs == 1, Unsupported, "a live page runs a model of one input, and this has {inputs}");
    let mut builder = Builder::default();
    let input = builder.input(0, &model.check_input(0, shape)?, false)?;
    let mut outputs = model.apply(&mut builder, &[input])?;
    outputs.truncate(1);
    let graph = builder.finish(&outputs, Fusion::of(engine))?;
    ensure!(graph.output_edges().count() == 1, Invalid, "the model's first output is empty");
    let weights = graph.nodes.iter().map(|node| match &node.op {
        Op::Conv(conv) => conv.weights.len(),
        Op::Constant(values) => values.len(),
        _ => 0,
    });
    let (weights, work) = (weights.sum::<usize>(), graph.multiply_adds());
    ensure!(
        weights <= MAX_WEIGHTS && work <= MAX_MULTIPLY_ADDS,
        TooLarge,
        "a live page takes {MAX_WEIGHTS} weights and {MAX_MULTIPLY_ADDS} multiply-adds at most; this has {weights} and {work}"
    );
    Ok(graph)
}

/// What has been given a number so far.
#[derive(Default)]
struct Spelling<'a> {
    shaders: Vec<&'a Shader>,
    /// Their textures follow the plan's own.
    bindings: Vec<&'a Binding>,
    constants: Vec<&'a [f32]>,
}

fn number_of<T>(list: &mut Vec<T>, item: T, same: impl Fn(&T, &T) -> bool) -> usize {
    list.iter().position(|known| same(known, &item)).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

impl<'a> Spelling<'a> {
    fn of(plan: &'a Plan) -> WebPlan {
        let mut spelling = Self::default();
        let steps = plan.steps.iter().filter_map(|step| {
            Some(match &step.action {
                Action::Upload { region, to, .. } => transfer("upload", region, to),
                Action::Download(Download { region, from, .. }) => transfer("download", region, from),
                Action::Pass(pass) => spelling.pass(plan, pass, step.layer),
                Action::Clear { texture } => json!({"do": "clear", "texture": texture}),
                Action::Copy { from, to, area } => {
                    json!({"do": "copy", "from": from, "to": to, "area": area.to_array()})
                }
                Action::Barrier => return None,
            })
        });
        let steps = steps.collect();
        let mut textures: Vec<_> = plan.textures.iter().map(|&spec| texture(spec)).collect();
        for binding in std::mem::take(&mut spelling.bindings) {
            let (Binding::Constant(values, _) | Binding::List(values), Some(spec)) =
                (binding, binding.constant_texture())
            else {
                continue;
            };
            let mut entry = texture(spec);
            entry["constant"] = spelling.constant(values).into();
            if let &Binding::Constant(_, layout) = binding {
                let region = Region { strides: strides_of(layout.dims, false), origin: [0, 0], dims: layout.dims };
                entry["upload"] = transfer("upload", &region, &Piece::Packed { texture: textures.len(), layout });
            }
            textures.push(entry);
        }
        let shader = |it: &&Shader| json!({"name": it.name, "text": it.text, "vertex": it.vertex.as_deref()});
        WebPlan {
            textures,
            shaders: spelling.shaders.iter().map(shader).collect(),
            layers: plan.layers.iter().map(|layer| layer.name.to_string()).collect(),
            constants: spelling.constants.iter().map(|values| values.to_vec()).collect(),
            steps,
        }
    }

    fn constant(&mut self, values: &'a [f32]) -> usize {
        number_of(&mut self.constants, values, |a, b| std::ptr::eq(*a, *b))
    }

    fn pass(&mut self, plan: &Plan, pass: &'a Pass, layer: usize) -> Value {
        let samplers = pass.setup.samplers.iter().map(|(name, binding)| match binding {
            Binding::Texture(texture) => json!([name, texture]),
            constant => json!([name, plan.textures.len() + number_of(&mut self.bindings, constant, |a, b| a == b)]),
        });
        let samplers: Vec<_> = samplers.collect();
        // By the name of WebGL's call.
        let uniforms = pass.setup.uniforms.iter().chain(&pass.uniforms).map(|(name, value)| match value {
            Uniform::Int(value) => json!([name, "1i", value]),
            Uniform::Ivec2(values) => json!([name, "2iv", values]),
            Uniform::Ivec4(values) => json!([name, "4iv", values]),
            Uniform::Float(value) => json!([name, "1f", value]),
            Uniform::Vec4s(values) => json!([name, "4fv", values[..]]),
        });
        json!({
            "do": "pass",
            "layer": layer,
            "shader": number_of(&mut self.shaders, &*pass.setup.shader, |a, b| a.id == b.id),
            "samplers": samplers,
            "uniforms": uniforms.collect::<Vec<_>>(),
            "block": pass.block.as_ref().map(|it| [self.constant(&it.values), it.floats.start, it.floats.len()]),
            "target": pass.target,
            "layers": pass.array_layers.clone().collect::<Vec<_>>(),
            "area": pass.area.to_array(),
            "quad": pass.mode == Mode::Quad,
            "fetches": pass.cost.fetches,
            "channels": channels_of(pass, &plan.layers[layer].result),
        })
    }
}

/// The first and the last channel that a pass writes, if it writes to its layer's packed result.
fn channels_of(pass: &Pass, result: &[Piece]) -> Option<[usize; 2]> {
    let &[Piece::Packed { texture, layout }] = result else { return None };
    let Area { x, y, width, height } = pass.area;
    let meets = |start: usize, length: usize, other: usize, its_length: usize| {
        start < other + its_length && other < start + length
    };
    let is_written = |group: &usize| {
        layout.parts_of(*group..group + 1).any(|part| {
            pass.array_layers.contains(&part.layers.start)
                && meets(x, width, part.area.x, part.area.width)
                && meets(y, height, part.area.y, part.area.height)
        })
    };
    // A convolution's partial sums lie as its result does.
    let is_alike = texture == pass.target || &*pass.setup.shader.name == "conv";
    let groups = || (0..layout.groups()).filter(|_| is_alike).filter(is_written);
    Some([4 * groups().min()?, (4 * groups().max()? + 4).min(layout.dims[1]) - 1])
}

fn texture(spec: TextureSpec) -> Value {
    let layers = (spec.kind == TextureKind::Array).then_some(spec.layers);
    json!({"lanes": spec.format.lanes(), "width": spec.width, "height": spec.height, "layers": layers})
}

/// Lists the rectangles of texels that hold a tensor. Each has one pixel of every cell, for up to four channels.
fn transfer(what: &str, region: &Region, piece: &Piece) -> Value {
    let plane = |layer: usize, area: Area, first_cell: usize, channel: usize, channels: usize, phase: [usize; 2]| json!({"layer": layer, "area": area.to_array(), "firstCell": first_cell, "channel": channel, "channels": channels, "phase": phase});
    let (cell, cells, planes) = match *piece {
        Piece::Channel { n, channel, size, .. } => {
            let planes = vec![plane(0, Area::of(size), n * size[0] * size[1], channel, 1, [0, 0])];
            ([1, 1], size, planes)
        }
        Piece::Packed { layout, .. } => {
            let parts = (0..layout.groups()).flat_map(|group| layout.parts_of(group..group + 1));
            let planes = parts.flat_map(|part| {
                let (channel, first_cell) = (4 * part.group, part.first_row * layout.width);
                part.layers.enumerate().map(move |(phase, layer)| {
                    let phase = [phase / layout.cell[1], phase % layout.cell[1]];
                    plane(layer, part.area, first_cell, channel, (layout.dims[1] - channel).min(4), phase)
                })
            });
            (layout.cell, layout.cells, planes.collect())
        }
    };
    let Region { dims, strides, .. } = region;
    json!({"do": what, "texture": piece.texture(), "dims": dims, "strides": strides, "cell": cell, "cells": cells, "planes": planes})
}
