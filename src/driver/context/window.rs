//! A context on a window that is never shown, for GLX and WGL.

use std::cell::OnceCell;
use std::rc::Rc;

use glutin::config::ConfigTemplateBuilder;
use glutin::display::GetGlDisplay;
use glutin::prelude::*;
use glutin_winit::{DisplayBuilder, GlWindow};
use raw_window_handle::HasWindowHandle;
use winit::event_loop::EventLoop;
use winit::window::Window;

use super::owned::{Attempt, Owned, create_context};
use crate::data::options::Profile;
use crate::driver::Gl;

thread_local! {
    /// winit allows one event loop in a process, so it is kept for this thread's later devices, and never dropped.
    static EVENT_LOOP: OnceCell<Result<&'static EventLoop<()>, String>> = const { OnceCell::new() };
}

fn event_loop() -> Result<&'static EventLoop<()>, String> {
    let mut builder = EventLoop::builder();
    #[cfg(unix)]
    winit::platform::x11::EventLoopBuilderExtX11::with_any_thread(&mut builder, true);
    #[cfg(windows)]
    winit::platform::windows::EventLoopBuilderExtWindows::with_any_thread(&mut builder, true);
    // The message starts with a place in winit's source, which says nothing to a user.
    let reason =
        |cause: winit::error::EventLoopError| cause.to_string().rsplit(": ").next().unwrap_or_default().to_owned();
    builder.build().map(|event_loop| &*Box::leak(Box::new(event_loop))).map_err(reason)
}

pub fn open(profile: Option<Profile>) -> Attempt<Rc<Gl>> {
    let event_loop = EVENT_LOOP.with(|cell| cell.get_or_init(event_loop).clone())?;
    let attributes = Window::default_attributes().with_visible(false).with_title("fragconv");
    let (window, config) = DisplayBuilder::new().with_window_attributes(Some(attributes)).build(
        event_loop,
        ConfigTemplateBuilder::new(),
        |mut configs| configs.next().expect("glutin reports an error when it finds no configuration"),
    )?;
    let window = window.ok_or("no window was made")?;
    let context = create_context(&config, profile, Some(window.window_handle()?.as_raw()))?.treat_as_possibly_current();
    let surface =
        unsafe { config.display().create_window_surface(&config, &window.build_surface_attributes(<_>::default())?) }?;
    Owned { context, surface: Some((surface, Box::new(window))), origin: "a hidden window" }.load(profile)
}
