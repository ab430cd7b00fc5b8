//! The EXIF fields that stay true of a picture when its pixels are replaced.

use std::io::Cursor;

use anyhow::Result;
use exif::experimental::Writer;
use exif::{Context, Field, In, Rational, Reader, Tag, Value};
use image::metadata::Orientation;

/// Of the first directory, which in a TIFF also says how the pixels are stored: the document's name, description,
/// make, model, page name, software, date, artist, computer, rating and copyright, and Windows' titles and keywords.
pub const DESCRIPTIVE: [u16; 17] =
    [269, 270, 271, 272, 285, 305, 306, 315, 316, 18246, 18249, 33432, 40091, 40092, 40093, 40094, 40095];
/// They count the old pixels, or tell how those were compressed.
const STALE: [Tag; 8] = [
    Tag::PixelXDimension,
    Tag::PixelYDimension,
    Tag::SubjectArea,
    Tag::SubjectLocation,
    Tag::FocalPlaneXResolution,
    Tag::FocalPlaneYResolution,
    Tag::FocalPlaneResolutionUnit,
    Tag::CompressedBitsPerPixel,
];
/// Maker's notes that count their offsets from their own start, and so can be moved.
const MOVABLE_NOTES: [&[u8]; 5] = [b"Apple iOS", b"Nikon\0\x02", b"FUJIFILM", b"OLYMPUS\0", b"OM SYSTEM"];

#[derive(Clone, Default)]
pub struct Exif {
    pub fields: Vec<Field>,
    /// Text in UTF-16 is in the byte order of the data around it.
    little_endian: bool,
    /// Both are as the file had them, and are not written back.
    pub orientation: Option<Orientation>,
    pub resolution: Option<[f64; 2]>,
}

impl Exif {
    /// Reads what can be read of a TIFF structure, and adds to `lost` what could not be written again.
    pub fn parse(data: &[u8], lost: &mut Vec<&'static str>) -> Option<Self> {
        let read = Reader::new().continue_on_error(true).read_raw(data.to_vec());
        let all = read.or_else(|error| error.distill_partial_result(drop)).ok()?;
        Some(Self::new(&all.fields().cloned().collect::<Vec<_>>(), all.little_endian(), lost))
    }

    pub fn new(all: &[Field], little_endian: bool, lost: &mut Vec<&'static str>) -> Self {
        let value =
            |tag| all.iter().find(|field| (field.tag, field.ifd_num) == (tag, In::PRIMARY)).map(|field| &field.value);
        let number = |tag| value(tag)?.get_uint(0);
        let dots = |tag| match (value(tag)?, number(Tag::ResolutionUnit).unwrap_or(2)) {
            (Value::Rational(dots), 2) => Some(dots.first()?.to_f64()),
            (Value::Rational(dots), 3) => Some(dots.first()?.to_f64() * 2.54),
            _ => None,
        };
        let mut is_kept = |field: &&Field| match (field.tag, &field.value) {
            _ if field.ifd_num != In::PRIMARY || STALE.contains(&field.tag) => false,
            (_, Value::Unknown(..)) => false,
            (Tag::MakerNote, Value::Undefined(note, _)) if MOVABLE_NOTES.iter().any(|name| note.starts_with(name)) => {
                true
            }
            (Tag::MakerNote, _) => {
                lost.push("the camera maker's own EXIF note");
                false
            }
            (Tag(Context::Tiff, number), _) => DESCRIPTIVE.contains(&number),
            // The related picture's width and height.
            (Tag(Context::Interop, 0x1001 | 0x1002), _) => false,
            _ => true,
        };
        let mut fields: Vec<_> = all.iter().filter(&mut is_kept).cloned().collect();
        fields.dedup_by_key(|field| field.tag);
        Self {
            fields,
            little_endian,
            orientation: number(Tag::Orientation).and_then(|value| Orientation::from_exif(value.try_into().ok()?)),
            resolution: dots(Tag::XResolution).zip(dots(Tag::YResolution)).map(Into::into),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// The data as containers hold it, if there is any.
    pub fn encode(&self, resolution: Option<[f64; 2]>) -> Result<Option<Vec<u8>>> {
        if self.is_empty() && resolution.is_none() {
            return Ok(None);
        }
        let (mut writer, mut data, fields) = (Writer::new(), Cursor::new(Vec::new()), self.with_resolution(resolution));
        fields.iter().for_each(|field| writer.push_field(field));
        writer.write(&mut data, self.little_endian)?;
        Ok(Some(data.into_inner()))
    }

    pub fn with_resolution(&self, resolution: Option<[f64; 2]>) -> Vec<Field> {
        let values = resolution.into_iter().flat_map(|both| {
            let [across, down] = both.map(|dots| {
                let denom = if dots.fract() == 0.0 { 1 } else { 1000 };
                Value::Rational(vec![Rational { num: (dots * f64::from(denom)).round() as u32, denom }])
            });
            let inch = Value::Short(vec![2]);
            [Tag::XResolution, Tag::YResolution, Tag::ResolutionUnit].into_iter().zip([across, down, inch])
        });
        self.fields
            .iter()
            .cloned()
            .chain(values.map(|(tag, value)| Field { tag, ifd_num: In::PRIMARY, value }))
            .collect()
    }
}
