//! The GL context of the window.

use std::sync::Arc;

use anyhow::{Context, Result};
use glutin::config::Config;
use glutin::context::{ContextApi, ContextAttributesBuilder, PossiblyCurrentContext, Version};
use glutin::display::GetGlDisplay;
use glutin::prelude::*;
use glutin::surface::{Surface, WindowSurface};
use glutin_winit::GlWindow;
use winit::raw_window_handle::HasWindowHandle;
use winit::window::Window;

pub const WAY_OUT: &str = "`fragconv explain -o page.html` shows the passes without a window";

/// A context that is current on this thread for as long as this is kept.
pub struct WindowContext {
    pub gl: Arc<glow::Context>,
    pub context: PossiblyCurrentContext,
    pub surface: Surface<WindowSurface>,
}

impl WindowContext {
    pub fn new(config: &Config, window: &Window) -> Result<Self> {
        let (display, handle) = (config.display(), window.window_handle()?.as_raw());
        // Drivers give their newest version that is compatible with the one asked for.
        let create = |api| {
            let attributes = ContextAttributesBuilder::new().with_context_api(api).build(Some(handle));
            // SAFETY: `Open` keeps the window until the context and the surface are gone.
            unsafe { display.create_context(config, &attributes) }
        };
        let context = create(ContextApi::OpenGl(Some(Version::new(3, 3))))
            .or_else(|_| create(ContextApi::OpenGl(Some(Version::new(3, 0)))))
            .or_else(|_| create(ContextApi::Gles(Some(Version::new(3, 0)))))
            .with_context(|| format!("this display offers neither OpenGL 3 nor OpenGL ES 3. {WAY_OUT}"))?;
        let attributes = window.build_surface_attributes(Default::default())?;
        // SAFETY: as above.
        let surface = unsafe { display.create_window_surface(config, &attributes)? };
        let context = context.make_current(&surface)?;
        // SAFETY: the context has just been made current.
        let gl = unsafe { glow::Context::from_loader_function_cstr(|name| context.display().get_proc_address(name)) };
        Ok(Self { gl: Arc::new(gl), context, surface })
    }
}
