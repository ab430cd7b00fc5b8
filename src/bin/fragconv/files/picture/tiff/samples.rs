//! What the image crate leaves out of TIFF and people have all the same: palettes, grey with alpha, grey floats, a
//! scanner's YCbCr, and CMYK with a profile.

use std::io::Cursor;

use anyhow::{Result, bail, ensure};
use fragconv::{Picture, Samples};
use image::DynamicImage;
use tiff::ColorType::{CMYK, Gray, Multiband, YCbCr};
use tiff::decoder::{Decoder, DecodingResult as Decoded, Limits};

use crate::files::picture::colour::{Inks, rgb_of};
use crate::files::picture::{Format, MAX_PIXELS, from_image, stored};

/// As a photometric interpretation.
pub const PALETTE: u32 = 3;

/// Decodes a file of one page, whose size has been checked.
pub fn decode(file: &[u8], palette: Option<&[u64]>, inks: Option<&Inks>) -> Result<Picture> {
    let mut decoder = Decoder::new(Cursor::new(file))?.with_limits(Limits::unlimited());
    let ((width, height), colour) = (decoder.dimensions()?, decoder.colortype()?);
    let (width, height) = (width as usize, height as usize);
    ensure!(
        palette.is_none() || matches!(colour, Gray(1 | 2 | 4 | 8)),
        "a palette is read with up to 256 colours and no alpha"
    );
    let is_uncommon = matches!(colour, Multiband { num_samples: 2, bit_depth: ..=32 } | Gray(2 | 4 | 32) | YCbCr(8));
    if !(is_uncommon || palette.is_some() || inks.is_some() && matches!(colour, CMYK(8 | 16))) {
        return from_image(DynamicImage::from_decoder(stored::open(Cursor::new(file), Format::Tiff)?)?);
    }
    let (channels, samples) = match (colour, decoder.read_image()?, inks) {
        (Gray(bits @ ..=8), Decoded::U8(packed), _) => {
            let (top, bits) = (u8::MAX >> (8 - bits), usize::from(bits));
            let level = |row: &[u8], x: usize| row[x * bits / 8] >> (8 - bits - x * bits % 8) & top;
            let levels =
                packed.chunks((width * bits).div_ceil(8)).flat_map(|row| (0..width).map(move |x| level(row, x)));
            let colours = usize::from(top) + 1;
            match palette {
                Some(palette) => {
                    ensure!(
                        palette.len() == 3 * colours,
                        "its palette has {} values for {colours} colours",
                        palette.len()
                    );
                    let rgb =
                        |index| [0, 1, 2].map(|channel| (palette[channel * colours + usize::from(index)] >> 8) as u8);
                    (3, Samples::U8(levels.flat_map(rgb).collect()))
                }
                None => (1, Samples::U8(levels.map(|level| level * (255 / top)).collect())),
            }
        }
        (Multiband { bit_depth: 8, .. }, Decoded::U8(values), _) => (2, Samples::U8(values)),
        (Multiband { bit_depth: 16, .. }, Decoded::U16(values), _) => (2, Samples::U16(values)),
        (Multiband { .. } | Gray(_), Decoded::F32(values), _) => (colour.num_samples().into(), Samples::F32(values)),
        (YCbCr(_), Decoded::U8(values), _) => {
            (3, Samples::U8(values.as_chunks().0.iter().flat_map(|&pixel| rgb_of(pixel)).collect()))
        }
        (CMYK(_), Decoded::U8(values), Some(inks)) => (3, Samples::U8(inks.rgb8(&values)?)),
        (CMYK(_), Decoded::U16(values), Some(inks)) => (3, Samples::U16(inks.rgb16(&values)?)),
        _ => bail!("its samples are {colour:?}"),
    };
    Ok(Picture::new(width, height, channels, samples)?)
}

/// The last `count` samples of each pixel, as grey pictures. The file must say that all its samples are grey.
pub fn last_channels(file: &[u8], count: usize) -> Result<Vec<Picture>> {
    let mut decoder = Decoder::new(Cursor::new(file))?.with_limits(Limits::unlimited());
    let ((width, height), colour) = (decoder.dimensions()?, decoder.colortype()?);
    let (area, all) = (width as usize * height as usize, usize::from(colour.num_samples()));
    ensure!(count < all && area as u64 * all as u64 <= 4 * MAX_PIXELS, "it has {all} channels");
    ensure!(matches!(colour.bit_depth(), 8 | 16 | 32), "its samples are {colour:?}");
    let mut decoded = Decoded::U8(Vec::new());
    let is_planar = decoder.read_image_to_buffer(&mut decoded)?.planes > 1;
    let channel = |at: usize| {
        let (start, step) = if is_planar { (at * area, 1) } else { (at, all) };
        let samples = match &decoded {
            Decoded::U8(values) => Samples::U8(values.iter().skip(start).step_by(step).take(area).copied().collect()),
            Decoded::U16(values) => Samples::U16(values.iter().skip(start).step_by(step).take(area).copied().collect()),
            Decoded::F32(values) => Samples::F32(values.iter().skip(start).step_by(step).take(area).copied().collect()),
            _ => bail!("its samples are {colour:?}"),
        };
        Ok(Picture::new(width as usize, height as usize, 1, samples)?)
    };
    (all - count..all).map(channel).collect()
}
