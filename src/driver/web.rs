//! What is done differently in a browser.
//!
//! A page must never block, and WebGL keeps fences and queries from passing until the page has had a turn. So before
//! any call that would wait for the GPU, the whole call stack is put aside by [`Page::wait_until`]. The tiers above
//! do not notice.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use glow::HasContext;
use web_sys::{WebGl2RenderingContext, WebGlTexture};
use web_time::Instant;

use super::Gl;
use crate::data::caps::Counts;
use crate::data::error::{Result, ensure, error};
use crate::data::options::Profile;
use crate::data::texture::{Surface, TextureKind};

/// About how long the page's thread, or the GPU, is kept from other work.
const TURN: Duration = Duration::from_millis(30);

/// The page or the worker that a device lives in.
pub trait Page {
    /// Lets the page have a turn, and more of them until `is_ready`. The context's state must then be as it was.
    fn wait_until(&self, is_ready: &dyn Fn() -> bool);
    /// The texture behind a [`HostTexture`](crate::HostTexture)'s name.
    fn texture(&self, name: u32) -> Option<WebGlTexture>;
}

pub struct Platform {
    /// For the page's own objects, of which glow knows nothing.
    context: WebGl2RenderingContext,
    page: Box<dyn Page>,
    /// With this, a page's texture is complete whatever its own filter is.
    nearest: glow::Sampler,
    /// The GPU may still be drawing.
    is_busy: Cell<bool>,
    last_turn: Cell<Instant>,
    /// The batches since the GPU was waited for, and how many of them take a [`TURN`].
    batches: Cell<u32>,
    batches_a_turn: Cell<u32>,
}

/// A WebGL context is always current.
#[must_use]
pub struct Entered;

/// A browser passes on no compiler's figures.
pub fn tells_of_spills(_: &str) -> bool {
    false
}

impl Gl {
    pub fn in_page(context: WebGl2RenderingContext, page: Box<dyn Page>, profile: Option<Profile>) -> Result<Rc<Self>> {
        // glow would panic.
        ensure!(!context.is_context_lost(), Driver, "the WebGL context was lost");
        #[allow(clippy::arc_with_non_send_sync, reason = "it is shared with hosts on other platforms")]
        let raw = Arc::new(glow::Context::from_webgl2_context(context.clone()));
        let platform = |raw: &glow::Context, _: &_| {
            let nearest = unsafe { raw.create_sampler() }.map_err(|cause| error!(Driver, "{cause}"))?;
            for filter in [glow::TEXTURE_MIN_FILTER, glow::TEXTURE_MAG_FILTER] {
                unsafe { raw.sampler_parameter_i32(nearest, filter, glow::NEAREST as i32) };
            }
            let (is_busy, batches) = Default::default();
            let (last_turn, batches_a_turn) = (Instant::now().into(), 1.into());
            Ok(Platform { context, page, nearest, is_busy, last_turn, batches, batches_a_turn })
        };
        unsafe { Self::new(raw, profile, true, platform) }.map(Rc::new)
    }

    pub fn enter(self: &Rc<Self>) -> Result<Entered> {
        Ok(Entered)
    }

    pub fn origin(&self) -> &'static str {
        "WebGL 2"
    }

    pub fn is_guest(&self) -> bool {
        false
    }

    pub fn can_count_fragments(&self) -> bool {
        self.caps.counts != Counts::None
    }

    pub fn select_unit(&self, unit: usize) {
        unsafe { self.raw.active_texture(glow::TEXTURE0 + unit as u32) }
    }

    pub fn messages(&self) -> Vec<String> {
        Vec::new()
    }

    pub fn listening<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<String>) {
        (work(), Vec::new())
    }

    pub(super) fn if_current(&self, work: impl FnOnce(&glow::Context)) {
        work(&self.raw);
    }

    pub(super) fn tells_of_reset(&self) -> bool {
        self.platform.context.is_context_lost()
    }

    /// Binds a page's texture to `unit`. WebGL cannot tell its size.
    pub fn bind_borrowed(&self, name: u32, surface: Surface, unit: usize) -> Result<()> {
        let Platform { context, page, nearest, .. } = &self.platform;
        ensure!(surface.kind == TextureKind::Plain, Unsupported, "WebGL has no rectangle textures");
        self.check("preparing for a texture")?;
        let texture = page.texture(name).filter(|texture| context.is_texture(Some(texture)));
        ensure!(texture.is_some(), Invalid, "texture {name} is not a texture of this context");
        self.select_unit(unit);
        context.bind_texture(glow::TEXTURE_2D, texture.as_ref());
        unsafe { self.raw.bind_sampler(unit as u32, Some(*nearest)) };
        self.check("binding a texture").map_err(|_| error!(Invalid, "texture {name} is not a TEXTURE_2D"))
    }

    /// Makes a texture that [`Gl::bind_borrowed`] has accepted the bound framebuffer's target.
    pub fn attach_borrowed(&self, name: u32, _: Surface) {
        let (context, texture) = (&self.platform.context, self.platform.page.texture(name));
        context.framebuffer_texture_2d(
            glow::FRAMEBUFFER,
            glow::COLOR_ATTACHMENT0,
            glow::TEXTURE_2D,
            texture.as_ref(),
            0,
        );
    }

    pub(super) fn query(&self, query: glow::Query, what: u32) -> u32 {
        let get = |what| unsafe { self.raw.get_query_parameter_u32(query, what) };
        if what == glow::QUERY_RESULT && get(glow::QUERY_RESULT_AVAILABLE) == 0 {
            self.flush();
            self.wait_until(&|| get(glow::QUERY_RESULT_AVAILABLE) != 0);
        }
        get(what)
    }

    /// Copies the first bytes of the buffer that is bound to `target`.
    pub(super) fn read_buffer(&self, target: u32, bytes: &mut [u8]) -> Result<()> {
        self.catch_up();
        unsafe { self.raw.get_buffer_sub_data(target, 0, bytes) };
        // A lost context leaves the bytes as they were.
        if self.tells_of_reset() { self.check("reading results") } else { Ok(()) }
    }

    /// Ends a batch of draws. The page's own drawing shares the GPU, so no more than a turn's worth is queued.
    pub fn end_batch(&self) {
        let Platform { batches, batches_a_turn, .. } = &self.platform;
        batches.update(|batches| batches + 1);
        if batches.get() < batches_a_turn.get() {
            return self.flush();
        }
        let start = Instant::now();
        self.finish();
        match start.elapsed() {
            waited if waited < TURN / 2 => batches_a_turn.update(|count| count.saturating_mul(2)),
            waited if waited > TURN * 2 => batches_a_turn.update(|count| count.div_ceil(2)),
            _ => {}
        }
    }

    /// Waits until the GPU has done everything so far.
    pub fn finish(&self) {
        // There is none if the context is lost, which the next check tells.
        if let Ok(fence) = unsafe { self.raw.fence_sync(glow::SYNC_GPU_COMMANDS_COMPLETE, 0) } {
            self.flush();
            self.wait_until(&|| unsafe { self.raw.client_wait_sync(fence, 0, 0) } != glow::TIMEOUT_EXPIRED);
            unsafe { self.raw.delete_sync(fence) };
        }
        self.platform.is_busy.set(false);
        self.platform.batches.set(0);
    }

    pub(super) fn note_work(&self) {
        self.platform.is_busy.set(true);
    }

    /// Comes before a call that the browser answers only after all earlier ones, such as `getError`.
    pub(super) fn catch_up(&self) {
        if self.platform.is_busy.get() {
            self.finish();
        } else if self.platform.last_turn.get().elapsed() > TURN {
            self.wait_until(&|| true);
        }
    }

    /// Comes before asking how a program's compiling went.
    pub(super) fn await_program(&self, program: glow::Program) {
        self.catch_up();
        let is_built = || unsafe { self.raw.get_program_completion_status(program) };
        if !self.raw.supported_extensions().contains("KHR_parallel_shader_compile") {
            // The browser then compiles in the order of the calls.
            self.finish();
        } else if !is_built() {
            self.flush();
            self.wait_until(&is_built);
        }
    }

    fn wait_until(&self, is_ready: &dyn Fn() -> bool) {
        self.platform.page.wait_until(&|| self.tells_of_reset() || is_ready());
        self.platform.last_turn.set(Instant::now());
    }
}
