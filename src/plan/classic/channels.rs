//! Carries tensors between the classic engine's one channel a texture and the packed form of the other operators.

use std::sync::Arc;

use serde::Serialize;

use crate::data::error::Result;
use crate::data::op::{Dims, Op, chunks, positions};
use crate::data::options::Engine;
use crate::data::program::{Mode, Name, Uniform};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};
use crate::graph::Edge;
use crate::plan::glsl::NoParameters;
use crate::plan::layout::Layout;
use crate::plan::planner::{Planner, ShaderInputs, Writer};
use crate::plan::{Binding, Cost, Pass, Piece, Setup};

/// GLSL's array `inputs`. Spare samplers repeat the first texture, so that none is left on the target by chance.
pub fn input_samplers(textures: &[usize], count: usize) -> Vec<(Name, Binding)> {
    let sampler =
        |unit| (format!("inputs[{unit}]").into(), Binding::Texture(*textures.get(unit).unwrap_or(&textures[0])));
    (0..count).map(sampler).collect()
}

impl Planner<'_> {
    pub fn channel_spec(&self, [height, width]: [usize; 2]) -> TextureSpec {
        let caps = &self.settings.caps;
        let kind = if caps.rectangle_textures { TextureKind::Rectangle } else { TextureKind::Plain };
        TextureSpec {
            kind,
            format: if caps.float_targets { Format::R32F } else { Format::R16F },
            width,
            height,
            layers: 1,
        }
    }

    /// Textures for an input that the classic engine convolves, so that it is uploaded as that needs it.
    pub fn classic_input(&mut self, index: usize) -> Option<Vec<Piece>> {
        let [batch, channels, height, width] = self.graph.nodes[index].dims;
        let convolved =
            self.graph.nodes.iter().any(|node| matches!(node.op, Op::Conv(_)) && node.inputs[0].node == index);
        let spec = TextureSpec { format: Format::R32F, ..self.channel_spec([height, width]) };
        let caps = &self.settings.caps;
        // On a driver with only 16-bit targets, packing the channels for another reader would round them.
        let suits =
            self.settings.engine == Engine::Classic && caps.float_targets && height.max(width) <= caps.texture_size;
        let piece =
            |[n, channel, ..]: Dims| Piece::Channel { texture: self.texture(spec), n, channel, size: [height, width] };
        (convolved && suits).then(|| positions([batch, channels, 1, 1]).map(piece).collect())
    }

    /// A texture for each channel of batch entry `n`, and the pixel in them at which `edge` starts. Unless the node
    /// is held as channels, the caller releases them.
    pub fn channels_of(&mut self, edge: &Edge, n: usize) -> Result<(Vec<usize>, [usize; 2])> {
        let (channels, size) = (edge.dims[1], [edge.dims[2], edge.dims[3]]);
        if let Some(textures) = self.held[edge.node].channels.get(n * channels..(n + 1) * channels) {
            return Ok((textures.to_vec(), edge.origin));
        }
        let (shader, mut given) =
            (self.shaders.get("classic/unpack", false, &NoParameters {})?, ShaderInputs::default());
        self.bind(&mut given, "source", edge)?;
        let setup = Arc::new(Setup { samplers: given.textures, uniforms: given.uniforms, ..Setup::new(shader) });
        let cost = Cost::NONE.fetching(1, 1, self.texel_bytes(edge.node));
        let unpack = |channel| {
            let texture = self.texture(self.channel_spec(size));
            let uniforms = vec![("batch_entry".into(), Uniform::int(n)), ("channel".into(), Uniform::int(channel))];
            self.push_pass(Pass { uniforms, cost, ..Pass::new(&setup, texture, Area::of(size), Mode::Triangle) })
                .map(|()| texture)
        };
        Ok(((0..channels).map(unpack).collect::<Result<_>>()?, [0, 0]))
    }

    /// Packs a node that is held as channels.
    pub fn pack(&mut self, node: usize) -> Result<(Binding, Layout)> {
        let dims = self.graph.nodes[node].dims;
        let layout = self.layout(dims, [1, 1], false)?;
        let texture = self.texture(layout.texture(self.settings.exact_format(dims[1])));
        for (n, channels) in self.held[node].channels.clone().chunks(dims[1]).enumerate() {
            self.pack_into((texture, &layout), channels, n, Area::of([dims[2], dims[3]]))?;
        }
        Ok(self.held[node].packed.insert((Binding::Texture(texture), layout)).clone())
    }

    /// Writes `channels` to `window` of batch entry `n`.
    pub fn pack_into(
        &mut self,
        (texture, layout): (usize, &Layout),
        channels: &[usize],
        n: usize,
        window: Area,
    ) -> Result<()> {
        #[derive(Serialize, Hash)]
        struct Parameters {
            writer: Writer,
        }
        let shader =
            self.shaders.get("classic/pack", false, &Parameters { writer: self.writer(Format::Rgba32F, 1, false) })?;
        // Bands of the window bound a draw's work. Bands of the texture could be empty, and would look dropped.
        let cost = Cost::NONE.fetching(4, 4, self.plan.textures[channels[0]].format.texel_bytes());
        let rows = (self.settings.caps.policy.most_work / 2 / (cost.work() * layout.dims[3] as u64)).max(1) as usize;
        let bands = chunks(window.y..window.y + window.height, rows).map(|rows| Area {
            y: rows.start,
            height: rows.len(),
            ..window
        });
        for (group, channels) in channels.chunks(4).enumerate() {
            let mut setup = Setup { samplers: input_samplers(channels, 4), ..Setup::writing(shader.clone(), layout) };
            setup.uniforms.push(("batch_entry".into(), Uniform::Int(n as i32)));
            setup.uniforms.extend([("picture_corner".into(), window.corner()), ("picture_size".into(), window.size())]);
            let setup = Arc::new(setup);
            for (part, band) in
                layout.parts_of(group..group + 1).flat_map(|part| bands.clone().map(move |band| (part.clone(), band)))
            {
                if let Some(part) = layout.narrowed(part, n, band) {
                    self.push_pass(Pass::over(&setup, texture, &part, Mode::Partial, cost))?;
                }
            }
        }
        Ok(())
    }
}
