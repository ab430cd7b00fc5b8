//! Encoding: the picture is reduced to what the format can hold, and each loss is told.

use std::io::{Cursor, Seek, Write};
use std::path::Path;

use anyhow::Result;
use image::codecs::openexr::OpenExrEncoder;
use image::{ColorType, DynamicImage};

use super::encode::{self, Tags};
use super::{Format, Photo, into_image, palette};
use crate::files::output::write_whole;

pub const DEFAULT_QUALITY: u8 = 95;

/// Writes a picture file, whole or not at all, and warns of each thing that the format could not hold.
pub fn save(photo: Photo, path: &Path, format: Format, quality: u8) -> Result<()> {
    for loss in write_whole(path, |file| write(photo, format, quality, file))? {
        log::warn!("{}: {loss}", path.display());
    }
    Ok(())
}

/// Encodes `photo`, and returns a sentence for each thing that the format could not hold.
pub fn write(photo: Photo, format: Format, quality: u8, sink: &mut (impl Write + Seek)) -> Result<Vec<String>> {
    let was_grey = photo.picture.channels() < 3;
    let mut losses = photo.metadata.losses(format);
    let image = fit(into_image(photo.picture), format, was_grey, &mut losses);
    let colour = image.color();
    let profile = photo.profile.and_then(|profile| fit_profile(profile, colour.has_color(), format, &mut losses));
    let (tags, size) =
        (Tags { profile: profile.as_deref(), metadata: &photo.metadata }, [image.width(), image.height()]);

    match format {
        Format::Png => encode::png(&image, tags, sink)?,
        Format::Jpg => encode::jpeg(&image, quality, tags, &mut losses, sink)?,
        Format::Webp => encode::webp(vec![encode::webp_pixels(&image)?], size, colour.has_alpha(), tags, sink)?,
        Format::Bmp => encode::bmp(&image, tags, sink)?,
        Format::Tiff => encode::tiff(&image, tags, sink)?,
        Format::Gif => {
            let (frame, exact) = palette::frame(&image.into_rgba8());
            losses.extend((!exact).then(|| palette::LOSS.into()));
            let mut encoder = gif::Encoder::new(sink, frame.width, frame.height, &[])?;
            encoder.write_frame(&frame)?;
            encoder.into_inner()?;
        }
        Format::Exr => {
            // The encoder would call a full disk an error of decoding.
            let mut bytes = Cursor::new(Vec::new());
            encode::plain(OpenExrEncoder::new(&mut bytes), &image)?;
            sink.write_all(bytes.get_ref())?;
        }
    }
    Ok(losses)
}

fn fit(mut image: DynamicImage, format: Format, was_grey: bool, losses: &mut Vec<String>) -> DynamicImage {
    let name = format.name();
    let had_bits = bits(image.color());
    let bits = match format {
        Format::Jpg | Format::Webp | Format::Bmp | Format::Gif => 8,
        Format::Png => had_bits.min(16),
        Format::Tiff => had_bits,
        Format::Exr => 32,
    };
    if had_bits == 32 && bits < 32 {
        losses.push(format!("{name} holds no floats, so values are cut to 0..1 and {bits} bits. EXR keeps them"));
    } else if bits < had_bits {
        losses.push(format!("{name} holds 8 bits a sample, so 16 are rounded to 8. PNG and TIFF keep them"));
    }

    let had_alpha = image.color().has_alpha();
    let holds_grey = match format {
        Format::Png | Format::Jpg | Format::Gif => true,
        Format::Bmp | Format::Tiff => !had_alpha && bits < 32,
        Format::Webp | Format::Exr => false,
    };
    if was_grey && !holds_grey {
        losses.push(format!("this grey picture is stored in {name} as three equal channels"));
    }
    let grey = was_grey && holds_grey;

    image = convert(image, grey, had_alpha, bits);
    if format == Format::Jpg && had_alpha {
        if lay_on_white(&mut image) {
            losses.push(format!("{name} holds no transparency, so the picture is laid on white. PNG keeps it"));
        }
        image = convert(image, grey, false, bits);
    }
    if let (Format::Exr, Some(pixels)) = (format, image.as_mut_rgba32f()) {
        // EXR stores colours multiplied by alpha.
        for pixel in pixels.pixels_mut() {
            let [red, green, blue, alpha] = pixel.0;
            pixel.0 = [red * alpha, green * alpha, blue * alpha, alpha];
        }
    }
    image
}

fn bits(colour: ColorType) -> u16 {
    colour.bits_per_pixel() / u16::from(colour.channel_count())
}

/// Makes no copy of an image that is of this type already.
fn convert(image: DynamicImage, grey: bool, alpha: bool, bits: u16) -> DynamicImage {
    match (bits, grey, alpha) {
        (8, true, false) => image.into_luma8().into(),
        (8, true, true) => image.into_luma_alpha8().into(),
        (8, false, false) => image.into_rgb8().into(),
        (8, false, true) => image.into_rgba8().into(),
        (16, true, false) => image.into_luma16().into(),
        (16, true, true) => image.into_luma_alpha16().into(),
        (16, false, false) => image.into_rgb16().into(),
        (16, false, true) => image.into_rgba16().into(),
        (_, _, false) => image.into_rgb32f().into(),
        (_, _, true) => image.into_rgba32f().into(),
    }
}

/// Blends an 8-bit image with white, and tells whether any of it was transparent.
fn lay_on_white(image: &mut DynamicImage) -> bool {
    let (samples, channels): (&mut [u8], _) = match image {
        DynamicImage::ImageLumaA8(buffer) => (buffer, 2),
        DynamicImage::ImageRgba8(buffer) => (buffer, 4),
        _ => return false,
    };
    let mut transparent = false;
    for pixel in samples.chunks_exact_mut(channels) {
        let alpha = u32::from(pixel[channels - 1]);
        transparent |= alpha < 255;
        for colour in &mut pixel[..channels - 1] {
            *colour = ((u32::from(*colour) * alpha + 255 * (255 - alpha) + 127) / 255) as u8;
        }
    }
    transparent
}

/// A profile describes one colour space, which its header names. A grey file's no longer applies once it is RGB.
pub(super) fn fit_profile(
    profile: Vec<u8>,
    in_colour: bool,
    format: Format,
    losses: &mut Vec<String>,
) -> Option<Vec<u8>> {
    let stored = if in_colour || format == Format::Webp { "RGB" } else { "GRAY" };
    let described = String::from_utf8_lossy(profile.get(16..20)?).trim().escape_default().to_string();
    if matches!(format, Format::Bmp | Format::Exr | Format::Gif) {
        losses.push(format!("{} is written without the colour profile. PNG, JPEG and TIFF keep it", format.name()));
    } else if described != stored {
        losses.push(format!("the colour profile is for {described} and the result is {stored}, so it is left out"));
    } else {
        return Some(profile);
    }
    None
}
