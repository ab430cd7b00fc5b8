//! AVIF and HEIC, which are two codecs in one container. We read the container, and ffmpeg decodes what is in it.

mod boxes;
mod codec;
mod items;
mod planes;
mod streams;
mod tracks;
mod transforms;

use anyhow::{Context, Result, ensure};
use fragconv::Picture;
use mp4_atom::Clap;

use self::boxes::Boxes;
use self::codec::Stream;
use self::items::{Grid, Items};
use self::streams::{ColourTags, Streams};
use self::tracks::Track;
use self::transforms::{Step, aperture, cropped, steps};
use super::picture::{
    Animation, GAIN_MAP, GainMap, Metadata, NextFrame, Pages, Photo, Source, check_frames, check_pixels,
};

/// Of a file that is no animation, such as a burst.
const MAX_PICTURES: usize = 1000;
const UNREADABLE: &str = "the AVIF or HEIC data is cut off, damaged or of a kind that is not read";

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

pub fn open(file: Vec<u8>) -> Result<Source<'static>> {
    if let Some((colour, alpha)) = tracks::tracks(&file).context(UNREADABLE)? {
        let metadata = Items::of(&file).map(|items| metadata(&items, items.primary)).unwrap_or_default();
        return animation(colour, alpha, metadata).map(Source::Animation).context(UNREADABLE);
    }
    let items = Items::of(&file).context(UNREADABLE)?;
    let pictures = items.pictures();
    ensure!(pictures.len() <= MAX_PICTURES, "its {} pictures are past the limit of {MAX_PICTURES}", pictures.len());
    let size = |&item: &u32| Ok((items.grid(*items.chain(item).last().context("it holds no picture")?)?.size, 8));
    let sizes = pictures.iter().map(size).collect::<Result<Vec<_>>>().context(UNREADABLE)?;
    let pixels = sizes.iter().map(|([width, height], _)| (width * height) as u64).sum();
    check_frames(sizes.len() as u64, pixels, "pictures")?;
    let decode = move |index: usize| {
        still(&Items::of(&file)?, pictures[index], Boxes::of(&file).body(b"mpvd")).context(UNREADABLE)
    };
    Source::of_pages(Pages { sizes, decode: Box::new(decode) })
}

/// `video` is a motion photo's.
fn still(items: &Items, item: u32, video: Option<&[u8]>) -> Result<Photo> {
    let chain = items.chain(item);
    let (picture, (profile, chunks)) = decode(items, &chain)?;

    let own = items.all_properties(&chain);
    let mut metadata = metadata(items, item);
    let is_own = |id| id == item || items.targets(id, b"dimg").first() == Some(&item);
    let tone_maps = items.entries.iter().filter(|entry| entry.item_type == Some(b"tmap".into()));
    let tone_map = tone_maps.take(MAX_PICTURES).find(|entry| is_own(entry.item_id));
    metadata.gain_map =
        tone_map.filter(|_| own.body(b"clap").is_none()).and_then(|entry| gain_map(items, entry.item_id));
    let auxiliaries = chain.iter().flat_map(|&item| items.auxiliaries(item));
    let (gain_maps, others): (Vec<_>, Vec<_>) = auxiliaries.partition(|name| name.contains("gainmap"));
    let lost =
        [(tone_map.is_some() || !gain_maps.is_empty(), GAIN_MAP), (!others.is_empty(), "the depth map or matte")];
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
fn metadata(items: &Items, picture: u32) -> Metadata {
    let mut metadata = Metadata::default();
    let describes = |item| items.targets(item, b"cdsc");
    let own = |kind: &[u8; 4], content: Option<&str>| {
        let all = items
            .entries
            .iter()
            .filter(|entry| entry.item_type == Some(kind.into()) && entry.content_type.as_deref() == content);
        // A gain map or a depth map may have its own.
        let mut all = all.map(|entry| entry.item_id).take(MAX_PICTURES);
        let item = all.find(|&item| describes(item).is_empty() || describes(item).contains(&picture))?;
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
