//! GIF, APNG and animated WebP: every frame with its delay, and how often they play.

mod apng;
mod write;

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use fragconv::{Picture, Samples};
use image::codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder};
use image::metadata::Orientation;
use image::{AnimationDecoder, Delay, ImageDecoder, Limits};
use img_parts::Bytes;
use img_parts::png::Png;
use img_parts::webp::{CHUNK_ANIM, CHUNK_ANMF, WebP};

use super::metadata::Metadata;
use super::stored::unreadable;
use super::{Format, MAX_FRAMES, Photo, check_frames, check_pixels, from_image, through_image};

/// Gives the next frame as it is shown, over those before it.
pub type NextFrame = Box<dyn FnMut() -> Result<(Picture, Delay)>>;

/// A file of frames, which is known to be whole. They are decoded one at a time.
pub struct Animation {
    /// The decoders cannot move to another thread, so they are started by the one that needs them.
    pub start: Box<dyn Fn() -> Result<NextFrame> + Send + Sync>,
    pub size: [usize; 2],
    pub count: u32,
    /// 0 is for ever.
    pub plays: u32,
    pub has_alpha: bool,
    pub profile: Option<Vec<u8>>,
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
    pub(super) fn open(file: &Bytes, format: Format) -> Result<Option<Self>> {
        let survey = match format {
            Format::Gif => survey_gif(file).map(Some),
            Format::Png => survey_png(file),
            Format::Webp => survey_webp(file),
            _ => Ok(None),
        };
        // An APNG's only frame need not be the picture that a still decoder gives.
        let least = if format == Format::Png { 1 } else { 2 };
        let survey = survey.with_context(|| unreadable(format))?.filter(|survey| survey.frames >= least);
        let Some(Survey { size: (width, height), frames, plays, has_alpha, profile }) = survey else { return Ok(None) };
        let pixels = frames.saturating_mul(u64::from(width) * u64::from(height));
        check_frames(frames, pixels, &format!("frames of {width}x{height}"))?;
        let (size, metadata, file) =
            ([width as usize, height as usize], Metadata::read(file.clone(), format), file.clone());
        let start = Box::new(move || {
            let mut next = decoder(file.clone(), format).with_context(|| unreadable(format))?;
            Ok(Box::new(move || next().with_context(|| unreadable(format))) as NextFrame)
        });
        let orientation = metadata.exif.orientation;
        let animation = Self { start, size, count: frames as u32, plays, has_alpha, profile, metadata };
        Ok(Some(orientation.into_iter().fold(animation, Self::turned)))
    }

    pub fn turned(mut self, orientation: Orientation) -> Self {
        self.size = self.metadata.turn(self.size, orientation);
        let start = Box::new(move || {
            let mut next = (self.start)()?;
            let turned = move |frame| through_image(frame, |image| image.apply_orientation(orientation));
            Ok(Box::new(move || next().map(|(frame, delay)| (turned(frame), delay))) as NextFrame)
        });
        Self { start, ..self }
    }

    /// A frame that is opaque comes without alpha, which saves work.
    fn frames(&self) -> Result<impl Iterator<Item = Result<(Picture, Delay)>> + use<>> {
        fn colours<T: Copy + PartialEq>(samples: &[T], channels: usize, opaque: Option<T>) -> Option<Vec<T>> {
            let is_opaque =
                opaque.is_none_or(|opaque| samples.chunks(channels).all(|pixel| pixel[channels - 1] == opaque));
            is_opaque.then(|| samples.chunks(channels).flat_map(|pixel| &pixel[..channels - 1]).copied().collect())
        }
        let (mut next, has_alpha) = ((self.start)()?, self.has_alpha);
        Ok((0..self.count).map(move |_| {
            let (frame, delay) = next()?;
            let plain = match (frame.samples(), frame.channels()) {
                (Samples::U8(all), channels @ (2 | 4)) => {
                    colours(all, channels, has_alpha.then_some(u8::MAX)).map(Samples::U8)
                }
                (Samples::U16(all), channels @ (2 | 4)) => {
                    colours(all, channels, has_alpha.then_some(u16::MAX)).map(Samples::U16)
                }
                _ => None,
            };
            let plain = plain.map(|samples| Picture::new(frame.width(), frame.height(), frame.channels() - 1, samples));
            Ok((plain.transpose()?.unwrap_or(frame), delay))
        }))
    }

    /// The frames as still pictures.
    pub fn photos(self) -> Result<impl Iterator<Item = Result<Photo>>> {
        let frames = self.frames()?;
        Ok(frames.map(move |frame| {
            Ok(Photo { picture: frame?.0, profile: self.profile.clone(), metadata: self.metadata.clone() })
        }))
    }
}

fn decoder(file: Bytes, format: Format) -> Result<NextFrame> {
    let mut frames = match format {
        Format::Gif => GifDecoder::new(Cursor::new(file))?.into_frames(),
        Format::Webp => WebPDecoder::new(Cursor::new(file))?.into_frames(),
        _ => return apng::Canvas::new(file).map(|mut canvas| Box::new(move || canvas.advance()) as NextFrame),
    };
    Ok(Box::new(move || {
        let frame = frames.next().context("a frame is missing")??;
        let delay = frame.delay();
        Ok((from_image(frame.into_buffer().into())?, delay))
    }))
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
    if !decoder.is_apng()? {
        return Ok(None);
    }
    let png = Png::from_bytes(file.clone())?;
    let control = png.chunk_by_type(*b"acTL").and_then(|chunk| chunk.contents().as_chunks().0.try_into().ok());
    let control: [[u8; 4]; 2] = control.context("its count of frames is damaged")?;
    let ([frames, plays], found) = (control.map(u32::from_be_bytes), png.chunks_by_type(*b"fcTL").count());
    ensure!(found >= frames as usize, "it has {found} of its {frames} frames");
    let survey = Survey::new(decoder, frames.into(), plays)?;
    // The canvas starts transparent, and shows so wherever it is not yet covered or is cleared again.
    let whole = [survey.size.0, survey.size.1].map(u32::to_be_bytes);
    let bares = png.chunks_by_type(*b"fcTL").take(frames.saturating_sub(1).max(1) as usize).enumerate().any(
        |(index, chunk)| {
            let dispose = chunk.contents().get(24).and_then(|&code| png::DisposeOp::from_u8(code));
            let starts_bare =
                chunk.contents().get(4..12) != Some(whole.as_flattened()) || dispose == Some(png::DisposeOp::Previous);
            dispose == Some(png::DisposeOp::Background) || index == 0 && starts_bare
        },
    );
    Ok(Some(Survey { has_alpha: survey.has_alpha || bares, ..survey }))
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
