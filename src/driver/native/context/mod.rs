//! Finds a driver and opens a context on it that shows nothing on any screen.

#[cfg(target_os = "macos")]
mod cgl;
#[cfg(not(target_os = "macos"))]
mod egl;
#[cfg(all(feature = "window", unix, not(target_os = "macos")))]
mod glx;
#[cfg(not(target_os = "macos"))]
mod negotiate;
mod owned;
#[cfg(all(feature = "window", windows))]
mod wgl;

use std::rc::Rc;

pub use self::owned::Owned;
use self::owned::{Attempt, Context};
use super::Gl;
use super::current::Displaced;
use crate::data::error::{Result, bail, ensure};
use crate::data::options::Profile;

const ADVICE: &str = if cfg!(windows) {
    "Install the OpenGL driver of the GPU's maker"
} else {
    "Install an OpenGL 3 driver. Mesa's runs on any CPU: on Debian and Ubuntu \
    `apt install libegl1 libgl1-mesa-dri`, on Fedora `dnf install mesa-libEGL mesa-dri-drivers`"
};

/// The name of a way to a context, and the way. It prefers OpenGL ES if it is told to.
type Route = (&'static str, fn(bool) -> Attempt<Box<dyn Context>>);

const BY_DEVICE: &str = "surfaceless EGL";

/// The ways that lead to whichever driver the system picks, in the order in which they are tried.
const ROUTES: &[Route] = &[
    #[cfg(target_os = "macos")]
    ("CGL", cgl::open),
    #[cfg(all(feature = "window", windows))]
    ("a hidden window", wgl::open),
    #[cfg(not(target_os = "macos"))]
    ("EGL's default display", egl::on_default_display),
    #[cfg(all(feature = "window", unix, not(target_os = "macos")))]
    ("a hidden window", glx::open),
    #[cfg(target_os = "linux")]
    ("EGL on GBM", egl::on_gbm),
];

/// Opens one of the devices that EGL lists.
type Listed = Box<dyn Fn(bool) -> Attempt<Box<dyn Context>>>;

fn listed_devices() -> Attempt<Vec<Listed>> {
    #[cfg(target_os = "macos")]
    return Ok(Vec::new());
    #[cfg(not(target_os = "macos"))]
    Ok(egl::devices()?
        .into_iter()
        .map(|device| -> Listed { Box::new(move |es| egl::on_device(&device, es)) })
        .collect())
}

/// How many devices [`open`] can be asked for: those that EGL lists, and one more if the best is not among them.
pub fn device_count() -> usize {
    let listed = listed_devices().map_or(0, |devices| devices.len());
    listed + usize::from(listed == 0 || open(None, None).is_ok_and(|gl| gl.origin() != BY_DEVICE))
}

/// Opens the device with this index, or else the first with real hardware, or else the first of any kind.
pub fn open(index: Option<usize>, profile: Option<Profile>) -> Result<Rc<Gl>> {
    let mut failures = Vec::new();
    let devices = listed_devices().unwrap_or_else(|cause| {
        failures.push(format!("{BY_DEVICE}: {cause}"));
        Vec::new()
    });
    if let Some(index) = index.filter(|&index| index >= devices.len()) {
        let count = device_count();
        ensure!(index < count, Invalid with AnotherDevice, "there is no device {index}; there are {count}, counted from 0");
    }
    let mut software = None;
    for (at, device) in devices.iter().enumerate().filter(|&(at, _)| index.is_none_or(|index| index == at)) {
        match load(BY_DEVICE, device, profile) {
            Ok(gl) if !gl.caps.software => return Ok(gl),
            Ok(gl) => software = software.or(Some(gl)),
            Err(cause) => failures.push(format!("{BY_DEVICE} on device {at}: {cause}")),
        }
    }
    for &(name, route) in ROUTES.iter().filter(|_| index.is_none_or(|index| index == devices.len())) {
        if software.is_some() && !leads_to_hardware((name, route), profile) {
            continue;
        }
        match load(name, route, profile) {
            Ok(gl) if !gl.caps.software => return Ok(gl),
            Ok(gl) => software = software.or(Some(gl)),
            Err(cause) => failures.push(format!("{name}: {cause}")),
        }
    }
    let Some(gl) = software else {
        let wanted = profile.map(|profile| format!(" for the profile {profile}")).unwrap_or_default();
        bail!(NoDriver, "no OpenGL context could be opened{wanted}. Tried:\n  {}\n{ADVICE}", failures.join("\n  "))
    };
    Ok(gl)
}

/// It looks from another thread, since a driver that is built on another, as ANGLE is, loses its own context if a
/// second one takes a turn on its thread.
fn leads_to_hardware((name, route): Route, profile: Option<Profile>) -> bool {
    let look = move || load(name, route, profile).is_ok_and(|gl| !gl.caps.software);
    std::thread::Builder::new().spawn(look).is_ok_and(|thread| thread.join().unwrap_or(false))
}

fn load(
    origin: &'static str,
    open: impl Fn(bool) -> Attempt<Box<dyn Context>>,
    profile: Option<Profile>,
) -> Attempt<Rc<Gl>> {
    // Some drivers make a context of their own current while they start.
    let _displaced = Displaced::take_current();
    Owned::load(open(matches!(profile, Some(Profile::Es30 | Profile::Es31)))?, origin, profile)
}
