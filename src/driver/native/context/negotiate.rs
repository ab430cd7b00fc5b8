//! Gets the best context that an EGL, GLX or WGL display has, through glutin.

use std::any::Any;
use std::ffi::{CStr, c_void};

use glutin::config::Config;
use glutin::context::{ContextApi, ContextAttributesBuilder, GlProfile, PossiblyCurrentContext, Robustness, Version};
use glutin::display::GetGlDisplay;
use glutin::prelude::*;
use glutin::surface::{Surface, SurfaceTypeTrait};
use raw_window_handle::RawWindowHandle;

use super::owned::{Attempt, Context};

pub struct Negotiated<T: SurfaceTypeTrait> {
    context: PossiblyCurrentContext,
    /// Nothing is drawn to it, but only EGL's contexts can do without one, and not all of those.
    pub surface: Option<Surface<T>>,
    /// What the context and the surface stand on, which is dropped after them.
    _ground: Box<dyn Any>,
}

impl<T: SurfaceTypeTrait> Negotiated<T> {
    /// The newest context of the family that is preferred, or else of the other.
    pub fn new(config: &Config, es: bool, window: Option<RawWindowHandle>, ground: impl Any) -> Attempt<Self> {
        let version = |(major, minor)| Some(Version::new(major, minor));
        let desktop = [(4, 6), (4, 5), (4, 3), (4, 1), (3, 3), (3, 2), (3, 1), (3, 0)].map(|number| {
            (
                ContextApi::OpenGl(version(number)),
                if number >= (3, 2) { GlProfile::Core } else { GlProfile::Compatibility },
            )
        });
        let embedded = [(3, 1), (3, 0)].map(|number| (ContextApi::Gles(version(number)), GlProfile::Core));
        let families: [&[_]; 2] = if es { [&embedded, &desktop] } else { [&desktop, &embedded] };
        let mut failure = String::new();
        for (api, profile) in families.concat() {
            // A robust context reports a GPU reset, where another would go on with garbage.
            for robustness in [Robustness::RobustLoseContextOnReset, Robustness::NotRobust] {
                let attributes = ContextAttributesBuilder::new().with_robustness(robustness).with_profile(profile);
                match unsafe {
                    config.display().create_context(config, &attributes.with_context_api(api).build(window))
                } {
                    Ok(context) => {
                        return Ok(Self {
                            context: context.treat_as_possibly_current(),
                            surface: None,
                            _ground: Box::new(ground),
                        });
                    }
                    Err(cause) => failure = format!("it offers no context of version 3.0 or later ({cause})"),
                }
            }
        }
        Err(failure.into())
    }
}

impl<T: SurfaceTypeTrait> Context for Negotiated<T> {
    fn is_current(&self) -> bool {
        self.context.is_current()
    }

    fn make_current(&self) -> Attempt<()> {
        match (&self.surface, &self.context) {
            (Some(surface), context) => Ok(context.make_current(surface)?),
            (None, PossiblyCurrentContext::Egl(context)) => Ok(context.make_current_surfaceless()?),
            #[allow(unreachable_patterns, reason = "which back ends exist depends on the features")]
            _ => Err("a context without a surface needs EGL".into()),
        }
    }

    fn address(&self, name: &CStr) -> *const c_void {
        self.context.display().get_proc_address(name)
    }
}

impl<T: SurfaceTypeTrait> Drop for Negotiated<T> {
    fn drop(&mut self) {
        // A context is only freed once it is no longer current.
        if self.context.is_current()
            && let Err(cause) = self.context.make_not_current_in_place()
        {
            log::debug!("the context could not be released: {cause}");
        }
    }
}
