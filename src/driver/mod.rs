//! Contexts, and safe owners of OpenGL objects. Every GL call of the library is here.
//!
//! Every object keeps its context alive, and deletes itself when dropped. Calls are sound because they are made
//! between [`Gl::enter`] and the drop of its guard, on names that this module created, with slices whose length
//! was checked.

mod attachment;
pub mod cache;
mod draw;
#[cfg(not(target_family = "wasm"))]
mod native;
mod objects;
mod pixel_buffer;
mod probe;
mod program;
mod reflection;
mod texture;
mod timer;
#[cfg(target_family = "wasm")]
mod web;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use glow::HasContext;

pub use self::attachment::Attachment;
pub use self::draw::Geometry;
#[cfg(not(target_family = "wasm"))]
pub use self::native::{Platform, device_count, open, tells_of_spills};
pub use self::objects::{Buffer, Query};
pub use self::pixel_buffer::{Fence, PixelBuffer};
pub use self::program::Program;
pub use self::reflection::{ActiveUniform, Scalar};
pub use self::texture::{Framebuffer, Pixels, Texture, TextureId};
pub use self::timer::Timer;
#[cfg(target_family = "wasm")]
pub use self::web::{Page, Platform, tells_of_spills};
use crate::data::caps::Caps;
use crate::data::error::{Error, Result, error};
use crate::data::options::Profile;

const IN_BROWSER: bool = cfg!(target_family = "wasm");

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
    was_reset: Cell<bool>,
    /// It may own the context, so it outlives `raw`.
    platform: Platform,
}

/// The name of a GL object, which is deleted when this is dropped.
struct Object<T: Copy> {
    gl: Rc<Gl>,
    raw: T,
    delete: Delete<T>,
}

type Delete<T> = unsafe fn(&glow::Context, T);

impl<T: Copy> Drop for Object<T> {
    fn drop(&mut self) {
        self.gl.if_current(|gl| unsafe { (self.delete)(gl, self.raw) });
        self.gl.live_objects.update(|count| count - 1);
    }
}

/// Collects the errors that the driver has noted.
fn take_errors(gl: &glow::Context) -> Vec<u32> {
    // A lost context can report errors for ever.
    (0..8).map(|_| unsafe { gl.get_error() }).take_while(|&code| code != glow::NO_ERROR).collect()
}

impl Gl {
    /// # Safety
    /// The context must be current whenever this or any of its objects is used. If it is `owned`, its state is ours to set.
    unsafe fn new(
        raw: Arc<glow::Context>,
        profile: Option<Profile>,
        owned: bool,
        platform: impl FnOnce(&glow::Context, &Caps) -> Result<Platform>,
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
        let platform = platform(&raw, &caps)?;
        let (workarounds, defect, live_objects, was_reset) = Default::default();
        Ok(Self { raw, caps, version, vendor, workarounds, defect, live_objects, was_reset, platform })
    }

    /// Fails if no result of this driver's could be trusted.
    pub fn ensure_sound(&self) -> Result<()> {
        self.defect.map_or(Ok(()), |defect| Err(error!(Driver with AnotherDevice, "{defect} ({})", self.caps.renderer)))
    }

    /// This driver's own folder.
    pub fn cache(&self) -> cache::Cache {
        cache::Cache::open(&(&self.caps, &self.version, &self.vendor))
    }

    pub fn live_objects(&self) -> usize {
        self.live_objects.get()
    }

    /// Takes over an object that was just created.
    fn adopt<T: Copy>(self: &Rc<Self>, created: Result<T, String>, delete: Delete<T>) -> Result<Object<T>> {
        let raw =
            created.map_err(|cause| self.check("creating an object").err().unwrap_or(error!(Driver, "{cause}")))?;
        self.live_objects.update(|count| count + 1);
        Ok(Object { gl: self.clone(), raw, delete })
    }

    /// Turns the errors that the driver has noted into ours. `doing` says during what.
    pub fn check(&self, doing: impl std::fmt::Display) -> Result<()> {
        self.catch_up();
        let codes = take_errors(&self.raw);
        if self.tells_of_reset() {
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
}
