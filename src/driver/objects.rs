//! Buffers and queries.

use std::ops::Range;
use std::rc::Rc;

use glow::{Context, HasContext};

use super::{Gl, Object};
use crate::data::error::Result;

pub struct Buffer {
    pub(super) object: Object<glow::Buffer>,
    target: u32,
}

impl Buffer {
    pub(super) fn empty(gl: &Rc<Gl>, target: u32) -> Result<Self> {
        gl.adopt(unsafe { gl.raw.create_buffer() }, Context::delete_buffer).map(|object| Self { object, target })
    }

    pub(super) fn new(gl: &Rc<Gl>, target: u32, bytes: &[u8], usage: u32) -> Result<Self> {
        let buffer = Self::empty(gl, target)?;
        unsafe {
            gl.raw.bind_buffer(target, Some(buffer.object.raw));
            gl.raw.buffer_data_u8_slice(target, bytes, usage);
        }
        gl.check(format_args!("allocating a buffer of {} bytes", bytes.len()))?;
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
        let (start, bytes) = (4 * words.start as i32, 4 * words.len() as i32);
        unsafe { self.object.gl.raw.bind_buffer_range(self.target, point, Some(self.object.raw), start, bytes) }
    }

    pub fn read_counter(&self) -> Result<[u32; 2]> {
        let mut counts = [0; 2];
        unsafe { self.object.gl.raw.memory_barrier(glow::BUFFER_UPDATE_BARRIER_BIT) };
        self.read(bytemuck::cast_slice_mut(&mut counts)).map(|()| counts)
    }

    /// Does `work` while this is bound to `target`.
    pub(super) fn bound<T>(&self, target: u32, work: impl FnOnce(&Context) -> T) -> T {
        unsafe { self.object.gl.raw.bind_buffer(target, Some(self.object.raw)) };
        let result = work(&self.object.gl.raw);
        unsafe { self.object.gl.raw.bind_buffer(target, None) };
        result
    }

    /// Waits for whatever writes the buffer, and copies its first bytes.
    pub(super) fn read(&self, bytes: &mut [u8]) -> Result<()> {
        self.bound(self.target, |_| self.object.gl.read_buffer(self.target, bytes))
    }
}

/// An occlusion query, which counts the fragments that a draw wrote. On ES it only tells whether there were any.
pub struct Query {
    object: Object<glow::Query>,
}

impl Query {
    pub fn new(gl: &Rc<Gl>) -> Result<Self> {
        gl.adopt(unsafe { gl.raw.create_query() }, Context::delete_query).map(|object| Self { object })
    }

    pub fn count(&self, draw: impl FnOnce()) {
        let target = if self.object.gl.caps.level.es { glow::ANY_SAMPLES_PASSED } else { glow::SAMPLES_PASSED };
        unsafe { self.object.gl.raw.begin_query(target, self.object.raw) };
        draw();
        unsafe { self.object.gl.raw.end_query(target) };
    }

    pub fn is_ready(&self) -> bool {
        self.object.gl.query(self.object.raw, glow::QUERY_RESULT_AVAILABLE) != 0
    }

    /// Waits for the draw.
    pub fn result(&self) -> usize {
        self.object.gl.query(self.object.raw, glow::QUERY_RESULT) as usize
    }
}
