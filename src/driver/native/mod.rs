//! What is done differently outside a browser: contexts of our own and a host's, and functions that glow lacks.

mod borrowed;
mod context;
mod current;
mod extras;
mod guest;
mod messages;
mod state;
mod turns;

use std::ffi::c_char;
use std::rc::Rc;
use std::sync::Arc;

use glow::HasContext;

pub use self::context::{device_count, open};
use self::extras::{Loader, function};
pub use self::messages::tells_of_spills;
use super::Gl;
use crate::data::caps::{Caps, Level};
use crate::data::error::{Result, bail, ensure, error};
use crate::data::options::Profile;

pub struct Platform {
    /// `glGetGraphicsResetStatus`.
    reset_status: Option<unsafe extern "system" fn() -> u32>,
    /// `glGetQueryObjectuiv`. Below OpenGL 4.5, glow calls an ES extension in its place, and panics without that.
    get_query_object: unsafe extern "system" fn(u32, u32, *mut u32),
    /// `None` for a context of our own.
    guest: Option<guest::Guest>,
    /// `None` for a host's context, which the host keeps current.
    owned: Option<context::Owned>,
    /// `None` where the driver has no messages, or they are a host's. The context writes to it for as long as it lives.
    message_log: Option<messages::MessageLog>,
    /// Held while the context is destroyed.
    last_turn: turns::Turn,
}

/// While this lives, the context is current and ours to use. Dropping it gives back what the thread had before:
/// its current context, or the state of a host's.
#[must_use]
pub struct Entered {
    /// The context whose host gets its state back. `None` in a nested call.
    taken_over: Option<Rc<Gl>>,
    _current: (current::Displaced, turns::Turn),
}

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some(gl) = &self.taken_over
            && let Some(saved) = gl.platform.guest.as_ref().and_then(|guest| guest.saved.take())
        {
            saved.hand_back(&gl.raw);
        }
    }
}

/// # Safety
/// `loader` must give the functions of the context that is current, or null.
unsafe fn functions_of(loader: &mut Loader) -> Result<glow::Context> {
    // glow would panic.
    let get_string: Option<unsafe extern "system" fn(u32) -> *const c_char> =
        unsafe { function(loader, "glGetString", "") };
    ensure!(
        get_string.is_some_and(|get| !unsafe { get(glow::VERSION) }.is_null()),
        NoDriver,
        "no OpenGL context is current on this thread, or the loader does not find its functions"
    );
    Ok(unsafe { glow::Context::from_loader_function_cstr(loader) })
}

impl Gl {
    /// # Safety
    /// The context must be current, and unless it is `owned`, be so whenever this or any of its objects is used.
    unsafe fn load(
        raw: Arc<glow::Context>,
        loader: &mut Loader,
        profile: Option<Profile>,
        owned: bool,
    ) -> Result<Self> {
        let platform = |raw: &glow::Context, caps: &Caps| {
            Ok(Platform {
                get_query_object: unsafe { function(loader, "glGetQueryObjectuiv", "") }
                    .ok_or_else(|| error!(NoDriver, "the driver has no glGetQueryObjectuiv ({})", caps.renderer))?,
                reset_status: unsafe { reset_status(raw, loader) },
                message_log: (owned && caps.debug_output)
                    .then(|| unsafe { messages::MessageLog::open(raw, loader) })
                    .flatten(),
                guest: None,
                owned: None,
                last_turn: None,
            })
        };
        unsafe { Self::new(raw, profile, owned, platform) }
    }

    pub fn enter(self: &Rc<Self>) -> Result<Entered> {
        let current = self.make_current()?;
        let outermost = self.platform.guest.as_ref().map_or(Ok(false), |guest| guest.enter(self))?;
        Ok(Entered { taken_over: outermost.then(|| self.clone()), _current: current })
    }

    fn make_current(&self) -> Result<(current::Displaced, turns::Turn)> {
        let turn = self.take_turn();
        Ok((
            self.platform.owned.as_ref().map_or(Ok(current::Displaced::default()), context::Owned::make_current)?,
            turn,
        ))
    }

    /// How the context was made.
    pub fn origin(&self) -> &'static str {
        self.platform.owned.as_ref().map_or("the host's context", |owned| owned.origin)
    }

    /// Names mean different objects in different contexts, so nothing is deleted unless ours is current. No state
    /// needs saving: outside a call, none of our objects is bound in a host's context.
    pub(super) fn if_current(&self, work: impl FnOnce(&glow::Context)) {
        if let Ok(_current) = self.make_current()
            && self.platform.guest.as_ref().is_none_or(guest::Guest::is_current)
        {
            work(&self.raw);
        }
    }

    /// The driver stops telling once the reset is over.
    pub(super) fn tells_of_reset(&self) -> bool {
        self.platform.reset_status.is_some_and(|status| unsafe { status() } != glow::NO_ERROR)
    }

    pub(super) fn query(&self, query: glow::Query, what: u32) -> u32 {
        let mut value = 0;
        unsafe { (self.platform.get_query_object)(query.0.get(), what, &mut value) };
        value
    }

    /// Copies the first bytes of the buffer that is bound to `target`.
    pub(super) fn read_buffer(&self, target: u32, bytes: &mut [u8]) -> Result<()> {
        let mapped = unsafe { self.raw.map_buffer_range(target, 0, bytes.len() as i32, glow::MAP_READ_BIT) };
        if mapped.is_null() {
            self.check("mapping a buffer")?;
            bail!(Driver, "the driver could not map a buffer");
        }
        unsafe {
            bytes.copy_from_slice(std::slice::from_raw_parts(mapped, bytes.len()));
            self.raw.unmap_buffer(target);
        }
        Ok(())
    }

    /// Ends a batch of draws.
    pub fn end_batch(&self) {
        self.flush();
    }

    /// Waits until the GPU has done everything so far.
    pub fn finish(&self) {
        unsafe { self.raw.finish() }
    }

    // A thread may block, so the GL calls that follow these three do the waiting themselves.
    pub(super) fn note_work(&self) {}
    pub(super) fn catch_up(&self) {}
    pub(super) fn await_program(&self, _: glow::Program) {}
}

/// `glGetGraphicsResetStatus`, under whichever name the context has it.
///
/// # Safety
/// The context must be current, and `loader` must give its functions.
unsafe fn reset_status(gl: &glow::Context, loader: &mut Loader) -> Option<unsafe extern "system" fn() -> u32> {
    let level = Level { es: gl.version().is_embedded, version: (gl.version().major, gl.version().minor) };
    let offers = |maker: &&str| gl.supported_extensions().contains(&format!("GL_{maker}_robustness"));
    let suffix = match ["ARB", "EXT", "KHR"].into_iter().find(offers) {
        _ if level.has((4, 5), (3, 2)) => "",
        Some("KHR") if !level.es => "",
        maker => maker?,
    };
    unsafe { function(loader, "glGetGraphicsResetStatus", suffix) }
}
