//! Transfers that do not wait for the GPU, and fences that tell when it has got somewhere.

use std::rc::Rc;

use glow::{HasContext, PixelPackData, PixelUnpackData};

use super::{Buffer, Framebuffer, Gl, IN_BROWSER, Object, Pixels, Texture};
use crate::data::error::Result;
use crate::data::texture::Area;

/// Holds texels on their way up or down. It is bound only within a call, since while it is, every pointer to pixels
/// counts as an offset into it.
pub struct PixelBuffer {
    buffer: Buffer,
    /// In floats.
    room: usize,
}

impl PixelBuffer {
    /// On a software renderer it would only be one more copy, unless a page would have to stand still without it.
    pub fn is_useful(gl: &Gl) -> bool {
        IN_BROWSER || !gl.caps.policy.is_software()
    }

    pub fn if_useful(gl: &Rc<Gl>) -> Result<Option<Self>> {
        let buffer = Self::is_useful(gl).then(|| Buffer::empty(gl, glow::PIXEL_PACK_BUFFER)).transpose()?;
        Ok(buffer.map(|buffer| Self { buffer, room: 0 }))
    }

    /// As [`Texture::write`]. Each call gets new storage, so the driver keeps a ring of those that are still in use.
    pub fn upload(&self, texture: &Texture, layer: usize, area: Area, pixels: Pixels) {
        // A browser copies every upload aside as it is.
        if IN_BROWSER {
            return texture.write(layer, area, pixels);
        }
        self.buffer.bound(glow::PIXEL_UNPACK_BUFFER, |gl| unsafe {
            gl.buffer_data_u8_slice(glow::PIXEL_UNPACK_BUFFER, pixels.bytes(area, texture), glow::STREAM_DRAW);
            texture.write_from(layer, area, pixels.scalar(), PixelUnpackData::BufferOffset(0));
        });
    }

    /// Makes room for so many floats. What it held is lost.
    pub fn reserve(&mut self, floats: usize) {
        // Chromium fills the console with warnings if storage that has been read is written again.
        if floats > self.room || IN_BROWSER {
            self.room = floats;
            self.buffer.bound(glow::PIXEL_PACK_BUFFER, |gl| unsafe {
                gl.buffer_data_size(glow::PIXEL_PACK_BUFFER, 4 * floats as i32, glow::STREAM_READ)
            });
        }
    }

    /// Queues a copy of an area to the floats from `start` on.
    pub fn request(&self, framebuffer: &Framebuffer, area: Area, lanes: usize, start: usize) {
        let data = PixelPackData::BufferOffset(4 * start as u32);
        self.buffer.bound(glow::PIXEL_PACK_BUFFER, |_| framebuffer.read_into(area, lanes, data));
        framebuffer.object.gl.note_work();
    }

    /// Waits for the copies, and takes the first floats.
    pub fn read(&self, values: &mut [f32]) -> Result<()> {
        self.buffer.read(bytemuck::cast_slice_mut(values))
    }
}

pub struct Fence {
    object: Object<glow::Fence>,
}

impl Fence {
    /// Sends all work so far on its way. `None` where the driver has no fences.
    pub fn after_all(gl: &Rc<Gl>) -> Result<Option<Self>> {
        let create =
            || unsafe { gl.adopt(gl.raw.fence_sync(glow::SYNC_GPU_COMMANDS_COMPLETE, 0), glow::Context::delete_sync) };
        let fence = gl.caps.level.has((3, 2), (3, 0)).then(create).transpose()?;
        gl.flush();
        Ok(fence.map(|object| Self { object }))
    }

    pub fn is_passed(&self) -> bool {
        unsafe { self.object.gl.raw.client_wait_sync(self.object.raw, 0, 0) != glow::TIMEOUT_EXPIRED }
    }
}
