//! Uploads and readbacks, one group of channels at a time so that the buffer between stays in the CPU's cache.

use super::Executor;
use super::backlog::Parcel;
use crate::data::error::Result;
use crate::data::memory;
use crate::data::memory::{Region, Sink, Source, Texels};
use crate::data::op::{Dims, chunks, strides_of};
use crate::data::texture::Area;
use crate::driver::{Pixels, Texture};
use crate::plan::{Layout, Piece};

/// Grows but never shrinks or clears, since every use overwrites what it needs.
fn room(in_transit: &mut Vec<f32>, length: usize) -> &mut [f32] {
    in_transit.resize(in_transit.len().max(length), 0.0);
    &mut in_transit[..length]
}

/// Uploads to a layout whose cells are single pixels.
pub fn write_packed(texture: &Texture, layout: &Layout, source: Source, region: &Region, in_transit: &mut Vec<f32>) {
    let (format, [batch, channels, height, width]) = (texture.spec.format, region.dims);
    let (lanes, picture) = (format.lanes(), height * width * format.lanes());
    let in_transit = room(in_transit, layout.rows * layout.width * lanes);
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
            texture.write(part.layers.start, part.area, pixels);
        }
    }
}

impl Executor {
    pub(super) fn upload(&mut self, source: Source, region: &Region, to: &Piece) {
        let texture = self.store.texture(to.texture());
        match *to {
            Piece::Packed { layout, .. } => write_packed(texture, &layout, source, region, &mut self.in_transit),
            Piece::Channel { n, channel, size, .. } => {
                let in_transit = room(&mut self.in_transit, size[0] * size[1]);
                source.gather::<1>(region, n, channel..channel + 1, in_transit);
                texture.write(0, Area::of(size), Pixels::Floats(in_transit));
            }
        }
    }

    /// Reads `from` back for `region` of an output, which starts at the pixel `corner`. `deliver` gets one group of
    /// channels at a time, and can keep the values.
    pub(super) fn download(
        &mut self,
        from: &Piece,
        corner: [usize; 2],
        region: &Region,
        mut deliver: impl FnMut(Parcel, &mut Vec<f32>) -> Result<()>,
    ) -> Result<()> {
        let (region, lanes) = (*region, self.store.texture(from.texture()).read_lanes());
        match *from {
            Piece::Channel { texture, n, channel, size } => {
                let values = room(&mut self.in_transit, size[0] * size[1] * lanes);
                self.store.framebuffer(texture, 0..1)?.read(Area::of(size), lanes, values);
                let shape = Texels { values: &[], lanes, cell: [1, 1], plane: 0, line: size[1], origin: corner };
                let (batch, channels) = (n..n + 1, channel..channel + 1);
                deliver(Parcel { region, batch, channels, lines: size[0], shape }, &mut self.in_transit)
            }
            Piece::Packed { texture, layout } => {
                let (plane, [lines, line]) = (layout.rows * layout.width, layout.cells);
                let shape = Texels { values: &[], lanes, cell: layout.cell, plane, line, origin: corner };
                for (group, channels) in chunks(0..layout.dims[1], 4).enumerate() {
                    let values = room(&mut self.in_transit, layout.phases() * plane * lanes);
                    for part in layout.parts_of(group..group + 1) {
                        for (phase, layer) in part.layers.enumerate() {
                            let values = &mut values[(phase * plane + part.first_row * layout.width) * lanes..];
                            self.store.framebuffer(texture, layer..layer + 1)?.read(part.area, lanes, values);
                        }
                    }
                    deliver(Parcel { region, batch: 0..layout.dims[0], channels, lines, shape }, &mut self.in_transit)?;
                }
                Ok(())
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
            self.download(piece, [0, 0], &region, |parcel, texels| {
                parcel.store(texels, &mut Sink::F32(&mut values), &mut Vec::new())
            })?;
        }
        Ok(values)
    }
}
