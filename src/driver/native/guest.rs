//! Being a guest in a context that a host program owns and keeps current.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use glow::HasContext;

use super::Gl;
use super::current::Found;
use super::extras::{Extras, Loader};
use super::state::Saved;
use crate::data::caps::Counts;
use crate::data::error::{Result, ensure, error};
use crate::data::options::Profile;

pub struct Guest {
    /// `None` if the context came from a window system that we do not know.
    context: Option<Found>,
    pub extras: Rc<Extras>,
    /// The host's state, while the context is entered.
    pub saved: RefCell<Option<Saved>>,
}

impl Guest {
    pub fn is_current(&self) -> bool {
        self.context.as_ref().is_none_or(Found::is_current)
    }

    /// Whether this call took the context over, as opposed to one that it is nested in.
    pub fn enter(&self, gl: &Gl) -> Result<bool> {
        ensure!(
            self.is_current(),
            Invalid,
            "the context that this device was made in is not current. Make it current first"
        );
        let mut saved = self.saved.borrow_mut();
        let outermost = saved.is_none();
        saved.get_or_insert_with(|| Saved::take_over(&gl.raw, &self.extras, &gl.caps));
        Ok(outermost)
    }
}

impl Gl {
    /// # Safety
    /// `raw` must hold the functions of the context that is current.
    pub unsafe fn from_glow(raw: Arc<glow::Context>, profile: Option<Profile>) -> Result<Rc<Self>> {
        let context = Found::on_this_thread().ok_or_else(|| {
            error!(NoDriver, "no EGL, GLX, WGL or CGL context is current on this thread. For others, use from_loader")
        })?;
        unsafe { Self::as_guest(raw, &mut |name| context.address(name), profile) }
    }

    /// # Safety
    /// `loader` must give the functions of the context that is current, or null.
    pub unsafe fn from_loader(loader: &mut Loader, profile: Option<Profile>) -> Result<Rc<Self>> {
        let raw = unsafe { super::functions_of(loader) }?;
        unsafe { Self::as_guest(Arc::new(raw), loader, profile) }
    }

    unsafe fn as_guest(raw: Arc<glow::Context>, loader: &mut Loader, profile: Option<Profile>) -> Result<Rc<Self>> {
        let mut gl = unsafe { Self::load(raw, loader, profile, false) }?;
        let extras = Rc::new(unsafe { Extras::load(&gl.raw, loader) });
        gl.platform.guest = Some(Guest { context: Found::on_this_thread(), extras, saved: RefCell::new(None) });
        Ok(Rc::new(gl))
    }

    pub fn is_guest(&self) -> bool {
        self.platform.guest.is_some()
    }

    /// Makes a texture unit the active one.
    pub fn select_unit(&self, unit: usize) {
        if let Some(guest) = &self.platform.guest
            && let Some(saved) = guest.saved.borrow_mut().as_mut()
        {
            saved.units_up_to(&self.raw, unit as u32);
        }
        unsafe { self.raw.active_texture(glow::TEXTURE0 + unit as u32) }
    }

    /// Occlusion queries do not nest, so there are none for us while the host has one running.
    pub fn can_count_fragments(&self) -> bool {
        let is_free = |guest: &Guest| guest.saved.borrow().as_ref().is_some_and(|saved| !saved.occlusion_query_active);
        self.caps.counts != Counts::None && self.platform.guest.as_ref().is_none_or(is_free)
    }
}
