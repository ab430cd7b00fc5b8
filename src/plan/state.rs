//! Keeps a model's state on the GPU: its uploads and readbacks become draws from and to textures that outlast the plan.
//!
//! Such a texture holds the whole tensor, with a layer for each group of each batch entry, so that any tile finds its
//! part. Each tensor has two, since a tile reads pixels that its neighbour has already computed anew.

use std::sync::Arc;

use serde::Serialize;

use super::glsl::Shaders;
use super::interop::{export, plain_writer};
use super::planner::Writer;
use super::{Action, Binding, Cost, Download, Pass, Piece, Plan, Setup, Step};
use crate::data::error::Result;
use crate::data::memory::Region;
use crate::data::op::Dims;
use crate::data::program::{Mode, Uniform};
use crate::data::texture::{Area, Format, Surface, TextureKind, TextureSpec};

/// The inputs and the outputs of a graph that stay on the GPU: the index of the first, and the size of each.
#[derive(Default, Clone)]
pub struct StateLinks {
    pub inputs: (usize, Vec<Dims>),
    pub outputs: (usize, Vec<Dims>),
}

/// One of the two textures of a tensor of the state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum StateTexture {
    Last(usize),
    Next(usize),
}

pub fn state_spec([batch, channels, height, width]: Dims) -> TextureSpec {
    TextureSpec {
        kind: TextureKind::Array,
        format: Format::Rgba32F,
        width,
        height,
        layers: batch * channels.div_ceil(4),
    }
}

impl Plan {
    fn state_texture(&mut self, which: StateTexture, dims: Dims) -> usize {
        let at = self.state.iter().position(|&known| known == which).unwrap_or_else(|| {
            self.textures.push(state_spec(dims));
            self.state.push(which);
            self.state.len() - 1
        });
        self.textures.len() - self.state.len() + at
    }
}

pub fn keep_state(mut plan: Plan, links: &StateLinks, shaders: &mut Shaders) -> Result<Plan> {
    let find = |(first, all): &(usize, Vec<Dims>), index: usize| {
        index.checked_sub(*first).and_then(|slot| Some((slot, *all.get(slot)?)))
    };
    for Step { layer, action } in std::mem::take(&mut plan.steps) {
        let passes = match &action {
            Action::Upload { input, region, to } if let Some((slot, dims)) = find(&links.inputs, *input) => {
                recall(plan.state_texture(StateTexture::Last(slot), dims), region, to, shaders)?
            }
            Action::Download(download) if let Some((slot, dims)) = find(&links.outputs, download.output) => {
                let target = plan.state_texture(StateTexture::Next(slot), dims);
                remember((target, dims), download, &plan.layers[layer].result, shaders)?
            }
            _ => {
                plan.steps.push(Step { layer, action });
                continue;
            }
        };
        plan.steps.extend(passes.into_iter().map(|pass| Step { layer, action: Action::Pass(pass) }));
    }
    Ok(plan)
}

fn recall(state: usize, region: &Region, to: &Piece, shaders: &mut Shaders) -> Result<Vec<Pass>> {
    #[derive(Serialize, Hash)]
    struct Parameters {
        /// `None` for one channel.
        writer: Option<Writer>,
    }
    let parameters = Parameters { writer: matches!(to, Piece::Packed { .. }).then(plain_writer) };
    let shader = shaders.get("interop/recall", false, &parameters)?;
    let reading = |mut setup: Setup| {
        setup.samplers.push(("state".into(), Binding::Texture(state)));
        setup.uniforms.push(("corner".into(), Uniform::xy(region.origin)));
        Arc::new(setup)
    };
    let (cost, groups) = (Cost { fetches: 1, ..Cost::NONE }, region.dims[1].div_ceil(4));
    Ok(match to {
        Piece::Packed { texture, layout } => {
            let setup = reading(Setup::writing(shader, layout));
            let parts = (0..groups).flat_map(|group| layout.parts_of(group..group + 1));
            parts.map(|part| Pass::over(&setup, *texture, &part, Mode::Triangle, cost)).collect()
        }
        &Piece::Channel { texture, n, channel, size } => {
            let uniforms = vec![("place".into(), Uniform::xy([channel % 4, n * groups + channel / 4]))];
            vec![Pass {
                uniforms,
                cost,
                ..Pass::new(&reading(Setup::new(shader)), texture, Area::of(size), Mode::Triangle)
            }]
        }
    })
}

/// `pieces` are all of the layer's result.
fn remember(
    (target, [batch, channels, height, width]): (usize, Dims),
    Download { region, from, corner, .. }: &Download,
    pieces: &[Piece],
    shaders: &mut Shaders,
) -> Result<Vec<Pass>> {
    let (surface, groups) =
        (Surface { kind: TextureKind::Array, width, height, bottom_up: false }, channels.div_ceil(4));
    let layers = match *from {
        Piece::Packed { .. } => 0..batch * groups,
        // The classic engine finishes one channel after another, and a texel is written whole.
        Piece::Channel { n, channel, .. } if [n + 1, channel + 1] == [batch, channels] => 0..batch * groups,
        Piece::Channel { .. } => 0..0,
    };
    let pass = |layer: usize| {
        let (n, group) = (layer / groups, layer % groups);
        let own = pieces.chunks(channels).nth(n).and_then(|all| all.chunks(4).nth(group)).unwrap_or(pieces);
        let pass = export(surface, (region, [n as i32, group as i32]), own, *corner, shaders)?;
        Ok(Pass { target, array_layers: layer..layer + 1, ..pass })
    };
    layers.map(pass).collect()
}
