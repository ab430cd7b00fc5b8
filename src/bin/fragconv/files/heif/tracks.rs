//! The tracks of an animated AVIF or HEIC.

use anyhow::{Context, Result, ensure};
use image::Delay;
use mp4_atom::{Elst, Mdhd, Stsz, StszSamples, Stts, Tkhd};

use super::boxes::{Boxes, Coded, is_alpha, part};
use crate::files::picture::check_frames;

pub struct Track<'a> {
    pub frames: Coded<'a>,
    pub size: [usize; 2],
    pub delays: Vec<Delay>,
    /// 0 is for ever.
    pub plays: u32,
    pub premultiplied: bool,
}

/// The colours and the alpha, if the file is an animation.
pub fn tracks(file: &[u8]) -> Result<Option<(Track<'_>, Option<Track<'_>>)>> {
    let all: Vec<_> = Boxes::of(file).inside(b"moov", 0).bodies(b"trak").map(Boxes::of).collect();
    let find = |handlers: &[&[u8]], is_auxiliary| {
        all.iter().find(|track| {
            let handler = track.inside(b"mdia", 0).body(b"hdlr").and_then(|body| body.get(8..12));
            let refers = |kind| track.inside(b"tref", 0).body(kind).is_some();
            handler.is_some_and(|handler| handlers.contains(&handler))
                && refers(b"auxl") == is_auxiliary
                && !refers(b"thmb")
        })
    };
    let Some(colour) = find(&[b"pict", b"vide"], false) else { return Ok(None) };
    let alpha = find(&[b"pict", b"auxv"], true).map(|alpha| track(file, alpha)).transpose()?;
    let holds_alpha = |track: &Track| {
        track.frames.properties[0].body(b"auxi").is_none_or(|name| is_alpha(&String::from_utf8_lossy(name)))
    };
    Ok(Some((track(file, colour)?, alpha.filter(holds_alpha))))
}

fn track<'a>(file: &'a [u8], track: &Boxes<'a>) -> Result<Track<'a>> {
    /// The fields of a visual sample entry, among which are its width and height.
    const ENTRY_BYTES: usize = 78;
    let media = track.inside(b"mdia", 0);
    let table = media.inside(b"minf", 0).inside(b"stbl", 0);
    let entries = table.inside(b"stsd", 8);
    let &(codec, entry) =
        entries.0.first().filter(|(_, body)| body.len() >= ENTRY_BYTES).context("a track has no format")?;
    let size = [24, 26].map(|at| usize::from(u16::from_be_bytes([entry[at], entry[at + 1]])));

    let check = |count: u64| check_frames(count, count * size[0] as u64 * size[1] as u64, "frames");
    let lengths = match table.get::<Stsz>()?.samples {
        StszSamples::Identical { count, size } => check(count.into()).map(|()| vec![size; count as usize])?,
        StszSamples::Different { sizes } => check(sizes.len() as u64).map(|()| sizes)?,
    };
    let mut pictures = Vec::new();
    for (mut start, samples) in table.chunks(lengths.len())? {
        for &length in &lengths[samples] {
            pictures.push(part(file, start, length.into())?.into());
            start += u64::from(length);
        }
    }
    let scale = media.get::<Mdhd>()?.timescale.max(1);
    let delay = |ticks: u32| match ticks.checked_mul(1000) {
        Some(above) => Delay::from_numer_denom_ms(above, scale),
        None => {
            Delay::from_numer_denom_ms((u64::from(ticks) * 1000 / u64::from(scale)).try_into().unwrap_or(u32::MAX), 1)
        }
    };
    let delays = table
        .get::<Stts>()?
        .entries
        .into_iter()
        .flat_map(|run| std::iter::repeat_n(delay(run.sample_delta), run.sample_count as usize));
    let delays: Vec<_> = delays.take(lengths.len()).collect();
    ensure!(
        !delays.is_empty() && [pictures.len(), delays.len()] == [lengths.len(); 2],
        "some of its frames are missing"
    );

    // An edit list that repeats does so for as long as the track lasts.
    let edits = track.inside(b"edts", 0);
    let once =
        edits.find::<Elst>()?.and_then(|list| Some(list.entries.first()?.segment_duration)).filter(|&once| once > 0);
    let plays = match (edits.body(b"elst"), once, track.get::<Tkhd>()?.duration) {
        (Some([_, _, _, flags, ..]), ..) if flags & 1 == 0 => 1,
        (_, Some(once), all) if all != u64::from(u32::MAX) => all.div_ceil(once).try_into().unwrap_or(0),
        _ => 0,
    };
    let frames = Coded { codec, properties: vec![entries.inside(&codec, ENTRY_BYTES)], pictures };
    Ok(Track { frames, size, delays, plays, premultiplied: track.inside(b"tref", 0).body(b"prem").is_some() })
}
