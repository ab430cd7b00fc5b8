//! Keeps threads apart on a driver that would crash if two used it at once.
//!
//! Whenever Mesa 22's llvmpipe binds a texture, it looks through the draws of every context in the process for that
//! texture. It takes no lock, though another thread may be freeing those draws.

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

use super::Gl;

static DRIVER: ReentrantMutex<()> = ReentrantMutex::new(());

/// While this lives, other threads wait.
pub type Turn = Option<ReentrantMutexGuard<'static, ()>>;

impl Gl {
    pub(super) fn take_turn(&self) -> Turn {
        (self.caps.renderer.starts_with("llvmpipe") && self.version.contains("Mesa 22.")).then(|| DRIVER.lock())
    }
}

impl Drop for Gl {
    fn drop(&mut self) {
        self.platform.last_turn = self.take_turn();
    }
}
