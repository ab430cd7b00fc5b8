//! Contexts, and safe owners of OpenGL objects. Every GL call of the library is here.
//!
//! Every object keeps its context alive, and deletes itself when dropped. Calls are sound because they are made
//! between [`Gl::enter`] and the drop of its guard, on names that this module created, with slices whose length
//! was checked.

mod borrowed;
pub mod cache;
mod context;
mod current;
mod draw;
mod extras;
mod guest;
mod messages;
mod objects;
mod pixel_buffer;
mod probe;
mod program;
mod reflection;
mod state;
mod texture;
mod timer;
mod turns;

use std::cell::Cell;
use std::ffi::c_char;
use std::rc::Rc;
use std::sync::Arc;

use glow::HasContext;

pub use self::borrowed::Attachment;
pub use self::context::{device_count, open};
pub use self::draw::Geometry;
pub use self::messages::tells_of_spills;
pub use self::objects::{Buffer, Query};
pub use self::pixel_buffer::{Fence, PixelBuffer};
pub use self::program::Program;
pub use self::reflection::{ActiveUniform, Scalar};
pub use self::texture::{Framebuffer, Pixels, Texture};
pub use self::timer::Timer;
use crate::data::caps::Caps;
use crate::data::error::{Error, Result, ensure, error};
use crate::data::options::Profile;

/// A context and what it can do.
pub struct Gl {
    raw: Arc<glow::Context>,
    pub caps: Caps,
    /// The driver's own description of its version.
    pub version: String,
    pub vendor: String,
    /// What the driver claims but failed at when it was tried, and what is done instead.
    pub workarounds: Vec<String>,
    /// What it failed at that nothing can stand in for.
    pub defect: Option<&'static str>,
    live_objects: Cell<usize>,
    /// `glGetGraphicsResetStatus`, and whether it has ever told of a reset. It stops telling once the reset is over.
    reset_status: Option<unsafe extern "system" fn() -> u32>,
    was_reset: Cell<bool>,
    /// `None` where the driver has no log of messages, or that is a host's.
    message_log: Option<messages::MessageLog>,
    /// `glGetQueryObjectuiv`. Below OpenGL 4.5, glow calls an ES extension in its place, and panics without that.
    get_query_object: unsafe extern "system" fn(u32, u32, *mut u32),
    /// `None` for a context of our own.
    guest: Option<guest::Guest>,
    /// `None` for a host's context, which the host keeps current. It outlives `raw`.
    owned: Option<context::Owned>,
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
            && let Some(saved) = gl.guest.as_ref().and_then(|guest| guest.saved.take())
        {
            saved.hand_back(&gl.raw);
        }
    }
}

/// # Safety
/// `loader` must give the functions of the context that is current, or null.
unsafe fn functions_of(loader: &mut extras::Loader) -> Result<glow::Context> {
    // glow would panic.
    let get_string: Option<unsafe extern "system" fn(u32) -> *const c_char> =
        unsafe { extras::function(loader, "glGetString", "") };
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
    unsafe fn new(
        raw: Arc<glow::Context>,
        loader: &mut extras::Loader,
        profile: Option<Profile>,
        owned: bool,
    ) -> Result<Self> {
        let (caps, version, vendor) = unsafe {
            (probe::caps(&raw)?, raw.get_parameter_string(glow::VERSION), raw.get_parameter_string(glow::VENDOR))
        };
        let caps = match profile {
            Some(profile) => caps.limited_to(profile, owned, |level| unsafe { probe::speaks(&raw, level) })?,
            None => caps,
        };
        if owned {
            unsafe {
                raw.pixel_store_i32(glow::UNPACK_ALIGNMENT, 1);
                raw.disable(glow::DITHER);
                raw.blend_func(glow::ONE, glow::ONE);
            }
        }
        let get_query_object = unsafe { extras::function(loader, "glGetQueryObjectuiv", "") }
            .ok_or_else(|| error!(NoDriver, "the driver has no glGetQueryObjectuiv ({})", caps.renderer))?;
        let reset_status = unsafe { probe::reset_status(&raw, loader) };
        let message_log =
            (owned && caps.debug_output).then(|| unsafe { messages::MessageLog::open(&raw, loader) }).flatten();
        let (workarounds, live_objects, was_reset) = Default::default();
        let (defect, guest, owned) = (None, None, None);
        Ok(Self {
            raw,
            caps,
            version,
            vendor,
            workarounds,
            defect,
            live_objects,
            get_query_object,
            reset_status,
            was_reset,
            message_log,
            guest,
            owned,
            last_turn: None,
        })
    }

    pub fn enter(self: &Rc<Self>) -> Result<Entered> {
        let current = self.make_current()?;
        let outermost = self.guest.as_ref().map_or(Ok(false), |guest| guest.enter(self))?;
        Ok(Entered { taken_over: outermost.then(|| self.clone()), _current: current })
    }

    fn make_current(&self) -> Result<(current::Displaced, turns::Turn)> {
        let turn = self.take_turn();
        Ok((self.owned.as_ref().map_or(Ok(current::Displaced::default()), context::Owned::make_current)?, turn))
    }

    /// Fails if no result of this driver's could be trusted.
    pub fn ensure_sound(&self) -> Result<()> {
        self.defect.map_or(Ok(()), |defect| Err(error!(Driver with AnotherDevice, "{defect} ({})", self.caps.renderer)))
    }

    /// This driver's own folder.
    pub fn cache(&self) -> cache::Cache {
        cache::Cache::open(&(&self.caps, &self.version, &self.vendor))
    }

    /// How the context was made.
    pub fn origin(&self) -> &'static str {
        self.owned.as_ref().map_or("the host's context", |owned| owned.origin)
    }

    pub fn live_objects(&self) -> usize {
        self.live_objects.get()
    }

    /// Counts an object that was just created.
    fn adopt<T>(self: &Rc<Self>, created: Result<T, String>) -> Result<(Rc<Self>, T)> {
        let name =
            created.map_err(|cause| self.check("creating an object").err().unwrap_or(error!(Driver, "{cause}")))?;
        self.live_objects.set(self.live_objects.get() + 1);
        Ok((self.clone(), name))
    }

    /// Names mean different objects in different contexts, so nothing is deleted unless ours is current. No state
    /// needs saving: outside a call, none of our objects is bound in a host's context.
    fn delete(&self, delete: impl FnOnce(&glow::Context)) {
        if let Ok(_current) = self.make_current()
            && self.guest.as_ref().is_none_or(guest::Guest::is_current)
        {
            delete(&self.raw);
        }
        self.live_objects.set(self.live_objects.get() - 1);
    }

    /// Turns the errors that the driver has noted into ours. `doing` says during what.
    pub fn check(&self, doing: impl std::fmt::Display) -> Result<()> {
        let codes = state::take_errors(&self.raw);
        if self.reset_status.is_some_and(|status| unsafe { status() } != glow::NO_ERROR) {
            self.was_reset.set(true);
        }
        match codes.first() {
            _ if self.was_reset.get() || codes.contains(&glow::CONTEXT_LOST) => {
                Err(error!(Driver, "the OpenGL context was lost while {doing}: the GPU was reset or removed"))
            }
            None => Ok(()),
            _ if codes.contains(&glow::OUT_OF_MEMORY) => {
                Err(error!(OutOfMemory, "the GPU ran out of memory while {doing}"))
            }
            Some(&code) => Err(self.describe(code, doing)),
        }
    }

    fn describe(&self, code: u32, doing: impl std::fmt::Display) -> Error {
        let name = match code {
            glow::INVALID_ENUM => "GL_INVALID_ENUM".to_owned(),
            glow::INVALID_VALUE => "GL_INVALID_VALUE".to_owned(),
            glow::INVALID_OPERATION => "GL_INVALID_OPERATION".to_owned(),
            glow::INVALID_FRAMEBUFFER_OPERATION => "GL_INVALID_FRAMEBUFFER_OPERATION".to_owned(),
            _ => format!("error {code:#x}"),
        };
        self.messages().iter().for_each(|message| log::warn!("{message}"));
        error!(Driver, "the driver reported {name} while {doing} ({})", self.caps.renderer)
    }

    pub fn flush(&self) {
        unsafe { self.raw.flush() }
    }

    /// Waits until the GPU has done everything so far.
    pub fn finish(&self) {
        unsafe { self.raw.finish() }
    }
}
