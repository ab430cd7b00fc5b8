//! The image crate fills the missing part of a cut-off JPEG with grey and reports success. This calls the same
//! decoder in its strict mode.

use anyhow::{Context, Result, anyhow};
use image::{ColorType, DynamicImage, GrayImage, RgbImage};
use img_parts::jpeg::Jpeg;
use img_parts::jpeg::markers::{EOI, RST0, RST7, SOF0, SOF1, SOF2, SOI, SOS};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions};

use super::colour::{Inks, rgb_of};

/// With `inks`, a CMYK file goes through them.
pub fn decode_strictly(
    bytes: &[u8],
    [width, height]: [u32; 2],
    colour: ColorType,
    inks: Option<&Inks>,
) -> Result<DynamicImage> {
    let decode = |bytes: &[u8]| samples(bytes, colour, inks);
    let samples = decode(bytes).or_else(|error| {
        // Where only the end marker is missing, it makes no difference what follows the last scan.
        let scans = up_to_last_scans_end(bytes).ok_or_else(|| anyhow!("{error}"))?;
        let ended = |filler: u8| decode(&[scans, &[filler; 8], &[0xff, EOI]].concat()).ok();
        ended(0).filter(|samples| Some(samples) == ended(0xb5).as_ref()).ok_or(error)
    })?;
    if colour.has_color() {
        RgbImage::from_raw(width, height, samples).map(DynamicImage::from)
    } else {
        GrayImage::from_raw(width, height, samples).map(DynamicImage::from)
    }
    .context("it has fewer pixels than its header says")
}

fn samples(bytes: &[u8], colour: ColorType, inks: Option<&Inks>) -> Result<Vec<u8>> {
    let options = any_size();
    let plain = if colour.has_color() { ColorSpace::RGB } else { ColorSpace::Luma };
    // Cameras leave stray bytes between the headers, which harm no pixel.
    let lenient = options.jpeg_set_out_colorspace(plain).set_strict_mode(false);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), lenient);
    let explain = |error: zune_jpeg::errors::DecodeErrors| anyhow!("{}", error.to_string().trim());
    decoder.decode_headers().map_err(explain)?;
    let inked = inks.zip(decoder.input_colorspace().filter(|space| space.num_components() == 4));
    decoder.set_options(options.jpeg_set_out_colorspace(inked.map_or(plain, |(_, space)| space)).set_strict_mode(true));
    let mut samples = decoder.decode().map_err(explain)?;
    let Some((inks, space)) = inked else { return Ok(samples) };
    // Adobe's files hold what is left of white, and their YCC stands for the ink itself.
    for [colours @ .., black] in samples.as_chunks_mut::<4>().0 {
        *colours = if space == ColorSpace::YCCK { rgb_of(*colours) } else { colours.map(|left| !left) };
        *black = !*black;
    }
    inks.rgb8(&samples)
}

/// The file without what follows its scans, if those have begun to give every coefficient's last bit.
fn up_to_last_scans_end(file: &[u8]) -> Option<&[u8]> {
    const MAX_SCANS: usize = 100;
    let (mut rest, mut missing) = (file.get(2..)?, None);
    for _ in 0..MAX_SCANS {
        // The parser stops at a scan's header. Started again, it passes over that scan's data.
        for segment in Jpeg::from_bytes([&[0xff, SOI], rest].concat().into()).ok()?.segments() {
            match (segment.marker(), &segment.contents()[..]) {
                (SOF0 | SOF1 | SOF2, [_, _, _, _, _, components, ..]) => missing = Some(64 * i32::from(*components)),
                (SOS, &[components, .., first, last, bits]) if bits & 0xf == 0 => {
                    missing = Some(missing? - i32::from(components) * (i32::from(last) - i32::from(first) + 1));
                }
                _ => {}
            }
            if segment.has_entropy() {
                rest = &file[file.len() - (segment.len_with_entropy() - segment.len())..];
            }
        }
        if missing == Some(0) {
            let is_marker = |pair: &[u8]| pair[0] == 0xff && !matches!(pair[1], 0 | 0xff | RST0..=RST7);
            return Some(&file[..file.len() - rest.len() + rest.windows(2).position(is_marker).unwrap_or(rest.len())]);
        }
    }
    None
}

/// What the decoder puts together from the headers.
pub struct Headers {
    /// The quality at which libjpeg would quantise luma as coarsely as this file does.
    pub quality: Option<u8>,
    pub extended_xmp: Option<Vec<u8>>,
}

pub fn headers(file: &[u8]) -> Option<Headers> {
    /// Of the table in annex K of the standard, which is quality 50.
    const STANDARD_SUM: f64 = 3688.0;
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), any_size().set_strict_mode(false));
    decoder.decode_headers().ok()?;
    let luma = decoder.raw_output().quantization_tables().and_then(|tables| tables.first().copied());
    let scale = luma.map(|table| table.values.map(f64::from).iter().sum::<f64>() / STANDARD_SUM);
    let quality = scale.map(|scale| if scale <= 1.0 { 100.0 - 50.0 * scale } else { 50.0 / scale }.round() as u8);
    Some(Headers { quality, extended_xmp: decoder.info()?.extended_xmp })
}

fn any_size() -> DecoderOptions {
    DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX)
}
