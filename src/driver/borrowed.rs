//! A host's textures, which are read and drawn to but never kept.

use std::num::NonZeroU32;
use std::rc::Rc;

use glow::HasContext;

use super::texture::target;
use super::{Framebuffer, Gl, Texture};
use crate::data::error::{Result, bail, ensure, error};
use crate::data::texture::{Surface, TextureKind};

/// With these, a texture that has no mipmaps is complete, and is read as ours are.
const PARAMETERS: [(u32, u32); 3] = [
    (glow::TEXTURE_MIN_FILTER, glow::NEAREST),
    (glow::TEXTURE_MAG_FILTER, glow::NEAREST),
    (glow::TEXTURE_BASE_LEVEL, 0),
];

impl Gl {
    /// Binds a host's texture to `unit`, after checking it as far as the driver can tell.
    pub fn bind_borrowed(&self, name: u32, surface: Surface, unit: usize) -> Result<glow::Texture> {
        let Some(guest) = &self.guest else {
            bail!(
                Invalid,
                "a host's textures need a device in the host's context: use Device::from_glow or from_loader"
            )
        };
        let (gl, target, Surface { width, height, .. }) = (&self.raw, target(surface.kind), surface);
        let rectangle = surface.kind == TextureKind::Rectangle;
        ensure!(
            !rectangle || self.caps.rectangle_textures,
            Unsupported,
            "rectangle textures need OpenGL 3.1; this device has {}. Use a 2D texture",
            self.caps.level
        );
        let texture =
            NonZeroU32::new(name).map(glow::NativeTexture).filter(|&texture| unsafe { gl.is_texture(texture) });
        let texture = texture.ok_or_else(|| error!(Invalid, "{name} is not the name of a texture in this context"))?;
        self.select_unit(unit);
        unsafe { gl.bind_texture(target, Some(texture)) };
        if self.check("binding a texture").is_err() {
            bail!(
                Invalid,
                "texture {name} is not a {}",
                if rectangle { "GL_TEXTURE_RECTANGLE" } else { "GL_TEXTURE_2D" }
            );
        }
        // ES 3.0 has no way to ask.
        if guest.extras.level.has((3, 0), (3, 1)) {
            let [real_width, real_height, kind] = [glow::TEXTURE_WIDTH, glow::TEXTURE_HEIGHT, glow::TEXTURE_RED_TYPE]
                .map(|property| unsafe { gl.get_tex_level_parameter_i32(target, 0, property) } as usize);
            ensure!(
                width <= real_width && height <= real_height,
                Invalid,
                "texture {name} is {real_width}x{real_height}, but was given as {width}x{height}"
            );
            ensure_not_integer(name, kind as u32)?;
        }
        for (parameter, ours) in PARAMETERS {
            let theirs = unsafe { gl.get_tex_parameter_i32(target, parameter) };
            if let Some(saved) = guest.saved.borrow_mut().as_mut().filter(|_| theirs != ours as i32) {
                unsafe { gl.tex_parameter_i32(target, parameter, ours as i32) };
                saved.later(move |gl| unsafe {
                    gl.active_texture(glow::TEXTURE0 + unit as u32);
                    gl.bind_texture(target, Some(texture));
                    gl.tex_parameter_i32(target, parameter, theirs);
                });
            }
        }
        Ok(texture)
    }
}

fn ensure_not_integer(name: u32, component_type: u32) -> Result<()> {
    ensure!(
        ![glow::INT, glow::UNSIGNED_INT].contains(&component_type),
        Invalid,
        "texture {name} holds integers. Use a normalised or a float format, such as RGBA8 or RGBA16F"
    );
    Ok(())
}

/// While this lives, a framebuffer draws to a texture. If that stayed attached, deleting it would not free it.
#[must_use]
pub struct Attachment(Rc<Framebuffer>);

impl Attachment {
    /// Attaches a host's texture, and leaves the framebuffer bound.
    pub fn borrowed(framebuffer: &Rc<Framebuffer>, name: u32, surface: Surface) -> Result<Self> {
        let texture = framebuffer.gl.bind_borrowed(name, surface, 0)?;
        unsafe { framebuffer.gl.raw.bind_texture(target(surface.kind), None) };
        Self::new(framebuffer, texture, surface.kind)
    }

    /// The same for one of our own.
    pub fn own(framebuffer: &Rc<Framebuffer>, texture: &Texture) -> Result<Self> {
        Self::new(framebuffer, texture.raw, texture.spec.kind)
    }

    fn new(framebuffer: &Rc<Framebuffer>, texture: glow::Texture, kind: TextureKind) -> Result<Self> {
        let (attachment, gl, name) = (Self(framebuffer.clone()), &framebuffer.gl.raw, texture.0.get());
        framebuffer.bind();
        let (status, kind) = unsafe {
            gl.framebuffer_texture_2d(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, target(kind), Some(texture), 0);
            let kind = glow::FRAMEBUFFER_ATTACHMENT_COMPONENT_TYPE;
            let kind = gl.get_framebuffer_attachment_parameter_i32(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, kind);
            (gl.check_framebuffer_status(glow::FRAMEBUFFER), kind)
        };
        ensure!(
            status == glow::FRAMEBUFFER_COMPLETE,
            Invalid,
            "the driver cannot draw to texture {name} (status {status:#x}). It needs storage, in a format such as RGBA8"
        );
        ensure_not_integer(name, kind as u32).map(|()| attachment)
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.0.bind();
        unsafe {
            self.0.gl.raw.framebuffer_texture_2d(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, glow::TEXTURE_2D, None, 0)
        }
    }
}
