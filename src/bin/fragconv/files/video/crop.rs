//! The border that a container tells players to cut off, which ffmpeg reads only from 7.1 on.
//!
//! Only headers are read, and nothing is allocated by a length that the file gives.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use crate::files::ffmpeg::Probe;

/// No header has more elements in one place.
const MOST_CHILDREN: usize = 4096;

#[derive(Default)]
pub struct Crop {
    /// Pixels at the left, top, right and bottom.
    pub edges: [u64; 4],
    /// The proportions at which the rest is shown, if they are not given by the shape of a pixel.
    pub shown: Option<[u64; 2]>,
}

type Reader = BufReader<File>;
/// An element's or a box's name, and where its content lies.
type Part = (u32, Range<u64>);

/// `None` too if the header cannot be followed. ffmpeg has accepted it, and says what is damaged.
pub fn read(probe: &Probe, size: [u64; 2]) -> Option<Crop> {
    let file = File::open(&probe.path).ok()?;
    let whole = 0..file.metadata().ok()?.len();
    // Both containers list their tracks in the order of ffmpeg's streams.
    let earlier = probe.streams()[..probe.index].iter().filter(|stream| stream["codec_type"] == "video").count();
    match probe.format() {
        "matroska" => pixel_crop(&mut BufReader::new(file), whole, earlier),
        "mov" => clean_aperture(&mut BufReader::new(file), whole, probe.index, size),
        _ => None,
    }
}

fn pixel_crop(file: &mut Reader, whole: Range<u64>, earlier_videos: usize) -> Option<Crop> {
    let [segment, tracks, track_entry, video] = [0x1853_8067, 0x1654_ae6b, 0xae, 0xe0];
    let [left, top, right, bottom, display_width, display_height] = [0x54cc, 0x54bb, 0x54dd, 0x54aa, 0x54b0, 0x54ba];
    let tracks = [segment, tracks].into_iter().try_fold(whole, |within, id| find(file, within, element, id))?;
    let entries: Vec<_> = parts(file, tracks, element).filter(|part| part.0 == track_entry).collect();
    let video = entries.into_iter().filter_map(|entry| find(file, entry.1, element, video)).nth(earlier_videos)?;
    let mut value = |id| {
        let place = find(file, video.clone(), element, id)?;
        number(file, place.end - place.start).ok()
    };
    let shown = value(display_width).zip(value(display_height)).map(Into::into);
    Some(Crop { edges: [left, top, right, bottom].map(|id| value(id).unwrap_or(0)), shown })
}

fn clean_aperture(file: &mut Reader, whole: Range<u64>, track: usize, size: [u64; 2]) -> Option<Crop> {
    let name = |name: &[u8; 4]| u32::from_be_bytes(*name);
    let movie = find(file, whole, atom, name(b"moov"))?;
    let track = parts(file, movie, atom).filter(|part| part.0 == name(b"trak")).nth(track)?.1;
    let path = [b"mdia", b"minf", b"stbl", b"stsd"];
    let table = path.into_iter().try_fold(track, |within, id| find(file, within, atom, name(id)))?;
    // The table of sample descriptions, and a description of video, start with fields of these lengths.
    let description = parts(file, table.start + 8..table.end, atom).next()?.1;
    find(file, description.start + 78..description.end, atom, name(b"clap"))?;
    let mut fraction =
        || Some(f64::from(number(file, 4).ok()? as i32) / number(file, 4).ok().filter(|&n| n > 0)? as f64);
    let (kept, offset) = ([fraction()?, fraction()?], [fraction()?, fraction()?]);
    let [[left, right], [top, bottom]] = [0, 1].map(|axis| {
        let border = size[axis] as f64 - kept[axis].round();
        let before = (border / 2.0 + offset[axis]).floor();
        [before, border - before].map(|edge| edge as u64)
    });
    // Players ignore an aperture that is empty.
    kept.iter().all(|&side| side >= 1.0).then_some(Crop { edges: [left, top, right, bottom], shown: None })
}

/// Reads the name of a part, and the length of its content.
type Head = fn(&mut Reader) -> io::Result<(u32, u64)>;

/// Leaves the file at the content of each part that it gives.
fn parts(file: &mut Reader, mut within: Range<u64>, head: Head) -> impl Iterator<Item = Part> {
    let next = move || {
        file.seek(SeekFrom::Start(within.start)).ok()?;
        let (id, length) = head(file).ok()?;
        let start = file.stream_position().ok().filter(|&start| start <= within.end)?;
        within.start = start.saturating_add(length).min(within.end);
        Some((id, start..within.start))
    };
    std::iter::from_fn(next).take(MOST_CHILDREN)
}

fn find(file: &mut Reader, within: Range<u64>, head: Head, id: u32) -> Option<Range<u64>> {
    parts(file, within, head).find(|part| part.0 == id).map(|part| part.1)
}

fn element(file: &mut Reader) -> io::Result<(u32, u64)> {
    // The zeros that lead a number count its further bytes, and a one marks their end.
    let mut marked = || {
        let first = number(file, 1)?;
        let more = (first as u8).leading_zeros().min(7);
        io::Result::Ok((first << (8 * more) | number(file, more.into())?, 1_u64 << (7 * more + 7)))
    };
    let ((id, _), (length, mark)) = (marked()?, marked()?);
    let length = length & (mark - 1);
    Ok((id as u32, if length == mark - 1 { u64::MAX } else { length }))
}

fn atom(file: &mut Reader) -> io::Result<(u32, u64)> {
    let (length, id) = (number(file, 4)?, number(file, 4)? as u32);
    Ok(match length {
        0 => (id, u64::MAX),
        1 => (id, number(file, 8)?.saturating_sub(16)),
        _ => (id, length.saturating_sub(8)),
    })
}

fn number(file: &mut Reader, length: u64) -> io::Result<u64> {
    let mut bytes = [0; 8];
    file.read_exact(&mut bytes[8 - length.min(8) as usize..])?;
    Ok(u64::from_be_bytes(bytes))
}
