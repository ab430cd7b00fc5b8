//! A texture that belongs to a host program.

use crate::data::error::{Result, ensure};
use crate::data::texture::{Surface, TextureKind};

/// Describes one of a host's textures, for [`Session::run_texture`](crate::Session::run_texture) and for a
/// [`Kernel`](crate::Kernel). The host goes on owning the texture, which is used only during the call.
///
/// Its format may be any normalised or float one: RGBA8, RGBA16F, R32F and so on. Level 0 is used. As in any shader,
/// an sRGB format is decoded when it is read and encoded when it is written.
///
/// ```
/// # let name = 1;
/// // What OpenGL has drawn has its bottom row first.
/// let scene = fragconv::HostTexture::new(name, 640, 360).bottom_up(true);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[must_use]
pub struct HostTexture {
    pub(crate) name: u32,
    surface: Surface,
    pub(crate) channels: Option<usize>,
}

impl HostTexture {
    /// The `GL_TEXTURE_2D` with this name; with glow, that is `texture.0.get()`. The size may be less than the
    /// texture's, and then means the part that starts at texel 0, 0.
    pub fn new(name: u32, width: usize, height: usize) -> Self {
        Self { name, surface: Surface { kind: TextureKind::Plain, width, height, bottom_up: false }, channels: None }
    }

    /// As [`HostTexture::new`], for a `GL_TEXTURE_RECTANGLE`. Needs OpenGL 3.1.
    pub fn rectangle(name: u32, width: usize, height: usize) -> Self {
        let mut texture = Self::new(name, width, height);
        texture.surface.kind = TextureKind::Rectangle;
        texture
    }

    /// Whether row 0 of the texture is the bottom of the picture. By default it is the top, as a model's row 0 is.
    pub fn bottom_up(mut self, bottom_up: bool) -> Self {
        self.surface.bottom_up = bottom_up;
        self
    }

    /// How many of red, green, blue and alpha a model reads. By default as many as it declares, or else three.
    pub fn channels(self, channels: usize) -> Self {
        Self { channels: Some(channels), ..self }
    }

    pub(crate) fn surface(&self) -> Result<Surface> {
        let Surface { width, height, .. } = self.surface;
        ensure!(width > 0 && height > 0, Invalid, "a texture of {width}x{height} has no pixels");
        Ok(self.surface)
    }

    /// As [`HostTexture::surface`], for a texture that is to take a result of this size.
    pub(crate) fn surface_for(&self, (width, height): (usize, usize)) -> Result<Surface> {
        let given = (self.surface.width, self.surface.height);
        ensure!(
            given == (width, height),
            Invalid,
            "the result is {width}x{height}, but the output texture was given as {}x{}",
            given.0,
            given.1
        );
        Ok(self.surface)
    }
}
