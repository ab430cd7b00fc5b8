//! A draw whose result is known, for where no query can vouch for the draws before it.

use std::rc::Rc;

use crate::data::error::Result;
use crate::data::program::{Mode, Uniform};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};
use crate::driver::{Framebuffer, Geometry, Gl, Program, Texture};
use crate::plan::glsl::{NoParameters, Shaders};

pub struct TestDraw {
    program: Program,
    geometry: Geometry,
    framebuffer: Framebuffer,
    _target: Texture,
    serial: u8,
}

impl TestDraw {
    pub fn new(gl: &Rc<Gl>) -> Result<Self> {
        let program = Program::compile(gl, &*Shaders::new(&gl.caps).get("probe/test_draw", false, &NoParameters {})?)?;
        let spec = TextureSpec { kind: TextureKind::Plain, format: Format::Rgba8, width: 1, height: 1, layers: 1 };
        let target = Texture::new(gl, spec)?;
        let framebuffer = Framebuffer::new(&target, 0..1)?;
        framebuffer.clear();
        Ok(Self { program, geometry: Geometry::new(gl)?, framebuffer, _target: target, serial: 0 })
    }

    /// Whether the driver is drawing. This waits for the GPU.
    pub fn succeeds(&mut self) -> bool {
        let (area, mut texel) = (Area::of([1, 1]), [0; 4]);
        self.serial = self.serial % 255 + 1;
        self.program.bind();
        self.program.set("serial", &Uniform::Float(self.serial.into()));
        self.framebuffer.bind();
        self.geometry.draw(area, Mode::Triangle);
        self.framebuffer.read_bytes(area, &mut texel);
        texel == [self.serial; 4]
    }
}
