//! What the image crate makes of a file, before it is turned upright.

use std::io::{BufRead, Seek};

use anyhow::{Context, Result};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};

use super::colour::Inks;
use super::{Format, MAX_PIXELS, check_pixels, jpeg};

/// A picture as its file stores it.
pub(super) struct Stored {
    pub image: DynamicImage,
    pub profile: Option<Vec<u8>>,
    pub orientation: Orientation,
    /// Whether its colours are multiplied by its alpha.
    pub premultiplied: bool,
}

/// Decodes through the image crate.
pub(super) fn decode_common(mut source: impl BufRead + Seek, format: Format) -> Result<Stored> {
    let mut decoder = open(&mut source, format).with_context(|| unreadable(format))?;
    let (width, height) = decoder.dimensions();
    check_pixels(width.into(), height.into())?;
    let mut profile = decoder.icc_profile().with_context(|| unreadable(format))?;
    let orientation = decoder.orientation().with_context(|| unreadable(format))?;
    let image = if format == Format::Jpg {
        let colour = decoder.color_type();
        drop(decoder);
        source.rewind()?;
        let inks = profile.as_deref().and_then(Inks::of);
        profile.take_if(|_| inks.is_some());
        jpeg::decode_strictly(source, [width, height], colour, inks.as_ref())
    } else {
        DynamicImage::from_decoder(decoder).map_err(Into::into)
    };
    let image = image.with_context(|| unreadable(format))?;
    Ok(Stored { image, profile, orientation, premultiplied: format == Format::Exr })
}

pub(super) fn unreadable(format: Format) -> String {
    format!("the {} data is cut off, damaged or of a kind that is not read", format.name())
}

fn open<'a>(source: impl BufRead + Seek + 'a, format: Format) -> Result<impl ImageDecoder + 'a> {
    // The crate's own limit of 512 MB would refuse a 200-megapixel photograph.
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_PIXELS * size_of::<[f32; 4]>() as u64);
    let mut reader = ImageReader::new(source);
    reader.set_format(ImageFormat::from_extension(format.extension()).expect("the crate knows each format"));
    reader.limits(limits);
    Ok(reader.into_decoder()?)
}
