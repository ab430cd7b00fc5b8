//! What a kernel's draws write to.

use std::rc::Rc;

use super::source::Output;
use crate::data::error::{Result, ensure};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};
use crate::driver::{Framebuffer, Gl, Texture};

/// A texture for each output, and a framebuffer for each program.
pub struct Canvas {
    pub area: Area,
    pub textures: Vec<Texture>,
    pub framebuffers: Vec<Framebuffer>,
}

impl Canvas {
    pub fn new(gl: &Rc<Gl>, outputs: &[Output], area: Area) -> Result<Self> {
        let textures = outputs.iter().map(|output| texture(gl, drawable(gl, output.lanes), area));
        let textures = textures.collect::<Result<Vec<_>>>()?;
        let framebuffers = textures.chunks(gl.caps.draw_buffers).map(Framebuffer::of).collect::<Result<_>>()?;
        Ok(Self { area, textures, framebuffers })
    }
}

/// The most exact format of this many lanes that the driver can draw to.
pub fn drawable(gl: &Gl, lanes: usize) -> Format {
    match (gl.caps.float_targets, lanes) {
        (true, 1) => Format::R32F,
        (true, _) => Format::Rgba32F,
        (false, _) => Format::Rgba16F,
    }
}

pub fn check_size(gl: &Gl, Area { width, height, .. }: Area) -> Result<()> {
    ensure!(width > 0 && height > 0, Invalid, "a size of {width}x{height} has no pixels");
    let most = gl.caps.texture_size;
    ensure!(
        width.max(height) <= most,
        TooLarge,
        "{width}x{height} is past this device's textures of {most}x{most}, and a kernel cannot be run in tiles"
    );
    Ok(())
}

pub fn texture(gl: &Rc<Gl>, format: Format, area: Area) -> Result<Texture> {
    check_size(gl, area)?;
    Texture::new(
        gl,
        TextureSpec { kind: TextureKind::Plain, format, width: area.width, height: area.height, layers: 1 },
    )
}

pub fn area_of(texture: &Texture) -> Area {
    Area::of([texture.spec.height, texture.spec.width])
}
