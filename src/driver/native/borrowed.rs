//! A host's textures, which are read and drawn to but never kept.

use std::num::NonZeroU32;

use glow::HasContext;

use super::Gl;
use crate::data::error::{Result, bail, ensure, error};
use crate::data::texture::{Surface, TextureKind};
use crate::driver::attachment::ensure_not_integer;
use crate::driver::texture::target;

/// With these, a texture that has no mipmaps is complete, and is read as ours are.
const PARAMETERS: [(u32, u32); 3] = [
    (glow::TEXTURE_MIN_FILTER, glow::NEAREST),
    (glow::TEXTURE_MAG_FILTER, glow::NEAREST),
    (glow::TEXTURE_BASE_LEVEL, 0),
];

impl Gl {
    /// Binds a host's texture to `unit`, after checking it as far as the driver can tell.
    pub fn bind_borrowed(&self, name: u32, surface: Surface, unit: usize) -> Result<()> {
        let Some(guest) = &self.platform.guest else {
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
        Ok(())
    }

    /// Makes a texture that [`Gl::bind_borrowed`] has accepted the bound framebuffer's target.
    pub fn attach_borrowed(&self, name: u32, surface: Surface) {
        let (target, texture) = (target(surface.kind), NonZeroU32::new(name).map(glow::NativeTexture));
        unsafe { self.raw.framebuffer_texture_2d(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, target, texture, 0) }
    }
}
