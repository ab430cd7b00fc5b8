//! Writes page after page, uncompressed. TIFF holds every kind of picture as it is.

use std::io::{Seek, Write};

use anyhow::Result;
use exif::{Context, Field, In, Tag, Value};
use fragconv::Samples;
use tiff::encoder::{DirectoryEncoder, TiffEncoder, TiffKind, TiffKindBig};
use tiff::tags::{Tag as TiffTag, Type};

use super::directory::{self, ICC_PROFILE, IPTC, LINKS, XMP};
use crate::files::picture::recolour::recolour;
use crate::files::picture::{Format, OTHER_SAMPLES, Photo};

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
    const STRIP_BYTES: usize = 1 << 20;
    let metadata = &photo.metadata;
    losses.extend(metadata.losses(Format::Tiff));
    let (picture, profile) = recolour(photo.picture, photo.profile.as_deref(), metadata, Format::Tiff, losses)?;
    let (bits, bytes): (u16, &[u8]) = match picture.samples() {
        Samples::U8(values) => (8, values),
        Samples::U16(values) => (16, bytemuck::cast_slice(values)),
        Samples::F32(values) => (32, bytemuck::cast_slice(values)),
        _ => unreachable!("{OTHER_SAMPLES}"),
    };
    let (channels, row_bytes) = (picture.channels(), bytes.len() / picture.height());
    let rows = STRIP_BYTES.div_ceil(row_bytes);
    let (short, long) = (|value| Value::Short(vec![value]), |value: usize| Value::Long(vec![value as u32]));
    let mut own = vec![
        (Tag::ImageWidth.number(), long(picture.width())),
        (Tag::ImageLength.number(), long(picture.height())),
        (Tag::BitsPerSample.number(), Value::Short(vec![bits; channels])),
        (Tag::Compression.number(), short(1)),
        (Tag::PhotometricInterpretation.number(), short(if channels < 3 { 1 } else { 2 })),
        (Tag::SamplesPerPixel.number(), short(channels as u16)),
        (Tag::RowsPerStrip.number(), long(rows)),
        (TiffTag::SampleFormat.to_u16(), Value::Short(vec![if bits == 32 { 3 } else { 1 }; channels])),
    ];
    own.extend((channels % 2 == 0).then(|| (TiffTag::ExtraSamples.to_u16(), short(2))));
    own.extend(metadata.xmp(Format::Tiff).map(|xmp| (XMP, Value::Byte(xmp.text().into()))));
    own.extend(metadata.iptc.clone().map(|datasets| (IPTC, Value::Undefined(datasets, 0))));
    own.extend(profile.map(|profile| (ICC_PROFILE, Value::Undefined(profile, 0))));
    let mut fields = metadata.exif.with_resolution(metadata.resolution);
    fields.extend(own.into_iter().map(|(number, value)| Field {
        tag: Tag(Context::Tiff, number),
        ifd_num: In::PRIMARY,
        value,
    }));
    let mut entries: Vec<_> =
        fields.iter().filter_map(|field| Some((field.tag, directory::entry(&field.value)?))).collect();

    let offsets = |offsets: &[u64]| match size_of::<K::OffsetType>() {
        4 => (Type::LONG, offsets.iter().flat_map(|&offset| (offset as u32).to_ne_bytes()).collect()),
        _ => (Type::LONG8, bytemuck::cast_slice(offsets).to_vec()),
    };
    for (pointer, context) in LINKS {
        if entries.iter().any(|(tag, _)| tag.context() == context) {
            let offset = finish(encoder.extra_directory()?, &entries, context)?;
            entries.push((pointer, offsets(&[offset])));
        }
    }
    let (mut directory, strips) = (encoder.image_directory()?, bytes.chunks(rows * row_bytes));
    let starts = strips.clone().map(|strip| directory.write_data(strip)).collect::<Result<Vec<_>, _>>()?;
    directory.write_data(&[0_u8][..bytes.len() % 2])?;
    entries.push((Tag::StripOffsets, offsets(&starts)));
    entries.push((Tag::StripByteCounts, offsets(&strips.map(|strip| strip.len() as u64).collect::<Vec<_>>())));
    finish(directory, &entries, Context::Tiff).map(drop)
}

/// Writes the entries that belong in this directory, and returns its offset.
fn finish<W: Write + Seek, K: TiffKind>(
    mut directory: DirectoryEncoder<W, K>,
    entries: &[(Tag, (Type, Vec<u8>))],
    context: Context,
) -> Result<u64> {
    for (tag, (kind, bytes)) in entries.iter().filter(|(tag, _)| tag.context() == context) {
        let entry = directory.write_entry_bytes(*kind, bytes)?;
        directory.extend_from(&[(TiffTag::from_u16_exhaustive(tag.number()), entry)].into_iter().collect());
        // Values and directories start at even offsets, which the encoder leaves to us.
        if directory.write_data(&[0_u8; 0][..])? % 2 == 1 {
            directory.write_data(0_u8)?;
        }
    }
    Ok(directory.finish_with_offsets()?.pointer.0)
}
