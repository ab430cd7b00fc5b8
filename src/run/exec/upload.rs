//! Uploads, one group of channels at a time so that the staging buffer stays in the CPU's cache.

use std::rc::Rc;

use crate::data::error::Result;
use crate::data::memory;
use crate::data::memory::{Region, Source};
use crate::data::op::chunks;
use crate::data::texture::Area;
use crate::driver::{Gl, PixelBuffer, Pixels, Texture};
use crate::plan::{Layout, Piece};

/// Grows but never shrinks or clears, since every use overwrites what it needs.
pub fn room(staging: &mut Vec<f32>, length: usize) -> &mut [f32] {
    staging.resize(staging.len().max(length), 0.0);
    &mut staging[..length]
}

#[derive(Default)]
pub struct Uploader {
    staging: Vec<f32>,
    /// With this, no upload waits for the GPU.
    buffer: Option<PixelBuffer>,
}

fn write(buffer: &Option<PixelBuffer>, texture: &Texture, layer: usize, area: Area, pixels: Pixels) {
    match buffer {
        Some(buffer) => buffer.upload(texture, layer, area, pixels),
        None => texture.write(layer, area, pixels),
    }
}

impl Uploader {
    pub fn new(gl: &Rc<Gl>) -> Result<Self> {
        Ok(Self { buffer: PixelBuffer::if_useful(gl)?, staging: Vec::new() })
    }

    pub fn upload(&mut self, source: Source, region: &Region, to: &Piece, texture: &Texture) {
        match *to {
            Piece::Packed { layout, .. } => self.write_packed(source, region, &layout, texture),
            Piece::Channel { n, channel, size, .. } => {
                let staging = room(&mut self.staging, size[0] * size[1]);
                source.gather::<1>(region, n, channel..channel + 1, staging);
                write(&self.buffer, texture, 0, Area::of(size), Pixels::Floats(staging));
            }
        }
    }

    /// For a layout whose cells are single pixels.
    pub fn write_packed(&mut self, source: Source, region: &Region, layout: &Layout, texture: &Texture) {
        let (format, [batch, channels, height, width]) = (texture.spec.format, region.dims);
        let (lanes, picture) = (format.lanes(), height * width * format.lanes());
        let staging = room(&mut self.staging, layout.rows * layout.width * lanes);
        for (group, channels) in chunks(0..channels, 4).enumerate() {
            for n in 0..batch {
                let channels = channels.clone();
                match (source, format.is_bytes(), lanes) {
                    (Source::U8(bytes), true, _) => {
                        let texels = &mut bytemuck::cast_slice_mut(staging)[n * picture..];
                        match lanes {
                            1 => memory::gather::<_, _, 1>(bytes, region, n, channels, texels, |byte| byte),
                            _ => memory::gather::<_, _, 4>(bytes, region, n, channels, texels, |byte| byte),
                        }
                    }
                    (_, _, 1) => source.gather::<1>(region, n, channels, &mut staging[n * picture..]),
                    _ => source.gather::<4>(region, n, channels, &mut staging[n * picture..]),
                }
            }
            for part in layout.parts_of(group..group + 1) {
                let start = part.first_row * layout.width * lanes;
                let pixels = if format.is_bytes() {
                    Pixels::Bytes(&bytemuck::cast_slice(staging)[start..])
                } else {
                    Pixels::Floats(&staging[start..])
                };
                write(&self.buffer, texture, part.layers.start, part.area, pixels);
            }
        }
    }
}
