//! Where a plane lies among a frame's bytes. Its even rows are the top field, and its odd rows the bottom field.

use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Plane {
    pub start: usize,
    pub width: usize,
    pub height: usize,
    /// The samples of a pixel, which lie side by side.
    pub channels: usize,
    pub bits: u8,
}

impl Plane {
    pub fn row(self, y: usize) -> Range<usize> {
        let length = self.width * self.channels * usize::from(self.bits).div_ceil(8);
        self.start + y * length..self.start + (y + 1) * length
    }

    /// The row `offset` below `y`. Past an edge, it is the nearest of that field.
    pub fn read(self, frame: &[u8], y: usize, offset: isize) -> Vec<f32> {
        let wanted = y as isize + offset;
        let (field, last) = (wanted & 1, self.height as isize - 1);
        let y = wanted.min(last - ((last ^ field) & 1)).max(field.min(last));
        match &frame[self.row(y as usize)] {
            bytes if self.bits == 8 => bytes.iter().map(|&sample| sample.into()).collect(),
            bytes => bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair).into()).collect(),
        }
    }

    pub fn write(self, frame: &mut [u8], y: usize, samples: impl Iterator<Item = f32>) {
        let top = ((1_u32 << self.bits) - 1) as f32;
        let (row, codes) = (&mut frame[self.row(y)], samples.map(|sample| (sample + 0.5).min(top) as u16));
        if self.bits == 8 {
            row.iter_mut().zip(codes).for_each(|(byte, code)| *byte = code as u8);
        } else {
            row.as_chunks_mut().0.iter_mut().zip(codes).for_each(|(pair, code)| *pair = code.to_le_bytes());
        }
    }
}
