//! The EXIF fields that stay true of a picture when its pixels are replaced.

use std::io::Cursor;

use anyhow::{Context as _, Result};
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
/// Microsoft's tag for how far a maker's note has been moved.
const OFFSET_SCHEMA: Tag = Tag(Context::Exif, 0xea1d);
/// Most makers' notes count their offsets from the start of the EXIF data. So a note stays where it was, unless the gap
/// before it would be longer than this, which is all that a JPEG holds.
pub const MOST_NOTE_OFFSET: u64 = 65_527;

#[derive(Clone, Default)]
pub struct Exif {
    pub fields: Vec<Field>,
    /// The camera maker's, and the offset at which it lay.
    pub note: Option<(Vec<u8>, u64)>,
    /// Text in UTF-16 is in the byte order of the data around it.
    little_endian: bool,
    /// Both are as the file had them, and are not written back.
    pub orientation: Option<Orientation>,
    pub resolution: Option<[f64; 2]>,
}

impl Exif {
    /// Reads what can be read of a TIFF structure.
    pub fn parse(data: &[u8]) -> Option<Self> {
        let read = Reader::new().continue_on_error(true).read_raw(data.to_vec());
        let all = read.or_else(|error| error.distill_partial_result(drop)).ok()?;
        Some(Self::new(&all.fields().cloned().collect::<Vec<_>>(), all.little_endian()))
    }

    pub fn new(all: &[Field], little_endian: bool) -> Self {
        let value =
            |tag| all.iter().find(|field| (field.tag, field.ifd_num) == (tag, In::PRIMARY)).map(|field| &field.value);
        let number = |tag| value(tag)?.get_uint(0);
        let dots = |tag| match (value(tag)?, number(Tag::ResolutionUnit).unwrap_or(2)) {
            (Value::Rational(dots), 2) => Some(dots.first()?.to_f64()),
            (Value::Rational(dots), 3) => Some(dots.first()?.to_f64() * 2.54),
            _ => None,
        };
        let is_kept = |field: &&Field| match (field.tag, &field.value) {
            _ if field.ifd_num != In::PRIMARY || STALE.contains(&field.tag) => false,
            (_, Value::Unknown(..)) | (Tag::MakerNote, Value::Undefined(..)) => false,
            (Tag(Context::Tiff, number), _) => DESCRIPTIVE.contains(&number),
            // The related picture's width and height.
            (Tag(Context::Interop, 0x1001 | 0x1002), _) => false,
            _ => true,
        };
        let mut fields: Vec<_> = all.iter().filter(is_kept).cloned().collect();
        fields.dedup_by_key(|field| field.tag);
        Self {
            fields,
            note: match value(Tag::MakerNote) {
                Some(Value::Undefined(note, offset)) if note.len() > 4 => Some((note.clone(), (*offset).into())),
                _ => None,
            },
            little_endian,
            orientation: number(Tag::Orientation).and_then(|value| Orientation::from_exif(value.try_into().ok()?)),
            resolution: dots(Tag::XResolution).zip(dots(Tag::YResolution)).map(Into::into),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.note.is_none()
    }

    /// The data as containers hold it, if there is any.
    pub fn encode(&self, resolution: Option<[f64; 2]>) -> Result<Option<Vec<u8>>> {
        if self.is_empty() && resolution.is_none() {
            return Ok(None);
        }
        let own_place = self.note.as_ref().map(|note| note.1).filter(|at| (8..MOST_NOTE_OFFSET).contains(at));
        let in_place = own_place.map(|at| self.encode_with_note_at(at, resolution)).transpose()?;
        match in_place.filter(|data| data.len() as u64 <= MOST_NOTE_OFFSET) {
            None => self.encode_with_note_at(8, resolution).map(Some),
            fitting => Ok(fitting),
        }
    }

    fn encode_with_note_at(&self, at: u64, resolution: Option<[f64; 2]>) -> Result<Vec<u8>> {
        let mut fields = self.all_fields(resolution, at);
        let note = self.note.as_ref().map(|note| &note.0[..]);
        // The writer places values where it likes. So it starts after the note, and is given only that one's offset.
        fields.extend(note.map(|_| Field {
            tag: Tag::MakerNote,
            ifd_num: In::PRIMARY,
            value: Value::Long(vec![at as u32]),
        }));
        let start = note.map_or(0, |note| (at as usize + note.len()).next_multiple_of(2));
        let (mut writer, mut data) = (Writer::new(), Cursor::new(Vec::new()));
        fields.iter().for_each(|field| writer.push_field(field));
        data.set_position(start as u64);
        writer.write(&mut data, self.little_endian)?;
        let mut data = data.into_inner();
        let Some(note) = note else { return Ok(data) };

        let short = if self.little_endian { u16::to_le_bytes } else { u16::to_be_bytes };
        let long = if self.little_endian { u32::to_le_bytes } else { u32::to_be_bytes };
        let entry =
            |kind, count| [&short(Tag::MakerNote.number())[..], &short(kind), &long(count), &long(at as u32)].concat();
        let (written, meant) = (entry(4, 1), entry(7, note.len() as u32));
        let place = start + data[start..].windows(12).position(|bytes| bytes == written).context("no maker's note")?;
        data[place..place + 12].copy_from_slice(&meant);
        data.copy_within(start..start + 4, 0);
        data[4..8].copy_from_slice(&long(start as u32 + 8));
        data[at as usize..][..note.len()].copy_from_slice(note);
        Ok(data)
    }

    /// All but the maker's note, for data in which that is to lie at `note_at`.
    pub fn all_fields(&self, resolution: Option<[f64; 2]>, note_at: u64) -> Vec<Field> {
        let mut fields = self.fields.clone();
        if let Some(&(_, old)) = self.note.as_ref().filter(|note| note.1 != note_at) {
            let earlier =
                match fields.extract_if(.., |field| field.tag == OFFSET_SCHEMA).last().map(|field| field.value) {
                    Some(Value::SLong(moved)) => moved.first().copied().unwrap_or(0),
                    _ => 0,
                };
            let value = Value::SLong(vec![earlier.wrapping_add(note_at.wrapping_sub(old) as i32)]);
            fields.push(Field { tag: OFFSET_SCHEMA, ifd_num: In::PRIMARY, value });
        }
        let values = resolution.into_iter().flat_map(|both| {
            let [across, down] = both.map(|dots| {
                let denom = if dots.fract() == 0.0 { 1 } else { 1000 };
                Value::Rational(vec![Rational { num: (dots * f64::from(denom)).round() as u32, denom }])
            });
            let inch = Value::Short(vec![2]);
            [Tag::XResolution, Tag::YResolution, Tag::ResolutionUnit].into_iter().zip([across, down, inch])
        });
        fields.extend(values.map(|(tag, value)| Field { tag, ifd_num: In::PRIMARY, value }));
        fields
    }
}
