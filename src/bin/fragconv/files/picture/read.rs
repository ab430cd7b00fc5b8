//! Decoding: the format comes from the content, and the size is checked before the pixels are read.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use image::codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder};
use image::metadata::Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
use image::{AnimationDecoder, DynamicImage, Limits};
use log::warn;

use super::stored::{Stored, decode_common};
use super::{Format, Metadata, Photo, from_image, tiff};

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

    let Stored { mut image, profile, orientation, premultiplied } =
        if format == Format::Tiff { tiff::decode(&mut source)? } else { decode_common(&mut source, format)? };
    let mut file = Vec::new();
    if format != Format::Exr {
        source.rewind()?;
        source.read_to_end(&mut file)?;
    }
    if has_more_frames(Cursor::new(&file), format) {
        warn!("{name}: only the first of its frames is read");
    }
    let mut metadata = Metadata::read(file.into(), format);

    let orientation = metadata.exif.orientation.unwrap_or(orientation);
    image.apply_orientation(orientation);
    if matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH) {
        metadata.resolution.iter_mut().for_each(|both| both.reverse());
    }
    if format == Format::Gif && image.as_rgba8().is_some_and(|rgba| rgba.pixels().all(|pixel| pixel[3] == 255)) {
        image = image.into_rgb8().into();
    }
    if has_palette && image.as_rgb8().is_some_and(|rgb| rgb.pixels().all(|p| p[0] == p[1] && p[1] == p[2])) {
        image = image.into_luma8().into();
    }
    if premultiplied {
        // Up, which gives the least colour that has this product where writers cut off its fraction.
        let (byte, word) = (|value: f64| value.ceil() as u8, |value: f64| value.ceil() as u16);
        match &mut image {
            DynamicImage::ImageLumaA8(buffer) => divide_by_alpha(buffer, 2, 255.0, byte),
            DynamicImage::ImageRgba8(buffer) => divide_by_alpha(buffer, 4, 255.0, byte),
            DynamicImage::ImageLumaA16(buffer) => divide_by_alpha(buffer, 2, 65_535.0, word),
            DynamicImage::ImageRgba16(buffer) => divide_by_alpha(buffer, 4, 65_535.0, word),
            DynamicImage::ImageRgba32F(buffer) => divide_by_alpha(buffer, 4, 1.0, |value| value as f32),
            _ => {}
        }
    }
    Ok(Photo { picture: from_image(image)?, profile, metadata })
}

fn divide_by_alpha<T: Copy + Into<f64>>(samples: &mut [T], channels: usize, opaque: f64, sample: impl Fn(f64) -> T) {
    for pixel in samples.chunks_exact_mut(channels) {
        let alpha: f64 = pixel[channels - 1].into();
        if alpha > 0.0 {
            pixel[..channels - 1].iter_mut().for_each(|colour| *colour = sample((*colour).into() * opaque / alpha));
        }
    }
}

fn has_more_frames(source: impl BufRead + Seek, format: Format) -> bool {
    match format {
        Format::Png => {
            PngDecoder::with_limits(source, Limits::default()).and_then(|png| png.is_apng()).unwrap_or(false)
        }
        Format::Gif => GifDecoder::new(source).is_ok_and(|gif| gif.into_frames().nth(1).is_some()),
        Format::Webp => WebPDecoder::new(source).is_ok_and(|webp| webp.has_animation()),
        Format::Tiff => ::tiff::decoder::Decoder::new(source).is_ok_and(|tiff| tiff.more_images()),
        _ => false,
    }
}
