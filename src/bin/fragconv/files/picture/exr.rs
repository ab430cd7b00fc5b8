//! OpenEXR: linear light, multiplied by alpha, in any number of named channels.

use std::io::{BufRead, Cursor, Seek, Write};

use anyhow::{Context, Result, ensure};
use exr::meta::MetaData;
use exr::meta::header::Header;
use exr::prelude::{
    AnyChannel, AnyChannels, Encoding, FlatSamples, Image, ImageAttributes, IntegerBounds, Layer, LayerAttributes,
    ReadChannels, ReadLayers, Vec2, WritableImage,
};
use fragconv::{Picture, Samples};

use super::metadata::blob;
use super::metadata::{Companion, Layers, Metadata, Role};
use super::space::{REC_709, Space};
use super::stored::{Stored, unreadable};
use super::{Format, MAX_PIXELS, check_pixels, floats};
use exr::prelude::Text;

/// Of all channels together: as many as the largest picture has with alpha.
const MAX_SAMPLES: u64 = 4 * MAX_PIXELS;

pub(super) fn decode(mut source: impl BufRead + Seek) -> Result<Stored> {
    let headers = MetaData::read_from_buffered(&mut source, false).with_context(|| unreadable(Format::Exr))?.headers;
    let window = headers.first().context("it holds no picture")?.shared_attributes.display_window;
    let area = |size: Vec2<usize>| check_pixels(size.0 as u64, size.1 as u64).map(|()| size.area() as u64);
    let count =
        |header: &Header| Ok(area(header.layer_size)?.max(area(window.size)?) * header.channels.list.len() as u64);
    let samples = headers.iter().map(count).sum::<Result<u64>>()?;
    ensure!(samples <= MAX_SAMPLES, "its channels hold {samples} samples, past the limit of {MAX_SAMPLES}");
    let (main, names) = picture_channels(&headers)?;

    source.rewind()?;
    let reader = exr::prelude::read().no_deep_data().largest_resolution_level().all_channels().all_layers();
    let mut image = reader.all_attributes().from_buffered(source).with_context(|| unreadable(Format::Exr))?;
    let (part, channels) = (&mut image.layer_data[main], names.len());
    let (bounds, list) = (part.absolute_bounds(), &mut part.channel_data.list);
    let (mut samples, mut overscan) = (vec![0.0; window.size.area() * channels], Vec::new());
    for (at, name) in names.iter().enumerate() {
        let index = list.iter().position(|channel| channel.name == **name).expect("its header named it");
        let plane = list.remove(index).sample_data;
        let shown = Scaling { window, size: window.size }.shown(&plane, bounds);
        samples[at..]
            .iter_mut()
            .step_by(channels)
            .zip(shown.values_as_f32())
            .for_each(|(sample, value)| *sample = value);
        overscan.extend((!window.contains(bounds)).then_some(plane));
    }
    // A flame gives light and covers nothing, which straight alpha cannot say.
    let glows = |pixel: &[f32]| {
        channels % 2 == 0 && pixel[channels - 1] <= 0.0 && pixel[..channels - 1].iter().any(|&value| value != 0.0)
    };
    let glow_of = |at: usize| {
        FlatSamples::F32(samples.chunks(channels).map(|pixel| if glows(pixel) { pixel[at] } else { 0.0 }).collect())
    };
    let glow = if samples.chunks(channels).any(glows) { (0..channels - 1).map(glow_of).collect() } else { Vec::new() };

    let chromaticities = image.attributes.chromaticities.map(|all| [all.white, all.red, all.green, all.blue]);
    let space = Space::linear(chromaticities.map_or(REC_709, |all| all.map(|Vec2(x, y)| [x, y])));
    Ok(Stored {
        picture: Picture::new(window.size.0, window.size.1, channels, Samples::F32(samples))?,
        profile: space.profile(channels < 3),
        premultiplied: true,
        metadata: Metadata::of_layers(Layers {
            image: image.into(),
            main,
            names,
            overscan: overscan.into(),
            glow: glow.into(),
        }),
    })
}

/// The part that holds the picture, and the names of its colours and its alpha.
fn picture_channels(headers: &[Header]) -> Result<(usize, Vec<String>)> {
    let names =
        |header: &Header| header.channels.list.iter().map(|channel| channel.name.to_string()).collect::<Vec<_>>();
    let parts: Vec<_> = headers.iter().map(names).collect();
    ensure!(
        !parts.iter().flatten().any(|name| name == "RY"),
        "it is stored as luminance and chroma, which is not read"
    );
    ensure!(headers.iter().all(|header| !header.deep), "it holds deep data, which is not read");
    // Renderers put a pass's name in front, as in `View.Combined.R`.
    let mut found = Vec::new();
    for (part, names) in parts.iter().enumerate() {
        for prefix in names.iter().map(|name| &name[..name.rfind('.').map_or(0, |dot| dot + 1)]) {
            for (rank, colours) in [&["R", "G", "B"][..], &["Y"]].into_iter().enumerate() {
                let named = |letter: &&str| Some(format!("{prefix}{letter}")).filter(|name| names.contains(name));
                let Some(colours) = colours.iter().map(named).collect::<Option<Vec<_>>>() else { continue };
                let rank = (!prefix.is_empty(), rank, !prefix.ends_with("Combined."), part);
                found.push((rank, colours.into_iter().chain(named(&"A")).collect()));
            }
        }
    }
    let lone = parts[0].first().map(|name| (0, vec![name.clone()]));
    found.into_iter().min().map(|((.., part), names)| (part, names)).or(lone).context("it has no channel")
}

/// A display window that gets a new size, and its corner at the origin.
#[derive(Clone, Copy)]
struct Scaling {
    window: IntegerBounds,
    size: Vec2<usize>,
}

/// The start and the length along each axis.
fn spans(area: IntegerBounds) -> [[i64; 2]; 2] {
    [[area.position.0.into(), area.size.0 as i64], [area.position.1.into(), area.size.1 as i64]]
}

impl Scaling {
    /// What holds both the new window and all that lay at `bounds`.
    fn area(self, bounds: IntegerBounds) -> Result<IntegerBounds> {
        let [[left, right], [top, bottom]] = [0, 1].map(|axis| {
            let ([start, length], [corner, shown]) = (spans(bounds)[axis], spans(self.window)[axis]);
            let new = [self.size.0, self.size.1][axis] as i64;
            let moved = |at: i64| (2 * (at - corner) * new + shown).div_euclid(2 * shown);
            [moved(start).min(0), moved(start + length).max(new)]
        });
        let size = [right - left, bottom - top].map(|side| side as u64);
        ensure!(
            size[0].saturating_mul(size[1]) <= MAX_SAMPLES,
            "with the pixels outside its display window, it would be {}x{}",
            size[0],
            size[1]
        );
        Ok(IntegerBounds::new((left as i32, top as i32), (size[0] as usize, size[1] as usize)))
    }

    /// The new `area` of samples that lay at `bounds`. Each takes the nearest, since depths and ids do not mix.
    fn resampled(self, samples: &FlatSamples, bounds: IntegerBounds, area: IntegerBounds) -> FlatSamples {
        let [columns, rows] = [0, 1].map(|axis| {
            let [[start, length], [corner, shown], [first, count]] =
                [bounds, self.window, area].map(|it| spans(it)[axis]);
            let new = [self.size.0, self.size.1][axis] as i64;
            let nearest = |at: i64| corner - start + ((2 * at + 1) * shown).div_euclid(2 * new);
            (first..first + count)
                .map(nearest)
                .map(|at| (0..length).contains(&at).then_some(at as usize))
                .collect::<Vec<_>>()
        });
        let places = rows.iter().flat_map(|&y| columns.iter().map(move |&x| Some(y? * bounds.size.0 + x?)));
        match samples {
            FlatSamples::F16(old) => {
                FlatSamples::F16(places.map(|at| at.map(|at| old[at]).unwrap_or_default()).collect())
            }
            FlatSamples::F32(old) => FlatSamples::F32(places.map(|at| at.map_or(0.0, |at| old[at])).collect()),
            FlatSamples::U32(old) => FlatSamples::U32(places.map(|at| at.map_or(0, |at| old[at])).collect()),
        }
    }

    fn shown(self, samples: &FlatSamples, bounds: IntegerBounds) -> FlatSamples {
        self.resampled(samples, bounds, IntegerBounds::from_dimensions(self.size))
    }
}

/// The channels beside the picture, for a format that holds each as a picture of its own.
pub(super) fn further_channels(layers: &Layers, [width, height]: [usize; 2]) -> impl Iterator<Item = Companion> {
    let scaling = Scaling { window: layers.image.attributes.display_window, size: Vec2(width, height) };
    layers.channels().map(move |(channel, bounds)| {
        let samples = Samples::F32(scaling.shown(&channel.sample_data, bounds).values_as_f32().collect());
        let picture = Picture::new(width, height, 1, samples).expect("it has a sample for each pixel");
        Companion::new(Role::Map, &channel.name.to_string(), picture)
    })
}

/// As further channels. A view is light like the picture, and a gain map needs its numbers beside it.
fn add_companion(layer: &mut Layer<AnyChannels<FlatSamples>>, one: &Companion, size: Vec2<usize>) -> Result<()> {
    let (list, channels) = (&mut layer.channel_data.list, one.picture.channels());
    let base: String = match one.role {
        Role::View(_) => "view".into(),
        Role::GainMap => "gainMap".into(),
        _ => one.name.chars().filter(|letter| letter.is_ascii_graphic()).take(200).collect(),
    };
    let is_free = |name: &String| {
        !name.is_empty() && list.iter().all(|other| other.name != **name && other.name != *format!("{name}.R"))
    };
    let mut names = [base.clone()].into_iter().chain((2..).map(|number| format!("{base}{number}")));
    let (name, mut samples) =
        (names.find(is_free).expect("they have no end"), floats(&one.stretched([size.0, size.1])));
    let ends: &[_] = match (one.role, channels) {
        (Role::View(_), _) | (_, 3..) => &[".R", ".G", ".B"],
        _ => &[""],
    };
    if let Role::View(_) = one.role {
        let space = Space::of(one.profile.as_deref(), &[]).unwrap_or_else(Space::srgb);
        space.make_linear_srgb(&mut samples, channels, true)?;
        layer.attributes.multi_view_names.get_or_insert_with(|| vec!["main".into()]).push(name.as_str().into());
    }
    for (at, end) in ends.iter().enumerate() {
        let plane = samples.chunks(channels).map(|pixel| pixel[if channels < 3 { 0 } else { at }]).collect();
        list.push(AnyChannel::new(&*format!("{name}{end}"), FlatSamples::F32(plane)));
    }
    for (end, data) in [("xmp", &one.xmp), ("parameters", &one.parameters)] {
        let data = data.clone().filter(|_| one.role == Role::GainMap);
        layer.attributes.other.extend(data.map(|data| (Text::from(&*format!("{name}.{end}")), blob(data))));
    }
    Ok(())
}

pub(super) fn encode(picture: &Picture, metadata: &Metadata, mut sink: impl Write) -> Result<()> {
    let (size, channels, samples) = (Vec2(picture.width(), picture.height()), picture.channels(), floats(picture));
    let (source, colours) = (metadata.layers.as_ref(), channels - 1 + channels % 2);
    let mut attributes =
        source.map_or_else(|| ImageAttributes::with_size(size), |source| source.image.attributes.clone());
    let scaling = Scaling { window: attributes.display_window, size };
    attributes.display_window = IntegerBounds::from_dimensions(size);
    let layer = |attributes: &LayerAttributes, bounds, list: &[AnyChannel<FlatSamples>]| {
        let area = scaling.area(bounds)?;
        let attributes = LayerAttributes {
            layer_position: area.position,
            original_data_window: None,
            preview: None,
            horizontal_density: metadata.resolution.map(|[across, _]| across as f32),
            ..attributes.clone()
        };
        let moved = |channel: &AnyChannel<_>| {
            AnyChannel::new(channel.name.clone(), scaling.resampled(&channel.sample_data, bounds, area))
        };
        let list = AnyChannels::sort(list.iter().map(moved).collect());
        anyhow::Ok(Layer::new(area.size, attributes, Encoding::FAST_LOSSLESS, list))
    };
    let mut layers = match source {
        Some(source) => (source.image.layer_data.iter())
            .map(|old| layer(&old.attributes, old.absolute_bounds(), &old.channel_data.list))
            .collect::<Result<_>>()?,
        None => vec![layer(&LayerAttributes::default(), scaling.window, &[])?],
    };

    // Many readers know no Y, so grey is written so only where it was read so.
    let same = source.filter(|source| source.names.len() == channels);
    let plain = ["R", "G", "B", "A"][..4 - channels % 2].iter().map(|&name| name.to_owned()).collect();
    let names = same.map_or(plain, |source| source.names.clone());
    let main = source.map_or(0, |source| source.main);
    let (area, list) = (layers[main].absolute_bounds(), &mut layers[main].channel_data.list);
    list.retain(|channel| !names.contains(&channel.name.to_string()));
    for (at, name) in names.iter().enumerate() {
        let is_alpha = channels > colours && at + 1 == names.len();
        let value = |pixel: &[f32]| match pixel.get(colours) {
            Some(&alpha) if is_alpha => alpha,
            alpha => pixel[at % colours] * alpha.unwrap_or(&1.0),
        };
        let mut plane: Vec<_> = samples.chunks(channels).map(value).collect();
        if let Some(glow) = same.and_then(|source| source.glow.get(at)) {
            plane
                .iter_mut()
                .zip(scaling.shown(glow, scaling.window).values_as_f32())
                .for_each(|(value, glow)| *value += glow);
        }
        if area.size != size {
            let old = same
                .and_then(|source| Some((source.overscan.get(at)?, source.image.layer_data[main].absolute_bounds())));
            let mut whole = old.map_or(vec![0.0; area.size.area()], |(old, bounds)| {
                scaling.resampled(old, bounds, area).values_as_f32().collect()
            });
            let rows = whole.chunks_mut(area.size.0).skip(-area.position.1 as usize);
            for (row, shown) in rows.zip(plane.chunks(size.0)) {
                row[-area.position.0 as usize..][..size.0].copy_from_slice(shown);
            }
            plane = whole;
        }
        list.push(AnyChannel::new(name.as_str(), FlatSamples::F32(plane)));
    }
    if metadata.is_stripped {
        attributes.other.clear();
        for LayerAttributes { owner, comments, capture_date, longitude, latitude, altitude, other, .. } in
            layers.iter_mut().map(|layer| &mut layer.attributes)
        {
            (*owner, *comments, *capture_date, *longitude, *latitude, *altitude, *other) = Default::default();
        }
    }
    let mut others = metadata.companions.iter().filter(|one| !matches!(one.role, Role::Preview(_)));
    others.try_for_each(|one| add_companion(&mut layers[main], one, size))?;
    layers[main].channel_data.list.sort_by(|a, b| a.name.cmp(&b.name));
    metadata.describe_layer(&mut layers[main].attributes)?;
    // The encoder would hide a full disk in an error of its own.
    let mut bytes = Cursor::new(Vec::new());
    Image::from_layers(attributes, layers).write().to_buffered(&mut bytes)?;
    Ok(sink.write_all(bytes.get_ref())?)
}
