//! Runs a graph between a host's textures.

use std::rc::Rc;

use super::Runner;
use crate::data::error::Result;
use crate::data::texture::Surface;
use crate::driver::{Attachment, Framebuffer};
use crate::graph::Graph;
use crate::plan::HOST_UNIT;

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
        let connection = match self.connection.take().filter(|connection| connection.surfaces == surfaces) {
            Some(connection) => connection,
            None => {
                self.plans.clear();
                Connection { surfaces, framebuffer: Rc::new(Framebuffer::empty(&gl)?), proven: false }
            }
        };
        let connection = self.connection.insert(connection);
        let _attached = Attachment::borrowed(&connection.framebuffer, names[1], surfaces[1])?;
        self.executor.aim_at(Some(connection.framebuffer.clone()), !connection.proven);
        let result = self.run(graph, &[], &mut [], &mut |_, _, _| Ok(()));
        self.executor.aim_at(None, true);
        self.connection.iter_mut().for_each(|connection| connection.proven = result.is_ok());
        result
    }
}
