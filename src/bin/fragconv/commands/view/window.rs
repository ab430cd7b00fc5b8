//! The window, and the event loop that feeds egui.

use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use egui_glow::EguiGlow;
use glutin::config::{Config, ConfigTemplateBuilder};
use glutin::prelude::*;
use glutin_winit::{DisplayBuilder, GlWindow};
use winit::application::ApplicationHandler;
use winit::dpi::LogicalSize;
use winit::event::{StartCause, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop, EventLoopProxy};
use winit::window::{Window, WindowId};

use super::app::App;
use super::context::{WAY_OUT, WindowContext};

/// Makes the app, given a way to wake the window.
type Start = Box<dyn FnOnce(&egui::Context) -> Result<App>>;

/// Shows the app until its window is closed.
pub fn show(start: Start) -> Result<()> {
    let events = EventLoop::with_user_event().build().map_err(|error| {
        log::debug!("{error}");
        anyhow!("there is no display to open a window on. {WAY_OUT}")
    })?;
    let mut shell = Shell { start: Some(start), wake: events.create_proxy(), open: None, outcome: Ok(()) };
    events.run_app(&mut shell)?;
    shell.outcome
}

/// Fields drop in order: whatever uses a window comes before it.
struct Open {
    app: App,
    egui: EguiGlow,
    current: WindowContext,
    window: Window,
}

impl Open {
    fn new(events: &ActiveEventLoop, start: Start, wake: EventLoopProxy<Instant>) -> Result<Self> {
        let attributes = Window::default_attributes()
            .with_title("fragconv")
            .with_inner_size(LogicalSize::new(1100, 720))
            .with_min_inner_size(LogicalSize::new(640, 480));
        let template = ConfigTemplateBuilder::new().with_alpha_size(0).with_depth_size(0).with_stencil_size(0);
        // glutin-winit wants a configuration back even when it has offered none, so the only way out is to unwind.
        let pick = |all: Box<dyn Iterator<Item = Config> + '_>| {
            all.min_by_key(GlConfig::num_samples).unwrap_or_else(|| std::panic::resume_unwind(Box::new(())))
        };
        let build = || DisplayBuilder::new().with_window_attributes(Some(attributes)).build(events, template, pick);
        let (window, config) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(build))
            .unwrap_or_else(|_| Err("it has no configuration".into()))
            .map_err(|error| anyhow!("no OpenGL window opens on this display ({error}). {WAY_OUT}"))?;
        let window = window.context("the window was not created")?;
        let current = WindowContext::new(&config, &window)?;

        let mut egui = EguiGlow::new(events, current.gl.clone(), None, None, false);
        egui.egui_ctx.set_request_repaint_callback(move |request| {
            if let Some(due) = Instant::now().checked_add(request.delay) {
                // This fails only once the event loop has ended.
                let _ = wake.send_event(due);
            }
        });
        let app = start(&egui.egui_ctx).inspect_err(|_| egui.destroy())?;
        Ok(Self { app, egui, current, window })
    }

    fn redraw(&mut self) -> Result<()> {
        self.egui.run(&self.window, |ui| self.app.show(ui));
        self.egui.paint(&self.window);
        self.current.surface.swap_buffers(&self.current.context)?;
        Ok(())
    }
}

struct Shell {
    start: Option<Start>,
    wake: EventLoopProxy<Instant>,
    open: Option<Open>,
    outcome: Result<()>,
}

impl ApplicationHandler<Instant> for Shell {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        let Some(start) = self.start.take() else { return };
        match Open::new(events, start, self.wake.clone()) {
            Ok(open) => self.open = Some(open),
            Err(error) => {
                self.outcome = Err(error);
                events.exit();
            }
        }
    }

    fn window_event(&mut self, events: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        let Some(open) = self.open.as_mut().filter(|open| open.window.id() == id) else { return };
        match event {
            WindowEvent::CloseRequested | WindowEvent::Destroyed => events.exit(),
            WindowEvent::RedrawRequested => {
                self.outcome = open.redraw();
                if self.outcome.is_err() || open.app.quitting {
                    events.exit();
                }
            }
            event => {
                if let WindowEvent::Resized(_) = event {
                    open.window.resize_surface(&open.current.surface, &open.current.context);
                }
                if open.egui.on_window_event(&open.window, &event).repaint {
                    open.window.request_redraw();
                }
            }
        }
    }

    /// egui wants a frame at `due`.
    fn user_event(&mut self, events: &ActiveEventLoop, due: Instant) {
        if !matches!(events.control_flow(), ControlFlow::WaitUntil(sooner) if sooner < due) {
            events.set_control_flow(ControlFlow::WaitUntil(due));
        }
    }

    fn new_events(&mut self, events: &ActiveEventLoop, cause: StartCause) {
        if let (StartCause::ResumeTimeReached { .. }, Some(open)) = (cause, &self.open) {
            events.set_control_flow(ControlFlow::Wait);
            open.window.request_redraw();
        }
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        if let Some(mut open) = self.open.take() {
            // Dropping the app waits for a run in progress, so get out of the user's way first.
            open.window.set_visible(false);
            open.egui.destroy();
        }
    }
}
