//! A window with an OpenGL 3.3 context, by winit and glutin. Nothing here knows of fragconv.

use std::sync::Arc;

use fragconv::glow;
use glutin::config::ConfigTemplateBuilder;
use glutin::context::{ContextApi, ContextAttributesBuilder, PossiblyCurrentContext, Version};
use glutin::display::GetGlDisplay;
use glutin::prelude::*;
use glutin::surface::{Surface, WindowSurface};
use glutin_winit::{DisplayBuilder, GlWindow};
use raw_window_handle::HasWindowHandle;
use winit::dpi::PhysicalSize;
use winit::event_loop::ActiveEventLoop;

use crate::Result;

pub struct Window {
    pub gl: Arc<glow::Context>,
    surface: Surface<WindowSurface>,
    context: PossiblyCurrentContext,
    window: winit::window::Window,
}

impl Window {
    /// Its context is left current.
    pub fn open(event_loop: &ActiveEventLoop, title: &str, [width, height]: [i32; 2]) -> Result<Self> {
        let attributes = winit::window::Window::default_attributes();
        let attributes = attributes.with_title(title).with_inner_size(PhysicalSize::new(width, height));
        let (window, config) = DisplayBuilder::new().with_window_attributes(Some(attributes)).build(
            event_loop,
            ConfigTemplateBuilder::new(),
            |configs| configs.min_by_key(GlConfig::num_samples).expect("glutin found a configuration"),
        )?;
        let (window, display) = (window.ok_or("no window was made")?, config.display());
        let wanted = ContextAttributesBuilder::new().with_context_api(ContextApi::OpenGl(Some(Version::new(3, 3))));
        unsafe {
            let surface = display.create_window_surface(&config, &window.build_surface_attributes(<_>::default())?)?;
            let context = display.create_context(&config, &wanted.build(Some(window.window_handle()?.as_raw())))?;
            let context = context.make_current(&surface)?;
            let gl = Arc::new(glow::Context::from_loader_function_cstr(|name| display.get_proc_address(name)));
            Ok(Self { gl, surface, context, window })
        }
    }

    /// Fits the surface to the window, and returns its size.
    pub fn fit(&self) -> [i32; 2] {
        self.window.resize_surface(&self.surface, &self.context);
        self.window.inner_size().into()
    }

    /// Shows the frame, and asks for the next.
    pub fn present(&self) -> Result<()> {
        self.window.request_redraw();
        Ok(self.surface.swap_buffers(&self.context)?)
    }
}
