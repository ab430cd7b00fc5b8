//! The frames that were drawn to a host's texture. Nothing waits for them, so their checks are read later.

use std::collections::VecDeque;
use std::rc::Rc;

use super::exec::PendingReadback;
use crate::data::error::Result;
use crate::data::texture::Surface;
use crate::driver::{Attachment, Framebuffer, Gl};

/// A GPU that is further behind than this is waited for.
const MAX_FRAMES_IN_FLIGHT: usize = 8;

#[derive(Default)]
pub struct Frames {
    framebuffer: Option<Rc<Framebuffer>>,
    /// One for each tile, oldest first.
    in_flight: VecDeque<PendingReadback>,
}

impl Frames {
    pub fn attach(&mut self, gl: &Rc<Gl>, name: u32, surface: Surface) -> Result<(Rc<Framebuffer>, Attachment)> {
        let framebuffer = self.framebuffer.take().map_or_else(|| Framebuffer::empty(gl).map(Rc::new), Ok)?;
        let framebuffer = self.framebuffer.insert(framebuffer);
        Ok((framebuffer.clone(), Attachment::borrowed(framebuffer, name, surface)?))
    }

    pub fn queue(&mut self, tile: PendingReadback) {
        self.in_flight.push_back(tile);
    }

    /// Reports the first fault in what the GPU has finished. With no `tiles_a_frame`, it waits for everything.
    pub fn check_finished(&mut self, tiles_a_frame: usize) -> Result<()> {
        let mut outcome = Ok(());
        while let Some(oldest) = self.in_flight.front()
            && (self.in_flight.len() > MAX_FRAMES_IN_FLIGHT * tiles_a_frame || oldest.is_ready()?)
        {
            outcome = outcome.and(self.in_flight.pop_front().map_or(Ok(()), |oldest| oldest.collect(&mut [])));
        }
        outcome.map_err(|error| error.within("in an earlier frame"))
    }
}
