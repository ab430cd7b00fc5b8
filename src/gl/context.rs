//! Opens a context that needs no display: surfaceless EGL or CGL, and failing those a hidden window.

use std::any::Any;
use std::rc::Rc;
use std::sync::Arc;

use glutin::config::Config;
use glutin::context::{
    ContextApi, ContextAttributesBuilder, GlProfile, NotCurrentContext, PossiblyCurrentContext, Robustness, Version,
};
use glutin::display::{Display, GetGlDisplay};
use glutin::prelude::*;
use glutin::surface::{Surface, WindowSurface};
use raw_window_handle::RawWindowHandle;

use super::Gl;
use super::current::Displaced;
use crate::caps::Level;
use crate::error::{Result, bail, error};
use crate::options::Profile;

const ADVICE: &str = "Install an OpenGL 3 driver. Mesa's runs on any CPU: on Debian and Ubuntu \
    `apt install libegl1 libgl1-mesa-dri`, on Fedora `dnf install mesa-libEGL mesa-dri-drivers`";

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
            None => headless::make_current(&self.context),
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

/// How many devices [`open`] can be asked for.
pub fn device_count() -> usize {
    headless::displays().map_or(0, |displays| displays.len()).max(1)
}

/// Opens the device with this index, or else the first with real hardware, or else the first of any kind.
pub fn open(index: Option<usize>, profile: Option<Profile>) -> Result<Rc<Gl>> {
    if let Some(index) = index.filter(|&index| index >= device_count()) {
        bail!(
            Invalid,
            "there is no device {index}; there are {}, counted from 0. `fragconv info` lists them",
            device_count()
        );
    }
    let mut failures = Vec::new();
    let displays = headless::displays().unwrap_or_else(|cause| {
        failures.push(format!("{}: {cause}", headless::NAME));
        Vec::new()
    });
    let (mut software, has_displays) = (None, !displays.is_empty());
    for (at, display) in displays.into_iter().enumerate().filter(|&(at, _)| index.is_none_or(|index| index == at)) {
        match display().and_then(|display| open_headless(&display, profile)) {
            Ok(gl) if !gl.caps.software => return Ok(gl),
            Ok(gl) => software = software.or(Some(gl)),
            Err(cause) => failures.push(format!("{} on device {at}: {cause}", headless::NAME)),
        }
    }
    if let Some(gl) = software {
        return Ok(gl);
    }
    if index.is_none() || !has_displays {
        #[cfg(all(feature = "window", not(target_os = "macos")))]
        match super::window::open(profile) {
            Ok(gl) => return Ok(gl),
            Err(cause) => failures.push(format!("a hidden window: {cause}")),
        }
    }
    let wanted = profile.map(|profile| format!(" for the profile {profile}")).unwrap_or_default();
    bail!(NoDriver, "no OpenGL context could be opened{wanted}. Tried:\n  {}\n{ADVICE}", failures.join("\n  "))
}

fn open_headless(display: &Display, profile: Option<Profile>) -> Attempt<Rc<Gl>> {
    let config = unsafe { display.find_configs(headless::template()) }?.next().ok_or("it has no configuration")?;
    let context = create_context(&config, profile, None)?.treat_as_possibly_current();
    Owned { context, surface: None, origin: headless::NAME }.load(profile)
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

/// Opens one display, when it is needed.
type OpenDisplay = Box<dyn FnOnce() -> Attempt<Display>>;

#[cfg(not(target_os = "macos"))]
mod headless {
    use glutin::api::egl;
    use glutin::config::{Api, ConfigSurfaceTypes, ConfigTemplate, ConfigTemplateBuilder};

    use super::*;

    pub const NAME: &str = "surfaceless EGL";

    pub fn displays() -> Attempt<Vec<OpenDisplay>> {
        let open = |device| -> OpenDisplay {
            Box::new(move || Ok(Display::Egl(unsafe { egl::display::Display::with_device(&device, None) }?)))
        };
        let displays: Vec<_> = egl::device::Device::query_devices()?.map(open).collect();
        if displays.is_empty() { Err("it lists no devices".into()) } else { Ok(displays) }
    }

    pub fn template() -> ConfigTemplate {
        ConfigTemplateBuilder::new().with_surface_type(ConfigSurfaceTypes::empty()).with_api(Api::empty()).build()
    }

    pub fn make_current(context: &PossiblyCurrentContext) -> glutin::error::Result<()> {
        match context {
            PossiblyCurrentContext::Egl(context) => context.make_current_surfaceless(),
            #[allow(unreachable_patterns, reason = "which back ends exist depends on the features")]
            _ => Err(glutin::error::ErrorKind::NotSupported("a context without a surface needs EGL").into()),
        }
    }
}

#[cfg(target_os = "macos")]
mod headless {
    use glutin::config::{ConfigTemplate, ConfigTemplateBuilder};
    use glutin::display::DisplayApiPreference;
    use raw_window_handle::AppKitDisplayHandle;

    use super::*;

    pub const NAME: &str = "CGL";

    pub fn displays() -> Attempt<Vec<OpenDisplay>> {
        Ok(vec![Box::new(|| {
            Ok(unsafe { Display::new(AppKitDisplayHandle::new().into(), DisplayApiPreference::Cgl) }?)
        })])
    }

    pub fn template() -> ConfigTemplate {
        ConfigTemplateBuilder::new().build()
    }

    pub fn make_current(context: &PossiblyCurrentContext) -> glutin::error::Result<()> {
        let PossiblyCurrentContext::Cgl(context) = context;
        context.make_current_surfaceless()
    }
}
