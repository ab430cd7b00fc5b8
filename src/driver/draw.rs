//! Drawing and dispatching.

use std::rc::Rc;

use glow::{Context, HasContext};

use super::{Buffer, Gl, Object};
use crate::data::error::Result;
use crate::data::program::Mode;
use crate::data::texture::Area;

#[rustfmt::skip]
const CORNERS: [[f32; 2]; 10] = [
    // A quad, as a strip of two triangles.
    [-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0],
    // One triangle that covers the same square.
    [-1.0, -1.0], [3.0, -1.0], [-1.0, 3.0],
    // One inside a roomy viewport. It is symmetrical, since a host may have turned the y axis over.
    [-1.0, -1.0], [1.0, 0.0], [-1.0, 1.0],
];

/// The only vertices that are ever drawn.
pub struct Geometry {
    object: Object<glow::VertexArray>,
    _corners: Buffer,
}

impl Geometry {
    pub fn new(gl: &Rc<Gl>) -> Result<Self> {
        let corners = Buffer::new(gl, glow::ARRAY_BUFFER, bytemuck::cast_slice(&CORNERS), glow::STATIC_DRAW)?;
        let object = gl.adopt(unsafe { gl.raw.create_vertex_array() }, Context::delete_vertex_array)?;
        unsafe {
            gl.raw.bind_vertex_array(Some(object.raw));
            gl.raw.enable_vertex_attrib_array(0);
            gl.raw.vertex_attrib_pointer_f32(0, 2, glow::FLOAT, false, 0, 0);
        }
        Ok(Self { object, _corners: corners })
    }

    /// Runs the bound program once for each texel of `area` in the bound framebuffer.
    pub fn draw(&self, area: Area, mode: Mode) {
        self.object.gl.note_work();
        let gl = &self.object.gl.raw;
        let [x, y, width, height] = area.to_array();
        unsafe {
            gl.bind_vertex_array(Some(self.object.raw));
            if mode == Mode::Blend {
                gl.enable(glow::BLEND);
            }
            if mode == Mode::Quad {
                gl.viewport(x, y, width, height);
                gl.draw_arrays(glow::TRIANGLE_STRIP, 0, 4);
            } else if let Some(room) = self.object.gl.caps.roomy_viewport(area) {
                gl.viewport(room[0], room[1], room[2], room[3]);
                gl.scissor(x, y, width, height);
                gl.enable(glow::SCISSOR_TEST);
                gl.draw_arrays(glow::TRIANGLES, 7, 3);
                gl.disable(glow::SCISSOR_TEST);
            } else {
                gl.viewport(x, y, width, height);
                gl.draw_arrays(glow::TRIANGLES, 4, 3);
            }
            if mode == Mode::Blend {
                gl.disable(glow::BLEND);
            }
        }
    }
}

impl Gl {
    pub fn dispatch(&self, work_groups: [usize; 3]) {
        let [x, y, z] = work_groups.map(|count| count as u32);
        unsafe { self.raw.dispatch_compute(x, y, z) }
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
