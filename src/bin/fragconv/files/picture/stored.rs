//! A picture as its file stores it, and the way from there to an upright one with straight alpha.

use std::io::{BufRead, Cursor, Seek};

use anyhow::{Context, Result};
use fragconv::{Picture, Samples};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use img_parts::Bytes;

use super::colour::Inks;
use super::{Format, MAX_PIXELS, Metadata, Photo, check_pixels, from_image, jpeg};

pub struct Stored {
    pub picture: Picture,
    pub profile: Option<Vec<u8>>,
    /// Whether its colours are multiplied by its alpha.
    pub premultiplied: bool,
    pub metadata: Metadata,
}

impl Stored {
    pub fn into_photo(self) -> Result<Photo> {
        let Self { mut picture, profile, premultiplied, mut metadata } = self;
        let (width, height, channels) = (picture.width(), picture.height(), picture.channels());
        if premultiplied && channels % 2 == 0 {
            let mut samples = picture.into_samples();
            // Up, which gives the least colour that has this product where writers cut off its fraction.
            match &mut samples {
                Samples::U8(values) => divide_by_alpha(values, channels, 255.0, |value| value.ceil() as u8),
                Samples::U16(values) => divide_by_alpha(values, channels, 65_535.0, |value| value.ceil() as u16),
                Samples::F32(values) => divide_by_alpha(values, channels, 1.0, |value| value as f32),
                _ => {}
            }
            picture = Picture::new(width, height, channels, samples)?;
        }
        let orientation = metadata.exif.orientation.take();
        Ok(orientation.into_iter().fold(Photo { picture, profile, metadata }, Photo::turned))
    }
}

fn divide_by_alpha<T: Copy + Into<f64>>(samples: &mut [T], channels: usize, opaque: f64, sample: impl Fn(f64) -> T) {
    for pixel in samples.chunks_exact_mut(channels) {
        let alpha: f64 = pixel[channels - 1].into();
        if alpha > 0.0 {
            pixel[..channels - 1].iter_mut().for_each(|colour| *colour = sample((*colour).into() * opaque / alpha));
        }
    }
}

/// Decodes through the image crate.
pub(super) fn decode_common(file: Bytes, format: Format) -> Result<Stored> {
    let mut decoder = open(Cursor::new(&file), format)?;
    let mut profile = decoder.icc_profile().with_context(|| unreadable(format))?;
    profile = profile.or_else(|| bmp_profile(&file).filter(|_| format == Format::Bmp));
    let orientation = decoder.orientation().with_context(|| unreadable(format))?;
    let image = if format == Format::Jpg {
        let (size, colour) = (decoder.dimensions().into(), decoder.color_type());
        drop(decoder);
        let inks = profile.as_deref().and_then(Inks::of);
        profile.take_if(|_| inks.is_some());
        jpeg::decode_strictly(&file, size, colour, inks.as_ref())
    } else {
        DynamicImage::from_decoder(decoder).map_err(Into::into)
    };
    let mut image = image.with_context(|| unreadable(format))?;
    if format == Format::Gif && image.as_rgba8().is_some_and(|rgba| rgba.pixels().all(|pixel| pixel[3] == 255)) {
        image = image.into_rgb8().into();
    }
    // A BMP has no grey type: grey is a palette, which means eight bits a pixel or fewer.
    let has_palette = format == Format::Bmp && file.get(28).is_some_and(|&bits| bits <= 8);
    if has_palette && image.as_rgb8().is_some_and(|rgb| rgb.pixels().all(|p| p[0] == p[1] && p[1] == p[2])) {
        image = image.into_luma8().into();
    }
    let mut metadata = Metadata::read(file, format);
    metadata.exif.orientation.get_or_insert(orientation);
    Ok(Stored { picture: from_image(image)?, profile, premultiplied: false, metadata })
}

/// The image crate does not read it.
fn bmp_profile(file: &[u8]) -> Option<Vec<u8>> {
    let number = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize);
    let is_embedded = number(14)? >= 124 && file.get(70..74)? == b"DEBM";
    file[14..].get(number(126)?..)?.get(..number(130)?).filter(|_| is_embedded).map(Vec::from)
}

pub(super) fn unreadable(format: Format) -> String {
    format!("the {} data is cut off, damaged or of a kind that is not read", format.name())
}

/// Reads the header, and checks the size that it gives.
pub(super) fn open<'a>(source: impl BufRead + Seek + 'a, format: Format) -> Result<impl ImageDecoder + 'a> {
    // The crate's own limit of 512 MB would refuse a 200-megapixel photograph.
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_PIXELS * size_of::<[f32; 4]>() as u64);
    let mut reader = ImageReader::new(source);
    reader.set_format(ImageFormat::from_extension(format.extension()).expect("the crate knows each format"));
    reader.limits(limits);
    let decoder = reader.into_decoder().with_context(|| unreadable(format))?;
    let (width, height) = decoder.dimensions();
    check_pixels(width.into(), height.into()).map(|()| decoder)
}
