//! The GPU's own clock.

use std::rc::Rc;
use std::time::Duration;

use glow::HasContext;

use super::Gl;
use crate::error::Result;

/// A timer query that notes when the GPU has done all that came before it. Unlike a query for elapsed time it is
/// never left open, so a run that fails halfway has nothing to undo.
pub struct Timestamp {
    gl: Rc<Gl>,
    raw: glow::Query,
}

impl Timestamp {
    /// `None` where there are no timer queries. ES has them only as an extension, whose results may be void.
    pub fn new(gl: &Rc<Gl>) -> Result<Option<Self>> {
        let level = gl.caps.level;
        if level.es || !(level.version >= (3, 3) || gl.raw.supported_extensions().contains("GL_ARB_timer_query")) {
            return Ok(None);
        }
        gl.adopt(unsafe { gl.raw.create_query() }).map(|(gl, raw)| Some(Self { gl, raw }))
    }

    pub fn mark(&self) {
        unsafe { self.gl.raw.query_counter(self.raw, glow::TIMESTAMP) }
    }

    /// Waits for the last mark, and returns its time since some fixed moment.
    pub fn read(&self) -> Duration {
        let mut nanoseconds = 0u64;
        // With no query buffer bound, the offset is an address. glow's plainer call needs an ES function below GL 4.5.
        let address = (&raw mut nanoseconds).expose_provenance();
        unsafe { self.gl.raw.get_query_parameter_u64_with_offset(self.raw, glow::QUERY_RESULT, address) };
        Duration::from_nanos(nanoseconds)
    }
}

impl Drop for Timestamp {
    fn drop(&mut self) {
        self.gl.delete(|gl| unsafe { gl.delete_query(self.raw) });
    }
}
