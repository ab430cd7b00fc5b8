//! Drawing to a texture that is not kept, such as a host's.

use std::fmt::Display;
use std::rc::Rc;

use glow::HasContext;

use super::texture::target;
use super::{Framebuffer, Texture};
use crate::data::error::{Result, ensure};
use crate::data::texture::Surface;

pub(super) fn ensure_not_integer(name: impl Display, component_type: u32) -> Result<()> {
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
        let gl = &framebuffer.object.gl;
        gl.bind_borrowed(name, surface, 0)?;
        unsafe { gl.raw.bind_texture(target(surface.kind), None) };
        framebuffer.bind();
        gl.attach_borrowed(name, surface);
        Self(framebuffer.clone()).checked(name)
    }

    /// The same for one of our own.
    pub fn own(framebuffer: &Rc<Framebuffer>, texture: &Texture) -> Result<Self> {
        let (gl, target) = (&framebuffer.object.gl.raw, target(texture.spec.kind));
        framebuffer.bind();
        unsafe {
            gl.framebuffer_texture_2d(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, target, Some(texture.object.raw), 0)
        };
        Self(framebuffer.clone()).checked(format_args!("{:?}", texture.spec.format))
    }

    fn checked(self, name: impl Display) -> Result<Self> {
        self.0.object.gl.catch_up();
        let gl = &self.0.object.gl.raw;
        let (status, kind) = unsafe {
            let kind = glow::FRAMEBUFFER_ATTACHMENT_COMPONENT_TYPE;
            let kind = gl.get_framebuffer_attachment_parameter_i32(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, kind);
            (gl.check_framebuffer_status(glow::FRAMEBUFFER), kind)
        };
        ensure!(
            status == glow::FRAMEBUFFER_COMPLETE,
            Invalid,
            "the driver cannot draw to texture {name} (status {status:#x}). It needs storage, in a format such as RGBA8"
        );
        ensure_not_integer(name, kind as u32).map(|()| self)
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.0.bind();
        unsafe {
            self.0.object.gl.raw.framebuffer_texture_2d(
                glow::FRAMEBUFFER,
                glow::COLOR_ATTACHMENT0,
                glow::TEXTURE_2D,
                None,
                0,
            )
        }
    }
}
