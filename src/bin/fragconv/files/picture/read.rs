//! Decoding: the format comes from the content, and the size is checked before the pixels are read.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use image::codecs::{png::PngDecoder, webp::WebPDecoder};
use image::{DynamicImage, Limits};
use log::warn;

use super::stored::{Stored, decode_common};
use super::{Format, Photo, from_image, tiff};

/// Reads a picture file. An error names the file.
pub fn read(path: &Path) -> Result<Photo> {
    let name = path.display().to_string();
    let file = File::open(path).with_context(|| name.clone())?;
    decode(BufReader::new(file), &name).context(name)
}

/// Decodes a picture; `name` is for warnings.
pub fn decode(mut source: impl BufRead + Seek, name: &str) -> Result<Photo> {
    let start = source.fill_buf()?;
    ensure!(!start.is_empty(), "the file is empty");
    let Some(format) = Format::of_content(start) else {
        bail!("this is not a {} picture. Convert it to one of those first", Format::LIST);
    };
    // A BMP has no grey type: grey is a palette, which means eight bits a pixel or fewer.
    let has_palette = format == Format::Bmp && start.get(28).is_some_and(|&bits| bits <= 8);

    if has_more_frames(&mut source, format) {
        warn!("{name}: only the first of its frames is read");
    }
    source.rewind()?;
    let Stored { mut image, profile, orientation, premultiplied } =
        if format == Format::Tiff { tiff::decode(source)? } else { decode_common(source, format)? };

    image.apply_orientation(orientation);
    if has_palette && image.as_rgb8().is_some_and(|rgb| rgb.pixels().all(|p| p[0] == p[1] && p[1] == p[2])) {
        image = image.into_luma8().into();
    }
    if premultiplied {
        match &mut image {
            DynamicImage::ImageRgba8(buffer) => divide_by_alpha(buffer, |value| (value * 255.0).round() as u8),
            DynamicImage::ImageRgba16(buffer) => divide_by_alpha(buffer, |value| (value * 65_535.0).round() as u16),
            DynamicImage::ImageRgba32F(buffer) => divide_by_alpha(buffer, |value| value),
            _ => {}
        }
    }
    Ok(Photo { picture: from_image(image)?, profile })
}

fn divide_by_alpha<T: Copy + Into<f32>>(rgba: &mut [T], sample: impl Fn(f32) -> T) {
    for [colours @ .., alpha] in rgba.as_chunks_mut::<4>().0 {
        let alpha: f32 = (*alpha).into();
        if alpha > 0.0 {
            *colours = colours.map(|colour| sample(colour.into() / alpha));
        }
    }
}

fn has_more_frames(source: impl BufRead + Seek, format: Format) -> bool {
    match format {
        Format::Png => {
            PngDecoder::with_limits(source, Limits::default()).and_then(|png| png.is_apng()).unwrap_or(false)
        }
        Format::Webp => WebPDecoder::new(source).is_ok_and(|webp| webp.has_animation()),
        Format::Tiff => ::tiff::decoder::Decoder::new(source).is_ok_and(|tiff| tiff.more_images()),
        _ => false,
    }
}
