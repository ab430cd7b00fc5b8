//! A context of our own, however it was come by.

use std::any::Any;
use std::rc::Rc;
use std::sync::Arc;

use glutin::config::Config;
use glutin::context::{
    ContextApi, ContextAttributesBuilder, GlProfile, NotCurrentContext, PossiblyCurrentContext, Robustness, Version,
};
use glutin::display::GetGlDisplay;
use glutin::prelude::*;
use glutin::surface::{Surface, WindowSurface};
use raw_window_handle::RawWindowHandle;

use crate::data::caps::Level;
use crate::data::error::{Result, error};
use crate::data::options::Profile;
use crate::driver::Gl;
use crate::driver::current::Displaced;

/// Why an attempt failed, for the list that the user sees.
pub type Attempt<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A context of our own.
pub struct Owned {
    pub context: PossiblyCurrentContext,
    /// A hidden window's surface, and the window.
    pub surface: Option<(Surface<WindowSurface>, Box<dyn Any>)>,
    pub origin: &'static str,
}

impl Owned {
    /// Several devices, and a host's own contexts, can take turns on one thread.
    pub fn make_current(&self) -> Result<Displaced> {
        if self.context.is_current() {
            return Ok(Displaced::default());
        }
        let displaced = Displaced::take_current();
        let made = match &self.surface {
            Some((surface, _)) => self.context.make_current(surface),
            None => match &self.context {
                #[cfg(not(target_os = "macos"))]
                PossiblyCurrentContext::Egl(context) => context.make_current_surfaceless(),
                #[cfg(target_os = "macos")]
                PossiblyCurrentContext::Cgl(context) => context.make_current_surfaceless(),
                #[allow(unreachable_patterns, reason = "which back ends exist depends on the features")]
                _ => Err(glutin::error::ErrorKind::NotSupported("a context without a surface needs EGL").into()),
            },
        };
        made.map(|()| displaced).map_err(|cause| error!(Driver, "the OpenGL context cannot be made current: {cause}"))
    }

    pub fn load(self, profile: Option<Profile>) -> Attempt<Rc<Gl>> {
        let _displaced = self.make_current()?;
        let display = self.context.display();
        let mut loader = |name: &std::ffi::CStr| display.get_proc_address(name);
        let raw = unsafe { glow::Context::from_loader_function_cstr(&mut loader) };
        Ok(Rc::new(unsafe { Gl::new(Arc::new(raw), &mut loader, profile, Some(self)) }?))
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // A context is only freed once it is no longer current.
        if self.context.is_current()
            && let Err(cause) = self.context.make_not_current_in_place()
        {
            log::debug!("the context could not be released: {cause}");
        }
    }
}

/// The newest context of the profile's family, or without a profile of either family.
pub fn create_context(
    config: &Config,
    profile: Option<Profile>,
    window: Option<RawWindowHandle>,
) -> Attempt<NotCurrentContext> {
    let desktop = [(4, 6), (4, 5), (4, 3), (4, 1), (3, 3), (3, 2), (3, 1), (3, 0)].map(|version| (false, version));
    let wanted = |&(es, _): &(bool, (u8, u8))| profile.is_none_or(|profile| Level::of(profile).es == es);
    let mut failure = String::new();
    for (es, (major, minor)) in desktop.into_iter().chain([(true, (3, 1)), (true, (3, 0))]).filter(wanted) {
        // A robust context reports a GPU reset, where another would go on with garbage.
        for robustness in [Robustness::RobustLoseContextOnReset, Robustness::NotRobust] {
            let version = Some(Version::new(major, minor));
            let attributes = ContextAttributesBuilder::new()
                .with_robustness(robustness)
                .with_profile(if (major, minor) >= (3, 2) { GlProfile::Core } else { GlProfile::Compatibility })
                .with_context_api(if es { ContextApi::Gles(version) } else { ContextApi::OpenGl(version) });
            match unsafe { config.display().create_context(config, &attributes.build(window)) } {
                Ok(context) => return Ok(context),
                Err(cause) => failure = format!("it offers no context of version 3.0 or later ({cause})"),
            }
        }
    }
    Err(failure.into())
}
