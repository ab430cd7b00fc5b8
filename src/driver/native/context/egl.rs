//! Contexts from EGL: on a device that it lists, on its default display, or on a GPU's GBM device.

use std::num::NonZeroU32;

use glutin::api::egl;
use glutin::api::egl::device::Device;
use glutin::config::{Api, Config, ConfigSurfaceTypes, ConfigTemplateBuilder};
use glutin::display::Display;
use glutin::prelude::*;
use glutin::surface::{PbufferSurface, SurfaceAttributesBuilder};
use raw_window_handle::OhosDisplayHandle;

use super::negotiate::Negotiated;
use super::owned::{Attempt, Context};

pub fn devices() -> Attempt<Vec<Device>> {
    let devices: Vec<_> = Device::query_devices()?.collect();
    if devices.is_empty() { Err("it lists no devices".into()) } else { Ok(devices) }
}

pub fn on_device(device: &Device, es: bool) -> Attempt<Box<dyn Context>> {
    on_display(unsafe { egl::display::Display::with_device(device, None) }?, es)
}

pub fn on_default_display(es: bool) -> Attempt<Box<dyn Context>> {
    // glutin has no name for EGL_DEFAULT_DISPLAY, but that is what it takes for this system's handle.
    on_display(unsafe { egl::display::Display::new(OhosDisplayHandle::new().into()) }?, es)
}

/// For board vendors' drivers on a machine with no display server.
#[cfg(target_os = "linux")]
pub fn on_gbm(es: bool) -> Attempt<Box<dyn Context>> {
    use std::ffi::c_void;
    use std::os::fd::IntoRawFd;
    use std::sync::OnceLock;

    use raw_window_handle::GbmDisplayHandle;

    fn create() -> Attempt<usize> {
        let nodes = ["renderD128", "renderD129", "card0", "card1"].map(|name| format!("/dev/dri/{name}"));
        let open = |path| std::fs::File::options().read(true).write(true).open(path).ok();
        let node = nodes.iter().find_map(open).ok_or("no device in /dev/dri can be opened")?;
        let library = Box::leak(Box::new(unsafe { libloading::Library::new("libgbm.so.1") }?));
        let create = unsafe { library.get::<unsafe extern "C" fn(i32) -> *mut c_void>(b"gbm_create_device\0") }?;
        Ok(unsafe { create(node.into_raw_fd()) }.expose_provenance())
    }
    // EGL keeps a display for as long as the process lasts, and so must we keep its device.
    static DEVICE: OnceLock<Result<usize, String>> = OnceLock::new();
    let address = DEVICE.get_or_init(|| create().map_err(|cause| cause.to_string())).clone()?;
    let device = std::ptr::NonNull::new(std::ptr::with_exposed_provenance_mut(address)).ok_or("GBM has no driver")?;
    on_display(unsafe { egl::display::Display::new(GbmDisplayHandle::new(device).into()) }?, es)
}

fn on_display(display: egl::display::Display, es: bool) -> Attempt<Box<dyn Context>> {
    let display = Display::Egl(display);
    let any = ConfigTemplateBuilder::new().with_surface_type(ConfigSurfaceTypes::empty()).with_api(Api::empty());
    let lacks = |config: &Config| {
        let apis = if es { [Api::GLES3, Api::OPENGL] } else { [Api::OPENGL, Api::GLES3] };
        (
            apis.map(|api| !config.api().contains(api)),
            !config.config_surface_types().contains(ConfigSurfaceTypes::PBUFFER),
        )
    };
    let config = unsafe { display.find_configs(any.build()) }?.min_by_key(lacks).ok_or("it has no configuration")?;
    let mut context = Negotiated::new(&config, es, None, ())?;
    if context.make_current().is_err() {
        let smallest = SurfaceAttributesBuilder::<PbufferSurface>::new().build(NonZeroU32::MIN, NonZeroU32::MIN);
        context.surface = Some(unsafe { display.create_pbuffer_surface(&config, &smallest) }?);
    }
    Ok(Box::new(context))
}
