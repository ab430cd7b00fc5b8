//! Encoding: the picture is reduced to what the format can hold, and each loss is told.

use std::collections::HashSet;
use std::io::{Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use fragconv::Picture;
use image::{ColorType, DynamicImage};

use super::encode::{self, Tags};
use super::recolour::recolour;
use super::{Format, Photo, TiffWriter, exr, into_image, palette};
use crate::files::output;

pub const DEFAULT_QUALITY: u8 = 95;

/// Writes a picture file, whole or not at all, and warns of each thing that the format could not hold.
pub fn save(photo: Photo, path: &Path, format: Format, quality: u8) -> Result<()> {
    let mut losses = Vec::new();
    output::write_seeking(path, |mut file| {
        write(photo, format, quality, &mut file, &mut losses).with_context(|| output::cannot_write(path))
    })?;
    warn_of(&losses, path);
    Ok(())
}

/// Tells each loss once, however many frames or pages had it.
pub fn warn_of(losses: &[String], path: &Path) {
    let mut told = HashSet::new();
    losses.iter().filter(|&loss| told.insert(loss)).for_each(|loss| log::warn!("{}: {loss}", output::name(path)));
}

fn write(
    photo: Photo,
    format: Format,
    quality: u8,
    sink: &mut (impl Write + Seek),
    losses: &mut Vec<String>,
) -> Result<()> {
    if format == Format::Tiff {
        let bytes = photo.picture.width() as u64 * photo.picture.height() as u64 * photo.pixel_bytes();
        return TiffWriter::new(sink, bytes)?.page(photo, losses);
    }
    let metadata = &photo.metadata;
    losses.extend(metadata.losses(format));
    let (picture, profile) = recolour(photo.picture, photo.profile.as_deref(), metadata, format, losses)?;
    if format == Format::Exr {
        return exr::encode(&picture, metadata, sink);
    }
    let (image, tags) = (fit(picture, format, false, losses), Tags { profile: profile.as_deref(), metadata });
    let (size, has_alpha) = ([image.width(), image.height()], image.color().has_alpha());
    match format {
        Format::Png => encode::png(&image, tags, sink),
        Format::Jpg => encode::jpeg(&image, quality, tags, losses, sink),
        Format::Webp => encode::webp(vec![encode::webp_pixels(&image)?], size, has_alpha, tags, sink),
        Format::Bmp => encode::bmp(&image, tags, sink),
        _ => {
            let (frame, exact) = palette::frame(&image.into_rgba8());
            losses.extend((!exact).then(|| palette::LOSS.into()));
            let mut encoder = encode::start_gif(size, None, metadata, sink)?;
            encoder.write_frame(&frame)?;
            Ok(encoder.into_inner().map(drop)?)
        }
    }
}

/// The picture in the depth and the channels that a format of integers has.
pub(super) fn fit(picture: Picture, format: Format, needs_alpha: bool, losses: &mut Vec<String>) -> DynamicImage {
    let (name, was_grey, mut image) = (format.name(), picture.channels() < 3, into_image(picture));
    let had_bits = bits(image.color());
    let bits = had_bits.min(if format == Format::Png { 16 } else { 8 });
    if had_bits == 32 && bits < 32 {
        losses.push(format!("{name} holds no floats, so values are cut to 0..1 and {bits} bits. EXR keeps them"));
    } else if bits < had_bits {
        losses.push(format!("{name} holds 8 bits a sample, so 16 are rounded to 8. PNG and TIFF keep them"));
    }

    let had_alpha = needs_alpha || image.color().has_alpha();
    let holds_grey = format != Format::Webp && !(format == Format::Bmp && had_alpha);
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
        (_, true, false) => image.into_luma16().into(),
        (_, true, true) => image.into_luma_alpha16().into(),
        (_, false, false) => image.into_rgb16().into(),
        (_, false, true) => image.into_rgba16().into(),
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
