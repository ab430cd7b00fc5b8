//! Pixels and metadata into the formats that hold both. The pixels already are of a kind that the format has.

use std::borrow::Cow;
use std::io::{Seek, SeekFrom, Write};

use anyhow::{Result, ensure};
use exif::{Tag, Value};
use image::codecs::{
    bmp::BmpEncoder, jpeg::JpegEncoder, jpeg::PixelDensity, jpeg::PixelDensityUnit, webp::WebPEncoder,
};
use image::{ColorType, DynamicImage, ImageEncoder};
use img_parts::Bytes;
use img_parts::jpeg::{Jpeg, JpegSegment, markers};
use img_parts::riff::{RiffChunk, RiffContent};
use img_parts::webp::{CHUNK_EXIF, CHUNK_ICCP, CHUNK_VP8X, CHUNK_XMP, WebP};

use super::metadata::{INCHES_A_METRE, JPEG_XMP, Metadata, PNG_XMP};

/// All that goes with the pixels.
#[derive(Clone, Copy)]
pub struct Tags<'a> {
    pub profile: Option<&'a [u8]>,
    pub metadata: &'a Metadata,
}

impl Tags<'_> {
    /// For a format that has a place of its own for the resolution.
    fn exif(self) -> Result<Option<Vec<u8>>> {
        self.metadata.exif.encode(self.metadata.resolution.filter(|_| !self.metadata.exif.is_empty()))
    }

    fn dots_a_metre(self) -> Option<[u32; 2]> {
        self.metadata.resolution.map(|both| both.map(|dots| (dots * INCHES_A_METRE).round() as u32))
    }
}

pub fn plain(encoder: impl ImageEncoder, image: &DynamicImage) -> Result<()> {
    Ok(encoder.write_image(image.as_bytes(), image.width(), image.height(), image.color().into())?)
}

/// Writes all that comes before the pixels. An animation has a count of frames and of plays.
pub fn start_png<W: Write>(
    [width, height]: [u32; 2],
    colour: ColorType,
    animation: Option<[u32; 2]>,
    tags: Tags,
    sink: W,
) -> Result<png::Writer<W>> {
    use png::ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
    let mut info = png::Info::with_size(width, height);
    info.color_type = [Grayscale, GrayscaleAlpha, Rgb, Rgba][usize::from(colour.channel_count()) - 1];
    info.bit_depth =
        if colour.bytes_per_pixel() > colour.channel_count() { png::BitDepth::Sixteen } else { png::BitDepth::Eight };
    info.icc_profile = tags.profile.map(Cow::from);
    info.exif_metadata = tags.exif()?.map(Cow::from);
    info.pixel_dims =
        tags.dots_a_metre().map(|[xppu, yppu]| png::PixelDimensions { xppu, yppu, unit: png::Unit::Meter });
    let mut encoder = png::Encoder::with_info(sink, info)?;
    encoder.set_compression(png::Compression::Fast);
    encoder.set_filter(png::Filter::Adaptive);
    animation.iter().try_for_each(|&[frames, plays]| encoder.set_animated(frames, plays))?;
    tags.metadata.xmp.iter().try_for_each(|xmp| encoder.add_itxt_chunk(PNG_XMP.into(), xmp.clone()))?;
    let mut writer = encoder.write_header()?;
    for (kind, data) in tags.metadata.colour_chunks.iter().chain(&tags.metadata.text_chunks) {
        writer.write_chunk(png::chunk::ChunkType(*kind), data)?;
    }
    Ok(writer)
}

pub fn png(image: &DynamicImage, tags: Tags, sink: impl Write) -> Result<()> {
    let (colour, mut bytes) = (image.color(), Cow::from(image.as_bytes()));
    if colour.bytes_per_pixel() > colour.channel_count() {
        bytes.to_mut().as_chunks_mut().0.iter_mut().for_each(|pair| *pair = u16::from_ne_bytes(*pair).to_be_bytes());
    }
    let mut writer = start_png([image.width(), image.height()], colour, None, tags, sink)?;
    writer.write_image_data(&bytes)?;
    Ok(writer.finish()?)
}

pub fn jpeg(image: &DynamicImage, quality: u8, tags: Tags, losses: &mut Vec<String>, sink: impl Write) -> Result<()> {
    const SEGMENT_BYTES: usize = 65_533;
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut bytes, quality);
    tags.profile.iter().try_for_each(|profile| encoder.set_icc_profile(profile.to_vec()))?;
    if let Some(both) = tags.metadata.resolution {
        let density = both.map(|dots| (dots.round() as u16).max(1)).into();
        encoder.set_pixel_density(PixelDensity { density, unit: PixelDensityUnit::Inches });
    }
    plain(encoder, image)?;

    let exif = tags.exif()?.map(|data| ("EXIF", [b"Exif\0\0", &data[..]].concat()));
    let xmp = tags.metadata.xmp.as_ref().map(|text| ("XMP", [JPEG_XMP, text.as_bytes()].concat()));
    let mut segments = Vec::new();
    for (name, data) in exif.into_iter().chain(xmp) {
        if data.len() <= SEGMENT_BYTES {
            segments.push(JpegSegment::new_with_contents(markers::APP1, data.into()));
        } else {
            losses.push(format!("JPEG holds 64 kB of {name} data, so these {} bytes are left out", data.len()));
        }
    }
    segments
        .extend(tags.metadata.comments.iter().map(|text| JpegSegment::new_with_contents(markers::COM, text.clone())));
    let mut file = Jpeg::from_bytes(bytes.into())?;
    // The JFIF segment stays first.
    file.segments_mut().splice(1..1, segments);
    file.encoder().write_to(sink)?;
    Ok(())
}

pub fn riff_chunk(id: [u8; 4], data: impl Into<Bytes>) -> RiffChunk {
    RiffChunk::new(id, RiffContent::Data(data.into()))
}

/// WebP's numbers of three bytes.
pub fn triples<const COUNT: usize>(numbers: [u32; COUNT]) -> Vec<u8> {
    numbers.into_iter().flat_map(|number| number.to_le_bytes().into_iter().take(3)).collect()
}

/// The chunk that holds a picture's pixels, without loss.
pub fn webp_pixels(image: &DynamicImage) -> Result<RiffChunk> {
    let mut bytes = Vec::new();
    plain(WebPEncoder::new_lossless(&mut bytes), image)?;
    Ok(WebP::from_bytes(bytes.into())?.chunks_mut().swap_remove(0))
}

/// `body` is one chunk of pixels, or an animation's several.
pub fn webp(body: Vec<RiffChunk>, [width, height]: [u32; 2], alpha: bool, tags: Tags, sink: impl Write) -> Result<()> {
    let profile = tags.profile.map(|profile| riff_chunk(CHUNK_ICCP, profile.to_vec()));
    let exif = tags.metadata.exif.encode(tags.metadata.resolution)?.map(|data| riff_chunk(CHUNK_EXIF, data));
    let xmp = tags.metadata.xmp.clone().map(|text| riff_chunk(CHUNK_XMP, text));
    let features = [profile.is_some(), alpha, exif.is_some(), xmp.is_some(), body.len() > 1, false];
    let flags = features.into_iter().fold(0, |flags, has| flags << 1 | u8::from(has));
    let header = riff_chunk(CHUNK_VP8X, [&[flags, 0, 0, 0], &triples([width - 1, height - 1])[..]].concat());
    let mut subchunks: Vec<_> = profile.into_iter().chain(body).chain(exif).chain(xmp).collect();
    if subchunks.len() > 1 {
        subchunks.insert(0, header);
    }
    let bytes: u64 = subchunks.iter().map(|chunk| u64::from(chunk.len())).sum();
    ensure!(bytes < u64::from(u32::MAX) - 16, "WebP holds 4 GB, and this would take {bytes} bytes");
    RiffChunk::new(*b"RIFF", RiffContent::List { kind: Some(*b"WEBP"), subchunks }).encoder().write_to(sink)?;
    Ok(())
}

/// EXIF data is a TIFF with no pixels, so its writer does for both.
pub fn tiff(image: &DynamicImage, tags: Tags, sink: &mut (impl Write + Seek)) -> Result<()> {
    const STRIP_BYTES: usize = 1 << 20;
    let [sample_format, extra_samples, xmp, icc_profile] = [339, 338, 700, 34675];
    let (colour, bytes) = (image.color(), image.as_bytes());
    ensure!(bytes.len() < 0xff00_0000, "TIFF holds 4 GB, and this would take {} bytes. Write a PNG", bytes.len());
    let channels = u16::from(colour.channel_count());
    let bits = colour.bits_per_pixel() / channels;
    let row_bytes = bytes.len() / image.height() as usize;
    let rows = STRIP_BYTES.div_ceil(row_bytes);
    let (short, long) = (|value| Value::Short(vec![value]), |value| Value::Long(vec![value]));
    let mut fields = vec![
        (Tag::ImageWidth.number(), long(image.width())),
        (Tag::ImageLength.number(), long(image.height())),
        (Tag::BitsPerSample.number(), Value::Short(vec![bits; channels.into()])),
        (Tag::Compression.number(), short(1)),
        (Tag::PhotometricInterpretation.number(), short(if colour.has_color() { 2 } else { 1 })),
        (Tag::SamplesPerPixel.number(), short(channels)),
        (Tag::RowsPerStrip.number(), long(rows as u32)),
        (sample_format, Value::Short(vec![if bits == 32 { 3 } else { 1 }; channels.into()])),
    ];
    fields.extend(colour.has_alpha().then(|| (extra_samples, short(2))));
    fields.extend(tags.metadata.xmp.clone().map(|text| (xmp, Value::Byte(text.into()))));
    fields.extend(tags.profile.map(|profile| (icc_profile, Value::Undefined(profile.to_vec(), 0))));
    let strips: Vec<_> = bytes.chunks(rows * row_bytes).collect();
    tags.metadata.exif.write(tags.metadata.resolution, fields, &strips, cfg!(target_endian = "little"), sink)
}

pub fn bmp(image: &DynamicImage, tags: Tags, sink: &mut (impl Write + Seek)) -> Result<()> {
    const RESOLUTION_AT: u64 = 38;
    plain(BmpEncoder::new(sink), image)?;
    if let Some(both) = tags.dots_a_metre() {
        sink.seek(SeekFrom::Start(RESOLUTION_AT))?;
        sink.write_all(both.map(u32::to_le_bytes).as_flattened())?;
    }
    Ok(())
}
