//! TIFF, with any number of pages. Each is copied to a file of its own, in a form that the decoder takes.

mod directory;
mod samples;
mod write;

use std::collections::HashSet;
use std::io::{BufRead, Cursor, Read, Seek, SeekFrom};

use anyhow::{Context as _, Result, ensure};
use exif::experimental::Writer;
use exif::{Context, Field, In, Tag, Value};
use tiff::Directory;
use tiff::decoder::Decoder;
use tiff::tags::{ByteOrder, Tag as TiffTag};

use self::directory::{DEPTH_MAP, Directories, GAIN_MAP, GAIN_PARAMETERS, ICC_PROFILE, IPTC, PHOTOSHOP, XMP};
pub use self::write::TiffWriter;
use super::colour::Inks;
use super::metadata::{Companion, DESCRIPTIVE, Exif, Role, iptc};
use super::stored::{Stored, unreadable};
use super::{Format, MAX_FRAMES, MAX_PIXELS, Metadata, Photo, check_frames, check_pixels, raw};

/// The tags that say how samples are stored, but for their order of bits and their place.
const LAYOUT: [u16; 17] = [256, 257, 258, 259, 262, 277, 278, 284, 292, 293, 317, 322, 323, 338, 339, 347, 530];
/// The orientation, and the resolution with its unit.
const GEOMETRY: [u16; 4] = [274, 282, 283, 296];
/// Photoshop's resources about channels: their names in two forms, their inks in two, and their numbers.
const CHANNEL_RESOURCES: [u16; 5] = [1006, 1045, 1007, 1077, 1053];
const MOST_MAPS: usize = 256;

/// The pages of a file that is known to be whole.
pub struct Tiff<R> {
    reader: R,
    length: u64,
    pages: Vec<Page>,
}

struct Page {
    offset: u64,
    /// Upright.
    size: [usize; 2],
    pixel_bytes: u64,
}

impl<R: BufRead + Seek> Tiff<R> {
    pub fn open(mut reader: R) -> Result<Self> {
        let length = reader.seek(SeekFrom::End(0))?;
        let mut pages = Self { reader, length, pages: Vec::new() };
        let found = pages.directories().and_then(|mut directories| survey(&mut directories, length));
        // The decoder gives up on a first directory that holds a sensor's values, or no pixels at all.
        ensure!(found.is_ok() || !pages.starts_as_raw()?, raw::REFUSAL);
        pages.pages = found?;
        Ok(pages)
    }

    fn directories(&mut self) -> Result<Directories<&mut R>> {
        self.reader.rewind()?;
        let decoder = Decoder::new(&mut self.reader).with_context(|| unreadable(Format::Tiff))?;
        Ok(Directories { decoder, budget: 3 * self.length })
    }

    fn starts_as_raw(&mut self) -> Result<bool> {
        const START_BYTES: u64 = 1 << 20;
        let mut start = Vec::new();
        self.reader.rewind()?;
        self.reader.by_ref().take(START_BYTES).read_to_end(&mut start)?;
        let read = exif::Reader::new().continue_on_error(true).read_raw(start);
        Ok(read.or_else(|error| error.distill_partial_result(drop)).is_ok_and(|first| {
            let has = |tag| first.get_field(tag, In::PRIMARY).is_some();
            let leads_on = has(Tag(Context::Tiff, TiffTag::SubIfd.to_u16())) && !has(Tag::StripOffsets);
            first.fields().any(raw::marks_raw) || leads_on && has(Tag::Make)
        }))
    }

    /// Each page's width and height, and the most bytes that a pixel of it takes once it is decoded.
    pub fn sizes(&self) -> Vec<([usize; 2], u64)> {
        self.pages.iter().map(|page| (page.size, page.pixel_bytes)).collect()
    }

    pub fn decode(&mut self, index: usize) -> Result<Photo> {
        let (offset, length) = (self.pages[index].offset, self.length);
        let mut directories = self.directories()?;
        let directory = directories.at(offset)?;
        let mut profile = directories.block(&directory, ICC_PROFILE);
        let inks = profile.as_deref().and_then(Inks::of);
        let picture =
            pixels(&mut directories, &directory, length, inks.as_ref()).with_context(|| unreadable(Format::Tiff))?;
        profile.take_if(|_| inks.is_some());

        let (mut metadata, resources) =
            (Metadata::default(), directories.block(&directory, PHOTOSHOP).unwrap_or_default());
        let extras = directories.numbers(&directory, TiffTag::ExtraSamples.to_u16()).unwrap_or_default();
        let (premultiplied, spots) =
            (extras.first() == Some(&1), extras.len().saturating_sub(1 - picture.channels() % 2));
        if spots > 0 {
            match copy(&mut directories, &directory, length, true).and_then(|file| samples::last_channels(&file, spots))
            {
                Ok(all) => {
                    metadata.companions.extend(all.into_iter().map(|one| Companion::new(Role::Spot, "spot", one)))
                }
                Err(_) => metadata.lost.push("the channels beside colour and alpha, which cannot be decoded,"),
            }
            let about_channels = iptc::resources(&resources).filter(|(number, ..)| CHANNEL_RESOURCES.contains(number));
            metadata.channel_resources = about_channels.flat_map(|(.., whole)| whole).copied().collect();
        }
        let mut room = 4 * MAX_PIXELS;
        for offset in directories.numbers(&directory, TiffTag::SubIfd.to_u16())?.into_iter().take(MOST_MAPS) {
            match map(&mut directories, offset, length, &mut room) {
                Ok(found) => metadata.companions.extend(found),
                Err(_) => metadata.lost.push("a map that cannot be decoded"),
            }
        }
        let mut fields = directories.fields(&directory, Context::Tiff, DESCRIPTIVE.into_iter().chain(GEOMETRY));
        fields.extend(directories.linked_fields(&directory, Context::Tiff));
        metadata.exif = Exif::new(&fields, directories.decoder.byte_order() == ByteOrder::LittleEndian);
        directories.block(&directory, XMP).inspect(|packet| metadata.take_xmp(packet));
        metadata.iptc = (directories.block(&directory, IPTC)).or_else(|| iptc::in_resources(&resources).map(Vec::from));
        Stored { picture, profile, premultiplied, metadata: metadata.settled() }.into_photo()
    }
}

/// Walks all directories, and decodes nothing.
fn survey(directories: &mut Directories<impl Read + Seek>, length: u64) -> Result<Vec<Page>> {
    let (mut next, mut seen, mut pages, mut previews) =
        (directories.decoder.ifd_pointer(), HashSet::new(), Vec::new(), Vec::new());
    let (mut total, mut is_cut) = (0, false);
    while let Some(offset) = next.map(|pointer| pointer.0) {
        let damaged = || unreadable(Format::Tiff);
        ensure!(seen.insert(offset), "{}: its pages form a cycle", damaged());
        ensure!(seen.len() as u64 <= MAX_FRAMES, "its pages are past the limit of {MAX_FRAMES}");
        let parent = directories.at(offset).with_context(damaged)?;
        next = parent.next();
        let mut family = Vec::new();
        for offset in
            [offset].into_iter().chain(directories.numbers(&parent, TiffTag::SubIfd.to_u16()).with_context(damaged)?)
        {
            let directory = directories.at(offset).with_context(damaged)?;
            let fields =
                directories.fields(&directory, Context::Tiff, [254, 256, 257, 258, 259, 262, 274, 277, 33422, 50706]);
            ensure!(!fields.iter().any(raw::marks_raw), raw::REFUSAL);
            family.push((offset, directory, fields));
        }
        // A thumbnail, a level of a pyramid or a mask. The picture itself may hang below such a directory.
        let is_page = |fields: &[Field]| number(fields, 254).unwrap_or(0) & 0b101 == 0;
        let (offset, directory, fields) = family.iter().find(|(.., fields)| is_page(fields)).unwrap_or(&family[0]);
        let mut size = [256, 257].map(|tag| number(fields, tag).unwrap_or(0) as usize);
        if number(fields, 274).is_some_and(|orientation| (5..=8).contains(&orientation)) {
            size.reverse();
        }
        let channels = if number(fields, 262) == Some(samples::PALETTE) { 3 } else { number(fields, 277).unwrap_or(1) };
        let pixel_bytes =
            u64::from(channels.min(u16::MAX.into()) * number(fields, 258).unwrap_or(1).min(32).div_ceil(8));
        let page = Page { offset: *offset, size, pixel_bytes };
        if !is_page(fields) {
            previews.push(page);
            continue;
        }
        check_pixels(size[0] as u64, size[1] as u64)?;
        is_cut |= chunks(directories, directory)
            .with_context(damaged)?
            .any(|(start, bytes)| start.saturating_add(bytes) > length);
        total += size[0] as u64 * size[1] as u64;
        pages.push(page);
    }
    check_frames(pages.len() as u64, total, "pages")?;
    // Some writers of single pages guess the last strip's length. The decoder finds out.
    ensure!(!is_cut || pages.len() == 1, "{}: a page lies past its end", unreadable(Format::Tiff));
    if pages.is_empty() {
        pages.extend(previews.into_iter().max_by_key(|page| page.size));
        pages.iter().try_for_each(|page| check_pixels(page.size[0] as u64, page.size[1] as u64))?;
    }
    Ok(pages)
}

fn number(fields: &[Field], tag: u16) -> Option<u32> {
    fields.iter().find(|field| field.tag.number() == tag)?.value.get_uint(0)
}

/// The start and the length of each strip or tile.
fn chunks<R: Read + Seek>(
    directories: &mut Directories<R>,
    page: &Directory,
) -> Result<impl Iterator<Item = (u64, u64)> + use<R>> {
    let [starts, lengths] = match page.contains(TiffTag::TileOffsets) {
        true => [TiffTag::TileOffsets, TiffTag::TileByteCounts],
        false => [TiffTag::StripOffsets, TiffTag::StripByteCounts],
    };
    Ok(directories.numbers(page, starts.to_u16())?.into_iter().zip(directories.numbers(page, lengths.to_u16())?))
}

/// The directory below a page at `offset`, if it holds a map of that. It may have as many pixels as there is `room` for.
fn map(
    directories: &mut Directories<impl Read + Seek>,
    offset: u64,
    length: u64,
    room: &mut u64,
) -> Result<Option<Companion>> {
    let directory = directories.at(offset)?;
    let fields = directories.fields(&directory, Context::Tiff, [254, 256, 257]);
    let role = match number(&fields, 254) {
        Some(DEPTH_MAP) => Role::Map,
        Some(GAIN_MAP) => Role::GainMap,
        _ => return Ok(None),
    };
    let [width, height] = [256, 257].map(|tag| u64::from(number(&fields, tag).unwrap_or(0)));
    check_pixels(width, height)?;
    *room = room.checked_sub(width * height).context("its maps are too large")?;
    let picture = pixels(directories, &directory, length, None)?;
    let [name, xmp, parameters, profile] = [Tag::ImageDescription.number(), XMP, GAIN_PARAMETERS, ICC_PROFILE]
        .map(|tag| directories.block(&directory, tag));
    let name = String::from_utf8_lossy(&name.unwrap_or_default()).trim_end_matches('\0').into();
    Ok(Some(Companion { role, picture, name, xmp, parameters, profile }))
}

fn pixels(
    directories: &mut Directories<impl Read + Seek>,
    page: &Directory,
    length: u64,
    inks: Option<&Inks>,
) -> Result<fragconv::Picture> {
    // The decoder has no palettes. Told that the page is grey, it yields the indices.
    let has_palette = directories.numbers(page, 262)? == [u64::from(samples::PALETTE)];
    let palette = has_palette.then(|| directories.numbers(page, TiffTag::ColorMap.to_u16())).transpose()?;
    samples::decode(&copy(directories, page, length, has_palette)?, palette.as_deref(), inks)
}

/// A file with this page alone. If it is `plain`, its samples are said to be grey, and none to be extra.
fn copy(
    directories: &mut Directories<impl Read + Seek>,
    page: &Directory,
    length: u64,
    plain: bool,
) -> Result<Vec<u8>> {
    const LOW_BIT_FIRST: [u64; 1] = [2];
    let tags = LAYOUT.into_iter().filter(|tag| !(plain && matches!(tag, 262 | 338)));
    let mut fields = directories.fields(page, Context::Tiff, tags);
    let grey = Field { tag: Tag::PhotometricInterpretation, ifd_num: In::PRIMARY, value: Value::Short(vec![1]) };
    fields.extend(plain.then_some(grey));
    // Old and new JPEG compression have their own order of bits.
    let is_jpeg = matches!(number(&fields, 259), Some(6 | 7));
    let is_reversed = directories.numbers(page, TiffTag::FillOrder.to_u16())? == LOW_BIT_FIRST && !is_jpeg;
    // Strips that are alike may share their bytes, but not so as to outgrow the largest samples.
    let area = [256, 257].map(|tag| u64::from(number(&fields, tag).unwrap_or(0))).iter().product::<u64>();
    let (mut room, mut data, mut is_cut) = ((length + 16 * area).min(u32::MAX.into()), Vec::new(), false);
    for (start, bytes) in chunks(directories, page)? {
        // Laid end to end, a strip that is cut off would go on into the next.
        ensure!(!is_cut, "a strip lies past its end");
        is_cut = start.saturating_add(bytes) > length;
        let (mut chunk, reader) = (Vec::new(), directories.decoder.inner());
        room = room.checked_sub(bytes.min(length)).context("its strips are too long")?;
        reader.seek(SeekFrom::Start(start))?;
        reader.take(bytes).read_to_end(&mut chunk)?;
        chunk.iter_mut().filter(|_| is_reversed).for_each(|byte| *byte = byte.reverse_bits());
        data.push(chunk);
    }
    let mut copy = Cursor::new(Vec::new());
    let (mut writer, slices) = (Writer::new(), data.iter().map(Vec::as_slice).collect::<Vec<_>>());
    fields.iter().for_each(|field| writer.push_field(field));
    if page.contains(TiffTag::TileOffsets) {
        writer.set_tiles(&slices, In::PRIMARY)
    } else {
        writer.set_strips(&slices, In::PRIMARY)
    }
    writer.write(&mut copy, directories.decoder.byte_order() == ByteOrder::LittleEndian)?;
    Ok(copy.into_inner())
}
