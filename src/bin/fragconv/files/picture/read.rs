//! Decoding: the format comes from the content, and the size is checked before the pixels are read.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use img_parts::Bytes;
use log::warn;

use super::colour::coded;
use super::stored::{self, decode_common};
use super::tiff::Tiff;
use super::{Animation, Format, Photo, exr, light, raw};

/// All that a picture file holds. Frames and pages are known to be there, and are decoded one at a time.
pub enum Source<'a> {
    Still(Photo),
    Animation(Animation),
    Pages(Pages<'a>),
}

/// Pictures that each have their own size and metadata.
pub struct Pages<'a> {
    /// Each one's width and height, and the most bytes that a pixel of it takes.
    pub sizes: Vec<([usize; 2], u64)>,
    pub decode: Box<dyn FnMut(usize) -> Result<Photo> + Send + 'a>,
}

impl<'a> Source<'a> {
    pub fn of_pages(mut pages: Pages<'a>) -> Result<Self> {
        if pages.sizes.len() > 1 { Ok(Self::Pages(pages)) } else { (pages.decode)(0).map(Self::Still) }
    }

    pub fn open(mut reader: impl BufRead + Seek + Send + 'a) -> Result<Self> {
        let start = reader.fill_buf()?;
        ensure!(!start.is_empty(), "the file is empty");
        ensure!(!raw::is_raw(start), raw::REFUSAL);
        let Some(format) = Format::of_content(start) else {
            bail!("this is not a {} picture. Convert it to one of those first", Format::LIST);
        };
        let stored = match format {
            Format::Tiff => {
                let mut tiff = Tiff::open(reader)?;
                return Self::of_pages(Pages {
                    sizes: tiff.sizes(),
                    decode: Box::new(move |index| tiff.decode(index)),
                });
            }
            Format::Exr => exr::decode(reader)?,
            _ => {
                drop(stored::open(&mut reader, format)?);
                let mut file = Vec::new();
                reader.rewind()?;
                reader.read_to_end(&mut file)?;
                let file = Bytes::from(file);
                match Animation::open(&file, format)? {
                    Some(animation) => return Ok(Self::Animation(animation)),
                    None => decode_common(file, format)?,
                }
            }
        };
        stored.into_photo().map(Self::Still)
    }

    /// For where one picture is all that can be used. `name` is for the warning.
    pub fn first(self, name: &str) -> Result<Photo> {
        let (count, unit, photo) = match self {
            Self::Still(photo) => return Ok(photo),
            Self::Animation(animation) => {
                (animation.count as usize, "frames", animation.photos()?.next().context("it has no frame")??)
            }
            Self::Pages(mut pages) => (pages.sizes.len(), "pages", (pages.decode)(0)?),
        };
        if count > 1 {
            warn!("{name}: only the first of its {unit} is read. It has {count}");
        }
        Ok(photo)
    }
}

/// Reads a picture file to be shown, so linear light is coded. An error names the file.
pub fn read(path: &Path) -> Result<Photo> {
    let name = path.display().to_string();
    let file = File::open(path).with_context(|| name.clone())?;
    let mut photo = decode(BufReader::new(file), &name).context(name)?;
    if let Some(space) = photo.linear_space() {
        photo.profile = space.coded().profile(photo.picture.channels() < 3);
        (photo.picture, photo.metadata.layers) = (light::mapped(&photo.picture, coded), None);
    }
    Ok(photo)
}

/// Decodes a picture; `name` is for warnings.
pub fn decode(source: impl BufRead + Seek + Send, name: &str) -> Result<Photo> {
    Source::open(source)?.first(name)
}

/// Whether a picture follows a whole one. A thumbnail or a page does not: what comes before it is cut off.
pub fn holds_several(bytes: &[u8]) -> bool {
    /// Compressed data looks like the start of a picture now and then.
    const MAX_TRIES: usize = 1 << 12;
    let first = Format::of_content(bytes);
    let could_start = |&at: &usize| {
        matches!(
            bytes[at..],
            [0x89, b'P', ..] | [0xff, 0xd8, ..] | [b'R', b'I', ..] | [b'G', b'I', ..] | [b'v', b'/', ..]
        ) || matches!(
            bytes[at..],
            [b'B', b'M', _, _, _, _, 0, 0, 0, 0, ..] | [b'I', b'I', _, 0, ..] | [b'M', b'M', 0, ..]
        )
    };
    let starts =
        (1..bytes.len()).rev().filter(could_start).filter_map(|at| Some((at, Format::of_content(&bytes[at..])?)));
    // A TIFF may keep a JPEG after all that is needed to read it.
    let starts = starts.filter(|&(_, format)| first != Some(Format::Tiff) || format != Format::Jpg);
    let mut starts = starts.take(MAX_TRIES).filter(|&(at, _)| Source::open(Cursor::new(&bytes[at..])).is_ok());
    starts.next().is_some_and(|(at, _)| match Source::open(Cursor::new(&bytes[..at])) {
        // A JPEG that announces a second picture, such as a gain map, is one file.
        Ok(Source::Still(Photo { metadata, .. })) if first == Some(Format::Jpg) => {
            let Ok(Source::Still(whole)) = Source::open(Cursor::new(bytes)) else { return true };
            metadata.video.is_none()
                && metadata.lost.is_empty()
                && metadata.companions.len() == whole.metadata.companions.len()
        }
        other => other.is_ok(),
    })
}
