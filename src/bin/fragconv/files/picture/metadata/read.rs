//! Finds the metadata in each container. None of it is worth refusing a picture for.

use std::io::Cursor;

use img_parts::jpeg::{Jpeg, markers};
use img_parts::png::PngChunk;
use img_parts::webp::{CHUNK_XMP, WebP};
use img_parts::{Bytes, ImageEXIF};

use super::attached::{ISO_GAIN_MAP, MPF, find_companions, find_video};
use super::iptc::{self, JPEG_PHOTOSHOP};
use super::xmp::Xmp;
use super::{Exif, GAIN_MAP, INCHES_A_METRE, JPEG_XMP, Metadata, PNG_XMP, VIDEO};
use crate::files::picture::{Format, jpeg};

/// ImageMagick's keywords for EXIF, XMP and IPTC data in hexadecimal.
const RAW_PROFILE: &str = "Raw profile type ";
/// Of all of a PNG's compressed texts together.
const MAX_TEXT_BYTES: usize = 16 << 20;

impl Metadata {
    pub fn read(file: Bytes, format: Format) -> Self {
        let mut metadata = Self { format: Some(format), ..Self::default() };
        match format {
            Format::Png => metadata.read_png(file),
            Format::Jpg => metadata.read_jpeg(file),
            Format::Webp => metadata.read_webp(file),
            Format::Gif => metadata.read_gif(&file),
            Format::Bmp => metadata.read_bmp(&file),
            Format::Tiff | Format::Exr => None,
        };
        metadata.settled()
    }

    pub fn take_exif(&mut self, data: &[u8]) {
        match Exif::parse(data.strip_prefix(b"Exif\0\0").unwrap_or(data)) {
            Some(exif) => self.exif = exif,
            None => self.lost_personal.push("the damaged EXIF data"),
        }
    }

    /// From a box of HEIF or JPEG XL, which starts with the distance to the data.
    pub fn take_boxed_exif(&mut self, data: &[u8]) {
        let after_offset =
            data.split_first_chunk().and_then(|(offset, rest)| rest.get(u32::from_be_bytes(*offset) as usize..));
        self.take_exif(after_offset.unwrap_or(data));
    }

    pub fn take_xmp(&mut self, data: &[u8]) {
        let text = String::from_utf8_lossy(data);
        if text.contains("hdrgm:") {
            self.lost.push(GAIN_MAP);
        }
        if text.contains(":MotionPhoto") || text.contains(":MicroVideo") {
            self.lost.push(VIDEO);
        }
        match (Xmp::parse(text.trim_end_matches('\0')), &mut self.xmp) {
            (Some(more), Some(xmp)) => xmp.extend(more),
            (None, _) => self.lost_personal.push("the damaged XMP data"),
            (first, xmp) => *xmp = first,
        }
    }

    fn read_png(&mut self, file: Bytes) -> Option<()> {
        let (mut rest, mut has_text) = (file.slice(8..), false);
        loop {
            let chunk = match PngChunk::from_bytes(&mut rest) {
                Err(img_parts::Error::BadCRC) => continue,
                Ok(chunk) if chunk.kind() != *b"IEND" => chunk,
                _ => return has_text.then(|| self.read_png_texts(&file))?,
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
                (b"tEXt" | b"zTXt" | b"iTXt", data) => {
                    has_text = true;
                    self.text_chunks.extend(is_plain_text(data).then(kept));
                }
                _ => {}
            }
        }
    }

    fn read_png_texts(&mut self, file: &[u8]) -> Option<()> {
        let mut reader = png::Decoder::new(Cursor::new(file)).read_info().ok()?;
        // Text may follow the pixels. What comes before any damage is still there.
        let _ = reader.finish();
        let (info, mut room) = (reader.info(), MAX_TEXT_BYTES);
        let mut texts: Vec<_> =
            info.uncompressed_latin1_text.iter().map(|chunk| (&chunk.keyword, Some(chunk.text.clone()))).collect();
        macro_rules! inflate {
            ($chunks:expr) => {
                for chunk in &$chunks {
                    let mut copy = chunk.clone();
                    let text = copy.decompress_text_with_limit(room).and_then(|()| copy.get_text()).ok();
                    room = room.saturating_sub(text.as_ref().map_or(room / 2, String::len));
                    texts.push((&chunk.keyword, text));
                }
            };
        }
        inflate!(info.compressed_latin1_text);
        inflate!(info.utf8_text);
        for (keyword, text) in texts {
            match (keyword.strip_prefix(RAW_PROFILE), text) {
                (Some(kind), Some(text)) => self.take_raw_profile(kind, &text),
                (None, Some(text)) if keyword == PNG_XMP => self.take_xmp(text.as_bytes()),
                (None, Some(text)) => {
                    self.texts.extend(is_plain_text(keyword.as_bytes()).then(|| (keyword.clone(), text)))
                }
                (_, None) => self.lost_personal.push("a damaged or oversized text"),
            }
        }
        None
    }

    fn take_raw_profile(&mut self, kind: &str, text: &str) {
        // A line with its name and one with its length come first.
        let digits: Vec<_> =
            text.split_whitespace().skip(2).flat_map(str::chars).map_while(|digit| digit.to_digit(16)).collect();
        let data: Vec<_> = digits.as_chunks().0.iter().map(|&[high, low]| (high * 16 + low) as u8).collect();
        match kind {
            "exif" | "APP1" if self.exif.is_empty() => self.take_exif(&data),
            "exif" | "APP1" => {}
            "xmp" => self.take_xmp(&data),
            "iptc" if data.starts_with(&[0x1c]) => self.iptc = Some(data),
            "iptc" | "8bim" => self.iptc = iptc::in_resources(&data).map(Vec::from).or(self.iptc.take()),
            _ => self.lost_personal.push("metadata that is stored as a raw profile"),
        }
    }

    pub(super) fn read_jpeg(&mut self, file: Bytes) -> Option<()> {
        let (mut companions, mut resources) = (Vec::new(), Vec::new());
        let headers = jpeg::headers(&file);
        for segment in Jpeg::from_bytes(file.clone()).ok()?.segments() {
            match (segment.marker(), &segment.contents()[..]) {
                (markers::APP0, &[b'J', b'F', b'I', b'F', 0, _, _, unit @ (1 | 2), a, b, c, d, ..]) => {
                    let inches = if unit == 1 { 1.0 } else { 2.54 };
                    self.resolution = Some([[a, b], [c, d]].map(|dots| f64::from(u16::from_be_bytes(dots)) * inches));
                }
                (markers::APP1, data) if data.starts_with(b"Exif\0\0") && self.exif.is_empty() => self.take_exif(data),
                (markers::APP1, data) if data.starts_with(JPEG_XMP) => self.take_xmp(&data[JPEG_XMP.len()..]),
                (markers::APP2, data) if data.starts_with(ISO_GAIN_MAP) => self.lost.push(GAIN_MAP),
                (markers::APP2, data) if data.starts_with(MPF) && companions.is_empty() => {
                    companions = find_companions(&file, &data[MPF.len()..]).unwrap_or_default();
                }
                (markers::APP13, data) => resources.extend(data.strip_prefix(JPEG_PHOTOSHOP).unwrap_or_default()),
                (markers::COM, data) => {
                    self.comments.push(Bytes::copy_from_slice(data));
                    self.texts.push(("Comment".into(), String::from_utf8_lossy(data).into()));
                }
                _ => {}
            }
        }
        self.video = self.lost.contains(&VIDEO).then(|| find_video(&file)).flatten();
        if companions.iter().any(Option::is_none) && !self.lost.contains(&GAIN_MAP) {
            self.lost.push("a further picture that is damaged, missing or too large");
        }
        self.companions = companions.into_iter().flatten().collect();
        (self.iptc, self.jpeg_quality) = (iptc::in_resources(&resources).map(Vec::from), headers.as_ref()?.quality);
        self.take_xmp(&headers?.extended_xmp?);
        None
    }

    fn read_webp(&mut self, file: Bytes) -> Option<()> {
        let webp = WebP::from_bytes(file).ok()?;
        webp.exif().inspect(|data| self.take_exif(data));
        self.take_xmp(webp.chunk_by_id(CHUNK_XMP)?.content().data()?);
        None
    }

    fn read_gif(&mut self, file: &[u8]) -> Option<()> {
        self.take_xmp(gif::Decoder::new(file).ok()?.xmp_metadata()?);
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

/// By its keyword. The others hold EXIF or XMP data, whose orientation and sizes would be stale.
fn is_plain_text(chunk: &[u8]) -> bool {
    ![PNG_XMP, RAW_PROFILE, "exif:"].iter().any(|keyword| chunk.starts_with(keyword.as_bytes()))
}

/// 300 to the inch is stored as 11,811 to the metre, and is to be 300 again.
fn from_metres(dots: u32) -> f64 {
    let exact = f64::from(dots) / INCHES_A_METRE;
    if (exact.round() * INCHES_A_METRE - f64::from(dots)).abs() < 1.0 { exact.round() } else { exact }
}
