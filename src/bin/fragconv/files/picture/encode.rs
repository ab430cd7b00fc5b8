//! Pixels and metadata into the formats that hold both. The pixels already are of a kind that the format has.

use std::borrow::Cow;
use std::io::Write;

use anyhow::{Result, ensure};
use image::codecs::{
    bmp::BmpEncoder, jpeg::JpegEncoder, jpeg::PixelDensity, jpeg::PixelDensityUnit, webp::WebPEncoder,
};
use image::{ColorType, DynamicImage, ImageEncoder};
use img_parts::Bytes;
use img_parts::jpeg::{Jpeg, JpegSegment, markers};
use img_parts::riff::{RiffChunk, RiffContent};
use img_parts::webp::{CHUNK_EXIF, CHUNK_ICCP, CHUNK_VP8X, CHUNK_XMP, WebP};

use super::Format;
use super::metadata::{Attachments, INCHES_A_METRE, JPEG_EXTENDED_XMP, JPEG_XMP, Metadata, PNG_XMP, iptc};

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

fn plain(encoder: impl ImageEncoder, image: &DynamicImage) -> Result<()> {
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
    tags.metadata.xmp(Format::Png).iter().try_for_each(|xmp| encoder.add_itxt_chunk(PNG_XMP.into(), xmp.text()))?;
    let mut writer = encoder.write_header()?;
    for (kind, data) in tags.metadata.colour_chunks.iter().chain(&tags.metadata.text_chunks) {
        writer.write_chunk(png::chunk::ChunkType(*kind), data)?;
    }
    Ok(writer)
}

pub fn big_endian(image: &DynamicImage) -> Cow<'_, [u8]> {
    let (colour, mut bytes) = (image.color(), Cow::from(image.as_bytes()));
    if colour.bytes_per_pixel() > colour.channel_count() {
        bytes.to_mut().as_chunks_mut().0.iter_mut().for_each(|pair| *pair = u16::from_ne_bytes(*pair).to_be_bytes());
    }
    bytes
}

pub fn png(image: &DynamicImage, tags: Tags, sink: impl Write) -> Result<()> {
    let mut writer = start_png([image.width(), image.height()], image.color(), None, tags, sink)?;
    writer.write_image_data(&big_endian(image))?;
    Ok(writer.finish()?)
}

pub fn jpeg(
    image: &DynamicImage,
    quality: u8,
    tags: Tags,
    losses: &mut Vec<String>,
    mut sink: impl Write,
) -> Result<()> {
    /// What is left of a segment's 65,533 bytes after the longest of the headers here.
    const SEGMENT_BYTES: usize = 65_400;
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut bytes, quality);
    tags.profile.iter().try_for_each(|profile| encoder.set_icc_profile(profile.to_vec()))?;
    if let Some(both) = tags.metadata.resolution {
        let density = both.map(|dots| (dots.round() as u16).max(1)).into();
        encoder.set_pixel_density(PixelDensity { density, unit: PixelDensityUnit::Inches });
    }
    plain(encoder, image)?;

    let mut segments = Vec::new();
    let mut add =
        |marker, parts: &[&[u8]]| segments.push(JpegSegment::new_with_contents(marker, parts.concat().into()));
    match tags.exif()? {
        Some(data) if data.len() <= 65_527 => add(markers::APP1, &[b"Exif\0\0", &data]),
        Some(data) => losses.push(format!("JPEG holds 64 kB of EXIF data, so these {} bytes are left out", data.len())),
        None => {}
    }
    let attachments = Attachments::new(tags.metadata, image)?;
    let mut xmp = tags.metadata.xmp(Format::Jpg);
    attachments.announce(&mut xmp);
    if let Some(mut xmp) = xmp {
        // What one segment cannot hold goes in a second packet, which the first names by its digest.
        let extended = xmp.split_off(SEGMENT_BYTES - 300).map(|rest| rest.text()).unwrap_or_default();
        let (digest, length) = (format!("{:X}", md5::compute(&extended)), (extended.len() as u32).to_be_bytes());
        if !extended.is_empty() {
            xmp.add(&[("xmpNote:HasExtendedXMP", digest.clone())]);
        }
        match xmp.text() {
            text if text.len() <= SEGMENT_BYTES => add(markers::APP1, &[JPEG_XMP, text.as_bytes()]),
            text => losses.push(format!("JPEG holds 64 kB of XMP data, so these {} bytes are left out", text.len())),
        }
        for (offset, part) in (0_u32..).step_by(SEGMENT_BYTES).zip(extended.as_bytes().chunks(SEGMENT_BYTES)) {
            add(markers::APP1, &[JPEG_EXTENDED_XMP, digest.as_bytes(), &length, &offset.to_be_bytes(), part]);
        }
    }
    let resource = tags.metadata.iptc.as_deref().map(iptc::as_resource).unwrap_or_default();
    resource.chunks(SEGMENT_BYTES).for_each(|part| add(markers::APP13, &[iptc::JPEG_PHOTOSHOP, part]));
    tags.metadata.comments.iter().for_each(|text| add(markers::COM, &[text]));
    let mut file = Jpeg::from_bytes(bytes.into())?;
    // The JFIF segment stays first.
    file.segments_mut().splice(1..1, segments);
    let rest = attachments.attach(&mut file)?;
    file.encoder().write_to(&mut sink)?;
    Ok(rest.iter().try_for_each(|bytes| sink.write_all(bytes))?)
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
    let xmp = tags.metadata.xmp(Format::Webp).map(|xmp| riff_chunk(CHUNK_XMP, xmp.text()));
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

/// Writes all that comes before the frames. An animation has a count of plays.
pub fn start_gif<W: Write>(
    size: [u32; 2],
    plays: Option<u32>,
    metadata: &Metadata,
    sink: W,
) -> Result<gif::Encoder<W>> {
    let mut encoder = gif::Encoder::new(sink, size[0] as u16, size[1] as u16, &[])?;
    if let Some(plays) = plays {
        let repeats = plays.checked_sub(1).map(|repeats| repeats.try_into().unwrap_or(u16::MAX));
        encoder.set_repeat(repeats.map_or(gif::Repeat::Infinite, gif::Repeat::Finite))?;
    }
    if let Some(xmp) = metadata.xmp(Format::Gif) {
        // The packet is not cut into blocks. Wherever a reader lands in the ramp after it, it is led to the end.
        let ramp: Vec<u8> = [1].into_iter().chain((0..=255).rev()).chain([0]).collect();
        encoder.get_mut().write_all(&[b"\x21\xff\x0bXMP DataXMP", xmp.text().as_bytes(), &ramp].concat())?;
    }
    Ok(encoder)
}

pub fn bmp(image: &DynamicImage, tags: Tags, mut sink: impl Write) -> Result<()> {
    let (mut file, profile) = (Vec::new(), tags.profile.unwrap_or_default());
    plain(BmpEncoder::new(&mut file), image)?;
    let mut fields =
        Vec::from_iter(tags.dots_a_metre().into_iter().flat_map(|[across, down]| [(38, across), (42, down)]));
    if !profile.is_empty() {
        // Only the fifth version of the header, which is the longest, can lead to a profile after the pixels.
        let (header, pixels) = (usize::from(file[14]), u16::from_le_bytes([file[10], file[11]]));
        file.splice(14 + header..14 + header, vec![0; 124 - header]);
        let (end, length) = (file.len() as u32, profile.len() as u32);
        let (pixels, perceptual) = (u32::from(pixels) + 124 - header as u32, 4);
        fields.extend([(2, end.saturating_add(length)), (10, pixels), (14, 124), (70, u32::from_be_bytes(*b"MBED"))]);
        fields.extend([(122, perceptual), (126, end - 14), (130, length)]);
    }
    fields.into_iter().for_each(|(at, value)| file[at..at + 4].copy_from_slice(&value.to_le_bytes()));
    Ok([&file, profile].iter().try_for_each(|bytes| sink.write_all(bytes))?)
}
