//! A program with a window and a context of its own, which draws a small scene and has fragconv enlarge it in every
//! frame. The left half of the window shows the scene stretched, and the right half what the network made of it.
//!
//!     cargo run --release --example embed [FRAMES]

mod scene;
mod window;

use std::time::Instant;

use fragconv::imaging::Effect;
use fragconv::{Device, DeviceOptions, HostTexture, Session};
use scene::{Scene, Target};
use window::Window;
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::WindowId;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SMALL: [i32; 2] = [320, 180];
const LARGE: [i32; 2] = [640, 360];

struct Game {
    /// Before the window, so that it is dropped while the context is still there.
    session: Session,
    scene: Scene,
    enlarged: Target,
    start: Instant,
    window: Window,
}

impl Game {
    fn new(event_loop: &ActiveEventLoop) -> Result<Self> {
        let window = Window::open(event_loop, "stretched | enlarged by fragconv", LARGE)?;
        let (scene, enlarged) = (Scene::new(&window.gl, SMALL)?, Target::new(&window.gl, LARGE)?);
        // SAFETY: the window's context is current, and outlives the session.
        let device = unsafe { Device::from_glow(window.gl.clone(), &DeviceOptions::new()) }?;
        let session = Session::new(&device, Effect::upscaler().model())?;
        Ok(Self { session, scene, enlarged, start: Instant::now(), window })
    }

    fn frame(&mut self) -> Result<()> {
        let gl = &self.window.gl;
        self.scene.draw(gl, self.start.elapsed().as_secs_f32());

        self.session.run_texture(&describe(&self.scene.target), &describe(&self.enlarged))?;

        let size = self.window.fit();
        self.scene.target.show_half(gl, 0, size);
        self.enlarged.show_half(gl, 1, size);
        self.window.present()
    }
}

fn describe(target: &Target) -> HostTexture {
    HostTexture::new(target.texture.0.get(), target.size[0] as usize, target.size[1] as usize).bottom_up(true)
}

struct App {
    game: Option<Game>,
    frames_left: u64,
    outcome: Result<()>,
}

impl ApplicationHandler for App {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.outcome = Game::new(event_loop).map(|game| self.game = Some(game));
    }

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match (event, &mut self.game) {
            (WindowEvent::CloseRequested, _) => self.frames_left = 0,
            (WindowEvent::RedrawRequested, Some(game)) if self.frames_left > 0 && self.outcome.is_ok() => {
                self.frames_left -= 1;
                self.outcome = game.frame();
            }
            _ => {}
        }
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        if self.frames_left == 0 || self.outcome.is_err() {
            self.game = None;
            event_loop.exit();
        }
    }
}

fn main() -> Result<()> {
    let frames_left = std::env::args().nth(1).map_or(Ok(u64::MAX), |count| count.parse())?;
    let mut app = App { game: None, frames_left, outcome: Ok(()) };
    EventLoop::new()?.run_app(&mut app)?;
    app.outcome
}
