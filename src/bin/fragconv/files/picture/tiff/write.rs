//! Writes page after page, uncompressed. TIFF holds every kind of picture as it is.

use std::borrow::Cow;
use std::io::{Seek, Write};

use anyhow::Result;
use exif::{Context, Tag, Value};
use fragconv::{Picture, Samples};
use tiff::decoder::ifd::Entry;
use tiff::encoder::{DirectoryEncoder, TiffEncoder, TiffKind, TiffKindBig};
use tiff::tags::{Tag as TiffTag, Type};

use super::directory::{self, DEPTH_MAP, GAIN_MAP, GAIN_PARAMETERS, ICC_PROFILE, IPTC, LINKS, PHOTOSHOP, XMP};
use crate::files::picture::metadata::{MOST_NOTE_OFFSET, Role};
use crate::files::picture::recolour::recolour;
use crate::files::picture::{Format, OTHER_SAMPLES, Photo, exr, floats};

pub enum TiffWriter<W> {
    Classic(TiffEncoder<W>),
    Big(TiffEncoder<W, TiffKindBig>),
}

impl<W: Write + Seek> TiffWriter<W> {
    /// Where the samples of all pages come near 4 GB, it writes a BigTIFF, which fewer programs read.
    pub fn new(sink: W, bytes: u64) -> Result<Self> {
        Ok(if bytes < 0xf000_0000 {
            Self::Classic(TiffEncoder::new(sink)?)
        } else {
            Self::Big(TiffEncoder::new_big(sink)?)
        })
    }

    /// Adds to `losses` a sentence for each thing that is left out.
    pub fn page(&mut self, photo: Photo, losses: &mut Vec<String>) -> Result<()> {
        match self {
            Self::Classic(encoder) => page(encoder, photo, losses),
            Self::Big(encoder) => page(encoder, photo, losses),
        }
    }
}

fn page<W: Write + Seek, K: TiffKind>(
    encoder: &mut TiffEncoder<W, K>,
    photo: Photo,
    losses: &mut Vec<String>,
) -> Result<()> {
    let metadata = &photo.metadata;
    losses.extend(metadata.losses(Format::Tiff));
    let (picture, profile) = recolour(photo.picture, photo.profile.as_deref(), metadata, Format::Tiff, losses)?;
    let (size, mut entries, mut note_at) = ([picture.width(), picture.height()], Vec::new(), 0);
    if let Some((note, old)) = &metadata.exif.note {
        // It is written before all else, so that its old place may still be free.
        let mut directory = encoder.extra_directory()?;
        let gap = old.saturating_sub(directory.write_data(&[0_u8; 0][..])?);
        directory.write_data(&vec![0_u8; if gap <= MOST_NOTE_OFFSET { gap as usize } else { 0 }][..])?;
        note_at = directory.write_data(&[0_u8; 0][..])?;
        entries.push((Tag::MakerNote, Content::Written(directory.write_entry_bytes(Type::UNDEFINED, note)?)));
        pad(&mut directory)?;
        directory.finish()?;
    }
    let fields = metadata.exif.all_fields(metadata.resolution, note_at);
    entries.extend(fields.iter().filter_map(|field| Some((field.tag, directory::entry(&field.value)?.into()))));
    for (pointer, context) in LINKS {
        if entries.iter().any(|(tag, _)| tag.context() == context) {
            let offset = finish(encoder.extra_directory()?, &entries, context)?;
            entries.push((pointer, offsets::<K>(&[offset])));
        }
    }

    let (mut spots, mut below) = (Vec::new(), Vec::new());
    let channels = metadata.layers.iter().flat_map(|layers| exr::further_channels(layers, size));
    for one in metadata.companions.iter().cloned().chain(channels) {
        let (kind, own) = match one.role {
            Role::Preview(_) => continue,
            Role::Spot => {
                spots.push(floats(&one.stretched(size)));
                continue;
            }
            Role::GainMap => (GAIN_MAP, one.picture),
            Role::Map => (DEPTH_MAP, one.picture),
            Role::View(_) => (DEPTH_MAP, one.stretched(size)),
        };
        let tags = [
            (TiffTag::NewSubfileType.to_u16(), Some(Value::Long(vec![kind]))),
            (Tag::ImageDescription.number(), Some(Value::Ascii(vec![one.name.into()]))),
            (XMP, one.xmp.map(Value::Byte)),
            (GAIN_PARAMETERS, one.parameters.map(block)),
            (ICC_PROFILE, one.profile.map(block)),
        ];
        below.push(image(encoder.extra_directory()?, &own, &[], entries_of(tags).collect())?);
    }
    entries.extend((!below.is_empty()).then(|| (Tag(Context::Tiff, TiffTag::SubIfd.to_u16()), offsets::<K>(&below))));
    entries.extend(entries_of([
        (XMP, metadata.xmp(Format::Tiff).map(|xmp| Value::Byte(xmp.text().into()))),
        (IPTC, metadata.iptc.clone().map(block)),
        (ICC_PROFILE, profile.map(block)),
        (PHOTOSHOP, Some(metadata.channel_resources.clone()).filter(|all| !all.is_empty()).map(Value::Byte)),
    ]));
    image(encoder.image_directory()?, &picture, &spots, entries).map(drop)
}

enum Content {
    Bytes(Type, Vec<u8>),
    Written(Entry),
}

impl From<(Type, Vec<u8>)> for Content {
    fn from((kind, bytes): (Type, Vec<u8>)) -> Self {
        Self::Bytes(kind, bytes)
    }
}

fn block(bytes: Vec<u8>) -> Value {
    Value::Undefined(bytes, 0)
}

fn entries_of(values: impl IntoIterator<Item = (u16, Option<Value>)>) -> impl Iterator<Item = (Tag, Content)> {
    values
        .into_iter()
        .filter_map(|(number, value)| Some((Tag(Context::Tiff, number), directory::entry(&value?)?.into())))
}

fn offsets<K: TiffKind>(offsets: &[u64]) -> Content {
    match size_of::<K::OffsetType>() {
        4 => Content::Bytes(Type::LONG, offsets.iter().flat_map(|&offset| (offset as u32).to_ne_bytes()).collect()),
        _ => Content::Bytes(Type::LONG8, bytemuck::cast_slice(offsets).to_vec()),
    }
}

/// Writes a picture with `spots` as its last channels, and returns the offset of its directory.
fn image<W: Write + Seek, K: TiffKind>(
    mut directory: DirectoryEncoder<W, K>,
    picture: &Picture,
    spots: &[Vec<f32>],
    mut entries: Vec<(Tag, Content)>,
) -> Result<u64> {
    const STRIP_BYTES: usize = 1 << 20;
    let (bits, mut bytes): (u16, Cow<[u8]>) = match picture.samples() {
        Samples::U8(values) => (8, values.into()),
        Samples::U16(values) => (16, bytemuck::cast_slice(values).into()),
        Samples::F32(values) => (32, bytemuck::cast_slice(values).into()),
        _ => unreachable!("{OTHER_SAMPLES}"),
    };
    let (own, channels) = (picture.channels(), picture.channels() + spots.len());
    if !spots.is_empty() {
        let mut all = Vec::with_capacity(bytes.len() / own * channels);
        for (at, pixel) in bytes.chunks(own * usize::from(bits / 8)).enumerate() {
            all.extend(pixel);
            spots.iter().for_each(|spot| match bits {
                8 => all.push((spot[at] * 255.0).round() as u8),
                16 => all.extend(((spot[at] * 65_535.0).round() as u16).to_ne_bytes()),
                _ => all.extend(spot[at].to_ne_bytes()),
            });
        }
        bytes = all.into();
    }
    let row_bytes = bytes.len() / picture.height();
    let rows = STRIP_BYTES.div_ceil(row_bytes);
    let (short, long) = (|value| Value::Short(vec![value]), |value: usize| Value::Long(vec![value as u32]));
    let extras = [vec![2; 1 - own % 2], vec![0; spots.len()]].concat();
    let layout = [
        (Tag::ImageWidth.number(), long(picture.width())),
        (Tag::ImageLength.number(), long(picture.height())),
        (Tag::BitsPerSample.number(), Value::Short(vec![bits; channels])),
        (Tag::Compression.number(), short(1)),
        (Tag::PhotometricInterpretation.number(), short(if own < 3 { 1 } else { 2 })),
        (Tag::SamplesPerPixel.number(), short(channels as u16)),
        (Tag::RowsPerStrip.number(), long(rows)),
        (TiffTag::SampleFormat.to_u16(), Value::Short(vec![if bits == 32 { 3 } else { 1 }; channels])),
    ];
    let extras = (TiffTag::ExtraSamples.to_u16(), (!extras.is_empty()).then_some(Value::Short(extras)));
    entries.extend(entries_of(layout.map(|(number, value)| (number, Some(value))).into_iter().chain([extras])));

    let strips = bytes.chunks(rows * row_bytes);
    let starts = strips.clone().map(|strip| directory.write_data(strip)).collect::<Result<Vec<_>, _>>()?;
    pad(&mut directory)?;
    entries.push((Tag::StripOffsets, offsets::<K>(&starts)));
    entries.push((Tag::StripByteCounts, offsets::<K>(&strips.map(|strip| strip.len() as u64).collect::<Vec<_>>())));
    finish(directory, &entries, Context::Tiff)
}

/// Values and directories start at even offsets, which the encoder leaves to us.
fn pad<W: Write + Seek, K: TiffKind>(directory: &mut DirectoryEncoder<W, K>) -> Result<()> {
    if directory.write_data(&[0_u8; 0][..])? % 2 == 1 {
        directory.write_data(0_u8)?;
    }
    Ok(())
}

/// Writes the entries that belong in this directory, and returns its offset.
fn finish<W: Write + Seek, K: TiffKind>(
    mut directory: DirectoryEncoder<W, K>,
    entries: &[(Tag, Content)],
    context: Context,
) -> Result<u64> {
    for (tag, content) in entries.iter().filter(|(tag, _)| tag.context() == context) {
        let entry = match content {
            Content::Bytes(kind, bytes) => directory.write_entry_bytes(*kind, bytes)?,
            Content::Written(entry) => entry.clone(),
        };
        directory.extend_from(&[(TiffTag::from_u16_exhaustive(tag.number()), entry)].into_iter().collect());
        pad(&mut directory)?;
    }
    Ok(directory.finish_with_offsets()?.pointer.0)
}
