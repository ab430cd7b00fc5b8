//! The image crate fills the missing part of a cut-off JPEG with grey and reports success. This calls the same
//! decoder in its strict mode.

use std::io::{BufRead, Seek};

use anyhow::{Context, Result, anyhow};
use image::{ColorType, DynamicImage, GrayImage, RgbImage};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions};

pub fn decode_strictly(
    mut source: impl BufRead + Seek,
    width: u32,
    height: u32,
    colour: ColorType,
) -> Result<DynamicImage> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    let options = DecoderOptions::default()
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX)
        .jpeg_set_out_colorspace(if colour.has_color() { ColorSpace::RGB } else { ColorSpace::Luma });

    // Cameras leave stray bytes between the headers, which harm no pixel.
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&bytes), options.set_strict_mode(false));
    let explain = |error: zune_jpeg::errors::DecodeErrors| anyhow!("{}", error.to_string().trim());
    decoder.decode_headers().map_err(explain)?;
    decoder.set_options(options.set_strict_mode(true));
    let samples = decoder.decode().map_err(explain)?;

    if colour.has_color() {
        RgbImage::from_raw(width, height, samples).map(DynamicImage::from)
    } else {
        GrayImage::from_raw(width, height, samples).map(DynamicImage::from)
    }
    .context("it has fewer pixels than its header says")
}
