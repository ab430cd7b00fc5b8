//! Uploads and readbacks, one group of channels at a time so that the buffer between stays in the CPU's cache.

use std::ops::Range;
use std::rc::Rc;

use super::Executor;
use crate::data::error::Result;
use crate::data::memory;
use crate::data::memory::{Region, Sink, Source, Texels};
use crate::data::op::{Dims, chunks, strides_of};
use crate::data::texture::Area;
use crate::driver::{Framebuffer, Gl, PixelBuffer, Pixels, Texture};
use crate::plan::{Layout, Piece};

/// Grows but never shrinks or clears, since every use overwrites what it needs.
fn room(in_transit: &mut Vec<f32>, length: usize) -> &mut [f32] {
    in_transit.resize(in_transit.len().max(length), 0.0);
    &mut in_transit[..length]
}

/// Where the texels of one group of channels belong.
pub struct Parcel {
    pub region: Region,
    pub batch: Range<usize>,
    pub channels: Range<usize>,
    /// The lines of cells in each batch entry.
    pub lines: usize,
    /// How the texels lie, without their values.
    pub shape: Texels<'static>,
}

impl Parcel {
    pub fn store(&self, values: &[f32], sink: &mut Sink, scratch: &mut Vec<f32>) -> Result<()> {
        self.batch.clone().enumerate().try_for_each(|(index, n)| {
            let values = &values[index * self.lines * self.shape.line * self.shape.lanes..];
            sink.scatter(&self.region, n, self.channels.clone(), &Texels { values, ..self.shape }, scratch)
        })
    }
}

/// Where texels lie on their way up or down.
#[derive(Default)]
pub struct Tray {
    values: Vec<f32>,
    /// Of those, how many are being read back.
    length: usize,
    /// With this, no transfer waits for the GPU until its values are asked for.
    buffer: Option<PixelBuffer>,
}

impl Tray {
    pub fn new(gl: &Rc<Gl>) -> Result<Self> {
        Ok(Self { buffer: gl.caps.policy.pixel_buffers.then(|| PixelBuffer::new(gl)).transpose()?, ..Self::default() })
    }

    fn expect(&mut self, length: usize) {
        self.length = length;
        room(&mut self.values, length);
        self.buffer.iter_mut().for_each(|buffer| buffer.reserve(length));
    }

    fn read(&mut self, framebuffer: &Framebuffer, area: Area, lanes: usize, start: usize) {
        match &self.buffer {
            Some(buffer) => buffer.request(framebuffer, area, lanes, start),
            None => framebuffer.read(area, lanes, &mut self.values[start..]),
        }
    }

    pub fn values(&mut self) -> Result<&[f32]> {
        let values = &mut self.values[..self.length];
        self.buffer.iter().try_for_each(|buffer| buffer.read(values)).map(|()| &*values)
    }
}

pub enum Destination<'a, 'b> {
    /// At once, while the texels are in the CPU's cache.
    Sink(&'a mut Sink<'b>),
    /// In the executor's batch, for the output with this index.
    Waiting(usize),
}

fn write(buffer: &Option<PixelBuffer>, texture: &Texture, layer: usize, area: Area, pixels: Pixels) {
    match buffer {
        Some(buffer) => buffer.upload(texture, layer, area, pixels),
        None => texture.write(layer, area, pixels),
    }
}

/// Uploads to a layout whose cells are single pixels.
pub fn write_packed(texture: &Texture, layout: &Layout, source: Source, region: &Region, tray: &mut Tray) {
    let (format, [batch, channels, height, width]) = (texture.spec.format, region.dims);
    let (lanes, picture) = (format.lanes(), height * width * format.lanes());
    let in_transit = room(&mut tray.values, layout.rows * layout.width * lanes);
    for (group, channels) in chunks(0..channels, 4).enumerate() {
        for n in 0..batch {
            let channels = channels.clone();
            match (source, format.is_bytes(), lanes) {
                (Source::U8(bytes), true, _) => {
                    let texels = &mut bytemuck::cast_slice_mut(in_transit)[n * picture..];
                    match lanes {
                        1 => memory::gather::<_, _, 1>(bytes, region, n, channels, texels, |byte| byte),
                        _ => memory::gather::<_, _, 4>(bytes, region, n, channels, texels, |byte| byte),
                    }
                }
                (_, _, 1) => source.gather::<1>(region, n, channels, &mut in_transit[n * picture..]),
                _ => source.gather::<4>(region, n, channels, &mut in_transit[n * picture..]),
            }
        }
        for part in layout.parts_of(group..group + 1) {
            let start = part.first_row * layout.width * lanes;
            let pixels = if format.is_bytes() {
                Pixels::Bytes(&bytemuck::cast_slice(in_transit)[start..])
            } else {
                Pixels::Floats(&in_transit[start..])
            };
            write(&tray.buffer, texture, part.layers.start, part.area, pixels);
        }
    }
}

impl Executor {
    pub(super) fn upload(&mut self, source: Source, region: &Region, to: &Piece) {
        let (texture, tray) = (self.store.texture(to.texture()), &mut self.upwards);
        match *to {
            Piece::Packed { layout, .. } => write_packed(texture, &layout, source, region, tray),
            Piece::Channel { n, channel, size, .. } => {
                let in_transit = room(&mut tray.values, size[0] * size[1]);
                source.gather::<1>(region, n, channel..channel + 1, in_transit);
                write(&tray.buffer, texture, 0, Area::of(size), Pixels::Floats(in_transit));
            }
        }
    }

    /// Reads `from` back for `region` of an output, which starts at the pixel `corner`.
    pub(super) fn download(
        &mut self,
        from: &Piece,
        corner: [usize; 2],
        region: &Region,
        mut to: Destination,
    ) -> Result<()> {
        let (region, lanes) = (*region, self.store.texture(from.texture()).read_lanes());
        let Self { gl, store, batch, downwards, .. } = self;
        let mut deliver = |parcel: Parcel, length: usize, read: &mut dyn FnMut(&mut Tray) -> Result<()>| {
            if matches!(to, Destination::Waiting(_)) && batch.trays.len() == batch.parcels.len() {
                batch.trays.push(Tray::new(gl)?);
            }
            let tray = match to {
                Destination::Sink(_) => &mut *downwards,
                Destination::Waiting(_) => &mut batch.trays[batch.parcels.len()],
            };
            tray.expect(length);
            read(tray)?;
            match &mut to {
                Destination::Sink(sink) => parcel.store(tray.values()?, sink, &mut batch.scratch)?,
                Destination::Waiting(output) => batch.parcels.push((*output, parcel)),
            }
            Ok(())
        };
        match *from {
            Piece::Channel { texture, n, channel, size } => {
                let shape = Texels { values: &[], lanes, cell: [1, 1], plane: 0, line: size[1], origin: corner };
                let parcel = Parcel { region, batch: n..n + 1, channels: channel..channel + 1, lines: size[0], shape };
                deliver(parcel, size[0] * size[1] * lanes, &mut |tray| {
                    store.framebuffer(texture, 0..1).map(|from| tray.read(from, Area::of(size), lanes, 0))
                })
            }
            Piece::Packed { texture, layout } => {
                let (plane, [lines, line]) = (layout.rows * layout.width, layout.cells);
                let shape = Texels { values: &[], lanes, cell: layout.cell, plane, line, origin: corner };
                chunks(0..layout.dims[1], 4).enumerate().try_for_each(|(group, channels)| {
                    let parcel = Parcel { region, batch: 0..layout.dims[0], channels, lines, shape };
                    deliver(parcel, layout.phases() * plane * lanes, &mut |tray| {
                        for part in layout.parts_of(group..group + 1) {
                            for (phase, layer) in part.layers.enumerate() {
                                let start = (phase * plane + part.first_row * layout.width) * lanes;
                                tray.read(store.framebuffer(texture, layer..layer + 1)?, part.area, lanes, start);
                            }
                        }
                        Ok(())
                    })
                })
            }
        }
    }

    /// The values that `pieces` hold now, as a row-major tensor of size `dims`. For watchers.
    pub fn read(&mut self, pieces: &[Piece], dims: Dims) -> Result<Vec<f32>> {
        if self.gl.caps.level.has_compute() {
            self.gl.barrier();
        }
        let mut values = crate::data::tensor::zeroed(dims.iter().product())?;
        let region = Region { strides: strides_of(dims, false), origin: [0, 0], dims };
        for piece in pieces {
            self.download(piece, [0, 0], &region, Destination::Sink(&mut Sink::F32(&mut values)))?;
        }
        Ok(values)
    }
}
