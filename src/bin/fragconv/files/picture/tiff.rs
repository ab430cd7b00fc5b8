//! What the image crate leaves out of TIFF and people have all the same: palettes, grey with alpha, grey floats, a
//! scanner's YCbCr, premultiplied alpha, bits in reverse order, CMYK with a profile, and a small picture's profile.

use std::io::{BufRead, Cursor, Read, Seek};

use anyhow::{Context, Result, bail};
use image::metadata::Orientation;
use image::{DynamicImage, GrayImage, ImageBuffer, Luma, Rgb, RgbImage};
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::{ExtraSamples, PhotometricInterpretation, Tag};

use super::colour::{Inks, rgb_of};
use super::stored::{Stored, decode_common, unreadable};
use super::{Format, check_pixels};

pub(super) fn decode(mut source: impl BufRead + Seek) -> Result<Stored> {
    const LOW_BIT_FIRST: u16 = 2;
    let mut decoder = Decoder::new(&mut source).with_context(|| unreadable(Format::Tiff))?;
    let (width, height) = decoder.dimensions()?;
    check_pixels(width.into(), height.into())?;
    // Old and new JPEG compression have their own order of bits.
    let is_jpeg = matches!(decoder.get_tag_unsigned::<u16>(Tag::Compression), Ok(6 | 7));
    if decoder.get_tag_unsigned(Tag::FillOrder).ok() == Some(LOW_BIT_FIRST) && !is_jpeg {
        return decode_high_bit_first(Cursor::new(
            with_bits_reversed(decoder).with_context(|| unreadable(Format::Tiff))?,
        ));
    }
    decode_high_bit_first(source)
}

/// The file with each byte of its strips or tiles turned round, as fax machines and some scanners need.
fn with_bits_reversed(mut decoder: Decoder<impl Read + Seek>) -> Result<Vec<u8>> {
    let starts = decoder.get_tag_u64_vec(Tag::StripOffsets).or_else(|_| decoder.get_tag_u64_vec(Tag::TileOffsets))?;
    let lengths =
        decoder.get_tag_u64_vec(Tag::StripByteCounts).or_else(|_| decoder.get_tag_u64_vec(Tag::TileByteCounts))?;
    let (mut file, mut done) = (whole(decoder.inner())?, 0);
    let mut strips: Vec<_> = starts.into_iter().zip(lengths).collect();
    strips.sort_unstable();
    for (start, length) in strips {
        // Strips that are alike may share their bytes.
        let range = start.max(done) as usize..start.saturating_add(length).max(done) as usize;
        done = range.end as u64;
        file.get_mut(range)
            .context("a strip lies past its end")?
            .iter_mut()
            .for_each(|byte| *byte = byte.reverse_bits());
    }
    Ok(file)
}

fn whole(mut source: impl Read + Seek) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.rewind()?;
    source.read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn decode_high_bit_first(mut source: impl BufRead + Seek) -> Result<Stored> {
    source.rewind()?;
    let mut decoder = Decoder::new(&mut source)?;
    let mut profile = decoder.get_tag_u8_vec(Tag::IccProfile).ok();
    let inks = profile.as_deref().and_then(Inks::of);
    let mut tag = |tag| decoder.find_tag_unsigned_vec::<u16>(tag).ok()??.first().copied();
    let orientation = tag(Tag::Orientation).and_then(|value| Orientation::from_exif(value.try_into().ok()?));
    let premultiplied = tag(Tag::ExtraSamples) == Some(ExtraSamples::AssociatedAlpha.to_u16());
    let has_palette = tag(Tag::PhotometricInterpretation) == Some(PhotometricInterpretation::RGBPalette.to_u16());

    let image = match decoder.colortype() {
        _ if has_palette => look_up_palette(source),
        Ok(ColorType::Multiband { num_samples: 2, .. } | ColorType::Gray(32) | ColorType::YCbCr(8)) => {
            uncommon(decoder, None)
        }
        Ok(ColorType::CMYK(8 | 16)) if inks.is_some() => {
            profile = None;
            uncommon(decoder, inks)
        }
        Ok(ColorType::Gray(2 | 4)) => unpacked(decoder).map(|(mut levels, top)| {
            levels.iter_mut().for_each(|level| *level *= 255 / top);
            levels.into()
        }),
        _ => {
            source.rewind()?;
            Ok(decode_common(source, Format::Tiff)?.image)
        }
    };
    let image = image.with_context(|| unreadable(Format::Tiff))?;
    Ok(Stored { image, profile, orientation: orientation.unwrap_or(Orientation::NoTransforms), premultiplied })
}

fn uncommon(decoder: Decoder<impl Read + Seek>, inks: Option<Inks>) -> Result<DynamicImage> {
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
        (ColorType::CMYK(_), DecodingResult::U8(values)) if let Some(inks) = &inks => {
            ImageBuffer::from_raw(width, height, inks.rgb8(&values)?).map(DynamicImage::ImageRgb8)
        }
        (ColorType::CMYK(_), DecodingResult::U16(values)) if let Some(inks) = &inks => {
            ImageBuffer::from_raw(width, height, inks.rgb16(&values)?).map(DynamicImage::ImageRgb16)
        }
        _ => None,
    }
    .with_context(|| format!("its samples are {colour:?}"))
}

/// One byte for each sample of up to 8 bits, and the largest that a sample can be.
fn unpacked(decoder: Decoder<impl Read + Seek>) -> Result<(GrayImage, u8)> {
    let mut decoder = decoder.with_limits(Limits::unlimited());
    let (width, height) = decoder.dimensions()?;
    let (ColorType::Gray(bits @ (1 | 2 | 4 | 8)), DecodingResult::U8(packed)) =
        (decoder.colortype()?, decoder.read_image()?)
    else {
        bail!("a palette is read with up to 256 colours and no alpha");
    };
    let (top, bits) = (u8::MAX >> (8 - bits), usize::from(bits));
    let row_bytes = (width as usize * bits).div_ceil(8);
    let pixel = |x: u32, y: u32| {
        let bit = x as usize * bits;
        Luma([packed[y as usize * row_bytes + bit / 8] >> (8 - bits - bit % 8) & top])
    };
    Ok((GrayImage::from_fn(width, height, pixel), top))
}

/// The decoder has no palettes, so the file is relabelled as grey, which yields the indices.
fn look_up_palette(source: impl Read + Seek) -> Result<DynamicImage> {
    let mut bytes = whole(source)?;
    relabel_as_grey(&mut bytes).context("its palette is not declared in the usual way")?;
    let mut decoder = Decoder::new(Cursor::new(bytes))?;
    let palette = decoder.get_tag_u16_vec(Tag::ColorMap)?;
    let (indices, top) = unpacked(decoder)?;
    let colours = usize::from(top) + 1;
    if palette.len() != 3 * colours {
        bail!("its palette has {} values for {colours} colours", palette.len());
    }
    let pixel =
        |x, y| Rgb([0, 1, 2].map(|channel| (palette[channel * colours + usize::from(indices[(x, y)][0])] >> 8) as u8));
    Ok(RgbImage::from_fn(indices.width(), indices.height(), pixel).into())
}

/// Turns PhotometricInterpretation (tag 262, one short) from 3 into 1 in the first directory.
fn relabel_as_grey(file: &mut [u8]) -> Option<()> {
    let little_endian = file[0] == b'I';
    let number = |bytes: &[u8]| {
        let append = |number: usize, byte: &u8| number << 8 | usize::from(*byte);
        if little_endian { bytes.iter().rfold(0, append) } else { bytes.iter().fold(0, append) }
    };
    // The bytes of a pointer and of a directory's count, which are longer in a BigTIFF.
    let (pointer, count) = if number(file.get(2..4)?) == 43 { (8, 8) } else { (4, 2) };
    let directory = number(file.get(pointer..2 * pointer)?);
    let mut entries = file.get_mut(directory.checked_add(count)?..)?.chunks_exact_mut(4 + 2 * pointer);
    let entry = entries.find(|entry| (number(&entry[..2]), number(&entry[2..4])) == (262, 3))?;
    entry[4 + pointer + usize::from(!little_endian)] = 1;
    Some(())
}
