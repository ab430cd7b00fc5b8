//! From a file to upright pixels of eight bits.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use img_parts::{Bytes, png::Png};
use wasm_bindgen::prelude::*;

use super::colour::Inks;
use super::{jpeg, thrown};

/// Twice this in each direction still fits the module's memory.
const MAX_PIXELS: u64 = 100_000_000;
const COLOUR_CHUNKS: [&[u8; 4]; 4] = [b"cICP", b"sRGB", b"gAMA", b"cHRM"];

/// All but the samples, which may be replaced.
#[wasm_bindgen]
#[derive(Default)]
pub struct Photo {
    pub width: u32,
    pub height: u32,
    pub channels: u8,
    pub jpeg_quality: Option<u8>,
    pub had_more_bits: bool,
    samples: Vec<u8>,
    pub(crate) profile: Option<Vec<u8>>,
    pub(crate) colour_chunks: Vec<([u8; 4], Vec<u8>)>,
}

#[wasm_bindgen]
impl Photo {
    /// For sRGB that came from elsewhere.
    pub fn plain() -> Self {
        Self::default()
    }

    /// `None` for a format that is left to the browser.
    pub fn read(file: Vec<u8>) -> Result<Option<Photo>, JsError> {
        let Some(format) = image::guess_format(&file).ok().filter(ImageFormat::reading_enabled) else {
            return Ok(None);
        };
        let name = format!("{format:?}").to_uppercase();
        let unreadable = format!("the {name} data is cut off, damaged or of a kind that is not read");
        decode(file.into(), format, &unreadable).map(Some).map_err(thrown)
    }

    pub fn take_samples(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.samples)
    }
}

fn decode(file: Bytes, format: ImageFormat, unreadable: &str) -> Result<Photo> {
    let unreadable = || unreadable.to_owned();
    let mut decoder = ImageReader::with_format(Cursor::new(&file), format).into_decoder().with_context(unreadable)?;
    let (width, height) = decoder.dimensions();
    ensure!(
        u64::from(width) * u64::from(height) <= MAX_PIXELS,
        "{width}x{height} is past the limit of {} megapixels in a browser",
        MAX_PIXELS / 1_000_000
    );
    let mut profile = decoder.icc_profile().with_context(unreadable)?;
    let (orientation, colour) = (decoder.orientation().with_context(unreadable)?, decoder.color_type());
    let image = if format == ImageFormat::Jpeg {
        let inks = profile.as_deref().and_then(Inks::of);
        profile.take_if(|_| inks.is_some());
        jpeg::decode_strictly(&file, [width, height], colour, inks.as_ref())
    } else {
        DynamicImage::from_decoder(decoder).map_err(Into::into)
    };
    let mut image = image.with_context(unreadable)?;
    image.apply_orientation(orientation);
    let chunks = Png::from_bytes(file.clone()).map(|png| png.chunks().clone()).unwrap_or_default();
    let chunks = chunks.iter().filter(|chunk| COLOUR_CHUNKS.contains(&&chunk.kind()));
    Ok(Photo {
        width: image.width(),
        height: image.height(),
        channels: colour.channel_count(),
        jpeg_quality: jpeg::headers(&file).and_then(|headers| headers.quality),
        had_more_bits: colour.bytes_per_pixel() > colour.channel_count(),
        samples: match colour.channel_count() {
            1 => image.into_luma8().into_raw(),
            2 => image.into_luma_alpha8().into_raw(),
            3 => image.into_rgb8().into_raw(),
            _ => image.into_rgba8().into_raw(),
        },
        profile,
        colour_chunks: chunks.map(|chunk| (chunk.kind(), chunk.contents().to_vec())).collect(),
    })
}
