//! GIF, APNG and animated WebP: every frame with its delay, and how often they play.

mod write;

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use fragconv::Picture;
use image::codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder};
use image::{AnimationDecoder, Delay, DynamicImage, Frames, ImageDecoder, Limits};
use img_parts::Bytes;
use img_parts::png::Png;
use img_parts::webp::{CHUNK_ANIM, CHUNK_ANMF, WebP};

use super::metadata::Metadata;
use super::stored::unreadable;
use super::{Format, check_pixels, from_image};

const MAX_FRAMES: u64 = 100_000;
/// Of all frames together. A tiny file can hold many empty frames of a huge canvas.
const MAX_TOTAL_PIXELS: u64 = 1 << 34;

/// A file of two frames or more, which is known to be whole. Its frames are decoded one at a time.
pub struct Animation {
    file: Bytes,
    format: Format,
    pub size: [usize; 2],
    pub frames: u32,
    /// 0 is for ever.
    plays: u32,
    has_alpha: bool,
    profile: Option<Vec<u8>>,
    pub metadata: Metadata,
}

/// What the chunks or blocks of a file say, with no pixel decoded.
struct Survey {
    size: (u32, u32),
    frames: u64,
    plays: u32,
    has_alpha: bool,
    profile: Option<Vec<u8>>,
}

impl Survey {
    fn new(mut decoder: impl ImageDecoder, frames: u64, plays: u32) -> Result<Self> {
        let (size, has_alpha) = (decoder.dimensions(), decoder.color_type().has_alpha());
        Ok(Self { size, frames, plays, has_alpha, profile: decoder.icc_profile()? })
    }
}

impl Animation {
    /// `None` for a still picture.
    pub fn open(file: Bytes) -> Result<Option<Self>> {
        let Some(format) = Format::of_content(&file) else { return Ok(None) };
        let survey = match format {
            Format::Gif => survey_gif(&file).map(Some),
            Format::Png => survey_png(&file),
            Format::Webp => survey_webp(&file),
            _ => Ok(None),
        };
        let survey = survey.with_context(|| unreadable(format))?.filter(|survey| survey.frames > 1);
        let Some(Survey { size: (width, height), frames, plays, has_alpha, profile }) = survey else { return Ok(None) };
        check_pixels(width.into(), height.into())?;
        ensure!(frames <= MAX_FRAMES, "its frames are past the limit of {MAX_FRAMES}");
        ensure!(
            frames * u64::from(width) * u64::from(height) <= MAX_TOTAL_PIXELS,
            "{frames} frames of {width}x{height} are past the limit of {} gigapixels in all",
            MAX_TOTAL_PIXELS / 1_000_000_000
        );
        let (size, metadata) = ([width as usize, height as usize], Metadata::read(file.clone(), format));
        Ok(Some(Self { file, format, size, frames: frames as u32, plays, has_alpha, profile, metadata }))
    }

    /// Each frame as it is shown, over those before it.
    fn decoded(&self) -> Result<impl Iterator<Item = Result<(Picture, Delay)>>> {
        let source = Cursor::new(self.file.clone());
        let mut frames: Frames = match self.format {
            Format::Gif => GifDecoder::new(source)?.into_frames(),
            Format::Png => PngDecoder::new(source)?.apng()?.into_frames(),
            _ => WebPDecoder::new(source)?.into_frames(),
        };
        Ok((0..self.frames).map(move |_| {
            let frame = frames.next().context("it is missing").and_then(|frame| Ok(frame?));
            let frame = frame.with_context(|| unreadable(self.format))?;
            let (delay, rgba) = (frame.delay(), frame.into_buffer());
            let opaque = !self.has_alpha || rgba.pixels().all(|pixel| pixel[3] == 255);
            let image = DynamicImage::from(rgba);
            Ok((from_image(if opaque { image.into_rgb8().into() } else { image })?, delay))
        }))
    }
}

fn survey_gif(file: &[u8]) -> Result<Survey> {
    let mut options = gif::DecodeOptions::new();
    options.skip_frame_decoding(true);
    let mut decoder = options.read_info(file)?;
    let (canvas, mut frames, mut has_alpha) = ((decoder.width(), decoder.height()), 0, false);
    while frames <= MAX_FRAMES
        && let Some(frame) = decoder.read_next_frame()?
    {
        check_pixels(frame.width.max(1).into(), frame.height.max(1).into())?;
        let covers = (frame.left, frame.top) == (0, 0) && (frame.width, frame.height) == canvas;
        has_alpha |= frames == 0 && (!covers || frame.transparent.is_some());
        has_alpha |= matches!(frame.dispose, gif::DisposalMethod::Background | gif::DisposalMethod::Previous);
        frames += 1;
    }
    // GIF counts the repeats after the first play.
    let plays = if let gif::Repeat::Finite(repeats) = decoder.repeat() { u32::from(repeats) + 1 } else { 0 };
    Ok(Survey { has_alpha, ..Survey::new(GifDecoder::new(Cursor::new(file))?, frames, plays)? })
}

fn survey_png(file: &Bytes) -> Result<Option<Survey>> {
    let decoder = PngDecoder::with_limits(Cursor::new(file), Limits::default())?;
    let colour = decoder.color_type();
    // The decoder cannot lay frames of 16 bits over each other.
    if !decoder.is_apng()? || colour.bytes_per_pixel() > colour.channel_count() {
        return Ok(None);
    }
    let png = Png::from_bytes(file.clone())?;
    let control = png.chunk_by_type(*b"acTL").and_then(|chunk| chunk.contents().as_chunks().0.try_into().ok());
    let control: [[u8; 4]; 2] = control.context("its count of frames is damaged")?;
    let ([frames, plays], found) = (control.map(u32::from_be_bytes), png.chunks_by_type(*b"fcTL").count());
    ensure!(found >= frames as usize, "it has {found} of its {frames} frames");
    Survey::new(decoder, frames.into(), plays).map(Some)
}

fn survey_webp(file: &Bytes) -> Result<Option<Survey>> {
    let decoder = WebPDecoder::new(Cursor::new(file))?;
    if !decoder.has_animation() {
        return Ok(None);
    }
    let webp = WebP::from_bytes(file.clone())?;
    let control = webp.chunk_by_id(CHUNK_ANIM).and_then(|chunk| chunk.content().data()?.get(4..)?.first_chunk());
    let plays = u16::from_le_bytes(*control.context("its count of plays is missing")?);
    Survey::new(decoder, webp.chunks_by_id(CHUNK_ANMF).count() as u64, plays.into()).map(Some)
}
