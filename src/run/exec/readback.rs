//! Readbacks. On a GPU the texels travel through pixel buffers, and are unpacked and checked only once it has other work.
//! A software renderer has them at once, one group of channels at a time, while they are in the CPU's cache.

use std::cell::RefCell;
use std::iter::StepBy;
use std::ops::Range;
use std::rc::{Rc, Weak};

use super::Executor;
use super::draw_checks::DrawChecks;
use super::upload::room;
use crate::data::error::Result;
use crate::data::memory::{Region, Sink, Texels};
use crate::data::op::{Dims, strides_of};
use crate::data::tensor::zeroed;
use crate::data::texture::Area;
use crate::driver::{Fence, Gl, PixelBuffer};
use crate::plan::{Download, Piece};

/// The texels of a pixel buffer, where a layout lets one copy serve many groups. Each copy has a price, most in a browser.
const BUFFER_TEXELS: usize = 1 << 16;

/// Where the texels of some groups of channels belong.
struct Destination {
    output: usize,
    region: Region,
    batch: Range<usize>,
    /// Each group's first channel, the channel at which the last ends, and the texels from one group to the next.
    firsts: StepBy<Range<usize>>,
    end: usize,
    group_texels: usize,
    /// The lines of cells in each batch entry.
    lines: usize,
    /// How the texels lie, without their values, and how many floats they are.
    shape: Texels<'static>,
    length: usize,
}

/// All that one execution of a plan leaves to be done.
pub struct Readback {
    pub checks: DrawChecks,
    /// Each waits in the buffer of the same index.
    waiting: Vec<Destination>,
    buffers: Vec<PixelBuffer>,
    staging: Vec<f32>,
    scratch: Vec<f32>,
}

/// The one that steps add to, and those that have been collected and can serve again.
pub struct Readbacks {
    pub current: Readback,
    spare: Rc<RefCell<Vec<Readback>>>,
}

/// A readback that the GPU may still be working on.
pub struct PendingReadback {
    gl: Rc<Gl>,
    readback: Readback,
    fence: Option<Fence>,
    spare: Weak<RefCell<Vec<Readback>>>,
}

impl Readbacks {
    pub fn new(gl: &Rc<Gl>) -> Self {
        Self { current: Readback::new(gl), spare: Rc::default() }
    }
}

impl Readback {
    fn new(gl: &Rc<Gl>) -> Self {
        let (waiting, buffers, staging, scratch) = Default::default();
        Self { checks: DrawChecks::new(gl), waiting, buffers, staging, scratch }
    }

    /// Drops what a failed run has left.
    pub fn reset(&mut self) {
        self.checks.forget();
        self.waiting.clear();
    }

    /// Moves texels to their output, from the pixel buffer with this index or else from the staging buffer.
    fn unpack(&mut self, buffer: usize, to: &Destination, outputs: &mut [Sink]) -> Result<()> {
        let values = room(&mut self.staging, to.length);
        self.buffers.get(buffer).map_or(Ok(()), |buffer| buffer.read(values))?;
        let unpacked = to.firsts.clone().enumerate().try_for_each(|(group, first)| {
            let (channels, start) = (first..to.end.min(first + 4), group * to.group_texels);
            to.batch.clone().enumerate().try_for_each(|(index, n)| {
                let texels = Texels {
                    values: &values[(start + index * to.lines * to.shape.line) * to.shape.lanes..],
                    ..to.shape
                };
                outputs[to.output].scatter(&to.region, n, channels.clone(), &texels, &mut self.scratch)
            })
        });
        // A draw that went wrong explains a bad value better than the value does.
        unpacked.map_err(|error| self.checks.verify().err().unwrap_or(error))
    }
}

impl Executor {
    pub(super) fn download(&mut self, download: &Download, outputs: &mut [Sink], may_defer: bool) -> Result<()> {
        let &Download { output, region, ref from, corner: origin } = download;
        let lanes = self.resources.texture(from.texture()).read_lanes();
        // In a browser, making a framebuffer waits on a fence, which must not come between two copies into one buffer.
        if let Piece::Packed { texture, layout } = *from {
            let parts = (0..layout.groups()).flat_map(|group| layout.parts_of(group..group + 1));
            let mut layers = parts.flat_map(|part| part.layers);
            layers.try_for_each(|layer| self.resources.framebuffer(texture, layer..layer + 1).map(drop))?;
        }
        let most = if PixelBuffer::is_useful(&self.gl) { BUFFER_TEXELS } else { 0 };
        // Each of `areas` has its layer, and where its texels start.
        let mut read = |to: Destination, areas: &mut dyn Iterator<Item = (usize, Area, usize)>| {
            let readback = &mut self.readbacks.current;
            let index = readback.waiting.len();
            if index == readback.buffers.len() {
                readback.buffers.extend(PixelBuffer::if_useful(&self.gl)?);
            }
            let mut buffer = readback.buffers.get_mut(index);
            buffer.iter_mut().for_each(|buffer| buffer.reserve(to.length));
            for (layer, area, start) in areas {
                let (from, start) = (self.resources.framebuffer(from.texture(), layer..layer + 1)?, start * lanes);
                match &buffer {
                    Some(buffer) => buffer.request(from, area, lanes, start),
                    None => from.read(area, lanes, &mut room(&mut readback.staging, to.length)[start..]),
                }
            }
            if may_defer && buffer.is_some() {
                readback.waiting.push(to);
                return Ok(());
            }
            readback.unpack(index, &to, outputs)
        };
        match *from {
            Piece::Channel { n, channel, size: size @ [lines, line], .. } => {
                let shape = Texels { values: &[], lanes, cell: [1, 1], plane: 0, line, origin };
                let (batch, end, length) = (n..n + 1, channel + 1, lines * line * lanes);
                let firsts = (channel..end).step_by(1);
                let to = Destination { output, region, batch, firsts, end, group_texels: 0, lines, shape, length };
                read(to, &mut std::iter::once((0, Area::of(size), 0)))
            }
            Piece::Packed { layout, .. } => {
                let (one, [lines, line]) = (layout.rows * layout.width, layout.cells);
                layout.columns(most).try_for_each(|(groups, step)| {
                    let firsts = (4 * groups.start..4 * groups.end).step_by(4 * step);
                    let (count, end) = (firsts.len(), layout.dims[1]);
                    let plane = one * count;
                    let shape = Texels { values: &[], lanes, cell: layout.cell, plane, line, origin };
                    let (batch, length) = (0..layout.dims[0], layout.phases() * plane * lanes);
                    let mut areas = layout.parts_of(groups.start..groups.start + 1).flat_map(|part| {
                        let starts = (part.first_row * layout.width..).step_by(plane);
                        let area = Area { height: part.area.height * count, ..part.area };
                        part.layers.zip(starts).map(move |(layer, start)| (layer, area, start))
                    });
                    let to =
                        Destination { output, region, batch, firsts, end, group_texels: one, lines, shape, length };
                    read(to, &mut areas)
                })
            }
        }
    }

    /// The values that `pieces` hold now, as a row-major tensor of size `dims`. For watchers.
    pub fn read(&mut self, pieces: &[Piece], dims: Dims) -> Result<Vec<f32>> {
        if self.gl.caps.level.has_compute() {
            self.gl.barrier();
        }
        let mut values = zeroed(dims.iter().product())?;
        let region = Region { strides: strides_of(dims, false), origin: [0, 0], dims };
        for from in pieces.iter().cloned() {
            self.download(&Download { output: 0, region, from, corner: [0, 0] }, &mut [Sink::F32(&mut values)], false)?;
        }
        Ok(values)
    }

    /// Hands over what the last execution has left to be done.
    pub fn pending_readback(&mut self) -> Result<PendingReadback> {
        let Readbacks { current, spare } = &mut self.readbacks;
        let readback = std::mem::replace(current, spare.borrow_mut().pop().unwrap_or_else(|| Readback::new(&self.gl)));
        self.unflushed = 0;
        Ok(PendingReadback {
            gl: self.gl.clone(),
            readback,
            fence: Fence::after_all(&self.gl)?,
            spare: Rc::downgrade(spare),
        })
    }
}

impl PendingReadback {
    /// Whether collecting would not have to wait, as far as the driver can tell.
    pub fn is_ready(&self) -> Result<bool> {
        let _entered = self.gl.enter()?;
        Ok(self.fence.as_ref().map_or_else(|| self.readback.checks.are_in(), Fence::is_passed))
    }

    /// Waits for the GPU, checks its draws, and completes the outputs.
    pub fn collect(mut self, outputs: &mut [Sink]) -> Result<()> {
        let _entered = self.gl.enter()?;
        self.readback.checks.verify()?;
        while let Some(to) = self.readback.waiting.pop() {
            self.readback.unpack(self.readback.waiting.len(), &to, outputs)?;
        }
        self.fence = None;
        if let Some(spare) = self.spare.upgrade() {
            spare.borrow_mut().push(self.readback);
        }
        Ok(())
    }
}
