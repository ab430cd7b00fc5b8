//! AVIF and HEIC, which are two codecs in one container. We read the container, and ffmpeg decodes what is in it.

mod boxes;
mod codec;
mod items;
mod planes;
mod streams;
mod tracks;
mod transforms;

use anyhow::{Context, Result};
use fragconv::Picture;
use mp4_atom::Clap;

use self::boxes::Boxes;
use self::codec::Stream;
use self::items::{Grid, Items};
use self::streams::{ColourTags, Streams};
use self::tracks::Track;
use self::transforms::{Step, aperture, cropped, steps};
use super::picture::{Animation, GAIN_MAP, GainMap, Metadata, NextFrame, Photo, Source, check_pixels};

/// Whether these first bytes are of AVIF or HEIF, which start as MP4 does.
pub fn is_heif(start: &[u8]) -> bool {
    const BRANDS: [&[u8]; 11] =
        [b"avif", b"avis", b"avio", b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"mif2", b"msf1"];
    start.get(4..12).and_then(|words| words.strip_prefix(b"ftyp")).is_some_and(|brand| BRANDS.contains(&brand))
}

/// Whether one such file follows another.
pub fn holds_several(bytes: &[u8]) -> bool {
    is_heif(bytes) && Boxes::of(bytes).bodies(b"ftyp").nth(1).is_some()
}

pub fn open<R>(file: &[u8]) -> Result<Source<R>> {
    let read = || match tracks::tracks(file)? {
        Some((colour, alpha)) => {
            let metadata = Items::of(file).map(|items| metadata(&items)).unwrap_or_default();
            animation(colour, alpha, metadata).map(Source::Animation)
        }
        None => still(&Items::of(file)?, Boxes::of(file).body(b"mpvd")).map(Source::Still),
    };
    read().context("the AVIF or HEIC data is cut off, damaged or of a kind that is not read")
}

/// `video` is a motion photo's.
fn still(items: &Items, video: Option<&[u8]>) -> Result<Photo> {
    /// A derived item may be derived from itself.
    const MAX_DEPTH: usize = 8;
    // A tone map is made of the picture and a gain map, and an identity only adds its own properties.
    let inner = |&item: &u32| {
        matches!(&items.kind(item), b"tmap" | b"iden").then(|| items.targets(item, b"dimg").first().copied())?
    };
    let mut chain: Vec<_> = std::iter::successors(Some(items.primary), inner).take(MAX_DEPTH).collect();
    chain.retain(|&item| items.kind(item) != *b"tmap");
    let (picture, (profile, chunks)) = decode(items, &chain)?;

    let own = items.all_properties(&chain);
    let mut metadata = metadata(items);
    let tone_map = items.entries.iter().find(|entry| entry.item_type == Some(b"tmap".into()));
    metadata.gain_map =
        tone_map.filter(|_| own.body(b"clap").is_none()).and_then(|entry| gain_map(items, entry.item_id));
    let auxiliaries = chain.iter().flat_map(|&item| items.auxiliaries(item));
    let (gain_maps, others): (Vec<_>, Vec<_>) = auxiliaries.partition(|name| name.contains("gainmap"));
    let lost = [
        (tone_map.is_some() || !gain_maps.is_empty(), GAIN_MAP),
        (!others.is_empty(), "the depth map or matte"),
        (items.count_pictures() > 1, "the file's other pictures"),
    ];
    metadata.lost.extend(lost.into_iter().filter_map(|(is_lost, what)| is_lost.then_some(what)));
    (metadata.colour_chunks, metadata.video) = (chunks, video.map(|video| video.to_vec().into()));
    let mut photo = Photo { picture, profile, metadata: metadata.settled() };
    for step in steps(&own) {
        photo = match step {
            Step::Turn(orientation) => photo.turned(orientation),
            Step::Crop(clap) => Photo { picture: cropped(photo.picture, &clap), ..photo },
        };
    }
    Ok(photo)
}

/// Each item of `chain` is derived from the next.
fn decode(items: &Items, chain: &[u32]) -> Result<(Picture, ColourTags)> {
    let colour = items.grid(*chain.last().context("it holds no picture")?)?;
    let alpha = items.alpha(chain, &colour)?;
    let properties = Boxes([&items.all_properties(chain).0[..], &colour.tiles.properties[0].0].concat());
    let premultiplied = chain.iter().any(|&item| !items.targets(item, b"prem").is_empty());
    let streams = Streams::new(&colour.tiles, alpha.as_ref().map(|grid| &grid.tiles), &properties, premultiplied)?;
    let joined = |(stream, grid): (&Stream, &Grid)| {
        stream.layout.join(grid.tiles.pictures.len(), grid.columns, grid.size, stream.decode()?)
    };
    let alpha = streams.alpha.as_ref().zip(alpha.as_ref()).map(joined).transpose()?;
    Ok((streams.picture(&joined((&streams.colour, &colour))?, alpha.as_ref())?, streams.colour_tags(&properties)))
}

/// `None` unless it can be applied in the picture's own colours, as a JPEG's is by default.
fn gain_map(items: &Items, tone_map: u32) -> Option<GainMap> {
    const IN_BASE_COLOURS: u8 = 0x40;
    let (data, item) = (items.data(tone_map).ok()?, *items.targets(tone_map, b"dimg").get(1)?);
    let parameters = data
        .strip_prefix(&[0])
        .filter(|all| all.len() < 1000 && all.get(4).is_some_and(|flags| flags & IN_BASE_COLOURS != 0))?;
    Some(GainMap::new(decode(items, &[item]).ok()?.0, parameters))
}

fn animation(colour: Track, alpha: Option<Track>, mut metadata: Metadata) -> Result<Animation> {
    let Track { frames, size, delays, plays, premultiplied } = colour;
    check_pixels(size[0] as u64, size[1] as u64)?;
    let properties = &frames.properties[0];
    let streams = Streams::new(&frames, alpha.as_ref().map(|alpha| &alpha.frames), properties, premultiplied)?;
    let (count, has_alpha, profile);
    (count, has_alpha, (profile, metadata.colour_chunks)) =
        (delays.len() as u32, alpha.is_some(), streams.colour_tags(properties));
    // A crop comes before any turn.
    let clap = properties.find::<Clap>()?;
    let shown = clap
        .as_ref()
        .and_then(|clap| aperture(size, clap))
        .map_or(size, |[.., width, height]| [width as usize, height as usize]);
    let streams = std::sync::Arc::new(streams);
    let start = Box::new(move || {
        let (mut colour, mut alpha) =
            (streams.colour.decode()?, streams.alpha.as_ref().map(Stream::decode).transpose()?);
        let (streams, clap, mut delays) = (streams.clone(), clap.clone(), delays.clone().into_iter());
        Ok(Box::new(move || {
            let colour = streams.colour.layout.join(1, 1, size, &mut colour)?;
            let picture = streams.picture(&colour, alpha.as_mut().map(|next| next()).transpose()?.as_ref())?;
            Ok((clap.iter().fold(picture, cropped), delays.next().context("a frame is missing")?))
        }) as NextFrame)
    });
    let animation = Animation { start, size: shown, count, plays, has_alpha, profile, metadata: metadata.settled() };
    Ok(steps(properties).fold(
        animation,
        |animation, step| if let Step::Turn(turn) = step { animation.turned(turn) } else { animation },
    ))
}

/// The orientation in the EXIF data only repeats what the boxes say.
fn metadata(items: &Items) -> Metadata {
    let mut metadata = Metadata::default();
    let describes = |item| items.targets(item, b"cdsc");
    let own = |kind: &[u8; 4], content: Option<&str>| {
        let all = items
            .entries
            .iter()
            .filter(|entry| entry.item_type == Some(kind.into()) && entry.content_type.as_deref() == content);
        // A gain map or a depth map may have its own.
        let mut all = all.map(|entry| entry.item_id).take(64);
        let item = all.find(|&item| describes(item).is_empty() || describes(item).contains(&items.primary))?;
        Some(items.data(item).unwrap_or_default())
    };
    if let Some(data) = own(b"Exif", None) {
        let after_offset =
            data.split_first_chunk().and_then(|(offset, rest)| rest.get(u32::from_be_bytes(*offset) as usize..));
        metadata.take_exif(after_offset.unwrap_or(&data));
    }
    own(b"mime", Some("application/rdf+xml")).inspect(|packet| metadata.take_xmp(packet));
    // Editors leave a gain map's XMP data in files that have none. The items tell.
    metadata.lost.retain(|&what| what != GAIN_MAP);
    metadata
}
