//! From pixels to a file. Both stay outside this module's memory, where a large picture would be held twice.

use std::cell::RefCell;
use std::io::{BufWriter, Write};
use std::marker::PhantomData;

use anyhow::{Result, ensure};
use image::codecs::jpeg::JpegEncoder;
use image::{GenericImageView, ImageEncoder, Luma, Pixel, Rgb};
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

use super::read::Photo;
use super::thrown;

const JPEG_QUALITY: u8 = 95;
/// JPEG's encoder works on so many rows at a time.
const BAND: u32 = 8;

#[wasm_bindgen]
extern "C" {
    pub type Pixels;
    #[wasm_bindgen(method, getter)]
    fn width(this: &Pixels) -> u32;
    #[wasm_bindgen(method, getter)]
    fn height(this: &Pixels) -> u32;
    #[wasm_bindgen(method, getter)]
    fn channels(this: &Pixels) -> u32;
    #[wasm_bindgen(method, getter)]
    fn data(this: &Pixels) -> Uint8Array;

    pub type Sink;
    #[wasm_bindgen(method, js_name = write)]
    fn take(this: &Sink, bytes: &[u8]);
}

impl Write for &Sink {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.take(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Pixels {
    fn band(&self, index: u32) -> Vec<u8> {
        let length = BAND * self.width() * self.channels();
        self.data().subarray(index * length, (index + 1) * length).to_vec()
    }
}

struct Banded<'a, P> {
    pixels: &'a Pixels,
    size: (u32, u32),
    band: RefCell<(u32, Vec<u8>)>,
    pixel: PhantomData<P>,
}

impl<'a, P> Banded<'a, P> {
    fn new(pixels: &'a Pixels) -> Self {
        Self { pixels, size: (pixels.width(), pixels.height()), band: (0, pixels.band(0)).into(), pixel: PhantomData }
    }
}

impl<P: Pixel<Subpixel = u8>> GenericImageView for Banded<'_, P> {
    type Pixel = P;

    fn dimensions(&self) -> (u32, u32) {
        self.size
    }

    fn get_pixel(&self, x: u32, y: u32) -> P {
        let (mut band, channels) = (self.band.borrow_mut(), usize::from(P::CHANNEL_COUNT));
        if band.0 != y / BAND {
            *band = (y / BAND, self.pixels.band(y / BAND));
        }
        *P::from_slice(&band.1[(y % BAND * self.size.0 + x) as usize * channels..][..channels])
    }
}

#[wasm_bindgen]
impl Photo {
    /// Writes other pixels with this photo's colour space.
    pub fn write(&self, pixels: &Pixels, is_jpeg: bool, sink: &Sink) -> Result<(), JsError> {
        let mut sink = BufWriter::with_capacity(1 << 22, sink);
        // A network may have made colour of grey, or grey of colour.
        let profile = self.profile.clone().filter(|_| (self.channels > 2) == (pixels.channels() > 2));
        let written = if is_jpeg { jpeg(pixels, profile, &mut sink) } else { self.png(pixels, profile, &mut sink) };
        written.and_then(|()| Ok(sink.flush()?)).map_err(thrown)
    }

    fn png(&self, pixels: &Pixels, profile: Option<Vec<u8>>, sink: impl Write) -> Result<()> {
        use png::ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
        let mut info = png::Info::with_size(pixels.width(), pixels.height());
        info.color_type = [Grayscale, GrayscaleAlpha, Rgb, Rgba][pixels.channels() as usize - 1];
        info.icc_profile = profile.map(Into::into);
        let mut encoder = png::Encoder::with_info(sink, info)?;
        encoder.set_compression(png::Compression::Fast);
        encoder.set_filter(png::Filter::Adaptive);
        let mut writer = encoder.write_header()?;
        self.colour_chunks
            .iter()
            .try_for_each(|(kind, data)| writer.write_chunk(png::chunk::ChunkType(*kind), data))?;
        let mut rows = writer.stream_writer_with_size(1 << 20)?;
        (0..pixels.height().div_ceil(BAND)).try_for_each(|index| rows.write_all(&pixels.band(index)))?;
        rows.finish()?;
        Ok(writer.finish()?)
    }
}

fn jpeg(pixels: &Pixels, profile: Option<Vec<u8>>, sink: impl Write) -> Result<()> {
    ensure!(pixels.channels() % 2 == 1, "JPEG cannot hold this picture's transparency. Choose PNG");
    let mut encoder = JpegEncoder::new_with_quality(sink, JPEG_QUALITY);
    profile.into_iter().try_for_each(|profile| encoder.set_icc_profile(profile))?;
    Ok(match pixels.channels() {
        1 => encoder.encode_image(&Banded::<Luma<u8>>::new(pixels)),
        _ => encoder.encode_image(&Banded::<Rgb<u8>>::new(pixels)),
    }?)
}
