//! Opens a context that needs no display: surfaceless EGL or CGL, and failing those a hidden window.

mod owned;
#[cfg(all(feature = "window", not(target_os = "macos")))]
mod window;

use std::rc::Rc;

use glutin::display::Display;
use glutin::prelude::*;

pub use self::owned::Owned;
use self::owned::{Attempt, create_context};
use super::Gl;
use crate::data::error::{Result, bail};
use crate::data::options::Profile;

const ADVICE: &str = "Install an OpenGL 3 driver. Mesa's runs on any CPU: on Debian and Ubuntu \
    `apt install libegl1 libgl1-mesa-dri`, on Fedora `dnf install mesa-libEGL mesa-dri-drivers`";

/// How many devices [`open`] can be asked for.
pub fn device_count() -> usize {
    headless::displays().map_or(0, |displays| displays.len()).max(1)
}

/// Opens the device with this index, or else the first with real hardware, or else the first of any kind.
pub fn open(index: Option<usize>, profile: Option<Profile>) -> Result<Rc<Gl>> {
    if let Some(index) = index.filter(|&index| index >= device_count()) {
        bail!(
            Invalid with AnotherDevice,
            "there is no device {index}; there are {}, counted from 0",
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
        match window::open(profile) {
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
}

#[cfg(target_os = "macos")]
mod headless {
    use glutin::config::{ConfigTemplate, ConfigTemplateBuilder};
    use glutin::display::DisplayApiPreference;
    use raw_window_handle::AppKitDisplayHandle;

    use super::*;

    pub const NAME: &str = "CGL";

    pub fn displays() -> Attempt<Vec<OpenDisplay>> {
        Ok(vec![Box::new(|| Ok(unsafe { Display::new(AppKitDisplayHandle::new().into(), DisplayApiPcpu::Cgl) }?))])
    }

    pub fn template() -> ConfigTemplate {
        ConfigTemplateBuilder::new().build()
    }
}
