//! A frame as plain bytes, the way that y4m and ffmpeg's pipes carry it.

use anyhow::Result;
use fragconv::imaging::Chroma;
use fragconv::{Picture, Samples};

use super::scan::Plane;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pixels {
    /// One plane after another.
    Yuv(Chroma),
    /// Interleaved, at 8 or 16 bits.
    Rgb,
    Rgba,
}

#[derive(Clone, Copy, Debug)]
pub struct Raw {
    pub width: usize,
    pub height: usize,
    pub pixels: Pixels,
    /// More than 8 take two bytes, the low one first.
    pub bits: u8,
}

impl Raw {
    pub fn resized(self, [width, height]: [usize; 2]) -> Self {
        Self { width, height, ..self }
    }

    pub fn bytes(self) -> usize {
        let samples = |[across, down]: [usize; 2]| self.width.div_ceil(across) * self.height.div_ceil(down);
        self.blocks().into_iter().map(samples).sum::<usize>() * usize::from(self.bits).div_ceil(8)
    }

    /// For each channel, how many pixels across and down share a sample.
    pub fn blocks(self) -> Vec<[usize; 2]> {
        match self.pixels {
            Pixels::Yuv(chroma) => chroma.block().map_or(vec![[1, 1]], |block| vec![[1, 1], block, block]),
            Pixels::Rgb => vec![[1, 1]; 3],
            Pixels::Rgba => vec![[1, 1]; 4],
        }
    }

    pub fn planes(self) -> Vec<Plane> {
        let Self { width, height, bits, .. } = self;
        let Pixels::Yuv(_) = self.pixels else {
            return vec![Plane { start: 0, width, height, channels: self.blocks().len(), bits }];
        };
        let next = |start: &mut usize, [across, down]: [usize; 2]| {
            let plane = Plane {
                start: *start,
                width: width.div_ceil(across),
                height: height.div_ceil(down),
                channels: 1,
                bits,
            };
            *start = plane.row(plane.height).start;
            Some(plane)
        };
        self.blocks().into_iter().scan(0, next).collect()
    }

    /// Where 4:2:0 has its chroma samples: by ffmpeg's name, and in 256ths of a pixel from the first.
    pub fn siting(self) -> Option<(&'static str, [u32; 2])> {
        match self.pixels {
            Pixels::Yuv(Chroma::QuarterCentred) => Some(("center", [128, 128])),
            Pixels::Yuv(Chroma::QuarterTopLeft) => Some(("topleft", [0, 0])),
            Pixels::Yuv(Chroma::QuarterLeft) => Some(("left", [0, 128])),
            _ => None,
        }
    }

    /// ffmpeg's name for this layout, and the four bytes by which it knows it in a container.
    pub fn names(self) -> (String, [u8; 4]) {
        let bits = self.bits;
        let (name, shallow, deep) = match (self.pixels, self.blocks().get(1)) {
            (Pixels::Rgb, _) => {
                return (if bits == 8 { "rgb24" } else { "rgb48le" }.into(), [b'R', b'G', b'B', 3 * bits]);
            }
            (Pixels::Rgba, _) if bits == 8 => return ("rgba".into(), *b"RGBA"),
            (Pixels::Rgba, _) => return ("rgba64le".into(), *b"RBA\x40"),
            (_, None) => ("gray", b"Y800", [b'1', 0]),
            (_, Some([1, 1])) => ("yuv444p", b"444P", [b'3', 0]),
            (_, Some([2, 1])) => ("yuv422p", b"Y42B", [b'3', 10]),
            _ => ("yuv420p", b"I420", [b'3', 11]),
        };
        if bits == 8 { (name.into(), *shallow) } else { (format!("{name}{bits}le"), [b'Y', deep[0], deep[1], bits]) }
    }

    /// `bytes` must be a whole frame.
    pub fn unpack(self, bytes: Vec<u8>) -> Result<Picture> {
        let samples = if self.bits == 8 {
            Samples::U8(self.interleave(bytes))
        } else {
            Samples::U16(self.interleave(bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect()))
        };
        Ok(Picture::new(self.width, self.height, self.blocks().len(), samples)?)
    }

    pub fn pack(self, frame: &Picture) -> Vec<u8> {
        match frame.samples() {
            Samples::U8(values) => self.arrange(values, frame.channels()),
            Samples::U16(values) => {
                self.arrange(values, frame.channels()).into_iter().flat_map(u16::to_le_bytes).collect()
            }
            _ => unreachable!("a frame comes back at the depth that it went in"),
        }
    }

    /// Gives every pixel the samples of its block.
    fn interleave<T: Copy + Default>(self, samples: Vec<T>) -> Vec<T> {
        let (Pixels::Yuv(_), blocks) = (self.pixels, self.blocks()) else { return samples };
        let (mut planes, mut pixels) = (&samples[..], vec![T::default(); self.width * self.height * blocks.len()]);
        for (channel, [across, down]) in blocks.iter().copied().enumerate() {
            let plane_width = self.width.div_ceil(across);
            for (y, row) in pixels.chunks_exact_mut(self.width * blocks.len()).enumerate() {
                let samples = &planes[y / down * plane_width..];
                for (x, pixel) in row.chunks_exact_mut(blocks.len()).enumerate() {
                    pixel[channel] = samples[x / across];
                }
            }
            planes = &planes[plane_width * self.height.div_ceil(down)..];
        }
        pixels
    }

    /// Takes each block's samples from its first pixel.
    fn arrange<T: Copy>(self, pixels: &[T], channels: usize) -> Vec<T> {
        let (Pixels::Yuv(_), blocks) = (self.pixels, self.blocks()) else {
            // A network may have made grey of colour.
            let spread =
                |pixel: &[T]| [pixel[0], pixel[0], pixel[0], pixel[channels - 1]].into_iter().take(channels + 2);
            return if channels < 3 {
                pixels.chunks_exact(channels).flat_map(spread).collect()
            } else {
                pixels.to_vec()
            };
        };
        let mut planes = Vec::new();
        for (channel, [across, down]) in blocks.iter().copied().enumerate() {
            for row in pixels.chunks_exact(self.width * channels).step_by(down) {
                planes.extend(row[channel..].iter().step_by(across * channels));
            }
        }
        planes
    }
}
