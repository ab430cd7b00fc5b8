//! Picture files: whatever people have goes in, and as much of it as the format can hold comes out.

mod animation;
mod colour;
mod encode;
mod exr;
mod jpeg;
mod light;
mod metadata;
mod palette;
mod raw;
mod read;
mod recolour;
mod space;
mod stored;
mod tiff;
mod write;

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use fragconv::{Picture, Samples};
use image::DynamicImage;
use image::metadata::Orientation;
use img_parts::Bytes;

pub use self::tiff::TiffWriter;
pub use animation::{Animation, NextFrame};
pub use light::Curve;
pub use metadata::{Companion, GAIN_MAP, Metadata, Role, Xmp};
pub use raw::is_raw;
pub use read::{Pages, Source, decode, holds_several, read};
pub use space::Space;
pub use stored::Stored;
pub use write::{DEFAULT_QUALITY, save, warn_of};

/// The most pixels that a picture or a frame may have. A 200-megapixel camera stays below it.
pub const MAX_PIXELS: u64 = 1 << 28;
/// The most frames or pages of a file.
const MAX_FRAMES: u64 = 100_000;
/// Of all of those together. A tiny file can hold many empty frames of a huge canvas.
const MAX_TOTAL_PIXELS: u64 = 1 << 34;

const OTHER_SAMPLES: &str = "results have the samples of their inputs, which are of three kinds";

/// A PNG chunk's kind and contents.
pub type Chunk = ([u8; 4], Bytes);

/// An upright picture with straight alpha, and what its file said about it.
#[derive(Clone)]
pub struct Photo {
    pub picture: Picture,
    /// An EXR has one too, which says that it is linear light.
    pub profile: Option<Vec<u8>>,
    pub metadata: Metadata,
}

impl Photo {
    pub fn turned(mut self, orientation: Orientation) -> Self {
        self.metadata.turn([self.picture.width(), self.picture.height()], orientation);
        Self { picture: through_image(self.picture, |image| image.apply_orientation(orientation)), ..self }
    }

    fn space(&self) -> Option<Space> {
        Space::of(self.profile.as_deref(), &self.metadata.colour_chunks)
    }

    pub fn has_floats(&self) -> bool {
        matches!(self.picture.samples(), Samples::F32(_))
    }

    /// Its colour space, if its samples are floats that measure light.
    pub fn linear_space(&self) -> Option<Space> {
        self.has_floats().then(|| self.space())?.filter(Space::is_linear)
    }

    /// The profile for its samples as floats. Integers that no tag describes are sRGB, but floats are plain numbers.
    pub fn profile_for_floats(&self) -> Option<Vec<u8>> {
        match self.has_floats() || self.space().is_some() {
            true => self.profile.clone(),
            false => Space::srgb().profile(self.picture.channels() < 3),
        }
    }

    fn pixel_bytes(&self) -> u64 {
        let bytes = match self.picture.samples() {
            Samples::U8(_) => 1,
            Samples::U16(_) => 2,
            _ => 4,
        };
        let further = self.metadata.layers.iter().map(|layers| layers.channels().count()).sum::<usize>();
        bytes * (self.picture.channels() + self.metadata.companions.len() + further) as u64
    }
}

/// The formats that are read and written.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    #[value(alias = "apng")]
    Png,
    #[value(alias = "jpeg", alias = "jpe", alias = "jfif")]
    Jpg,
    Webp,
    Bmp,
    #[value(alias = "tif")]
    Tiff,
    Exr,
    Gif,
}

impl Format {
    pub const LIST: &str = "PNG, JPEG, WebP, GIF, BMP, TIFF or EXR";

    /// The format that a file's extension names, in either case.
    pub fn of_path(path: &Path) -> Option<Self> {
        Self::from_str(path.extension()?.to_str()?, true).ok()
    }

    /// The format that a file's first bytes show.
    pub fn of_content(start: &[u8]) -> Option<Self> {
        if start.starts_with(b"II+\0") || start.starts_with(b"MM\0+") {
            return Some(Self::Tiff);
        }
        Self::from_str(image::guess_format(start).ok()?.extensions_str().first()?, true).ok()
    }

    pub fn extension(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Png => "PNG",
            Self::Jpg => "JPEG",
            Self::Webp => "WebP",
            Self::Bmp => "BMP",
            Self::Tiff => "TIFF",
            Self::Exr => "EXR",
            Self::Gif => "GIF",
        }
    }

    pub fn holds_animation(self) -> bool {
        matches!(self, Self::Gif | Self::Png | Self::Webp)
    }

    /// Refuses a size that the format cannot record, so that no work is spent on it.
    pub fn check_size(self, width: usize, height: usize) -> Result<()> {
        let longest = match self {
            Self::Jpg | Self::Gif => 65_535,
            Self::Webp => 16_383,
            _ => usize::MAX,
        };
        ensure!(
            width.max(height) <= longest,
            "the result would be {width}x{height}, but {} holds at most {longest} pixels a side. Write a PNG",
            self.name()
        );
        Ok(())
    }
}

/// Refuses a size read from a header before any memory is spent on it.
pub fn check_pixels(width: u64, height: u64) -> Result<()> {
    ensure!(width > 0 && height > 0, "the header gives a size of {width}x{height}, which holds no pixels");
    ensure!(
        width.saturating_mul(height) <= MAX_PIXELS,
        "{width}x{height} is past the limit of {} megapixels. Cut it into parts",
        MAX_PIXELS / 1_000_000
    );
    Ok(())
}

/// The same for a file's frames or pages, which `what` names.
pub fn check_frames(count: u64, pixels: u64, what: &str) -> Result<()> {
    ensure!(count <= MAX_FRAMES, "its {what} are past the limit of {MAX_FRAMES}");
    ensure!(
        pixels <= MAX_TOTAL_PIXELS,
        "{count} {what} are past the limit of {} gigapixels in all",
        MAX_TOTAL_PIXELS / 1_000_000_000
    );
    Ok(())
}

/// The samples as floats, with integers scaled to 0..1.
pub fn floats(picture: &Picture) -> Vec<f32> {
    match picture.samples() {
        Samples::U8(values) => values.iter().map(|&value| f32::from(value) / 255.0).collect(),
        Samples::U16(values) => values.iter().map(|&value| f32::from(value) / 65_535.0).collect(),
        Samples::F32(values) => values.clone(),
        _ => unreachable!("{OTHER_SAMPLES}"),
    }
}

/// The same picture in floats, so that a result keeps its sign and its fractions.
pub fn in_floats(picture: &Picture) -> Picture {
    with_samples(picture, Samples::F32(floats(picture)))
}

fn with_samples(picture: &Picture, samples: Samples) -> Picture {
    Picture::new(picture.width(), picture.height(), picture.channels(), samples).expect("there are as many as before")
}

/// Has the image crate move the pixels.
pub fn through_image(picture: Picture, change: impl FnOnce(&mut DynamicImage)) -> Picture {
    let (channels, mut image) = (picture.channels(), into_image(picture));
    change(&mut image);
    let changed = from_image(image).expect("it is still a picture");
    if changed.channels() == channels {
        return changed;
    }
    // Grey floats came back as colour.
    let grey = floats(&changed).chunks(changed.channels()).flat_map(|pixel| pixel[2..].to_vec()).collect();
    Picture::new(changed.width(), changed.height(), channels, Samples::F32(grey)).expect("it has as many pixels")
}

fn from_image(image: DynamicImage) -> Result<Picture> {
    let (width, height, channels) = (image.width(), image.height(), image.color().channel_count());
    let samples = match image {
        DynamicImage::ImageLuma16(buffer) => Samples::U16(buffer.into_raw()),
        DynamicImage::ImageLumaA16(buffer) => Samples::U16(buffer.into_raw()),
        DynamicImage::ImageRgb16(buffer) => Samples::U16(buffer.into_raw()),
        DynamicImage::ImageRgba16(buffer) => Samples::U16(buffer.into_raw()),
        DynamicImage::ImageRgb32F(buffer) => Samples::F32(buffer.into_raw()),
        DynamicImage::ImageRgba32F(buffer) => Samples::F32(buffer.into_raw()),
        bytes => Samples::U8(bytes.into_bytes()),
    };
    Ok(Picture::new(width as usize, height as usize, channels.into(), samples)?)
}

/// Hands the samples to the image crate without a copy. It has no grey floats, so those become colour.
pub fn into_image(picture: Picture) -> DynamicImage {
    use image::ImageBuffer as Buffer;
    let (width, height, channels) = (picture.width() as u32, picture.height() as u32, picture.channels());
    let image = match (picture.into_samples(), channels) {
        (Samples::U8(values), 1) => Buffer::from_raw(width, height, values).map(DynamicImage::ImageLuma8),
        (Samples::U8(values), 2) => Buffer::from_raw(width, height, values).map(DynamicImage::ImageLumaA8),
        (Samples::U8(values), 3) => Buffer::from_raw(width, height, values).map(DynamicImage::ImageRgb8),
        (Samples::U8(values), _) => Buffer::from_raw(width, height, values).map(DynamicImage::ImageRgba8),
        (Samples::U16(values), 1) => Buffer::from_raw(width, height, values).map(DynamicImage::ImageLuma16),
        (Samples::U16(values), 2) => Buffer::from_raw(width, height, values).map(DynamicImage::ImageLumaA16),
        (Samples::U16(values), 3) => Buffer::from_raw(width, height, values).map(DynamicImage::ImageRgb16),
        (Samples::U16(values), _) => Buffer::from_raw(width, height, values).map(DynamicImage::ImageRgba16),
        (Samples::F32(values), 1) => {
            let values = values.iter().flat_map(|&grey| [grey; 3]).collect();
            Buffer::from_raw(width, height, values).map(DynamicImage::ImageRgb32F)
        }
        (Samples::F32(values), 2) => {
            let values = values.as_chunks().0.iter().flat_map(|&[grey, alpha]| [grey, grey, grey, alpha]).collect();
            Buffer::from_raw(width, height, values).map(DynamicImage::ImageRgba32F)
        }
        (Samples::F32(values), 3) => Buffer::from_raw(width, height, values).map(DynamicImage::ImageRgb32F),
        (Samples::F32(values), _) => Buffer::from_raw(width, height, values).map(DynamicImage::ImageRgba32F),
        _ => unreachable!("{OTHER_SAMPLES}"),
    };
    image.expect("a picture has one sample per pixel and channel")
}

/// Reads the value of `--range`: what a network calls black and white.
pub fn parse_range(text: &str) -> Result<Range<f32>, String> {
    let number = |text: &str| text.trim().parse().ok().filter(|value: &f32| value.is_finite());
    let ends = text.split_once("..").or_else(|| text.split_once([',', ':']));
    let range = ends.and_then(|(black, white)| Some(number(black)?..number(white)?));
    range.filter(|range| range.start != range.end).ok_or("give two different numbers, as in 0..255 or -1..1".into())
}
