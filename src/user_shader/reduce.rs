//! Sums and extremes. A fragment cannot add to a shared total, so each pass shrinks the picture instead.

use serde::Serialize;

use super::canvas::area_of;
use super::{Kernel, canvas};
use crate::data::error::{Result, ensure};
use crate::data::program::{Mode, Uniform};
use crate::data::texture::Area;
use crate::driver::Attachment;

/// How many texels across and down one pass makes one of.
const SIDE: usize = 4;

/// How [`Kernel::reduce`] combines the pixels of an output. With any of them, one NaN makes the result NaN.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The total, added up as a tree in 32-bit floats.
    Sum,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
}

#[derive(Serialize, Hash)]
struct Parameters {
    side: usize,
    function: Option<&'static str>,
}

impl Kernel {
    /// Combines all pixels of what the last draw wrote to an output, and returns a number for each of its
    /// components. Only those numbers are read back.
    ///
    /// # Errors
    /// As [`Kernel::read`]; also for a sum on a driver that cannot draw to 32-bit floats.
    pub fn reduce(&mut self, name: &str, reduction: Reduction) -> Result<Vec<f32>> {
        let (output, lanes) = super::drawn(&self.front, &self.outputs, name)?;
        let function = match reduction {
            Reduction::Sum => None,
            Reduction::Min => Some("min"),
            Reduction::Max => Some("max"),
        };
        ensure!(
            function.is_some() || self.gl.caps.float_targets,
            Unsupported,
            "this driver cannot draw to 32-bit floats, and a sum in 16 bits would be wrong. Read the output and add it up"
        );
        let _entered = self.gl.enter()?;
        let shrunk = |area: Area| Area::of([area.height, area.width].map(|length| length.div_ceil(SIDE)));
        let mut size = area_of(output);
        if self.scratch.first().map(area_of) != Some(shrunk(size)) {
            let texture = |area| canvas::texture(&self.gl, canvas::drawable(&self.gl, 4), area);
            self.scratch = vec![texture(shrunk(size))?, texture(shrunk(shrunk(size)))?];
        }
        let shader = self.shaders.get("user_shader/reduce", false, &Parameters { side: SIDE, function })?;
        let program = self.own_programs.get(&shader)?;
        program.bind();
        program.set("values", &Uniform::Int(0));
        output.bind(0);
        let mut texel = [0.0; 4];
        for target in self.scratch.iter().cycle() {
            let _attached = Attachment::own(&self.framebuffer, target)?;
            program.set("size", &Uniform::Ivec2([size.width as i32, size.height as i32]));
            size = shrunk(size);
            self.geometry.draw(size, Mode::Triangle);
            if size.texels() == 1 {
                self.framebuffer.read(size, 4, &mut texel);
                break;
            }
            target.bind(0);
        }
        self.settle().map(|()| texel[..lanes].to_vec())
    }
}
