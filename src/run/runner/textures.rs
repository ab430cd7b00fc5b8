//! Runs a graph between a host's textures.

use std::rc::Rc;

use super::Runner;
use crate::data::error::Result;
use crate::data::texture::Surface;
use crate::driver::{Attachment, Framebuffer};
use crate::graph::Graph;
use crate::plan::HOST_UNIT;

/// A GPU that is further behind than this is waited for.
const MAX_FRAMES_IN_FLIGHT: usize = 8;

/// What the plans for the current graph are connected to.
pub struct Connection {
    pub surfaces: [Surface; 2],
    framebuffer: Rc<Framebuffer>,
    /// A run has succeeded with all its checks, so later ones need not wait for the GPU.
    pub proven: bool,
}

impl Runner {
    /// `names` and `surfaces` are the input's and then the output's.
    pub fn run_textures(&mut self, graph: &Graph, names: [u32; 2], surfaces: [Surface; 2]) -> Result<()> {
        let gl = self.executor.gl.clone();
        let _entered = gl.enter()?;
        gl.bind_borrowed(names[0], surfaces[0], HOST_UNIT)?;
        let earlier = self.check_frames(MAX_FRAMES_IN_FLIGHT * self.tiling.count());
        let framebuffer = match self.connection.as_ref().filter(|connection| connection.surfaces == surfaces) {
            Some(connection) => connection.framebuffer.clone(),
            None => {
                let framebuffer = Rc::new(Framebuffer::empty(&gl)?);
                self.connection = Some(Connection { surfaces, framebuffer: framebuffer.clone(), proven: false });
                self.choose_defaults(graph);
                framebuffer
            }
        };
        let _attached = Attachment::borrowed(&framebuffer, names[1], surfaces[1])?;
        self.executor.aim_at(Some(framebuffer.clone()));
        let result = self.run(graph, &[], &mut [], &mut |_, _, _| Ok(()));
        self.executor.aim_at(None);
        self.connection.iter_mut().for_each(|connection| connection.proven = result.is_ok());
        result.and(earlier)
    }

    /// Reports the first fault in the tiles that the GPU has finished, after waiting until at most `kept` are left.
    pub fn check_frames(&mut self, kept: usize) -> Result<()> {
        let mut outcome = Ok(());
        while let Some(oldest) = self.in_flight.front()
            && (self.in_flight.len() > kept || oldest.is_ready()?)
        {
            outcome = outcome.and(self.in_flight.pop_front().map_or(Ok(()), |oldest| oldest.store(&mut [])));
        }
        outcome.map_err(|error| error.within("in an earlier frame"))
    }
}
