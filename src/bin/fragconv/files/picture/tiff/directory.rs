//! A TIFF's directories as EXIF fields, which they are, in a classic file and a BigTIFF alike.

use std::io::{Read, Seek};

use anyhow::{Context as _, Result};
use bytemuck::{cast_slice, pod_collect_to_vec as numbers};
use exif::{Context, Field, In, Rational, SRational, Tag, Value};
use tiff::Directory;
use tiff::decoder::Decoder;
use tiff::tags::{ByteOrder, IfdPointer, Tag as TiffTag, Type, ValueBuffer};

/// Reads values until their bytes add up to its budget. Entries can share their bytes, and so claim any number.
pub struct Directories<R: Read + Seek> {
    pub decoder: Decoder<R>,
    pub budget: u64,
}

impl<R: Read + Seek> Directories<R> {
    fn spend(&mut self, bytes: u64) -> Result<()> {
        self.budget = self.budget.checked_sub(bytes).context("its directories claim more data than it has")?;
        Ok(())
    }

    pub fn at(&mut self, offset: u64) -> Result<Directory> {
        let directory = self.decoder.read_directory(IfdPointer(offset))?;
        self.spend(directory.len() as u64).map(|()| directory)
    }

    /// It is empty if the tag is missing.
    pub fn numbers(&mut self, directory: &Directory, tag: u16) -> Result<Vec<u64>> {
        let Some((kind, bytes)) = self.bytes(directory, tag)? else { return Ok(Vec::new()) };
        Ok(match kind {
            Type::SHORT => numbers::<_, u16>(&bytes).into_iter().map(u64::from).collect(),
            Type::LONG | Type::IFD => numbers::<_, u32>(&bytes).into_iter().map(u64::from).collect(),
            Type::LONG8 | Type::IFD8 => numbers(&bytes),
            _ => bytes.into_iter().map(u64::from).collect(),
        })
    }

    /// As they lie in the file, whatever their type claims.
    pub fn block(&mut self, directory: &Directory, tag: u16) -> Option<Vec<u8>> {
        let (kind, mut bytes) = self.bytes(directory, tag).ok()??;
        ByteOrder::native().convert(kind, &mut bytes, self.decoder.byte_order());
        Some(bytes)
    }

    /// In this machine's order.
    fn bytes(&mut self, directory: &Directory, tag: u16) -> Result<Option<(Type, Vec<u8>)>> {
        let tag = TiffTag::from_u16_exhaustive(tag);
        let Some(entry) = directory.get(tag) else { return Ok(None) };
        self.spend(entry.count())?;
        let mut buffer = ValueBuffer::empty(entry.field_type());
        self.decoder.read_directory_tags(directory).find_tag_buf(tag, &mut buffer)?;
        buffer.set_byte_order(ByteOrder::native());
        Ok(Some((entry.field_type(), buffer.as_bytes().to_vec())))
    }

    /// The fields of these tags that can be read.
    pub fn fields(
        &mut self,
        directory: &Directory,
        context: Context,
        tags: impl IntoIterator<Item = u16>,
    ) -> Vec<Field> {
        let field = |number| {
            let (kind, bytes) = self.bytes(directory, number).ok()??;
            let mut value = value(kind, bytes)?;
            if let Value::Undefined(bytes, offset) = &mut value {
                // The decoder does not tell, but has just read up to their end.
                *offset = self.decoder.inner().stream_position().ok()?.saturating_sub(bytes.len() as u64) as u32;
            }
            Some(Field { tag: Tag(context, number), ifd_num: In::PRIMARY, value })
        };
        tags.into_iter().filter_map(field).collect()
    }

    /// The fields of the EXIF, GPS and interoperability directories that this one leads to.
    pub fn linked_fields(&mut self, directory: &Directory, context: Context) -> Vec<Field> {
        let mut fields = Vec::new();
        for &(pointer, linked) in LINKS.iter().filter(|(pointer, _)| pointer.context() == context) {
            let offset = self.numbers(directory, pointer.number()).ok().and_then(|offsets| offsets.first().copied());
            let Some(directory) = offset.and_then(|offset| self.at(offset).ok()) else { continue };
            let tags = directory.iter().map(|(tag, _)| tag.to_u16());
            fields.extend(self.fields(&directory, linked, tags.filter(|&tag| tag != Tag::InteropIFDPointer.number())));
            fields.extend(self.linked_fields(&directory, linked));
        }
        fields
    }
}

/// Each pointer, and the directory that it leads to. A directory comes before the one that points to it.
pub const LINKS: [(Tag, Context); 3] = [
    (Tag::InteropIFDPointer, Context::Interop),
    (Tag::ExifIFDPointer, Context::Exif),
    (Tag::GPSInfoIFDPointer, Context::Gps),
];

fn value(kind: Type, bytes: Vec<u8>) -> Option<Value> {
    Some(match kind {
        Type::BYTE => Value::Byte(bytes),
        Type::UNDEFINED => Value::Undefined(bytes, 0),
        Type::ASCII => {
            Value::Ascii(bytes.strip_suffix(&[0]).unwrap_or(&bytes).split(|&byte| byte == 0).map(Vec::from).collect())
        }
        Type::SHORT => Value::Short(numbers(&bytes)),
        Type::LONG => Value::Long(numbers(&bytes)),
        Type::LONG8 => Value::Long(
            numbers::<_, u64>(&bytes).into_iter().map(|number| number.try_into().ok()).collect::<Option<_>>()?,
        ),
        Type::SBYTE => Value::SByte(numbers(&bytes)),
        Type::SSHORT => Value::SShort(numbers(&bytes)),
        Type::SLONG => Value::SLong(numbers(&bytes)),
        Type::FLOAT => Value::Float(numbers(&bytes)),
        Type::DOUBLE => Value::Double(numbers(&bytes)),
        Type::RATIONAL => {
            Value::Rational(numbers(&bytes).into_iter().map(|[num, denom]: [u32; 2]| Rational { num, denom }).collect())
        }
        Type::SRATIONAL => Value::SRational(
            numbers(&bytes).into_iter().map(|[num, denom]: [i32; 2]| SRational { num, denom }).collect(),
        ),
        _ => return None,
    })
}

/// The way back.
pub fn entry(value: &Value) -> Option<(Type, Vec<u8>)> {
    Some(match value {
        Value::Byte(bytes) => (Type::BYTE, bytes.clone()),
        Value::Undefined(bytes, _) => (Type::UNDEFINED, bytes.clone()),
        Value::Ascii(texts) => (Type::ASCII, [texts.join(&0), vec![0]].concat()),
        Value::Short(all) => (Type::SHORT, cast_slice(all).into()),
        Value::Long(all) => (Type::LONG, cast_slice(all).into()),
        Value::SByte(all) => (Type::SBYTE, cast_slice(all).into()),
        Value::SShort(all) => (Type::SSHORT, cast_slice(all).into()),
        Value::SLong(all) => (Type::SLONG, cast_slice(all).into()),
        Value::Float(all) => (Type::FLOAT, cast_slice(all).into()),
        Value::Double(all) => (Type::DOUBLE, cast_slice(all).into()),
        Value::Rational(all) => {
            (Type::RATIONAL, all.iter().flat_map(|one| [one.num, one.denom]).flat_map(u32::to_ne_bytes).collect())
        }
        Value::SRational(all) => {
            (Type::SRATIONAL, all.iter().flat_map(|one| [one.num, one.denom]).flat_map(i32::to_ne_bytes).collect())
        }
        Value::Unknown(..) => return None,
    })
}

/// The tags that the crates have no name for.
pub const XMP: u16 = 700;
pub const IPTC: u16 = 33723;
pub const ICC_PROFILE: u16 = 34675;
pub const PHOTOSHOP: u16 = 34377;
/// A gain map's parameters by ISO 21496-1. It is among the tags that are free for any use.
pub const GAIN_PARAMETERS: u16 = 65496;
/// DNG's kinds of subfile.
pub const DEPTH_MAP: u32 = 8;
pub const GAIN_MAP: u32 = 32;
