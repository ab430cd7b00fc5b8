//! An OpenGL context with no window and no display.

use glutin::config::{Api, ConfigSurfaceTypes, ConfigTemplateBuilder};
use glutin::context::{ContextApi, ContextAttributesBuilder, NotCurrentContext, PossiblyCurrentContext, Version};
use glutin::display::Display;
use glutin::prelude::*;

use super::Result;

/// Opens OpenGL `major.minor` or later on this thread. The functions work for as long as the context is kept.
pub fn open(major: u8, minor: u8) -> Result<(glow::Context, PossiblyCurrentContext)> {
    let mut reason = "EGL lists no device".into();
    for display in displays()? {
        match open_on(&display, Version::new(major, minor)) {
            Ok(opened) => return Ok(opened),
            Err(error) => reason = error,
        }
    }
    Err(format!("this lesson needs OpenGL {major}.{minor} through EGL: {reason}").into())
}

fn open_on(display: &Display, version: Version) -> Result<(glow::Context, PossiblyCurrentContext)> {
    // We draw only into textures, so the context needs no surface of any kind.
    let wanted = ConfigTemplateBuilder::new().with_api(Api::OPENGL).with_surface_type(ConfigSurfaceTypes::empty());
    let attributes = ContextAttributesBuilder::new().with_context_api(ContextApi::OpenGl(Some(version))).build(None);
    unsafe {
        let config = display.find_configs(wanted.build())?.next().ok_or("the driver has no desktop OpenGL")?;
        let context = make_current(display.create_context(&config, &attributes)?)?;
        let gl = glow::Context::from_loader_function_cstr(|name| display.get_proc_address(name));
        Ok((gl, context))
    }
}

#[cfg(not(target_vendor = "apple"))]
fn displays() -> Result<Vec<Display>> {
    use glutin::api::egl;
    let devices = egl::device::Device::query_devices()
        .map_err(|error| format!("no EGL driver ({error}); on Debian, install libegl1 and libgl1-mesa-dri"))?;
    let displays = devices.filter_map(|device| unsafe { egl::display::Display::with_device(&device, None) }.ok());
    Ok(displays.map(Display::Egl).collect())
}

#[cfg(target_vendor = "apple")]
fn displays() -> Result<Vec<Display>> {
    Err("the lessons need EGL, which macOS does not have".into())
}

fn make_current(context: NotCurrentContext) -> Result<PossiblyCurrentContext> {
    match context {
        #[cfg(not(target_vendor = "apple"))]
        NotCurrentContext::Egl(context) => Ok(PossiblyCurrentContext::Egl(context.make_current_surfaceless()?)),
        #[allow(unreachable_patterns, reason = "glutin's other back ends are optional")]
        _ => Err("the context is not EGL's".into()),
    }
}
