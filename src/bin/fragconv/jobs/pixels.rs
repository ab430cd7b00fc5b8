//! Pictures as a model's inputs and outputs: its layout, its size and its range of values.

use std::io::Cursor;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use fragconv::imaging::Levels;
use fragconv::{ElementType, Picture, Port, Samples, Tensor};
use image::imageops::FilterType;
use log::{info, warn};

use super::fit::{Fit, Placement};
use crate::files::picture::{Curve, DEFAULT_QUALITY, Format, Metadata, Photo, parse_range};
use crate::files::{npy, picture};
use crate::support::errors::usage;
use crate::support::values::finite;

/// In percent. With so many values past black or white, an output is hardly in a picture's range.
const MUCH_CLIPPED: usize = 26;

/// How pixels become a model's values.
#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Pictures")]
pub struct PixelArgs {
    /// The values that black and white become [default: what the type or a trial shows, else 0..1]
    #[arg(long, value_name = "LOW..HIGH", value_parser = parse_range, allow_hyphen_values = true)]
    pub range: Option<Range<f32>>,

    /// Then subtract this: one number, or one for each of the model's channels
    #[arg(long, value_name = "M,M,M", value_delimiter = ',', allow_hyphen_values = true, value_parser = finite)]
    mean: Vec<f32>,

    /// Then divide by this: one number, or one for each of the model's channels
    #[arg(long, value_name = "S,S,S", value_delimiter = ',', value_parser = finite)]
    std: Vec<f32>,

    /// The model's channels are blue, green, red
    #[arg(long)]
    pub bgr: bool,

    /// The output values that are black and white in a picture [default: likewise]
    #[arg(long, value_name = "LOW..HIGH", value_parser = parse_range, allow_hyphen_values = true)]
    pub output_range: Option<Range<f32>>,
}

/// What an output picture takes over from the picture that went in.
pub struct Origin {
    pub layout: Layout,
    pub photo: Photo,
    pub placement: Placement,
    /// If the file held linear light: the curve that `photo` was coded with for the model, and that light.
    light: Option<(Curve, Picture)>,
}

impl Origin {
    /// For a picture that was laid out channel by channel.
    pub fn planar(photo: Photo) -> Self {
        let (width, height, channels) = (photo.picture.width(), photo.picture.height(), photo.picture.channels());
        let placement = Placement::new([width, height], [width, height], Fit::Stretch);
        Self { layout: Layout { width, height, channels, channels_last: false }, photo, placement, light: None }
    }
}

/// An output as interleaved samples, with black at 0 and white at 1.
pub struct Values {
    pub samples: Vec<f32>,
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    /// A mask or a map, which is not in the colours of the picture that went in.
    pub is_map: bool,
}

impl Values {
    /// How many in a hundred are well past black or white.
    pub fn percent_clipped(&self) -> usize {
        100 * self.samples.iter().filter(|sample| !(-0.1..=1.1).contains(*sample)).count() / self.samples.len().max(1)
    }

    /// In 16 bits if `deep`, and else in 8.
    pub fn rounded(&self, deep: bool) -> Result<Samples> {
        let samples = &self.samples;
        if !samples.iter().all(|sample| sample.is_finite()) {
            bail!("the output has values that are infinite or not a number. Write it as .npy or .exr");
        }
        Ok(if deep {
            Samples::U16(samples.iter().map(|sample| (sample * 65_535.0).round() as u16).collect())
        } else {
            Samples::U8(samples.iter().map(|sample| (sample * 255.0).round() as u8).collect())
        })
    }

    /// `path` must name a picture format.
    pub fn save(self, path: &Path, origin: Option<&Origin>) -> Result<()> {
        let (format, name) = (Format::of_path(path).expect("it names a picture"), || path.display().to_string());
        format.check_size(self.width, self.height).with_context(name)?;
        let deep = origin.is_some_and(|origin| !matches!(origin.photo.picture.samples(), Samples::U8(_)));
        let origin = origin.filter(|_| !self.is_map);
        let is_linear = origin.is_some_and(|origin| origin.photo.linear_space().is_some());
        // A shader gets light as it is, so that may be of any strength.
        let is_light = is_linear && origin.is_some_and(|origin| origin.light.is_none());
        // Numbers that are no colours go into EXR as they are.
        let origin = origin.filter(|_| format != Format::Exr || is_light || self.percent_clipped() < MUCH_CLIPPED);
        let in_floats = format == Format::Exr || is_linear;
        let share = self.percent_clipped();
        let samples = if in_floats { Samples::F32(self.samples) } else { self.rounded(deep).with_context(name)? };
        if share >= MUCH_CLIPPED && !in_floats {
            warn!("{}: {share}% of the values are past black or white, and are cut off", path.display());
        }
        let mut picture = Picture::new(self.width, self.height, self.channels, samples)?;
        let (mut profile, mut metadata) = (None, Metadata::default());
        if let Some(Origin { photo, light, .. }) = origin {
            profile = if in_floats { photo.profile_for_floats() } else { photo.profile.clone() };
            metadata.colour_chunks = photo.metadata.colour_chunks.clone();
            if let Some((curve, source)) = light {
                let scale = picture.width() / source.width();
                let is_enlarged = scale > 1
                    && [picture.width(), picture.height()] == [source.width() * scale, source.height() * scale];
                picture = if is_enlarged { curve.decode_resized(&picture, source) } else { curve.decode(&picture) };
            }
        }
        picture::save(Photo { picture, profile, metadata }, path, format, DEFAULT_QUALITY)
    }
}

/// Whether a file is to be read as a `.npy` array and not as a picture.
pub fn is_array(path: &Path, bytes: &[u8]) -> bool {
    Format::of_content(bytes).is_none() && (bytes.starts_with(npy::MAGIC) || Format::of_path(path).is_none())
}

/// Decides where a picture goes, given the width and the height that the model declares.
pub type Placer<'a> = &'a mut dyn FnMut(&Picture, [Option<usize>; 2]) -> Result<Placement>;

#[derive(Clone, Copy)]
pub struct Layout {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    channels_last: bool,
}

impl Layout {
    fn shape(self) -> [usize; 3] {
        let Self { width, height, channels, channels_last } = self;
        if channels_last { [height, width, channels] } else { [channels, height, width] }
    }

    fn index(self, pixel: usize, channel: usize) -> usize {
        if self.channels_last { pixel * self.channels + channel } else { channel * self.width * self.height + pixel }
    }

    /// What `port` declares, with the picture's channels where it leaves them open. `place` is given the declared
    /// width and height.
    fn of_input(port: &Port, picture: &Picture, place: Placer) -> Result<(Self, Placement)> {
        let few = |length: Option<usize>| length.is_some_and(|length| (1..=4).contains(&length));
        let (channels, height, width, channels_last) = match *port.shape().unwrap_or(&[None; 4]) {
            [height, width] => (Some(1), height, width, false),
            [first, height, last] | [_, first, height, last] if few(last) && !few(first) => (last, first, height, true),
            [first, height, last] | [_, first, height, last] if few(first) || first.is_none() => {
                (first, height, last, false)
            }
            _ => bail!("the model's input {port} is not a picture of 1 to 4 channels. Give it a .npy file"),
        };
        let (placement, channels) =
            (place(picture, [width, height])?, channels.unwrap_or(if picture.channels() < 3 { 1 } else { 3 }));
        Ok((Self { width: placement.input[0], height: placement.input[1], channels, channels_last }, placement))
    }

    /// Where either end of the shape could be the channels, they are where the input had them.
    fn of_output(shape: &[usize], prefer_last: bool) -> Result<Self> {
        let few = |length: usize| (1..=4).contains(&length);
        let (channels, height, width, channels_last) = match *shape {
            [height, width] => (1, height, width, false),
            [a, b, c] | [1, a, b, c] if few(c) && (prefer_last || !few(a)) => (c, a, b, true),
            [a, b, c] | [1, a, b, c] if few(a) => (a, b, c, false),
            _ => bail!("an output of shape {shape:?} is not one picture of 1 to 4 channels. Write it as .npy"),
        };
        Ok(Self { width, height, channels, channels_last })
    }
}

impl PixelArgs {
    /// Reads a `.npy` array as it is, or a picture as `port` wants it.
    pub fn load(&self, path: &Path, port: &Port) -> Result<Tensor> {
        let bytes = std::fs::read(path).with_context(|| path.display().to_string())?;
        self.decode(&bytes, path, port, |picture| [picture.height(), picture.width()])
    }

    /// The same for a file's bytes. `size` gives a picture its height and width where the model leaves them open.
    pub fn decode(&self, bytes: &[u8], path: &Path, port: &Port, size: fn(&Picture) -> [usize; 2]) -> Result<Tensor> {
        let place: Placer = &mut |picture, [width, height]| {
            let [rows, columns] = size(picture);
            let frame = [width.unwrap_or(columns), height.unwrap_or(rows)];
            let placement = Placement::new([picture.width(), picture.height()], frame, Fit::Stretch);
            if !placement.changes_nothing() {
                info!("{}: {placement}", path.display());
            }
            Ok(placement)
        };
        Ok(self.decode_with(bytes, path, port, place)?.0)
    }

    pub fn decode_with(
        &self,
        bytes: &[u8],
        path: &Path,
        port: &Port,
        place: Placer,
    ) -> Result<(Tensor, Option<Origin>)> {
        let name = path.display().to_string();
        let mut read = || -> Result<_> {
            if is_array(path, bytes) {
                return Ok((npy::decode(bytes)?, None));
            }
            let (tensor, origin) = self.of_photo(picture::decode(Cursor::new(bytes), &name)?, port, place)?;
            if origin.photo.picture.channels().is_multiple_of(2) && !origin.layout.channels.is_multiple_of(2) {
                info!("{name}: the model takes no alpha, so it is left out");
            }
            Ok((tensor, Some(origin)))
        };
        read().with_context(|| name.clone())
    }

    pub fn of_photo(&self, mut photo: Photo, port: &Port, place: Placer) -> Result<(Tensor, Origin)> {
        let light = photo.linear_space().map(|_| {
            let curve = Curve::fitting(&photo.picture);
            let coded = curve.encode(&photo.picture);
            (curve, std::mem::replace(&mut photo.picture, coded))
        });
        let (layout, placement) = Layout::of_input(port, &photo.picture, place)?;
        let typed = Self { range: self.range.clone().or(Levels::of_type(port)), ..self.clone() };
        let tensor = typed.tensor(&fitted(photo.picture.clone(), &placement, layout.channels)?, layout, port)?;
        Ok((tensor, Origin { layout, photo, placement, light }))
    }

    /// Lays out interleaved samples from 0 to 1 as the model's values.
    pub fn tensor(&self, samples: &[f32], layout: Layout, port: &Port) -> Result<Tensor> {
        let mut values = vec![0.0; samples.len()];
        for (channel, levels) in self.input_levels(layout.channels)?.into_iter().enumerate() {
            let samples = samples.iter().skip(self.in_picture(channel, layout)).step_by(layout.channels);
            for (pixel, sample) in samples.enumerate() {
                values[layout.index(pixel, channel)] = levels.start + sample * (levels.end - levels.start);
            }
        }
        if port.element_type().is_some_and(ElementType::is_integer) {
            values.iter_mut().for_each(|value| *value = value.round());
        }
        let shape = match port.shape().map_or(4, <[_]>::len) {
            2 => vec![layout.height, layout.width],
            3 => layout.shape().to_vec(),
            _ => [&[1], &layout.shape()[..]].concat(),
        };
        Ok(Tensor::new(shape, values)?)
    }

    /// Whether the user has given the model's own scaling, which an output then has too.
    pub fn normalises(&self) -> bool {
        !self.mean.is_empty() || !self.std.is_empty()
    }

    /// With these ranges for black and white in an input and an output.
    pub fn with_ranges(&self, [input, output]: [Option<Range<f32>>; 2]) -> Self {
        Self { range: input, output_range: output, ..self.clone() }
    }

    /// The picture's channel that is the model's `channel`.
    fn in_picture(&self, channel: usize, layout: Layout) -> usize {
        if self.bgr && layout.channels >= 3 && channel < 3 { 2 - channel } else { channel }
    }

    /// The values of black and white in each of the model's channels.
    fn input_levels(&self, channels: usize) -> Result<Vec<Range<f32>>> {
        let each = |flag: &str, numbers: &[f32], default: f32| match numbers {
            [] => Ok(vec![default; channels]),
            [one] => Ok(vec![*one; channels]),
            _ if numbers.len() == channels => Ok(numbers.to_vec()),
            _ => Err(usage(format!("--{flag} has {} numbers, but there are {channels} channel(s)", numbers.len()))),
        };
        if self.std.contains(&0.0) {
            return Err(usage("--std is divided by, so it cannot be 0"));
        }
        let Range { start, end } = self.range.clone().unwrap_or(0.0..1.0);
        let pairs = each("mean", &self.mean, 0.0)?.into_iter().zip(each("std", &self.std, 1.0)?);
        Ok(pairs.map(|(mean, std)| (start - mean) / std..(end - mean) / std).collect())
    }

    pub fn values_of(&self, tensor: &Tensor, origin: Option<&Origin>) -> Result<Values> {
        let prefer_last = origin.is_some_and(|origin| origin.layout.channels_last);
        let layout = Layout::of_output(tensor.shape(), prefer_last)?;
        // An output with other channels than the input is a mask or a map, and not in the input's terms.
        let is_map = origin.is_some_and(|origin| origin.layout.channels != layout.channels);
        let levels = match self.output_range.clone().or(is_map.then_some(0.0..1.0)) {
            Some(range) => vec![range; layout.channels],
            None => self.input_levels(layout.channels)?,
        };
        let mut samples = vec![0.0; tensor.data().len()];
        for (channel, levels) in levels.into_iter().enumerate() {
            let samples = samples.iter_mut().skip(self.in_picture(channel, layout)).step_by(layout.channels);
            for (pixel, sample) in samples.enumerate() {
                *sample = (tensor.data()[layout.index(pixel, channel)] - levels.start) / (levels.end - levels.start);
            }
        }
        Ok(Values { samples, width: layout.width, height: layout.height, channels: layout.channels, is_map })
    }
}

/// The picture's samples from 0 to 1, in their place and with so many channels.
fn fitted(picture: Picture, placement: &Placement, channels: usize) -> Result<Vec<f32>> {
    let mut image = picture::into_image(picture);
    for [width, height] in [placement.scaled, placement.input].into_iter().filter(|&size| size != placement.picture) {
        picture::check_pixels(width as u64, height as u64).context("the model's input")?;
    }
    if placement.scaled != placement.picture {
        image = image.resize_exact(placement.scaled[0] as u32, placement.scaled[1] as u32, FilterType::Triangle);
    }
    // BT.601, which networks for grey are trained on; the image crate would use BT.709.
    let luma = |[red, green, blue, _]: [f32; 4]| green + 0.299 * (red - green) + 0.114 * (blue - green);
    let pixels = image.into_rgba32f().into_raw();
    let pixels =
        pixels.as_chunks::<4>().0.iter().map(|&rgba| if channels < 3 { [luma(rgba), rgba[3], 0.0, 0.0] } else { rgba });
    Ok(placement.lay_out(pixels.flat_map(|pixel| pixel.into_iter().take(channels)).collect()))
}
