//! Drawing and dispatching.

use std::rc::Rc;

use glow::HasContext;

use super::{Buffer, Gl};
use crate::data::error::Result;
use crate::data::program::Mode;
use crate::data::texture::Area;

/// A quad as a strip of two triangles, then one triangle that covers the same square.
const CORNERS: [[f32; 2]; 7] =
    [[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0], [-1.0, -1.0], [3.0, -1.0], [-1.0, 3.0]];

/// The only vertices that are ever drawn.
pub struct Geometry {
    gl: Rc<Gl>,
    raw: glow::VertexArray,
    _corners: Buffer,
}

impl Geometry {
    pub fn new(gl: &Rc<Gl>) -> Result<Self> {
        let corners = Buffer::new(gl, glow::ARRAY_BUFFER, bytemuck::cast_slice(&CORNERS), glow::STATIC_DRAW)?;
        let (gl, raw) = gl.adopt(unsafe { gl.raw.create_vertex_array() })?;
        unsafe {
            gl.raw.bind_vertex_array(Some(raw));
            gl.raw.enable_vertex_attrib_array(0);
            gl.raw.vertex_attrib_pointer_f32(0, 2, glow::FLOAT, false, 0, 0);
        }
        Ok(Self { gl, raw, _corners: corners })
    }

    /// Runs the bound program once for each texel of `area` in the bound framebuffer.
    pub fn draw(&self, area: Area, mode: Mode) {
        let gl = &self.gl.raw;
        unsafe {
            gl.bind_vertex_array(Some(self.raw));
            gl.viewport(area.x as i32, area.y as i32, area.width as i32, area.height as i32);
            match mode {
                Mode::Quad => gl.draw_arrays(glow::TRIANGLE_STRIP, 0, 4),
                Mode::Blend => {
                    gl.enable(glow::BLEND);
                    gl.draw_arrays(glow::TRIANGLES, 4, 3);
                    gl.disable(glow::BLEND);
                }
                _ => gl.draw_arrays(glow::TRIANGLES, 4, 3),
            }
        }
    }
}

impl Drop for Geometry {
    fn drop(&mut self) {
        self.gl.delete(|gl| unsafe { gl.delete_vertex_array(self.raw) });
    }
}

impl Gl {
    pub fn dispatch(&self, area: Area, [width, height]: [usize; 2]) {
        unsafe { self.raw.dispatch_compute(area.width.div_ceil(width) as u32, area.height.div_ceil(height) as u32, 1) }
    }

    /// Orders image stores with every way in which a plan touches a texture.
    pub fn barrier(&self) {
        let uses = glow::TEXTURE_FETCH_BARRIER_BIT
            | glow::SHADER_IMAGE_ACCESS_BARRIER_BIT
            | glow::TEXTURE_UPDATE_BARRIER_BIT
            | glow::FRAMEBUFFER_BARRIER_BIT;
        unsafe { self.raw.memory_barrier(uses) }
    }
}
