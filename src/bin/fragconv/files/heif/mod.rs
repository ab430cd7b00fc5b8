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
use mp4_atom::{Clap, ItemInfoEntry};

use self::boxes::Boxes;
use self::codec::Stream;
use self::items::{Grid, Items};
use self::streams::{ColourTags, Streams};
use self::tracks::Track;
use self::transforms::{Step, aperture, cropped, steps};
use super::picture::{
    Animation, Companion, GAIN_MAP, MAX_PIXELS, Metadata, NextFrame, Pages, Photo, Role, Source, Space, Xmp,
    check_frames, check_pixels,
};

/// Of a file that is no animation, such as a burst.
const MAX_PICTURES: usize = 1000;
const MAX_MAPS: usize = 16;
const XMP: &str = "application/rdf+xml";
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
    if let Some(entry) = tone_map {
        metadata.lost.push(GAIN_MAP);
        metadata.companions.extend(gain_map(items, entry.item_id));
    }
    let mut room = MAX_PIXELS;
    for (map, kind) in chain.iter().flat_map(|&item| items.auxiliaries(item)).take(MAX_MAPS) {
        let (role, what) = if kind.contains("gainmap") {
            (Role::GainMap, GAIN_MAP)
        } else {
            (Role::Map, "a map that cannot be decoded")
        };
        let xmp = xmp_of_map(items, map, &kind);
        // Newer phones describe one gain map in both ways.
        if let Some(same) = metadata.companions.iter_mut().find(|one| one.role == role && role == Role::GainMap) {
            same.xmp = Some(xmp);
            continue;
        }
        let fits = items.grid(map).ok().and_then(|grid| room.checked_sub((grid.size[0] * grid.size[1]) as u64));
        let Some((picture, _)) = fits.inspect(|&left| room = left).and_then(|_| decode(items, &[map]).ok()) else {
            metadata.lost.push(what);
            continue;
        };
        let name = kind.trim_end_matches('\0').rsplit(':').next().map(|name| if name == "2" { "depth" } else { name });
        metadata
            .companions
            .push(Companion { xmp: Some(xmp), ..Companion::new(role, name.unwrap_or_default(), picture) });
    }
    (metadata.colour_chunks, metadata.video) = (chunks, video.map(|video| video.to_vec().into()));
    let mut photo = Photo { picture, profile, metadata: metadata.settled() };
    for step in steps(&own) {
        photo = match step {
            Step::Turn(orientation) => photo.turned(orientation),
            Step::Crop(clap) => {
                // At a map's own size, the edges could lie inside its pixels.
                let size = [photo.picture.width(), photo.picture.height()];
                photo.metadata.companions.iter_mut().for_each(|map| map.picture = cropped(map.stretched(size), &clap));
                Photo { picture: cropped(photo.picture, &clap), ..photo }
            }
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

fn gain_map(items: &Items, tone_map: u32) -> Option<Companion> {
    const IN_BASE_COLOURS: u8 = 0x40;
    let (data, item) = (items.data(tone_map).ok()?, *items.targets(tone_map, b"dimg").get(1)?);
    let parameters = data.strip_prefix(&[0]).filter(|all| all.len() < 1000)?;
    // The other colours that it may apply in are the tone map's here, and the gain map's own in a JPEG.
    let profile = match (parameters.get(4)? & IN_BASE_COLOURS, items.properties(tone_map).colour()) {
        (0, (Some(profile), _)) => Some(profile),
        (0, (None, codes)) => {
            let codes = codes.map(|[primaries, transfer, ..]| vec![primaries as u8, transfer as u8, 0, 1])?;
            Some(Space::of_code_points(&[(*b"cICP", codes.into())])?.profile(false)?)
        }
        _ => None,
    };
    let map = Companion::new(Role::GainMap, "gain", decode(items, &[item]).ok()?.0);
    Some(Companion { parameters: Some(parameters.into()), profile, ..map })
}

/// With the `kind` of the map, for which a JPEG has no other place. Apple's own name it so.
fn xmp_of_map(items: &Items, map: u32, kind: &str) -> Vec<u8> {
    let describes = |entry: &&ItemInfoEntry| {
        entry.content_type.as_deref() == Some(XMP) && items.targets(entry.item_id, b"cdsc") == [map]
    };
    let own = items.entries.iter().take(MAX_PICTURES).find(describes).and_then(|entry| items.data(entry.item_id).ok());
    let mut xmp = own
        .and_then(|packet| Xmp::parse(String::from_utf8_lossy(&packet).trim_end_matches('\0')))
        .unwrap_or_else(Xmp::empty);
    xmp.add(&[("apdi:AuxiliaryImageType", kind.into())]);
    xmp.text().into()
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
    own(b"Exif", None).inspect(|data| metadata.take_boxed_exif(data));
    own(b"mime", Some(XMP)).inspect(|packet| metadata.take_xmp(packet));
    // Editors leave a gain map's XMP data in files that have none. The items tell.
    metadata.lost.retain(|&what| what != GAIN_MAP);
    metadata
}
