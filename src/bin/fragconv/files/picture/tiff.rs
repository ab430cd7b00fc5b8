//! What the image crate leaves out of TIFF and people have all the same: palettes, grey with alpha, grey floats, a
//! scanner's YCbCr, premultiplied alpha, and the profile of a small picture.

use std::io::{BufRead, Cursor, Read, Seek};

use anyhow::{Context, Result, bail};
use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, Rgb, RgbImage};
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::{ExtraSamples, PhotometricInterpretation, Tag};

use super::stored::{Stored, decode_common, unreadable};
use super::{Format, check_pixels};

pub(super) fn decode(mut source: impl BufRead + Seek) -> Result<Stored> {
    let mut decoder = Decoder::new(&mut source).with_context(|| unreadable(Format::Tiff))?;
    let (width, height) = decoder.dimensions()?;
    check_pixels(width.into(), height.into())?;
    let profile = decoder.get_tag_u8_vec(Tag::IccProfile).ok();
    let mut tag = |tag| decoder.get_tag_unsigned::<u16>(tag).ok();
    let orientation = tag(Tag::Orientation).and_then(|value| Orientation::from_exif(value.try_into().ok()?));
    let premultiplied = tag(Tag::ExtraSamples) == Some(ExtraSamples::AssociatedAlpha.to_u16());
    let has_palette = tag(Tag::PhotometricInterpretation) == Some(PhotometricInterpretation::RGBPalette.to_u16());

    let image = match decoder.colortype() {
        _ if has_palette => look_up_palette(source),
        Ok(ColorType::Multiband { num_samples: 2, .. } | ColorType::Gray(32) | ColorType::YCbCr(8)) => {
            uncommon(decoder)
        }
        _ => {
            source.rewind()?;
            Ok(decode_common(source, Format::Tiff)?.image)
        }
    };
    let image = image.with_context(|| unreadable(Format::Tiff))?;
    Ok(Stored { image, profile, orientation: orientation.unwrap_or(Orientation::NoTransforms), premultiplied })
}

fn uncommon(decoder: Decoder<impl Read + Seek>) -> Result<DynamicImage> {
    let mut decoder = decoder.with_limits(Limits::unlimited());
    let ((width, height), colour) = (decoder.dimensions()?, decoder.colortype()?);
    match (colour, decoder.read_image()?) {
        (ColorType::Multiband { bit_depth: 8, .. }, DecodingResult::U8(values)) => {
            ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageLumaA8)
        }
        (ColorType::Multiband { bit_depth: 16, .. }, DecodingResult::U16(values)) => {
            ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageLumaA16)
        }
        (ColorType::Gray(_), DecodingResult::F32(values)) => {
            let values = values.iter().flat_map(|&grey| [grey; 3]).collect();
            ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageRgb32F)
        }
        (ColorType::YCbCr(_), DecodingResult::U8(values)) => {
            let values = values.as_chunks().0.iter().flat_map(|&pixel| rgb_of(pixel)).collect();
            ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageRgb8)
        }
        _ => None,
    }
    .with_context(|| format!("its samples are {colour:?}"))
}

/// JPEG's conversion from Y, Cb and Cr.
fn rgb_of(pixel: [u8; 3]) -> [u8; 3] {
    let [luma, blue, red] = pixel.map(f32::from);
    let (blue, red) = (blue - 128.0, red - 128.0);
    [1.402 * red, -0.344_136 * blue - 0.714_136 * red, 1.772 * blue].map(|chroma| (luma + chroma).round() as u8)
}

/// The decoder has no palettes, so the file is relabelled as grey, which yields the indices.
fn look_up_palette(mut source: impl Read + Seek) -> Result<DynamicImage> {
    let mut bytes = Vec::new();
    source.rewind()?;
    source.read_to_end(&mut bytes)?;
    relabel_as_grey(&mut bytes).context("its palette is not declared in the usual way")?;

    let mut decoder = Decoder::new(Cursor::new(bytes))?.with_limits(Limits::unlimited());
    let (width, height) = decoder.dimensions()?;
    let palette = decoder.get_tag_u16_vec(Tag::ColorMap)?;
    let (ColorType::Gray(bits @ (1 | 2 | 4 | 8)), DecodingResult::U8(indices)) =
        (decoder.colortype()?, decoder.read_image()?)
    else {
        bail!("a palette is read with up to 256 colours and no alpha");
    };
    let (bits, colours) = (usize::from(bits), 1 << bits);
    if palette.len() != 3 * colours {
        bail!("its palette has {} values for {colours} colours", palette.len());
    }
    let row_bytes = (width as usize * bits).div_ceil(8);
    let pixel = |x: u32, y: u32| {
        let bit = x as usize * bits;
        let index = usize::from(indices[y as usize * row_bytes + bit / 8] >> (8 - bits - bit % 8)) % colours;
        Rgb([0, 1, 2].map(|channel| (palette[channel * colours + index] >> 8) as u8))
    };
    Ok(RgbImage::from_fn(width, height, pixel).into())
}

/// Turns PhotometricInterpretation (tag 262, one short) from 3 into 1 in the first directory.
fn relabel_as_grey(file: &mut [u8]) -> Option<()> {
    let pointer = *file.get(4..)?.first_chunk()?;
    let (directory, entry, value_at) = match file[0] {
        b'I' => (u32::from_le_bytes(pointer), [6, 1, 3, 0, 1, 0, 0, 0, 3, 0], 8),
        _ => (u32::from_be_bytes(pointer), [1, 6, 0, 3, 0, 0, 0, 1, 0, 3], 9),
    };
    let mut entries = file.get_mut(directory as usize + 2..)?.chunks_exact_mut(12);
    entries.find(|candidate| candidate.starts_with(&entry))?[value_at] = 1;
    Some(())
}
