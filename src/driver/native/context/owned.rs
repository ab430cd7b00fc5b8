//! A context of our own, however it was come by.

use std::ffi::{CStr, c_void};
use std::rc::Rc;
use std::sync::Arc;

use crate::data::error::{Result, error};
use crate::data::options::Profile;
use crate::driver::Gl;
use crate::driver::native::current::Displaced;

/// Why an attempt failed, for the list that the user sees.
pub type Attempt<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What is needed of a window system's context. Dropping one frees it, even if it is current.
pub trait Context {
    fn is_current(&self) -> bool;
    fn make_current(&self) -> Attempt<()>;
    /// The address of an OpenGL function, or null.
    fn address(&self, name: &CStr) -> *const c_void;
}

pub struct Owned {
    context: Box<dyn Context>,
    pub origin: &'static str,
}

impl Owned {
    /// No other context may be current.
    pub fn load(context: Box<dyn Context>, origin: &'static str, profile: Option<Profile>) -> Attempt<Rc<Gl>> {
        context.make_current()?;
        let mut loader = |name: &CStr| context.address(name);
        let raw = unsafe { crate::driver::native::functions_of(&mut loader) }?;
        let mut gl = unsafe { Gl::load(Arc::new(raw), &mut loader, profile, true) }?;
        gl.platform.owned = Some(Self { context, origin });
        Ok(Rc::new(gl))
    }

    /// Several devices, and a host's own contexts, can take turns on one thread.
    pub fn make_current(&self) -> Result<Displaced> {
        if self.context.is_current() {
            return Ok(Displaced::default());
        }
        let displaced = Displaced::take_current();
        let made = self.context.make_current();
        made.map(|()| displaced).map_err(|cause| error!(Driver, "the OpenGL context cannot be made current: {cause}"))
    }
}
