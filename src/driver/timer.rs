//! The GPU's own clock.

use std::rc::Rc;
use std::time::Duration;

use glow::{Context, HasContext};

use super::{Gl, Object};
use crate::data::error::Result;

/// A query for elapsed time. Timestamps would need no closing, but on softpipe they upset the occlusion queries
/// that confirm our draws.
pub struct Timer {
    object: Object<glow::Query>,
    running: bool,
}

impl Timer {
    /// `None` where there are no timer queries, or the host has one running. ES has them only as an extension, whose
    /// results may be void.
    pub fn new(gl: &Rc<Gl>) -> Result<Option<Self>> {
        let level = gl.caps.level;
        if level.es || !(level.version >= (3, 3) || gl.raw.supported_extensions().contains("GL_ARB_timer_query")) {
            return Ok(None);
        }
        gl.check("preparing to time")?;
        let object = gl.adopt(unsafe { gl.raw.create_query() }, Context::delete_query)?;
        let mut timer = Self { object, running: false };
        // Timer queries do not nest, so this is refused inside the host's, which must not be ended then.
        timer.start();
        timer.running = unsafe { gl.raw.get_error() } == glow::NO_ERROR;
        let started = timer.running;
        timer.stop();
        Ok(started.then_some(timer))
    }

    pub fn start(&mut self) {
        self.running = true;
        unsafe { self.object.gl.raw.begin_query(glow::TIME_ELAPSED, self.object.raw) }
    }

    pub fn stop(&mut self) {
        if std::mem::take(&mut self.running) {
            unsafe { self.object.gl.raw.end_query(glow::TIME_ELAPSED) }
        }
    }

    /// Waits for the work between the last start and stop.
    pub fn elapsed(&self) -> Duration {
        let mut nanoseconds = 0u64;
        // With no query buffer bound, the offset is an address. glow's plainer call needs an ES function below GL 4.5.
        let address = (&raw mut nanoseconds).expose_provenance();
        unsafe { self.object.gl.raw.get_query_parameter_u64_with_offset(self.object.raw, glow::QUERY_RESULT, address) };
        Duration::from_nanos(nanoseconds)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        if self.running {
            self.object.gl.if_current(|gl| unsafe { gl.end_query(glow::TIME_ELAPSED) });
        }
    }
}
