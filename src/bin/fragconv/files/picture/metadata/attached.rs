//! What phones put after a JPEG's picture: an HDR gain map, which viewers stretch to any size, and a short video.

use std::io::Cursor;

use anyhow::Result;
use exif::experimental::Writer;
use exif::{Context, Field, In, Tag, Value};
use fragconv::Picture;
use image::ImageFormat;
use image::codecs::jpeg::JpegEncoder;
use img_parts::Bytes;
use img_parts::jpeg::{Jpeg, JpegSegment, markers};

use super::xmp::Xmp;
use crate::files::picture::{from_image, into_image};

/// The start of a segment that lists a file's pictures.
pub const MPF: &[u8] = b"MPF\0";
/// The start of a segment about a gain map, by ISO 21496-1.
pub const ISO_GAIN_MAP: &[u8] = b"urn:iso:std:iso:ts:21496:-1\0";
const MP_ENTRIES: u16 = 0xb002;
const QUALITY: u8 = 95;

#[derive(Clone)]
pub struct GainMap {
    pub picture: Picture,
    /// Those that say how it is applied.
    segments: Vec<JpegSegment>,
}

impl GainMap {
    /// `parameters` are those of ISO 21496-1.
    pub fn new(picture: Picture, parameters: &[u8]) -> Self {
        Self {
            picture,
            segments: vec![JpegSegment::new_with_contents(markers::APP2, [ISO_GAIN_MAP, parameters].concat().into())],
        }
    }

    /// `index` is the part of `file` that follows [`MPF`]. Its offsets count from its own start.
    pub fn find(file: &Bytes, index: &[u8]) -> Option<Self> {
        const MOST: usize = 8;
        let (start, index) =
            (index.as_ptr().addr() - file.as_ptr().addr(), exif::Reader::new().read_raw(index.into()).ok()?);
        let Value::Undefined(entries, _) = &index.get_field(Tag(Context::Tiff, MP_ENTRIES), In::PRIMARY)?.value else {
            return None;
        };
        let number = if index.little_endian() { u32::from_le_bytes } else { u32::from_be_bytes };
        entries.as_chunks::<16>().0.iter().skip(1).take(MOST).find_map(|entry| {
            let [length, offset] = [1, 2].map(|at| number(entry.as_chunks().0[at]) as usize);
            let bytes = Bytes::copy_from_slice(file.get(start + offset..)?.get(..length)?);
            let mut segments = std::mem::take(Jpeg::from_bytes(bytes.clone()).ok()?.segments_mut());
            segments.retain(|one| {
                matches!(one.marker(), markers::APP1 | markers::APP2) && !one.contents().starts_with(b"Exif")
            });
            [ISO_GAIN_MAP, b"hdrgm:", b"HDRGainMap"].iter().any(|mark| mentions(&segments, mark)).then_some(())?;
            let picture = from_image(image::load_from_memory_with_format(&bytes, ImageFormat::Jpeg).ok()?).ok()?;
            Some(Self { picture, segments })
        })
    }

    fn encode(&self) -> Result<Bytes> {
        let mut bytes = Vec::new();
        into_image(self.picture.clone()).write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, QUALITY))?;
        let mut file = Jpeg::from_bytes(bytes.into())?;
        file.segments_mut().splice(1..1, self.segments.clone());
        Ok(file.encoder().bytes())
    }
}

fn mentions(segments: &[JpegSegment], mark: &[u8]) -> bool {
    segments.iter().any(|segment| segment.contents().windows(mark.len()).any(|window| window == mark))
}

/// A motion photo's MP4, which goes on to the end of the file.
pub fn find_video(file: &[u8]) -> Option<Bytes> {
    let start = file.windows(8).position(|bytes| matches!(bytes, [0, 0, 0, _, b'f', b't', b'y', b'p']))?;
    Some(Bytes::copy_from_slice(&file[start..]))
}

/// The two as they are written.
pub struct Attachments<'a> {
    gain_map: Option<(&'a GainMap, Bytes)>,
    video: Option<&'a Bytes>,
}

impl<'a> Attachments<'a> {
    pub fn new(gain_map: Option<&'a GainMap>, video: Option<&'a Bytes>) -> Result<Self> {
        Ok(Self { gain_map: gain_map.map(|map| map.encode().map(|bytes| (map, bytes))).transpose()?, video })
    }

    /// Android finds them through the XMP data.
    pub fn announce(&self, xmp: &mut Option<Xmp>) {
        let is_adobes = self.gain_map.as_ref().is_some_and(|(map, _)| mentions(&map.segments, b"hdrgm:"));
        let flags = [
            (is_adobes, r#" xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0""#),
            (
                self.video.is_some(),
                r#" xmlns:GCamera="http://ns.google.com/photos/1.0/camera/" GCamera:MotionPhoto="1" GCamera:MotionPhotoVersion="1""#,
            ),
        ];
        let flags: String = flags.into_iter().filter_map(|(applies, flags)| applies.then_some(flags)).collect();
        if flags.is_empty() {
            return;
        }
        let items = [
            Some(("Primary", "image/jpeg", 0)),
            self.gain_map.as_ref().map(|(_, bytes)| ("GainMap", "image/jpeg", bytes.len())),
            self.video.map(|bytes| ("MotionPhoto", "video/mp4", bytes.len())),
        ];
        let item = |(role, kind, length)| {
            format!(
                r#"<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="{role}" Item:Mime="{kind}" Item:Length="{length}"/></rdf:li>"#
            )
        };
        let (items, address): (String, _) =
            (items.into_iter().flatten().map(item).collect(), "http://ns.google.com/photos/1.0/container/");
        xmp.get_or_insert_with(Xmp::empty).describe(
            &format!(r#"{flags} xmlns:Container="{address}" xmlns:Item="{address}item/""#),
            &format!("<Container:Directory><rdf:Seq>{items}</rdf:Seq></Container:Directory>"),
        );
    }

    /// Lists the gain map in a file that is otherwise complete, and returns what is to follow that file.
    pub fn attach(self, file: &mut Jpeg) -> Result<Vec<Bytes>> {
        if let Some((map, bytes)) = &self.gain_map {
            let segment = |parts: &[&[u8]]| JpegSegment::new_with_contents(markers::APP2, parts.concat().into());
            let mut at = file
                .segments()
                .iter()
                .take_while(|one| (markers::APP0..=markers::APP2).contains(&one.marker()))
                .count();
            if mentions(&map.segments, ISO_GAIN_MAP) {
                // The picture names only the standard's version.
                file.segments_mut().insert(at, segment(&[ISO_GAIN_MAP, &[0; 4]]));
                at += 1;
            }
            // It holds the file's length, to which it adds its own.
            file.segments_mut().insert(at, segment(&[MPF, &index(0, 0, 0)?]));
            let start = 2 + file.segments()[..at].iter().map(JpegSegment::len).sum::<usize>() + 4 + MPF.len();
            file.segments_mut()[at] = segment(&[MPF, &index(file.len(), bytes.len(), file.len() - start)?]);
        }
        Ok(self.gain_map.map(|(_, bytes)| bytes).into_iter().chain(self.video.cloned()).collect())
    }
}

/// The list of two pictures, by CIPA's Multi-Picture Format.
fn index(first_length: usize, second_length: usize, second_offset: usize) -> Result<Vec<u8>> {
    const PRIMARY: usize = 0x03_0000;
    let entries =
        [PRIMARY, first_length, 0, 0, 0, second_length, second_offset, 0].map(|number| (number as u32).to_be_bytes());
    let values = [
        (0xb000, Value::Undefined(b"0100".into(), 0)),
        (0xb001, Value::Long(vec![2])),
        (MP_ENTRIES, Value::Undefined(entries.concat(), 0)),
    ];
    let fields = values.map(|(number, value)| Field { tag: Tag(Context::Tiff, number), ifd_num: In::PRIMARY, value });
    let (mut writer, mut bytes) = (Writer::new(), Cursor::new(Vec::new()));
    fields.iter().for_each(|field| writer.push_field(field));
    writer.write(&mut bytes, false)?;
    Ok(bytes.into_inner())
}
