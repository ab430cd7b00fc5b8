//! Lays an APNG's frames over each other. The image crate does that at 8 bits only, and brings back what was cleared.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use fragconv::{Picture, Samples};
use image::Delay;
use img_parts::Bytes;
use png::{BitDepth, BlendOp, DisposeOp, FrameControl, Reader};

const OPAQUE: u16 = u16::MAX;

pub struct Canvas {
    reader: Reader<Cursor<Bytes>>,
    buffer: Vec<u8>,
    /// Of 16 bits and with alpha, whatever the file has.
    samples: Vec<u16>,
}

impl Canvas {
    /// The file's size has been checked.
    pub fn new(file: Bytes) -> Result<Self> {
        let mut decoder = png::Decoder::new_with_limits(Cursor::new(file), png::Limits { bytes: usize::MAX });
        decoder.set_transformations(png::Transformations::EXPAND);
        let mut reader = decoder.read_info()?;
        let mut buffer = vec![0; reader.output_buffer_size().context("it is too large")?];
        // The picture for viewers that know no animation need not be a frame.
        if reader.info().frame_control.is_none() {
            reader.next_frame(&mut buffer)?;
        }
        Ok(Self { reader, buffer, samples: Vec::new() })
    }

    /// The next frame as it is shown, with alpha.
    pub fn advance(&mut self) -> Result<(Picture, Delay)> {
        let frame = self.reader.next_frame(&mut self.buffer)?;
        let info = self.reader.info();
        let control: FrameControl = info.frame_control.context("a frame has no place")?;
        let [width, height, left, top, across, down] =
            [info.width, info.height, control.x_offset, control.y_offset, frame.width, frame.height]
                .map(|length| length as usize);
        ensure!(left + across <= width && top + down <= height, "a frame lies outside the picture");
        let (stored, bytes) = (frame.color_type.samples(), if frame.bit_depth == BitDepth::Sixteen { 2 } else { 1 });
        let channels = stored.next_multiple_of(2);
        self.samples.resize(width * height * channels, 0);
        let rows = || (top..top + down).map(|y| (y * width + left) * channels..(y * width + left + across) * channels);
        let kept = (control.dispose_op == DisposeOp::Previous).then(|| self.samples.clone());

        // The decoder spaces an interlaced frame's rows as if it were as wide as the canvas.
        let lines = self.buffer.chunks(if info.interlaced { width * stored * bytes } else { frame.line_size });
        for (row, line) in rows().zip(lines) {
            for (under, pixel) in self.samples[row].chunks_mut(channels).zip(line.chunks(stored * bytes)) {
                let mut over = [OPAQUE; 4];
                for (wide, sample) in over.iter_mut().zip(pixel.chunks(bytes)) {
                    *wide = u16::from_be_bytes([sample[0], sample[bytes - 1]]);
                }
                match (control.blend_op, over[channels - 1]) {
                    (BlendOp::Source, _) | (_, OPAQUE) => under.copy_from_slice(&over[..channels]),
                    (_, 0) => {}
                    _ => blend(&over[..channels], under),
                }
            }
        }
        let shown = match bytes {
            1 => Samples::U8(self.samples.iter().map(|&sample| ((u32::from(sample) + 128) / 257) as u8).collect()),
            _ => Samples::U16(self.samples.clone()),
        };
        match kept {
            Some(kept) => self.samples = kept,
            None if control.dispose_op == DisposeOp::Background => rows().for_each(|row| self.samples[row].fill(0)),
            None => {}
        }
        let below = if control.delay_den == 0 { 100 } else { control.delay_den.into() };
        Ok((
            Picture::new(width, height, channels, shown)?,
            Delay::from_numer_denom_ms(u32::from(control.delay_num) * 1000, below),
        ))
    }
}

fn blend(over: &[u16], under: &mut [u16]) {
    let last = over.len() - 1;
    let [upper, lower] = [over[last], under[last]].map(|alpha| f32::from(alpha) / f32::from(OPAQUE));
    let lower = lower * (1.0 - upper);
    for (under, &over) in under[..last].iter_mut().zip(over) {
        *under = ((f32::from(over) * upper + f32::from(*under) * lower) / (upper + lower)).round() as u16;
    }
    under[last] = ((upper + lower) * f32::from(OPAQUE)).round() as u16;
}
