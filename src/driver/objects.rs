//! Buffers and queries.

use std::ops::Range;
use std::rc::Rc;

use glow::HasContext;

use super::Gl;
use crate::data::error::Result;

pub struct Buffer {
    gl: Rc<Gl>,
    pub(super) raw: glow::Buffer,
    target: u32,
}

impl Buffer {
    pub(super) fn empty(gl: &Rc<Gl>, target: u32) -> Result<Self> {
        gl.adopt(unsafe { gl.raw.create_buffer() }).map(|(gl, raw)| Self { gl, raw, target })
    }

    pub(super) fn new(gl: &Rc<Gl>, target: u32, bytes: &[u8], usage: u32) -> Result<Self> {
        let buffer = Self::empty(gl, target)?;
        unsafe {
            buffer.gl.raw.bind_buffer(target, Some(buffer.raw));
            buffer.gl.raw.buffer_data_u8_slice(target, bytes, usage);
        }
        buffer.gl.check(format_args!("allocating a buffer of {} bytes", bytes.len()))?;
        Ok(buffer)
    }

    /// For a uniform block, or a storage buffer that is only read.
    pub fn constants(gl: &Rc<Gl>, values: &[f32], is_storage: bool) -> Result<Self> {
        let target = if is_storage { glow::SHADER_STORAGE_BUFFER } else { glow::UNIFORM_BUFFER };
        Self::new(gl, target, bytemuck::cast_slice(values), glow::STATIC_DRAW)
    }

    /// For a buffer texture. Its length is never a power of two, for which some drivers would compile anew.
    pub(super) fn list(gl: &Rc<Gl>, bytes: &[u8]) -> Result<Self> {
        let spare = bytes.len().is_power_of_two().then(|| [bytes, &[0; 80]].concat());
        // Any target will do to fill it, and a host's binding of this one is saved anyway.
        Self::new(gl, glow::ARRAY_BUFFER, spare.as_deref().unwrap_or(bytes), glow::STATIC_DRAW)
    }

    /// Two integers that compute shaders raise from zero.
    pub fn counter(gl: &Rc<Gl>) -> Result<Self> {
        Self::new(gl, glow::SHADER_STORAGE_BUFFER, &[0; 8], glow::DYNAMIC_READ)
    }

    /// Binds a range of 32-bit words to a binding point.
    pub fn bind(&self, point: u32, words: Range<usize>) {
        unsafe {
            self.gl.raw.bind_buffer_range(
                self.target,
                point,
                Some(self.raw),
                4 * words.start as i32,
                4 * words.len() as i32,
            )
        }
    }

    pub fn read_counter(&self) -> Result<[u32; 2]> {
        let mut counts = [0; 2];
        unsafe { self.gl.raw.memory_barrier(glow::BUFFER_UPDATE_BARRIER_BIT) };
        self.read(bytemuck::cast_slice_mut(&mut counts)).map(|()| counts)
    }

    /// Does `work` while this is bound to `target`.
    pub(super) fn bound<T>(&self, target: u32, work: impl FnOnce(&glow::Context) -> T) -> T {
        unsafe { self.gl.raw.bind_buffer(target, Some(self.raw)) };
        let result = work(&self.gl.raw);
        unsafe { self.gl.raw.bind_buffer(target, None) };
        result
    }

    /// Waits for whatever writes the buffer, and copies its first bytes.
    pub(super) fn read(&self, bytes: &mut [u8]) -> Result<()> {
        self.bound(self.target, |_| self.gl.read_buffer(self.target, bytes))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.gl.delete(|gl| unsafe { gl.delete_buffer(self.raw) });
    }
}

/// An occlusion query, which counts the fragments that a draw wrote. On ES it only tells whether there were any.
pub struct Query {
    gl: Rc<Gl>,
    raw: glow::Query,
}

impl Query {
    pub fn new(gl: &Rc<Gl>) -> Result<Self> {
        gl.adopt(unsafe { gl.raw.create_query() }).map(|(gl, raw)| Self { gl, raw })
    }

    pub fn count(&self, draw: impl FnOnce()) {
        let target = if self.gl.caps.level.es { glow::ANY_SAMPLES_PASSED } else { glow::SAMPLES_PASSED };
        unsafe { self.gl.raw.begin_query(target, self.raw) };
        draw();
        unsafe { self.gl.raw.end_query(target) };
    }

    pub fn is_ready(&self) -> bool {
        self.gl.query(self.raw, glow::QUERY_RESULT_AVAILABLE) != 0
    }

    /// Waits for the draw.
    pub fn result(&self) -> usize {
        self.gl.query(self.raw, glow::QUERY_RESULT) as usize
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        self.gl.delete(|gl| unsafe { gl.delete_query(self.raw) });
    }
}
