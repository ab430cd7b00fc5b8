//! Draws that let a fragment through only where a value breaks a rule. An occlusion query then tells whether any did,
//! and nothing is read back.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::layout::Layout;
use super::planner::{Planner, ShaderInputs, Writer};
use super::{Binding, Cost, Pass, Setup};
use crate::data::error::Result;
use crate::data::op::{Conv, Op};
use crate::data::program::{Mode, Rule, Uniform};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};
use crate::graph::{Edge, Node};

impl Planner<'_> {
    /// On what has just been stored, if that was in 16 bits by passes that do not look for themselves.
    pub(super) fn check_overflow(&mut self, texture: usize, layers: Range<usize>, area: Area) -> Result<()> {
        #[derive(Serialize, Hash)]
        struct Parameters {
            packed: bool,
        }
        let spec = self.plan.textures[texture];
        if !spec.format.is_half() || self.settings.reports_overflow() {
            return Ok(());
        }
        let shader =
            self.shaders.get("probe/overflow", false, &Parameters { packed: spec.kind == TextureKind::Array })?;
        let samplers = vec![("stored".into(), Binding::Texture(texture))];
        let uniforms = vec![
            ("first_layer".into(), Uniform::int(layers.start)),
            ("layer_count".into(), Uniform::int(layers.len())),
        ];
        let (setup, target) = (Arc::new(Setup { samplers, uniforms, ..Setup::new(shader) }), self.unread_target(spec));
        let layers = layers.len();
        let cost = Cost { iterations: layers, ..Cost::NONE }.fetching(layers, layers, spec.format.texel_bytes());
        self.push_pass(Pass { cost, ..Pass::new(&setup, target, area, Mode::Check(Rule::NoOverflow)) })
    }

    /// Holds what `edge` reads to the bounds of `rule`.
    pub(super) fn check_bounds(&mut self, edge: &Edge, rule: Rule) -> Result<()> {
        let [least, most] = rule.bounds().map(|bound| Uniform::Float(bound as f32));
        let mut given =
            ShaderInputs { uniforms: vec![("least".into(), least), ("most".into(), most)], ..ShaderInputs::default() };
        self.bind(&mut given, "source", edge)?;
        let cost = Cost::NONE.fetching(1, 1, self.texel_bytes(edge.node));
        self.check("probe/bounds", &self.layout(edge.dims, [1, 1], true)?, given, rule, cost)
    }

    /// On the input of a layer that one of Winograd's methods sums.
    pub(super) fn check_outliers(&mut self, node: &Node, conv: &Conv) -> Result<()> {
        let [batch, _, height, width] = node.inputs[0].dims;
        let (dims, (formula, operands)) = ([batch, 2, height, width], Default::default());
        let norms = Node { op: Op::Map, formula, operands, dims, untiled: dims, ..node.clone() };
        let texture = self.operator_from("probe/norms", &norms, Format::Rgba32F, false)?.texture();
        let mut given =
            ShaderInputs { textures: vec![("source".into(), Binding::Texture(texture))], ..ShaderInputs::default() };
        given.uniforms.extend(self.layout(dims, [1, 1], true)?.uniforms("source_layout", [0, 0], dims));
        given.uniforms.push(("origin".into(), Uniform::Ivec2([1, 0].map(|axis| conv.origin[axis] as i32))));
        given.uniforms.push(("channels".into(), Uniform::Float(conv.inputs as f32)));
        let cells = self.layout([batch, 1, node.dims[2], node.dims[3]], [4, 4], true)?;
        self.check("probe/outliers", &cells, given, Rule::NoOutlier, Cost::NONE.fetching(36, 16, 16))?;
        self.release(texture);
        Ok(())
    }

    /// Draws a fragment for each cell of `layout`.
    fn check(&mut self, template: &str, layout: &Layout, given: ShaderInputs, rule: Rule, cost: Cost) -> Result<()> {
        #[derive(Serialize, Hash)]
        struct Parameters {
            writer: Writer,
        }
        let writer = Writer { image: None, ..self.writer(Format::R8, 1, true) };
        let setup = self.setup_in(false, template, &Parameters { writer }, layout, given)?;
        let target = self.unread_target(layout.texture(Format::R8));
        layout.stacked_parts(1).try_for_each(|part| {
            self.push_pass(Pass { array_layers: 0..1, ..Pass::over(&setup, target, &part, Mode::Check(rule), cost) })
        })
    }

    fn unread_target(&mut self, like: TextureSpec) -> usize {
        let target = self.texture(TextureSpec { kind: TextureKind::Plain, format: Format::R8, layers: 1, ..like });
        self.release(target);
        target
    }
}
