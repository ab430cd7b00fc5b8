//! A movie in fragments, whose header has grown. New tracks get fragments of their own, after all of ffmpeg's, so that
//! its indexes of segments stay true.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use mp4_atom::{Encode, Mfhd, Moof, Stsc, Stss, StszSamples, Tfdt, Tfhd, Traf, Trex, Trun, TrunEntry, TrunSamples};

use super::track::{Timing, Track, edited, encoded, samples_head, table};
use crate::files::boxes::{Boxes, boxed};
use crate::files::video::ebml::value;
use crate::files::video::header::atom;

/// A sample's flags.
const KEY_FRAME: u32 = 0x0200_0000;
const OTHER_FRAME: u32 = 0x0101_0000;

/// As the header has it: with its description, and no samples.
pub fn emptied(track: &Track) -> Result<Track> {
    let trak = edited(&track.trak, &mut |kind, _| {
        Ok(match kind {
            b"stts" | b"stsc" => Some(boxed(kind, &[0; 8])),
            b"ctts" | b"cslg" | b"stss" | b"stps" | b"sdtp" | b"sbgp" => Some(Vec::new()),
            _ => None,
        })
    })?;
    Ok(Track { trak, sizes: StszSamples::Different { sizes: Vec::new() }, chunks: Vec::new(), ..track.clone() })
}

/// The body of the box that says which tracks have fragments, with all of these in it.
pub fn announced(old: &[u8], tracks: &[Track]) -> Result<Vec<u8>> {
    let mut all = old.to_vec();
    for track in tracks.iter().skip(Boxes::of(old).bodies(b"trex").count()) {
        Trex { track_id: track.id()?, default_sample_description_index: 1, ..Trex::default() }.encode(&mut all)?;
    }
    Ok(all)
}

/// The fragments of the file at `path`, and then those of `more` tracks.
pub fn copy(path: &Path, more: &[Track], sink: &mut (impl Write + Seek)) -> Result<()> {
    let (mut file, mut count, mut index) = (BufReader::new(File::open(path)?), 0, Vec::new());
    // The header and its own samples have been written, so all that follows has moved by the same distance.
    let mut shift = None;
    while let (start, Ok((kind, length))) = (file.stream_position()?, atom(&mut file)) {
        let (kind, end) = (kind.to_be_bytes(), file.stream_position()?.saturating_add(length));
        if shift.is_some() || matches!(&kind, b"moof" | b"sidx" | b"styp" | b"prft") {
            let shift = *shift.get_or_insert(sink.stream_position()?.wrapping_sub(start));
            if matches!(&kind, b"moof" | b"mfra") {
                let mut body = Vec::new();
                file.by_ref().take(length).read_to_end(&mut body)?;
                match moved(&kind, &body, shift) {
                    last if &kind == b"mfra" => index = last,
                    fragment => sink.write_all(&fragment).map(|()| count += 1)?,
                }
            } else {
                file.seek(SeekFrom::Start(start))?;
                io::copy(&mut file.by_ref().take(end - start), sink)?;
            }
        }
        file.seek(SeekFrom::Start(end))?;
    }
    more.iter().try_for_each(|track| write_track(track, &mut count, sink))?;
    Ok(sink.write_all(&index)?)
}

/// A box of ffmpeg's, with `shift` added to the places in the file that it names.
fn moved(kind: &[u8; 4], old: &[u8], shift: u64) -> Vec<u8> {
    let add = |place: &mut [u8]| place.copy_from_slice(&value(place).wrapping_add(shift).to_be_bytes());
    let mut body = old.to_vec();
    match (kind, old) {
        (b"moof" | b"traf" | b"mfra", _) => {
            body = Boxes::of(old).0.iter().flat_map(|(kind, body)| moved(kind, body, shift)).collect()
        }
        (b"tfhd", [_, _, _, flags, ..]) if flags & 1 != 0 => body.get_mut(8..16).into_iter().for_each(add),
        // Each entry has a time, a place and three numbers of one byte.
        (b"tfra", [1, _, _, _, _, _, _, _, 0, 0, 0, 0, _, _, _, _, ..]) => {
            body[16..].as_chunks_mut::<19>().0.iter_mut().for_each(|entry| add(&mut entry[8..16]))
        }
        _ => {}
    }
    boxed(kind, &body)
}

/// Each chunk becomes a fragment. They are numbered on from `count`.
fn write_track(track: &Track, count: &mut u32, sink: &mut impl Write) -> Result<()> {
    let (mut file, mut timing, table) = (File::open(&track.file)?, track.timing()?, table(&track.trak));
    let (keys, runs) = (table.find::<Stss>()?, table.get::<Stsc>()?.entries);
    for (number, (start, samples)) in (1..).zip(&track.chunks) {
        let times: Vec<_> = timing.by_ref().take(samples.len()).collect();
        let entry = |(at, timing): (usize, &Timing)| {
            let is_key = keys.as_ref().is_none_or(|keys| keys.entries.binary_search(&(at as u32 + 1)).is_ok());
            TrunEntry {
                duration: Some(timing.length),
                size: Some(track.bytes(at..at + 1) as u32),
                flags: Some(if is_key { KEY_FRAME } else { OTHER_FRAME }),
                cts: Some(timing.shown - timing.decoded),
            }
        };
        let entries: Vec<_> = samples.clone().zip(&times).map(entry).collect();
        let (Some(first), bytes) = (entries.first().cloned(), track.bytes(samples.clone())) else { continue };
        let tfhd = Tfhd {
            track_id: track.id()?,
            sample_description_index: runs
                .iter()
                .rfind(|run| run.first_chunk <= number)
                .map(|run| run.sample_description_index),
            default_sample_duration: first.duration,
            default_sample_size: first.size,
            default_sample_flags: first.flags,
            default_base_is_moof: true,
            ..Tfhd::default()
        };
        // Plain sound has a sample for each tick, which is smaller than its entry would be.
        let samples = match first.cts == Some(0) && entries.iter().all(|entry| *entry == first) {
            true => TrunSamples::Inherited { count: entries.len() as u32, first_flags: None },
            false => TrunSamples::Explicit(entries),
        };
        let tfdt = Some(Tfdt { base_media_decode_time: times[0].decoded as u64 });
        let traf = Traf { tfhd, tfdt, trun: vec![Trun { data_offset: Some(0), samples }], ..Traf::default() };
        *count += 1;
        let mut moof = Moof { mfhd: Mfhd { sequence_number: *count }, traf: vec![traf] };
        // The samples' place counts from its start, and so depends on its length.
        let head = |moof: &Moof| encoded(moof).map(|moof| [moof.unwrap_or_default(), samples_head(bytes)].concat());
        moof.traf[0].trun[0].data_offset = Some(head(&moof)?.len() as i32);
        sink.write_all(&head(&moof)?)?;
        file.seek(SeekFrom::Start(*start))?;
        ensure!(io::copy(&mut (&file).take(bytes), sink)? == bytes, "a track is cut off");
    }
    Ok(())
}
