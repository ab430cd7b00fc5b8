//! Connects a plan to a host's textures: each upload becomes a draw that reads one, and each readback a draw that
//! writes one. The rest of the plan stays as it is, so tiles and engines work as they do for tensors.

use std::sync::Arc;

use serde::Serialize;

use super::classic::channels::input_samplers;
use super::glsl::Shaders;
use super::planner::{Settings, Writer};
use super::{Action, Binding, Cost, Download, Pass, Piece, Plan, Setup, Step};
use crate::data::error::{Result, ensure};
use crate::data::memory::Region;
use crate::data::program::{Mode, Uniform};
use crate::data::texture::{Area, Format, Surface, TextureKind, TextureSpec};

/// The texture unit that holds the host's input for a whole run. Passes bind only array textures this high.
pub const HOST_UNIT: usize = 8;
/// As a pass's target, the host's output.
pub const HOST_TARGET: usize = usize::MAX;

/// `input` takes the place of the plan's first input, and `output` of its only output.
pub fn connect(
    mut plan: Plan,
    input: Surface,
    output: Option<Surface>,
    settings: &Settings,
    shaders: &mut Shaders,
) -> Result<Plan> {
    for Step { layer, action } in std::mem::take(&mut plan.steps) {
        let passes = match (action, output) {
            (Action::Upload { input: 0, region, to }, _) => {
                draw_instead_of_upload(&mut plan.textures[to.texture()], settings)?;
                import(input, &region, &to, shaders)?
            }
            (Action::Download(Download { region, from, corner, .. }), Some(output)) => match from {
                // The classic engine finishes one channel after another, and a texel is written whole.
                Piece::Channel { channel, .. } if channel + 1 < region.dims[1] => Vec::new(),
                _ => vec![export(output, (&region, [0, 0]), &plan.layers[layer].result, corner, shaders)?],
            },
            (action, _) => {
                plan.steps.push(Step { layer, action });
                continue;
            }
        };
        plan.steps.extend(passes.into_iter().map(|pass| Step { layer, action: Action::Pass(pass) }));
    }
    Ok(plan)
}

/// Every driver can upload 32-bit floats, but not every one can draw to them.
fn draw_instead_of_upload(texture: &mut TextureSpec, settings: &Settings) -> Result<()> {
    if !settings.caps.float_targets {
        ensure!(
            !settings.engine.is_compute(),
            Unsupported,
            "this driver cannot draw to 32-bit floats, so only the fragment and classic engines take textures"
        );
        texture.format = Format::Rgba16F;
    }
    Ok(())
}

pub(super) fn plain_writer() -> Writer {
    Writer { image: None, local_size: [1; 3], targets: 1, groups: 1, stacked: false, natural: false, split_k: false }
}

fn import(surface: Surface, region: &Region, to: &Piece, shaders: &mut Shaders) -> Result<Vec<Pass>> {
    #[derive(Serialize, Hash)]
    struct Parameters {
        rectangle: bool,
        /// `None` for one channel.
        writer: Option<Writer>,
    }
    let [batch, channels, height, width] = region.dims;
    ensure!(
        batch == 1
            && channels <= 4
            && region.origin[0] + height <= surface.height
            && region.origin[1] + width <= surface.width,
        Unsupported,
        "the model reshapes its input to {:?}, which cannot be done to a texture",
        region.dims
    );
    let parameters = Parameters {
        rectangle: surface.kind == TextureKind::Rectangle,
        writer: matches!(to, Piece::Packed { .. }).then(plain_writer),
    };
    let shader = shaders.get("interop/import", false, &parameters)?;
    let reading = |mut setup: Setup| {
        setup.uniforms.push(("picture".into(), Uniform::Int(HOST_UNIT as i32)));
        setup.uniforms.extend(surface.uniforms(region.origin.map(|at| at as i32)));
        Arc::new(setup)
    };
    let cost = Cost { fetches: 1, ..Cost::NONE };
    Ok(match to {
        Piece::Packed { texture, layout } => {
            let setup = reading(Setup::writing(shader, layout));
            layout.parts_of(0..1).map(|part| Pass::over(&setup, *texture, &part, Mode::Triangle, cost)).collect()
        }
        &Piece::Channel { texture, channel, size, .. } => {
            let uniforms = vec![("channel".into(), Uniform::Int(channel as i32))];
            vec![Pass {
                uniforms,
                cost,
                ..Pass::new(&reading(Setup::new(shader)), texture, Area::of(size), Mode::Triangle)
            }]
        }
    })
}

/// `corner` is the pixel of `pieces` at which the region starts. Of a packed one, it takes this batch entry and group.
pub(super) fn export(
    surface: Surface,
    (region, plane): (&Region, [i32; 2]),
    pieces: &[Piece],
    corner: [usize; 2],
    shaders: &mut Shaders,
) -> Result<Pass> {
    #[derive(Serialize, Hash)]
    struct Parameters {
        packed: bool,
        channels: usize,
    }
    let parameters = Parameters { packed: matches!(pieces[0], Piece::Packed { .. }), channels: region.dims[1].min(4) };
    let mut setup = Setup::new(shaders.get("interop/export", false, &parameters)?);
    if let Piece::Packed { texture, layout } = &pieces[0] {
        setup.samplers.push(("source".into(), Binding::Texture(*texture)));
        setup.uniforms.extend(layout.uniforms("source_layout", [0, 0], layout.dims));
        setup.uniforms.push(("plane".into(), Uniform::Ivec2(plane)));
    } else {
        setup.samplers = input_samplers(&pieces.iter().map(Piece::texture).collect::<Vec<_>>(), 4);
    }
    setup.uniforms.extend(surface.uniforms([0, 1].map(|axis| region.origin[axis] as i32 - corner[axis] as i32)));
    let cost = Cost { fetches: setup.samplers.len(), ..Cost::NONE };
    Ok(Pass { cost, ..Pass::new(&Arc::new(setup), HOST_TARGET, surface.area(region), Mode::Triangle) })
}
