//! Finds the metadata in each container. None of it is worth refusing a picture for.

use std::io::Cursor;

use img_parts::jpeg::{Jpeg, markers};
use img_parts::png::PngChunk;
use img_parts::webp::{CHUNK_XMP, WebP};
use img_parts::{Bytes, ImageEXIF};
use tiff::decoder::ifd::Value;
use tiff::tags::Tag;

use super::{Exif, INCHES_A_METRE, JPEG_XMP, Metadata, PNG_XMP, xmp};
use crate::files::picture::{Format, jpeg};

const GAIN_MAP: &str = "the HDR gain map";

impl Metadata {
    pub fn read(file: Bytes, format: Format) -> Self {
        let mut metadata = Self::default();
        match format {
            Format::Png => metadata.read_png(file),
            Format::Jpg => metadata.read_jpeg(file),
            Format::Webp => metadata.read_webp(file),
            Format::Tiff => metadata.read_tiff(file),
            Format::Bmp => metadata.read_bmp(&file),
            Format::Gif | Format::Exr => None,
        };
        let resolution = metadata.resolution.or(metadata.exif.resolution);
        metadata.resolution = resolution.filter(|both| both.iter().all(|dots| dots.is_finite() && *dots > 0.0));
        metadata.lost.dedup();
        metadata.lost_personal.dedup();
        metadata
    }

    fn take_exif(&mut self, data: &[u8]) {
        match Exif::parse(data.strip_prefix(b"Exif\0\0").unwrap_or(data), &mut self.lost_personal) {
            Some(exif) => self.exif = exif,
            None => self.lost_personal.push("the damaged EXIF data"),
        }
    }

    fn take_xmp(&mut self, data: &[u8]) {
        let text = String::from_utf8_lossy(data);
        if text.contains("hdrgm:") {
            self.lost.push(GAIN_MAP);
        }
        if text.contains(":MotionPhoto") || text.contains(":MicroVideo") {
            self.lost.push("the motion photo's video");
        }
        self.xmp = xmp::without_stale(text.trim_end_matches('\0'));
        if self.xmp.is_none() {
            self.lost_personal.push("the damaged XMP data");
        }
    }

    fn read_png(&mut self, file: Bytes) -> Option<()> {
        let mut rest = file.slice(8..);
        loop {
            let chunk = match PngChunk::from_bytes(&mut rest) {
                Err(img_parts::Error::BadCRC) => continue,
                chunk => chunk.ok().filter(|chunk| chunk.kind() != *b"IEND")?,
            };
            // A copy, since a slice would keep the whole file in memory.
            let kept = || (chunk.kind(), Bytes::copy_from_slice(chunk.contents()));
            match (&chunk.kind(), &chunk.contents()[..]) {
                (b"gAMA" | b"cHRM" | b"sRGB" | b"cICP" | b"mDCV" | b"cLLI", _) => self.colour_chunks.push(kept()),
                (b"pHYs", [both @ .., 1]) => {
                    let [across, down] = both.as_chunks().0.try_into().unwrap_or([[0; 4]; 2]);
                    self.resolution = Some([across, down].map(|dots| from_metres(u32::from_be_bytes(dots))));
                }
                (b"eXIf", data) => self.take_exif(data),
                (b"iTXt", data) if data.starts_with(PNG_XMP.as_bytes()) => {
                    // After the keyword: two bytes for compression, a language and a translated keyword.
                    match data.get(PNG_XMP.len()..) {
                        Some([0, 0, _, rest @ ..]) => self.take_xmp(rest.splitn(3, |&byte| byte == 0).last()?),
                        _ => self.lost_personal.push("the compressed XMP data"),
                    }
                }
                // ImageMagick's copy of the EXIF data, whose orientation and sizes would be stale.
                (b"tEXt" | b"zTXt" | b"iTXt", data) if data.starts_with(b"Raw profile type") => {
                    self.lost_personal.push("metadata that is stored as a raw profile");
                }
                (b"tEXt", data) if data.starts_with(b"exif:") => {}
                (b"tEXt" | b"zTXt" | b"iTXt", _) => self.text_chunks.push(kept()),
                _ => {}
            }
        }
    }

    fn read_jpeg(&mut self, file: Bytes) -> Option<()> {
        let mut has_more_pictures = false;
        for segment in Jpeg::from_bytes(file).ok()?.segments() {
            match (segment.marker(), &segment.contents()[..]) {
                (markers::APP0, &[b'J', b'F', b'I', b'F', 0, _, _, unit @ (1 | 2), a, b, c, d, ..]) => {
                    let inches = if unit == 1 { 1.0 } else { 2.54 };
                    self.resolution = Some([[a, b], [c, d]].map(|dots| f64::from(u16::from_be_bytes(dots)) * inches));
                }
                (markers::APP1, data) if data.starts_with(b"Exif\0\0") && self.exif.is_empty() => self.take_exif(data),
                (markers::APP1, data) if data.starts_with(JPEG_XMP) => self.take_xmp(&data[JPEG_XMP.len()..]),
                (markers::APP1, data) if data.starts_with(b"http://ns.adobe.com/xmp/extension/") => {
                    self.lost_personal.push("the extended XMP data");
                }
                (markers::APP2, data) if data.starts_with(b"urn:iso:std:iso:ts:21496") => self.lost.push(GAIN_MAP),
                (markers::APP2, data) if data.starts_with(b"MPF\0") => has_more_pictures = true,
                (markers::APP13, data) if data.windows(6).any(|name| name == b"8BIM\x04\x04") => {
                    self.lost_personal.push("the IPTC data");
                }
                (markers::COM, data) => self.comments.push(Bytes::copy_from_slice(data)),
                (markers::DQT, data) => self.jpeg_quality = self.jpeg_quality.or(jpeg::quality(data)),
                _ => {}
            }
        }
        if has_more_pictures && !self.lost.contains(&GAIN_MAP) {
            self.lost.push("the file's second picture, such as a gain map or a preview,");
        }
        None
    }

    fn read_webp(&mut self, file: Bytes) -> Option<()> {
        let webp = WebP::from_bytes(file).ok()?;
        webp.exif().inspect(|data| self.take_exif(data));
        self.take_xmp(webp.chunk_by_id(CHUNK_XMP)?.content().data()?);
        None
    }

    fn read_tiff(&mut self, file: Bytes) -> Option<()> {
        // The file is its own EXIF data, unless it is a BigTIFF.
        self.exif = Exif::parse(&file, &mut self.lost_personal).unwrap_or_default();
        let mut decoder = tiff::decoder::Decoder::new(Cursor::new(file)).ok()?;
        if let Ok(data) = decoder.get_tag_u8_vec(Tag::from_u16_exhaustive(700)) {
            self.take_xmp(&data);
        }
        if self.exif.is_empty() && decoder.get_tag(Tag::ExifDirectory).is_ok() {
            self.lost_personal.push("a BigTIFF's EXIF data");
        }
        let inches = match decoder.get_tag_unsigned(Tag::ResolutionUnit).unwrap_or(2_u16) {
            2 => 1.0,
            3 => 2.54,
            _ => return None,
        };
        let mut dots = |tag| match decoder.get_tag(tag) {
            Ok(Value::Rational(above, below)) => Some(f64::from(above) / f64::from(below) * inches),
            _ => None,
        };
        self.resolution = Some([dots(Tag::XResolution)?, dots(Tag::YResolution)?]);
        None
    }

    fn read_bmp(&mut self, file: &[u8]) -> Option<()> {
        let number = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?));
        // The oldest header is shorter, and has no resolution.
        number(14).filter(|&header| header >= 40)?;
        self.resolution = Some([number(38)?, number(42)?].map(from_metres));
        None
    }
}

/// 300 to the inch is stored as 11,811 to the metre, and is to be 300 again.
fn from_metres(dots: u32) -> f64 {
    let exact = f64::from(dots) / INCHES_A_METRE;
    if (exact.round() * INCHES_A_METRE - f64::from(dots)).abs() < 1.0 { exact.round() } else { exact }
}
