//! What cameras put after a JPEG's picture: further pictures, such as an HDR gain map, and a short video.

use std::io::Cursor;

use anyhow::Result;
use exif::experimental::Writer;
use exif::{Context, Field, In, Tag, Value};
use image::codecs::jpeg::JpegEncoder;
use image::imageops::FilterType;
use image::{DynamicImage, ImageFormat, ImageReader};
use img_parts::jpeg::{Jpeg, JpegSegment, markers};
use img_parts::{Bytes, ImageICC};

use super::xmp::Xmp;
use super::{Companion, JPEG_XMP, Metadata, Role};
use crate::files::picture::{MAX_PIXELS, from_image, into_image};

/// The start of a segment that lists a file's pictures.
pub const MPF: &[u8] = b"MPF\0";
/// The start of a segment about a gain map, by ISO 21496-1.
pub const ISO_GAIN_MAP: &[u8] = b"urn:iso:std:iso:ts:21496:-1\0";
const MP_ENTRIES: u16 = 0xb002;
const SEGMENT_BYTES: usize = 65_533;
const QUALITY: u8 = 95;

/// The pictures that `index` lists, with `None` for those that cannot be read. It is the part of `file` that follows
/// [`MPF`], and its offsets count from its own start.
pub fn find_companions(file: &Bytes, index: &[u8]) -> Option<Vec<Option<Companion>>> {
    const MOST: usize = 16;
    let (start, index) =
        (index.as_ptr().addr() - file.as_ptr().addr(), exif::Reader::new().read_raw(index.into()).ok()?);
    let Value::Undefined(entries, _) = &index.get_field(Tag(Context::Tiff, MP_ENTRIES), In::PRIMARY)?.value else {
        return None;
    };
    let number = if index.little_endian() { u32::from_le_bytes } else { u32::from_be_bytes };
    let (mut found, mut room) = (Vec::new(), MAX_PIXELS);
    for (at, entry) in entries.as_chunks::<16>().0.iter().skip(1).take(MOST + 1).enumerate() {
        let [kind, length, offset] = [0, 1, 2].map(|at| number(entry.as_chunks().0[at]));
        let bytes = file.get(start + offset as usize..).and_then(|rest| rest.get(..length as usize));
        let companion = bytes.filter(|_| at < MOST).and_then(|bytes| decode(bytes, kind & 0xff_ffff, &mut room));
        // Editors cut a preview off and leave its entry. Nothing is lost with it.
        found.extend((companion.is_some() || kind >> 16 & 0xff != 1).then_some(companion));
    }
    Some(found)
}

/// It may have as many pixels as there is `room` for.
fn decode(bytes: &[u8], kind: u32, room: &mut u64) -> Option<Companion> {
    let reader = || ImageReader::with_format(Cursor::new(bytes), ImageFormat::Jpeg);
    let (width, height) = reader().into_dimensions().ok()?;
    *room = room.checked_sub(u64::from(width) * u64::from(height))?;
    let file = Jpeg::from_bytes(Bytes::copy_from_slice(bytes)).ok()?;
    let after = |mark| file.segments().iter().find_map(|one| Some(one.contents().strip_prefix(mark)?.to_vec()));
    let mut found = Companion {
        xmp: after(JPEG_XMP),
        parameters: after(ISO_GAIN_MAP),
        profile: file.icc_profile().map(Vec::from),
        ..Companion::new(Role::Map, "map", from_image(reader().decode().ok()?).ok()?)
    };
    found.role = match kind >> 16 {
        _ if found.parameters.is_some() || found.mentions("hdrgm:") || found.mentions("HDRGainMap") => Role::GainMap,
        1 => Role::Preview(kind),
        2 => Role::View(kind),
        _ => Role::Map,
    };
    // Only a map needs its XMP data to be understood. A photograph's may tell who took it, and where.
    found.xmp.take_if(|_| matches!(found.role, Role::Preview(_) | Role::View(_)));
    Some(found)
}

/// `main` is the result that it goes with.
fn encode(companion: &Companion, main: &DynamicImage) -> Result<Bytes> {
    let (own, mut bytes) = (&companion.picture, Vec::new());
    let image = match companion.role {
        Role::Preview(_) => main.resize(own.width() as u32, own.height() as u32, FilterType::Triangle),
        Role::View(_) => into_image(companion.stretched([main.width(), main.height()].map(|side| side as usize))),
        _ => into_image(own.clone()),
    };
    let image: DynamicImage = if own.channels() < 3 { image.into_luma8().into() } else { image.into_rgb8().into() };
    image.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, QUALITY))?;
    let mut file = Jpeg::from_bytes(bytes.into())?;
    file.set_icc_profile(companion.profile.clone().map(Bytes::from));
    for (marker, mark, data) in
        [(markers::APP2, ISO_GAIN_MAP, &companion.parameters), (markers::APP1, JPEG_XMP, &companion.xmp)]
    {
        let contents = data.iter().map(|data| [mark, data].concat()).filter(|all| all.len() <= SEGMENT_BYTES);
        file.segments_mut().splice(1..1, contents.map(|all| JpegSegment::new_with_contents(marker, all.into())));
    }
    Ok(file.encoder().bytes())
}

/// A motion photo's MP4, which goes on to the end of the file.
pub fn find_video(file: &[u8]) -> Option<Bytes> {
    let start = file.windows(8).position(|bytes| matches!(bytes, [0, 0, 0, _, b'f', b't', b'y', b'p']))?;
    Some(Bytes::copy_from_slice(&file[start..]))
}

/// All of them as they are written.
pub struct Attachments<'a> {
    pictures: Vec<(&'a Companion, Bytes)>,
    video: Option<&'a Bytes>,
}

impl<'a> Attachments<'a> {
    pub fn new(metadata: &'a Metadata, main: &DynamicImage) -> Result<Self> {
        let pictures = metadata.companions.iter().map(|one| Ok((one, encode(one, main)?))).collect::<Result<_>>()?;
        Ok(Self { pictures, video: metadata.video.as_ref() })
    }

    /// Android finds them through the XMP data.
    pub fn announce(&self, xmp: &mut Option<Xmp>) {
        let is_adobes = self.pictures.iter().any(|(map, _)| map.mentions("hdrgm:"));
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
        let pictures = self.pictures.iter().map(|(one, bytes)| {
            (if one.role == Role::GainMap { "GainMap" } else { "Other" }, "image/jpeg", bytes.len())
        });
        let video = self.video.map(|bytes| ("MotionPhoto", "video/mp4", bytes.len()));
        let items = [("Primary", "image/jpeg", 0)].into_iter().chain(pictures).chain(video);
        let item = |(role, kind, length)| {
            format!(
                r#"<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="{role}" Item:Mime="{kind}" Item:Length="{length}"/></rdf:li>"#
            )
        };
        let (items, address): (String, _) = (items.map(item).collect(), "http://ns.google.com/photos/1.0/container/");
        xmp.get_or_insert_with(Xmp::empty).describe(
            &format!(r#"{flags} xmlns:Container="{address}" xmlns:Item="{address}item/""#),
            &format!("<Container:Directory><rdf:Seq>{items}</rdf:Seq></Container:Directory>"),
        );
    }

    /// Lists the pictures in a file that is otherwise complete, and returns what is to follow that file.
    pub fn attach(self, file: &mut Jpeg) -> Result<Vec<Bytes>> {
        if !self.pictures.is_empty() {
            let segment = |parts: &[&[u8]]| JpegSegment::new_with_contents(markers::APP2, parts.concat().into());
            let mut at = file
                .segments()
                .iter()
                .take_while(|one| (markers::APP0..=markers::APP2).contains(&one.marker()))
                .count();
            if self.pictures.iter().any(|(map, _)| map.parameters.is_some()) {
                // The picture names only the standard's version.
                file.segments_mut().insert(at, segment(&[ISO_GAIN_MAP, &[0; 4]]));
                at += 1;
            }
            // It holds the file's length, to which it adds its own.
            file.segments_mut().insert(at, segment(&[MPF, &self.index(0, 0)?]));
            let start = 2 + file.segments()[..at].iter().map(JpegSegment::len).sum::<usize>() + 4 + MPF.len();
            file.segments_mut()[at] = segment(&[MPF, &self.index(file.len(), file.len() - start)?]);
        }
        Ok(self.pictures.into_iter().map(|(_, bytes)| bytes).chain(self.video.cloned()).collect())
    }

    /// The list of pictures, by CIPA's Multi-Picture Format. `offset` is that of the second.
    fn index(&self, first_length: usize, mut offset: usize) -> Result<Vec<u8>> {
        const PRIMARY: u32 = 0x03_0000;
        let mut entries = vec![[PRIMARY, first_length as u32, 0, 0]];
        for (companion, bytes) in &self.pictures {
            let kind = if let Role::Preview(kind) | Role::View(kind) = companion.role { kind } else { 0 };
            if let Role::View(_) = companion.role {
                entries[0][0] = kind;
            }
            entries.push([kind, bytes.len() as u32, offset as u32, 0]);
            offset += bytes.len();
        }
        let values = [
            (0xb000, Value::Undefined(b"0100".into(), 0)),
            (0xb001, Value::Long(vec![entries.len() as u32])),
            (MP_ENTRIES, Value::Undefined(entries.into_iter().flatten().flat_map(u32::to_be_bytes).collect(), 0)),
        ];
        let fields =
            values.map(|(number, value)| Field { tag: Tag(Context::Tiff, number), ifd_num: In::PRIMARY, value });
        let (mut writer, mut bytes) = (Writer::new(), Cursor::new(Vec::new()));
        fields.iter().for_each(|field| writer.push_field(field));
        writer.write(&mut bytes, false)?;
        Ok(bytes.into_inner())
    }
}
